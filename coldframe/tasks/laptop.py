"""What the small recipes of image tasks share: they train on a user's own data on a CPU."""

from coldframe.configs import optimization as opt
from coldframe.configs.experiment import ExperimentConfig, TaskConfig, TrainerConfig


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
