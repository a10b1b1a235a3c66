"""Where in a video an image stands."""

import itertools
import re
from typing import NamedTuple


class Video(NamedTuple):
    """A video file, or a folder of frames."""

    name: str
    stem: str
    """Fit to name a file, and no other video's."""
    rate: float
    """Frames a second, on average."""
    is_file: bool


class Frame(NamedTuple):
    video: Video
    number: int
    """From 0, counting the frames that were skipped."""
    time: float
    """In seconds from the first frame."""


def free_stem(name: str, taken: set[str]) -> str:
    """`name` as that of a file on any system. It is added to `taken`."""
    stem = re.sub(r"[^\w.-]+", "_", name).strip("._")[-120:] or "image"
    choices = (f"{stem}-{number}" if number > 1 else stem for number in itertools.count(1))
    stem = next(choice for choice in choices if choice.casefold() not in taken)
    taken.add(stem.casefold())
    return stem
