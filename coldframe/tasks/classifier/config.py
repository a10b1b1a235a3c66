"""Settings of the classifier. As in Model Garden, augmentation is set on the data itself."""

from collections.abc import Iterator
from typing import ClassVar, Literal

from coldframe.configs.auto import AUTO, Auto
from coldframe.configs.base import Config, Problem, setting
from coldframe.configs.data import DataConfig
from coldframe.configs.detection import DeviceParserConfig, ImageModelConfig
from coldframe.configs.experiment import TaskConfig
from coldframe.configs.transforms import mixing_problems
from coldframe.records import keys


class MixupAndCutmix(Config):
    """Pairs of images are blended, or one gets a patch of the other. Their labels mix alike."""

    mixup_alpha: float = setting(0.8, "A blend's share follows Beta of this; 0 is off.", at_least=0)
    cutmix_alpha: float = setting(1.0, "The same for a patch's share.", at_least=0)
    prob: float = setting(1.0, "Share of the images that are mixed.", at_least=0, at_most=1)
    switch_prob: float = setting(0.5, "Share of those that get a patch.", at_least=0, at_most=1)
    label_smoothing: float = setting(0.1, "Besides that of the loss.", at_least=0, at_most=1)

    def problems(self) -> Iterator[Problem]:
        if not (self.mixup_alpha or self.cutmix_alpha):
            yield "mixup_alpha", "or cutmix_alpha must be above 0."


class ClassifierDataConfig(DataConfig):
    reads_any_tfds: ClassVar[bool] = True

    parser: DeviceParserConfig = setting(DeviceParserConfig, "Further augmentation.")
    is_multilabel: bool = setting(False, "An image may have any number of classes.")
    image_field_key: str = setting(keys.ENCODED, "The feature that holds the image.")
    label_field_key: str = setting(keys.IMAGE_CLASS_ID, "The feature that holds its class ids.")
    aug_rand_hflip: bool | Auto = setting(
        True, "Mirror half of the training images; auto does unless a class names a side."
    )
    aug_crop: bool = setting(
        True, "Crop at random in training, and else the middle. false stretches the whole image."
    )
    crop_area_range: list[float] = setting(
        [0.08, 1.0], "Least and largest share of an image in a random crop.", above=0, at_most=1
    )
    center_crop_fraction: float = setting(
        0.875, "The middle crop's side, as a share of the shorter side.", above=0, at_most=1
    )
    tf_resize_method: Literal["bilinear", "area"] = setting(
        "bilinear", "area averages what it shrinks, which suits large photographs."
    )
    mixup_and_cutmix: MixupAndCutmix | None = setting(None, "Mix pairs of training images.")

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        why = "a classifier's labels are mixed by mixup_and_cutmix"
        yield from mixing_problems("parser.transforms", self.parser, why)
        if len(self.crop_area_range) != 2 or self.crop_area_range != sorted(self.crop_area_range):
            yield "crop_area_range", "must be [least, largest]."
        if self.decoder.type == "sequence_decoder":
            yield "decoder.type", "must be simple_decoder or label_map_decoder."


class ClassifierModel(ImageModelConfig):
    useful_views: ClassVar[tuple[int, int]] = 1, 3

    input_size: list[int] | Auto = setting(
        AUTO, "Height, width and 3 channels; auto suits data and time.", at_least=1, at_most=8192
    )
    dropout_rate: float = setting(0.0, "Share of the features dropped.", at_least=0, at_most=0.99)
    add_head_batch_norm: bool = setting(False, "Normalise the features before they are pooled.")

    def head_operations(self, pixels: float) -> float:
        return 500 * pixels

    def problems(self) -> Iterator[Problem]:
        yield from (faults := list(super().problems()))
        step = self.backbone.size_multiple
        if not faults and self.input_size != AUTO and any(side % step for side in self.size):
            yield "input_size", f"must be in multiples of {step} for this backbone."


class ClassifierLosses(Config):
    label_smoothing: float = setting(
        0.0, "Share of a label that is spread over all classes.", at_least=0, at_most=1
    )
    class_weights: list[float] | Auto = setting(
        [], "One for each output; auto makes every class count alike.", at_least=0
    )
    loss_weight: float = setting(1.0, "Multiplies the loss.", at_least=0)
    l2_weight_decay: float | Auto = setting(
        0.0,
        "L2 penalty on kernels; auto suits a head on frozen DINOv2, and else is 0.",
        at_least=0,
    )


class ClassifierEvaluation(Config):
    top_k: int = setting(5, "The second accuracy takes so many guesses.", at_least=1)


class ClassifierTaskConfig(TaskConfig):
    model: ClassifierModel = setting(ClassifierModel, "The network.")
    train_data: ClassifierDataConfig = setting(
        ClassifierDataConfig(is_training=True), "What to learn from."
    )
    validation_data: ClassifierDataConfig = setting(ClassifierDataConfig, "What to score on.")
    losses: ClassifierLosses = setting(ClassifierLosses, "The cross-entropy.")
    evaluation: ClassifierEvaluation = setting(ClassifierEvaluation, "The scores.")

    @property
    def demo_data(self) -> str:
        return "demo:classes"

    @property
    def label_kind(self) -> str:
        return "classes"

    @property
    def scoring_keys(self) -> tuple[str, ...]:
        return *super().scoring_keys, "evaluation."
