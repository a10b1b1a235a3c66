import json

import numpy as np
import pytest
import tensorflow as tf

import coldframe
from coldframe.cli.main import main
from coldframe.engine.runs.checkpoints import Checkpoints
from coldframe.testing import check_task
from tests.rectangles import rectangle_data
from tests.support import box_record, image_bytes, metrics, write_records
from tests.tiny import box_data


def experiment(*overrides):
    return coldframe.get_experiment("tiny_retinanet", overrides=overrides)


def first_batch(config, split="train_data"):
    task = coldframe.get_task(config.task)
    return task, *next(iter(task.build_inputs(getattr(config.task, split))))


def both_splits(path):
    return f"task.train_data.input_path={path},task.validation_data.input_path={path}"


@pytest.mark.slow
def test_retinanet_keeps_the_task_contract(tmp_path, two_cpus):
    check_task(experiment(box_data(tmp_path), "task.model.norm_activation.use_sync_bn=true"))


def test_host_batches_have_the_specified_keys_shapes_and_types(tmp_path):
    settings = {"parser.targets": "host", "dtype": "bfloat16", "parser.max_num_instances": 2}
    overrides = {"task.validation_data": settings, "task.model.input_size": [30, 40]}
    _, images, labels = first_batch(experiment(box_data(tmp_path), overrides), "validation_data")
    found = tf.nest.map_structure(lambda v: f"{v.dtype.name}{v.shape[1:].as_list()}", labels)
    assert (images.dtype, images.shape) == (tf.bfloat16, (4, 32, 48, 3))
    assert found == {
        "anchor_boxes": {"3": "float32[4, 6, 12]", "4": "float32[2, 3, 12]"},
        "box_targets": {"3": "float32[4, 6, 12]", "4": "float32[2, 3, 12]"},
        "cls_targets": {"3": "int64[4, 6, 3]", "4": "int64[2, 3, 3]"},
        "cls_weights": "float32[90]",
        "box_weights": "float32[90]",
        "image_info": "float32[4, 2]",
        "groundtruths": {
            **dict.fromkeys(["source_id", "height", "width"], "int64[]"),
            "num_detections": "int32[1]",
            "image_info": "float32[4, 2]",
            "boxes": "float32[2, 4]",
            "classes": "int64[2]",
            "areas": "float32[2]",
            "is_crowds": "int32[2]",
        },
    }
    assert labels["groundtruths"]["num_detections"][:, 0].numpy().tolist() == [0, 1, 2, 2]
    assert not images.numpy()[:, 30:].any() and not images.numpy()[:, :, 40:].any()


def test_both_forms_of_a_batch_give_the_same_loss(tmp_path):
    model, losses = None, []
    for form in ("host", "device"):
        settings = {"seed": 3, "parser": {"targets": form, "aug_scale_max": 1.6}}
        config = experiment(box_data(tmp_path), {"task.train_data": settings})
        task, images, labels = first_batch(config)
        assert images.dtype == {"host": tf.float32, "device": tf.uint8}[form]
        model = model or task.build_model()
        images, labels = task.prepare(images, labels)
        losses.append([loss[:2] for loss in task.compute_losses(labels, model(images)).values()])
    assert np.sum(losses[0][0][1]) > 0
    np.testing.assert_allclose(*losses, rtol=1e-3)


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.slow
def test_resizing_on_the_device_gives_the_inputs_and_targets_of_the_host(tmp_path, compiled):
    sizes = [(24, 32), (32, 48), (12, 44), (60, 40)]  # The last is larger than the canvas.
    facts = [
        {"image/encoded": image_bytes(*size), "image/height": size[0], "image/width": size[1]}
        for size in sizes
    ]
    path = write_records(tmp_path / "a.tfrecord", [box_record(changes=f) for f in facts])
    batches = []
    for form in ("host", "device"):
        parser = {"targets": form, "resize_on_device": True, "aug_scale_max": 1.6}
        settings = {"seed": 3, "global_batch_size": 24, "parser": parser}
        config = experiment(both_splits(path), {"task.train_data": settings})
        task, images, labels = first_batch(config)
        batches.append(tf.function(task.prepare, jit_compile=compiled)(images, labels))
    (expected, host), (actual, device) = batches
    assert 0 < np.sum(device["canvas_mirror"]) < 18
    is_large = device["image_info"][:, 0, 0].numpy() == 60
    np.testing.assert_allclose(actual[~is_large], expected[~is_large], atol=1e-3)
    np.testing.assert_allclose(actual[is_large], expected[is_large], atol=0.51 / 255 / 0.224)
    np.testing.assert_array_equal(device["targets"].classes, host["targets"].classes)


def test_boxes_stay_on_their_object_through_flips_and_jitter():
    image = np.zeros((60, 90, 3), np.uint8)
    image[12:36, 9:36] = 255
    example = {
        "image": tf.constant(image),
        "groundtruth_boxes": tf.constant([[0.2, 0.1, 0.6, 0.4], [0, 0, 1, 1]]),
        "groundtruth_classes": tf.constant([5, 6], tf.int64),
        "groundtruth_is_crowd": tf.constant([False, True]),
    }
    config = experiment("task.train_data.parser.aug_scale_max=1.5").task
    parser = coldframe.RetinaNetParser(config.model, config.train_data.parser, is_training=True)
    parse, sides = tf.function(parser.__call__, autograph=False), set()
    for seed in range(12):
        pixels, labels = parse(example, tf.constant([seed, 0]))
        rows, columns = np.nonzero(pixels[..., 0] > 127)
        drawn = [rows.min(), columns.min(), rows.max() + 1, columns.max() + 1]
        np.testing.assert_allclose(labels["boxes"][0], drawn, atol=0.75)
        assert labels["classes"][:2].numpy().tolist() == [5, -1]
        sides.add(columns.mean() < 22)
    assert sides == {True, False}


def test_a_batch_without_any_box_has_a_finite_loss(tmp_path):
    path = write_records(tmp_path / "empty.tfrecord", [box_record([], [])])
    task, images, labels = first_batch(experiment(both_splits(path), "task.model.num_classes=2"))
    images, labels = task.prepare(images, labels)
    losses = task.compute_losses(labels, task.build_model()(images))
    assert 0 < np.sum(losses["cls_loss"].total) < 10 and np.sum(losses["box_loss"].total) == 0


def test_padding_that_no_training_image_fills_is_trimmed(tmp_path):
    overrides = "task.model.input_size=[256,256,3],task.model.trim_input=true"
    task = coldframe.get_task(experiment(box_data(tmp_path), overrides).task)
    assert task.resolve().model.input_size == [192, 256, 3]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    data = [rectangle_data(folder), "task.train_data.parser.max_num_instances=1"]
    data.append("trainer.optimizer_config.learning_rate.cosine.initial_learning_rate=0.02")
    line = coldframe.run(experiment(*data, "trainer.train_steps=200"), folder / "run")
    return folder / "run", data, line


@pytest.mark.slow
def test_objects_cut_in_training_are_counted(trained):
    notes = metrics(trained[0], "train")[-1]["notes"]
    # An epoch of 21 images has five with two boxes and five with three; 800 images were read.
    assert 38 * 15 <= notes["objects cut by max_num_instances"] <= 39 * 15


@pytest.mark.slow
def test_scores_depend_on_neither_batches_replicas_nor_the_instance_limit(trained, two_cpus):
    model_dir, data, expected = trained
    settings = "task.validation_data={global_batch_size: 32, parser: {max_num_instances: 1}}"
    line = coldframe.run(experiment(*data, settings), model_dir, mode="eval", strategy=two_cpus)
    assert expected["examples"] == 21 and expected["AP50"] > 0.05 and expected["APl"] is None
    scores = [key for key in expected if "loss" not in key and key != "split"]
    assert [line[key] for key in scores] == pytest.approx([expected[k] for k in scores], abs=1e-5)


@pytest.mark.slow
def test_fine_tuning_with_more_classes_keeps_the_others_and_a_frozen_backbone(
    trained, tmp_path, logged
):
    overrides = f"task.init_checkpoint={trained[0]},task.freeze_backbone=true,trainer.train_steps=1"
    coldframe.run(
        experiment(box_data(tmp_path, classes=3), overrides), tmp_path / "run", mode="train"
    )
    assert any("2 of 3 outputs keep their weights" in message for message in logged)
    assert not any("start anew" in message for message in logged)
    old, new = (Checkpoints(str(d)).require().weights() for d in (trained[0], tmp_path / "run"))
    assert all((old[name] == new[name]).all() for name in old if name.startswith("backbone"))
    assert any((old[name] != new[name]).any() for name in old if name.startswith("decoder"))


@pytest.mark.slow
def test_the_object_detection_apis_records_train_and_evaluate(shared, tmp_path):
    data = both_splits(shared / "pets_record/pets_examples.record")
    label_map = f"task.label_map={shared}/pets_record/pet_label_map.pbtxt"
    line = coldframe.run(experiment(data, label_map), tmp_path)
    assert line["examples"] == 10 and "AP/Abyssinian" in line and np.isfinite(line["loss"])


def coco_file(folder, name, categories, count):
    images = [{"id": n, "file_name": f"{name}{n}.jpg"} for n in range(count)]
    for image in images:
        (folder / image["file_name"]).write_bytes(image_bytes(seed=image["id"] + len(name) * 50))
    dog = next(id for id, label in categories.items() if label == "dog")
    content = {
        "images": images,
        "categories": [{"id": id, "name": label} for id, label in categories.items()],
        "annotations": [
            {"id": n, "image_id": n, "category_id": dog, "bbox": [4, 4, 9, 9]} for n in range(count)
        ],
    }
    (folder / f"{name}.json").write_text(json.dumps(content))
    return folder / f"{name}.json"


def test_annotation_files_are_inputs_and_two_of_them_are_joined_by_name(tmp_path):
    train = f"task.train_data.input_path={coco_file(tmp_path, 'a', {1: 'cat', 2: 'dog'}, 10)}"
    other = f"task.validation_data.input_path={coco_file(tmp_path, 'bb', {7: 'dog'}, 3)}"
    for overrides, sizes in [([train], (8, 2)), ([train, other], (10, 3))]:
        task, _, labels = first_batch(experiment(*overrides), "validation_data")
        assert (task.config.train_data.num_examples, len(labels["classes"])) == sizes
        assert (labels["groundtruths"]["classes"].numpy()[:, 0] == 2).all()


def test_inspect_lists_every_fault_and_draws_the_sound_examples(tmp_path, capsys):
    named = {"image/object/class/text": ["cat"] * 3}
    records = [
        box_record([[0, 0, 0.5, 0.5], [0, 0, 0.04, 1], [0.5, 0.5, 1, 1.1]], [1] * 3, named, seed=1),
        box_record([[3, 4, 20, 30]], seed=2),
        box_record(changes={"image/encoded": b"broken"}, seed=3),
    ]
    path = write_records(tmp_path / "a.tfrecord", records)
    flags = ["inspect", "--experiment=tiny_retinanet", f"--out={tmp_path}"]
    limit = "task.train_data.parser={max_num_instances: 2, targets: host}"
    assert main([*flags, f"--params_override=task.train_data.input_path={path},{limit}"]) == 2
    output = capsys.readouterr().out
    assert "1 example, 2 faults" in output
    assert ["cat", "1", "1", "3"] in [line.split() for line in output.splitlines()]
    assert "record 2 (2): a box coordinate" in output and "record 3 (3): the image cannot" in output
    assert f"clipped. The first are in:\n  {path}, record 1 (1)" in output
    assert "would cut 1 object in 1 image" in output and "33.3% of boxes fit no anchor" in output
    assert {p.name for p in tmp_path.glob("*.png")} == {"train_batch.png", "train_statistics.png"}
