"""`coldframe score` on MOT files, against TrackEval."""

import json

import numpy as np
import pytest

from coldframe.cli.main import main
from tests.tracks import trackeval_figures, write_rows

FRAMES = 25


def video(seed, has_classes):
    """Rows of truth, and of results with misses, strays, swapped ids and empty frames."""
    random, truth, found = np.random.default_rng(seed), [], []
    places, ids = random.uniform(0, 80, (7, 2)), np.arange(1, 8)
    classes, flags = random.choice([1, 1, 1, 3, 6, 7], 7), random.random(7) > 0.15
    for frame in range(1, FRAMES + 1):
        boxes = np.hstack(
            [places := places + random.normal(0, 3, (7, 2)), np.tile([30, 50], (7, 1))]
        )
        ids = random.permutation(ids) + 3 if random.random() < 0.1 else ids
        is_scored = random.random() > 0.1
        for own, (box, kind, flag, id) in enumerate(
            zip(boxes, classes, flags, ids, strict=True), 1
        ):
            rest = [kind, 1] if has_classes else [7.2, -4.5, 0]
            truth += [[frame, own, *box, int(flag), *rest]] * (random.random() > 0.1)
            row = [frame, id, *box + random.normal(0, 3, 4), 0.9, -1, -1, -1]
            found += [row] * (is_scored and random.random() > 0.2)
    return truth, found


def score(capsys, truth, results):
    assert main(["score", f"--truth={truth}", f"--results={results}", "--json"]) == 0
    return json.loads(capsys.readouterr().out)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("benchmark", ["MOT15", "MOT17", "MOT20"])
def test_each_video_and_all_together_score_as_in_trackeval(tmp_path, capsys, benchmark, seed):
    names, truth, found = (
        [f"{benchmark}-0{n}" for n in range(3)],
        tmp_path / "truth",
        tmp_path / "found",
    )
    for number, name in enumerate(names):
        labels, tracks = video(3 * seed + number, benchmark != "MOT15")
        write_rows(truth / name / "gt/gt.txt", labels)
        write_rows(found / f"{name}.txt", tracks * (number < 2 or seed > 0))
    together = score(capsys, truth, found)
    alone = score(capsys, truth / names[0] / "gt/gt.txt", found / f"{names[0]}.txt")
    assert alone.pop("videos") == {names[0]: alone} and together.pop("videos")[names[0]] == alone
    for ours, scored in [(together, names), (alone, names[:1])]:
        expected = trackeval_figures(truth, found, dict.fromkeys(scored, FRAMES), benchmark)
        assert ours == pytest.approx(expected, abs=1e-9) and ours["HOTA"] > 0


def test_one_switch_on_paper(tmp_path, capsys):
    rows = [[frame, 1, 0, 0, 10, 10] for frame in range(1, 5)]
    results = write_rows(tmp_path / "a.txt", [[f, 1 + (f > 3), *box] for f, _, *box in rows])
    truth = write_rows(tmp_path / "gt.txt", rows)
    truth.write_text(truth.read_text(), "utf-16", newline="\r\n")
    found = score(capsys, truth, results)
    assert (found["MOTA"], found["IDF1"], found["switches"]) == (0.75, 0.75, 1)
    assert found["HOTA"] == pytest.approx(((3 * 3 / 4 + 1 / 4) / 4) ** 0.5)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("1,-1,0,0,9,9,0.5", "a.txt:1: the id is -1, so these are detections"),
        ("1,1,0,0,9,9\n1,1,5,5,9,9", "a.txt:2: frame 1 has the id 1 in line 1 too"),
        ("0,1,0,0,9,9", "a.txt:1: the frame is 0. Count frames from 1"),
        ("1,1,0,0,wide,9", "a.txt:1: width is"),
        (None, "lacks a.txt"),
    ],
)
def test_faulty_results_are_named(tmp_path, capsys, text, words):
    write_rows(tmp_path / "a/gt/gt.txt", [[1, 1, 0, 0, 9, 9]])
    if text:
        (tmp_path / "a.txt").write_text(text)
    assert main(["score", f"--truth={tmp_path}/a", f"--results={tmp_path}"]) == 2
    assert words in capsys.readouterr().err
