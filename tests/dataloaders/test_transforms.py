"""Labels are checked against the pixels that come out, never against the affine."""

import functools

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings, strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import coldframe
from coldframe import ConfigError, Skeleton, Transforms

SKELETON = Skeleton(names=["nose", "left", "right"], flip_pairs=[["left", "right"]])
COLOURS = np.array([[255, 0, 0], [0, 255, 0], [0, 0, 255], [255, 255, 0]])
STEP = 4
"""Levels for each pixel, in an image whose red and green are its own y and x."""
ALWAYS = {"probability": 1}
GEOMETRIC = {
    "horizontal_flip": [{"horizontal_flip": ALWAYS}],
    "vertical_flip": [{"vertical_flip": ALWAYS}],
    "quarter_turns": ["quarter_turns"],
    "rotation": [{"rotation": {"degrees": 180}}],
    "scale": [{"scale": {"min_factor": 0.6, "max_factor": 2}}],
    "crop": [{"crop": {"min_side": 0.4}}],
    "chain": ["crop", "quarter_turns", {"vertical_flip": ALWAYS}, "scale", "rotation"],
    "mosaic": [{"mosaic": {"min_factor": 0.9, "max_factor": 1.2}}],
}
SPEC = {
    "image": tf.TensorSpec([None, None, 3], tf.uint8),
    "groundtruth_boxes": tf.TensorSpec([None, 4]),
    "groundtruth_classes": tf.TensorSpec([None], tf.int32),
    "groundtruth_area": tf.TensorSpec([None]),
    "groundtruth_keypoints": tf.TensorSpec([None, 3, 2]),
    "groundtruth_visibility": tf.TensorSpec([None, 3], tf.int32),
    "groundtruth_instance_masks": tf.TensorSpec([None, None, None], tf.uint8),
    "label_image": tf.TensorSpec([None, None], tf.int32),
}
PLANES = ("groundtruth_instance_masks", "label_image")
seeds = st.integers(0, 2**31 - 1)
quickly = settings(max_examples=25, deadline=None, derandomize=True, database=None)


def scene(size, box, number=0):
    """A rectangle of the colour and class `number`, on black, with three keypoints on it."""
    mask = np.zeros(size, np.uint8)
    mask[box[0] : box[2], box[1] : box[3]] = 1
    low, high = np.reshape(box, (2, 2))
    points = low + np.array([[0.2, 0.5], [0.7, 0.2], [0.8, 0.8]]) * (high - low)
    return {
        "image": (mask[..., None] * COLOURS[number]).astype(np.uint8),
        "groundtruth_boxes": np.float32([box / np.tile(size, 2)]),
        "groundtruth_classes": np.int32([number]),
        "groundtruth_area": np.float32([mask.sum()]),
        "groundtruth_keypoints": np.float32([points / size]),
        "groundtruth_visibility": np.int32([[2, 2, 1]]),
        "groundtruth_instance_masks": mask[None],
        "label_image": mask.astype(np.int32) * (number + 1),
    }


@st.composite
def scenes(draw):
    """Four, of different sizes, and none square."""
    result = []
    for number in range(4):
        size = draw(st.permutations([draw(st.integers(36, 44)), draw(st.integers(48, 60))]))
        low = [draw(st.integers(0, side - 16)) for side in size]
        high = [draw(st.integers(at + 16, side)) for at, side in zip(low, size, strict=True)]
        result.append(scene(size, low + high, number))
    return result


def with_own_coordinates(example):
    places = np.indices(example["image"].shape[:2]).transpose(1, 2, 0) + 0.5
    return example | {"image": np.uint8(np.dstack([STEP * places, 0 * places[..., 0]]))}


def traced(entries, without=PLANES):
    """The list as a function of examples and a seed, which gives the first result in NumPy."""
    transforms = Transforms(entries, SKELETON)
    spec = {key: value for key, value in SPEC.items() if key not in without}
    signature = [[spec] * transforms.group_size, tf.TensorSpec([2], tf.int64)]
    apply = tf.function(
        lambda group, seed: transforms.apply(group, seed)[0], signature, autograph=False
    )

    def run(examples, seed=0):
        group = [{key: e[key] for key in spec} for e in examples[: transforms.group_size]]
        return {key: np.asarray(value) for key, value in apply(group, [seed, 0]).items()}

    return run


@functools.cache
def geometric(name, without=PLANES):
    return traced(GEOMETRIC[name], without)


def pixels_of(result, number):
    """Where the colour `number` is more than half of a pixel, beside black or grey."""
    is_on = COLOURS[number] > 0
    image = result["image"].astype(int)
    return image[..., is_on].min(-1) - image[..., ~is_on].max(-1) > 127


def bounds(mask):
    places = np.argwhere(mask)
    return np.concatenate([places.min(0), places.max(0) + 1])


def boxes_of(result):
    return result["groundtruth_boxes"] * np.tile(result["image"].shape[:2], 2)


@pytest.mark.parametrize("name", GEOMETRIC)
@quickly
@given(scenes(), seeds)
def test_boxes_move_with_the_pixels(name, examples, seed):
    result = geometric(name)(examples, seed)
    boxes = dict(zip(result["groundtruth_classes"], boxes_of(result), strict=True))
    for number, example in enumerate(examples):
        shown = pixels_of(result, number)
        if number not in boxes:
            assert shown.sum() < 0.5 * example["groundtruth_area"][0]
        elif shown.sum() > 30:
            # A turned corner, or a wedge that an edge cuts, is too thin at its tip to show.
            most = 4 if name in ("rotation", "chain") else 1
            assert_allclose(boxes[number], bounds(shown), atol=most)
            slack = (boxes[number] - bounds(shown)) * [1, 1, -1, -1]
            assert slack.max() < 1


@pytest.mark.parametrize("name", GEOMETRIC)
@quickly
@given(scenes(), seeds)
def test_keypoints_move_with_the_pixels_and_change_sides_in_a_mirror(name, examples, seed):
    result = geometric(name)([with_own_coordinates(e) for e in examples], seed)
    order = [0, 2, 1] if name in ("horizontal_flip", "vertical_flip", "chain") else [0, 1, 2]
    size = np.array(result["image"].shape[:2])
    for row, number in enumerate(result["groundtruth_classes"]):
        before = examples[number]
        places = before["groundtruth_keypoints"][0, order] * before["image"].shape[:2]
        for part in np.flatnonzero(result["groundtruth_visibility"][row]):
            y, x = np.minimum(result["groundtruth_keypoints"][row, part] * size, size - 1)
            assert_allclose(result["image"][int(y), int(x), :2] / STEP, places[part], atol=1.2)
            assert result["groundtruth_visibility"][row, part] == [2, 2, 1][order[part]]
    if "flip" in name or name == "quarter_turns":
        assert result["groundtruth_visibility"].all() and len(result["groundtruth_classes"]) == 1


@pytest.mark.parametrize("name", ["chain", pytest.param("mosaic", marks=pytest.mark.slow)])
@quickly
@given(scenes(), seeds)
def test_masks_and_the_label_image_move_with_the_pixels(name, examples, seed):
    result = geometric(name, without=())(examples, seed)
    for colour, number in zip(COLOURS, range(4), strict=True):
        is_labelled = result["label_image"] == number + 1
        assert is_labelled[(result["image"] == colour).all(-1)].all()
        assert (np.abs(result["image"][is_labelled] - colour).max(-1) < 220).all()
    for row, number in enumerate(result["groundtruth_classes"]):
        mask = result["groundtruth_instance_masks"][row]
        assert_array_equal(mask, result["label_image"] == number + 1)
        assert_allclose(boxes_of(result)[row], bounds(mask), atol=1e-3)
    assert (result["label_image"][(result["image"] == 114).all(-1)] == -1).all()


def noisy(size=(24, 40), box=(4, 6, 16, 29)):
    return scene(size, box) | {"image": np.random.default_rng(0).integers(0, 256, (*size, 3), "u1")}


def test_flips_and_quarter_turns_copy_the_pixels_exactly():
    image = (example := noisy())["image"]
    assert_array_equal(geometric("horizontal_flip")([example])["image"], image[:, ::-1])
    assert_array_equal(geometric("vertical_flip")([example])["image"], image[::-1])
    turned = {geometric("quarter_turns")([example], n)["image"].tobytes() for n in range(20)}
    assert turned == {np.rot90(image, turns).tobytes() for turns in range(4)}


def turn(sample, seed, degrees=0.0):
    return coldframe.Affine.rotation(np.float32(np.radians(degrees))).about(sample.centre)


def shift(sample, seed, x: float):
    return coldframe.Affine.translation(0.0, x)


def dim_if_bright(sample, seed):
    if tf.reduce_max(sample.image) > 100:
        sample = sample.replace(image=sample.image // 2)
    return sample


for function in (turn, shift, dim_if_bright):
    coldframe.register_transform(function.__name__, function)
coldframe.register_transform("bare_image", lambda sample, seed: sample.image)
coldframe.register_transform("homogeneous", lambda sample, seed: coldframe.Affine(tf.eye(3)))


def test_a_chain_of_affines_draws_the_pixels_once():
    """Drawn twice, the image would be blurred and its corners grey."""
    there_and_back = traced([{"turn": {"degrees": 30}}, {"turn": {"degrees": -30}}])
    result = there_and_back([example := noisy()])
    assert_allclose(result["image"], example["image"], atol=1)
    assert_allclose(result["groundtruth_boxes"], example["groundtruth_boxes"], atol=1e-5)


def test_an_object_that_leaves_takes_all_its_fields_and_a_cut_one_loses_area():
    example = {
        "image": np.zeros((20, 40, 3), np.uint8),
        "groundtruth_boxes": np.float32([[0, 0, 1, 0.25], [0, 0.8, 1, 1], [0, 0.5, 0.5, 1]]),
        "groundtruth_area": np.float32([200, 160, 200]),
        "groundtruth_mine": np.int32([[1, 1], [2, 2], [3, 3]]),
        "weather": "rain",
    }
    example = tf.nest.map_structure(tf.constant, example)
    result = Transforms([{"shift": {"x": 10}}])(example)
    assert_allclose(result["groundtruth_boxes"], [[0, 0.25, 1, 0.5], [0, 0.75, 0.5, 1]])
    assert_allclose(result["groundtruth_area"], [200, 100])
    assert_array_equal(result["groundtruth_mine"], [[1, 1], [3, 3]])
    assert result["weather"] == "rain"


@pytest.mark.parametrize("name", ["colour", "blur", "noise"])
def test_a_change_of_pixels_follows_the_seed_and_leaves_the_labels(name):
    run, example = traced([name]), noisy()
    first, again, other = (run([example], seed) for seed in (1, 1, 2))
    assert_array_equal(first["image"], again["image"])
    assert (first["image"] != other["image"]).any() and (first["image"] != example["image"]).any()
    for key in example.keys() - {"image", *PLANES}:
        assert_allclose(first[key], example[key], rtol=1e-5)


def test_blur_and_noise_have_the_strength_that_is_set():
    dot = noisy() | {"image": np.zeros((24, 40, 3), np.uint8)}
    dot["image"][12, 20] = 255
    blurred = traced([{"blur": {"min_sigma": 1, "max_sigma": 1}}])([dot])["image"]
    squares = (np.indices((24, 40)).T - [12, 20]).T ** 2
    assert_allclose(blurred[..., 0], 255 * np.exp(-squares.sum(0) / 2) / (2 * np.pi), atol=0.6)
    grey = dot | {"image": np.full((24, 40, 3), 128, np.uint8)}
    grain = traced([{"noise": {"min_stddev": 8, "max_stddev": 8}}])([grey])["image"]
    assert (grain.mean(), grain.std()) == pytest.approx((128, 8), abs=0.4)


def test_erasing_hides_the_labels_under_its_patch():
    run, example = traced([{"erasing": {"min_area": 0.3, "max_area": 0.3}}], ()), noisy()
    hidden = 0
    for seed in range(10):
        result = run([example], seed)
        patch = (result["image"] == 114).all(-1)
        assert patch.mean() == pytest.approx(0.3, abs=0.03)
        assert_array_equal(result["label_image"], np.where(patch, -1, example["label_image"]))
        assert_array_equal(result[PLANES[0]], example[PLANES[0]] * ~patch)
        under = patch[*np.int32(example["groundtruth_keypoints"][0] * [24, 40]).T]
        assert_array_equal(result["groundtruth_visibility"], [np.where(under, 1, [2, 2, 1])])
        hidden += under.sum()
    assert hidden


def test_mixup_fits_the_second_image_to_the_first_and_keeps_the_objects_of_both():
    own, other = scene((40, 60), (0, 0, 20, 20)), scene((80, 40), (40, 0, 80, 20), 1)
    result = traced(["mixup"], ())([own, other])
    assert_allclose(boxes_of(result), [[0, 0, 20, 20], [20, 20, 40, 30]], atol=1e-4)
    share = (int(result["image"][5, 5, 0]) - 114) / (255 - 114)  # Red over the other's margin.
    assert 0.1 < share < 0.9
    assert_allclose(result["image"][30, 25], [0, 255 * (1 - share), 0], atol=2)
    assert [result["label_image"][at] for at in [(5, 5), (5, 25), (30, 25)]] == [1, 0, -1]


def test_shrinking_averages_the_pixels():
    example = noisy((96, 160))
    small = traced([{"scale": {"min_factor": 0.125, "max_factor": 0.125}}])([example])["image"]
    averaged = np.asarray(Image.fromarray(example["image"]).reduce(8))
    assert small[(small != 114).any(-1)].std() < 3 * averaged.std() < 0.5 * example["image"].std()


def test_a_transform_comes_with_its_probability():
    run, example = traced([{"dim_if_bright": {"probability": 0.25}}]), noisy()
    changed = [(run([example], seed)["image"] != example["image"]).any() for seed in range(1000)]
    assert abs(sum(changed) - 250) < 3 * np.sqrt(1000 * 0.25 * 0.75)


def test_a_users_function_may_branch_on_a_tensor():
    assert traced(["dim_if_bright"])([noisy()])["image"].max() == 127


@pytest.mark.parametrize(
    ("entry", "more", "message"),
    [
        ("bare_image", {}, '"bare_image" must return a Sample'),
        ("homogeneous", {}, r'"homogeneous" must return .* a \[2, 3\] matrix'),
        ("blur", {"image": np.zeros([4, 6, 3], "f4")}, "needs examples with an `image`"),
        ("blur", {"groundtruth_keypoints": np.zeros([1, 3, 2], "f4")}, "a `skeleton`"),
        ("mixup", {}, "cannot be mapped over single"),
    ],
)
def test_what_a_transform_cannot_do_is_refused(entry, more, message):
    example = tf.nest.map_structure(tf.constant, {"image": np.zeros([4, 6, 3], "u1")} | more)
    with pytest.raises(ConfigError, match=message):
        Transforms([entry])(example)


def test_a_label_of_the_whole_image_is_not_mixed():
    example = {"image": tf.zeros([4, 6, 3], tf.uint8), "label": tf.constant(1)}
    with pytest.raises(ConfigError, match="label belongs to one image"):
        Transforms(["mixup"]).apply([example] * 2, tf.constant([0, 0]))
