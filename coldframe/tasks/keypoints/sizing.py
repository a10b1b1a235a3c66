"""Derives the size of a keypoint model's crops from its data."""

from typing import Any

import numpy as np

from coldframe.dataloaders.survey import sample_sizes
from coldframe.tasks.data import TaskData
from coldframe.tasks.sizing import derive_input_size

LARGEST_SIDE = 512
"""Of a square with as many pixels as a crop needs, however many it has."""


def derive_crop_size(task: TaskData[Any]) -> None:
    model = task.config.model
    sizes = sample_sizes(task.build_reader(task.config.train_data), "crop_box")
    is_frame = np.isclose(sizes.objects, sizes.images[sizes.image_of], atol=1).all(axis=1)
    crops = np.maximum(sizes.objects, 1) * np.where(is_frame, 1, model.margin or 1)[:, None]
    zooms = np.minimum(LARGEST_SIDE / np.sqrt(crops.prod(axis=1)), 1.0)
    aim = f"the crops keep {'all their pixels' if np.median(zooms) == 1 else 'their detail'}"
    derive_input_size(task, crops, zooms, model.size_multiple, aim)
