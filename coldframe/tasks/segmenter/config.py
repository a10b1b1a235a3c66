"""Settings of the segmenter. As in Model Garden, sizes and scaling are set on the data itself."""

import re
from collections.abc import Iterator
from typing import Any, Literal

from coldframe.configs.auto import AUTO, Auto
from coldframe.configs.base import Config, OneOf, Problem, setting
from coldframe.configs.data import DataConfig
from coldframe.configs.detection import DeviceParserConfig, ImageModelConfig, TiledTaskConfig
from coldframe.records.keys import IGNORED_PIXEL


class SegmenterDataConfig(DataConfig):
    parser: DeviceParserConfig = setting(DeviceParserConfig, "Further augmentation.")
    output_size: list[int] = setting(
        [], "Height and width, in place of model.input_size.", at_least=1, at_most=8192
    )
    crop_size: list[int] = setting(
        [], "Train on crops of this size, of the image stretched to any output_size.", at_least=1
    )
    aug_scale_min: float = setting(1.0, "Smallest zoom, where 1 just fits the input.", above=0)
    aug_scale_max: float = setting(1.0, "Largest zoom.", above=0, at_most=16)
    aug_rand_hflip: bool | Auto = setting(
        True, "Mirror half of the training images; auto does unless a class names a side."
    )
    preserve_aspect_ratio: bool = setting(True, "Pad images to the input; false stretches them.")
    tf_resize_method: Literal["bilinear", "area"] = setting(
        "bilinear", "area averages what it shrinks, which suits large photographs."
    )

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        for name in ("output_size", "crop_size"):
            if len(getattr(self, name)) not in (0, 2):
                yield name, "must be [height, width], or empty."
        if any(map(int.__gt__, self.crop_size, self.output_size)):
            yield "crop_size", "must fit in output_size."
        if self.aug_scale_min > self.aug_scale_max:
            yield "aug_scale_min", f"must not pass aug_scale_max, {self.aug_scale_max}."
        if self.tfds_name or self.decoder.type == "sequence_decoder":
            yield "input_path", "must name masks or their records: TFDS and clips are not read."


class ASPP(Config):
    """Atrous spatial pyramid pooling: views of one level at several dilations, and its mean."""

    level: int = setting(4, "The backbone's level that it reads.", at_least=2)
    dilation_rates: list[int] = setting([], "One 3x3 convolution for each.", at_least=1)
    num_filters: int = setting(256, "Channels of each view, and of the result.", at_least=1)
    dropout_rate: float = setting(0.0, "Share of the result dropped.", at_least=0, at_most=0.99)


class Identity(Config):
    """The backbone's features as they are."""


class SegmenterNeck(OneOf):
    family = "segmenter neck"
    default_type = "identity"


class SegmenterHead(Config):
    level: int = setting(3, "The decoder's level that it reads.", at_least=2)
    num_convs: int = setting(2, "Convolutions before the output.", at_least=0)
    num_filters: int = setting(256, "Channels of each.", at_least=1)
    prediction_kernel_size: int = setting(1, "Of the output's convolution.", at_least=1)
    upsample_factor: Literal[1, 2, 4, 8] = setting(1, "Repeats each cell before the output.")
    feature_fusion: Literal["deeplabv3plus", "pyramid_fusion"] | None = setting(
        None, "Join the backbone's low_level to it; or add the decoder's other levels."
    )
    low_level: int = setting(2, "For deeplabv3plus.", at_least=2)
    low_level_num_filters: int = setting(48, "Channels taken from that level.", at_least=1)


class SegmenterModel(ImageModelConfig):
    input_size: list[int | None] | Auto = setting(  # type: ignore[assignment]
        AUTO,
        "Height, width and 3 channels; auto suits data and time, and nulls take output_size.",
        at_least=1,
        at_most=8192,
    )
    min_level: int = setting(3, "Finest level of an FPN.", at_least=2)
    max_level: int = setting(6, "Coarsest level of an FPN.", at_least=2, at_most=7)
    decoder: SegmenterNeck = setting(SegmenterNeck, "fpn, aspp or identity.")
    head: SegmenterHead = setting(SegmenterHead, "From features to each pixel's logits.")

    @property
    def size_multiple(self) -> int:
        """An FPN adds each of the backbone's levels to the next one, doubled."""
        own = 2 ** min(self.max_level, 5) if self.decoder.type == "fpn" else 1
        return max(own, self.backbone.size_multiple)


class SegmenterLosses(Config):
    ignore_label: int = setting(
        IGNORED_PIXEL, "The stored value of pixels that are neither learnt nor scored.", at_least=-1
    )
    label_smoothing: float = setting(
        0.0, "Share of a label that is spread over all classes.", at_least=0, at_most=1
    )
    class_weights: list[float] | Auto = setting(
        [], "One for each output; auto is the inverse root of its share of the pixels.", at_least=0
    )
    top_k_percent_pixels: float = setting(
        1.0, "Share of a batch's pixels that count: those with most loss.", above=0, at_most=1
    )
    use_groundtruth_dimension: bool = setting(
        True, "Enlarge the logits to the labels; false shrinks the labels to them, which is faster."
    )
    loss_weight: float = setting(1.0, "Multiplies the loss.", at_least=0)
    l2_weight_decay: float = setting(0.0, "L2 penalty on kernels.", at_least=0)


class SourceMasks(Config):
    """How the training masks were painted. `convert` fills it in."""

    mode: Literal["grey", "palette", "colour"] = setting("grey", "The kind of PNG.")
    values: list[int] = setting(
        [], "The level or index of each id from 0; empty takes the ids.", at_least=0, at_most=65535
    )
    colours: list[str] = setting([], "The colour of each id from 0, as #RRGGBB.")

    def problems(self) -> Iterator[Problem]:
        if not all(re.fullmatch("#[0-9A-Fa-f]{6}", colour) for colour in self.colours):
            yield "colours", 'must each be like "#3C1098", in quotes.'
        if self.mode != "grey" and not self.colours:
            yield "colours", f"must be given with the mode {self.mode}."


class SegmenterTaskConfig(TiledTaskConfig):
    model: SegmenterModel = setting(SegmenterModel, "The network.")
    train_data: SegmenterDataConfig = setting(
        SegmenterDataConfig(is_training=True), "What to learn from."
    )
    validation_data: SegmenterDataConfig = setting(SegmenterDataConfig, "What to score on.")
    losses: SegmenterLosses = setting(SegmenterLosses, "The cross-entropy.")
    source_masks: SourceMasks | None = setting(None, "How predict paints masks; null by ids.")

    @property
    def demo_data(self) -> str:
        return "demo:pixels"

    @property
    def label_kind(self) -> str:
        return "pixels"

    @property
    def scoring_keys(self) -> tuple[str, ...]:
        return *super().scoring_keys, "source_masks"

    def resize(self, size: int | tuple[int, int]) -> None:
        super().resize(size)
        self.validation_data.output_size = []

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        model, step = self.model, self.model.size_multiple
        sizes: dict[str, Any] = {
            "model.input_size": [] if model.input_size == AUTO else model.input_size[:2],
            "train_data.crop_size": self.train_data.crop_size or self.train_data.output_size,
            "validation_data.output_size": self.validation_data.output_size,
        }
        for key, sides in sizes.items():
            if any(side and side % step for side in sides):
                yield key, f"must be in multiples of {step}, as must any output_size."
        if None in sizes["model.input_size"] and not self.validation_data.output_size:
            yield "model.input_size", "has nulls, so validation_data.output_size must be given."
        if model.min_level > model.max_level:
            yield "model.min_level", "must not pass max_level."
        if (model.num_classes or 0) > IGNORED_PIXEL:
            yield "model.num_classes", f"can be at most {IGNORED_PIXEL}, as labels have 8 bits."
