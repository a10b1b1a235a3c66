"""RetinaNet: a one-stage detector with a feature pyramid and the focal loss."""

from coldframe.configs.retinanet import RetinaNetTaskConfig
from coldframe.tasks.anchor_detection import AnchorDetectionTask


class RetinaNetTask(AnchorDetectionTask[RetinaNetTaskConfig]):
    """The detector on single images."""
