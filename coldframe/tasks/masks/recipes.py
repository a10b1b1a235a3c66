"""Recipes for instance masks: those of the detector, with a mask head."""

from coldframe.configs.auto import Means
from coldframe.configs.base import fields_of
from coldframe.configs.experiment import ExperimentConfig
from coldframe.configs.starters import Choice, DatasetFacts, register_starter
from coldframe.registry import register_experiment, register_task
from coldframe.tasks.detector.recipes import detector_coco, detector_dino
from coldframe.tasks.masks.config import MaskHead, MaskLosses, MaskModel, MaskTaskConfig


def masks_small() -> ExperimentConfig:
    """Boxes and masks on DINOv2-S for your own data: cached on a CPU, fine-tuned on a GPU."""
    return _with_masks(detector_dino(), MaskHead())


def masks_coco() -> ExperimentConfig:
    """Boxes and masks on ResNet-50 at 640 px: 100 epochs of COCO at a batch of 128."""
    head = MaskHead(level=2, num_convs=2, num_filters=128, num_prototypes=32)
    return _with_masks(detector_coco(), head)


def choose_masks(data: DatasetFacts, means: Means) -> Choice | None:
    return Choice("masks_small", "the objects have masks") if data.kind == "masks" else None


def _with_masks(config: ExperimentConfig, head: MaskHead) -> ExperimentConfig:
    task = {name: getattr(config.task, name) for name in fields_of(config.task)}
    task["model"] = MaskModel(**vars(task["model"]), mask_head=head)
    task["losses"], task["tile"] = MaskLosses(**vars(task["losses"])), None
    config.task = MaskTaskConfig(**task)
    return config


register_task(MaskTaskConfig, "coldframe.tasks.masks.task:MaskTask")
register_experiment("masks_small", masks_small)
register_experiment("masks_coco", masks_coco)
register_starter("masks", choose_masks, priority=-7)
