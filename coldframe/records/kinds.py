"""The kinds of label that a dataset can be read for, as `convert --task` names them."""

from collections.abc import Mapping

COUNTED = {
    "keypoints": "keypoints",
    "masks": "masks",
    "classes": "labels",
    "pixels": "labelled pixels",
    "boxes": "objects",
}
"""What a split of each kind counts in summary.json. Keypoints and masks count objects too."""
MEANINGS = {
    "keypoints": "keypoints",
    "masks": "a mask for each object",
    "classes": "classes of whole images",
    "pixels": "a class for each pixel",
    "boxes": "boxes",
}


def kind_of(counts: Mapping[str, int]) -> str | None:
    """The richest kind that a split holds. None for another, such as poses or a plugin's."""
    return next((kind for kind, key in COUNTED.items() if key in counts), None)
