"""Datasets in YOLO's layout, which coldframe and every peer read."""

import itertools
import json
from collections.abc import Iterable, Sequence
from pathlib import Path

from PIL import Image

PHOTO, GRID, PHOTO_QUALITY, PHOTOS = (4000, 3000), 6, 90, 12
Label = Sequence[float]
"""A class, and the centre and the size of its box as x before y, in shares of the image."""


def coco_folder(coco_tiny: Path, folder: Path, copies: int = 1) -> Path:
    """Copies keep a loader that holds its last images from holding all of them."""
    stored = json.loads((coco_tiny / "annotations/instances_train2017.json").read_text())
    index = {category["id"]: at for at, category in enumerate(stored["categories"])}
    for image in stored["images"]:
        own = [a for a in stored["annotations"] if a["image_id"] == image["id"]]
        width, height = image["width"], image["height"]
        labels = [
            (
                index[a["category_id"]],
                (x + w / 2) / width,
                (y + h / 2) / height,
                w / width,
                h / height,
            )
            for a in own
            if not a["iscrowd"]
            for x, y, w, h in [a["bbox"]]
        ]
        _add(folder, coco_tiny / "train2017" / image["file_name"], labels, copies)
    return _describe(folder, [category["name"] for category in stored["categories"]])


def photo_folder(coco_tiny: Path, folder: Path, copies: int = 1) -> Path:
    """Each is a grid of COCO's photographs: an enlarged one would be too cheap to decode."""
    sources = itertools.cycle(sorted(coco_tiny.glob("*2017/*.jpg")))
    width, height = (-(-side // GRID) for side in PHOTO)
    labels = [(0, (at + 0.5) / GRID, (at + 0.5) / GRID, 1 / GRID, 1 / GRID) for at in range(GRID)]
    folder.mkdir(parents=True)
    for number in range(PHOTOS):
        photo = Image.new("RGB", PHOTO)
        for row, column in itertools.product(range(GRID), repeat=2):
            tile = Image.open(next(sources)).convert("RGB").resize((width, height))
            photo.paste(tile, (column * width, row * height))
        photo.save(path := folder.with_name(f"{folder.name}{number}.jpg"), quality=PHOTO_QUALITY)
        _add(folder, path, labels, copies)
    return _describe(folder, ["tile"])


def _add(folder: Path, image: Path, labels: Iterable[Label], copies: int) -> None:
    text = "".join(f"{' '.join(map(str, label))}\n" for label in labels)
    for part in ("images", "labels"):
        (folder / "train" / part).mkdir(parents=True, exist_ok=True)
    for copy in range(copies):
        (folder / f"train/images/{copy}_{image.name}").symlink_to(image.resolve())
        (folder / f"train/labels/{copy}_{image.stem}.txt").write_text(text)


def _describe(folder: Path, names: list[str]) -> Path:
    settings = {"train": "train/images", "val": "train/images", "names": names}
    (folder / "data.yaml").write_text(json.dumps(settings))
    return folder
