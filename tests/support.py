"""Builders of small inputs, and checks that every task must pass."""

import io
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image

ROOT = Path(__file__).parents[1]


def image_bytes(height=24, width=32, format="JPEG", seed=0):
    pixels = np.random.default_rng(seed).integers(0, 256, (height // 4, width // 4, 3), np.uint8)
    buffer = io.BytesIO()
    Image.fromarray(pixels).resize((width, height)).save(buffer, format)
    return buffer.getvalue()


def example(features):
    """A serialised tf.Example. Each value's type picks its kind of list; None leaves a key out."""
    import tensorflow as tf

    record = tf.train.Example()
    for key, value in features.items():
        values = list(value) if isinstance(value, list | tuple | np.ndarray) else [value]
        if not values or value is None:
            continue
        feature = record.features.feature[key]
        if isinstance(values[0], str | bytes):
            feature.bytes_list.value.extend(v.encode() if isinstance(v, str) else v for v in values)
        elif isinstance(values[0], float | np.floating):
            feature.float_list.value.extend(values)
        else:
            feature.int64_list.value.extend(values)
    return record.SerializeToString()


def box_record(boxes=((0.25, 0.125, 0.75, 0.5),), labels=(1,), changes=None, seed=0):
    """A record of the Model Garden's kind, with keys spelt out rather than taken from coldframe."""
    sides = np.array(boxes, float).reshape(-1, 4).T
    features = {
        "image/encoded": image_bytes(seed=seed),
        "image/source_id": str(seed),
        "image/height": 24,
        "image/width": 32,
        "image/object/class/label": list(labels),
    }
    for name, side in zip(("ymin", "xmin", "ymax", "xmax"), sides, strict=True):
        features[f"image/object/bbox/{name}"] = side
    return example(features | (changes or {}))


def write_records(path, records, compression=""):
    import tensorflow as tf

    with tf.io.TFRecordWriter(str(path), compression) as writer:
        for record in records:
            writer.write(record)
    return str(path)


def metrics(model_dir, split=None):
    text = (Path(model_dir) / "metrics.jsonl").read_text()
    return [line for line in map(json.loads, text.splitlines()) if split in (None, line["split"])]


def start(*arguments, env=None, **options):
    """`python ARGUMENTS` in the checkout, with its output in one pipe."""
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        cwd=ROOT,
        env=os.environ | {"PYTHONPATH": str(ROOT)} | (env or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        **options,
    )


def kill_at(text, *arguments):
    """Starts `python ARGUMENTS`, and kills it and its children once it prints `text`."""
    process = start(*arguments, start_new_session=True)
    try:
        assert any(text in line for line in process.stdout)
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.communicate()
