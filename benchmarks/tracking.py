"""Scores our tracker and the `trackers` library's ByteTrack on the same detections.

    python -m benchmarks.tracking VIDEO... [--detections=det/det_sort_frcnn.txt]

Each VIDEO is a MOTChallenge folder. TrackEval scores both, and `coldframe score` must agree with
it, or the exit status is 1.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np

from coldframe.console import Table, print_tables
from coldframe.datasets.parsing.mot_rows import sequence_settings
from coldframe.evaluation.mot_files import overlaps
from coldframe.evaluation.track_scores import count, figures
from tests.tracks import library_tracks, our_tracks, trackeval_figures, write_rows

SHOWN = "HOTA", "MOTA", "IDF1"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("videos", nargs="+", type=Path)
    parser.add_argument("--detections", default="det/det_sort_frcnn.txt")
    parser.add_argument("--threshold", type=float, default=0.7, help="as the library's")
    args = parser.parse_args()

    rows, largest = [], 0.0
    for video in args.videos:
        settings = sequence_settings((video / "seqinfo.ini").read_text())
        length, rate = int(settings["seqlength"]), float(settings["framerate"])
        found = np.loadtxt(video / args.detections, delimiter=",")
        frames = [found[found[:, 0] == number, 2:7] for number in range(1, length + 1)]
        sides = {"coldframe": our_tracks(frames, rate, args.threshold)}
        for name, tracks in (sides | {"trackers": library_tracks(frames)}).items():
            with tempfile.TemporaryDirectory() as folder:
                path = write_rows(Path(folder, f"{video.name}.txt"), tracks)
                expected = trackeval_figures(video.parent, Path(folder), {video.name: length})
                ours = figures([count(list(overlaps(video.name, video / "gt/gt.txt", path)))])
            largest = max(largest, *(abs(ours[key] - expected[key]) for key in expected))
            rows.append([video.name, name, *(expected[key] for key in SHOWN)])
    print_tables([Table("Tracks from the same detections", ["Video", "Tracker", *SHOWN], rows)])
    print(f"`coldframe score` differs from TrackEval by at most {largest:.1e}.")
    return int(largest > 1e-9)


if __name__ == "__main__":
    sys.exit(main())
