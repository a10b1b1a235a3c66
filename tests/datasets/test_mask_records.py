"""One shape in every format that holds masks. Images are 80x40."""

import base64
import io
import json

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image
from pycocotools import mask as oracle

from coldframe import DataError
from coldframe.datasets import convert
from tests.datasets.samples import picture, write, write_json

POINTS = [(8.3, 4.7), (48.1, 6.0), (20.0, 30.9)]
FLAT = [value for point in POINTS for value in point]
RLE = oracle.frPyObjects([FLAT], 40, 80)[0]
TRIANGLE = oracle.decode(RLE)
PATCH = TRIANGLE[4:31, 8:48]


def stored(out, key):
    [record] = tf.data.TFRecordDataset([*map(str, out.glob("train*"))]).as_numpy_iterator()
    return list(tf.train.Example.FromString(record).features.feature[key].bytes_list.value)


def masks_in(out, size=(40, 80)):
    rles = stored(out, "image/object/mask/rle")
    return [oracle.decode({"size": size, "counts": rle}) if rle else None for rle in rles]


def runs(flat):
    edges = np.flatnonzero(np.diff(flat, prepend=0))
    return np.diff(edges, prepend=0, append=len(flat)).tolist()


def coco(data, *objects, size=(80, 40)):
    image = {"id": 1, "file_name": "a.jpg", "width": size[0], "height": size[1]}
    listed = [{"image_id": 1, "category_id": 1 + n % 2, **own} for n, own in enumerate(objects)]
    kinds = [{"id": 1, "name": "sail"}, {"id": 2, "name": "fin"}]
    write_json(data / "a.json", {"images": [image], "annotations": listed, "categories": kinds})


def labelme(data, **shape):
    write_json(data / "a.json", {"imagePath": "a.jpg", "shapes": [{"label": "sail", **shape}]})


def cvat(data, shape):
    image = f'<image name="a.jpg" width="80" height="40">{shape}</image>'
    write(data / "a.xml", f"<annotations>{image}</annotations>")


def label_studio(data, **value):
    size = {"original_width": 80, "original_height": 40}
    result = {"type": "polygonlabels", "value": value | {"polygonlabels": ["sail"]}, **size}
    write_json(
        data / "a.json", [{"data": {"image": "a.jpg"}, "annotations": [{"result": [result]}]}]
    )


def brush(pixels):
    """Label Studio's bits: the count, the widths, then runs of one repeated value."""
    flat = np.repeat(pixels.ravel(), 4)
    bits = f"{flat.size:032b}{7:05b}" + f"{15:04b}" * 4
    bits += "".join(f"100{n - 1:016b}{255 * (at % 2):08b}" for at, n in enumerate(runs(flat)))
    return [int(bits[at : at + 8].ljust(8, "0"), 2) for at in range(0, len(bits), 8)]


def as_base64(pixels):
    Image.fromarray(pixels).save(buffer := io.BytesIO(), "PNG")
    return base64.b64encode(buffer.getvalue()).decode()


def via(data):
    xs, ys = zip(*POINTS, strict=True)
    shape = {"name": "polygon", "all_points_x": xs, "all_points_y": ys}
    region = {"shape_attributes": shape, "region_attributes": {"class": "sail"}}
    write_json(data / "a.json", {"a.jpg1": {"filename": "a.jpg", "size": 1, "regions": [region]}})


BOX = [8, 4, 40, 27]
FORMS = {
    "coco polygon": lambda d: coco(d, {"bbox": BOX, "segmentation": [FLAT]}),
    "coco polygon alone": lambda d: coco(d, {"segmentation": [FLAT]}),
    "coco runs": lambda d: coco(
        d, {"bbox": BOX, "segmentation": {"size": [40, 80], "counts": runs(TRIANGLE.T.ravel())}}
    ),
    "coco text alone": lambda d: coco(
        d, {"segmentation": RLE | {"counts": RLE["counts"].decode()}}
    ),
    "yolo": lambda d: write(d / "a.txt", "0 " + " ".join(f"{x / 80} {y / 40}" for x, y in POINTS)),
    "labelme": lambda d: labelme(d, points=POINTS),
    "labelme mask": lambda d: labelme(
        d, shape_type="mask", points=[[8, 4], [47, 30]], mask=as_base64(PATCH)
    ),
    "cvat": lambda d: cvat(d, '<polygon label="sail" points="8.3,4.7;48.1,6;20,30.9"/>'),
    "cvat mask": lambda d: cvat(
        d,
        f'<mask label="sail" rle="{json.dumps(runs(PATCH.ravel()))[1:-1]}" left="8" top="4" '
        'width="40" height="27"/>',
    ),
    "via": via,
    "label studio": lambda d: label_studio(d, points=[[x / 0.8, y / 0.4] for x, y in POINTS]),
    "label studio brush": lambda d: label_studio(d, rle=brush(TRIANGLE)),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_pixels_that_pycocotools_fills(data, out, form):
    picture(data / "a.jpg")
    FORMS[form](data)
    assert convert(data, out)["masks"] == {"train": 1}
    # Fractions move a point by a rounding error, which may cross a fifth of a pixel.
    assert (masks_in(out)[0] != TRIANGLE).sum() <= 6 * (form in ("yolo", "label studio"))


def test_polygons_that_only_repeat_their_box_stay_boxes(data, out):
    picture(data / "a.jpg")
    coco(data, {"bbox": [8, 4, 40, 27], "segmentation": [[8, 4, 48, 4, 48, 31, 8, 31]]})
    assert "masks" not in convert(data, out)
    assert convert(data, out, task="masks", overwrite=True)["masks"] == {"train": 1}


def test_boxes_can_be_asked_for_and_masks_cannot_be_made_of_them(data, out):
    picture(data / "a.jpg")
    FORMS["coco polygon"](data)
    assert "masks" not in convert(data, out, task="boxes")
    coco(data, {"bbox": BOX})
    with pytest.raises(DataError, match="only boxes, and no polygon"):
        convert(data, out, task="masks", overwrite=True)


def test_a_damaged_mask_is_refused_where_masks_are_asked_for_and_else_noted(data, out):
    picture(data / "a.jpg")
    coco(data, {"bbox": BOX, "segmentation": {"size": [40, 80], "counts": [1, 2]}})
    with pytest.raises(DataError, match=r"annotations\[0\]: has a mask that cannot be read.*80x40"):
        convert(data, out, task="masks")
    assert any("Unreadable masks left out" in note for note in convert(data, out)["notes"])
    assert masks_in(out) == [None]


def test_a_mask_turns_with_an_image_that_was_labelled_unturned(data, out):
    exif = Image.Exif()
    exif[0x0112] = 6
    picture(data / "a.jpg", exif=exif)
    FORMS["coco polygon"](data)
    convert(data, out)
    assert (masks_in(out, (80, 40))[0] == np.rot90(TRIANGLE, -1)).all()


def test_as_pixels_the_smaller_shape_shows_and_a_bare_box_is_ignored(data, out):
    picture(data / "a.jpg")
    inner = {"segmentation": [[16, 8, 24, 8, 24, 14, 16, 14]]}
    coco(data, inner, {"segmentation": [FLAT]}, {"bbox": [60, 0, 20, 10]})
    assert convert(data, out, task="pixels")["classes"] == ["background", "sail", "fin"]
    expected = TRIANGLE * 2
    expected[8:14, 16:24], expected[:10, 60:] = 1, 255
    [png] = stored(out, "image/segmentation/class/encoded")
    assert (np.asarray(Image.open(io.BytesIO(png))) == expected).all()
