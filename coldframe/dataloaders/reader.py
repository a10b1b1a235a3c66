"""From a DataConfig to batches.

    files -> shard -> parse -> repeat -> shuffle -> [skip] -> mix -> decode -> parser -> batch

`repeat` is for rare classes, and `skip` for resuming. `parser` starts with `parser.transforms`.
Where decoder and parser take batches, `parse`, `decode` and `parser` all come after `batch`.
Everything before `decode` handles encoded images. Order and augmentation are functions of the
seed, the epoch and the place in it, so a position in the stream is all that resuming needs.
"""

import dataclasses
import functools
import os
import secrets
from typing import Any, NamedTuple

import tensorflow as tf

from coldframe.configs.data import DataConfig
from coldframe.dataloaders import streams
from coldframe.dataloaders.after_transforms import after_transforms
from coldframe.dataloaders.balancing import repeat_factors, repeated
from coldframe.dataloaders.decoder import Decoder, Example
from coldframe.dataloaders.decoders.tfds import tfds_parts
from coldframe.dataloaders.faults import FAULT, NOTES, SKIPPED, raise_fault
from coldframe.dataloaders.images import FIT, WINDOW
from coldframe.dataloaders.mixing import ExactTurns, RandomTurns, Turns, mixed
from coldframe.dataloaders.parser import Labels, ParseFunction, Parser
from coldframe.dataloaders.source import Part, Source, match_files
from coldframe.dataloaders.streams import as_graph
from coldframe.errors import ConfigError, DataError
from coldframe.ops.tuning.internals import untuned

PARALLEL_CALLS = min(2 * (os.cpu_count() or 1), 64)
"""Fixed, because tuning it times every op, which costs a tenth of a pipeline's CPU."""
MOST_DECODED = 512
"""Images held at once by the groups that are being parsed."""
PADDING = -1
"""The position of a row that only fills up the last evaluation batch."""
RECORDS_PER_PARSE = 256


class Batch(NamedTuple):
    """What the trainer reads. Every tensor has a leading batch axis."""

    inputs: Any
    labels: Labels
    position: tf.Tensor
    """Each example's place in its pipeline's stream, or PADDING."""
    notes: dict[str, tf.Tensor]
    """Counts of what was mended, cut or skipped, by description."""


@dataclasses.dataclass(frozen=True)
class Stream:
    """Which stretch of the endless training stream to read, in examples of one pipeline."""

    seed: int | None = None
    """Used unless the DataConfig has its own. With neither, each dataset draws one."""
    start: int = 0
    end: int | None = None
    """Where training will stop. It sets the parser's `progress`, and does not end the stream."""


def parts_of(data: DataConfig) -> list[Part]:
    return tfds_parts(data) if data.tfds_name else list(map(Part, match_files(data.input_path)))


class Reader:
    """Reads one DataConfig: `Reader(data, decoder).dataset(parser)`."""

    def __init__(self, data: DataConfig, decoder: Decoder) -> None:
        self.data, self.decoder = data, decoder
        self.source = Source(parts_of(data), data)
        self._mix = [self.source]
        """The sources that training takes from by turns."""
        if isinstance(data.input_path, dict):
            paths = map(match_files, data.input_path.values())
            self._mix = [Source(list(map(Part, files)), data) for files in paths]

    def examples(self, records: tf.data.Dataset | None = None) -> tf.data.Dataset:
        """Parsed examples with their `file` and `record`, images still encoded, faults unraised.

        By default one pass over all records, in the order that evaluation reads them.
        """
        records = self.source.records() if records is None else records
        parse = as_graph(lambda *record: self._example(*record))
        if self.decoder.takes_batches:
            return records.batch(RECORDS_PER_PARSE).map(parse).unbatch()
        parsed = records.map(parse, PARALLEL_CALLS)
        return parsed.flat_map(self.decoder.expand) if self.decoder.expands else parsed

    def count(self) -> int:
        """The examples in one epoch, found without decoding an image."""
        return streams.length(self.examples() if self.decoder.expands else self.source.records())

    def count_drawn(self) -> int:
        """As `count`, with the copies that training draws of rare classes' examples."""
        return streams.length(self._drawn(self.source.records()))

    def dataset(
        self,
        parser: Parser | ParseFunction,
        input_context: tf.distribute.InputContext | None = None,
    ) -> tf.data.Dataset:
        """Batches of (inputs, labels). An evaluation's last batch may be short."""
        context = input_context or tf.distribute.InputContext()
        parser = after_transforms(parser, self.data, self.decoder)
        if self.data.is_training:
            batches = self._training(parser, context, Stream())
        else:
            shard = self.source.records(context.input_pipeline_id, context.num_input_pipelines)
            rows = self._parse(self.examples(shard).enumerate().map(_unseeded), parser)
            batches = rows.filter(_is_real).batch(self._batch_size(context))
        return self._finish(batches.map(lambda batch: (batch.inputs, batch.labels)))

    def batches(
        self,
        parser: Parser | ParseFunction,
        input_context: tf.distribute.InputContext | None = None,
        stream: Stream | None = None,
    ) -> tf.data.Dataset:
        """Full Batches with static shapes, for the trainer."""
        context = input_context or tf.distribute.InputContext()
        parser = after_transforms(parser, self.data, self.decoder)
        if self.data.is_training:
            batches = self._training(parser, context, stream or Stream())
        else:
            batches = self._evaluation(parser, context)
        kept = [key for key in batches.element_spec.labels if key not in parser.host_only]
        if len(kept) < len(batches.element_spec.labels):
            batches = batches.map(
                as_graph(lambda b: b._replace(labels={k: b.labels[k] for k in kept}))
            )
        return self._finish(batches)

    def _training(
        self, parser: Parser, context: tf.distribute.InputContext, stream: Stream
    ) -> tf.data.Dataset:
        size = self._batch_size(context)
        takes_batches = self.decoder.takes_batches and parser.takes_batches
        if takes_batches and not self.data.skip_faulty_records:
            records = self.stream(context, stream, parsed=False).batch(size, drop_remainder=True)
            batches = records.map(
                as_graph(lambda *item: self._parse_batch(parser, *item)), PARALLEL_CALLS
            )
        else:
            batches = self._rows(parser, context, stream).batch(size, drop_remainder=True)
        if address := self.data.tf_data_service_address:
            # Workers take whole epochs from the dispatcher, so no two make the same batches.
            service = tf.data.experimental.service
            batches = batches.apply(service.distribute(service.ShardingPolicy.DYNAMIC, address))
        return batches

    def _rows(
        self, parser: Parser, context: tf.distribute.InputContext, stream: Stream
    ) -> tf.data.Dataset:
        # A group is made again from its start, and the part already seen is dropped.
        seen = stream.start % parser.group_size
        examples = self.stream(context, dataclasses.replace(stream, start=stream.start - seen))
        rows = self._parse(examples, parser, stream.end).skip(seen)
        return _drop_and_count_faulty(rows) if self.data.skip_faulty_records else rows

    def stream(
        self, context: tf.distribute.InputContext, stream: Stream, *, parsed: bool = True
    ) -> tf.data.Dataset:
        """One pipeline's endless (position, example, seed), shuffled afresh each epoch.

        Unless `parsed`, an example is still a (serialised, file, record number).
        """
        seed = next(s for s in (self.data.seed, stream.seed, secrets.randbits(31)) if s is not None)
        turns = self._turns(context, seed)
        starts = enumerate(turns.taken(stream.start))
        sources = [self._epochs(index, context, seed, start, parsed) for index, start in starts]
        numbered = mixed(sources, turns, stream.start).enumerate(stream.start)
        return numbered.map(as_graph(lambda at, item: (at, *item)))

    def _turns(self, context: tf.distribute.InputContext, seed: int) -> Turns:
        data, pipeline = self.data, context.input_pipeline_id
        weights = [data.weights[name] for name in data.input_path] if data.weights else [1.0]
        if data.mixing == "random" and len(weights) > 1:
            return RandomTurns(weights, seed, pipeline)
        size = data.batch_size
        return ExactTurns.by_share(weights, size, pipeline, context.num_input_pipelines)

    def _epochs(
        self, index: int, context: tf.distribute.InputContext, seed: int, start: int, parsed: bool
    ) -> tf.data.Dataset:
        """One source's endless (example, seed), from its example number `start`."""
        source = self._mix[index]
        shard, shards = context.input_pipeline_id, context.num_input_pipelines
        first_epoch, offset = divmod(start, self._shard_length(source, shard, shards, start + 1))

        def epoch(number: tf.Tensor) -> tf.data.Dataset:
            key = streams.epoch_key(number, seed, shard, index)
            records = source.records(shard, shards, order=key)
            examples = self._drawn(records) if parsed else records
            shuffled = streams.shuffled(examples, self.data.shuffle_buffer_size, key + 1)
            return tf.data.Dataset.zip((shuffled, streams.seeds(key)))

        epochs = tf.data.Dataset.range(first_epoch, streams.ENDLESS)
        return epochs.flat_map(as_graph(epoch)).skip(offset)

    @functools.cached_property
    def _factors(self) -> dict[int, float]:
        threshold = self.data.repeat_factor_threshold
        return repeat_factors(self.examples(), threshold) if threshold else {}

    def _drawn(self, records: tf.data.Dataset) -> tf.data.Dataset:
        return repeated(self.examples(records), self._factors)

    def _shard_length(self, source: Source, shard: int, shards: int, limit: int) -> int:
        """The examples in a shard, counted no further than `limit`."""
        records, varies = source.records(shard, shards), self._factors or self.decoder.expands
        length = streams.length((self._drawn(records) if varies else records).take(limit))
        if length == 0:
            share = f" for pipeline {shard + 1} of {shards}" if shards > 1 else ""
            where = self.data.input_path or self.data.tfds_name
            where = source.parts[0].path if isinstance(where, dict) else where
            raise DataError(f"{where}: holds no examples{share}. Check the path and the files.")
        return length

    def _example(self, serialized: tf.Tensor, file: tf.Tensor, number: tf.Tensor) -> Example:
        sound = {FAULT: tf.zeros_like(file), NOTES: {}}
        return sound | self.decoder.traced_parse(serialized) | {"file": file, "record": number}

    def _parse_batch(
        self, parser: Parser, positions: tf.Tensor, records: Any, seeds: tf.Tensor
    ) -> Batch:
        examples = self.decoder.traced_load(self._example(*records))
        for value in tf.nest.flatten(examples):  # The trace may be one for batches of any size.
            value.set_shape(positions.shape.concatenate(value.shape[1:]))
        parsed = parser.parse(examples, seeds)
        with tf.control_dependencies([raise_fault(examples)]):
            return _row(positions, examples, parsed)

    def _evaluation(self, parser: Parser, context: tf.distribute.InputContext) -> tf.data.Dataset:
        """Every pipeline takes every nth example of one padded stream, so all end together."""
        size = self.data.batch_size
        examples = self.examples()
        filler = examples.take(1).map(lambda example: (tf.cast(PADDING, tf.int64), example))
        padded = examples.enumerate().concatenate(filler.cache().repeat(size - 1))
        shard = _whole_batches(padded, size).shard(
            context.num_input_pipelines, context.input_pipeline_id
        )
        rows = self._parse(shard.map(_unseeded), parser)
        return rows.batch(self._batch_size(context), drop_remainder=True)

    def _parse(
        self, examples: tf.data.Dataset, parser: Parser, end: int | None = None
    ) -> tf.data.Dataset:
        """Unbatched Batches. A faulty example raises, or if it is to be skipped becomes padding."""

        def parse(*items: tuple[tf.Tensor, Example, tf.Tensor]) -> list[Batch]:
            positions, encoded, seeds = zip(*items, strict=True)
            window = parser.window(encoded[0], seeds[0]) if self.data.is_training else None
            if window is not None:
                encoded = (encoded[0] | {WINDOW: window},)
            elif parser.fits_in and self.data.is_training:
                encoded = tuple(e | {FIT: tf.constant(parser.fits_in, tf.float32)} for e in encoded)
            loaded = [self.decoder.traced_load(example) for example in encoded]
            checks = [] if self.data.skip_faulty_records else [raise_fault(e) for e in loaded]
            progress = tf.cast(positions[0] / end if end else 0.0, tf.float32)
            if self.data.is_training:
                parsed = parser.parse_group(loaded, seeds[0], progress)
            else:
                parsed = [parser.parse(loaded[0], seeds[0])]
            with tf.control_dependencies(checks):
                return [_row(*entry) for entry in zip(positions, loaded, parsed, strict=True)]

        if parser.group_size == 1 or not self.data.is_training:
            one = as_graph(lambda *item: parse(item)[0])
            return examples.map(one, num_parallel_calls=PARALLEL_CALLS)
        stack = as_graph(lambda *items: tf.nest.map_structure(_stack, *parse(*items)))
        calls = max(min(PARALLEL_CALLS, MOST_DECODED // parser.group_size), 1)
        return streams.groups(examples, parser.group_size).map(stack, calls).unbatch()

    def _batch_size(self, context: tf.distribute.InputContext) -> int:
        size, replicas = self.data.batch_size, context.num_replicas_in_sync
        if size % replicas:
            raise ConfigError(
                f"global_batch_size is {size}, which {replicas} replicas cannot share. "
                f"Set it to {-(-size // replicas) * replicas}."
            )
        return size // replicas

    def _finish(self, batches: tf.data.Dataset) -> tf.data.Dataset:
        options = tf.data.Options()
        options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.OFF
        # Examples already run side by side, so splitting each op over threads only adds waking.
        options.threading.max_intra_op_parallelism = 1
        ahead = batches.prefetch(self.data.prefetch_buffer_size or 2)
        return untuned(ahead.with_options(options))


def _unseeded(position: tf.Tensor, example: Example) -> tuple[tf.Tensor, Example, tf.Tensor]:
    return position, example, tf.zeros([2], tf.int64)


def _is_real(row: Batch) -> tf.Tensor:
    return row.position != PADDING


def _stack(*values: tf.Tensor) -> tf.Tensor:
    return tf.stack(values)


def _row(position: tf.Tensor, example: Example, parsed: tuple[Any, Labels]) -> Batch:
    inputs, labels = parsed[0], dict(parsed[1])
    is_faulty = example[FAULT] != ""
    notes = example[NOTES] | labels.pop(NOTES, {}) | {SKIPPED: tf.cast(is_faulty, tf.int32)}
    notes = {name: tf.where(position == PADDING, 0, value) for name, value in notes.items()}
    return Batch(inputs, labels, tf.where(is_faulty, tf.cast(PADDING, tf.int64), position), notes)


def _drop_and_count_faulty(rows: tf.data.Dataset) -> tf.data.Dataset:
    """The next good row carries the count of those dropped before it."""

    def carry(dropped: tf.Tensor, row: Batch) -> tuple[tf.Tensor, Batch]:
        total = dropped + row.notes[SKIPPED]
        return tf.where(_is_real(row), 0, total), row._replace(notes=row.notes | {SKIPPED: total})

    return rows.scan(0, carry).filter(_is_real)


def _whole_batches(padded: tf.data.Dataset, size: int) -> tf.data.Dataset:
    """Ends (position, example) pairs at the first padding that would start a batch of `size`."""
    wanted = padded.enumerate().take_while(lambda at, item: (item[0] != PADDING) | (at % size > 0))
    return wanted.map(lambda _, item: item)
