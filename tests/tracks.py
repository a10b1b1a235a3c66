"""Tracks as MOT rows, from our tracker and from the library's, and TrackEval's scores of them.

A frame's detections are [n, 5] rows of left, top, width, height and score.
"""

import numpy as np

from coldframe.inference.tracker import Tracker


def corners(rows):
    return np.hstack([rows[:, :2], rows[:, :2] + rows[:, 2:4]])


def our_tracks(frames, rate=30, threshold=0.5):
    tracker, found = Tracker(threshold), []
    for number, rows in enumerate(frames, 1):
        tracks = tracker.update(corners(rows), rows[:, 4], np.ones(len(rows), int), number / rate)
        found += [(number, track, row) for track, row in zip(tracks, rows, strict=True) if track]
    return [[number, track.id, *row, -1, -1, -1] for number, track, row in found if track.id]


def library_tracks(frames):
    import supervision
    import trackers

    tracker, found = trackers.ByteTrackTracker(), []
    for number, rows in enumerate(frames, 1):
        tracked = tracker.update(supervision.Detections(corners(rows), confidence=rows[:, 4]))
        for box, id in zip(tracked.xyxy, tracked.tracker_id, strict=True):
            found += [[number, id + 1, *box[:2], *box[2:] - box[:2], 1, -1, -1, -1]] * int(id >= 0)
    return found


def write_rows(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(",".join(f"{value:.10g}" for value in row) + "\n" for row in rows))
    return path


def trackeval_figures(truth, results, lengths, benchmark="MOT15"):
    """For the videos in the folder `truth` that `lengths` names, together."""
    from trackeval import datasets, metrics

    settings = {"GT_FOLDER": str(truth), "SEQ_INFO": lengths, "BENCHMARK": benchmark}
    settings |= {"TRACKERS_FOLDER": str(results.parent), "TRACKERS_TO_EVAL": [results.name]}
    settings |= {"TRACKER_SUB_FOLDER": "", "SKIP_SPLIT_FOL": True, "PRINT_CONFIG": False}
    data = datasets.MotChallenge2DBox(settings)
    raw = {name: data.get_raw_seq_data(results.name, name) for name in lengths}
    videos = {name: data.get_preprocessed_seq_data(one, "pedestrian") for name, one in raw.items()}
    found = {}
    for kind in (metrics.HOTA, metrics.CLEAR, metrics.Identity):
        metric = kind({"PRINT_CONFIG": False})
        found |= metric.combine_sequences({k: metric.eval_sequence(v) for k, v in videos.items()})
    names = {"switches": "IDSW", "missed": "CLR_FN", "spurious": "CLR_FP"}
    names |= {name: name for name in ("HOTA", "DetA", "AssA", "MOTA", "IDF1")}
    return {ours: float(np.mean(found[theirs])) for ours, theirs in names.items()}
