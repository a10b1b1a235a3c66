import io

import numpy as np
import pytest
from PIL import Image

from coldframe.datasets import Notes
from coldframe.datasets.cache import converted
from coldframe.datasets.demos import shapes
from tests.datasets.samples import pixel_boxes, read_records

SHARE_OF_BOX = {"square": 1, "circle": np.pi / 4, "triangle": 1 / 2}


def test_each_box_is_filled_as_its_shape_fills_it():
    records = read_records(converted("demo:shapes"), "val")
    assert len(records) == 64
    assert any(record["image/width"] != record["image/height"] for record in records)
    for record in records:
        is_bright = np.asarray(Image.open(io.BytesIO(record["image/encoded"][0]))).max(-1) > 150
        assert 1 <= len(pixel_boxes(record)) <= 4
        for name, *corners in pixel_boxes(record):
            x0, y0, x1, y1 = map(round, corners)
            assert is_bright[y0:y1, x0:x1].mean() == pytest.approx(SHARE_OF_BOX[name], abs=0.1)


def test_the_same_pictures_are_generated_every_time():
    assert shapes.generate().items[7].encode(Notes()) == shapes.generate().items[7].encode(Notes())
