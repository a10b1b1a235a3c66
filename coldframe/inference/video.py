"""Reads and writes video files, through PyAV."""

import contextlib
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import numpy as np

from coldframe import files
from coldframe.console import log
from coldframe.engine.outputs import MARK
from coldframe.errors import DataError, UserError, missing_extra
from coldframe.inference.frames import Frame, Video

_KINDS = "mp4 mov avi mkv webm m4v mpg mpeg wmv mts flv"
SUFFIXES = tuple(f".{kind}" for kind in _KINDS.split())
USUAL_RATE = 30.0
TICK = Fraction(1, 90_000)
"""The unit of the times that are written, in seconds."""
CUT_SECONDS = 0.5
"""A video that ends so much sooner than it says has been cut off."""


def pyav() -> Any:
    try:
        import av
    except ImportError as error:
        raise missing_extra("video", "Video") from error
    return av


def frame_count(path: str) -> int:
    """As the file states it. 0 if it does not."""
    with contextlib.suppress(DataError), _opened(path) as stream:
        return int(stream.frames)
    return 0


def is_drawn(path: str) -> bool:
    """Whether `VideoWriter` wrote this file."""
    with contextlib.suppress(UserError), _opened(path) as stream:
        return bool(stream.container.metadata.get("comment") == MARK.decode())
    return False


def read_video(path: str, video: Video, every: int = 1) -> Iterator[tuple[Frame, np.ndarray]]:
    """Every nth frame, as upright RGB pixels. Of a damaged file, all that decodes."""
    with _opened(path) as stream:
        video = video._replace(rate=float(stream.average_rate or stream.guessed_rate or USUAL_RATE))
        damage: list[str] = []
        number, time, start = -1, -1 / video.rate, None
        for number, frame in enumerate(_decoded(stream, damage)):
            start = frame.time if start is None else start
            stated = time if frame.time is None else frame.time - (start or 0)
            time = stated if stated > time else time + 1 / video.rate
            if number % every == 0:
                pixels = np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90))
                yield Frame(video, number, time), np.ascontiguousarray(pixels)
        if number < 0:
            raise DataError(f"{path}: none of its frames decodes. Copy the video again.")
        if damage or (number + 1 < stream.frames and _seconds(stream) > time + CUT_SECONDS):
            log.warning(
                f"{path}: is damaged or cut off. The {number + 1:,} frames that decode, up to "
                f"{time:.1f} s, are kept."
            )


class VideoWriter:
    """H.264 in MP4, which browsers play. It takes the size of its first frame, made even."""

    def __init__(self, path: str, rate: float) -> None:
        self._container = pyav().open(path, "w", "mp4", {"movflags": "+faststart"})
        self._container.metadata["comment"] = MARK.decode()
        options = {"preset": "superfast", "crf": "23"}
        self._stream = self._container.add_stream("libx264", Fraction(f"{rate:.3f}"), options)
        self._stream.pix_fmt, self._stream.codec_context.time_base = "yuv420p", TICK
        self._ticks = -1

    def add(self, pixels: np.ndarray, time: float) -> None:
        if any(odd := [side % 2 for side in pixels.shape[:2]]):
            pixels = np.pad(pixels, [(0, odd[0]), (0, odd[1]), (0, 0)], "edge")
        if self._ticks < 0:
            self._stream.height, self._stream.width = pixels.shape[:2]
        frame = pyav().VideoFrame.from_ndarray(pixels, format="rgb24")
        frame.pts = self._ticks = max(round(time / TICK), self._ticks + 1)
        frame.time_base = TICK
        self._container.mux(self._stream.encode(frame))

    def close(self) -> None:
        self._container.mux(self._stream.encode())
        self._container.close()


@contextlib.contextmanager
def _opened(path: str) -> Iterator[Any]:
    """The file's video stream."""
    av = pyav()
    with contextlib.ExitStack() as stack:
        with files.reading(path, DataError):
            content = stack.enter_context(files.open_bytes(path))
        try:
            # A playlist may bear a video's name, and must not lead to the network.
            container = stack.enter_context(
                av.open(content, options={"protocol_whitelist": "file"})
            )
        except (av.FFmpegError, OSError) as error:
            raise DataError(
                f"{path}: cannot be opened as a video. If the copy or the recording was cut off, "
                "its index may be missing: copy it again."
            ) from error
        if not (stream := container.streams.best("video")):
            raise DataError(f"{path}: holds no pictures, perhaps only sound. Leave it out.")
        yield stream


def _decoded(stream: Any, damage: list[str]) -> Iterator[Any]:
    """`damage` gains a line for each fault."""
    failure = pyav().FFmpegError
    try:
        for packet in stream.container.demux(stream):
            try:
                yield from packet.decode()
            except failure as error:
                damage.append(str(error))
    except failure as error:
        damage.append(str(error))
        with contextlib.suppress(failure):
            yield from stream.decode()


def _seconds(stream: Any) -> float:
    return float(stream.duration * stream.time_base) if stream.duration else float("inf")
