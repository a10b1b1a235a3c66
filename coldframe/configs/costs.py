"""Rough costs of training on images, from which a model and its size are chosen.

They are in the operations of a large matrix product that would take as long. Steps are not counted
from them: those follow the speed that training really has.
"""

import math
from typing import NamedTuple

from coldframe.configs.detection import ImageModelConfig

FEWEST_CACHED = 1000
"""A head soon learns fewer views than this by heart."""
FEATURE_SHARE = 0.55
"""Of the work, for filling the cache of a frozen backbone's features."""
FEWEST_VIEWS = 2
MOST_CACHED_PIXELS = 5e8
"""Over all views, which keeps DINOv2's features to about 6 GB."""
PASSES_WHOLE, PASSES_UPPER = 3.0, 2.2
"""A step's cost in forward passes, if all of a backbone learns, or all but its first levels."""


class Job(NamedTuple):
    model: ImageModelConfig
    passes: float
    """Through the backbone in a step, if nothing is cached."""
    cached_views: int | None
    train_examples: int
    validation_examples: int
    work: float
    """What the time allows."""

    def affords(self, pixels: float) -> bool:
        """Whether an input of this many pixels leaves enough time to learn."""
        has_views = not self.cached_views or self.views(pixels) >= self.cached_views
        return has_views and self.examples(pixels) >= self.model.fewest_examples

    def examples(self, pixels: float) -> float:
        """How many the steps can take."""
        head = self.model.head_operations(pixels)
        if self.cached_views:
            return (1 - FEATURE_SHARE) * self.work / head
        return self.work / (head + self.passes * self.model.backbone.operations(pixels))

    def views(self, pixels: float) -> int:
        """How many of each image the cache can take. 0 where it would save nothing."""
        images = self.work / self.model.backbone.operations(pixels)
        room = min(FEATURE_SHARE * images, MOST_CACHED_PIXELS / pixels) - self.validation_examples
        views = int(min(room / max(self.train_examples, 1), self.model.useful_views[1]))
        is_worth_one = self.train_examples + self.validation_examples < min(
            0.7 * images, MOST_CACHED_PIXELS / pixels
        )
        return max(views, int(is_worth_one))


def views_wanted(model: ImageModelConfig, examples: int) -> int:
    """Of each image, before any time goes to a larger input."""
    return min(
        max(math.ceil(FEWEST_CACHED / max(examples, 1)), FEWEST_VIEWS), model.useful_views[0]
    )
