"""Detectors that learn and are scored in tiles."""

import io

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

import coldframe
from coldframe.dataloaders.images import FIT
from coldframe.dataloaders.survey import usual_box_side
from tests.inference.scenes import BLUE, RED, found_in, scene
from tests.support import box_record, write_records
from tests.tasks.detector.samples import experiment

SIZE = 120, 200
OBJECTS = [(RED, 8, 8, 24, 24), (RED, 40, 88, 56, 104), (BLUE, 72, 16, 112, 184)]


def encoded(pixels, format):
    Image.fromarray(pixels).save(buffer := io.BytesIO(), format, quality=95, subsampling=0)
    return buffer.getvalue()


def record(objects=OBJECTS, format="PNG", size=SIZE, stated=SIZE, image=None, seed=0):
    image = image or encoded(scene(*objects, size=size), format)
    features = {"image/encoded": image, "image/height": stated[0], "image/width": stated[1]}
    boxes = [np.divide(box, [*size, *size]) for _, *box in objects]
    return box_record(boxes, [id for id, *_ in objects], features, seed)


def tiled(folder, records, *overrides):
    """Its tiles are 64 x 96."""
    path = write_records(folder / "large.tfrecord", records)
    data = {"input_path": path, "global_batch_size": 4}
    task = {"tile": 96, "train_data": data, "validation_data": data}
    return experiment({"task": task}, *overrides)


def loaded(task, data):
    reader = task.batch_reader(data)
    encoded = reader.examples()
    pairs = tf.data.Dataset.zip(encoded, encoded.map(reader.decoder.load))
    return list(pairs.as_numpy_iterator())


@pytest.mark.parametrize(
    ("format", "stated"), [("PNG", SIZE), ("JPEG", SIZE), ("JPEG", (0, 0)), ("PNG", (240, 400))]
)
def test_each_tile_has_the_boxes_of_what_it_shows(tmp_path, format, stated):
    task = coldframe.get_task(tiled(tmp_path, [record(format=format, stated=stated)]).task)
    examples = [example for _, example in loaded(task, task.config.validation_data)]
    assert examples[0]["image"].shape == (*SIZE, 3) and len(examples) >= 1 + 3 * 3
    assert len(examples[0]["groundtruth_boxes"]) == len(OBJECTS)
    for example in examples:
        boxes = example["groundtruth_boxes"] * np.tile(example["image"].shape[:2], 2)
        visible = found_in(example)["boxes"]
        assert all(np.abs(visible - box).max(axis=1).min() < 1 for box in boxes)
    assert sum(len(example["groundtruth_boxes"]) for example in examples[1:]) >= len(OBJECTS)


def test_tiles_are_scored_as_whole_images(tmp_path):
    records = [
        record(),
        record(OBJECTS[:1], seed=1),
        record([], size=(9, 9), stated=(9, 9), seed=2),
    ]
    task = coldframe.get_task(tiled(tmp_path, records).task)
    task.resolve()
    rows = [
        (example, found_in(seen)) for example, seen in loaded(task, task.config.validation_data)
    ]
    evaluator, images = task.build_evaluator(), list(task.joined(iter(rows)))
    for example, prediction in images:
        evaluator.update(example, prediction)
    assert [prediction["num_detections"] for _, prediction in images] == [3, 1, 0]
    assert evaluator.result().metrics["AP"] == pytest.approx(1)


def test_training_takes_few_tiles_without_objects(tmp_path):
    size = 400, 600
    task = coldframe.get_task(tiled(tmp_path, [record(OBJECTS[:1], size=size, stated=size)]).task)
    counts = [len(e["groundtruth_boxes"]) for _, e in loaded(task, task.config.train_data)]
    assert counts == [1, 1, 0, 0] and task.epoch_size(task.config.train_data) == 4
    assert task.epoch_size(task.config.validation_data) == 1 + 8 * 8


@pytest.mark.slow
def test_a_run_remembers_its_tiles_and_skips_a_damaged_image(tmp_path):
    records = [record(format="JPEG"), record(image=b"\xff\xd8\xff no picture", seed=1)]
    skipping = {f"task.{split}_data.skip_faulty_records": True for split in ("train", "validation")}
    skipping |= {"task.train_data.parser.transforms": [], "trainer.num_evaluations": 1}
    coldframe.run(tiled(tmp_path, records, skipping), tmp_path / "run")
    assert coldframe.load(tmp_path / "run").tile == 96
    in_tiles, whole = (coldframe.evaluate(tmp_path / "run", tile=tile) for tile in (None, 0))
    assert in_tiles["examples"] == whole["examples"] == 1 and in_tiles["loss"] != whole["loss"]


@pytest.mark.parametrize(
    ("fit", "shape"), [((60, 101), (60, 100)), ((61, 101), SIZE), ((9, 99), (15, 25))]
)
def test_a_jpeg_is_decoded_no_larger_than_its_use_needs(tmp_path, fit, shape):
    task = coldframe.get_task(tiled(tmp_path, [record(format="JPEG")]).task)
    reader = task.build_reader(task.config.train_data)
    [example] = reader.examples()
    small = reader.decoder.load(example | {FIT: tf.constant(fit, tf.float32)})
    expected = Image.fromarray(scene(*OBJECTS, size=SIZE)).resize(shape[::-1], Image.BOX)
    assert (small["height"], small["width"]) == SIZE
    np.testing.assert_allclose(small["image"], expected, atol=8)


def test_the_usual_side_of_boxes_is_read_from_the_records(tmp_path):
    boxes = [[0, 0, 0.1, 0.1], [0.5, 0.5, 0.6, 0.9], [0, 0, 1, 1]]
    assert usual_box_side(
        [write_records(tmp_path / "a", [box_record(boxes, [1] * 3)])]
    ) == pytest.approx(0.2)
    assert usual_box_side([write_records(tmp_path / "b", [box_record([], [])])]) == 1
