import io

import numpy as np
from PIL import Image

import coldframe
from tests import tiny  # noqa: F401  It registers the tiny backbone.
from tests.support import box_record, write_records

TINY = {
    "task.init_checkpoint": None,
    "task.freeze_to_level": None,
    "task.model": {
        "input_size": [32, 48, 3],
        "min_level": 3,
        "max_level": 4,
        "backbone.type": "tiny",
        "decoder.fpn.num_filters": 8,
        "head": {"num_filters": 8, "max_distance": 4},
    },
    "trainer": {"train_steps": 4, "input_pictures": False},
}
TINY_DINO = {
    "task.init_checkpoint": None,
    "task.model": {
        "input_size": [32, 64, 3],
        "min_level": 3,
        "max_level": 4,
        "backbone.dinov2": {"width": 64, "blocks": [1], "pyramid.num_filters": 8},
        "decoder.fpn.num_filters": 8,
        "head": {"num_filters": 8, "max_distance": 4},
    },
    "trainer": {"train_steps": 4, "input_pictures": False},
}


def experiment(*overrides, name="detector_small"):
    tiny_model = TINY_DINO if name == "detector_dino" else TINY
    return coldframe.get_experiment(name, overrides=[tiny_model, *overrides])


def scenes(folder, size, side, *, counts=(1,), name="thing"):
    """Overrides that name an image of `size` for each count of square objects with this `side`."""
    Image.new("RGB", size[::-1]).save(buffer := io.BytesIO(), "JPEG")
    box = [0, 0, *np.divide(side, size)]
    image = {"image/encoded": buffer.getvalue(), "image/height": size[0], "image/width": size[1]}
    records = [
        box_record([box] * n, [1] * n, image | {"image/object/class/text": [name] * n}, seed)
        for seed, n in enumerate(counts)
    ]
    path = write_records(folder / "scenes.tfrecord", records)
    return f"task.train_data.input_path={path},task.validation_data.input_path={path}"
