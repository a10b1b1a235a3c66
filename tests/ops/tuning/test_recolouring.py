import colorsys

import numpy as np
import pytest
import tensorflow as tf

from coldframe.ops.tuning.recolouring import CHUNK, recolour_bytes


@pytest.mark.parametrize("change", [(0.0, 1.0, 1.0), (0.3, 1.6, 1.2), (-0.07, 0.4, 0.6)])
def test_it_is_a_change_in_hsv_for_every_chunk(change):
    colours = np.random.default_rng(0).integers(0, 256, (200, 3), np.uint8)
    colours[:4] = [[0, 0, 0], [255, 255, 255], [90, 90, 10], [0, 255, 0]]
    (turn, saturation, brightness), expected = change, []
    for h, s, v in (colorsys.rgb_to_hsv(*colour) for colour in colours.astype(float)):
        expected.append(colorsys.hsv_to_rgb((h + turn) % 1, min(s * saturation, 1), v * brightness))
    image = np.tile(colours, (CHUNK // 150, 1, 1))
    result = recolour_bytes(tf.constant(image), *map(tf.constant, change)).numpy()
    assert np.abs(result - np.minimum(expected, 255)).max() <= 0.501
