"""What `--overwrite` does with the user's edits to an earlier conversion."""

import json

import pytest
import yaml

from coldframe.datasets import convert
from coldframe.errors import DataError
from tests.datasets.samples import LABELS, coco, pictures, write, write_csv, write_json

BOXES = LABELS["a.jpg"]


def write_poses(data, count=2, parts=("near", "far")):
    labels = {f"{n}.jpg": BOXES[:1] for n in range(count)}
    pictures(data, labels)
    document = coco(labels)
    document["categories"][0]["keypoints"] = parts
    for annotation in document["annotations"]:
        annotation["keypoints"] = [10, 10, 2, 20, 10, 2]
    write_json(data / "labels.json", document)


def edit(path, old, new):
    assert old in path.read_text()
    return write(path, path.read_text().replace(old, new)).read_text()


def task(out):
    return yaml.safe_load((out / "data.yaml").read_text())["task"]


@pytest.fixture(params=["with a record of what was written", "without"])
def first(request, data, out):
    def run():
        convert(data, out)
        summary = json.loads((out / "summary.json").read_text())
        if request.param == "without":
            summary.pop("written", None)
        write_json(out / "summary.json", summary)

    return run


def test_edits_and_comments_stay_while_the_counts_follow_the_data(data, out, first, logged):
    write_poses(data)
    first()
    edit(out / "data.yaml", "flip_pairs: []", "flip_pairs: [[near, far]]  # Checked.")
    text = edit(out / "data.yaml", "task:", "trainer:\n  train_steps: 1_000\ntask:")
    write_poses(data, 10)
    for _ in range(2):
        convert(data, out, overwrite=True)
        counted = text.replace("examples: 1", "examples: 8", 1).replace(
            "examples: 1", "examples: 2"
        )
        assert (out / "data.yaml").read_text() == counted
    assert "task.skeleton.flip_pairs" in " ".join(logged)


def test_a_setting_that_the_user_removed_stays_removed(data, out, first):
    write_poses(data, parts=("left", "right"))
    first()
    edit(out / "data.yaml", "    flip_pairs:\n    - - left\n      - right\n", "")
    convert(data, out, overwrite=True)
    assert "flip_pairs" not in task(out)["skeleton"]


def test_edits_stay_when_a_split_appears(data, out, first):
    for split in ("train", "val"):
        pictures(data / split)
        write_csv(data / split)
    first()
    edit(out / "data.yaml", "  train_data:\n", "  train_data:\n    seed: no  # Mine.\n")
    pictures(data / "test")
    write_csv(data / "test")
    convert(data, out, overwrite=True)
    assert task(out)["test_data"]["num_examples"] == 2
    assert all(part in (out / "data.yaml").read_text() for part in ("seed: no\n", "# Mine."))


def test_edits_that_the_new_data_contradicts_are_refused_and_nothing_is_lost(data, out, first):
    write_poses(data)
    first()
    text = edit(out / "data.yaml", "flip_pairs: []", "flip_pairs: [[near, far]]")
    write_poses(data, parts=("head", "tail"))
    with pytest.raises(DataError, match=r"data\.yaml: .*your edits to task\.skeleton.*new folder"):
        convert(data, out, overwrite=True)
    assert (out / "data.yaml").read_text() == text


def test_without_edits_another_kind_of_data_replaces_everything(data, out, first, logged):
    pictures(data / "boxes")
    write_csv(data / "boxes")
    first()
    write_poses(data / "poses")
    convert(data / "poses", out, overwrite=True)
    convert(data / "poses", out.with_name("fresh"))
    assert task(out) == task(out.with_name("fresh"))
    assert not logged and not (out / "label_map.pbtxt").exists()


def test_an_edited_label_map_stays_until_the_classes_change(data, out, first):
    pictures(data)
    write_csv(data)
    first()
    text = edit(out / "label_map.pbtxt", "cat", "Felis catus")
    convert(data, out, overwrite=True)
    assert (out / "label_map.pbtxt").read_text() == text
    write_csv(data, LABELS | {"b.jpg": [("ant", 1, 2, 30, 40)]})
    with pytest.raises(DataError, match=r"label_map\.pbtxt: holds your edits"):
        convert(data, out, overwrite=True)
    assert (out / "label_map.pbtxt").read_text() == text


def test_a_merge_key_still_merges_when_the_file_is_laid_out_anew(data, out, first):
    pictures(data / "train")
    write_csv(data / "train")
    first()
    edit(out / "data.yaml", "  train_data:\n", "  train_data:\n    <<: {seed: 7}\n")
    for split in ("val", "test"):
        pictures(data / split)
        write_csv(data / split)
    convert(data, out, overwrite=True)
    assert task(out)["train_data"]["seed"] == 7 and "test_data" in task(out)
