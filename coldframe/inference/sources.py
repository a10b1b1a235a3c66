"""Turns the user's inputs into images and frames, in order."""

import importlib.util
import itertools
import math
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

from coldframe import files
from coldframe.console import log
from coldframe.datasets.notes import some_of
from coldframe.datasets.parsing.mot_rows import sequence_settings
from coldframe.datasets.parsing.values import optional_number
from coldframe.errors import ConfigError, DataError, missing_extra
from coldframe.inference import video as videos
from coldframe.inference.frames import Frame, Video, free_stem
from coldframe.inference.inputs import ExampleGroup, InputFile, find_inputs, read_items

if TYPE_CHECKING:
    from coldframe.inference.predictor import Predictor


class Inputs:
    """The images of a folder are a video's frames with `as_frames`, `fps` or `every`."""

    def __init__(
        self,
        predictor: "Predictor",
        patterns: Iterable[str],
        out: str = "",
        *,
        as_frames: bool = False,
        every: int = 1,
        fps: float | None = None,
    ) -> None:
        if every < 1 or not 0 < (1 if fps is None else fps) < math.inf:
            raise ConfigError("--every must be 1 or more, and --fps more than 0.")
        as_frames, serving = as_frames or every > 1 or bool(fps), predictor.serving
        if as_frames and not serving.takes_rgb:
            raise ConfigError("--every and --fps are for a run that takes images. Leave them out.")
        self._predictor, self._every = predictor, every
        kinds = videos.SUFFIXES * serving.takes_rgb
        found = _readable(find_inputs(patterns, serving.suffixes + kinds, out), kinds)
        taken: set[str] = set()
        self.files: list[InputFile] = []
        for folder, group in _by_folder(found, as_frames).items():
            stills = [file for file in group if not file.path.lower().endswith(kinds)]
            video = _folder_video(folder, fps, taken) if as_frames and stills else None
            numbers = {file.path: number for number, file in enumerate(stills)}
            for file in group:
                if file.is_records and as_frames:
                    raise ConfigError(f"{file.path}: holds records, which are no video's frames.")
                if (number := numbers.get(file.path)) is None:
                    stem = free_stem(os.path.splitext(file.name)[0], taken)
                    file = file._replace(frame=Frame(Video(file.name, stem, 0, True), 0, 0))
                elif video:
                    file = file._replace(frame=Frame(video, number, number / video.rate))
                self.files += [file] * (not file.frame or file.frame.number % every == 0)
        if fps and all(file.is_video for file in self.files):
            raise ConfigError("--fps is for folders of frames: a video has its own times.")

    @property
    def total(self) -> int | None:
        """Of the items, if that can be known."""
        counts = [
            math.ceil(videos.frame_count(file.path) / self._every) if file.is_video else 1
            for file in self.files
        ]
        return sum(counts) if all(counts) and not any(f.is_records for f in self.files) else None

    def read(self, on_fault: Callable[[str], None]) -> Iterator[ExampleGroup]:
        """What cannot be read goes to `on_fault`, and the rest is still given."""
        for is_video, group in itertools.groupby(self.files, lambda file: file.is_video):
            if not is_video:
                yield from read_items(self._predictor, group, on_fault)
                continue
            for file in group:
                try:
                    yield from self._frames(file)
                except DataError as error:
                    on_fault(str(error))

    def _frames(self, file: InputFile) -> Iterator[ExampleGroup]:
        assert file.frame
        for frame, pixels in videos.read_video(file.path, file.frame.video, self._every):
            given = self._predictor.serving.accept(pixels)
            yield ExampleGroup(f"{file.name}/{frame.number}", file.name, [given], pixels, frame)


def _readable(found: list[InputFile], kinds: tuple[str, ...]) -> list[InputFile]:
    """Without PyAV, videos that lie among images are passed over."""
    names = [file.name for file in found if file.path.lower().endswith(kinds)]
    if not names or importlib.util.find_spec("av"):
        return found
    error = missing_extra("video", "Video")
    if len(names) == len(found):
        raise error
    log.warning(f"{len(names):,} videos are left out: {some_of(names)}. {error}")
    return [file for file in found if not file.path.lower().endswith(kinds)]


def _by_folder(found: list[InputFile], as_frames: bool) -> dict[str, list[InputFile]]:
    groups = defaultdict(list)
    for file in found:
        groups[os.path.dirname(file.path) * as_frames].append(file)
    return groups


def _folder_video(folder: str, fps: float | None, taken: set[str]) -> Video:
    """MOTChallenge keeps its frames in NAME/img1, and their rate in NAME/seqinfo.ini."""
    parent, name = os.path.split(folder if files.is_remote(folder) else os.path.abspath(folder))
    info = os.path.join(parent, "seqinfo.ini")
    stated = sequence_settings(files.read_text(info, max_bytes=2**16) if files.exists(info) else "")
    if name == stated.get("imdir", "img1"):
        name, fps = os.path.basename(parent), fps or optional_number(stated.get("framerate"))
    return Video(name, free_stem(name, taken), fps if fps and fps > 0 else videos.USUAL_RATE, False)
