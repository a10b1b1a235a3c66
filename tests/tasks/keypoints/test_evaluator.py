import json

import numpy as np
import pytest
import tensorflow as tf
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import coldframe
from coldframe.configs.skeleton import Skeleton
from coldframe.datasets import convert
from coldframe.tasks.keypoints.evaluator import KeypointEvaluator

FIGURES = ["AP", "AP50", "AP75", "APm", "APl", "AR", "AR50", "AR75", "ARm", "ARl"]


@pytest.fixture(scope="module")
def people(shared, tmp_path_factory):
    out = tmp_path_factory.mktemp("people") / "records"
    convert(shared / "coco_tiny", out, format="coco_keypoints")
    return out / "data.yaml", shared / "coco_tiny/annotations/person_keypoints_val2017.json"


def scored(people, task, predictions):
    """Our metrics, having checked COCO's figures against pycocotools on the original file."""
    evaluator, serving, results = task.build_evaluator(), task.build_serving(), []
    for example, prediction in predictions:
        evaluator.update(example, prediction)
        for entry in serving.entries(prediction) if example["has_box"] else []:
            score = float(prediction["score"]) * float(example["box_score"])
            results.append(entry | {"image_id": int(example["source_id"]), "score": score})
    truth = COCO(people[1])
    oracle = COCOeval(truth, truth.loadRes(results), "keypoints")
    oracle.evaluate(), oracle.accumulate(), oracle.summarize()
    metrics = evaluator.result().metrics
    np.testing.assert_allclose([metrics[name] for name in FIGURES], oracle.stats, atol=1e-9)
    return metrics


def examples(task):
    return task.build_reader(task.config.validation_data).examples().as_numpy_iterator()


@pytest.mark.parametrize("recipe", ["keypoints_hourglass_coco", "keypoints_resnet_coco"])
def test_true_heatmaps_decode_to_the_truth(people, recipe):
    overrides = "task.flip_average=false,task.validation_data.global_batch_size=46"
    task = coldframe.get_task(coldframe.get_experiment(recipe, people[0], overrides).task)
    [batch] = task.build_inputs(task.config.validation_data)
    inputs, labels = task.prepare(*batch, training=False)
    found = task.predict(lambda *_, **__: {"0": labels["heatmaps"]}, inputs, labels)
    rows = tf.data.Dataset.from_tensor_slices(found).as_numpy_iterator()
    metrics = scored(people, task, zip(examples(task), rows, strict=True))
    assert metrics["AP"] >= 0.95 and metrics["median_error_px"] < 0.01


def test_noisy_poses_in_a_detectors_boxes_score_as_in_pycocotools(people, tmp_path):
    random = np.random.default_rng(0)
    boxes = [
        {key: truth[key] for key in ("image_id", "category_id", "bbox")}
        | {"score": random.random()}
        for truth in json.loads(people[1].read_text())["annotations"]
        for _ in range(random.integers(3) if truth["image_id"] % 4 else 0)
    ]
    (tmp_path / "boxes.json").write_text(json.dumps(boxes))
    overrides = {"task.detections.file": str(tmp_path / "boxes.json")}
    task = coldframe.get_task(
        coldframe.get_experiment("keypoints_small", people[0], overrides).task
    )

    def guess(example):
        size = np.array([example["height"], example["width"]])
        box, index = example["crop_box"], example["object_index"]
        points = example["groundtruth_keypoints"][index] if index >= 0 else (box[:2] + box[2:]) / 2
        points = points * size + random.normal(0, random.uniform(1, 6), (17, 2))
        found = {"keypoints": points, "keypoint_scores": np.ones(17), "score": random.random()}
        return example, found | {"image_size": size}

    assert 0.05 < scored(people, task, map(guess, examples(task)))["AP"] < 0.7


def test_errors_are_in_pixels_by_part_and_a_missed_object_fails_pck():
    image = {
        "file": b"f",
        "record": 1,
        "source_id": b"a",
        "groundtruth_boxes": np.array([[0, 0, 0.5, 0.5]] * 3),
        "groundtruth_keypoints": np.full((3, 3, 2), 0.25),
        "groundtruth_visibility": np.array([[2, 1, 0], [2, 2, 0], [2, 0, 0]]),
        "groundtruth_area": np.array([900, 900, -1]),
        "groundtruth_is_crowd": np.zeros(3, bool),
        "has_box": True,
        "box_score": 1,
    }
    evaluator = KeypointEvaluator(Skeleton(names=["a", "b", "c"]), pck_threshold=0.06)
    offsets = [[[3, 4], [0, 7], [90, 90]], [[0, 1], [-2, 0], [0, 0]], [[np.nan] * 2] * 3]
    for index, offset in enumerate(offsets):
        found = {"keypoints": np.add([25, 50], offset), "score": 1, "image_size": [100, 200]}
        evaluator.update(image | {"object_index": index}, found)
    scores = evaluator.result()
    expected = {"median_error_px": 3.5, "mean_error_px": 3.75, "PCK": 3 / 5, "PCK/b": 0.5}
    expected |= {"median_error_px/a": 3, "median_error_px/c": None, "APl": None}
    assert {name: scores.metrics[name] for name in expected} == expected
    assert "No box covers 1 object" in scores.notes[0] and "NaN" in scores.notes[1]
    with np.errstate(invalid="ignore"):
        twice = scores.resampling.figures(np.full((1, 1), 2.0))
    assert [twice[name][0] for name in ("PCK", "PCK/a", "PCK/b")] == [3 / 5, 2 / 3, 1 / 2]

    nothing = KeypointEvaluator(Skeleton(names=["a", "b", "c"]))
    nothing.update(image | {"has_box": False}, found)
    assert (nothing.result().metrics["AP"], nothing.result().metrics["PCK"]) == (0, 0)

    cut_short = KeypointEvaluator(Skeleton(names=["a", "b", "c"]), has_true_boxes=True)
    cut_short.update(image | {"object_index": 0}, found | {"keypoints": [[25, 50]] * 3})
    assert (cut_short.result().metrics["AP"], cut_short.result().notes) == (pytest.approx(1), [])


def test_a_crops_error_is_the_mean_distance_of_its_labelled_parts():
    example = {
        "file": b"a",
        "record": 0,
        "source_id": b"1",
        "has_box": True,
        "object_index": 0,
        "box_score": 1.0,
        "groundtruth_boxes": np.array([[0.0, 0.0, 1.0, 1.0]]),
        "groundtruth_keypoints": np.full([1, 3, 2], 0.5),
        "groundtruth_visibility": [[2, 1, 0]],
        "groundtruth_area": [0],
        "groundtruth_is_crowd": [False],
    }
    found = {"image_size": [20, 40], "keypoints": [[13, 24], [10, 21], [0, 0]], "score": 1.0}
    evaluator = KeypointEvaluator(Skeleton(names=["a", "b", "c"]))
    assert evaluator.update(example, found) == pytest.approx((5 + 1) / 2)
