import io

import numpy as np
from PIL import Image

import coldframe
from tests import tiny  # noqa: F401  It registers the tiny backbone.
from tests.support import example

TINY = {
    "task.init_checkpoint": None,
    "task.model": {
        "input_size": [32, 64, 3],
        "backbone.dinov2": {"width": 64, "blocks": [1], "pyramid.num_filters": 8},
        "decoder.fpn.num_filters": 8,
        "head": {"num_filters": 8, "low_level_num_filters": 4},
    },
    "trainer": {"train_steps": 4, "input_pictures": False},
}


def blocks(seed, size=(40, 60), values=(0, 1, 2)):
    """A label image of squares with a side of 10."""
    cells = np.random.default_rng(seed).choice(values, (size[0] // 10, size[1] // 10))
    return np.kron(cells, np.ones((10, 10), int)).astype(np.uint8)


def png(pixels):
    Image.fromarray(pixels).save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


def mask_folder(folder, count=6, size=(40, 60), values=(0, 128, 255)):
    """Each image shows its own mask."""
    for name in ("images", "masks"):
        (folder / name).mkdir(parents=True)
        for number in range(count):
            (folder / name / f"{number}.png").write_bytes(png(blocks(number, size, values)))
    return f"task.train_data.input_path={folder}"


def garden_record(labels, image=None, changes=None):
    image = np.dstack([labels * 40] * 3) if image is None else image
    features = {"image/encoded": png(image), "image/segmentation/class/encoded": png(labels)}
    size = {"image/height": image.shape[0], "image/width": image.shape[1]}
    return example(features | size | (changes or {}))


def experiment(*overrides):
    return coldframe.get_experiment("segmenter_small", overrides=[TINY, *overrides])
