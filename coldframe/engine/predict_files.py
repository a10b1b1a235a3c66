"""`coldframe predict`: from the user's files to `predictions.json` and pictures."""

import io
import itertools
import json
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from PIL import Image

from coldframe import files
from coldframe.console import log
from coldframe.drawing.sheet import png_bytes
from coldframe.engine.predict_inputs import Item, find_inputs, read_items
from coldframe.engine.predictor import BATCH_SIZE, Prediction, Predictor
from coldframe.engine.progress import progress
from coldframe.errors import ConfigError, did_you_mean
from coldframe.tasks.base import Given

Entry = dict[str, Any]


@dataclass
class BoxSource:
    """A detector whose confident boxes become the examples of a task that takes a `box`."""

    detector: Predictor
    min_score: float = 0.5
    class_name: str | None = None
    """None takes "person" if the detector has such a class, and otherwise every class."""

    def __post_init__(self) -> None:
        names = list(self.detector.class_names.values())
        if "boxes" not in self.detector.serving.contract():
            raise ConfigError("--boxes_from must name the run of a box detector.")
        if self.class_name is None and "person" in names:
            self.class_name = "person"
        if self.class_name not in (None, *names):
            hint = did_you_mean(str(self.class_name), names)
            raise ConfigError(f'The detector has no class "{self.class_name}".{hint}')

    def crops(self, item: Item, predictor: Predictor) -> Item:
        image = next(iter(item.examples))["image"]
        found = self.detector.predict(image)[0]
        rows = zip(found["boxes"], found["scores"], found["class_names"], strict=True)
        boxes = [
            b for b, s, name in rows if s >= self.min_score and self.class_name in (None, name)
        ]
        examples = [predictor.serving.accept({"image": image, "box": box}) for box in boxes]
        return item._replace(examples=examples)


@dataclass
class Job:
    predictor: Predictor
    out: str
    batch_size: int = BATCH_SIZE
    draws: bool = True
    boxes: BoxSource | None = None
    faults: list[str] = field(default_factory=list)
    items: int = 0
    _picture_names: set[str] = field(default_factory=set)

    def run(self, inputs: list[str], index: list[str]) -> list[Entry]:
        """Writes the results of `inputs`. A task that searches looks among those of `index`."""
        serving = self.predictor.serving
        if self.boxes and "box" not in serving.spec:
            raise ConfigError("--boxes_from is for a run that takes boxes, such as keypoints.")
        entries = self._entries(inputs, self.draws)
        items = self.items
        index_entries = self._entries(index, draws=False) if index else None
        self.items = items
        for stem, picture in serving.finish(entries, index_entries).items():
            files.write_atomically(os.path.join(self.out, f"{stem}.png"), png_bytes(picture))
        lines = ",\n".join(json.dumps(entry, ensure_ascii=True) for entry in entries)
        files.write_atomically(os.path.join(self.out, "predictions.json"), f"[\n{lines}\n]\n")
        return entries

    def _entries(self, patterns: list[str], draws: bool) -> list[Entry]:
        predictor = self.predictor
        inputs = find_inputs(patterns, predictor.serving.suffixes, self.out)
        total = None if any(file.is_records for file in inputs) else len(inputs)
        items = read_items(predictor, inputs, self._fault)
        entries = []
        with progress("predicting", total) as update:
            results = predictor.stream(self._examples(items), self.batch_size)
            for _, group in itertools.groupby(results, lambda result: result[1][0]):
                picture, name = None, ""
                for prediction, (_, id, name, given) in group:
                    head = {"image_id": id, "file_name": name} | given.get("origin", {})
                    entries += [head | entry for entry in predictor.serving.entries(prediction)]
                    picture = self._draw(given, prediction, picture) if draws else None
                if picture is not None:
                    self._write_picture(name, picture)
                update(self.items)
        return entries

    def _examples(self, items: Iterable[Item]) -> Iterator[tuple[Given, Any]]:
        for item in items:
            self.items += 1
            examples = (self.boxes.crops(item, self.predictor) if self.boxes else item).examples
            for given in examples:
                yield given, (self.items, item.id, item.name, given)

    def _draw(self, given: Given, prediction: Prediction, under: np.ndarray | None) -> Any:
        """Several examples of one image are drawn over each other."""
        if "image" not in given:
            return None
        return self.predictor.task.draw(
            given if under is None else given | {"image": under}, prediction
        )

    def _write_picture(self, name: str, picture: np.ndarray) -> None:
        stem = re.sub(r"[^\w.-]+", "_", os.path.splitext(name)[0]).strip("._")[-120:] or "image"
        choices = (f"{stem}-{number}" if number > 1 else stem for number in itertools.count(1))
        stem = next(choice for choice in choices if choice.casefold() not in self._picture_names)
        self._picture_names.add(stem.casefold())
        buffer = io.BytesIO()
        Image.fromarray(picture).save(buffer, "JPEG", quality=92)
        files.write_atomically(os.path.join(self.out, "pictures", f"{stem}.jpg"), buffer.getvalue())

    def _fault(self, message: str) -> None:
        self.faults.append(message)
        log.warning(message)
