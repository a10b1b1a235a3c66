"""The top of every config: where to run, what to learn, and for how long."""

from collections.abc import Iterator
from typing import Any, Literal

from coldframe.configs.auto import Auto
from coldframe.configs.base import Config, Listed, Problem, setting
from coldframe.configs.data import DataConfig, HeldOutConfig
from coldframe.configs.models import Backbone
from coldframe.configs.optimization import OptimizationConfig, ParameterGroup
from coldframe.errors import did_you_mean

MODULES = ("all", "backbone", "decoder", "head")


class RuntimeConfig(Config):
    distribution_strategy: Literal[
        "auto", "one_device", "mirrored", "multi_worker_mirrored", "tpu"
    ] = setting("auto", "auto follows --tpu, then TF_CONFIG, then the GPUs present.")
    num_gpus: int = setting(0, "GPUs to use on each machine; 0 takes all there are.", at_least=0)
    all_reduce_alg: Literal["nccl", "ring", "hierarchical_copy"] | None = setting(
        None, "How GPUs add their gradients; null is nccl. ring is for several workers."
    )
    num_cpu_devices: int = setting(
        1, "Split the CPU into this many replicas, to try `mirrored` without GPUs.", at_least=1
    )
    tpu: str | None = setting(None, "Name or address of the TPU, or `local`.")
    mixed_precision_dtype: Literal["auto", "float32", "bfloat16", "float16"] | None = setting(
        "float32", "Type of activations; auto is bfloat16 where the hardware has it."
    )
    loss_scale: float | Literal["dynamic"] | None = setting(
        None, "Scale of the loss; null is dynamic for float16 and none otherwise.", above=0
    )
    enable_xla: bool = setting(False, "Compile the forward and backward pass with XLA.")
    run_eagerly: bool = setting(False, "Run the training step op by op, for a debugger.")
    seed: int = setting(
        0, "Fixes initialisation, order and augmentation.", at_least=0, at_most=2**31 - 1
    )
    deterministic: bool = setting(False, "Use only operations that repeat bit for bit.")


class ClassConfig(Config):
    id: int = setting(0, "The id in the data.", at_least=0)
    name: str = setting("", "The name in results.")
    output: int = setting(0, "The index of the model's output.", at_least=0)


class ModelConfig(Config):
    num_classes: int | None = setting(
        None, "null takes the classes from the data; a number uses stored ids as indices.", above=0
    )


class TaskConfig(Config):
    model: ModelConfig = setting(ModelConfig, "The network.")
    train_data: DataConfig = setting(DataConfig(is_training=True), "What to learn from.")
    validation_data: DataConfig = setting(DataConfig, "What to score on.")
    test_data: HeldOutConfig = setting(HeldOutConfig, "What `evaluate --split=test` scores.")
    label_map: str | None = setting(None, "File of class ids and names.", is_path=True)
    classes: list[ClassConfig] | None = setting(
        None, "The class table. Derived from the label map or the data, and saved with the run."
    )
    annotation_file: str | None = setting(
        None, "COCO JSON to score against; null scores against the records.", is_path=True
    )
    init_checkpoint: str | None = setting(
        None, "Initial weights: imagenet, a hub name, a run, a file or LOADER:TEXT.", is_path=True
    )
    init_checkpoint_modules: str | list[str] | None = setting(
        "all", "Parts to initialise: all, or some of backbone, decoder and head."
    )
    freeze_backbone: bool | Auto = setting(
        False, "Keep the backbone's weights and statistics fixed; auto does so on a CPU."
    )
    cached_views: int | Auto | None = setting(
        None,
        "With freeze_backbone: train on this many augmented views of each image, whose features "
        "are computed once. auto suits the time.",
        at_least=1,
    )
    freeze_to_level: int | None = setting(
        None, "With init_checkpoint, keep the backbone fixed up to this level.", at_least=2
    )

    @property
    def demo_data(self) -> str | None:
        """An `input_path` that needs no files, with which `doctor --train` tries the task."""
        return None

    @property
    def scoring_keys(self) -> tuple[str, ...]:
        """The starts of the keys that change scores but not weights."""
        return "validation_data.", "annotation_file"

    @property
    def label_kind(self) -> str:
        """What a source is read for, as `convert --task` names it."""
        return "keypoints" if hasattr(self, "skeleton") else "boxes"

    @property
    def loss_grows_with_batch(self) -> bool:
        """Whether the task multiplies its loss by `global_batch_size`.

        The trainer then also multiplies it by the number of accumulated batches.
        """
        return False

    def parameter_groups(self, optimization: OptimizationConfig) -> list[ParameterGroup]:
        """Those that follow from the task's own settings."""
        backbone = getattr(self.model, "backbone", None)
        backbone = backbone if isinstance(backbone, Backbone) else Backbone()
        if self.freeze_backbone:
            return [ParameterGroup(pattern=f"{backbone.pretrained_part}/*", frozen=True)]
        return backbone.parameter_groups() if self.init_checkpoint else []

    @property
    def init_modules(self) -> list[str]:
        modules = self.init_checkpoint_modules or "all"
        return [m.strip() for m in modules.split(",")] if isinstance(modules, str) else modules

    def problems(self) -> Iterator[Problem]:
        for module in set(self.init_modules) - set(MODULES):
            hint = did_you_mean(module, MODULES)
            yield "init_checkpoint_modules", f'has "{module}", not one of {MODULES}.{hint}'
        if isinstance(self.cached_views, int) and not self.freeze_backbone:
            yield "cached_views", "needs freeze_backbone: true. Set that, or set this to null."
        if self.cached_views and self.freeze_backbone and self.train_data.tf_data_service_address:
            yield "cached_views", "leaves no work for the tf.data service. Set one of them to null."
        for entry in self.classes or []:
            if self.model.num_classes and entry.output >= self.model.num_classes:
                yield "classes", f"has output {entry.output}, beyond model.num_classes."


class CallbackChoice(Listed):
    family = "callback"


class TrainerConfig(Config):
    train_steps: int | None = setting(
        1000, "Length of the run in updates.", at_least=1, replaces="train_epochs", scales="steps"
    )
    train_epochs: float | Auto | None = setting(
        None,
        "Length of the run in passes over the data. auto follows its amount, and on a CPU ends "
        "within ten minutes.",
        above=0,
        replaces="train_steps",
    )
    optimizer_config: OptimizationConfig = setting(OptimizationConfig, "How weights are updated.")
    gradient_accumulation_steps: int = setting(1, "Batches that make one update.", at_least=1)
    steps_per_loop: int = setting(100, "Most steps in one call to the device.", at_least=1)
    summary_interval: int = setting(
        100, "Steps between lines of training metrics.", at_least=1, scales="steps"
    )
    checkpoint_interval: int = setting(
        1000, "Steps between checkpoints.", at_least=1, scales="steps"
    )
    max_to_keep: int = setting(5, "Checkpoints kept, besides the best.", at_least=1)
    validation_interval: int = setting(
        1000, "Steps between evaluations.", at_least=1, scales="steps", replaces="num_evaluations"
    )
    num_evaluations: int | None = setting(
        None, "Sets validation_interval so that there are this many in the run.", at_least=1
    )
    validation_steps: int = setting(-1, "Most batches per evaluation; -1 is all.", at_least=-1)
    best_checkpoint_eval_metric: str = setting(
        "", "Metric that picks the best checkpoint; empty takes the task's main metric."
    )
    best_checkpoint_metric_comp: Literal["auto", "higher", "lower"] = setting(
        "auto", "Which way best_checkpoint_eval_metric is better; auto asks the task."
    )
    early_stopping_patience: int | None = setting(
        None, "Stop after this many evaluations without a better score.", at_least=1
    )
    continuous_eval_timeout: float = setting(
        3600.0, "Seconds that continuous_eval waits for a new checkpoint.", at_least=0
    )
    loss_upper_bound: float = setting(1e6, "Stop when the loss passes this.", above=0)
    input_pictures: bool = setting(True, "Draw some training inputs for TensorBoard at step 0.")
    profile_steps: list[int] | None = setting(
        None, "First and last step to profile for TensorBoard.", at_least=1
    )
    callbacks: list[CallbackChoice] = setting([], "Registered callbacks, by name.")

    @classmethod
    def by_epochs(
        cls, epochs: int, epoch: int, optimization: OptimizationConfig
    ) -> "TrainerConfig":
        """It reports, saves and scores after every `epoch` steps."""
        names = "steps_per_loop", "summary_interval", "checkpoint_interval", "validation_interval"
        intervals: Any = dict.fromkeys(names, epoch)
        return cls(train_steps=epochs * epoch, optimizer_config=optimization, **intervals)

    def problems(self) -> Iterator[Problem]:
        if (self.train_steps is None) == (self.train_epochs is None):
            yield "train_steps", "or train_epochs must be set, and not both."
        if self.validation_steps == 0:
            yield "validation_steps", "would score nothing. Use -1 for all the data."
        window = self.profile_steps
        if window is not None and (len(window) != 2 or window[0] > window[1]):
            yield "profile_steps", "must be [first, last]."


class ExperimentConfig(Config):
    experiment: str | None = setting(None, "The recipe that these settings lie on.")
    runtime: RuntimeConfig = setting(RuntimeConfig, "Devices, precision and seed.")
    task: TaskConfig = setting(TaskConfig, "The model, its data and its losses.")
    trainer: TrainerConfig = setting(TrainerConfig, "Length, optimiser and checkpoints.")

    @property
    def examples_per_step(self) -> int:
        return self.task.train_data.batch_size * self.trainer.gradient_accumulation_steps
