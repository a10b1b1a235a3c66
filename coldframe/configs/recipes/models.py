"""The built-in backbones and necks."""

from coldframe.configs.models import FPN, MobileNet, ResNet
from coldframe.registry import register_variant

register_variant("backbone", "resnet", ResNet, "coldframe.models.resnet:build_resnet")
register_variant("backbone", "mobilenet", MobileNet, "coldframe.models.mobilenet:build_mobilenet")
register_variant("neck", "fpn", FPN, "coldframe.models.fpn:build_fpn")
