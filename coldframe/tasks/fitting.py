"""How an image becomes a model's input, in words for those who copy it outside TensorFlow."""

from collections.abc import Mapping
from typing import Any

INTERPOLATIONS = {
    "bilinear": "bilinear with half-pixel centres and no antialiasing, as OpenCV's INTER_LINEAR; "
    "not Pillow's resize, which antialiases",
    "antialiased": "bilinear with half-pixel centres and antialiasing, as Pillow's BILINEAR",
    "area": "the mean over the area that each new pixel covers, as OpenCV's INTER_AREA; but along "
    "an axis that grows, bilinear with half-pixel centres",
}
_PLACES = {
    "top_left": (
        "Resize by the one factor that just fits `size`, rounding each side to whole pixels.",
        "Fill up to `size` with `padding`, below and to the right.",
    ),
    "centre": (
        "Count the rows or columns that the image lacks to have the shape of `size`, rounding "
        "down. Add half of them, rounded down, on either side in `padding`. If `odd_pixel` is "
        "there and true, one that is left over goes below or to the right.",
        "Resize to `size`.",
    ),
    "middle": (
        "Cut out the middle square whose side is `share` of the shorter side, rounding down.",
        "Resize to `size`.",
    ),
    "stretch": ("Resize to `size`.",),
}


def steps(fit: Mapping[str, Any]) -> list[str]:
    """For a detector's `fit`."""
    back = "Divide boxes by each axis's own scale, take off the padding before, and clip them."
    return [*pixel_steps(fit), back]


def pixel_steps(fit: Mapping[str, Any]) -> list[str]:
    interpolation = INTERPOLATIONS.get(fit.get("interpolation", ""))
    return [
        "Decode to RGB, and turn the image as its EXIF orientation says.",
        *_PLACES.get(fit["place"], ()),
        *([f"That resizing is {interpolation}."] if interpolation else []),
        "Round to the nearest uint8.",
    ]
