import json

import numpy as np
from PIL import Image, ImageDraw

import coldframe
from tests.tasks.detector.samples import TINY_DINO

TINY = TINY_DINO | {"task.model.mask_head": {"level": 2, "num_filters": 8, "num_prototypes": 4}}


def triangles(folder, count=6):
    """A COCO folder with up to two white triangles on each image of 60 by 40."""
    folder.mkdir(parents=True, exist_ok=True)
    random, images, objects = np.random.default_rng(0), [], []
    for number in range(count):
        picture = Image.new("RGB", (60, 40))
        for kind in range(1, 1 + (number + 1) % 3):
            x, y = random.integers(2, 8, 2).tolist()
            x += 28 * (kind - 1)
            points = [x, y, x + 22, y, x, y + 28]
            ImageDraw.Draw(picture).polygon(points, "white")
            shape = {"bbox": [x, y, 22, 28], "segmentation": [points]}
            objects.append({"id": len(objects), "image_id": number, "category_id": kind, **shape})
        picture.save(folder / f"{number}.png")
        images.append({"id": number, "file_name": f"{number}.png", "height": 40, "width": 60})
    kinds = [{"id": 1, "name": "sail"}, {"id": 2, "name": "fin"}]
    document = {"images": images, "annotations": objects, "categories": kinds}
    (folder / "labels.json").write_text(json.dumps(document))
    return f"task.train_data.input_path={folder}"


def experiment(*overrides):
    return coldframe.get_experiment("masks_small", overrides=[TINY, *overrides])
