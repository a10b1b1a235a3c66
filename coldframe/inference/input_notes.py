"""Tells when the images to predict are unlike those that the model learnt from."""

import contextlib
import functools
import statistics
from collections import defaultdict
from typing import Any

import tensorflow as tf

from coldframe.console import log
from coldframe.dataloaders.source import Part, Source, match_files
from coldframe.datasets.notes import some_of
from coldframe.errors import UserError
from coldframe.records import keys
from coldframe.tasks.base import Task
from coldframe.tasks.serving import ServingInputs

MANY_TIMES = 4
FILES_READ, RECORDS_READ = 4, 8
_STRETCHED = (
    "16-bit images stretched to keep their contrast, as `convert` does: {count:,} ({names}). If "
    "`inspect` shows the training images without it, convert them and train again."
)
_LARGE = (
    f"Images {MANY_TIMES} or more times as large as those of training: "
    "{count:,} ({names}). They are shrunk to the model's input, which loses small objects. "
    "--tile=auto cuts them into tiles about {side:,} pixels across."
)


class InputNotes:
    def __init__(self, task: Task[Any], serving: Any) -> None:
        self._data = task.config.train_data
        self._size = serving.size if serving.takes_tiles else None
        self._names: defaultdict[str, dict[str, None]] = defaultdict(dict)

    def see(self, given: ServingInputs, name: str, *, is_tiled: bool = False) -> None:
        if given.get("is_stretched"):
            self._names[_STRETCHED][name] = None
        side = max(getattr(given.get("image"), "shape", [0])[:2], default=0)
        if is_tiled:
            return
        # What nearly fits the input loses little, and so the training records are seldom opened.
        if self._size and side > 2 * max(self._size) and side >= MANY_TIMES * self.usual_side:
            self._names[_LARGE][name] = None

    def log(self) -> None:
        for note, names in self._names.items():
            side = self.usual_side if note == _LARGE else 0
            log.warning(note.format(count=len(names), names=some_of(list(names)), side=side))
        self._names.clear()

    @functools.cached_property
    def usual_side(self) -> int:
        """The longer side of the first training images or, once they are gone, of the input."""
        sides: list[int] = []
        with contextlib.suppress(UserError, OSError, tf.errors.OpError):
            source = Source([*map(Part, match_files(self._data.input_path))], self._data)
            spec = dict.fromkeys([keys.HEIGHT, keys.WIDTH], tf.io.FixedLenFeature([], tf.int64, 0))
            for record, *_ in source.sample(FILES_READ, RECORDS_READ):
                size, _ = tf.io.parse_single_sequence_example(record, spec)
                sides.append(int(max(size.values())))
        return statistics.median_high(
            [side for side in sides if side > 0] or [max(self._size or [0])]
        )
