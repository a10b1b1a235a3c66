"""`coldframe predict`: from the user's files to `predictions.json` and pictures."""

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
from coldframe.datasets.notes import some_of
from coldframe.drawing.sheet import png_bytes
from coldframe.engine import outputs
from coldframe.errors import ConfigError, did_you_mean
from coldframe.inference.inputs import (
    ExampleGroup,
    InputFile,
    distinct_ids,
    find_inputs,
    read_items,
)
from coldframe.inference.predictor import BATCH_SIZE, Prediction, Predictor
from coldframe.progress import progress
from coldframe.tasks.serving import SHOWN_FROM, ServingInputs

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

    def crops(self, item: ExampleGroup, predictor: Predictor) -> ExampleGroup:
        whole, detector = next(iter(item.examples)), self.detector
        image = whole["image"]
        given = detector.serving.accept(image) | {"is_stretched": whole.get("is_stretched")}
        detector.notes.see(given, item.name)
        [(prediction, _)] = detector.stream([(given, None)])
        found = detector.serving.result(prediction)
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
    threshold: float | None = field(default=None, kw_only=True)
    classes: list[str] | None = field(default=None, kw_only=True)
    faults: list[str] = field(default_factory=list)
    items: int = 0
    _picture_names: set[str] = field(default_factory=set)

    def run(self, inputs: list[str], index: list[str]) -> list[Entry]:
        """Writes the results of `inputs`. A task that searches looks among those of `index`."""
        serving = self.predictor.serving
        self._select = serving.selection(self.threshold, self.classes)
        if self.boxes and "box" not in serving.spec:
            raise ConfigError("--boxes_from is for a run that takes boxes, such as keypoints.")
        if index and not serving.searches:
            raise ConfigError("--index is for a run that finds neighbours, such as pose embedding.")
        found, indexed = (find_inputs(each, serving.suffixes, self.out) for each in (inputs, index))
        path = os.path.join(self.out, "predictions.json")
        outputs.check(path, outputs.is_predictions)
        if self.draws and "image" in serving.spec:  # Before the work, where names are known.
            taken: set[str] = set()
            for file in found:
                outputs.check(self._picture_path(file.name, taken), outputs.is_picture)
        entries = self._entries(found, self.draws)
        items = self.items
        index_entries = self._entries(indexed, draws=False) if index else None
        self.items = items
        pictures = serving.finish(entries, index_entries)
        lines = ",\n".join(json.dumps(entry, ensure_ascii=True) for entry in entries)
        files.write_atomically(path, f"[\n{lines}\n]\n")
        for stem, picture in pictures.items() if self.draws else ():
            outputs.write_png(os.path.join(self.out, f"{stem}.png"), png_bytes(picture))
        for predictor in [self.predictor, *([self.boxes.detector] if self.boxes else [])]:
            predictor.notes.log()
        return entries

    def _entries(self, inputs: list[InputFile], draws: bool) -> list[Entry]:
        predictor, serving = self.predictor, self.predictor.serving
        total = None if any(file.is_records for file in inputs) else len(inputs)
        items = read_items(predictor, inputs, self._fault)
        seen: list[tuple[int | str, str]] = []
        rows: list[tuple[int, Entry]] = []
        with progress("predicting", total) as update:
            results = predictor.stream(self._examples(items, seen), self.batch_size)
            for number, group in itertools.groupby(results, lambda result: result[1][0]):
                picture, (_, name) = None, seen[number]
                for raw, (_, given) in group:
                    prediction = self._select(raw)
                    head = {"file_name": name} | serving.origin(given, name)
                    rows += [(number, head | entry) for entry in serving.entries(prediction)]
                    picture = self._draw(given, prediction, picture) if draws else None
                if picture is not None:
                    path = self._picture_path(name, self._picture_names)
                    outputs.write_picture(path, Image.fromarray(picture))
                update(self.items)
        ids = distinct_ids(seen)
        if changed := [new for new, (old, _) in zip(ids, seen, strict=True) if new != old]:
            log.warning(
                f"{len(changed):,} inputs would share an image_id, so they go by their names: "
                f"{some_of(changed)}."
            )
        return [{"image_id": ids[number]} | entry for number, entry in rows]

    def _examples(
        self, items: Iterable[ExampleGroup], seen: list[tuple[int | str, str]]
    ) -> Iterator[tuple[ServingInputs, Any]]:
        """Each with its item's place in `seen`, which gains the id and name."""
        for item in items:
            self.items += 1
            seen.append((item.id, item.name))
            examples = (self.boxes.crops(item, self.predictor) if self.boxes else item).examples
            for given in examples:
                self.predictor.notes.see(given, item.name)
                yield given, (len(seen) - 1, given)

    def _draw(self, given: ServingInputs, prediction: Prediction, under: np.ndarray | None) -> Any:
        """Several examples of one image are drawn over each other."""
        if "image" not in given:
            return None
        if self.threshold is not None:
            prediction = prediction | {SHOWN_FROM: self.threshold}
        return self.predictor.task.draw(
            given if under is None else given | {"image": under}, prediction
        )

    def _picture_path(self, name: str, taken: set[str]) -> str:
        stem = re.sub(r"[^\w.-]+", "_", os.path.splitext(name)[0]).strip("._")[-120:] or "image"
        choices = (f"{stem}-{number}" if number > 1 else stem for number in itertools.count(1))
        stem = next(choice for choice in choices if choice.casefold() not in taken)
        taken.add(stem.casefold())
        return os.path.join(self.out, "pictures", f"{stem}.jpg")

    def _fault(self, message: str) -> None:
        self.faults.append(message)
        log.warning(message)
