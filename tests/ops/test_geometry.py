import numpy as np
import pytest
import tensorflow as tf

from coldframe.ops.affine import Affine
from coldframe.ops.augment import autoaugment
from coldframe.ops.images import ImageInfo

BOX = np.float32([[20, 50, 44, 90]])


def painted():
    image = np.zeros((80, 128, 3), np.uint8)
    image[20:44, 50:90, 0] = 255
    return tf.constant(image)


def red_box(image):
    rows, columns = np.nonzero(np.int32(image[..., 0]) - np.int32(image[..., 1]) > 127)
    return [[rows.min(), columns.min(), rows.max() + 1, columns.max() + 1]]


def test_a_quarter_turn_moves_pixels_as_numpy_does():
    turn = Affine.rotation(np.pi / 2).then(Affine.translation(128.0, 0.0))
    turned = turn.image(tf.cast(painted(), tf.float32), (128, 80))
    np.testing.assert_allclose(turned, np.rot90(painted()), atol=0.01)
    np.testing.assert_allclose(turn.boxes(BOX), red_box(turned), atol=1e-3)
    np.testing.assert_allclose(turn.inverse().boxes(turn.boxes(BOX)), BOX, atol=1e-3)


def test_scale_and_offset_follow_the_worked_example():
    # 480x640 into 1.25 x 320: the factor is 0.625, giving 300x400, of which 80 columns are spare.
    info = ImageInfo.fit(tf.constant([480, 640]), (320, 320), 1.25, 0.51)
    assert tf.stack(info).numpy().tolist() == [[480, 640], [320, 320], [0.625, 0.625], [0, 40]]
    moved = info.to_input(tf.constant([[80.0, 80, 160, 640]]))
    assert moved.numpy().tolist() == [[50, 10, 100, 320]]
    assert info.to_original(moved).numpy().tolist() == [[80, 80, 160, 576]]


@pytest.mark.parametrize("name", ["translate_x", "shear_y", "rotate"])
@pytest.mark.parametrize("seed", [0, 1, 2])
def test_autoaugment_moves_boxes_with_their_pixels(name, seed):
    image, boxes = getattr(autoaugment, name)(painted(), BOX, 0.6, tf.constant([seed, 0]))
    assert np.abs(boxes - BOX).max() > 1.5
    np.testing.assert_allclose(boxes, red_box(image), atol=1.5)


def test_equalising_spreads_the_levels_and_spares_a_flat_channel():
    image = np.uint8([[[100, 7, 0], [101, 7, 0], [103, 7, 9]]])
    result, _ = autoaugment.equalise(tf.constant(image), BOX, 1.0, None)
    assert result.numpy().tolist() == [[[0, 7, 0], [128, 7, 0], [255, 7, 255]]]


def test_the_policy_varies_with_the_seed_and_takes_an_image_without_boxes():
    specs = [
        tf.TensorSpec([None, None, 3], tf.uint8),
        tf.TensorSpec([None, 4]),
        tf.TensorSpec([2], tf.int32),
    ]
    policy = tf.function(autoaugment.autoaugment, input_signature=specs, autograph=False)
    moved = {tuple(policy(painted(), BOX, [seed, 0])[1][0].numpy()) for seed in range(30)}
    assert len(moved) >= 5
    for seed in range(30):
        assert policy(painted(), BOX[:0], [seed, 0])[0].shape == (80, 128, 3)
