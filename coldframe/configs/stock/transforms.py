"""The stock entries of `parser.transforms`."""

from coldframe.configs import transforms
from coldframe.registry import register_variant

for _name, _settings in {
    "horizontal_flip": transforms.FlipTransform,
    "vertical_flip": transforms.FlipTransform,
    "quarter_turns": transforms.TransformConfig,
    "rotation": transforms.Rotation,
    "scale": transforms.Scale,
    "crop": transforms.RandomCrop,
    "colour": transforms.Colour,
    "blur": transforms.Blur,
    "noise": transforms.Noise,
    "erasing": transforms.Erasing,
    "mosaic": transforms.MosaicTransform,
    "mixup": transforms.Mixup,
}.items():
    register_variant("transform", _name, _settings, f"coldframe.ops.transforms.stock:{_name}")
