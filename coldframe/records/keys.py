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
