"""Draws results: a picture for each image, and a video for each video."""

import os
from collections.abc import Sequence

from PIL import Image

from coldframe import files
from coldframe.engine import outputs
from coldframe.inference import video as videos
from coldframe.inference.frames import Video, free_stem
from coldframe.inference.inputs import ExampleGroup, InputFile
from coldframe.inference.stream import Stages
from coldframe.tasks.serving import SHOWN_FROM, Prediction


class Pictures:
    """Of `inputs`, if there are any. It refuses at once if a file of the user's is in the way."""

    def __init__(self, stages: Stages, out: str, inputs: Sequence[InputFile]) -> None:
        self._task, self._folder = stages.predictor.task, os.path.join(out, "pictures")
        self._shown_from = 0.0 if stages.track else stages.confident
        self._draws = bool(inputs) and "image" in stages.predictor.serving.spec
        self.folder_drawn_in: str | None = None
        self._taken: set[str] = set()
        self._open: tuple[Video, files.Staged, videos.VideoWriter] | None = None
        for video in {file.frame.video for file in inputs if file.frame}:
            videos.pyav()
            outputs.check(self._video_path(video), videos.is_drawn)
        for name in [file.name for file in inputs if self._draws and not file.frame]:
            outputs.check(self._picture_path(name), outputs.is_picture)
        self._taken.clear()

    def add(self, item: ExampleGroup, predictions: list[Prediction]) -> None:
        """Several examples of one image are drawn over each other."""
        if not self._draws or not (predictions or item.frame):
            return
        picture = item.image
        for given, prediction in zip(item.examples, predictions, strict=True):
            shown = prediction | {SHOWN_FROM: self._shown_from}
            picture = self._task.draw(given | {"image": picture}, shown)
        if picture is None:  # The task draws nothing.
            return None
        self.folder_drawn_in = self._folder
        if not item.frame:
            return outputs.write_picture(self._picture_path(item.name), Image.fromarray(picture))
        if not self._open or self._open[0] != item.frame.video:
            self.close()
            partial = files.Staged(self._video_path(video := item.frame.video))
            self._open = video, partial, videos.VideoWriter(partial.path, video.rate)
        self._open[2].add(picture, item.frame.time)

    def close(self) -> None:
        if self._open:
            (_, partial, writer), self._open = self._open, None
            writer.close()
            partial.publish()

    def _video_path(self, video: Video) -> str:
        return os.path.join(self._folder, f"{video.stem}.mp4")

    def _picture_path(self, name: str) -> str:
        return os.path.join(
            self._folder, f"{free_stem(os.path.splitext(name)[0], self._taken)}.jpg"
        )
