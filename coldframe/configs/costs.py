"""Rough costs of training on images, from which a model and its size are chosen.

They are in the operations of a large matrix product that would take as long. Steps are not counted
from them: those follow the speed that training really has.
"""

from typing import NamedTuple

from coldframe.configs.models import Backbone

HEAD_PER_PIXEL = 90e3
"""For a small neck and head, forwards and backwards, with the loss and the input."""
FEWEST_EXAMPLES = 3000
"""A run that sees fewer gains more from further steps than from further pixels."""
FEATURE_SHARE = 0.45
"""Of the work, for filling the cache of a frozen backbone's features."""
FEWEST_VIEWS, MOST_VIEWS = 2, 8
MOST_CACHED_PIXELS = 5e8
"""Over all views, which keeps DINOv2's features to about 6 GB."""


class Job(NamedTuple):
    backbone: Backbone
    is_frozen: bool
    cached_views: int | None
    train_examples: int
    validation_examples: int
    work: float
    """What the time allows."""

    def affords(self, pixels: float) -> bool:
        """Whether an input of this many pixels leaves enough time to learn."""
        if self.cached_views:
            return self.views(pixels) >= self.cached_views
        passes = 1 if self.is_frozen else 3
        step = passes * self.backbone.operations(pixels) + HEAD_PER_PIXEL * pixels
        return FEWEST_EXAMPLES * step <= self.work

    def views(self, pixels: float) -> int:
        """How many of each image the cache can take. 0 where it would save nothing."""
        images = self.work / self.backbone.operations(pixels)
        room = min(FEATURE_SHARE * images, MOST_CACHED_PIXELS / pixels) - self.validation_examples
        views = int(min(room / max(self.train_examples, 1), MOST_VIEWS))
        is_worth_one = self.train_examples + self.validation_examples < min(
            0.7 * images, MOST_CACHED_PIXELS / pixels
        )
        return max(views, int(is_worth_one))
