"""What the memory bank adds to RetinaNet's task."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from coldframe.configs.data import DataConfig
from coldframe.dataloaders.checks import check_sample, explained
from coldframe.dataloaders.decoder import Decoder
from coldframe.dataloaders.decoders.sequences import SequenceDecoder
from coldframe.dataloaders.faults import FAULT
from coldframe.dataloaders.parser import Labels
from coldframe.errors import ConfigError, DataError
from coldframe.evaluation.statistics import Statistics
from coldframe.records.classes import ClassTable
from coldframe.tasks import resolution
from coldframe.tasks.context.config import ContextTaskConfig
from coldframe.tasks.context.model import with_context
from coldframe.tasks.context.parser import BANK, BANK_SIZE, ContextParser
from coldframe.tasks.context.statistics import BankStatistics
from coldframe.tasks.detection import DetectionServing
from coldframe.tasks.retinanet.task import RetinaNetTask
from coldframe.tasks.serving import ServingInputs

FRAMES_SEARCHED = 256


class ContextServing(DetectionServing):
    """Takes the bank beside the image. Without one, the bank is empty."""

    has_fixed_form = False

    @property
    def spec(self) -> dict[str, tf.TensorSpec]:
        return super().spec | {
            BANK: tf.TensorSpec([None, self._length], tf.float32),
            BANK_SIZE: tf.TensorSpec([], tf.int32),
        }

    def contract(self) -> dict[str, Any]:
        return super().contract() | {
            BANK: "the memory bank as `coldframe bank` makes it, the most useful rows first",
            BANK_SIZE: "how many rows of the bank are real; 0 for none",
        }

    def accept(self, value: Any) -> ServingInputs:
        given = super().accept(value)
        bank = np.asarray(given.get(BANK, ()), np.float32)
        if bank.size and (bank.ndim != 2 or bank.shape[1] != self._length):
            raise DataError(
                f"{BANK} has the shape {list(bank.shape)}, but the model takes rows of "
                f"{self._length}. Build the bank with the detector that made its training banks."
            )
        bank = bank.reshape(-1, self._length)
        return given | {BANK: bank, BANK_SIZE: np.int32(given.get(BANK_SIZE, len(bank)))}

    @property
    def _length(self) -> int:
        assert isinstance(self.parser, ContextParser)
        return self.parser.feature_length


class ContextTask(RetinaNetTask[ContextTaskConfig]):
    serving_class = ContextServing

    def complete_config(self) -> None:
        super().complete_config()
        if not self.config.model.context.feature_length:
            self._read_feature_length()

    def build_model(self) -> keras.Model:
        if not self.config.model.context.feature_length:
            raise ConfigError("model.context.feature_length is not set, and no bank can be read.")
        return with_context(super().build_model(), self.config.model.context)

    def build_decoder(self, data: DataConfig, classes: ClassTable | None) -> Decoder:
        decoder = super().build_decoder(data, classes)
        if isinstance(decoder, SequenceDecoder):
            decoder.feature_length = self.config.model.context.feature_length
        return decoder

    def build_parser(self, data: Any) -> ContextParser:
        return ContextParser(
            self.config.model, data.parser, is_training=data.is_training, dtype=data.dtype
        )

    def prepare(self, inputs: Any, labels: Labels, training: bool = True) -> tuple[Any, Labels]:
        image, labels = super().prepare(inputs["image"], labels, training)
        return inputs | {"image": image}, labels

    def build_statistics(self, data: DataConfig) -> Statistics:
        limit = self.config.model.context.max_num_context_features
        return BankStatistics(super().build_statistics(data), limit)

    def draw_input(self, inputs: Any, labels: Labels) -> np.ndarray:
        return super().draw_input(inputs["image"], labels)

    def _read_feature_length(self) -> None:
        """Takes it from the first sound frame of the training or else the validation data."""
        config, context = self.config, self.config.model.context
        splits = [data for data in (config.train_data, config.validation_data) if data.is_set]
        if not splits:
            raise ConfigError(
                "task.train_data.input_path is not set. Give --config_file the data.yaml that "
                "`coldframe bank` wrote."
            )
        reader = self.build_reader(next(filter(resolution.is_present, splits), splits[0]))
        if BANK not in (examples := reader.examples()).element_spec:
            raise ConfigError(
                "The data's decoder gives no memory bank. Use sequence_decoder with "
                "load_context_features: true, on the records that `coldframe bank` writes."
            )
        with explained(reader):
            for example in examples.take(FRAMES_SEARCHED):
                if example[FAULT] == "":
                    context.feature_length = example[BANK].shape[1]
                    return
        check_sample(reader)
        raise ConfigError("No frame has a bank. Set task.model.context.feature_length.")
