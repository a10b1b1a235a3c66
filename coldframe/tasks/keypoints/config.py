"""Settings of the keypoint task."""

from collections.abc import Iterator
from typing import Literal

from coldframe.configs.auto import AUTO, Auto
from coldframe.configs.base import Config, OneOf, Problem, setting
from coldframe.configs.data import DataConfig, DecoderChoice, ParserConfig
from coldframe.configs.detection import ImageModelConfig
from coldframe.configs.experiment import TaskConfig
from coldframe.configs.skeleton import Skeleton
from coldframe.configs.transforms import mixing_problems

NARROWEST_SIGMA = 0.3
"""In cells. A narrower Gaussian can fall between cells and vanish."""


class KeypointParserConfig(ParserConfig):
    aug_box_shift_probability: float = setting(
        0.0, "Share of training boxes whose sides move outward.", at_least=0, at_most=1
    )
    aug_box_shift_extent: float = setting(8.0, "Most pixels that a side moves.", at_least=0)
    aug_rand_hflip: bool = setting(False, "Mirror half of the crops, if flip_pairs are known.")
    aug_color_probability: float = setting(
        0.0, "Share of training crops whose colours are distorted.", at_least=0, at_most=1
    )
    aug_color_fast: bool = setting(False, "Distort only brightness and saturation.")
    aug_rotation: float = setting(0.0, "Most degrees of turn, either way.", at_least=0, at_most=180)
    aug_scale_min: float = setting(1.0, "Smallest random scale in training.", above=0)
    aug_scale_max: float = setting(1.0, "Largest random scale in training.", above=0)
    aug_translate: float = setting(
        0.0, "Largest random move, as a share of the crop.", at_least=0, at_most=0.5
    )
    max_num_instances: int = setting(
        16, "Most neighbours in a background heatmap, with targets: device.", at_least=1
    )

    @property
    def warps(self) -> bool:
        jitter = (self.aug_rotation, self.aug_translate, self.aug_scale_min, self.aug_scale_max)
        return jitter != (0, 0, 1, 1)

    def problems(self) -> Iterator[Problem]:
        yield from mixing_problems("transforms", self, "the model sees one object's crop")
        if self.aug_scale_min > self.aug_scale_max:
            yield "aug_scale_min", f"must not pass aug_scale_max, {self.aug_scale_max}."


class PartsDecoderConfig(Config):
    """Reads the `image/object/parts` keys."""


class KeypointDecoderChoice(DecoderChoice):
    family = "keypoint decoder"
    default_type = "parts_decoder"


class KeypointDataConfig(DataConfig):
    decoder: KeypointDecoderChoice = setting(KeypointDecoderChoice, "How records become examples.")
    parser: KeypointParserConfig = setting(KeypointParserConfig, "Augmentation.")
    dtype: Literal["float32", "bfloat16", "float16"] = setting(
        "float32", "Type of the image with parser.targets: host."
    )

    def problems(self) -> Iterator[Problem]:
        if self.tfds_name:
            yield "tfds_name", "cannot be used for keypoints. Set input_path instead."
        else:
            yield from super().problems()


class Deconv(Config):
    """Transposed convolutions on top of `model.backbone`."""

    num_filters: int = setting(256, "Channels after each doubling.", at_least=1)
    use_skips: bool = setting(False, "Add the backbone's features of each size on the way up.")


class Hourglass(Config):
    """Stacked hourglasses. They have their own stem, and do not use `model.backbone`."""

    num_stacks: int = setting(8, "Hourglasses, each with its own heatmaps.", at_least=1)
    depth: int = setting(4, "Halvings within an hourglass.", at_least=1, at_most=7)
    num_filters: int = setting(256, "Channels throughout.", at_least=8)


class Network(OneOf):
    """Turns crops into heatmaps."""

    family = "keypoint network"
    default_type = "deconv"


class KeypointModel(ImageModelConfig):
    input_size: list[int] | Auto = setting(
        [256, 256, 3],
        "Height and width of a crop, and 3 channels; auto suits data and time.",
        at_least=1,
        at_most=8192,
    )
    network: Network = setting(Network, "The architecture.")
    heatmap_stride: Literal[2, 4, 8] = setting(4, "Crop pixels per heatmap cell.")
    crop: Literal["tight", "loose"] = setting(
        "loose", "tight is the box alone, placed top left; loose is centred, with surroundings."
    )
    loose_scale: float = setting(1.25, "Size of a loose crop over that of its box.", at_least=1)

    @property
    def heatmap_size(self) -> tuple[int, int]:
        return self.size[0] // self.heatmap_stride, self.size[1] // self.heatmap_stride

    @property
    def margin(self) -> float | None:
        """`loose_scale`, or None for a tight crop."""
        return self.loose_scale if self.crop == "loose" else None

    @property
    def size_multiple(self) -> int:
        if self.network.type == "hourglass":
            return int(self.heatmap_stride * 2**self.network.hourglass.depth)
        return 32 if self.network.type == "deconv" else self.heatmap_stride

    def problems(self) -> Iterator[Problem]:
        yield from (faults := list(super().problems()))
        if faults or self.input_size == AUTO:
            return
        step = self.size_multiple
        fitting = [-(-max(side, 3 * self.heatmap_stride) // step) * step for side in self.size]
        if fitting != list(self.size):
            yield "input_size", f"must be in multiples of {step}, such as {[*fitting, 3]}."


class Background(Config):
    """Which look-alikes of a part go into its background heatmap."""

    add_target_left_right_pairs: bool = setting(True, "The part's partner on the same object.")
    add_non_target_parts: bool = setting(True, "The same part on other objects in the crop.")
    non_target_include_occluded: bool = setting(False, "Count those that are occluded too.")
    add_non_target_left_right_pairs: bool = setting(
        True, "Their partners as well. Needs add_non_target_parts."
    )


class Heatmaps(Config):
    sigmas: float | list[float] = setting(2.0, "Width in cells: one value, or one per part.")
    scale_sigmas_by_area: bool = setting(
        False, "Take widths from skeleton.sigmas and each object's area instead."
    )
    round_centres: bool = setting(False, "Centre each Gaussian on a whole cell.")
    background: Background = setting(Background, "The terms of the background heatmaps.")

    @property
    def cell_sigmas(self) -> list[float]:
        return self.sigmas if isinstance(self.sigmas, list) else [self.sigmas]

    def problems(self) -> Iterator[Problem]:
        if min(self.cell_sigmas, default=0) < NARROWEST_SIGMA:
            yield (
                "sigmas",
                f"are in heatmap cells, and must be at least {NARROWEST_SIGMA}. Put relative "
                "values such as COCO's in skeleton.sigmas, and set scale_sigmas_by_area: true.",
            )


class KeypointLosses(Config):
    heatmap_loss: Literal["squared_error", "softmax"] = setting(
        "squared_error", "softmax treats a heatmap as a distribution, and learns in fewer steps."
    )
    background: Literal["unused", "weight", "add"] = setting(
        "unused", "Weight errors by 1 + background, or add it to the earlier stacks' targets."
    )
    ignore_unlabelled: bool = setting(
        False, "Leave unlabelled parts out of the loss, rather than teach that they are absent."
    )
    l2_weight_decay: float = setting(0.0, "L2 penalty on kernels.", at_least=0)

    def problems(self) -> Iterator[Problem]:
        if self.heatmap_loss == "softmax" and self.background != "unused":
            yield "background", "needs heatmap_loss: squared_error."


class Detections(Config):
    file: str | None = setting(
        None, "COCO results whose boxes validation crops; null crops the true boxes.", is_path=True
    )
    min_score: float = setting(0.0, "Boxes that score less are left out.")
    category_ids: list[int] | None = setting(
        None, "Categories to take; null takes the skeleton's, or the file's only one."
    )


class KeypointTaskConfig(TaskConfig):
    model: KeypointModel = setting(KeypointModel, "The network and its crops.")
    train_data: KeypointDataConfig = setting(
        KeypointDataConfig(is_training=True), "What to learn from."
    )
    validation_data: KeypointDataConfig = setting(KeypointDataConfig, "What to score on.")
    skeleton: Skeleton | None = setting(None, "The parts. Comes from the dataset.")
    default_skeleton: Literal["coco_person"] | None = setting(
        None, "The skeleton of records that come without one."
    )
    heatmaps: Heatmaps = setting(Heatmaps, "The training targets.")
    losses: KeypointLosses = setting(KeypointLosses, "How heatmaps are compared.")
    flip_average: bool = setting(
        False, "Predict the mirrored crop too, and average, if flip_pairs are known."
    )
    detections: Detections = setting(Detections, "A detector's boxes for validation.")
    pck_threshold: float = setting(
        0.05, "PCK's limit on an error, as a share of the box's longer side.", above=0
    )

    @property
    def demo_data(self) -> str:
        return "demo:figures"

    @property
    def scoring_keys(self) -> tuple[str, ...]:
        return *super().scoring_keys, "flip_average", "detections.", "pck_threshold"

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        if self.annotation_file:
            yield "annotation_file", "must be null: convert it, and keypoints score on its records."
        sigmas, parts = self.heatmaps.sigmas, len(self.skeleton.names) if self.skeleton else 0
        if parts and isinstance(sigmas, list) and len(sigmas) != parts:
            yield "heatmaps.sigmas", f"has {len(sigmas)} values for {parts} parts."
        network = self.model.network
        if self.losses.background == "add" and getattr(network.get(), "num_stacks", 1) < 2:
            yield "losses.background", "is add, which needs two stacks or more. Use weight."
