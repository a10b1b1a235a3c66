"""MOTChallenge: a folder for each video, with `img1/`, `gt/gt.txt` and `seqinfo.ini`."""

import re
from collections.abc import Mapping
from pathlib import Path

from coldframe.datasets import Dataset, Source, register_dataset_format
from coldframe.datasets.annotations import Box, LabelledImage
from coldframe.datasets.clips.dataset import LabelledFrame, clip_dataset
from coldframe.datasets.image_search import images_under
from coldframe.datasets.parsing import values
from coldframe.datasets.parsing.mot_rows import mot_rows, sequence_settings
from coldframe.datasets.splits import split_named
from coldframe.errors import DataError

PEDESTRIAN = "pedestrian"
CLASSES = (
    *(PEDESTRIAN, "person on vehicle", "car", "bicycle", "motorbike", "non-motorised vehicle"),
    *("static person", "distractor", "occluder", "occluder on the ground", "full occluder"),
    *("reflection", "crowd"),
)
"""By id, from 1."""
LIKE_PEDESTRIANS = {CLASSES[id - 1] for id in (1, 2, 7, 8, 12, 13)}
DEFAULT_FRAME_RATE = 30.0

# MOT17 holds each video three times, beside the results of three detectors.
_DETECTOR = re.compile(r"-(DPM|FRCNN|SDP)$")


def find(source: Source) -> list[Path]:
    paths = source.files(".ini", ".txt")
    return [p for p in paths if p.name == "seqinfo.ini" or p.parts[-2:] == ("gt", "gt.txt")]


def read(source: Source, paths: list[Path]) -> Dataset:
    frames: list[LabelledFrame] = []
    seen: set[tuple[Path, str, str | None]] = set()
    categories: set[tuple[int | None, str]] = set()
    for folder in sorted({p.parent if p.suffix == ".ini" else p.parents[1] for p in paths}):
        truth, location = folder / "gt" / "gt.txt", _DETECTOR.sub("", folder.name)
        text = source.read_text(truth) if source.has(truth) else None
        if (folder.parent, location, text) in seen:
            source.note("Videos left out as copies of another", folder)
            continue
        seen.add((folder.parent, location, text))
        info = folder / "seqinfo.ini"
        settings = sequence_settings(source.read_text(info) if source.has(info) else "")
        images = _images(source, folder, settings.get("imdir", "img1"), truth)
        if text is None:
            source.notes.count("Videos without gt/gt.txt, kept as unannotated", folder.name)
        else:
            categories |= _add_boxes(source, truth, text, images)
        rate = _frame_rate(source, folder, settings)
        frames += [
            LabelledFrame(image, location, folder.name, text is not None, (number - 1) / rate)
            for number, image in sorted(images.items())
        ]
    return clip_dataset(source, frames, categories)


def _frame_rate(source: Source, folder: Path, settings: Mapping[str, str]) -> float:
    where = str(folder / "seqinfo.ini")
    rate = values.number(settings.get("framerate", 0), where, "frameRate")
    if rate > 0:
        return rate
    source.notes.count(f"Videos without frameRate, taken as {DEFAULT_FRAME_RATE:g}", folder.name)
    return DEFAULT_FRAME_RATE


def _images(source: Source, folder: Path, name: str, truth: Path) -> dict[int, LabelledImage]:
    """By frame number, which counts from 1."""
    place = source.images or folder / name
    if source.images and (place / folder.name).is_dir():
        place /= folder.name
    paths = images_under(source, place) if place.is_dir() else []
    if not paths:
        raise DataError(f"{place}: holds no frames. Put them there, as 000001.jpg and so on.")
    is_within = source.folder in folder.parents
    split = split_named(folder.parent.relative_to(source.folder)) if is_within else None
    images: dict[int, LabelledImage] = {}
    for path in paths:
        digits = re.search(r"\d+$", path.stem)
        if not digits or int(digits[0]) in images:
            raise DataError(f"{path}: has no frame number of its own. Name it as in 000001.jpg.")
        id = f"{folder.name}/{path.stem}"
        images[int(digits[0])] = LabelledImage([id], truth, split=split, source_id=id, path=path)
    if 0 in images:
        source.notes.count("Videos whose image 0 was taken as frame 1", folder.name)
        return {number + 1: image for number, image in images.items()}
    return images


def _add_boxes(
    source: Source, path: Path, text: str, images: Mapping[int, LabelledImage]
) -> set[tuple[int | None, str]]:
    """Gives the ids and names of the classes in use."""
    own = path.with_name("labels.txt")  # As CVAT exports it.
    has_own = source.has(own)
    names = [n.strip() for n in source.read_text(own).strip().split("\n")] if has_own else CLASSES
    used: set[tuple[int | None, str]] = set()
    for line, frame, _, (x, y, width, height), flag, stated in mot_rows(text, path):
        where, place = f"{path}:{line}", f":{line}"
        if stated != -1 and stated not in range(1, len(names) + 1):
            raise DataError(
                f"{where}: class {stated:g} is not among the {len(names)} known ones. List the "
                "names in labels.txt beside this file, one on each line, starting with class 1."
            )
        id, corners, counts = max(int(stated), 1), (x, y, x + width, y + height), flag != 0
        if frame not in images:
            if not source.skip_bad_images:
                raise DataError(
                    f"{where}: frame {frame} has no image. Frames count from 1. Restore the "
                    "image, or leave the row out with --skip_bad_images."
                )
            source.note("Boxes left out because their frame is missing", path, place)
            continue
        if not counts and not has_own:
            if names[id - 1] not in LIKE_PEDESTRIANS:
                source.note("Vehicles and occluders with flag 0, left out", path, place)
                continue
            id = 1
        if not counts:
            source.note("Boxes with flag 0, given weight 0 and never scored", path, place)
        used.add((id, names[id - 1]))
        # Results have a confidence where labels have the flag.
        images[frame].boxes.append(Box(names[id - 1], corners, place, not counts, score=flag))
    return used


register_dataset_format("mot", find, read, priority=10)
