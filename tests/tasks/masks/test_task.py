import functools
import json
import math

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings, strategies as st
from PIL import Image, ImageDraw
from pycocotools import mask as oracle

import coldframe
from coldframe.cli.main import main
from coldframe.dataloaders.checks import check_sample
from coldframe.ops import patches
from coldframe.tasks.detector.losses import Targets
from coldframe.tasks.masks.config import MaskHead
from coldframe.tasks.masks.decoder import FRAMES, PATCHES, MaskDecoder
from coldframe.tasks.masks.model import mask_logits
from coldframe.tasks.masks.pasting import pasted
from coldframe.testing import check_task
from tests.inference.scenes import crossing, write_video
from tests.support import box_record, write_records
from tests.tasks.masks.samples import experiment, triangles
from tests.tasks.segmenter.samples import png

CHAINS = {
    "upright": ["horizontal_flip", "quarter_turns", "crop", {"scale": {"max_factor": 2}}],
    "turned": ["crop", {"rotation": {"degrees": 180}}, "vertical_flip", "erasing"],
    "mosaic": [{"mosaic": {"min_factor": 0.9, "max_factor": 1.2}}, "rotation"],
}


@pytest.mark.slow
@pytest.mark.parametrize("frozen", ["false", "true,task.cached_views=1"])
def test_masks_keep_the_task_contract(tmp_path, two_cpus, frozen):
    formats = ("saved_model", "onnx", "tflite") if frozen == "false" else ()
    check_task(experiment(triangles(tmp_path), f"task.freeze_backbone={frozen}"), formats)


@pytest.mark.parametrize("form", ["rle", "png of 1", "png of 255"])
def test_overlapping_masks_are_read_within_their_boxes(form):
    # Boxes of 56 px make a cell a pixel. The first box has no area, so goes with its mask.
    pixels = np.random.default_rng(0).integers(0, 2, (3, 70, 80), np.uint8)
    pixels[2, :, 30:] = 1
    boxes = np.array([[5, 5, 5, 9], [0, 0, 56, 56], [14, 24, 70, 80], [0, 0, 9, 9]]) / [
        70,
        80,
        70,
        80,
    ]
    stored = [oracle.encode(np.asfortranarray(mask))["counts"] for mask in pixels]
    if form != "rle":
        stored = [png(mask * np.uint8(form.split()[-1])) for mask in pixels]
    image = {"image/encoded": png(pixels[0]), "image/height": 70, "image/width": 80}
    key = "image/object/mask" + "/rle" * (form == "rle")
    record = box_record(boxes, [1] * 4, image | {key: [*stored, b""]})
    found = tf.function(MaskDecoder(coldframe.SimpleDecoder()))(record)[PATCHES].numpy()
    assert (found == [pixels[1, :56, :56], pixels[2, 14:, 24:], np.zeros((56, 56))]).all()


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({}, "has boxes, but no masks. Convert .* --task=masks"),
        ({"image/object/mask": [b"a", b"b"]}, "1 boxes have 2 mask images"),
        ({"image/object/mask": [b"no image"]}, "cannot be decoded"),
    ],
)
def test_records_without_sound_masks_are_refused(tmp_path, changes, said):
    path = write_records(tmp_path / "a.tfrecord", [box_record(changes=changes)])
    task = coldframe.get_task(experiment(f"task.train_data.input_path={path}").task)
    with pytest.raises(coldframe.DataError, match=said):
        check_sample(task.build_reader(task.config.train_data))


def test_a_detector_trains_on_the_boxes_of_a_conversion_with_masks(tmp_path):
    triangles(tmp_path / "data")
    coldframe.convert(tmp_path / "data", tmp_path / "out")
    task = coldframe.get_task(
        coldframe.get_experiment("retinanet_small", tmp_path / "out/data.yaml").task
    )
    check_sample(reader := task.build_reader(task.config.train_data))
    assert sum(len(example["groundtruth_boxes"]) for example in reader.examples()) > 3


def scene(points, number):
    """A triangle in one channel of an image of 90 by 60."""
    picture = Image.new("1", (90, 60))
    ImageDraw.Draw(picture).polygon(points, 1)
    left, top, right, bottom = picture.getbbox()
    mask, box = np.asarray(picture), np.float32([[top / 60, left / 90, bottom / 60, right / 90]])
    patch = picture.crop(picture.getbbox()).resize((56, 56), Image.Resampling.NEAREST)
    return {
        "image": np.uint8(mask[..., None] * (np.arange(3) == number % 3) * 255),
        "groundtruth_boxes": box,
        "groundtruth_classes": np.int32([number]),
        PATCHES: np.uint8(patch)[None],
        FRAMES: patches.frames_of(box).numpy(),
        "label_image": np.int16(mask * (number + 1)),
    }


@functools.cache
def transformed(name):
    transforms = coldframe.Transforms(CHAINS[name])
    specs = tf.nest.map_structure(
        tf.TensorSpec.from_tensor, tf.nest.map_structure(tf.constant, scene([0, 0, 9, 9, 0, 9], 0))
    )
    specs = {k: tf.TensorSpec([None, *s.shape[1:]], s.dtype) for k, s in specs.items()}

    def apply(group, seed):
        result = transforms.apply(group, seed)[0]
        own = result[PATCHES], result[FRAMES], result["groundtruth_boxes"]
        return result | {"masks": patches.in_boxes(*own, 56)}

    signature = [[specs] * transforms.group_size, tf.TensorSpec([2], tf.int64)]
    return tf.function(apply, signature, autograph=False), transforms.group_size


def corner(left, top):
    return st.tuples(st.integers(left, left + 20), st.integers(top, top + 12))


@pytest.mark.parametrize(
    "name", ["upright", "turned", pytest.param("mosaic", marks=pytest.mark.slow)]
)
@settings(max_examples=30, deadline=None, derandomize=True, database=None)
@given(
    st.lists(st.tuples(corner(0, 0), corner(65, 5), corner(30, 45)), min_size=4, max_size=4),
    st.integers(0, 2**31),
)
def test_masks_boxes_and_pixels_move_together(name, shapes, seed):
    apply, count = transformed(name)
    result = apply([scene(points, n) for n, points in enumerate(shapes[:count])], [seed, 0])
    result = {key: value.numpy() for key, value in result.items()}
    size = result["image"].shape[:2]
    boxes = result["groundtruth_boxes"] * np.tile(size, 2)
    for number, box, patch in zip(
        result["groundtruth_classes"], boxes, result["masks"], strict=True
    ):
        part, (top, left) = pasted(patch, box, size)
        mask, labelled = np.zeros(size, bool), result["label_image"] == number + 1
        mask[top:, left:][: part.shape[0], : part.shape[1]] = part
        painted = (
            result["image"][..., number % 3].astype(int) - result["image"][..., (number + 1) % 3]
            > 127
        )
        rim = 2 * (box[2:] - box[:2]).sum()
        assert (mask != labelled).sum() <= 0.6 * rim and (labelled & ~painted).sum() <= 0.6 * rim
        places = np.argwhere(labelled) + 0.5
        assert (places > box[:2] - 2.5).all() and (places < box[2:] + 2.5).all()


def test_a_batch_holds_each_mask_in_its_box_when_mirrored_too(tmp_path):
    plain = {"task.train_data.parser.transforms": [], "task.model.input_size": [64, 96, 3]}
    task = coldframe.get_task(experiment(triangles(tmp_path), plain, "task.train_data.seed=0").task)
    leaning = set()
    for image, labels in (
        task.build_inputs(task.config.train_data).unbatch().take(12).as_numpy_iterator()
    ):
        assert labels["masks"].shape == (2, 28, 28)
        for mask, box in zip(
            labels["masks"][labels["classes"] >= 0], labels["boxes"], strict=False
        ):
            part, (top, left) = pasted(mask, box, (64, 96))
            assert (
                np.mean(part == (image[top:, left:, 0] > 127)[: len(part), : part.shape[1]]) > 0.9
            )
            leaning.add(bool(mask[-5, 1]))
    assert leaning == {True, False}


def test_a_mask_samples_the_prototypes_within_its_box_and_adds_its_shape():
    # At a stride of 4, the prototypes are each cell's own y and x.
    prototypes = np.float32(np.indices((6, 10)).transpose(1, 2, 0)[None] * 4 + 2)
    head, mixes = MaskHead(level=2, num_prototypes=2, shape_size=1), [[[1.0, 100.0, 0.5]]]
    logits = mask_logits(prototypes, tf.constant(mixes), tf.constant([[[4.0, 8, 12, 32]]]), head, 2)
    np.testing.assert_allclose(logits[0, 0], [[1406.5, 2606.5], [1410.5, 2610.5]], rtol=1e-5)


def test_each_object_with_a_mask_is_learnt_before_any_is_learnt_twice(tmp_path):
    few = "task.losses={num_sampled_masks: 2, mask_size: 2, mask_weight: 1}"
    task = coldframe.get_task(experiment(triangles(tmp_path), few).task)
    mixes = np.zeros((1, 1, 5, 53), np.float32)
    mixes[0, 0, :, 4:] = np.log([3, 9, 1, 9, 9])[:, None]  # Probabilities of 3/4 and 1/2 count.
    outputs = {"mixes": {"3": tf.constant(mixes)}, "prototypes": tf.zeros([1, 8, 16, 4])}
    masks = np.uint8([[np.ones((2, 2)), np.eye(2), np.zeros((2, 2))]])
    quality, owner = tf.constant([[0.9, 0.8, 0.1, 0.7, 0]]), tf.constant([[0.0, 0, 1, 2, 0]])
    targets = Targets(None, None, quality, tf.ones([1, 5]), owner)
    labels = {"masks": masks, "boxes": tf.constant([[[0.0, 0, 8, 8]] * 3])}
    loss = task.more_losses(labels, outputs, targets)["mask_loss"]
    assert (float(loss.total[0]), float(loss.count[0])) == pytest.approx((math.log(4 / 3 * 2), 2))


@pytest.mark.slow
def test_predictions_have_masks_that_other_tools_take_back(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    every = "task.model.detection_generator={pre_nms_score_threshold: 0, max_num_detections: 3}"
    coldframe.run(experiment(triangles(tmp_path / "data"), every), "run")
    forms = "coco", "yolo", "cvat", "label_studio"
    flags = ["predict", "--model_dir=run", "--out=found", "--threshold=0.001"]
    assert main([*flags, f"--write={','.join(forms)}", "data"]) == 0
    entries = json.loads((tmp_path / "found/predictions.json").read_text())
    [first] = coldframe.load("run").predict("data/0.png", threshold=0.001)
    assert np.asarray(first["masks"]).shape == (3, 40, 60) and len(entries) == 18
    for mask, entry in zip(first["masks"], entries, strict=False):
        assert (oracle.decode(entry["segmentation"]) == mask).all()
    for form in forms:
        splits = coldframe.convert(f"found/{form}", form, images="data", task="masks")["masks"]
        assert sum(splits.values()) == 18, form
    write_video(tmp_path / "clip.mp4", crossing(3), codec="mpeg4", pixels="yuv420p")
    assert main([*flags, "--track", "clip.mp4"]) == 0
    tracked = json.loads((tmp_path / "found/predictions.json").read_text())
    assert tracked and all(
        {"segmentation", "track_id", "frame"} <= entry.keys() for entry in tracked
    )
    assert main([*flags, "--tile=32", "data"]) == 2
