"""All that a detector found at one location, and the part of it that makes a clip's bank."""

from collections.abc import Sequence

import numpy as np

from coldframe.inference.bank.config import BankConfig
from coldframe.inference.bank.embedding import Found

ROW_VERSION = 1
"""A row is the embedding; the box's centre y, centre x, height and width; the score; the sine
and cosine of the time of day; and how far the frame is before or after the clip."""
DAY = 86400.0


class Memory:
    def __init__(self, frames: Sequence[tuple[Found, bytes, float]]) -> None:
        """`frames` are the detections, id and time in seconds of each frame, with NaN for none."""
        found, ids, times = zip(*frames, strict=True)
        embeddings, boxes, self._scores = map(np.concatenate, zip(*found, strict=True))
        counts = [len(one.scores) for one in found]
        self._ids = np.repeat(np.array(ids, object), counts)
        self._times = np.repeat(times, counts)
        low, high, angle = boxes[:, :2], boxes[:, 2:], 2 * np.pi * self._times / DAY
        clock = np.nan_to_num([np.sin(angle), np.cos(angle)])
        columns = [embeddings, (low + high) / 2, high - low, self._scores, *clock]
        self._rows = np.column_stack(columns).astype(np.float32)

    def bank(self, times: np.ndarray, config: BankConfig) -> tuple[np.ndarray, list[bytes]]:
        """The rows and their image ids for a clip: nearest in time first, then best first."""
        start, end = np.fmin.reduce(times), np.fmax.reduce(times)
        offsets = self._times - np.clip(self._times, start, end)
        distances = np.where(np.isnan(offsets), config.window, np.abs(offsets))
        near = np.flatnonzero(distances <= config.window)
        kept = near[np.lexsort((-self._scores[near], distances[near]))[: config.max_rows]]
        offsets = np.nan_to_num(offsets[kept])
        # On this scale a second and a week both show, and a day is 1 whatever the window.
        spread = np.sign(offsets) * np.log1p(np.abs(offsets)) / np.log1p(DAY)
        return np.column_stack([self._rows[kept], spread]), list(self._ids[kept])
