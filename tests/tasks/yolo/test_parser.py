import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import coldframe
from coldframe.dataloaders.faults import FAULT, NOTES
from coldframe.ops.augment.letterbox import letterbox
from coldframe.tasks.yolo.parser import YoloParser

SIZE = (64, 96)
PLAIN = {"aug_rand_hue": 0, "aug_rand_saturation": 0, "aug_rand_brightness": 0}
COLOURS = [(r, g, b) for r in (0, 255) for g in (0, 255) for b in (0, 255)]


def parser(is_training=False, dtype="float32", **settings):
    data = "train_data" if is_training else "validation_data"
    changes = {"model.input_size": [*SIZE, 3], f"{data}.parser": PLAIN | settings}
    config = coldframe.get_experiment("scaled_yolo", overrides={"task": changes}).task
    settings = getattr(config, data).parser
    return YoloParser(config.model, settings, is_training=is_training, dtype=dtype)


def example(index=7, shape=(80, 50), boxes=((0.1, 0.2, 0.6, 0.6),)):
    """Boxes in the colour of their class, on a grey that is not the padding's."""
    image = np.full((*shape, 3), 90, np.uint8)
    for top, left, bottom, right in np.round(np.reshape(boxes, (-1, 4)) * (shape * 2)).astype(int):
        image[top:bottom, left:right] = COLOURS[index % 8]
    values = {
        "image": image,
        "source_id": "17",
        "groundtruth_boxes": np.float32(boxes).reshape(-1, 4),
        "groundtruth_classes": np.full(len(boxes), index),
        "groundtruth_area": np.full(len(boxes), 5, np.float32),
        "groundtruth_is_crowd": np.zeros(len(boxes), bool),
    }
    return tf.nest.map_structure(tf.constant, values)


def group(count):
    return [example(i, (80, 50) if i % 2 else (300, 400)) for i in range(count)]


def scenes(parser, examples, seeds, progress=0.0):
    run = tf.function(lambda seed: parser.parse_group(examples, seed, tf.constant(progress)))
    parsed = [row for seed in seeds for row in run(tf.constant([seed, 0], tf.int64))]
    return tf.nest.map_structure(np.asarray, parsed)


def classes_of(labels):
    return [int(index) for index in np.asarray(labels["classes"]) if index >= 0]


def test_letterbox_pads_equally_with_grey_and_boxes_follow():
    # 80x50 is padded by 35 on each side to 80x120, and scaled by 0.8.
    image, labels = parser(targets="host", dtype="bfloat16")(example(index=303))
    assert image.dtype == tf.bfloat16
    row = tf.cast(image[-1, :, 0], tf.float32) * 255
    assert_allclose(row, [114] * 28 + [90] * 40 + [114] * 28, atol=0.5)
    assert_allclose(labels["image_info"], [[80, 50], SIZE, [0.8, 0.8], [0, -28]], rtol=1e-6)
    assert_allclose(labels["bbox"][0], [0.1, 45 / 120, 0.6, 65 / 120], rtol=1e-6)
    assert labels["classes"][:2].numpy().tolist() == [303, -1]
    assert [labels["inds"][level].shape[0] for level in "345"] == [1800, 1500, 1200]
    assert labels["groundtruths"]["num_detections"].shape == []


@pytest.mark.parametrize("pad", [True, False])
@pytest.mark.parametrize("shape", [(150, 333), (201, 90), (31, 40), SIZE])
def test_a_static_size_gives_the_same_pixels_without_area_resizing(shape, pad):
    image = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    fit = tf.function(lambda image: letterbox(image, SIZE, pad=pad), autograph=False)
    fixed, free = (
        fit.get_concrete_function(tf.TensorSpec([*size, 3], tf.uint8))
        for size in (shape, (None, None))
    )
    assert "ResizeArea" not in {op.type for op in fixed.graph.get_operations()}
    tf.nest.map_structure(lambda a, b: assert_allclose(a, b, atol=0.02), fixed(image), free(image))


def test_dense_labels_use_the_integer_offset_and_pad_ids_with_minus_one():
    # 64x51 lacks 45 columns: 22 come before it and 23 after.
    given = example(index=0, shape=(64, 51), boxes=[(0.25, 0, 0.75, 1)] * 3)
    image, labels = parser(targets="host", label_format="dense", max_num_instances=4)(given)
    assert_allclose(image[0, :, 0] * 255, [0] * 22 + [90] * 51 + [0] * 23, atol=1e-3)
    box = [47.5 / 96, 0.5, 51 / 96, 0.5]
    assert_allclose(labels["bbox"], [box, box, box, [0] * 4], rtol=1e-6)
    assert_array_equal(labels["classes"], [0, 0, 0, -1])
    # IoUs of 51x32: 0.69 with 40x28, 0.39 with 76x55, 0.36 with 36x75 and 19x36, then 0.16.
    assert_array_equal(labels["best_anchors"][2:], [[2, 4, 3, 1, -1, -1], [-1] * 6])
    assert_array_equal(labels["area"], [5, 5, 5, 0])
    assert [labels[key] for key in ("height", "width", "num_detections")] == [64, 51, 3]
    assert labels["source_id"] == "17"
    assert_allclose(labels["grid_form"]["3"][4, 5, 2], [*box, 1, 0], rtol=1e-6)


@pytest.mark.parametrize("mode", ["crop", "scale", None])
def test_boxes_frame_their_objects_after_every_augmentation(mode):
    scaling = {"aug_scale_min": 0.6, "aug_scale_max": 1.5, "jitter": 0.3}
    mosaic = scaling | {"mosaic_frequency": 0.6, "mosaic_crop_mode": mode}
    settings = scaling | {"letter_box": mode == "scale", "random_pad": mode == "crop"}
    counts = []
    for image, labels in scenes(parser(True, mosaic=mosaic, **settings), group(4), range(12)):
        counts.append(len(classes_of(labels)))
        for box, index in zip(labels["bbox"], classes_of(labels), strict=False):
            pixels = np.argwhere(np.abs(image.astype(int) - COLOURS[index]).max(axis=-1) < 80)
            assert_allclose([*pixels.min(0), *pixels.max(0) + 1], box * (SIZE * 2), atol=1.5)
    assert 1 in counts and max(counts) >= 3


def test_mixup_blends_two_images_and_keeps_the_boxes_of_both():
    mixer = parser(True, mosaic={"mosaic_frequency": 0, "mixup_frequency": 1}, letter_box=False)
    white, black = (example(index, boxes=[(0, 0, 1, 1)]) for index in (7, 0))
    for image, labels in scenes(mixer, [white, black], range(3)):
        assert sorted(classes_of(labels)) == [0, 7]
        assert 40 < image[32, 48, 0] < 215


def test_mosaic_and_mixup_stop_for_the_last_part_of_training():
    mosaic = {"mosaic_crop_mode": None, "mixup_frequency": 1, "stop_at": 0.8}
    mixer = parser(True, mosaic=mosaic)
    run = tf.function(lambda progress: mixer.parse_group(group(8), tf.constant([0, 0]), progress))
    early, late = (
        [sorted(classes_of(labels)) for _, labels in run(tf.constant(progress))]
        for progress in (0.79, 0.8)
    )
    assert early == [list(range(8))] * 8
    assert late == [[index] for index in range(8)]


def test_a_faulty_example_lends_no_boxes_to_its_groups_mosaics():
    examples = [
        e | {FAULT: tf.constant("damaged" if i == 2 else "")} for i, e in enumerate(group(4))
    ]
    for _, labels in scenes(parser(True, mosaic={"mosaic_crop_mode": None}), examples, [0]):
        assert sorted(classes_of(labels)) == [0, 1, 3]


def test_colour_follows_the_seed_and_stays_within_its_range():
    changes = {"aug_rand_hue": 0.1, "aug_rand_saturation": 0.5, "aug_rand_brightness": 0.5}
    red = example() | {"image": tf.constant(np.full((*SIZE, 3), (160, 0, 0), np.uint8))}
    pixels = [image[32, 48] for image, _ in scenes(parser(True, **changes), [red], [0, *range(30)])]
    assert_array_equal(pixels[0], pixels[1])
    hue, saturation, value = tf.image.rgb_to_hsv(np.array(pixels) / 255).numpy().T
    assert 0.05 < np.minimum(hue, 1 - hue).max() < 0.105
    assert 0.49 < saturation.min() < 0.7 and 79 < 255 * value.min() < 110


def test_cut_and_unmatched_labels_are_counted():
    # The last box is 96x1 pixels, more than four times off every anchor.
    given = example(shape=SIZE, boxes=[(0.25, 0.25, 0.5, 0.4)] * 8 + [(0.5, 0, 0.515, 1)])
    _, labels = parser(targets="host", max_num_instances=1).parse(given, tf.zeros(2, tf.int64))
    kept = sum(tf.reduce_sum(rows[:, 4]) for rows in labels["upds"].values())
    made = sum(map(tf.reduce_sum, labels["true_conf"].values()))
    assert made > kept
    assert {name: int(count) for name, count in labels[NOTES].items()} == {
        "objects cut by max_num_instances": 8,
        "objects that no anchor or cell matches": 1,
        "assignments cut from full label lists": made - kept,
    }


def test_a_fixed_size_shrinks_to_the_pixels_that_any_size_does():
    image = np.random.default_rng(0).integers(0, 256, (480, 640, 3), np.uint8)
    of_any_size = tf.function(
        lambda image: letterbox(image, (320, 416))[0],
        input_signature=[tf.TensorSpec([None, None, 3], tf.uint8)],
    )
    fixed, _ = letterbox(tf.constant(image), (320, 416))
    np.testing.assert_allclose(fixed, of_any_size(image), atol=5e-4)
