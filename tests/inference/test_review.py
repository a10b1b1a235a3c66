"""`coldframe review`, `compare` and `coldframe.train`, on a run with awkward class names."""

import csv
import re
import shutil

import pytest

import coldframe
from coldframe.cli.main import main
from tests.support import metrics
from tests.tiny import labelled_folder

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("review")
    names = ["&lt;script&gt;", "=SUM(1)"]
    labelled_folder(root / "images", {"train": names * 3, "val": names * 2})
    label = root / "images/val/7.xml"
    label.write_text(re.sub("(<object>.*</object>)", r"\1\1", label.read_text()))
    model = coldframe.train(root / "images", experiment="tiny_retinanet", model_dir=root / "run")
    assert set(model.class_names.values()) == {"<script>", "=SUM(1)"}
    return root


def review(root, out, *flags, status=0):
    assert main(["review", f"--model_dir={root}/run", f"--out={out}", *flags]) == status
    with open(out / "review.csv", newline="") as stream:
        return list(csv.DictReader(stream))


def stored(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_suspects_come_worst_first_as_text_and_nothing_else_is_written(root, tmp_path):
    before, rows = stored(root), review(root, tmp_path)
    [doubled] = [row for row in rows if row["kind"] == "doubled box"]
    assert (doubled["file_name"], doubled["label"], doubled["xmin"]) == (
        "val/7.jpg",
        "'=SUM(1)",
        "7.0",
    )
    scores = [float(row["score"]) for row in rows]
    assert scores == sorted(scores, reverse=True) and stored(root) == before
    page = (tmp_path / "review.html").read_text()
    assert (
        page.count("<figure>") == len(rows) and "<script" not in page and "&lt;script&gt;" in page
    )


def test_a_review_replaces_its_own_files_but_not_a_table_with_notes(root, tmp_path, capsys):
    assert all(
        row["file_name"].startswith("train/") for row in review(root, tmp_path, "--split=train")
    )
    review(root, tmp_path, f"--data={root}/images")
    with open(tmp_path / "review.csv", "a") as stream:
        stream.write("checked up to here\n")
    assert review(root, tmp_path, status=2)[-1]["rank"] == "checked up to here"
    assert "is left alone" in capsys.readouterr().err


def test_unlabelled_images_are_ranked_with_a_copy_last(root, tmp_path):
    (tmp_path / "new").mkdir()
    for name, old in {"a": 0, "b": 1, "c": 0, "d": 2}.items():
        shutil.copy(root / f"images/train/{old}.jpg", tmp_path / f"new/{name}.jpg")
    rows = review(root, tmp_path / "out", f"{tmp_path}/new")
    assert [row["file_name"] for row in rows][3:] == ["c.jpg"] and "of a.jpg" in rows[3]["reason"]
    assert review(root, tmp_path / "out", f"--data={tmp_path}/new") == rows


def test_copies_take_no_picture_from_the_images_ranked_before_them(root, tmp_path, monkeypatch):
    monkeypatch.setattr("coldframe.inference.review.unlabelled.PICTURES", 3)
    (tmp_path / "new").mkdir()
    for number in range(9):
        shutil.copy(root / f"images/train/{number // 3}.jpg", tmp_path / f"new/{number}.jpg")
    rows = review(root, tmp_path / "out", f"{tmp_path}/new")
    assert {row["file_name"] for row in rows[:3]} == {"0.jpg", "3.jpg", "6.jpg"}
    assert (tmp_path / "out/review.html").read_text().count("<figure>") == 3


def test_a_run_has_an_interval_and_does_not_differ_from_its_copy(root, tmp_path, capsys):
    line = metrics(root / "run")[-1]
    assert {"AP_low", "AP_high"} <= set(line)
    report = (root / "run/report.html").read_text()
    assert "95% interval" in report and "Where AP50 is lost" in report and "<script" not in report
    shutil.copytree(root / "run", tmp_path / "copy")
    assert main(["compare", f"{root}/run", f"{tmp_path}/copy"]) == 0
    assert "AP +0.000 (95% interval +0.000 to +0.000, p = 1.000" in capsys.readouterr().out
