"""Each form that `--write` gives, read back by `convert` and by other libraries."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

import coldframe
from coldframe.inference.writers.base import writers
from tests.inference.scenes import BLUE, NAMES, RED, crossing, scene, write_video

OBJECTS = {
    "=1 a&b%20.png": [(RED, 5, 7, 30, 41), (BLUE, 33, 50, 60, 100)],
    "b2.png": [],
    "c3.png": [(BLUE, 1, 2, 9, 8)],
}
FORMS = ["coco", "yolo", "voc", "cvat", "label_studio", "csv"]


@pytest.fixture
def photos(command):
    """Each also holds a box that scores under the model's threshold."""
    Path("photos").mkdir()
    for name, objects in OBJECTS.items():
        Image.fromarray(scene(*objects, (RED, 45, 5, 55, 15, 0.4))).save(f"photos/{name}")


def read_back(form, images):
    """Each image's objects, as `scene` takes them."""
    coldframe.convert(f"out/{form}", "records", images=images, overwrite=True)
    found, ids = {}, {name: id for id, name in NAMES.items()}
    for record in tf.data.TFRecordDataset(list(map(str, Path("records").glob("*.tfrecord")))):
        values = tf.train.Example.FromString(record.numpy()).features.feature
        sides = [
            values[f"image/object/bbox/{k}"].float_list.value
            for k in ("ymin", "xmin", "ymax", "xmax")
        ]
        boxes = (np.transpose(sides) * [60, 100, 60, 100]).round(1).tolist()
        names = values["image/object/class/text"].bytes_list.value
        rows = [(ids[name.decode()], *box) for name, box in zip(names, boxes, strict=True)]
        found[values["image/filename"].bytes_list.value[0].decode()] = rows
    return found


@pytest.mark.parametrize("form", FORMS)
def test_convert_reads_back_the_confident_boxes_with_their_awkward_names(command, photos, form):
    assert len(command("photos", f"--write={form}")) == 6
    assert read_back(form, "photos") == OBJECTS


def test_a_videos_frames_are_saved_for_the_tools_that_need_images(command):
    write_video("a.mkv", crossing(5))
    command("a.mkv", "--every=2", "--track", *(f"--write={form}" for form in FORMS))
    for form in FORMS:
        found = read_back(form, "out/frames")
        assert sorted(found) == ["a_000000.jpg", "a_000002.jpg", "a_000004.jpg"]
        assert found["a_000004.jpg"] == [(RED, 4, 16, 24, 32), (BLUE, 34, 64, 54, 80)]


def test_mot_gives_results_that_score_and_labels_that_convert(command, capsys):
    Path("walk").mkdir()
    for number, frame in enumerate(crossing(4), 1):
        Image.fromarray(frame).save(f"walk/{number}.png")
    command("walk", "--track", "--write=mot")
    assert Path("out/mot/walk.txt").read_text().startswith("1,1,0.00,4.00,16.00,20.00,1.0000,-1,")
    summary = coldframe.convert("out/mot", "records", images="walk")
    assert summary["classes"] == list(NAMES.values())
    assert sum(split["objects"] for split in summary["splits"].values()) == 8


def test_supervision_reads_the_same_boxes(command, photos):
    import supervision  # Model Garden's environment collects this file too, and lacks it.

    command("photos", "--write=coco,yolo,voc")
    kind = supervision.DetectionDataset
    for data in (
        kind.from_coco("photos", "out/coco/annotations.json"),
        kind.from_yolo("photos", "out/yolo/labels", "out/yolo/data.yaml"),
        kind.from_pascal_voc("photos", "out/voc/Annotations"),
    ):
        [found] = [boxes for path, boxes in data.annotations.items() if "=1 a&b%20" in path]
        assert [data.classes[id] for id in found.class_id] == list(NAMES.values())
        np.testing.assert_allclose(found.xyxy, [[7, 5, 41, 30], [50, 33, 100, 60]], atol=1.01)


def test_megadetectors_boxes_are_shares_and_its_failures_are_listed(command, photos):
    Path("photos/d.jpg").write_text("no image")
    command("photos", "--write=megadetector", "--threshold=0.9", status=2)
    written = json.loads(Path("out/megadetector/detections.json").read_text())
    assert written["detection_categories"] == {"3": NAMES[RED], "70": NAMES[BLUE]}
    first, empty, _, failed = written["images"]
    assert first["detections"][1] == {"category": "70", "conf": 1, "bbox": [0.5, 0.55, 0.5, 0.45]}
    assert empty["detections"] == [] and failed["detections"] is None and failed["failure"]


def test_no_cell_of_a_table_is_a_formula(command, photos):
    command("photos", "--write=csv")
    with open("out/csv/boxes.csv", newline="", encoding="utf-8") as stream:
        first = next(csv.DictReader(stream))
    assert (first["filename"], first["class"]) == ("'=1 a&b%20.png", f"'{NAMES[RED]}")


def test_labels_are_replaced_only_until_somebody_corrects_them(command, photos, capsys):
    command("photos", "--write=yolo")
    command("photos/b2.png", "--write=yolo")
    [label] = Path("out/yolo/labels").iterdir()
    label.write_text("0 0.5 0.5 0.1 0.1\n")
    assert len(command("photos", "--write=yolo", status=2)) == 1
    assert "out/yolo: holds files that" in capsys.readouterr().err and label.read_text()


def test_two_images_never_share_a_label_file(command, photos, logged):
    Image.fromarray(scene()).save("photos/c3.webp")
    command("photos", "--write=yolo", status=2)
    assert Path("out/yolo/labels/c3.txt").read_text().startswith("1 0.05")
    assert any("c3.webp: would share labels/c3.txt" in message for message in logged)


def test_a_plugin_adds_a_form(command, photos, monkeypatch):
    class Counts(coldframe.Writer):
        def start(self):
            self.counts = self.open("counts.txt")

        def add(self, found):
            print(len(found.objects), file=self.counts)

    for table in ("_entries", "_owners"):
        writers.names()
        monkeypatch.setattr(writers, table, dict(getattr(writers, table)))
    coldframe.register_writer("counts", Counts)
    command("photos", "--write=counts")
    assert Path("out/counts/counts.txt").read_text() == "2\n0\n1\n"
