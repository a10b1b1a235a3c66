"""Normalised 2D poses as stick figures."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from coldframe.records.pose_profiles import KeypointProfile

SIDE, CAPTION = 128, 16
FINE = 2
"""Figures are drawn this many times larger, for smooth lines."""
PAPER, INK = (250, 250, 248), (60, 60, 60)
SIDE_COLOURS = {"LEFT": (214, 96, 26), "RIGHT": (33, 102, 172)}


def draw_poses(poses: np.ndarray, profile: KeypointProfile, captions: Sequence[str]) -> np.ndarray:
    """A row of [n, K, 3] poses, given as x, y and mask. The body's left is orange."""
    cells = [_cell(pose, profile, text) for pose, text in zip(poses, captions, strict=True)]
    return np.concatenate(cells, axis=1)


def _cell(pose: np.ndarray, profile: KeypointProfile, caption: str) -> np.ndarray:
    side, is_seen = FINE * SIDE, pose[:, 2] > 0
    picture = Image.new("RGB", (side, side + FINE * CAPTION), PAPER)
    pen = ImageDraw.Draw(picture)
    low, high = pose[is_seen, :2].min(axis=0), pose[is_seen, :2].max(axis=0)
    span = max(float((high - low).max()), 3 * profile.unit)
    points = ((pose[:, :2] - (low + high) / 2) / span * 0.88 + 0.5) * side
    colours = [SIDE_COLOURS.get(role.split("_")[0], INK) for role in profile.joint_roles]
    for a, b in profile.pairs(profile.edges):
        if is_seen[a] and is_seen[b]:
            colour = colours[a] if colours[a] == colours[b] else INK
            pen.line([*points[a], *points[b]], colour, 2 * FINE)
    for index in np.flatnonzero(is_seen):
        pen.ellipse([*(points[index] - 2 * FINE), *(points[index] + 2 * FINE)], colours[index])
    font = ImageFont.load_default(11 * FINE)
    pen.text((side / 2, side), " ".join(caption.split()), INK, font, anchor="ma")
    return np.asarray(picture.reduce(FINE))
