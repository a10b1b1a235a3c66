"""`parser.transforms` in the pipelines of the tasks, and of a plugin's parser."""

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import coldframe
from coldframe import ConfigError, registry
from coldframe.dataloaders.reader import Stream
from tests import clips, tiny  # noqa: F401  It registers tiny_retinanet.
from tests.rectangles import COLOURS, rectangle_data, rectangle_records
from tests.support import box_record, write_records
from tests.tasks.keypoints import samples

UPSIDE_DOWN = {"vertical_flip": {"probability": 1}}


def reader(path, entries):
    settings = {"input_path": path, "seed": 1, "global_batch_size": 1, "parser.transforms": entries}
    config = coldframe.get_experiment("retinanet_small", overrides={"task.train_data": settings})
    return coldframe.Reader(config.task.train_data, coldframe.SimpleDecoder())


def first_rows(dataset, count):
    return next(dataset.unbatch().batch(count).as_numpy_iterator())


def count_objects(example, seed):
    image = tf.image.resize(example["image"], [8, 8])
    return image, {"objects": tf.size(example["groundtruth_classes"])}


def test_a_transform_stops_at_its_share_of_the_run_and_a_resumed_run_agrees(tmp_path):
    path = write_records(tmp_path / "r", [box_record(seed=n) for n in range(5)])
    data = reader(path, [{"mixup": {"stop_at": 0.5}}])
    whole = first_rows(data.batches(count_objects, stream=Stream(end=12)), 12)
    assert whole.labels["objects"].tolist() == [2] * 6 + [1] * 6
    resumed = first_rows(data.batches(count_objects, stream=Stream(start=3, end=12)), 9)
    assert_array_equal(resumed.inputs, whole.inputs[3:])


@pytest.mark.slow
def test_a_skipped_record_lends_no_object_to_its_group(tmp_path):
    records = [box_record(), box_record(changes={"image/encoded": b"no image"})]
    data = reader(write_records(tmp_path / "r", records), ["mixup"])
    data.data.skip_faulty_records = True
    assert first_rows(data.dataset(count_objects), 3)[1]["objects"].tolist() == [1, 1, 1]


def assert_on_rectangles(pixels, boxes, classes):
    """The middle of each box has the colour of its class, of which 0 is red and 1 is blue."""
    rows, slots = np.nonzero((classes >= 0) & (np.min(boxes[..., 2:] - boxes[..., :2], -1) > 4))
    y, x = np.int32(boxes[rows, slots].reshape(-1, 2, 2).mean(1)).T
    expected = np.array([COLOURS[1], COLOURS[2]])[np.int32(classes[rows, slots])]
    assert len(rows) > 5
    assert_allclose(pixels[rows, y, x], expected, atol=60)


def retinanet(folder, entries, **parser):
    data = {"seed": 1, "global_batch_size": 2, "parser": {"transforms": entries, **parser}}
    more = {"task.train_data": data, "task.validation_data.global_batch_size": 2}
    return coldframe.get_experiment("tiny_retinanet", overrides=[rectangle_data(folder), more])


@pytest.mark.parametrize("form", ["host", pytest.param("device", marks=pytest.mark.slow)])
def test_retinanet_gets_boxes_on_the_transformed_pixels(tmp_path, form):
    config = retinanet(tmp_path, [UPSIDE_DOWN, "rotation"], targets=form, match_threshold=0.5)
    task = coldframe.get_task(config.task)
    parser = task.build_parser(data := task.resolve().train_data)
    pixels, boxes, classes = [], np.zeros((12, 3, 4)), np.full((12, 3), -1)
    for at, row in enumerate(task.build_inputs(data).unbatch().take(12).as_numpy_iterator()):
        image, labels = parser.shown(*row)
        found = [values[:3] for values in parser.boxes_of(labels)]
        boxes[at, : len(found[0])], classes[at, : len(found[0])] = found
        pixels.append(image)
    assert_on_rectangles(np.array(pixels), boxes, classes)


def yolo(folder, entries, **parser):
    plain = {f"aug_rand_{name}": 0 for name in ("hue", "saturation", "brightness")}
    data = {"input_path": rectangle_records(folder / "r", range(21)), "seed": 1}
    data["parser"] = {"transforms": entries, "targets": "device", **plain, **parser}
    settings = {"model.input_size": [64, 96, 3], "train_data": data, "init_checkpoint": None}
    task = coldframe.get_task(coldframe.get_experiment("yolo_small", (), {"task": settings}).task)
    return task.build_inputs(task.resolve().train_data)


@pytest.mark.parametrize(
    ("entry", "own_mosaic"),
    [("quarter_turns", 0), pytest.param("mosaic", 1, marks=pytest.mark.slow)],
)
def test_yolo_gets_boxes_on_the_transformed_pixels(tmp_path, entry, own_mosaic):
    mosaic = {"mosaic_frequency": own_mosaic, "mixup_frequency": 0}
    pixels, labels = first_rows(yolo(tmp_path, [entry], mosaic=mosaic), 16)
    assert_on_rectangles(pixels, labels["bbox"] * [64, 96, 64, 96], labels["classes"])


@pytest.mark.slow
def test_the_context_task_keeps_its_bank_and_draws_the_result(tmp_path):
    rows = [[1.0, -2.0, 3.0], [0.5, 4.0, -1.0]]
    path = write_records(tmp_path / "r", [clips.clip_record([["dog"]], clips.bank(rows))])
    task = coldframe.get_task(clips.tiny("context_small", tmp_path, path).task)
    data = task.resolve().train_data
    data.parser.transforms = [{"paint": {"level": 200}}]
    inputs, labels = first_rows(task.build_inputs(data), 1)
    assert_array_equal(inputs["context_features"][0, :2], rows)
    picture = task.draw_input(*tf.nest.map_structure(lambda batch: batch[0], (inputs, labels)))
    assert (picture == 200).all(-1).mean() > 0.1  # The box and its name cover much of the rest.


def paint(sample, seed, level=0):
    return sample.replace(image=tf.fill(tf.shape(sample.image), tf.cast(level, tf.uint8)))


coldframe.register_transform("paint", paint)


@pytest.mark.parametrize("form", ["host", pytest.param("device", marks=pytest.mark.slow)])
def test_a_keypoint_crop_follows_its_object_and_a_mirror_swaps_its_parts(tmp_path, form):
    pixels, boxes, parts, areas = samples.crowd()
    mirrored = parts[:, [0, 2, 1, 4, 3]] * [1, -1, 1] + [0, 1, 0]
    upside_down = pixels[::-1], boxes[:, [0, 3, 2, 1]] * [1, -1, 1, -1] + [0, 1, 0, 1], mirrored
    results = []
    for scene, entries in [((pixels, boxes, parts), [UPSIDE_DOWN]), (upside_down, [])]:
        path = write_records(tmp_path / str(len(entries)), [samples.record(*scene, areas)])
        settings = {"seed": 1, "parser": {"transforms": entries, "targets": form}}
        task = samples.task(path, {"train_data": settings})
        results.append(first_rows(task.build_inputs(task.config.train_data), 3))
    tf.nest.map_structure(
        lambda *pair: pair[0].dtype == object or assert_allclose(*pair, atol=1e-4), *results
    )


def test_a_parser_that_is_mapped_without_a_reader_applies_its_list(tmp_path):
    task = coldframe.get_task(retinanet(tmp_path, ["paint"], targets="device").task)
    parser = task.build_parser(task.config.train_data)
    assert not parser(coldframe.SimpleDecoder()(box_record()))[0].numpy().any()
    with pytest.raises(ConfigError, match="other transforms than the data"):
        task.build_reader(task.config.validation_data).dataset(parser)


@pytest.mark.slow
def test_a_run_opens_for_prediction_without_its_transforms_code(tmp_path, monkeypatch):
    coldframe.run(
        retinanet(tmp_path, [{"paint": {"probability": 0.5}}]), str(tmp_path / "run"), mode="train"
    )
    assert "paint" in (tmp_path / "run/params.yaml").read_text()
    monkeypatch.delitem(registry.variants("transform")._entries, "paint")
    (found,) = coldframe.load(str(tmp_path / "run")).predict(np.zeros((32, 48, 3), np.uint8))
    assert len(found["scores"]) == 10
