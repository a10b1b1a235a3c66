"""The small exports beside the real data. Their images are 100x80."""

import pytest

from coldframe.errors import DataError
from tests.datasets.samples import run

CAT, SMALL = ("cat", 10, 20, 40, 60), (1, 2, 30, 40)
READ = {
    "coco_keypoints_bad_edge": ([[CAT]], "Edges left out"),
    "csv_name_and_type": ([[("cat", *SMALL)], *[[("dog", *SMALL)]] * 2], 'column "name"'),
    "cvat_coco_rotation": ([[("cat", 45, 10, 55, 70)]], "rotated shapes"),
    "cvat_video_empty_frames": ([[CAT], [("cat", 12, 20, 42, 60)], [], []], "negatives: 2"),
    "cvat_video_project": ([[CAT], [("dog", 50, 20, 80, 60)]], ""),
    "keypoints_flat_box": ([[("cat", 10, 5, 40, 35), ("cat", 50, 30, 80, 70)]], "widened"),
    "kitti_txt": ([[("Car", 10, 20, 40, 60)]], "DontCare"),
    "label_studio_json": ([[CAT]], ""),
    "labelme_json": ([[CAT, ("ball", 60, 30, 80, 50)]], ""),
    "skip_bad_empties_val": ([[CAT]], "b.jpg"),
    "via_json": ([[CAT]], ""),
    "voc_polygon_only": ([[CAT]], "Polygons"),
    "yolo_upload_prefix": ([[CAT]], "upload prefix"),
}
REFUSED = {
    "coco_null_category": 'one of the ids in "categories": 1',
    "makesense_no_header": r"labels\.csv.*header",
    "oid_toolkit_txt": "OID toolkit",
    "yolo_pose_no_kpt_shape": "kpt_shape",
}


@pytest.fixture
def cases(shared):
    if not (shared.parent / "cases").is_dir():
        pytest.skip("../shared/cases is absent")
    return shared.parent / "cases"


@pytest.mark.parametrize("name", READ)
def test_a_case_gives_its_boxes_and_its_note(cases, out, name):
    converted = run(cases / name / "data", out, skip_bad_images=name.startswith("skip_bad"))
    boxes, note = READ[name]
    assert [converted.labels[image] for image in sorted(converted.labels)] == boxes
    assert note in converted.notes


def test_the_case_of_a_split_on_the_first_row_keeps_every_box(cases, out):
    splits = run(cases / "csv_split_first_row" / "data", out).summary["splits"]
    assert {split: counts["objects"] for split, counts in splits.items()} == {"train": 4, "val": 2}


@pytest.mark.parametrize("name", REFUSED)
def test_a_case_is_refused_by_its_cause(cases, out, name):
    with pytest.raises(DataError, match=REFUSED[name]):
        run(cases / name / "data", out)
