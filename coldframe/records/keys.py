"""Feature keys of stored records. Writers and decoders both take them from here."""

ENCODED = "image/encoded"
FORMAT = "image/format"
FILE_NAME = "image/filename"
SOURCE_ID = "image/source_id"
HEIGHT = "image/height"
WIDTH = "image/width"

YMIN = "image/object/bbox/ymin"
XMIN = "image/object/bbox/xmin"
YMAX = "image/object/bbox/ymax"
XMAX = "image/object/bbox/xmax"
BOX = (YMIN, XMIN, YMAX, XMAX)
CLASS_ID = "image/object/class/label"
CLASS_NAME = "image/object/class/text"
AREA = "image/object/area"
IS_CROWD = "image/object/is_crowd"
DIFFICULT = "image/object/difficult"

# Keypoint records.
IMAGE_ID = "image/id"
BOX_COUNT = "image/object/bbox/count"
PART_X = "image/object/parts/x"
PART_Y = "image/object/parts/y"
PART_VISIBILITY = "image/object/parts/v"
PART_NAMES = "image/part_names"

# Sequence records: the context, then the lists with one entry per frame.
BANK = "image/context_features"
BANK_FEATURE_LENGTH = "image/context_feature_length"
BANK_IMAGE_IDS = "image/context_features_image_id_list"
CLIP_ID = "clip/media_id"
REGION_BOX = ("region/bbox/ymin", "region/bbox/xmin", "region/bbox/ymax", "region/bbox/xmax")
REGION_CLASS_NAME = "region/label/string"
REGION_CONFIDENCE = "region/label/confidence"
REGION_IS_ANNOTATED = "region/is_annotated"
LOCATION = "image/location"
DATE_CAPTURED = "image/date_captured"
TIMESTAMP = "image/timestamp"

# One for each box: COCO's compressed run lengths, or Model Garden's PNGs. Empty for no mask.
MASK_RLE = "image/object/mask/rle"
MASK_PNG = "image/object/mask"

# The classes of a whole image.
IMAGE_CLASS_ID = "image/class/label"
IMAGE_CLASS_NAME = "image/class/text"

# A grey PNG of class ids, and the ids and names of the classes in it.
LABEL_IMAGE = "image/segmentation/class/encoded"
LABEL_IMAGE_IDS = "image/segmentation/class/label"
LABEL_IMAGE_NAMES = "image/segmentation/class/text"
IGNORED_PIXEL = 255
