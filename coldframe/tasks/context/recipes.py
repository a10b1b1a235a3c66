"""Recipes of RetinaNet with a memory bank."""

from coldframe.configs import optimization as opt
from coldframe.configs.data import DecoderChoice, SequenceDecoderConfig
from coldframe.configs.experiment import ExperimentConfig
from coldframe.registry import register_experiment, register_task
from coldframe.tasks.context.config import ContextModel, ContextTaskConfig
from coldframe.tasks.retinanet.recipes import retinanet_coco, retinanet_small


def context_retinanet() -> ExperimentConfig:
    """The network of retinanet_coco with attention over a camera's memory bank, for clips."""
    config = retinanet_coco()
    task = config.task = _with_context(config)
    task.model.num_classes = None
    task.train_data.global_batch_size = 64
    # Each frame in the buffer keeps its clip's bank alive.
    task.train_data.shuffle_buffer_size = 2000
    trainer = config.trainer
    trainer.train_steps, trainer.train_epochs = None, 12.0
    schedule = opt.Cosine(initial_learning_rate=0.04)
    trainer.optimizer_config.learning_rate = opt.LearningRate(cosine=schedule)
    trainer.optimizer_config.warmup = opt.Warmup(linear=opt.LinearWarmup(warmup_steps=500))
    return config


def context_small() -> ExperimentConfig:
    """The network of retinanet_small with attention over a memory bank, for a laptop's CPU."""
    config = retinanet_small()
    task = config.task = _with_context(config)
    task.model.context.width = 64
    return config


def _with_context(plain: ExperimentConfig) -> ContextTaskConfig:
    """The same task on clips, whose network a run of the plain recipe can initialise."""
    task = ContextTaskConfig(**vars(plain.task))
    task.model = ContextModel(**vars(task.model))
    task.init_checkpoint_modules = "all"
    for data in (task.train_data, task.validation_data):
        data.input_path = ""
        clips = SequenceDecoderConfig(load_context_features=True)
        data.decoder = DecoderChoice(sequence_decoder=clips)
    return task


register_task(ContextTaskConfig, "coldframe.tasks.context.task:ContextTask")
register_experiment("context_retinanet", context_retinanet)
register_experiment("context_small", context_small)
