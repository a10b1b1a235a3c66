# The public interface. lazy_loader reads this file, and imports each name on first use.
from .configs.auto import Means as Means
from .configs.base import Config as Config, OneOf as OneOf, setting as setting
from .configs.data import DataConfig as DataConfig, ParserConfig as ParserConfig
from .configs.detection import ImageModelConfig as ImageModelConfig
from .configs.experiment import (
    ExperimentConfig as ExperimentConfig,
    ModelConfig as ModelConfig,
    RuntimeConfig as RuntimeConfig,
    TaskConfig as TaskConfig,
    TrainerConfig as TrainerConfig,
)
from .configs.loading.loader import get_experiment as get_experiment
from .configs.optimization import ParameterGroup as ParameterGroup
from .configs.signatures import register_callback as register_callback
from .configs.skeleton import Skeleton as Skeleton
from .configs.starters import (
    Choice as Choice,
    DatasetFacts as DatasetFacts,
    register_starter as register_starter,
)
from .configs.transforms import register_transform as register_transform
from .dataloaders.decoder import Decoder as Decoder
from .dataloaders.decoders.boxes import (
    LabelMapDecoder as LabelMapDecoder,
    SimpleDecoder as SimpleDecoder,
)
from .dataloaders.decoders.sequences import SequenceDecoder as SequenceDecoder
from .dataloaders.parser import Parser as Parser
from .dataloaders.reader import Reader as Reader
from .dataloaders.transforms import Transforms as Transforms
from .datasets import convert as convert, register_dataset_format as register_dataset_format
from .engine.callbacks.base import Callback as Callback, RunState as RunState
from .engine.run import run as run
from .errors import ConfigError as ConfigError, DataError as DataError, UserError as UserError
from .evaluation.base import Evaluator as Evaluator, Resampling as Resampling, Scores as Scores
from .inference.evaluate import evaluate as evaluate
from .inference.export.exporter import export as export
from .inference.predictor import load as load
from .inference.result import Result as Result
from .inference.writers.base import Writer as Writer, register_writer as register_writer
from .models.weights import named_weights as named_weights
from .ops.affine import Affine as Affine
from .ops.images import normalise as normalise
from .ops.padding import pad_max_instances as pad_max_instances
from .ops.transforms.sample import Sample as Sample
from .ops.tuning.devices import index_type as index_type
from .own_data import train as train
from .records.pixels import Normalisation as Normalisation
from .records.pose_profiles import (
    KeypointProfile as KeypointProfile,
    register_keypoint_profile as register_keypoint_profile,
)
from .registry import (
    register_experiment as register_experiment,
    register_file_type as register_file_type,
    register_model as register_model,
    register_task as register_task,
    register_tfds_decoder as register_tfds_decoder,
    register_variant as register_variant,
    register_weights as register_weights,
)
from .tasks.base import Loss as Loss, Task as Task, get_task as get_task
from .tasks.context.parser import ContextParser as ContextParser, pad_context as pad_context
from .tasks.detector.parser import DetectorParser as DetectorParser
from .tasks.detr.parser import DetrParser as DetrParser
from .tasks.keypoints.decoder import KeypointDecoder as KeypointDecoder
from .tasks.keypoints.parser import KeypointParser as KeypointParser
from .tasks.pose.decoder import PoseDecoder as PoseDecoder
from .tasks.pose.parser import PoseParser as PoseParser
from .tasks.pose.tables import (
    read_denormalized_pose_tables as read_denormalized_pose_tables,
    read_pose_tables as read_pose_tables,
)
from .tasks.retinanet.parser import RetinaNetParser as RetinaNetParser
from .tasks.serving import Serving as Serving
from .tasks.yolo.parser import YoloParser as YoloParser
