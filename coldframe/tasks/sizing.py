"""Rules by which a model on images fits itself to the data, the devices and the time.

Work is counted in the operations of a large matrix product that would take as long.
"""

import math
import re
from typing import TYPE_CHECKING, Any

import numpy as np

from coldframe.configs import costs
from coldframe.configs.auto import AUTO, Means, derive, is_auto
from coldframe.configs.detection import ImageModelConfig
from coldframe.configs.experiment import TaskConfig
from coldframe.console import printable
from coldframe.dataloaders.reader import Reader
from coldframe.tasks import resolution

if TYPE_CHECKING:
    from coldframe.tasks.data import TaskData

SMALLEST_SIDE, LARGEST_SIDE = 192, 1024
"""Of a square with as many pixels as the input."""
_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_SIDES = re.compile(r"left.*|right.*|(counter|anti)?clockwise|[lr]", re.IGNORECASE)


def surveyed_reader(task: "TaskData[Any]") -> Reader:
    """Of the training data, or without any of the validation data."""
    splits = task.config.train_data, task.config.validation_data
    return task.build_reader(next(filter(resolution.is_present, splits), splits[0]))


def derive_flip(task: "TaskData[Any]", key: str) -> None:
    names = task.classes.names.values()
    if is_auto(task.config, key):
        sided = [name for name in names if any(map(_SIDES.fullmatch, _WORDS.findall(name)))]
        said = f'the class "{printable(sided[0])}"' if sided else "no class"
        derive(task.config, key, not sided, f"{said} names a side")


def derive_input_size(
    task: "TaskData[Any]", pictures: np.ndarray, zooms: np.ndarray | float, step: int, aim: str
) -> None:
    shape, reason = input_size_for(task, pictures, zooms, step, aim)
    derive(task.config, "model.input_size", [*shape, 3], reason)


def input_size_for(
    task: "TaskData[Any]", pictures: np.ndarray, zooms: np.ndarray | float, step: int, aim: str
) -> tuple[tuple[int, int], str]:
    """For [n, 2] sizes of `pictures`, which would best be scaled by `zooms`, so that `aim`."""
    best = np.median(np.sqrt(pictures.prod(axis=1)) * zooms)
    sides = range(SMALLEST_SIDE, LARGEST_SIDE + 1, 8)
    shapes = [shape_for(pictures, side, step) for side in sides]
    seen = [np.median(np.sqrt(pictures.prod(axis=1)) * scales(pictures, s)) for s in shapes]
    wanted = next((i for i, side in enumerate(seen) if side >= 0.97 * best), len(sides) - 1)
    job = job_of(task)
    chosen = max((i for i in range(wanted + 1) if job.affords(math.prod(shapes[i]))), default=0)
    shown = f"images are scaled by {np.median(scales(pictures, shapes[chosen])):.2f}"
    if chosen < wanted and shapes[chosen] != shapes[wanted]:
        reason = f"the most that {task.means} allow. At {list(shapes[wanted])}, {aim}. Here {shown}"
    elif wanted == len(sides) - 1:
        reason = f"the largest that auto takes; {shown}"
    else:
        reason = f"{shown}, so that {aim}"
    return shapes[chosen], reason


def whether_to_freeze(config: TaskConfig, means: Means) -> tuple[bool, str]:
    if not config.init_checkpoint:
        return False, "the backbone has no weights to keep"
    if means.has_accelerator:
        return False, "an accelerator has the time to fine-tune it"
    return True, "fine-tuning it would take a CPU too long"


def views_to_cache(task: "TaskData[Any]") -> tuple[int | None, str]:
    """Once the input size is known."""
    config = task.config
    if not (config.freeze_backbone and isinstance(config.model, ImageModelConfig)):
        return None, "no backbone is frozen"
    if views := job_of(task).views(math.prod(config.model.size)):
        return views, f"their features are a fair share of {task.means}"
    return None, f"the features of every image do not fit in {task.means}"


def shape_for(pictures: np.ndarray, side: float, step: int) -> tuple[int, int]:
    """The input of at most `side` squared pixels in which `pictures` are largest on average."""
    heights = np.arange(step, 4 * side + step, step)
    shapes = [(int(h), max(int(side**2 / h // step) * step, step)) for h in heights]
    shapes = [shape for shape in shapes if np.prod(shape) <= max(side, step) ** 2]
    best = max(shapes, key=lambda shape: np.log(scales(pictures, shape)).mean())
    # Of the side that nothing fills, only as much as is needed.
    filled = (pictures * scales(pictures, best)[:, None]).round().max(axis=0)
    height, width = (np.ceil(filled / step).astype(int) * step).tolist()
    return height, width


def scales(pictures: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """[n]: the factor by which each fits the input."""
    return np.asarray(np.min(np.array(shape) / pictures, axis=1))


def job_of(task: "TaskData[Any]") -> costs.Job:
    config = task.config
    train, validation = (
        task.epoch_size(data) if resolution.is_present(data) else data.num_examples or 0
        for data in (config.train_data, config.validation_data)
    )
    views = config.cached_views if config.freeze_backbone else None
    cached = (
        None
        if views is None
        else costs.views_wanted(config.model, train)
        if views == AUTO
        else views
    )
    learning = costs.PASSES_UPPER if config.freeze_to_level else costs.PASSES_WHOLE
    passes = 1 if config.freeze_backbone else learning
    return costs.Job(config.model, passes, cached, train, validation, task.means.work)
