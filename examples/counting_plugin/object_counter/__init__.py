"""Settings and the recipe. The task is named, not imported, so `coldframe list` stays quick."""

import coldframe
from coldframe import ImageModelConfig, setting


class CountingConfig(coldframe.TaskConfig):
    model: ImageModelConfig = setting(ImageModelConfig(input_size=[64, 64, 3]), "The network.")


def counting_tiny() -> coldframe.ExperimentConfig:
    """Counts all the objects in an image, with ResNet-18."""
    task = CountingConfig()
    task.model.backbone.resnet.model_id = 18
    task.model.norm_activation.norm_momentum = 0.9
    config = coldframe.ExperimentConfig(task=task)
    config.trainer.optimizer_config.optimizer.type = "adamw"
    config.trainer.optimizer_config.learning_rate.constant.learning_rate = 1e-3
    return config


coldframe.register_task(CountingConfig, "object_counter.task:CountingTask")
coldframe.register_experiment("counting_tiny", counting_tiny)
