import numpy as np
import pytest

from tests.tracks import library_tracks, our_tracks, trackeval_figures, write_rows


def walker(frame, left, speed, score=0.9, top=50):
    return [left + speed * frame, top, 20, 50, score]


def ids(frames, **options):
    """Those of each frame's boxes."""
    rows = our_tracks([np.reshape(boxes, (-1, 5)) for boxes in frames], **options)
    return [[row[1] for row in rows if row[0] == number] for number in range(1, len(frames) + 1)]


def test_two_who_cross_keep_their_ids():
    frames = [[walker(n, 0, 5), walker(n, 200, -5)] for n in range(40)]
    assert ids(frames) == [[1, 2]] * 40


@pytest.mark.parametrize(("hidden", "rate", "id"), [(25, 10, 1), (35, 10, 2), (35, 60, 1)])
def test_a_lost_track_waits_thirty_frames_or_a_second(hidden, rate, id):
    frames = [[walker(n, 0, 4)] * (not 15 <= n < 15 + hidden) for n in range(60)]
    assert ids(frames, rate=rate)[-1] == [id]


def test_a_weak_box_goes_on_with_a_track_but_starts_none():
    frames = [[walker(n, 0, 2, 0.9 if n < 3 else 0.2), walker(n, 200, 0, 0.2)] for n in range(6)]
    assert ids(frames) == [[1]] * 6


def test_an_object_that_moves_its_own_width_in_a_frame_is_followed():
    assert ids([[walker(n, 0, 22)] for n in range(8)]) == [[1]] * 8


def test_a_noisy_crowd_is_tracked_as_well_as_by_the_library(tmp_path):
    random, truth, frames = np.random.default_rng(0), [], []
    places, speeds = random.uniform(0, 300, (12, 2)), random.normal(0, 2, (12, 2))
    for number in range(1, 121):
        speeds += random.normal(0, 0.1, speeds.shape)
        boxes = np.hstack([places := places + speeds, np.tile([25, 60], (12, 1))])
        truth += [[number, id, *box, 1, -1, -1, -1] for id, box in enumerate(boxes, 1)]
        found = np.column_stack([boxes + random.normal(0, 1.5, (12, 4)), random.beta(6, 1.5, 12)])
        frames.append(found[random.random(12) > 0.15])
    write_rows(tmp_path / "truth/a/gt/gt.txt", truth)
    scores = []
    for tracks in (our_tracks(frames, threshold=0.7), library_tracks(frames)):
        write_rows(tmp_path / "found/a.txt", tracks)
        scores.append(trackeval_figures(tmp_path / "truth", tmp_path / "found", {"a": 120}))
    ours, theirs = scores
    assert theirs["IDF1"] > 0.7 and all(
        ours[k] > theirs[k] - 0.02 for k in ("HOTA", "IDF1", "MOTA")
    )
