import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

import coldframe
from coldframe.tasks.context.task import ContextTask
from tests import tiny  # noqa: F401  It registers tiny_retinanet and its backbone.
from tests.rectangles import rectangle_records
from tests.tasks.detector.samples import TINY
from tests.tasks.detr import samples as detr

pytestmark = pytest.mark.slow


@pytest.fixture
def rectangles(tmp_path):
    train = rectangle_records(tmp_path / "train.tfrecord", range(200))
    held_out = rectangle_records(tmp_path / "val.tfrecord", range(200, 240))
    return {
        "train_data": {"input_path": train, "global_batch_size": 8},
        "validation_data": {"input_path": held_out, "global_batch_size": 40},
    }


def demo(name, batch_size):
    return {
        "train_data": {"input_path": f"demo:{name}", "global_batch_size": batch_size},
        "validation_data": {"input_path": f"demo:{name}", "global_batch_size": 32},
    }


def test_retinanet_finds_rectangles_and_tells_their_colours(learn, rectangles):
    model = {"decoder.fpn.num_filters": 24, "head.num_filters": 24}
    # Boxes with classes drawn by lot would score about a half.
    assert learn("tiny_retinanet", 250, 0.01, rectangles | {"model": model})["AP50"] > 0.8


def test_the_anchor_free_detector_finds_rectangles_and_tells_their_colours(learn, rectangles):
    model = TINY["task.model"] | {"decoder.fpn.num_filters": 24, "head.num_filters": 24}
    task = {"init_checkpoint": None, "freeze_to_level": None, "model": model}
    assert learn("detector_small", 250, 0.01, rectangles | task)["AP50"] > 0.8


def test_masks_follow_the_outlines_of_shapes(learn):
    model = TINY["task.model"] | {"decoder.fpn.num_filters": 24, "head.num_filters": 24}
    model |= {"input_size": [64, 64, 3], "mask_head.level": 2}
    line = learn(
        "masks_small", 1000, 0.01, demo("masks", 8) | {"init_checkpoint": None, "model": model}
    )
    # A mask that fills its box has an IoU of a half with a triangle, and 0.79 with a circle.
    assert line["mask_AP50"] > 0.6 and line["mask_AP"] > 0.75 * line["AP"]


def test_the_classifier_tells_colours(learn, tmp_path):
    for number in range(120):
        kind, split = number % 3, "train" if number < 90 else "val"
        pixels = np.random.default_rng(number).integers(0, 200, (20, 30, 3)) + 40 * np.eye(3)[kind]
        (folder := tmp_path / "data" / split / "rgb"[kind]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.uint8(pixels)).save(folder / f"{number}.png")
    task = {"init_checkpoint": None, "model": {"backbone.type": "tiny", "input_size": [32, 32, 3]}}
    task["train_data.input_path"] = str(tmp_path / "data")
    assert learn("classifier_small", 100, 0.01, task)["accuracy"] > 0.95


def test_the_segmenter_tells_shapes_from_their_background(learn):
    model = {"input_size": [64, 64, 3], "backbone.type": "tiny", "decoder.fpn.num_filters": 24}
    line = learn(
        "segmenter_small", 200, 0.01, demo("pixels", 8) | {"init_checkpoint": None, "model": model}
    )
    # Calling every pixel background scores 0.8 there, and a mean of 0.2.
    assert line["iou/background"] > 0.92 and line["mean_iou"] > 0.4


def test_detr_finds_rectangles_and_tells_their_colours(learn, rectangles):
    model = detr.TINY["task.model"] | {"transformer.width": 32, "transformer.hidden_width": 64}
    task = {"init_checkpoint": None, "freeze_to_level": None, "model": model}
    task |= {"train_data.parser.transforms": [], "train_data.global_batch_size": 16}
    task["train_data.reference_batch_size"] = 16
    groups = {"optimizer_config.parameter_groups": []}
    assert learn("detr_small", 2000, 0.002, rectangles | task, groups)["AP50"] > 0.7


@pytest.mark.parametrize("has_anchors", [True, False])
def test_yolo_finds_rectangles_and_tells_their_colours(learn, rectangles, has_anchors):
    model = {
        "input_size": [32, 48, 3],
        "min_level": 3,
        "max_level": 3,
        "backbone.type": "tiny",
        "decoder.yolo_decoder": {"type": "tiny", "num_filters": 32},
        "loss": {"iou_normalizer": 1.0, "cls_normalizer": 40.0},
    }
    if not has_anchors:
        model["anchor_boxes.level_limits"] = []
        model["detection_generator"] = {"box_type": "anchor_free", "scale_xy": 1.0}
    parser = {"max_num_instances": 4, "mosaic.mosaic_frequency": 0}
    parser |= dict.fromkeys(["aug_rand_hue", "aug_rand_saturation", "aug_rand_brightness"], 0)
    task = {"init_checkpoint": None, "model": model, "train_data.parser": parser}
    assert learn("yolo_small", 200, 0.02, rectangles | task)["AP50"] > 0.8


def test_keypoints_are_found_on_the_limbs_of_stick_figures(learn):
    network = {"hourglass": {"num_stacks": 1, "depth": 1, "num_filters": 16}}
    task = {
        "model": {"input_size": [32, 32, 3], "network": network},
        "model.norm_activation.norm_momentum": 0.9,
        "losses": {"heatmap_loss": "softmax", "background": "unused"},
        "heatmaps": {"scale_sigmas_by_area": False, "sigmas": 1.0},
    }
    line = learn("keypoints_hourglass_coco", 200, 0.02, demo("figures", 8) | task)
    # Marking the average figure on every picture scores about 0.2.
    assert line["AP"] > 0.45


def test_context_tells_at_night_the_class_that_only_the_bank_shows(learn, tmp_path, monkeypatch):
    model = {
        "input_size": [48, 64, 3],
        "min_level": 3,
        "max_level": 3,
        "anchor": {"anchor_size": 2.2, "aspect_ratios": [1.0]},
        "backbone.type": "tiny",
        "decoder.fpn.num_filters": 16,
        "head": {"num_convs": 1, "num_filters": 16},
        "context": {"width": 16, "max_num_context_features": 12},
    }
    task = {"init_checkpoint": None, "model": model, "train_data.parser.max_num_instances": 2}
    line = learn("context_small", 300, 0.02, demo("clips", 8) | task)
    assert line["AP50"] > 0.85

    def prepare(self, inputs, labels, training=True):
        # A camera has nine labelled frames in a row, so each frame gets another camera's bank.
        banks = {key: tf.roll(inputs[key], 9, axis=0) for key in inputs.keys() - {"image"}}
        return sound(self, inputs | banks, labels, training)

    sound = ContextTask.prepare
    monkeypatch.setattr(ContextTask, "prepare", prepare)
    config = coldframe.get_experiment(config_files=tmp_path / "run/params.yaml")
    assert coldframe.run(config, tmp_path / "run", mode="eval")["AP50"] < 0.65


def test_pose_embeddings_beat_aligned_2d_poses(learn):
    line = learn("pose_embedding_small", 250, 0.003, demo("poses", 64) | {"model.num_units": 64})
    assert line["examples"] == 200
    assert line["hit@10"] >= line["hit@1"] > 2 * line["baseline_hit@1"] + 0.2
