"""Gives boxes identities from frame to frame, by ByteTrack's rules (Zhang et al. 2022)."""

import itertools
from dataclasses import dataclass

import numpy as np

from coldframe.evaluation.assignment import best_pairs, box_iou

WEAK = 0.1
"""A box from this score up may go on with a track, though it cannot start one."""
PATIENCE_FRAMES, PATIENCE_SECONDS = 30, 1.0
"""A lost track is waited for until both have passed."""
MARGIN = 0.5
"""Of its size, by which a box grows on every side when it overlaps too little as it is."""
POSITION_NOISE, SPEED_NOISE = 1 / 20, 1 / 160
"""Standard deviations for one frame, as shares of a box's size."""


class Motion:
    """A Kalman filter of steady speed, for each of a box's centre y, x, height and width."""

    def __init__(self, box: np.ndarray) -> None:
        self._state = np.stack([_centre_and_size(box), np.zeros(4)], axis=1)
        self._doubt = self._noise(2 * POSITION_NOISE, 10 * SPEED_NOISE)

    @property
    def box(self) -> np.ndarray:
        centre, size = self._state[:2, 0], self._state[2:, 0]
        return np.concatenate([centre - size / 2, centre + size / 2])

    def advance(self, *, is_lost: bool) -> None:
        if is_lost:  # A size that went on changing unseen would soon fit nothing.
            self._state[2:, 1] = 0
        step = np.array([[1, 1], [0, 1]])
        self._state = self._state @ step.T
        self._doubt = step @ self._doubt @ step.T + self._noise(POSITION_NOISE, SPEED_NOISE)

    def see(self, box: np.ndarray) -> None:
        doubt = self._doubt + self._noise(POSITION_NOISE, 0)
        gain = self._doubt[:, :, 0] / doubt[:, :1, 0]
        self._state += gain * (_centre_and_size(box) - self._state[:, 0])[:, None]
        self._doubt -= gain[:, :, None] * self._doubt[:, :1]

    def _noise(self, position: float, speed: float) -> np.ndarray:
        """[4, 2, 2] covariances."""
        sizes = np.tile(self._state[2:, 0].clip(1), 2)
        return np.asarray(np.square(sizes[:, None, None] * np.diag([position, speed])))


@dataclass
class Track:
    motion: Motion
    class_id: int
    seen: float
    """The time of its last box."""
    missed: int = 0
    """The frames since then."""
    id: int = 0
    """From 1. It is 0 until a second frame shows that the object is real."""

    def is_alive(self, time: float) -> bool:
        is_fresh = self.missed < PATIENCE_FRAMES or time - self.seen <= PATIENCE_SECONDS
        return is_fresh if self.id else not self.missed


class Tracker:
    """For one video. A box that scores `threshold` may start a track."""

    def __init__(self, threshold: float) -> None:
        self._threshold, self._ids = threshold, itertools.count(1)
        self._tracks: list[Track] = []
        self._is_first = True

    def update(
        self, boxes: np.ndarray, scores: np.ndarray, classes: np.ndarray, time: float
    ) -> list[Track | None]:
        """The track of each of a frame's [n, 4] boxes. A new one gets its id at the next frame."""
        self._tracks = [track for track in self._tracks if track.is_alive(time)]
        for track in self._tracks:
            track.motion.advance(is_lost=track.missed > 0)
            track.missed += 1
        owners: list[Track | None] = [None] * len(boxes)

        def pair(tracks: list[Track], are_open: np.ndarray, least: float, margin: float) -> None:
            places = [at for at in np.flatnonzero(are_open) if not owners[at]]
            tracks = [track for track in tracks if track.missed]
            expected = np.array([track.motion.box for track in tracks]).reshape(-1, 4)
            iou = box_iou(_grown(expected, margin)[:, None], _grown(boxes[places], margin))
            iou *= np.array([track.class_id for track in tracks])[:, None] == classes[places]
            for row, column in zip(*best_pairs((iou - least).clip(0)), strict=True):
                owners[places[column]] = track = tracks[row]
                track.motion.see(boxes[places[column]])
                track.seen, track.missed, track.id = time, 0, track.id or next(self._ids)

        is_strong = scores >= self._threshold
        confirmed = [track for track in self._tracks if track.id]
        pair(confirmed, is_strong, 0.2, 0)
        pair(
            confirmed,
            ~is_strong & (scores >= WEAK),
            0.5,
            0,
        )
        pair(self._tracks, is_strong, 0.2, MARGIN)
        for at in np.flatnonzero(is_strong):
            if not owners[at]:
                id = next(self._ids) if self._is_first else 0
                owners[at] = new = Track(Motion(boxes[at]), classes[at], time, id=id)
                self._tracks.append(new)
        self._is_first = False
        return owners


def _centre_and_size(box: np.ndarray) -> np.ndarray:
    return np.concatenate([(box[:2] + box[2:]) / 2, box[2:] - box[:2]])


def _grown(boxes: np.ndarray, margin: float) -> np.ndarray:
    sizes = boxes[:, 2:] - boxes[:, :2]
    return np.asarray(boxes + margin * np.hstack([-sizes, sizes]))
