import colorsys

import numpy as np
import pytest
import tensorflow as tf

from benchmarks import keypoint_reference as reference
from coldframe.tasks.keypoints.colour_distortion import distort_colour
from coldframe.tasks.keypoints.crops import Crop

SIZE = (60, 90)


@pytest.mark.parametrize(
    ("box", "canvas", "window"),
    [
        ([10, 0, 50, 20], (32, 32), [5, -15, 55, 35]),
        ([20, 30, 30, 62], (64, 32), [-15, 26, 65, 66]),
        ([0, 0, 60, 90], (32, 32), [-15, 0, 75, 90]),
    ],
)
def test_a_loose_crop_is_centred_with_a_margin_unless_it_is_the_frame(box, canvas, window):
    crop = Crop.around(tf.constant(box, tf.float32), SIZE, canvas, 1.25)
    assert crop.window.numpy().tolist() == window
    pixels = crop.pixels(tf.fill([60, 90, 3], np.uint8(200))).numpy()
    assert pixels[0, 0, 0] == 0 and pixels[canvas[0] // 2, canvas[1] // 2, 0] == 200


@pytest.mark.parametrize("margin", [None, 1.25])
@pytest.mark.parametrize("box", [[5, 5, 5, 5], [70, 100, 80, 120], [0, 0, 0.4, 90]])
def test_a_box_without_pixels_still_gives_a_crop(box, margin):
    crop = Crop.around(tf.constant(box, tf.float32), SIZE, (32, 32), margin)
    assert crop.pixels(tf.zeros([60, 90, 3], tf.uint8)).shape == (32, 32, 3)


@pytest.mark.parametrize(("order", "steps"), enumerate(["1234", "2143", "4312", "3241", "12"]))
def test_colours_change_in_each_stated_order(order, steps):
    image = np.random.default_rng(0).integers(90, 170, (4, 6, 3), np.uint8)

    def in_hsv(x, shift, scale):
        hsv = np.apply_along_axis(lambda p: colorsys.rgb_to_hsv(*p), 2, x)
        hsv = np.dstack([(hsv[..., 0] + shift) % 1, hsv[..., 1] * scale, hsv[..., 2]])
        return np.apply_along_axis(lambda p: colorsys.hsv_to_rgb(*p), 2, hsv)

    changes = {
        "1": lambda x: x + 24 / 255,
        "2": lambda x: in_hsv(x, 0, 1.4),
        "3": lambda x: in_hsv(x, -0.1, 1),
        "4": lambda x: x.mean((0, 1)) + 0.6 * (x - x.mean((0, 1))),
    }
    expected = image / 255
    for step in steps:
        expected = changes[step](expected)
    draws = tf.constant([0.875, 0.9, 0.25, 0.1, order % 4 / 4])
    distorted = distort_colour(image, draws, fast=steps == "12")
    np.testing.assert_allclose(distorted, expected * 255, atol=0.51)


@pytest.mark.garden
@pytest.mark.parametrize("size", [(17, 26), (83, 125)])
def test_the_reference_resizes_as_opencv_does(size):
    import cv2

    image = np.random.default_rng(0).integers(0, 256, (40, 60, 3), np.uint8)
    enlarges = size[0] > 40
    method = cv2.INTER_LINEAR if enlarges else cv2.INTER_AREA
    expected = cv2.resize(image, size[::-1], interpolation=method).astype(int)
    assert np.abs(reference.resize(image, *size, enlarges) - expected).max() <= 1
