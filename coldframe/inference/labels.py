"""Hands the confident results to the writers that `--write` names, each in a folder of its own."""

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from PIL import Image

from coldframe import files, registry
from coldframe.console import log
from coldframe.engine.outputs import JPEG_QUALITY
from coldframe.errors import ConfigError, DataError
from coldframe.inference import sealed
from coldframe.inference.frames import free_stem
from coldframe.inference.inputs import ExampleGroup, InputFile
from coldframe.inference.results_file import Entry
from coldframe.inference.stream import Stages
from coldframe.inference.writers.base import Found, ModelFacts, Writer, writers

FRAMES = "frames"
"""The folder of the images that had no file: a labelling tool needs one."""
ROUNDING = 1e-6
"""Of the scores in entries."""


class Labels:
    """It refuses at once a writer that does not suit the model, or whose folder is in use."""

    def __init__(self, stages: Stages, out: str, names: Sequence[str]) -> None:
        predictor, self._out = stages.predictor, Path(out)
        if own := [name for name in predictor.serving.own_writers if name not in names]:
            if files.is_remote(out):
                log.warning(f"{out}: gets no {' or '.join(own)}, which need a local --out.")
            else:
                names = [*own, *names]
        self.names = list(dict.fromkeys(names))
        self._classes: dict[str, Any] = {name: registry.load(writers.get(name)) for name in names}
        self._least = stages.confident if predictor.is_detector and not stages.track else 0.0
        contract = predictor.serving.contract()
        for name, kind in self._classes.items():
            if not (predictor.serving.takes_rgb and contract.keys() & set(kind.takes)):
                raise ConfigError(
                    f"--write={name} is for a run that gives {' or '.join(kind.takes)} in images. "
                    "Leave it out."
                )
            if files.is_remote(out):
                raise ConfigError(f"{out}: --write needs a local --out. Copy the results later.")
            sealed.check(self._out / name)
        skeleton = contract.get("skeleton")
        kinds = {skeleton["category_id"]: skeleton["category_name"]} if skeleton else {}
        self._facts = ModelFacts(
            predictor.config.experiment or "model",
            kinds or predictor.class_names,
            skeleton,
            has_several=predictor.is_detector or bool(stages.boxes),
            contract=contract,
        )
        self._open: list[Writer] = []
        self._frames: Path | None = None
        self._unread: dict[str, None] = {}
        self._taken: set[str] = set()
        self._files: set[str] = set()

    @property
    def need_video(self) -> bool:
        return any(kind.needs_video for kind in self._classes.values())

    @contextlib.contextmanager
    def writing(self, inputs: Sequence[InputFile]) -> Iterator[None]:
        self._unread = {file.name: None for file in inputs if not file.is_records}
        self._files = {file.name for file in inputs if not (file.is_records or file.is_video)}
        with contextlib.ExitStack() as stack:
            is_wanted = any(kind.needs_images for kind in self._classes.values())
            if is_wanted and len(self._files) < len(inputs):
                self._frames = stack.enter_context(sealed.replacing(self._out / FRAMES))
            for name, kind in self._classes.items():
                folder = stack.enter_context(sealed.replacing(self._out / name))
                self._open.append(
                    stack.enter_context(contextlib.closing(kind(folder, self._facts)))
                )
            yield
            for writer in self._open:
                for name in self._unread:
                    writer.fail(name)
        if self._least and self._open:
            log.info(f"The labels hold the boxes that score {self._least:.3g} or more.")

    def add(
        self, item: ExampleGroup, entries: list[Entry], on_fault: Callable[[str], None]
    ) -> None:
        self._unread.pop(item.name, None)
        if not self._open:
            return
        objects = [entry for entry in entries if entry.get("score", 1) >= self._least - ROUNDING]
        if item.examples and "box" in item.examples[0]:
            boxes = (given["box"].tolist() for given in item.examples)
            sides = ({"bbox": [x, y, right - x, bottom - y]} for y, x, bottom, right in boxes)
            objects = [own | entry for own, entry in zip(sides, objects, strict=True)]
        objects = [entry for entry in objects if min(entry.get("bbox", [1] * 4)[2:]) > 0]
        height, width = item.image.shape[:2]
        found = Found(self._file_name(item), width, height, objects, item.frame)
        for writer in self._open:
            try:
                writer.add(found)
            except DataError as error:
                on_fault(str(error))

    def _file_name(self, item: ExampleGroup) -> str:
        """That of the user's image, or of the copy that is saved in `FRAMES`."""
        if item.frame and item.is_in_video_file:
            stem = item.frame.video.stem
            name = f"{stem}/{stem}_{item.frame.number:06d}.jpg"
        elif item.name in self._files or not self._frames:
            return item.name
        else:
            name = f"{free_stem(os.path.splitext(item.name)[0], self._taken)}.jpg"
        if self._frames:
            (self._frames / name).parent.mkdir(exist_ok=True)
            Image.fromarray(item.image).save(self._frames / name, quality=JPEG_QUALITY)
        return name
