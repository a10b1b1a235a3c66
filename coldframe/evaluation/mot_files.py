"""Pairs MOTChallenge's truth with a tracker's results, frame by frame."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from coldframe import files
from coldframe.datasets.notes import some_of
from coldframe.datasets.parsing.mot_rows import MotRow, mot_rows
from coldframe.errors import DataError
from coldframe.evaluation.assignment import best_pairs, box_iou
from coldframe.evaluation.track_scores import MATCH_IOU, Overlaps
from coldframe.records.documents import read_text

MAX_BYTES = 2**29
DISTRACTORS, MOT20_DISTRACTORS = (2, 7, 8, 12), (2, 6, 7, 8, 12)
"""Classes so like pedestrians that a box on one is no mistake."""


def is_mot(truth: Path) -> bool:
    """Whether this is a folder, or a file that starts with a frame's number."""
    if not truth.is_file():
        return truth.is_dir()
    return files.read_bytes(truth, 64).lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n")[:1].isdigit()


def videos(truth: Path, results: Path) -> dict[str, tuple[Path, Path]]:
    """The two files of each video, by its name. Either may be given as a file or a folder."""
    paths = [truth]
    if truth.is_dir():
        paths = sorted(p for at in ("", "gt/", "*/gt/") for p in truth.glob(f"{at}gt.txt"))
    if not paths:
        raise DataError(f"{truth}: holds no gt/gt.txt. Give a video's folder, or one of several.")
    named = {_video_name(path.absolute()): path for path in paths}
    if not results.is_dir():
        if len(named) > 1 and results.stem not in named:
            raise DataError(
                f"{results}: is named for none of the videos in {truth}: {some_of(list(named))}. "
                "Give --truth the folder of its video."
            )
        name = results.stem if len(named) > 1 else next(iter(named))
        return {name: (named[name], results)}
    pairs = {name: (path, results / f"{name}.txt") for name, path in named.items()}
    if missing := [path.name for _, path in pairs.values() if not path.exists()]:
        raise DataError(
            f"{results}: lacks {some_of(missing)}. Track those videos too, or give --truth the "
            "folder of one video."
        )
    return pairs


def overlaps(name: str, truth: Path, results: Path) -> Iterator[Overlaps]:
    """Of the boxes that count. With a labels.txt beside the truth, every class does."""
    labels, tracks = _by_frame(truth), _by_frame(results)
    has_own = truth.with_name("labels.txt").exists()
    distractors = () if has_own else MOT20_DISTRACTORS if "MOT20" in name else DISTRACTORS
    for frame in sorted({*labels, *tracks}):
        true, found = labels[frame], tracks[frame]
        iou = box_iou(_corners(true)[:, None], _corners(found))
        classes = np.array([row.class_id for row in true])
        rows, columns = best_pairs(iou * (iou >= MATCH_IOU))
        kept = np.delete(np.arange(len(found)), columns[np.isin(classes[rows], distractors)])
        counted = [n for n, row in enumerate(true) if row.flag and (has_own or row.class_id <= 1)]
        ids = _ids([true[n] for n in counted], truth), _ids([found[n] for n in kept], results)
        yield Overlaps(*ids, iou[counted][:, kept])


def _video_name(path: Path) -> str:
    if path.name != "gt.txt":
        return path.stem
    return (path.parents[1] if path.parent.name == "gt" else path.parent).name


def _by_frame(path: Path) -> defaultdict[int, list[MotRow]]:
    frames = defaultdict(list)
    for row in mot_rows(read_text(path, max_bytes=MAX_BYTES), path):
        if row.frame < 1:
            raise DataError(f"{path}:{row.line}: the frame is {row.frame}. Count frames from 1.")
        frames[row.frame].append(row)
    return frames


def _corners(rows: list[MotRow]) -> np.ndarray:
    boxes = np.array([row.box for row in rows]).reshape(-1, 4)
    return np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])


def _ids(rows: list[MotRow], path: Path) -> np.ndarray:
    lines: dict[float, int] = {}
    for row in rows:
        if row.id < 0:
            raise DataError(
                f"{path}:{row.line}: the id is {row.id:g}, so these are detections and not tracks. "
                "Predict with --track."
            )
        if lines.setdefault(row.id, row.line) != row.line:
            raise DataError(
                f"{path}:{row.line}: frame {row.frame} has the id {row.id:g} in line "
                f"{lines[row.id]} too. Give each box of a frame its own."
            )
    return np.array(list(lines))
