"""For the forms that hold each video whole."""

import itertools
import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from coldframe.inference.frames import Video
from coldframe.inference.writers.base import Found, Writer

Objects = list[dict[str, Any]]


class Kept(NamedTuple):
    number: int
    objects: Objects


class WholeVideoWriter(Writer):
    """Keeps a video's frames on disk until its last, and then calls `write_video`."""

    needs_images = False

    def start(self) -> None:
        self._spool = self.open()
        self._last: Found | None = None

    def write_video(self, video: Video, last: Found) -> None:
        """It may go through `frames()` as often as it needs."""
        raise NotImplementedError

    def frames(self) -> Iterator[Kept]:
        self._spool.seek(0)
        return itertools.starmap(Kept, map(json.loads, self._spool))

    def add(self, found: Found) -> None:
        assert found.frame
        if self._last and self._last.frame and self._last.frame.video != found.frame.video:
            self.end_video()
        self._last = found
        self._spool.write(json.dumps([found.frame.number, found.objects]) + "\n")

    def end_video(self) -> None:
        if self._last and self._last.frame:
            self.write_video(self._last.frame.video, self._last)
            self._spool.seek(0)
            self._spool.truncate()
            self._last = None

    def finish(self) -> None:
        self.end_video()
