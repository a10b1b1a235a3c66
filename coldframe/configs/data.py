"""Settings of an input pipeline: where records are, how to decode them, how to batch them."""

from collections.abc import Iterator
from typing import Any, ClassVar, Literal

from coldframe import registry
from coldframe.configs.base import Config, OneOf, Problem, setting
from coldframe.configs.transforms import TransformChoice, listed

DEFAULT_BATCH = 8


class BoxDecoderConfig(Config):
    regenerate_source_id: bool = setting(False, "Make each id from a hash of the image.")


class SimpleDecoderConfig(BoxDecoderConfig):
    coco91_to_80: bool = setting(
        False, "For YOLO with 80 classes and no label map: read the ids as COCO's, which have gaps."
    )


class LabelMapDecoderConfig(BoxDecoderConfig):
    label_map: str = setting("", "File of ids and names; default task.label_map.", is_path=True)


class SequenceDecoderConfig(Config):
    label_map: str = setting("", "File of ids and names; default task.label_map.", is_path=True)
    use_display_name: bool = setting(False, "Match labels against display_name, and not name.")
    fully_annotated: bool = setting(False, "Take every frame as annotated.")
    load_context_features: bool = setting(False, "Read the clip's memory bank.")
    load_context_image_ids: bool = setting(False, "Read the image ids of the bank's rows.")


class DecoderChoice(OneOf):
    family = "decoder"
    default_type = "simple_decoder"


class ParserConfig(Config):
    targets: Literal["host", "device"] = setting(
        "host", "Build training targets in the input pipeline, or in the training step (faster)."
    )
    transforms: list[TransformChoice] = setting(
        [], "Augmentations of training images, in order, before those of the keys beside it."
    )


class HeldOutConfig(Config):
    input_path: str | list[str] = setting(
        "", "Record files, read and parsed with the settings of validation_data.", is_path=True
    )
    num_examples: int | None = setting(None, "Examples in them, for the progress bar.", at_least=0)


class DataConfig(Config):
    reads_any_tfds: ClassVar[bool] = False
    """Whether its task finds what it needs in a TFDS dataset's features, without a registry."""

    input_path: str | list[str] | dict[str, str | list[str]] = setting(
        "",
        "Record files (globs; a list or comma-separated), an annotation file or a dataset folder. "
        "Record files under names are mixed by `weights`.",
        is_path=True,
        replaces="tfds_name",
    )
    weights: dict[str, float] | None = setting(
        None, "The share of training batches for each name in input_path.", above=0
    )
    mixing: Literal["exact", "random"] = setting(
        "exact", "Whether shares hold in every batch, or each example draws its source."
    )
    repeat_factor_threshold: float | None = setting(
        None,
        "Draw more often the classes that are in under this share of the images.",
        above=0,
        at_most=1,
    )
    tfds_name: str = setting("", "A TFDS dataset, instead of input_path.", replaces="input_path")
    tfds_split: str = setting("", "The TFDS split, such as train or train[:10%].")
    tfds_data_dir: str = setting("", "Where TFDS keeps prepared datasets.", is_path=True)
    file_type: str = setting("tfrecord", "tfrecord, tfrecord_compressed, or a registered type.")
    decoder: DecoderChoice = setting(DecoderChoice, "How a record becomes an example.")
    parser: ParserConfig = setting(ParserConfig, "How an example becomes inputs and labels.")
    is_training: bool = setting(False, "Shuffle, augment and repeat for ever.")
    global_batch_size: int | Literal["auto"] = setting(
        DEFAULT_BATCH, "Examples per batch, over all replicas; auto suits the devices.", at_least=1
    )
    reference_batch_size: int | None = setting(
        None,
        "The batch that rate, warm-up and steps are written for; at any other, they are scaled. "
        "null scales nothing. `global_batch_size: auto` sets it to the number that it replaces.",
        at_least=1,
    )
    drop_remainder: bool = setting(
        True, "No effect: training repeats, so has no remainder, and validation keeps its own."
    )
    dtype: Literal["float32", "bfloat16", "float16"] = setting(
        "bfloat16", "Type of the image with parser.targets: host."
    )
    shuffle_buffer_size: int = setting(10000, "Encoded examples held for shuffling.", at_least=1)
    cycle_length: int | None = setting(None, "Files read in turn; null is 8.", at_least=1)
    prefetch_buffer_size: int | None = setting(None, "Batches made ahead; null is 2.", at_least=1)
    seed: int | None = setting(
        None, "Seed of order and augmentation; null takes runtime.seed in a run.", at_least=0
    )
    num_examples: int | None = setting(
        None, "Examples in one epoch; null counts them when that is needed.", at_least=0
    )
    skip_faulty_records: bool = setting(False, "Skip and count faulty records instead of stopping.")
    tf_data_service_address: str | None = setting(
        None, "A tf.data service dispatcher that runs the training pipeline."
    )

    def __setattr__(self, name: str, value: Any) -> None:
        if (name, value) == ("global_batch_size", "auto") and isinstance(vars(self).get(name), int):
            self.reference_batch_size = self.reference_batch_size or self.batch_size
        super().__setattr__(name, value)

    @property
    def batch_size(self) -> int:
        """`global_batch_size` as a number. Only a run knows the devices that `auto` depends on."""
        size = self.global_batch_size
        return size if isinstance(size, int) else self.reference_batch_size or DEFAULT_BATCH

    @property
    def is_set(self) -> bool:
        return bool(self.input_path or self.tfds_name)

    def problems(self) -> Iterator[Problem]:
        if self.file_type not in registry.file_types.names():
            yield "file_type", f"cannot be used: {registry.file_types.unknown(self.file_type)}"
        if listed(self.parser) and not self.is_training:
            yield "parser.transforms", "is only for train_data: scores are of unchanged images."
        if self.repeat_factor_threshold and not self.is_training:
            yield "repeat_factor_threshold", "is only for train_data: each image is scored once."
        names = list(self.input_path) if isinstance(self.input_path, dict) else []
        if self.weights and not names:
            yield "weights", "needs named sources, as in input_path: {a: a.tfrecord, b: b-*}."
        elif (self.weights or self.is_training) and set(self.weights or ()) != set(names):
            yield "weights", f"must give a share to each of {', '.join(names)}, and to no other."
        if not self.tfds_name:
            return
        if self.input_path:
            yield "tfds_name", "and input_path are both set. Keep one."
        if not self.reads_any_tfds and self.tfds_family not in registry.tfds_decoders.names():
            yield "tfds_name", f"cannot be used: {registry.tfds_decoders.unknown(self.tfds_name)}"
        if not self.tfds_split:
            yield "tfds_split", "must be set with tfds_name, for example to train."

    @property
    def tfds_family(self) -> str:
        """`tfds_name` without a version number, as its decoder is registered."""
        name, _, version = self.tfds_name.rpartition(":")
        return name if name and version[:1].isdigit() else self.tfds_name
