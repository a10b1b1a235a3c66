"""`coldframe predict`: from the user's files, through the stages, to the writers."""

import contextlib
import itertools
import json
import os
from collections.abc import Generator, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, field

import numpy as np

from coldframe import files
from coldframe.console import log
from coldframe.drawing.sheet import png_bytes
from coldframe.engine import outputs
from coldframe.errors import ConfigError
from coldframe.inference.inputs import ExampleGroup
from coldframe.inference.labels import Labels
from coldframe.inference.overlap import behind
from coldframe.inference.pictures import Pictures
from coldframe.inference.predictor import BATCH_SIZE, Predictor
from coldframe.inference.results_file import Entry, results_file
from coldframe.inference.sources import Inputs
from coldframe.inference.stream import BoxSource as BoxSource, Result, Stages, Tile
from coldframe.progress import progress
from coldframe.tasks.serving import Prediction

Done = tuple[Result, list[Entry]]


@dataclass
class Job:
    predictor: Predictor
    out: str
    batch_size: int = BATCH_SIZE
    draws: bool = True
    boxes: BoxSource | None = None
    _: KW_ONLY
    threshold: float | None = None
    classes: list[str] | None = None
    track: bool = False
    tile: Tile = None
    every: int = 1
    fps: float | None = None
    writers: Sequence[str] = ()
    faults: list[str] = field(default_factory=list)
    items: int = 0
    entries: int = 0
    written: Sequence[str] = ()
    """The forms that got a folder: `writers`, and any that the task adds."""
    pictures: str | None = field(default=None, init=False)
    """Where they are, if any were drawn."""
    drawn_from: float | None = field(default=None, init=False)
    """The lowest score of a box in them, where that is what chooses."""

    @property
    def path(self) -> str:
        return os.path.join(self.out, "predictions.json")

    def run(self, inputs: list[str], index: list[str]) -> list[Entry]:
        """`write`, and then all of the results at once."""
        self.write(inputs, index)
        return list(json.loads(files.read_bytes(self.path)))

    def write(self, inputs: list[str], index: list[str]) -> None:
        """Writes results as they come. A task that searches looks among those of `index`.

        Whatever ends it, the files hold the results so far, and are valid.
        """
        predictor, options = self.predictor, ("threshold", "classes", "boxes", "track", "tile")
        stages = Stages(predictor, self.batch_size, **{k: getattr(self, k) for k in options})
        if index and not predictor.serving.searches:
            raise ConfigError("--index is for a run that finds neighbours, such as pose embedding.")
        labels = Labels(stages, self.out, self.writers)
        self.written = labels.names
        as_frames = self.track or labels.need_video
        source = Inputs(
            predictor, inputs, self.out, as_frames=as_frames, every=self.every, fps=self.fps
        )
        indexed = Inputs(predictor, index, self.out) if index else None
        outputs.check(self.path, outputs.is_predictions)
        pictures = Pictures(stages, self.out, source.files if self.draws else [])

        with contextlib.ExitStack() as stack:
            results: Iterator[Done] = stack.enter_context(
                contextlib.closing(self._results(stages, source))
            )
            if predictor.serving.searches:
                results = iter(self._searched(list(results), stages, indexed))
            # Earlier results stay until there is something to take their place.
            first = list(itertools.islice(results, 1))
            add_entries = stack.enter_context(results_file(self.path))
            stack.callback(pictures.close)
            stack.enter_context(labels.writing(source.files))

            def write(done: Done) -> None:
                (item, predictions), entries = done
                add_entries(item, entries)
                pictures.add(item, predictions)
                labels.add(item, entries, self._fault)
                self.items, self.entries = self.items + 1, self.entries + len(entries)

            put = stack.enter_context(behind(write, self.batch_size))
            for done in itertools.chain(first, results):
                put(done)
        self.pictures = pictures.folder_drawn_in or self.pictures
        if predictor.is_detector and not self.track:
            self.drawn_from = stages.confident

    def _results(self, stages: Stages, source: Inputs) -> Generator[Done, None, None]:
        with progress("predicting", source.total) as update:
            for count, result in enumerate(stages.results(source.read(self._fault)), 1):
                update(count)
                yield result, list(self._entries(*result))

    def _entries(self, item: ExampleGroup, predictions: list[Prediction]) -> Iterator[Entry]:
        serving = self.predictor.serving
        for given, prediction in zip(item.examples, predictions, strict=True):
            head = item.origin | serving.origin(given, item.name)
            ids = np.ravel(prediction.get("track_ids", prediction.get("track_id") or []))
            for at, entry in enumerate(serving.entries(prediction)):
                yield head | entry | ({"track_id": int(ids[at])} if len(ids) else {})

    def _searched(self, done: list[Done], stages: Stages, index: Inputs | None) -> list[Done]:
        """A search needs all of its results at once."""
        among = [e for _, each in self._results(stages, index) for e in each] if index else None
        pictures = self.predictor.serving.finish([e for _, each in done for e in each], among)
        for stem, picture in pictures.items() if self.draws else ():
            self.pictures = os.path.join(self.out, f"{stem}.png")
            outputs.write_png(self.pictures, png_bytes(picture))
        return done

    def _fault(self, message: str) -> None:
        self.faults.append(message)
        log.warning(message)
