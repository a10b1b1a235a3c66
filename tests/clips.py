"""tf.SequenceExample records written by hand with their keys spelt out, and tiny runs on them."""

import numpy as np
import tensorflow as tf

import coldframe
import tests.tiny  # noqa: F401
from coldframe.configs.loading.loader import to_yaml
from coldframe.engine.runs.checkpoints import Checkpoints
from coldframe.models.weights import named_weights
from tests.support import example, image_bytes

LABEL_MAP = """
item { id: 1 name: 'dog' display_name: 'Hund' }
item { id: 2 name: 'cat' display_name: 'Katze' }
"""
SIDES = ("ymin", "xmin", "ymax", "xmax")


def box_of(frame, index):
    return [0.125 * index, 0.0625 * frame, 0.5 + 0.125 * index, 0.75]


def clip_record(labels=(("dog",), ()), context=None, lists=None, name="f"):
    """A frame for each list of labels. A change of None leaves a key out."""
    frames = range(len(labels))
    steps = {
        "image/encoded": [image_bytes(seed=frame) for frame in frames],
        "image/source_id": [f"{name}{frame}" for frame in frames],
        "region/label/string": labels,
        "region/is_annotated": [1] * len(labels),
    }
    for side, key in enumerate(SIDES):
        steps[f"region/bbox/{key}"] = [
            [box_of(frame, index)[side] for index in range(len(labels[frame]))] for frame in frames
        ]
    shared = {"image/height": 24, "image/width": 32} | (context or {})
    record = tf.train.SequenceExample(context=_features(shared))
    for key, entries in (steps | (lists or {})).items():
        for entry in entries or ():
            feature = _features({key: entry}).feature[key]  # Of no type, if the entry is empty.
            record.feature_lists.feature_list[key].feature.append(feature)
    return record.SerializeToString()


def _features(values):
    return tf.train.Example.FromString(example(values)).features


def bank(rows):
    return {
        "image/context_features": [float(value) for row in rows for value in row],
        "image/context_feature_length": len(rows[0]),
    }


def as_lists(serialized):
    """A direct read of the protobuf. Context keys hold a list, and the others a list of lists."""

    def values(feature):
        kind = feature.WhichOneof("kind")
        return list(getattr(feature, kind).value) if kind else []

    record = tf.train.SequenceExample.FromString(serialized)
    lists = record.feature_lists.feature_list
    return {key: values(feature) for key, feature in record.context.feature.items()} | {
        key: [values(feature) for feature in steps.feature] for key, steps in lists.items()
    }


def read_clips(folder, split="*"):
    paths = sorted(folder.glob(f"{split}-*.tfrecord"))
    return [as_lists(r) for path in paths for r in tf.compat.v1.io.tf_record_iterator(str(path))]


def tiny(experiment, folder, records):
    """A recipe cut down to two small pyramid levels, on these records."""
    (folder / "labels.pbtxt").write_text(LABEL_MAP)
    data = {"input_path": records, "global_batch_size": 2, "decoder": {"type": "sequence_decoder"}}
    model = {
        "input_size": [16, 24, 3],
        "min_level": 2,
        "max_level": 3,
        "backbone": {"type": "tiny"},
        "decoder": {"fpn": {"num_filters": 6}},
        "head": {"num_convs": 0},
        "detection_generator": {"pre_nms_score_threshold": 0, "max_num_detections": 5},
    }
    task = {"model": model, "train_data": data, "validation_data": data}
    task |= {
        "init_checkpoint": None,
        "freeze_to_level": None,
        "label_map": str(folder / "labels.pbtxt"),
    }
    return coldframe.get_experiment(experiment, overrides={"task": task})


def random_run(config, model_dir):
    """A run directory whose weights are noise, so that every input matters to its results."""
    task = coldframe.get_task(config.task)
    config.task, random = task.resolve(), np.random.default_rng(0)
    arrays = {
        f"model/{name}": np.float32(
            random.normal(name.endswith(("variance", "gamma")), 0.2, w.shape)
        )
        for name, w in named_weights(task.build_model()).items()
    }
    Checkpoints(str(model_dir)).save(arrays, {"step": 1}, keep=1)
    (model_dir / "params.yaml").write_text(to_yaml(config))
    return model_dir
