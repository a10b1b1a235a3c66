"""A plugin of parts that trace in a moment: a regression task, and a backbone for RetinaNet."""

import keras
import numpy as np
import tensorflow as tf

import coldframe
from coldframe import Loss, setting
from coldframe.models.batch_norm import BatchNorm
from tests.support import box_record, example, image_bytes, write_records


class VectorDecoder(coldframe.Decoder):
    def parse(self, serialized):
        spec = {
            "x": tf.io.FixedLenFeature([4], tf.float32),
            "id": tf.io.FixedLenFeature([], tf.int64),
        }
        return tf.io.parse_single_example(serialized, spec)


class LineModel(coldframe.ModelConfig):
    norm: str = setting("none", "none, local or sync.")
    dropout: float = setting(0.0, "The share dropped.")


class LineConfig(coldframe.TaskConfig):
    model: LineModel = setting(LineModel, "The network.")
    weigh_by_output: bool = setting(False, "An example weighs the size of its output.")
    poison: int = setting(-1, "The loss of the record with this id is NaN.")


class LineTask(coldframe.Task):
    """Learns the sum of four numbers. Examples weigh 0, 1 or 2, so divisors vary by batch."""

    uses_classes = False

    def build_decoder(self, data, classes):
        return VectorDecoder()

    def build_parser(self, data):
        def parse(example, seed):
            noise = tf.random.stateless_normal([4], seed, stddev=0.1 * data.is_training)
            labels = {"y": tf.reduce_sum(example["x"]), "id": example["id"]}
            return tf.reshape(example["x"] + noise, [1, 1, 4]), labels

        return parse

    def build_model(self):
        settings = self.config.model
        parts = [keras.Input([1, 1, 4]), keras.layers.Dense(8, use_bias=False, name="hidden")]
        if settings.norm != "none":
            parts.append(BatchNorm(synchronized=settings.norm == "sync", momentum=0.5, name="norm"))
        if settings.dropout:
            parts.append(keras.layers.Dropout(settings.dropout))
        inputs = keras.Input([1, 1, 4])
        features = keras.Sequential(parts, name="backbone")(inputs)
        return keras.Model(inputs, keras.layers.Dense(1, name="head")(features))

    def compute_losses(self, labels, outputs):
        weights = tf.cast(labels["id"] % 3, tf.float32)
        if self.config.weigh_by_output:
            weights = tf.stop_gradient(tf.abs(outputs[:, 0, 0, 0]))
        errors = tf.square(tf.cast(outputs[:, 0, 0, 0], tf.float32) - labels["y"])
        errors = tf.where(labels["id"] == self.config.poison, np.nan, errors)
        return {"error": Loss(weights * errors, weights, offset=1.0)}


class StopAt(coldframe.Callback):
    def __init__(self, step: int, reason="enough"):
        self.step, self.reason = step, reason

    def on_summary(self, run, line):
        if run.step >= self.step:
            run.stop(self.reason)


def line():
    """A linear model of four numbers."""
    config = coldframe.ExperimentConfig(task=LineConfig())
    config.trainer.input_pictures = False
    config.trainer.optimizer_config.optimizer.sgd.momentum = 0.9
    config.trainer.optimizer_config.learning_rate.constant.learning_rate = 0.01
    return config


def line_data(folder, count=21, seed=0):
    """Writes records, and gives the overrides that name them."""
    rows = np.random.default_rng(seed).normal(size=(count, 4))
    records = [example({"x": row, "id": id}) for id, row in enumerate(rows)]
    path = write_records(folder / "line.tfrecord", records)
    return f"task.train_data.input_path={path},task.validation_data.input_path={path}"


class TinyBackbone(coldframe.Config):
    pass


def build_backbone(config, norm):
    x = images = keras.Input([None, None, 3])
    features = {}
    for level, stride in [("2", 4), ("3", 2), ("4", 2), ("5", 2)]:
        x = features[level] = keras.layers.Conv2D(8, stride, stride, name=f"conv{level}")(x)
    return keras.Model(images, features, name="backbone")


def tiny_retinanet():
    """RetinaNet at 32 by 48 px, on a backbone of four convolutions."""
    model = {
        "input_size": [32, 48, 3],
        "max_level": 4,
        "anchor": {"num_scales": 1, "anchor_size": 2},
        "backbone": {"type": "tiny"},
        "decoder.fpn.num_filters": 8,
        "head": {"num_convs": 1, "num_filters": 8},
        "detection_generator": {"pre_nms_score_threshold": 0.0, "max_num_detections": 10},
    }
    task = {"init_checkpoint": None, "model": model}
    trainer = {"train_steps": 4, "input_pictures": False, "optimizer_config.warmup": None}
    return coldframe.get_experiment("retinanet_small", overrides={"task": task, "trainer": trainer})


def box_data(folder, count=21, classes=2):
    """Writes records with up to three boxes each, and gives the overrides that name them."""
    generator = np.random.default_rng(0)
    records = []
    for index in range(count):
        low = generator.uniform(0, 0.5, (index % 4, 2))
        boxes = np.hstack([low, low + generator.uniform(0.3, 0.5, low.shape)])
        labels = [1 + (index + n) % classes for n in range(len(boxes))]
        records.append(box_record(boxes, labels, seed=index))
    path = write_records(folder / f"boxes{classes}.tfrecord", records)
    return f"task.train_data.input_path={path},task.validation_data.input_path={path}"


def labelled_folder(folder, splits=None):
    """Writes an image and a VOC file for each class name under each split."""
    splits = splits or {"train": ["cat", "dog"] * 3, "val": ["cat", "dog"] * 2, "test": ["dog"] * 3}
    for number, (split, name) in enumerate((s, n) for s, names in splits.items() for n in names):
        (folder / split).mkdir(parents=True, exist_ok=True)
        (folder / split / f"{number}.jpg").write_bytes(image_bytes(seed=number))
        box = f"<xmin>{number}</xmin><ymin>2</ymin><xmax>{number + 16}</xmax><ymax>18</ymax>"
        (folder / split / f"{number}.xml").write_text(
            f"<annotation><filename>{number}.jpg</filename>"
            f"<object><name>{name}</name><bndbox>{box}</bndbox></object></annotation>"
        )
    return folder


coldframe.register_callback("stop_at", StopAt)
coldframe.register_task(LineConfig, LineTask)
coldframe.register_experiment("line", line)
coldframe.register_variant("backbone", "tiny", TinyBackbone, build_backbone)
coldframe.register_experiment("tiny_retinanet", tiny_retinanet)
