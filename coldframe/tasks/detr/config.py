"""Settings of DETR."""

from collections.abc import Iterator
from typing import ClassVar

from coldframe.configs.auto import AUTO, Auto
from coldframe.configs.base import Config, Problem, setting
from coldframe.configs.detection import BoxDataConfig, DetectionTaskConfig, ImageModelConfig
from coldframe.configs.models import Backbone, ResNet

USUAL_QUERIES = 100
LONGEST = 1333 / 800
"""How many times its shorter side an image's longer one may be, before the shorter gives way."""


class Transformer(Config):
    width: int = setting(256, "Channels of tokens and queries.", at_least=2)
    num_heads: int = setting(8, "Heads of each attention.", at_least=1)
    hidden_width: int = setting(2048, "Channels within each feed-forward part.", at_least=1)
    num_encoder_layers: int = setting(6, "Layers on the image's tokens.", at_least=0)
    num_decoder_layers: int = setting(6, "Layers on the queries.", at_least=1)
    dropout_rate: float = setting(0.1, "Dropout in every layer.", at_least=0, at_most=0.9)

    def operations(self, tokens: float, queries: float) -> float:
        """For a forward pass."""
        wide, width = 4 * self.hidden_width, self.width
        encoder = self.num_encoder_layers * tokens * (8 * width + wide + 4 * tokens)
        decoder = queries * (12 * width + wide + 4 * (tokens + queries)) + 4 * width * tokens
        return width * (encoder + self.num_decoder_layers * decoder)

    def problems(self) -> Iterator[Problem]:
        if self.width % 4 or self.width % self.num_heads:
            yield "width", f"must be a multiple of 4 and of num_heads, {self.num_heads}."


class DetrModel(ImageModelConfig):
    fewest_examples: ClassVar[int] = 1500
    """It starts as a detector."""

    input_size: list[int] | Auto = setting(
        [1333, 1333, 3],
        "Height, width and 3 channels of the canvas; auto suits data and time.",
        at_least=1,
        at_most=8192,
    )
    short_side: int | None = setting(
        None,
        "Images get this shorter side, if the canvas has room, and are predicted without their "
        "padding. null makes them as large as fit.",
        at_least=1,
    )
    backbone: Backbone = setting(
        Backbone(resnet=ResNet(bn_trainable=False)), "The feature extractor."
    )
    level: int = setting(5, "The backbone's level whose cells are the tokens.", at_least=2)
    num_queries: int | Auto = setting(
        USUAL_QUERIES, "Most objects in an image; auto follows the most crowded one.", at_least=1
    )
    transformer: Transformer = setting(Transformer, "The encoder and the decoder.")

    @property
    def size_multiple(self) -> int:
        return max(2**self.level, self.backbone.size_multiple)

    @property
    def most_detections(self) -> int | Auto:
        return self.num_queries

    def head_operations(self, pixels: float) -> float:
        queries = USUAL_QUERIES if self.num_queries == AUTO else self.num_queries
        return 4.5 * self.transformer.operations(pixels / 4**self.level, queries)

    def resize(self, size: int | tuple[int, int]) -> None:
        if isinstance(size, int):
            side = -(-int(size * LONGEST) // (step := self.backbone.size_multiple)) * step
            self.short_side, self.input_size = size, [side, side, 3]
        else:
            self.short_side, self.input_size = self.short_side and min(size), [*size, 3]


class DetrLosses(Config):
    """The weights are also those of the matching's cost."""

    class_weight: float = setting(1.0, "Weight of the classes' cross-entropy.", at_least=0)
    no_object_weight: float = setting(0.1, "Of a query without an object, in that.", at_least=0)
    l1_weight: float = setting(5.0, "Weight of the error of centre and size.", at_least=0)
    iou_weight: float = setting(2.0, "Weight of the generalised IoU loss.", at_least=0)
    auxiliary: bool = setting(True, "Add the losses of every decoder layer, not only the last.")


class DetrTaskConfig(DetectionTaskConfig):
    model: DetrModel = setting(DetrModel, "The network.")
    train_data: BoxDataConfig = setting(BoxDataConfig(is_training=True), "What to learn from.")
    validation_data: BoxDataConfig = setting(BoxDataConfig, "What to score on.")
    losses: DetrLosses = setting(DetrLosses, "The matching and the losses.")
    min_short_side: int | None = setting(
        None, "In training, shorter sides are drawn from this up to model.short_side.", at_least=1
    )

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        model, objects = self.model, self.train_data.parser.max_num_instances
        if objects != AUTO and model.num_queries != AUTO and objects > model.num_queries:
            fix = "Raise model.num_queries, or set it to auto."
            yield "train_data.parser.max_num_instances", f"is more than the queries. {fix}"
        if self.min_short_side and not model.short_side:
            yield "min_short_side", "needs a model.short_side to draw up to."
        elif self.min_short_side and self.min_short_side > (model.short_side or 0):
            yield "min_short_side", f"must not pass model.short_side, {model.short_side}."
        if self.cached_views and self.freeze_backbone and model.short_side:
            yield "cached_views", "holds features of whole canvases. Set model.short_side to null."

    def resize(self, size: int | tuple[int, int]) -> None:
        super().resize(size)
        self.min_short_side = None
