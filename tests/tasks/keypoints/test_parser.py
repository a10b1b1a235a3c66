import itertools

import numpy as np
import pytest
import tensorflow as tf

from benchmarks import keypoint_reference as reference
from tests.support import image_bytes, write_records
from tests.tasks.keypoints import samples
from tests.tasks.keypoints.samples import HEIGHT, PAIRS, SIGMAS, WIDTH

SWITCHES = (
    "add_target_left_right_pairs",
    "add_non_target_parts",
    "non_target_include_occluded",
    "add_non_target_left_right_pairs",
)
EVERYTHING = {
    "aug_box_shift_probability": 0.5,
    "aug_rand_hflip": True,
    "aug_color_probability": 0.5,
    "aug_rotation": 40,
    "aug_scale_min": 0.7,
    "aug_scale_max": 1.3,
    "aug_translate": 0.1,
}


@pytest.fixture(scope="module")
def crowd():
    return samples.decoded(samples.record(*samples.crowd()))


def parser(*overrides, **training):
    task = samples.task("", {"train_data": {"parser": training}}, *overrides)
    return task.build_parser(task.config.train_data)


def seed(number):
    return tf.constant([number, 0], tf.int64)


def is_mirrored(labels):
    return np.linalg.det(labels["transform"][:, :2]) < 0


def assert_same(parsed, expected):
    image, labels = parsed
    np.testing.assert_allclose(image, expected["image"], atol=2.01 / 255)
    for name in expected.keys() - {"image"}:
        np.testing.assert_allclose(labels[name], expected[name], atol=1e-4, err_msg=name)


def test_a_host_batch_has_the_six_outputs(tmp_path):
    task = samples.task(write_records(tmp_path / "r", [samples.record(*samples.crowd())]))
    images, labels = next(iter(task.build_inputs(task.config.train_data)))
    assert (images.shape, images.dtype) == ((2, 32, 32, 3), tf.float32)
    assert np.min(images) == -1 and 0.5 < np.max(images) <= 1
    for name, shape, dtype in [
        ("heatmaps", (2, 16, 16, 5), tf.float32),
        ("parts", (2, 10), tf.float32),
        ("part_visibilities", (2, 5), tf.int32),
        ("image_ids", (2, 1), tf.string),
        ("background_heatmaps", (2, 16, 16, 5), tf.float32),
    ]:
        assert (labels[name].shape, labels[name].dtype) == (shape, dtype)
    assert labels["image_ids"][0, 0] == "7"


@pytest.mark.parametrize("by_area", [False, True])
@pytest.mark.parametrize("rounds", [False, True])
def test_crops_and_heatmaps_match_numpy(crowd, by_area, rounds):
    widths = [1.0, 1.5, 2.0, 2.5, 3.0]
    common = {"scale_sigmas_by_area": by_area, "round_centres": rounds}
    parse = parser({"heatmaps": common | {"sigmas": widths}})
    options = reference.Options(32, 16, SIGMAS if by_area else widths, PAIRS, **common)
    for example, expected in zip(crowd, reference.samples(*samples.crowd(), options), strict=True):
        assert_same(parse(example), expected)


def test_every_background_switch_matches_numpy(crowd):
    seen = set()
    for values in itertools.product([False, True], repeat=4):
        switches = dict(zip(SWITCHES, values, strict=True))
        parse = parser({"heatmaps": {"background": switches}})
        options = reference.Options(32, 16, [1.5] * 5, PAIRS, round_centres=False, **switches)
        expected = reference.samples(*samples.crowd(), options)
        assert_same(parse(crowd[0]), expected[0])
        seen.add(expected[0]["background_heatmaps"].tobytes())
    # Two of the switches act only along with add_non_target_parts.
    assert len(seen) == 10


def test_a_flip_matches_numpy_and_a_second_undoes_it(crowd):
    pixels, boxes, parts, areas = samples.crowd()
    mirror = (pixels[:, ::-1], *reference.flipped(boxes, parts, PAIRS), areas)
    parse = parser(aug_rand_hflip=True)
    flipping = next(s for s in map(seed, range(20)) if is_mirrored(parse(crowd[0], s)[1]))
    again = samples.decoded(samples.record(*mirror))
    options = reference.Options(32, 16, [1.5] * 5, PAIRS, round_centres=False)
    for examples, scene in [(crowd, mirror), (again, samples.crowd())]:
        for example, expected in zip(examples, reference.samples(*scene, options), strict=True):
            assert_same(parse(example, flipping), expected)


def test_nothing_flips_without_pairs(crowd):
    parse = parser({"skeleton": {"flip_pairs": []}}, aug_rand_hflip=True)
    assert not any(is_mirrored(parse(crowd[0], seed(n))[1]) for n in range(8))


def test_a_shift_only_grows_the_box_and_stays_in_the_image():
    parse = parser(aug_box_shift_probability=1)
    box, size = tf.constant([3.0, 20, 40, 88]), tf.constant([HEIGHT, WIDTH])
    windows = np.array([parse.crop(box, size, seed(n))[0].window for n in range(30)])
    assert windows.min(axis=0).tolist() == pytest.approx([0, 12, 40, 88], abs=1)
    assert windows.max(axis=0).tolist() == pytest.approx([3, 20, 48, 90], abs=1)
    assert windows.min() == 0 and windows.max() == WIDTH


@pytest.mark.parametrize(
    ("crop", "zoom", "augmentation"),
    [
        ("tight", 1, dict(list(EVERYTHING.items())[:3])),
        ("loose", 6, dict(list(EVERYTHING.items())[:3])),
        ("tight", 6, EVERYTHING),
        ("loose", 1, EVERYTHING | {"aug_color_fast": True}),
    ],
)
def test_a_mark_stays_under_its_keypoint(crop, zoom, augmentation):
    size, mark = np.array([WIDTH, HEIGHT]) * zoom, np.array([31.3, 26.6]) * zoom
    y, x = np.mgrid[: size[1], : size[0]] + 0.5
    spot = 160 * np.exp(-((x - mark[0]) ** 2 + (y - mark[1]) ** 2) / (2 * (1.5 * zoom) ** 2))
    pixels = np.repeat(spot.round().astype(np.uint8)[..., None], 3, axis=2)
    parts = np.zeros((1, 5, 3))
    parts[0, 1] = *(mark / size), 2
    record = samples.record(pixels, [[0.05, 0.1, 0.6, 0.8]], parts, [100.0])
    [example] = samples.decoded(record)
    parse = parser({"model": {"crop": crop, "input_size": [96, 64, 3]}}, **augmentation)
    channels = set()
    for number in range(16):
        image, labels = parse(example, seed(number))
        [channel] = np.flatnonzero(labels["part_visibilities"])
        assert channel == (2 if is_mirrored(labels) else 1)
        channels.add(channel)
        grey = image.numpy().mean(axis=2) + 1
        weights = np.maximum(grey - 0.5 * grey.max(), 0)
        centre = [np.average(axis + 0.5, weights=weights) for axis in np.mgrid[:96, :64]]
        label = labels["parts"].numpy().reshape(-1, 2)[channel, ::-1] * [96, 64]
        np.testing.assert_allclose(centre, label, atol=0.4)
        peak = np.unravel_index(np.argmax(labels["heatmaps"][..., channel]), (48, 32))
        np.testing.assert_allclose(peak, label / 2, atol=0.501)
    assert channels == {1, 2}


@pytest.mark.parametrize(("crop", "count"), [("tight", 3), ("loose", 3), ("tight", 7)])
@pytest.mark.slow
def test_decoding_only_around_a_crop_changes_no_pixel(tmp_path, crop, count):
    jpeg = {"image/encoded": image_bytes(4 * HEIGHT, 4 * WIDTH)}
    true_size = {"image/height": 4 * HEIGHT, "image/width": 4 * WIDTH}
    records = [samples.record(*samples.crowd(), jpeg | size) for size in (true_size, {})]
    settings = dict(list(EVERYTHING.items())[:count]) | {"targets": "device"}
    data = {"parser": settings, "seed": 1, "global_batch_size": 24}
    path = write_records(tmp_path / "r", [*records, samples.record(*samples.crowd())])
    task = samples.task(path, {"model.crop": crop, "train_data": data})
    reader, parse = (b(task.config.train_data) for b in (task.build_reader, task.build_parser))
    in_part = next(iter(reader.dataset(parse)))[0]
    parse.window = lambda example, seed: None
    whole = next(iter(reader.dataset(parse)))[0]
    # Only a warp rounds differently, since it counts from another origin.
    np.testing.assert_allclose(in_part.numpy().astype(int), whole, atol=int(count > 3))


def test_a_part_outside_the_crop_is_flagged_and_stays_visible(crowd):
    _, labels = parser()(crowd[1])
    assert labels["part_visibilities"].numpy().tolist() == [2, 1, 2, 2, 2]
    assert labels["parts_in_crop"].numpy().tolist() == [True, True, True, True, False]


def test_the_device_form_counts_the_neighbours_that_it_cuts(crowd):
    _, labels = parser(targets="device", max_num_instances=1).parse(crowd[0], seed(0))
    assert labels["notes"]["objects cut by max_num_instances"] == 1
