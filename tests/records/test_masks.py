import json

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from hypothesis.extra.numpy import arrays
from pycocotools import mask as oracle
from pycocotools.coco import COCO

from coldframe.inference.writers.outlines import outline, outlines
from coldframe.records import masks

seeded = settings(max_examples=100, deadline=None, derandomize=True, database=None)
blots = arrays(bool, st.tuples(st.integers(1, 7), st.integers(1, 9)))


def encoded(pixels):
    return oracle.encode(np.asfortranarray(pixels, np.uint8))["counts"].decode()


@seeded
@given(blots, st.integers(-3, 6), st.integers(-3, 9))
def test_a_patch_gives_the_run_lengths_of_the_whole_image(patch, top, left):
    canvas = np.zeros((30, 40), bool)
    canvas[10 + top :, 10 + left :][: patch.shape[0], : patch.shape[1]] = patch
    assert masks.of_pixels(patch, (6, 11), (top, left))["counts"] == encoded(canvas[10:16, 10:21])


def test_every_annotation_of_real_images_is_rasterised_as_by_pycocotools(shared):
    kinds = set()
    for path in (shared / "coco_tiny/annotations").glob("instances_*.json"):
        coco = COCO(path)
        for entry in json.loads(path.read_text())["annotations"]:
            expected = coco.annToMask(entry)
            found = masks.of_coco(entry["segmentation"], expected.shape)
            assert found["counts"] == encoded(expected)
            kinds.add(type(entry["segmentation"]))
    assert kinds == {list, dict}


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ({"size": [4, 6], "counts": [3, 4]}, "do not add up to 6x4"),
        ({"size": [6, 4], "counts": [24]}, "is 4x6, but its image is 6x4"),
        ({"size": [4, 6], "counts": "\x01"}, "invalid"),
        ([[0, 0, 1e12, 0, 3, 3]], "far outside"),
        ([["a", "b"] * 3], "neither polygons"),
        ({"counts": "0"}, "neither polygons"),
    ],
)
def test_a_mask_that_cannot_be_read_says_why(written, said):
    with pytest.raises(ValueError, match=said):
        masks.of_coco(written, (4, 6))


@seeded
@given(blots.filter(np.any))
def test_outlines_fill_to_their_mask_with_its_holes_and_parts(blot):
    pixels = np.pad(np.kron(blot, np.ones((4, 4), bool)), [(0, 3), (2, 0)])
    entry = {"segmentation": masks.of_pixels(pixels)}
    for parts in (outlines(entry), [outline(entry)]):
        filled = oracle.frPyObjects([part.ravel().tolist() for part in parts], *pixels.shape)
        assert (oracle.decode(oracle.merge(filled)) != pixels).sum() <= 0.07 * pixels.sum()
