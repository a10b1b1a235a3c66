"""What the small recipes of image tasks share: they train on a user's own data on a CPU."""

from collections.abc import Sequence

from coldframe.configs import optimization as opt
from coldframe.configs.auto import AUTO
from coldframe.configs.experiment import ExperimentConfig, RuntimeConfig, TaskConfig, TrainerConfig

NEW_KERNELS = "backbone/pyramid_*", "decoder/*", "head/*_conv/*"
"""The hidden layers that no pretrained weights fill."""


def laptop_experiment(
    task: TaskConfig, *, steps: int, rate: float, adamw: opt.AdamW, scorings: int, saves: int
) -> ExperimentConfig:
    for data in (task.train_data, task.validation_data):
        data.global_batch_size = 4
        data.parser.targets = "device"
    task.train_data.shuffle_buffer_size = 1000
    trainer = TrainerConfig(
        train_steps=steps,
        summary_interval=25,
        checkpoint_interval=steps // saves,
        max_to_keep=2,
        validation_interval=steps // scorings,
        optimizer_config=opt.adamw_with_cosine(adamw, rate, warmup_steps=30),
    )
    return ExperimentConfig(task=task, trainer=trainer)


def self_sizing_experiment(
    task: TaskConfig, *, rate: float, groups: Sequence[opt.ParameterGroup] = (), batch: int = 4
) -> ExperimentConfig:
    """Its length follows the data and the time, and its batch and precision the devices."""
    config = laptop_experiment(task, steps=1000, rate=rate, adamw=opt.AdamW(), scorings=1, saves=4)
    muon = opt.Muon(pattern=list(NEW_KERNELS), weight_decay_rate=0.05, global_clipnorm=10.0)
    config.trainer.optimizer_config.optimizer = opt.Optimizer(muon=muon)
    task.train_data.reference_batch_size = batch
    task.train_data.global_batch_size = task.validation_data.global_batch_size = AUTO
    trainer = config.trainer
    trainer.train_steps, trainer.train_epochs, trainer.num_evaluations = None, AUTO, 2
    trainer.optimizer_config.ema = opt.EMA(average_decay=0.99, trainable_weights_only=False)
    trainer.optimizer_config.parameter_groups = list(groups)
    config.runtime = RuntimeConfig(mixed_precision_dtype="auto")
    return config
