import io
import json
import math

import numpy as np
import pytest
import tensorflow as tf

import coldframe
from coldframe.cli.main import main
from coldframe.dataloaders.checks import check_sample
from coldframe.records.classes import ClassTable
from coldframe.tasks.classifier.evaluator import ClassEvaluator
from coldframe.testing import check_task
from tests.inference.scenes import crossing, write_video
from tests.support import box_record, example, image_bytes, write_records
from tests.tasks.classifier.samples import class_folders, experiment
from tests.tasks.segmenter.samples import png

NAMES = ClassTable.compact({0: "cat", 1: "dog", 2: "owl"})
PLAIN = "task.train_data.parser.transforms=[],task.train_data.seed=0"
GARDEN = (
    "task.model.backbone.type=tiny,task.train_data.mixup_and_cutmix={},"
    "task.validation_data.aug_crop=true,task.validation_data.tf_resize_method=bilinear"
)


def task_of(*overrides):
    task = coldframe.get_task(experiment(*overrides).task)
    task.resolve()
    return task


def records(folder, rows):
    listed = [
        example({"image/encoded": png(image), "image/class/label": own}) for image, own in rows
    ]
    return f"task.train_data.input_path={write_records(folder / 'a.tfrecord', listed)}"


@pytest.mark.slow
@pytest.mark.parametrize("settings", [GARDEN, "task.freeze_backbone=true,task.cached_views=1"])
def test_the_classifier_keeps_the_task_contract(tmp_path, two_cpus, settings):
    check_task(experiment(class_folders(tmp_path), settings), ("saved_model", "onnx", "tflite"))


def test_scores_of_one_label_on_paper():
    evaluator = ClassEvaluator(NAMES, 2, is_multilabel=False)
    rows = [(0, [6, 3, 1]), (0, [3, 6, 1]), (0, [1, 6, 3]), (1, [1, 8, 1])]
    errors = [
        evaluator.update({"groundtruth_outputs": [n]}, {"probabilities": np.divide(tenths, 10)})
        for n, tenths in rows
    ]
    scores = evaluator.result()
    assert errors == pytest.approx([0, 0.3, 0.5, 0])
    expected = {"accuracy": 0.5, "top_2_accuracy": 0.75, "macro_f1": 0.5}
    expected |= {"precision/cat": 1, "recall/cat": 1 / 3, "precision/dog": 1 / 3, "recall/dog": 1}
    expected |= {"precision/owl": None, "recall/owl": None}
    assert scores.metrics == pytest.approx(expected)
    assert scores.details[0].rows == [["cat", 1, 2], ["dog", 0, 1]]


def test_scores_of_several_labels_on_paper():
    evaluator = ClassEvaluator(NAMES, 2, is_multilabel=True)
    for own, tenths in [([0, 1], [9, 6, 0]), ([], [7, 1, 0]), ([0], [4, 1, 0])]:
        evaluator.update({"groundtruth_outputs": own}, {"probabilities": np.divide(tenths, 10)})
    found = evaluator.result().metrics
    assert found["mAP"] == pytest.approx(((1 + 2 / 3) / 2 + 1) / 2)
    assert (found["accuracy"], found["precision/cat"]) == pytest.approx((1 / 3, 0.5))


@pytest.mark.parametrize(
    ("is_multilabel", "lost", "expected"),
    [
        (False, [0], {"accuracy": 1 / 3, "top_5_accuracy": 1 / 3, "recall/cat": 1 / 3}),
        (True, [0], {"mAP": 1 / 3, "recall/cat": 1 / 3}),
        (True, [], {"accuracy": 1 / 3}),
    ],
)
def test_an_image_with_nan_is_wrong(is_multilabel, lost, expected):
    evaluator = ClassEvaluator(NAMES, 5, is_multilabel=is_multilabel)
    for own, found in [([0], [0.8, 0.1, 0.1]), *[(lost, [np.nan] * 3)] * 2]:
        evaluator.update({"groundtruth_outputs": own}, {"probabilities": np.array(found)})
    scores = evaluator.result()
    assert {name: scores.metrics[name] for name in expected} == pytest.approx(expected)
    assert "Counted 2 images with NaN or infinite values as wrong" in scores.notes[0]
    assert "top_5_accuracy" not in [row[0] for row in scores.tables[0].rows]


def test_the_loss_is_smoothed_and_makes_classes_count_alike(tmp_path):
    task = task_of(
        class_folders(tmp_path), "task.losses={class_weights: auto, label_smoothing: 0.3}"
    )
    assert task.config.losses.class_weights == pytest.approx([4 / 6, 4 / 3, 4 / 3], abs=1e-4)
    loss = task.compute_losses({"shares": tf.constant([[0.0, 1, 0]])}, tf.math.log([[1.0, 2, 1]]))
    expected = 4 / 3 * (0.8 * math.log(2) + 0.2 * math.log(4))
    assert float(loss["class_loss"].total[0]) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("off", ["mixup_alpha", "cutmix_alpha"])
def test_mixed_labels_have_the_shares_of_their_pixels(tmp_path, off):
    rows = [(np.full((20, 30), 250 * (n % 2), np.uint8), n % 2) for n in range(8)]
    mixing = f"task.train_data.mixup_and_cutmix={{{off}: 0, label_smoothing: 0}}"
    task = task_of(records(tmp_path, rows), mixing, PLAIN)
    images, labels = next(iter(task.build_inputs(task.config.train_data).rebatch(40)))
    white = images.numpy().mean(axis=(1, 2, 3)) / 250
    np.testing.assert_allclose(labels["shares"], np.column_stack([1 - white, white]), atol=0.005)
    assert ((white > 0.05) & (white < 0.95)).sum() > 5


def test_a_crop_that_shows_little_keeps_the_label(tmp_path):
    crop = {"task.train_data.parser.transforms": [{"crop": {"min_side": 0.1, "max_side": 0.2}}]}
    task = task_of(class_folders(tmp_path), crop)
    _, labels = next(iter(task.build_inputs(task.config.train_data)))
    assert labels["shares"].numpy().sum(axis=1).tolist() == [1] * 4


def test_a_crop_decoded_in_part_equals_one_of_the_whole_image(tmp_path):
    task = task_of(
        class_folders(tmp_path),
        PLAIN,
        "task.train_data={aug_crop: true, tf_resize_method: bilinear}",
    )
    reader, parser = (
        task.build_reader(task.config.train_data),
        task.build_parser(task.config.train_data),
    )
    [encoded], load = reader.examples().take(1), reader.decoder.load
    for seed in tf.constant([[0, 1], [5, 2]], tf.int64):
        part = load(encoded | {"window": parser.window(encoded, seed)})
        assert (parser.parse(part, seed)[0] == parser.parse(load(encoded), seed)[0]).numpy().all()


@pytest.mark.parametrize(
    ("own", "said"),
    [
        (None, "image/class/label is missing.*Found"),
        ([0, 1], "has 2 classes.*is_multilabel"),
        (7, "class id 7"),
    ],
)
def test_a_record_without_one_known_class_is_refused(tmp_path, own, said):
    data = records(tmp_path, [(np.zeros((8, 8), np.uint8), own)])
    task = task_of(data, "task.model.num_classes=3")
    with pytest.raises(coldframe.DataError, match=f"record 1.*{said}"):
        check_sample(task.build_reader(task.config.train_data))


def test_a_detector_refuses_classes_and_a_classifier_boxes(tmp_path):
    with pytest.raises(coldframe.DataError, match="holds classes of whole images, not boxes"):
        coldframe.get_task(
            coldframe.get_experiment("detector_small", (), class_folders(tmp_path)).task
        )
    data = records(tmp_path, [(np.zeros((8, 8), np.uint8), 1)])
    task = coldframe.get_task(coldframe.get_experiment("retinanet_coco", (), data).task)
    with pytest.raises(coldframe.DataError, match=r"and no boxes. Train .* classifier_small"):
        check_sample(task.build_reader(task.config.train_data))
    boxes = write_records(tmp_path / "boxes.tfrecord", [box_record()])
    with pytest.raises(coldframe.DataError, match="image/class/label is missing"):
        task_of(f"task.train_data.input_path={boxes}")


def test_any_tfds_dataset_with_a_label_is_read_with_its_names(tmp_path, monkeypatch):
    tfds = pytest.importorskip("tensorflow_datasets")
    monkeypatch.setattr(tfds.core.utils.gcs_utils, "_is_gcs_disabled", True)
    features = {
        "image": tfds.features.Image(),
        "label": tfds.features.ClassLabel(names=["elm", "oak"]),
    }
    rows = [(n, {"image": io.BytesIO(image_bytes()), "label": int(n > 0)}) for n in range(3)]
    tfds.dataset_builders.store_as_tfds_dataset(
        "trees", "1.0.0", tfds.features.FeaturesDict(features), {"train": rows}, data_dir=tmp_path
    )
    source = {"tfds_name": "trees", "tfds_split": "train", "tfds_data_dir": str(tmp_path)}
    task = task_of({"task.validation_data": source})
    _, labels = next(iter(task.build_inputs(task.config.validation_data)))
    assert task.classes.names == {0: "elm", 1: "oak"}
    assert labels["shares"].numpy().sum(axis=0).tolist() == [1, 2]


@pytest.mark.slow
def test_a_run_predicts_and_is_scored_on_data_that_is_numbered_apart(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    line = coldframe.run(experiment(class_folders(tmp_path / "data")), "run")
    assert "Confusion" in (tmp_path / "run/report.html").read_text()
    assert main(["predict", "--model_dir=run", "--out=found", "--write=csv", "data/val"]) == 0
    entries = json.loads((tmp_path / "found/predictions.json").read_text())
    are_right = [entry["file_name"].startswith(entry["category_name"]) for entry in entries]
    assert np.mean(are_right) == pytest.approx(line["accuracy"]) and len(entries) == 12
    [one] = coldframe.load("run").predict("data/val/cat/0.jpg")
    assert (one["class_name"], one["score"]) == pytest.approx(
        (entries[0]["category_name"], entries[0]["score"]), abs=1e-4
    )
    for path in (tmp_path / "data").glob("*/cat/*"):
        path.unlink()
    assert coldframe.evaluate("run", data="data")["accuracy"] == pytest.approx(
        np.mean(are_right[6:])
    )
    write_video(tmp_path / "clip.mp4", crossing(3), codec="mpeg4", pixels="yuv420p")
    assert main(["predict", "--model_dir=run", "--out=found", "clip.mp4"]) == 0
    assert [e["frame"] for e in json.loads((tmp_path / "found/predictions.json").read_text())] == [
        0,
        1,
        2,
    ]
    assert main(["predict", "--model_dir=run", "--out=found", "--threshold=0.5", "clip.mp4"]) == 2
