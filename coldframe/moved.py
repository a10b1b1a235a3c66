"""Keeps the import paths of earlier releases working."""

import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

_MODULES = """
configs > inference.bank: bank=config
configs > tasks.context: context=config
configs > configs.loading: garden_keys loader merge nodes scalars
configs > tasks.keypoints: keypoints=config
configs > tasks.pose: pose=config
configs > configs: recipes=stock
configs.recipes > tasks.context: context=recipes
configs.recipes > configs.stock: garden_keys inputs models optimization
configs.recipes > tasks.keypoints: keypoints=recipes
configs.recipes > tasks: laptop
configs.recipes > tasks.pose: pose=recipes
configs.recipes > tasks.retinanet: retinanet=recipes
configs.recipes > tasks.yolo: yolo=recipes yolo_garden_keys=garden_keys
configs > tasks.retinanet: retinanet=config
configs > tasks.yolo: yolo=config
dataloaders > tasks.yolo: anchor_fitting coco80 yolo=parser yolo_augment=augment
dataloaders > dataloaders.decoders: box_decoders=boxes clips objects sequences tfds
dataloaders > tasks.context: context=parser
dataloaders > tasks.keypoints: detected_boxes keypoint_decoder=decoder keypoints=parser
dataloaders > tasks.pose: feature_lists pose=parser pose_decoder=decoder pose_tables=tables
dataloaders > tasks.retinanet: retinanet=parser
datasets > datasets.parsing: arrays csv_columns values xml_files yolo_layout
datasets > datasets.poses: bvh joint_names pose_files=files pose_records=records
datasets > datasets.clips: clip_dataset=dataset clip_records=records
datasets > datasets.keypoints: keypoint_dataset=dataset skeletons
drawing > tasks.keypoints: keypoints=pictures
drawing > tasks.pose: poses=pictures
engine > inference: bank export predict_files=job predict_inputs=inputs predictor
engine.bank > inference.bank: build clips embedding memory sources
engine > engine.runs: checkpoints comparison locks metrics_file run_directory=directory sweep
engine.export > inference.export: exporter graphs int8 onnx samples saved_model tflite
engine > engine.weights: initial_weights=initial
engine > engine.optim: optimizer schedules sgd_torch=update_rules update_rules
engine > engine.callbacks: report reporting=screen
datasets > .: progress
engine > .: progress
engine > engine: scorer=score_keeper
evaluation > tasks.context: bank_statistics=statistics
evaluation > tasks.keypoints: keypoint_statistics=statistics keypoints=evaluator
evaluation > tasks.pose: pose_statistics=statistics retrieval
models > tasks.context: context=model
models > models.backbones: darknet mobilenet resnet
models > tasks.keypoints: deconv hourglass
models > models.necks: fpn yolo_neck=pan
models > models.pretrained: garden_checkpoint=garden
models > tasks.pose: pose_embedder=model
models > tasks.yolo: yolo=model
ops > tasks.retinanet: anchor_targets=targets anchors
ops > ops.augment: autoaugment letterbox mosaic
ops > ops.tuning: branches devices resampling winograd
ops > tasks.keypoints: colour_distortion crops heatmaps
ops > tasks.pose: embedding_losses=losses poses=geometry
ops > tasks.yolo: yolo_boxes=boxes yolo_dense=dense yolo_loss=losses yolo_targets=targets
tasks > tasks.retinanet: anchor_detection=task
tasks > tasks.keypoints: keypoint_pictures=pictures keypoint_serving=serving
tasks > tasks.pose: pose_serving=serving
"""
_NAMES = """
configs.darknet > configs.optimization: SGDTorch
configs.loading.loader > configs.loading.loader: checked=checked_copy
datasets > datasets.dataset: Item=DatasetItem
datasets.dataset > datasets.dataset: Item=DatasetItem
engine.optim.update_rules > engine.optim.update_rules: Moment=UpdateContext
engine.validation > engine.validation: Validator=ValidationPass
evaluation.box_scores > evaluation.box_scores: Objects=ImageTruth
evaluation.coco_json > evaluation.boxes: read_categories
inference.inputs > inference.inputs: Item=ExampleGroup
models.pretrained > models.pretrained.timm: adopt_convention is_pretrained load_pretrained locate
tasks.base > tasks.data: InputContext
tasks.base > tasks.serving: Given=ServingInputs Serving read_pixels
tasks.context > tasks.context.task: ContextServing ContextTask
tasks.context.config > configs.data: SequenceDecoderConfig
tasks.keypoints > tasks.keypoints.task: KeypointTask
tasks.pose > tasks.pose.task: PoseEmbeddingTask
tasks.resolution > tasks.retinanet.trimming: trim_input
tasks.retinanet > tasks.retinanet.task: RetinaNetTask
tasks.retinanet.targets > tasks.retinanet.targets: Objects=BoxLabels
tasks.retinanet.task > tasks.retinanet.task: AnchorDetectionTask=RetinaNetTask
tasks.serving > tasks.serving: Given=ServingInputs
tasks.yolo > tasks.yolo.task: YoloTask
tasks.yolo.augment > tasks.yolo.augment: Scene=LabelledCanvas
"""


def _read(table: str) -> dict[str, str]:
    """A row is `old place > new place: members`, a renamed member `old=new`, and the top `.`."""
    moves = {}
    for old, _, new, *members in map(str.split, table.replace(":", "").strip().splitlines()):
        for before, _, after in (member.partition("=") for member in members):
            home = "coldframe" if new == "." else f"coldframe.{new}"
            moves[f"coldframe.{old}.{before}"] = f"{home}.{after or before}"
    return moves


MODULES, NAMES = _read(_MODULES), _read(_NAMES)
_HOLDERS = {name.rpartition(".")[0] for name in NAMES}


class _Alias(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        sys.modules[self.name] = importlib.import_module(MODULES[self.name])


class _Forwarder(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        def forward(name: str) -> Any:
            home, _, new = NAMES.get(f"{self.name}.{name}", "").rpartition(".")
            if not home:
                raise AttributeError(f"module {self.name!r} has no attribute {name!r}")
            return getattr(importlib.import_module(home), new)

        vars(module)["__getattr__"] = forward
        super().exec_module(module)


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, _: Any = None) -> ModuleSpec | None:
        if name in MODULES:
            return ModuleSpec(name, _Alias(name, ""))
        spec = PathFinder.find_spec(name, path) if name in _HOLDERS else None
        if spec and type(spec.loader) is SourceFileLoader:
            spec.loader = _Forwarder(name, spec.loader.path)
        return spec


def install() -> None:
    sys.meta_path.insert(0, _Finder())
