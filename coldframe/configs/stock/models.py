"""The stock backbones and necks."""

from coldframe.configs.darknet import Darknet, YoloDecoder
from coldframe.configs.models import FPN, MobileNet, ResNet
from coldframe.registry import register_variant

_BACKBONES, _NECKS = "coldframe.models.backbones", "coldframe.models.necks"

register_variant("backbone", "resnet", ResNet, f"{_BACKBONES}.resnet:build_resnet")
register_variant("backbone", "mobilenet", MobileNet, f"{_BACKBONES}.mobilenet:build_mobilenet")
register_variant("backbone", "darknet", Darknet, f"{_BACKBONES}.darknet:build_darknet")
register_variant("neck", "fpn", FPN, f"{_NECKS}.fpn:build_fpn")
register_variant("neck", "yolo_decoder", YoloDecoder, f"{_NECKS}.pan:build_yolo_neck")
