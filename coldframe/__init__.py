"""Config-driven vision experiments on TensorFlow and Keras 3.

    config = coldframe.get_experiment("retinanet_small", config_files=["cells/data.yaml"])
    coldframe.run(config, model_dir="runs/cells")

The names listed here are the public interface. Each is imported on first use, so reading a config
does not load TensorFlow.
"""

import importlib
from typing import TYPE_CHECKING, Any

from coldframe.onednn import prefer_onednn

if TYPE_CHECKING:
    from coldframe.configs.base import Config, OneOf, setting
    from coldframe.configs.data import DataConfig, ParserConfig
    from coldframe.configs.detection import ImageModelConfig
    from coldframe.configs.experiment import (
        ExperimentConfig,
        ModelConfig,
        RuntimeConfig,
        TaskConfig,
        TrainerConfig,
    )
    from coldframe.configs.loader import get_experiment
    from coldframe.configs.skeleton import Skeleton
    from coldframe.dataloaders.box_decoders import LabelMapDecoder, SimpleDecoder
    from coldframe.dataloaders.context import ContextParser, pad_context
    from coldframe.dataloaders.decoder import Decoder
    from coldframe.dataloaders.keypoint_decoder import KeypointDecoder
    from coldframe.dataloaders.keypoints import KeypointParser
    from coldframe.dataloaders.parser import Parser
    from coldframe.dataloaders.pose import PoseParser
    from coldframe.dataloaders.pose_decoder import PoseDecoder
    from coldframe.dataloaders.pose_tables import read_denormalized_pose_tables, read_pose_tables
    from coldframe.dataloaders.reader import Reader
    from coldframe.dataloaders.retinanet import RetinaNetParser
    from coldframe.dataloaders.sequences import SequenceDecoder
    from coldframe.dataloaders.yolo import YoloParser
    from coldframe.datasets import convert, register_dataset_format
    from coldframe.engine.evaluate import evaluate
    from coldframe.engine.export.exporter import export
    from coldframe.engine.predictor import load
    from coldframe.engine.run import run
    from coldframe.errors import ConfigError, DataError, UserError
    from coldframe.ops.padding import pad_max_instances
    from coldframe.records.pose_profiles import KeypointProfile, register_keypoint_profile
    from coldframe.registry import (
        register_experiment,
        register_file_type,
        register_task,
        register_tfds_decoder,
        register_variant,
    )
    from coldframe.tasks.base import Loss, Task, get_task

_HOMES = {
    "configs.base": "Config OneOf setting",
    "configs.data": "DataConfig ParserConfig",
    "configs.detection": "ImageModelConfig",
    "configs.experiment": "ExperimentConfig ModelConfig RuntimeConfig TaskConfig TrainerConfig",
    "configs.loader": "get_experiment",
    "configs.skeleton": "Skeleton",
    "dataloaders.box_decoders": "LabelMapDecoder SimpleDecoder",
    "dataloaders.context": "ContextParser pad_context",
    "dataloaders.decoder": "Decoder",
    "dataloaders.keypoint_decoder": "KeypointDecoder",
    "dataloaders.keypoints": "KeypointParser",
    "dataloaders.parser": "Parser",
    "dataloaders.pose": "PoseParser",
    "dataloaders.pose_decoder": "PoseDecoder",
    "dataloaders.pose_tables": "read_denormalized_pose_tables read_pose_tables",
    "dataloaders.reader": "Reader",
    "dataloaders.retinanet": "RetinaNetParser",
    "dataloaders.sequences": "SequenceDecoder",
    "dataloaders.yolo": "YoloParser",
    "datasets": "convert register_dataset_format",
    "engine.evaluate": "evaluate",
    "engine.export.exporter": "export",
    "engine.predictor": "load",
    "engine.run": "run",
    "errors": "ConfigError DataError UserError",
    "ops.padding": "pad_max_instances",
    "records.pose_profiles": "KeypointProfile register_keypoint_profile",
    "registry": "register_experiment register_file_type register_task register_tfds_decoder "
    "register_variant",
    "tasks.base": "Loss Task get_task",
}
_HOME_OF = {name: module for module, names in _HOMES.items() for name in names.split()}
__all__ = sorted(_HOME_OF)

prefer_onednn()


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module 'coldframe' has no attribute {name!r}")
    return getattr(importlib.import_module(f"coldframe.{_HOME_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
