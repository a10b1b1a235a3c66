"""Derives the detector's `auto` settings from its data."""

import math
from typing import Any

from coldframe.configs.auto import AUTO, derive, is_auto, settled
from coldframe.tasks.box_sizing import SMALL, BoxSizing
from coldframe.tasks.data import TaskData
from coldframe.tasks.sizing import job_of

EASY_SIDE, USUAL_SIDE = 24, 288
"""In pixels, of the smaller objects and of an image."""
CELL, MOST_UNDER_A_CELL = 16, 0.3
"""With a larger share of objects under a cell of level 4, level 3 is needed whatever it costs."""
AMPLE_EXAMPLES = 10_000
"""Objects under two cells are worth level 3 too. But on cached features it makes a step three times
as long, so there the time must allow so many."""
USUAL_DETECTIONS, CANDIDATES_EACH = 100, 20


def size_detector(task: TaskData[Any]) -> None:
    config, sizing = task.config, BoxSizing(task)
    sizing.derive_parsers()
    if is_auto(config, key := "model.detection_generator.max_num_detections"):
        reason = (
            f"half as many again as the most crowded image has, and {USUAL_DETECTIONS} at least"
        )
        derive(config, key, max(math.ceil(1.5 * sizing.crowd), USUAL_DETECTIONS), reason)
    generator = config.model.detection_generator
    if generator.pre_nms_top_k == AUTO:
        generator.pre_nms_top_k = CANDIDATES_EACH * settled(generator.max_num_detections)
    sizing.derive_size(config.model.size_multiple, EASY_SIDE, USUAL_SIDE)
    if config.model.min_level == AUTO:
        _derive_level(task, sizing)


def _derive_level(task: TaskData[Any], sizing: BoxSizing) -> None:
    model = task.config.model
    coarse, small = (sizing.sizes.shares[sizing.sides < cells * CELL].sum() for cells in (1, 2))
    job = job_of(task)
    has_time = not job.cached_views or job.examples(math.prod(model.size)) >= AMPLE_EXAMPLES
    is_finer = coarse > MOST_UNDER_A_CELL or (small > SMALL and has_time)
    reason = f"{small:.0%} of the objects are under {2 * CELL} px and {coarse:.0%} under {CELL}"
    reason += ", but finer cells would take too long" * bool(small > SMALL and not is_finer)
    derive(task.config, "model.min_level", min(3 if is_finer else 4, model.max_level), reason)
