"""The part of a Task that reads data: its settings, classes, decoder and batches."""

import functools
import pickle
from collections.abc import Iterator
from typing import Any, Generic, TypeAlias, TypeVar

import tensorflow as tf

from coldframe.configs import class_table
from coldframe.configs.auto import AUTO, Means, derive
from coldframe.configs.data import DataConfig
from coldframe.configs.experiment import TaskConfig
from coldframe.configs.loading.loader import checked_copy
from coldframe.dataloaders.class_scan import scan_classes
from coldframe.dataloaders.decoder import Decoder, Example
from coldframe.dataloaders.decoders.tfds import tfds_decoder
from coldframe.dataloaders.parser import Labels, ParseFunction, Parser
from coldframe.dataloaders.reader import Batch, Reader, Stream
from coldframe.models.pretrained.loaders import fit_to_weights
from coldframe.records.classes import ClassTable
from coldframe.tasks import resolution, sizing

C = TypeVar("C", bound=TaskConfig)
InputContext: TypeAlias = tf.distribute.InputContext
Predicted: TypeAlias = tuple[Example, dict[str, Any]]


class TaskData(Generic[C]):
    uses_classes = True
    means = Means()
    """The devices and the time of the run, for settings that are `auto`."""

    def __init__(self, config: C) -> None:
        self.config = checked_copy(config)
        """The task's own copy. Once `complete_config` has filled it in, it is only read."""
        self._decoders: dict[str | bytes, Decoder] = {}
        self._is_complete = False
        self._sources = resolution.DatasetSources(self.config)
        class_table.apply_label_map(self.config)
        fit_to_weights(self.config)

    def build_parser(self, data: DataConfig) -> Parser | ParseFunction:
        raise NotImplementedError

    def complete_config(self) -> None:
        """Fills in the settings that are left to the data, before anything is built."""
        _ = self.classes

    def resolve(self) -> C:
        """The complete config, as a run saves it. Raises if the data cannot complete it."""
        self._complete()
        return self.config

    def stated_names(self) -> dict[int, str] | None:
        """Class names by id from somewhere other than a label map or the records."""
        return None

    @functools.cached_property
    def classes(self) -> ClassTable:
        if self.uses_classes and not self.config.classes:
            with tf.init_scope():  # A task that `get_task` did not make may first ask in a trace.
                names = self.stated_names() or scan_classes(self._unlabelled_reader(), self.config)
            if names:
                class_table.set_classes(self.config, names, "the data")
        return class_table.class_table(self.config) or ClassTable([], 0)

    def build_decoder(self, data: DataConfig, classes: ClassTable | None) -> Decoder:
        """The decoder of the TFDS dataset, or the one that `data.decoder` chooses."""
        return tfds_decoder(data, classes) if data.tfds_name else data.decoder.build(classes)

    def build_reader(self, data: DataConfig) -> Reader:
        is_own = data is self.config.train_data or data is self.config.validation_data
        data = self._sources.resolve(data if is_own else checked_copy(data))
        # Readers of one split share a decoder, and so what it has traced.
        classes = self.classes if self.uses_classes else None
        kind = repr((data.is_training, data.decoder, data.tfds_name, data.tfds_data_dir))
        kind += repr(self.config.model)
        if kind not in self._decoders:
            self._decoders[kind] = self._or_its_equal(self.build_decoder(data, classes))
        return Reader(data, self._decoders[kind])

    def batch_reader(self, data: DataConfig) -> Reader:
        """What batches are made of. A task that cuts examples into parts also has `joined`."""
        return self.build_reader(data)

    def joined(self, rows: Iterator[Predicted]) -> Iterator[Predicted]:
        """Whole examples with their predictions, from those of `batch_reader` in order."""
        return rows

    def epoch_size(self, data: DataConfig) -> int:
        """The rows of batches that one pass over the data gives."""
        return data.num_examples or self.build_reader(data).count()

    def build_inputs(
        self, data: DataConfig, input_context: InputContext | None = None
    ) -> tf.data.Dataset:
        """Batches of (inputs, labels): endless for training, one whole pass otherwise."""
        return self.batch_reader(data).dataset(self.build_parser(data), input_context)

    def build_batches(
        self, data: DataConfig, input_context: InputContext | None, stream: Stream
    ) -> tf.data.Dataset:
        """`build_inputs` as the trainer reads it: padded, and with places in the stream."""
        if type(self).build_inputs is TaskData.build_inputs:
            return self.batch_reader(data).batches(self.build_parser(data), input_context, stream)
        size = (input_context or InputContext()).get_per_replica_batch_size(data.batch_size)

        def number(index: tf.Tensor, batch: tuple[Any, Labels]) -> Batch:
            rows = tf.shape(tf.nest.flatten(batch)[0], tf.int64)[0]
            return Batch(*batch, index * size + tf.range(rows), {})

        numbered = self.build_inputs(data, input_context).enumerate().map(number)
        return numbered.skip(stream.start // size)

    def _or_its_equal(self, decoder: Decoder) -> Decoder:
        """Most decoders are the same for every split and input size, and take a second to trace."""
        try:
            state = pickle.dumps(decoder)
        except Exception:  # A plugin's may hold anything.
            return decoder
        return self._decoders.setdefault(state, decoder)

    def _complete(self) -> None:
        if not self._is_complete:
            config = self.config
            if config.freeze_backbone == AUTO:
                derive(config, "freeze_backbone", *sizing.whether_to_freeze(config, self.means))
            self.complete_config()
            if config.cached_views == AUTO:
                derive(config, "cached_views", *sizing.views_to_cache(self))
            self._is_complete = True

    def _unlabelled_reader(self) -> Reader | None:
        """A reader that accepts any class, of the training data or else the validation data."""
        for data in (self.config.train_data, self.config.validation_data):
            if resolution.is_present(data) or (data.is_set and not self.config.model.num_classes):
                return Reader(data, self.build_decoder(data, None))
        return None
