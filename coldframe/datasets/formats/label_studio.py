"""Label Studio's JSON and JSON-MIN exports, in which coordinates are percentages."""

import functools
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from coldframe.datasets import Dataset, Source, register_dataset_format
from coldframe.datasets.annotations import LabelledImage
from coldframe.datasets.box_dataset import box_dataset
from coldframe.datasets.images import IMAGE_SUFFIXES
from coldframe.datasets.notes import some_of
from coldframe.datasets.parsing import values
from coldframe.datasets.parsing.foreign import RESULTS
from coldframe.datasets.parsing.json_files import Json, embedded_bytes, files_of, mapping, mappings
from coldframe.datasets.parsing.label_studio_regions import GEOMETRY, add_regions
from coldframe.datasets.splits import split_among, split_named
from coldframe.errors import DataError

_IMAGE_KEYS = ("image", "img", "image_url", "ocr", "$undefined$", "url")


class _Task(NamedTuple):
    file: Path
    place: str
    data: Json
    annotations: list[Json]
    """As the full export writes them."""
    has_predictions: bool = False

    @property
    def where(self) -> str:
        return f"{self.file}{self.place}"


def find(source: Source) -> list[Path]:
    return files_of(source, "label_studio")


def read(source: Source, paths: list[Path]) -> Dataset:
    source.note_unread("JSON files not read as Label Studio's", paths, ".json")
    # JSON-MIN, and the files of a target storage, repeat a task for each of its annotations.
    by_image: dict[tuple[Path, str, str | None], list[_Task]] = defaultdict(list)
    for path in paths:
        document = source.read_json(path)
        listed = document if isinstance(document, list) else [document]
        for index, entry in enumerate(mappings(listed, str(path), "tasks")):
            task = _task(source, entry, path, f", tasks[{index}]")
            split = split_among(task.data) or split_named(source.relative(path))
            by_image[path.parent, _image_name(task), split].append(task)
    images = []
    for (_, name, split), tasks in by_image.items():
        if image := _image(source, name, tasks):
            image.split = split
            images.append(image)
    if not images and any(task.has_predictions for tasks in by_image.values() for task in tasks):
        raise DataError(
            f"{paths[0]}: has predictions and no annotation, so it {RESULTS} In Label Studio, "
            "submit the tasks and export them again."
        )
    return box_dataset(source, images)


def _task(source: Source, entry: Json, path: Path, place: str) -> _Task:
    where = f"{path}{place}"
    if "result" in entry and isinstance(entry.get("task"), dict):
        return _Task(path, place, mapping(entry["task"].get("data"), where, "data"), [entry])
    if isinstance(entry.get("data"), dict):
        written = entry.get("annotations", entry.get("completions"))
        if written is None and (own := _prelabels(entry, where)):
            source.notes.add("These are coldframe's pre-annotations, which nobody has corrected.")
            written = own
        annotations = mappings(written, where, "annotations")
        return _Task(path, place, entry["data"], annotations, bool(entry.get("predictions")))
    controls = {name: value for name, value in entry.items() if isinstance(value, list)}
    result = [
        {**value, "from_name": name, "value": value}
        for name, listed in controls.items()
        for value in listed
        if isinstance(value, dict) and value.keys() & GEOMETRY
    ]
    is_annotated = result or [] in controls.values() or entry.get("annotation_id")
    return _Task(path, place, entry, [entry | {"result": result}] if is_annotated else [])


def _prelabels(entry: Json, where: str) -> list[Json]:
    """Those of `predict --write`. Label Studio's own exports always have annotations, if empty."""
    listed = mappings(entry.get("predictions"), where, "predictions")
    return [one for one in listed if str(one.get("model_version")).startswith("coldframe ")]


def _image_name(task: _Task) -> str:
    """The project's own config names the key, but an export does not hold the config."""
    texts = {key: value for key, value in task.data.items() if isinstance(value, str)}
    pictures = [key for key, value in texts.items() if _is_picture(value)]
    lists = (a["result"] for a in task.annotations if isinstance(a.get("result"), list))
    targets = {str(r.get("to_name")) for results in lists for r in results if isinstance(r, dict)}
    usual = [key for key in _IMAGE_KEYS if key in (pictures or texts)]
    keys = [key for key in pictures if key in targets] or usual[:1] or pictures
    if len(keys) != 1:
        raise DataError(
            f"{task.where}: its data ({some_of(list(task.data))}) must name one image, under the "
            'key "image". Video, and tasks of several images, are not read.'
        )
    return values.text(texts[keys[0]], task.where, keys[0])


def _is_picture(url: str) -> bool:
    parts = re.split(r"[?&]", unquote(url).lower())
    return url.startswith("data:image/") or any(p.strip().endswith(IMAGE_SUFFIXES) for p in parts)


def _image(source: Source, name: str, tasks: list[_Task]) -> LabelledImage | None:
    """With the annotation that is marked as ground truth, or else the newest."""
    annotations: list[tuple[tuple[bool, str, int], _Task, Json]] = []
    for task in tasks:
        for annotation in task.annotations:
            cancelled = annotation.get("was_cancelled", annotation.get("skipped"))
            if values.flag(cancelled, task.where, "was_cancelled"):
                source.note("Cancelled annotations left out", task.file, task.place)
            else:
                is_truth = values.flag(annotation.get("ground_truth"), task.where, "ground_truth")
                time = str(annotation.get("updated_at") or annotation.get("created_at") or "")
                annotations.append(((is_truth, time, len(annotations)), task, annotation))
    if not annotations:
        source.note("Tasks left out for having no annotation", task.file, task.place)
        return None
    if len(annotations) > 1:
        kind = "Images with several annotations, of which the ground truth or the newest was read"
        source.note(kind, task.file, task.place)
    _, task, annotation = max(annotations, key=lambda entry: entry[0])
    image = LabelledImage([name], task.file, in_fractions=True)
    if name.startswith("data:"):
        image.path = task.file.with_name(task.file.stem + re.sub(r"\W+", "_", task.place[:-1]))
        image.names = [image.path.name]
        image.embedded = functools.partial(embedded_bytes, name, task.where)
    results = mappings(annotation.get("result"), task.where, "result")
    add_regions(source, image, task.place, results)
    return image


register_dataset_format("label_studio", find, read, priority=-60)
