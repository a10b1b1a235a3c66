"""The stock backbones, necks and loaders of weights."""

from coldframe.configs.darknet import Darknet, YoloDecoder
from coldframe.configs.models import FPN, DilatedResNet, DINOv2, MobileNet, ResNet
from coldframe.registry import register_variant, register_weights

_BACKBONES, _NECKS = "coldframe.models.backbones", "coldframe.models.necks"

register_variant("backbone", "resnet", ResNet, f"{_BACKBONES}.resnet:build_resnet")
register_variant(
    "backbone", "dilated_resnet", DilatedResNet, f"{_BACKBONES}.resnet:build_dilated_resnet"
)
register_variant("backbone", "mobilenet", MobileNet, f"{_BACKBONES}.mobilenet:build_mobilenet")
register_variant("backbone", "darknet", Darknet, f"{_BACKBONES}.darknet:build_darknet")
register_variant("backbone", "dinov2", DINOv2, f"{_BACKBONES}.dinov2:build_dinov2")
register_variant("neck", "fpn", FPN, f"{_NECKS}.fpn:build_fpn")
register_variant("neck", "yolo_decoder", YoloDecoder, f"{_NECKS}.pan:build_yolo_neck")

_LOADERS = "coldframe.engine.weights.stock"
register_weights("timm", f"{_LOADERS}:read_timm", adapt=f"{_LOADERS}:adapt_to_timm")
register_weights("run", f"{_LOADERS}:read_run", adapt=f"{_LOADERS}:adapt_to_run")
register_weights("garden", f"{_LOADERS}:read_garden")
