"""From a DataConfig to batches.

    files -> shard -> parse -> shuffle -> [skip, on resume] -> decode -> parser -> batch

Everything before `decode` handles encoded images. Order and augmentation are functions of the
seed, the epoch and the place in it, so a position in the stream is all that resuming needs.
"""

import dataclasses
import secrets
from typing import Any, NamedTuple

import tensorflow as tf

from coldframe.configs.data import DataConfig
from coldframe.dataloaders import streams
from coldframe.dataloaders.decoder import Decoder, Example
from coldframe.dataloaders.faults import FAULT, NOTES, SKIPPED, raise_fault
from coldframe.dataloaders.parser import Labels, ParseFunction, Parser, as_parser
from coldframe.dataloaders.source import Part, Source, match_files
from coldframe.dataloaders.streams import as_graph
from coldframe.dataloaders.tfds import tfds_parts
from coldframe.errors import ConfigError, DataError

AUTOTUNE = tf.data.AUTOTUNE
PADDING = -1
"""The position of a row that only fills up the last evaluation batch."""
MAX_EPOCHS = 2**31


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


class Reader:
    """Reads one DataConfig: `Reader(data, decoder).dataset(parser)`."""

    def __init__(self, data: DataConfig, decoder: Decoder) -> None:
        self.data, self.decoder = data, decoder
        parts = tfds_parts(data) if data.tfds_name else map(Part, match_files(data.input_path))
        self.source = Source(list(parts), data)

    def examples(self, records: tf.data.Dataset | None = None) -> tf.data.Dataset:
        """Parsed examples with their `file` and `record`, images still encoded, faults unraised.

        By default one pass over all records, in the order that evaluation reads them.
        """

        def parse(serialized: tf.Tensor, file: tf.Tensor, number: tf.Tensor) -> Example:
            example = {FAULT: "", NOTES: {}, **self.decoder.traced_parse(serialized)}
            return example | {"file": file, "record": number}

        records = self.source.records() if records is None else records
        parsed = records.map(as_graph(parse), num_parallel_calls=AUTOTUNE)
        return parsed.flat_map(self.decoder.expand) if self.decoder.expands else parsed

    def count(self) -> int:
        """The examples in one epoch, found without decoding an image."""
        return streams.length(self.examples() if self.decoder.expands else self.source.records())

    def dataset(
        self,
        parser: Parser | ParseFunction,
        input_context: tf.distribute.InputContext | None = None,
    ) -> tf.data.Dataset:
        """Batches of (inputs, labels). An evaluation's last batch may be short."""
        context = input_context or tf.distribute.InputContext()
        if self.data.is_training:
            batches = self._training(as_parser(parser), context, Stream())
        else:
            shard = self.source.records(context.input_pipeline_id, context.num_input_pipelines)
            rows = self._parse(self.examples(shard).enumerate().map(_unseeded), as_parser(parser))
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
        if self.data.is_training:
            return self._finish(self._training(as_parser(parser), context, stream or Stream()))
        return self._finish(self._evaluation(as_parser(parser), context))

    def _training(
        self, parser: Parser, context: tf.distribute.InputContext, stream: Stream
    ) -> tf.data.Dataset:
        # A group is made again from its start, and the part already seen is dropped.
        seen = stream.start % parser.group_size
        examples = self.stream(context, dataclasses.replace(stream, start=stream.start - seen))
        rows = self._parse(examples, parser, stream.end).skip(seen)
        if self.data.skip_faulty_records:
            rows = _drop_and_count_faulty(rows)
        batches = rows.batch(self._batch_size(context), drop_remainder=True)
        if address := self.data.tf_data_service_address:
            # Workers take whole epochs from the dispatcher, so no two make the same batches.
            service = tf.data.experimental.service
            batches = batches.apply(service.distribute(service.ShardingPolicy.DYNAMIC, address))
        return batches

    def stream(self, context: tf.distribute.InputContext, stream: Stream) -> tf.data.Dataset:
        """One pipeline's endless (position, example, seed), shuffled afresh each epoch."""
        shard, shards = context.input_pipeline_id, context.num_input_pipelines
        seed = next(s for s in (self.data.seed, stream.seed, secrets.randbits(31)) if s is not None)
        length = self._shard_length(shard, shards, stream.start + 1)
        first_epoch, offset = divmod(stream.start, length)

        def epoch(number: tf.Tensor) -> tf.data.Dataset:
            counter = tf.stack([tf.constant(seed, tf.int64), shard * MAX_EPOCHS + number])
            key = tf.random.stateless_uniform([], counter, 0, 2**62, tf.int64, alg="philox")
            examples = self.examples(self.source.records(shard, shards, order=key))
            shuffled = streams.shuffled(
                examples, self.data.shuffle_buffer_size, key + 1
            ).enumerate()
            return shuffled.map(lambda place, example: (example, tf.stack([key, place])))

        epochs = tf.data.Dataset.range(first_epoch, MAX_EPOCHS).flat_map(as_graph(epoch))
        return epochs.skip(offset).enumerate(stream.start).map(lambda at, item: (at, *item))

    def _shard_length(self, shard: int, shards: int, limit: int) -> int:
        """The examples in a shard, counted no further than `limit`."""
        records = self.source.records(shard, shards)
        length = streams.length(
            (self.examples(records) if self.decoder.expands else records).take(limit)
        )
        if length == 0:
            share = f" for pipeline {shard + 1} of {shards}" if shards > 1 else ""
            where = self.data.input_path or self.data.tfds_name
            raise DataError(f"{where}: holds no examples{share}. Check the path and the files.")
        return length

    def _evaluation(self, parser: Parser, context: tf.distribute.InputContext) -> tf.data.Dataset:
        """Every pipeline takes every nth example of one padded stream, so all end together."""
        size = self.data.global_batch_size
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
            return examples.map(one, num_parallel_calls=AUTOTUNE)
        stack = as_graph(lambda *items: tf.nest.map_structure(_stack, *parse(*items)))
        return streams.groups(examples, parser.group_size).map(stack, AUTOTUNE).unbatch()

    def _batch_size(self, context: tf.distribute.InputContext) -> int:
        size, replicas = self.data.global_batch_size, context.num_replicas_in_sync
        if size % replicas:
            raise ConfigError(
                f"global_batch_size is {size}, which {replicas} replicas cannot share. "
                f"Set it to {-(-size // replicas) * replicas}."
            )
        return size // replicas

    def _finish(self, batches: tf.data.Dataset) -> tf.data.Dataset:
        options = tf.data.Options()
        options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.OFF
        return batches.prefetch(self.data.prefetch_buffer_size or 2).with_options(options)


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
