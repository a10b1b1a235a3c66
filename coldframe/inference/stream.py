"""The stages between the user's files and their results: tile, predict, merge, track and crop."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from coldframe.configs.detection import SMALLEST_TILE
from coldframe.errors import ConfigError, did_you_mean
from coldframe.evaluation.box_analysis import CONFIDENT
from coldframe.inference.inputs import ExampleGroup
from coldframe.inference.overlap import ahead
from coldframe.inference.tracker import Track, Tracker
from coldframe.tasks.serving import Prediction

if TYPE_CHECKING:
    from coldframe.inference.predictor import Predictor

Result = tuple[ExampleGroup, list[Prediction]]
"""With a prediction for each of the group's examples."""
Tile = int | Literal["auto"] | None
"""The longer side of a tile in pixels. None is the run's own, auto as it learnt, and 0 off."""
BOX_SCORE = 0.5


@dataclass
class BoxSource:
    """A detector whose confident boxes become the examples of a task that takes a `box`."""

    detector: "Predictor"
    min_score: float | None = None
    """None takes the detector's own threshold."""
    class_name: str | None = None
    """None takes "person" if the detector has such a class, and otherwise every class."""

    def __post_init__(self) -> None:
        names = list(self.detector.class_names.values())
        if not self.detector.is_detector:
            raise ConfigError("--boxes_from must name the run of a box detector.")
        if self.min_score is None:
            self.min_score = self.detector.threshold or BOX_SCORE
        if self.class_name is None and "person" in names:
            self.class_name = "person"
        if self.class_name not in (None, *names):
            hint = did_you_mean(str(self.class_name), names)
            raise ConfigError(f'The detector has no class "{self.class_name}".{hint}')


@dataclass
class Stages:
    """Refuses what does not suit the model. With `boxes`, tiles and tracks are its own."""

    predictor: "Predictor"
    batch_size: int
    _: KW_ONLY
    threshold: float | None = None
    classes: Sequence[str] | None = None
    boxes: BoxSource | None = None
    track: bool = False
    tile: Tile = None

    def __post_init__(self) -> None:
        self._select = self.predictor.serving.selection(self.threshold, self.classes)
        if self.boxes and "box" not in self.predictor.serving.spec:
            raise ConfigError("--boxes_from is for a run that takes boxes, such as keypoints.")
        finder = self.boxes.detector if self.boxes else self.predictor
        if self.track and not finder.is_detector:
            raise ConfigError(
                "--track is for a detector, or for a keypoint run with --boxes_from. Leave it out."
            )
        if self.tile and not finder.serving.takes_tiles:
            raise ConfigError(
                "--tile is for a detector of boxes or a segmenter, or for a keypoint run with "
                "--boxes_from. Leave it out."
            )
        if self.tile not in (None, 0, "auto") and not (
            isinstance(self.tile, int) and self.tile >= SMALLEST_TILE
        ):
            raise ConfigError(
                f"--tile is {self.tile}. Give auto, off or pixels from {SMALLEST_TILE}."
            )

    @property
    def confident(self) -> float:
        """The score from which a detection is drawn, is written as a label, and starts a track."""
        return self.predictor.threshold or CONFIDENT if self.threshold is None else self.threshold

    def results(self, items: Iterator[ExampleGroup]) -> Iterator[Result]:
        """One for each item, in their order."""
        items = ahead(items, self.batch_size)
        if boxes := self.boxes:
            names = [boxes.class_name] if boxes.class_name else None
            settings: Any = {"classes": names, "track": self.track, "tile": self.tile}
            stages = Stages(boxes.detector, self.batch_size, threshold=boxes.min_score, **settings)
            yield from self._crops(stages._results(_as_images(items, boxes.detector)))
        else:
            yield from self._results(items)
        for predictor in [self.predictor, *([boxes.detector] if boxes else [])]:
            predictor.notes.log()

    def _results(self, items: Iterator[ExampleGroup]) -> Iterator[Result]:
        results = self._predicted(items)
        select = (
            self.predictor.serving.selection(None, self.classes) if self.track else self._select
        )
        results = ((item, [*map(select, predictions)]) for item, predictions in results)
        return self._tracked(results) if self.track else results

    def _predicted(self, items: Iterator[ExampleGroup]) -> Iterator[Result]:
        predictor, tile = self.predictor, None if self.boxes else self.tile
        side = predictor.tile if tile in (None, "auto") else int(tile)
        side = side or (predictor.notes.usual_side if tile == "auto" else None)
        # By items, so that a run of them without examples is not held until a batch is full.
        while groups := list(itertools.islice(items, self.batch_size)):
            for item in groups:
                for given in item.examples:
                    predictor.notes.see(given, item.name, is_tiled=bool(side))
            examples = [given for item in groups for given in item.examples]
            found = predictor.predictions(examples, self.batch_size, side)
            for item in groups:
                yield item, list(itertools.islice(found, len(item.examples)))

    def _tracked(self, results: Iterator[Result]) -> Iterator[Result]:
        """Only the boxes that have a track stay. The next frame confirms the new ones."""

        def finished(item: ExampleGroup, found: Prediction, tracks: list[Track | None]) -> Result:
            ids = np.array([track.id if track else 0 for track in tracks], int)
            kept = np.flatnonzero(ids * (found["scores"] >= (self.threshold or 0)))
            return item, [self._only(found, kept) | {"track_ids": ids[kept]}]

        for _, frames in itertools.groupby(results, lambda r: r[0].frame and r[0].frame.video):
            tracker, waiting = Tracker(self.confident), []
            for item, [found] in frames:
                assert item.frame  # Tracking makes a frame of every input.
                found = self._only(found, np.arange(found["num_detections"]))
                rows = found["boxes"], found["scores"], found["classes"]
                waiting.append((item, found, tracker.update(*rows, item.frame.time)))
                if len(waiting) > 1:
                    yield finished(*waiting.pop(0))
            yield finished(*waiting.pop())

    def _only(self, found: Prediction, kept: np.ndarray) -> Prediction:
        rows = {name: found[name][kept] for name in self.predictor.serving.per_object}
        return found | rows | {"num_detections": np.int32(len(kept))}

    def _crops(self, detected: Iterator[Result]) -> Iterator[Result]:
        """An example for each box, which keeps the image and the track."""

        def cropped(item: ExampleGroup, found: Prediction) -> ExampleGroup:
            boxes, accept = found["boxes"][: found["num_detections"]], self.predictor.serving.accept
            examples = [accept({"image": item.image, "box": box}) for box in boxes]
            for given, id in zip(examples, found.get("track_ids", ()), strict=False):
                given["track_id"] = id
            return item._replace(examples=examples)

        for item, predictions in self._predicted(cropped(i, found) for i, [found] in detected):
            for given, prediction in zip(item.examples, predictions, strict=True):
                prediction |= {name: given[name] for name in given.keys() & {"track_id"}}
            yield item, predictions


def _as_images(items: Iterable[ExampleGroup], detector: "Predictor") -> Iterator[ExampleGroup]:
    for item in items:
        marks = {"is_stretched": item.examples[0].get("is_stretched")}
        yield item._replace(examples=[detector.serving.accept(item.image) | marks])
