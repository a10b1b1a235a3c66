"""Computes a frozen backbone's features once, so that the rest of a model trains much faster.

The cache holds the start of the training stream: a few augmented views of each image. Each is one
file with its pixels, labels and features, named by a hash of all that made it. So no file is ever
out of date, a fill that is stopped loses one image, and runs share what they have in common.
"""

import hashlib
import itertools
import json
import os
import shutil
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import numpy as np
import tensorflow as tf

from coldframe import files, machine
from coldframe.configs.data import DataConfig
from coldframe.configs.detection import ImageModelConfig
from coldframe.console import log
from coldframe.dataloaders import streams
from coldframe.dataloaders.checks import explained
from coldframe.dataloaders.reader import PADDING, PARALLEL_CALLS, Batch, Stream
from coldframe.dataloaders.streams import as_graph
from coldframe.errors import UserError
from coldframe.models.trunk import Trunk
from coldframe.ops.tuning import devices
from coldframe.ops.tuning.internals import untuned
from coldframe.progress import progress
from coldframe.tasks.base import Task

FORMAT_VERSION = 1
FEATURES = "cached_features"
"""The label that carries them."""
KEPT_BYTES, SAFE_SECONDS = 10 * 2**30, 24 * 3600
"""Beyond this size the files longest unused are deleted, but none that a run may be reading."""


class Rows(NamedTuple):
    """Stored examples, in the order of their stream."""

    paths: list[str]
    spec: Batch
    """Of one row."""

    def batches(
        self, data: DataConfig, context: tf.distribute.InputContext, stream: Stream
    ) -> tf.data.Dataset:
        """As `Task.build_batches` gives them. Training draws them in a new order each pass."""
        paths = tf.data.Dataset.from_tensor_slices(self.paths)
        shard = context.num_input_pipelines, context.input_pipeline_id
        if data.is_training:
            seed = (stream.seed or 0) if data.seed is None else data.seed

            def shuffled(number: tf.Tensor) -> tf.data.Dataset:
                return streams.shuffled(paths, len(self.paths), streams.epoch_key(number, seed, 0))

            passes = tf.data.Dataset.range(streams.ENDLESS).flat_map(as_graph(shuffled))
            rows = (
                passes.shard(*shard)
                .enumerate()
                .skip(stream.start)
                .map(
                    as_graph(lambda at, path: self._read(path)._replace(position=at)),
                    PARALLEL_CALLS,
                )
            )
        else:
            rows = paths.shard(*shard).map(as_graph(self._read), PARALLEL_CALLS)
        size = context.get_per_replica_batch_size(data.batch_size)
        return untuned(rows.batch(size, drop_remainder=True).prefetch(2))

    def _read(self, path: tf.Tensor) -> Batch:
        content, start, values = tf.io.read_file(path), 0, []
        for spec in tf.nest.flatten(self.spec):
            part = tf.strings.substr(content, start, _size(spec))
            flat = tf.io.decode_raw(part, spec.dtype)
            # oneDNN prints an error at any other op on float16.
            flat = tf.cast(flat, tf.float32) if spec.dtype == tf.float16 else flat
            values.append(tf.reshape(flat, spec.shape))
            start += _size(spec)
        return tf.nest.pack_sequence_as(self.spec, values)


class FeatureCache:
    """Of `count` training examples. The trunk must have its weights when `rows` is called."""

    def __init__(self, task: Task[Any], trunk: Trunk, count: int, folder: Path | None) -> None:
        self._task, self._trunk, self._count = task, trunk, count
        self._folder = folder or files.cache_dir() / "features"
        self._filled: dict[bool, Rows] = {}
        self._prepare = tf.function(task.prepare, autograph=False)
        # XLA's bfloat16 on a CPU is slower than oneDNN's.
        compiles = trunk.layer.compute_dtype != "bfloat16" or not devices.is_plain_cpu()
        self._compute = tf.function(
            lambda x: trunk.layer(x, training=False), autograph=False, jit_compile=compiles
        )

    def of(self, trunk: Trunk) -> "FeatureCache":
        """The same for another trunk."""
        return FeatureCache(self._task, trunk, self._count, self._folder)

    def rows(
        self, data: DataConfig, seed: int, is_enough: Callable[[int], bool] | None = None
    ) -> Rows:
        """Of the training data or the validation data. Those that are missing are computed.

        `is_enough` is told each count of rows, and may end them early.
        """
        if (key := data.is_training) not in self._filled:
            self._folder.mkdir(parents=True, exist_ok=True)
            with explained(self._task.build_reader(data)):
                self._filled[key] = self._fill(data, seed, self._count if key else None, is_enough)
        return self._filled[key]

    def _fill(
        self,
        data: DataConfig,
        seed: int,
        count: int | None,
        is_enough: Callable[[int], bool] | None,
    ) -> Rows:
        rows = self._examples(self._task.build_batches(data, None, Stream(seed)), data.is_training)
        # Scores must be those of the model that is shipped, so their features are not rounded.
        dtype = tf.float16 if data.is_training else tf.float32
        paths: list[str] = []
        spec, origin, computed, found = None, self._origin(dtype), 0, 0
        title = f"features for {'training' if data.is_training else 'validation'}"
        with progress(title, count or self._task.epoch_size(data)) as update:
            for row, inputs in itertools.islice(rows, count):
                if spec is None:
                    spec = self._spec(row, inputs, dtype)
                    size = sum(map(_size, tf.nest.flatten(spec)))
                    self._make_room()
                digest = hashlib.sha256(origin + _packed((row, inputs)))
                path = self._folder / digest.hexdigest()[:32]
                is_real = int(row.position != PADDING)
                if path.exists() and path.stat().st_size == size:
                    path.touch()
                    found += is_real
                else:
                    self._check_space(size * max((count or 0) - len(paths), 1))
                    self._store(path, row, inputs, dtype)
                    computed += is_real
                paths.append(str(path))
                update(computed + found)
                if is_enough and is_enough(len(paths)):
                    break
        assert spec is not None  # A run has checked that its data holds examples.
        log.info(
            f"The {title}: {computed:,} computed and {found:,} found, "
            f"{machine.gigabytes(size * len(paths))} in {self._folder}"
        )
        return Rows(paths, spec)

    def _examples(self, batches: tf.data.Dataset, training: bool) -> Iterator[tuple[Batch, Any]]:
        """Each row in NumPy, with the backbone's input: the model's, or the first of those."""
        for batch in batches:
            prepared, _ = self._prepare(batch.inputs, batch.labels, training=training)
            inputs = tf.nest.flatten(prepared)[0]
            arrays = tf.nest.map_structure(lambda value: value.numpy(), (batch, inputs))
            for index in range(len(batch.position)):
                yield tf.nest.map_structure(lambda values, at=index: values[at], arrays)

    def _store(self, path: Path, row: Batch, inputs: Any, dtype: tf.DType) -> None:
        outputs = self._compute(inputs[None])
        features = tf.nest.map_structure(lambda x: np.asarray(x, dtype.as_numpy_dtype)[0], outputs)
        with filelock.FileLock(self._folder / "lock"):  # Another run may write the same file.
            files.write_atomically(path, _packed(_with_features(row, features)))

    def _spec(self, row: Batch, inputs: Any, dtype: tf.DType) -> Batch:
        outputs = self._compute.get_concrete_function(inputs[None]).structured_outputs
        features = tf.nest.map_structure(lambda x: tf.TensorSpec(x.shape[1:], dtype), outputs)
        own = tf.nest.map_structure(lambda x: tf.TensorSpec(x.shape, x.dtype), row)
        return _with_features(own, features)

    def _origin(self, dtype: tf.DType) -> bytes:
        """All that features depend on besides the input."""
        model: Any = self._task.config.model
        types = dtype.name, self._trunk.layer.compute_dtype
        settings: tuple[Any, ...] = FORMAT_VERSION, model.as_dict(), types
        if isinstance(model, ImageModelConfig):  # Runs with other necks and heads can share these.
            backbone, norm = model.backbone.as_dict(), model.norm_activation
            backbone[str(model.backbone.type)].pop("pyramid", None)
            settings = FORMAT_VERSION, backbone, norm.activation, norm.norm_epsilon, types
        weights = _packed([weight.numpy() for weight in self._trunk.layer.weights])
        return hashlib.sha256(json.dumps(settings).encode() + weights).digest()

    def _make_room(self) -> None:
        with filelock.FileLock(self._folder / "lock"):
            found = [(e.stat(), e.path) for e in os.scandir(self._folder) if e.name != "lock"]
            found.sort(key=lambda entry: -entry[0].st_mtime)
            totals = itertools.accumulate(status.st_size for status, _ in found)
            for total, (status, path) in zip(totals, found, strict=True):
                if total > KEPT_BYTES and status.st_mtime < time.time() - SAFE_SECONDS:
                    os.remove(path)

    def _check_space(self, needed: int) -> None:
        if needed > (free := shutil.disk_usage(self._folder).free):
            raise UserError(
                f"{self._folder}: the features need {machine.gigabytes(needed)} more, and "
                f"{machine.gigabytes(free)} is free. Point COLDFRAME_CACHE at a larger disk, or "
                "lower task.cached_views."
            )


def _with_features(row: Batch, features: Any) -> Batch:
    return row._replace(labels=row.labels | {FEATURES: features})


def _packed(arrays: Any) -> bytes:
    return b"".join(np.asarray(array).tobytes() for array in tf.nest.flatten(arrays))


def _size(spec: tf.TensorSpec) -> int:
    return int(spec.shape.num_elements() * spec.dtype.size)
