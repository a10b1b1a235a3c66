import json

import numpy as np
import pytest

from coldframe.configs.skeleton import Skeleton
from coldframe.dataloaders.checks import check_sample
from coldframe.engine.inspection import inspect_data
from coldframe.errors import DataError
from coldframe.tasks.keypoints.decoder import KeypointDecoder
from coldframe.tasks.keypoints.detected_boxes import DetectedBoxes
from tests.support import box_record, write_records
from tests.tasks.keypoints import samples

PIXELS, BOXES, PARTS, AREAS = samples.crowd()


def changed(**changes):
    keys = {name.replace("_", "/"): value for name, value in changes.items()}
    return samples.record(PIXELS, BOXES, PARTS, AREAS, keys)


def inspected(tmp_path, records):
    task = samples.task(write_records(tmp_path / "r", records))
    return inspect_data(task, task.config.validation_data, "")


def test_each_labelled_object_is_an_example_and_the_rest_are_counted(tmp_path):
    boxes, parts = BOXES.copy(), PARTS.copy()
    boxes[0, 0], boxes[1] = -0.1, (0.5, 0.5, 0.502, 0.9)
    parts[2, :, 2] = 0
    records = [
        samples.record(PIXELS, [], [], []),
        samples.record(PIXELS, boxes, parts, AREAS),
        samples.record(PIXELS, [[0.2, 0.2, 0.2, 0.6]], PARTS[:1], AREAS[:1]),
        changed(image_object_area=None),
    ]
    result = inspected(tmp_path, records)
    assert (result.examples, result.faults) == (4, [])
    assert result.counts == {
        "boxes past the image's edge, clipped": 1,
        "boxes under a pixel, skipped": 1,
    }
    assert result.description.notes[:2] == [
        "4 images, of which 2 give no example.",
        "In those: 1 boxes without area, dropped.",
    ]


def test_parts_follow_their_box_when_another_is_dropped():
    boxes, parts = BOXES.copy(), PARTS.copy()
    boxes[0], parts[2, 3, :2] = 0.5, (np.nan, -77)
    example = samples.decoded(samples.record(PIXELS, boxes, parts, AREAS))[1]
    expected = np.where(PARTS[1:, :, 2:] > 0, PARTS[1:, :, 1::-1], 0)
    np.testing.assert_allclose(example["groundtruth_keypoints"], expected, atol=1e-6)
    assert example["groundtruth_area"].numpy().tolist() == [400, 900]


def test_faulty_records_are_named_with_their_key(tmp_path):
    cases = {
        "parts/x has 14 values, but 3 objects with the 5 parts": changed(
            image_object_parts_x=[0.5] * 14
        ),
        "parts/v holds 3": changed(image_object_parts_v=[3] * 15),
        "a labelled part is at 40": changed(image_object_parts_y=[40.0] * 15),
        "bbox/count is 2, but it has 3 boxes": changed(image_object_bbox_count=2),
        "--format=coco_keypoints": box_record(),
        "not a tf.Example": b"\xff\xff",
    }
    faults = inspected(tmp_path, cases.values()).faults
    for number, (words, fault) in enumerate(zip(cases, faults, strict=True), 1):
        assert f"{tmp_path / 'r'}, record {number}" in fault and words in fault


def test_records_of_another_skeleton_of_the_same_length_are_refused(tmp_path):
    record = samples.record(*samples.crowd(), {"image/part_names": samples.NAMES[::-1]})
    task = samples.task(write_records(tmp_path / "r", [record]))
    with pytest.raises(DataError, match="its parts are right_paw, left_paw"):
        check_sample(task.build_reader(task.config.train_data))


def detecting(tmp_path, results, **settings):
    (tmp_path / "found.json").write_text(json.dumps(results))
    records = [
        changed(image_id="007", image_filename="day/a.png"),
        changed(image_id="8", image_filename="day/b.png"),
    ]
    detections = {"file": str(tmp_path / "found.json"), **settings}
    return samples.task(write_records(tmp_path / "r", records), {"detections": detections})


@pytest.mark.parametrize("image", [{"image_id": 7}, {"file_name": "/photos/day/a.png"}])
def test_detected_boxes_take_the_place_of_true_ones_in_validation(tmp_path, image):
    results = [
        image | {"category_id": 1, "bbox": [30, 21, 27, 18], "score": 0.9},
        image | {"category_id": 1, "bbox": [0, 0, 9, 6], "score": 0.5},
        image | {"category_id": 1, "bbox": [0, 0, 9, 6], "score": 0.1},
        image | {"category_id": 2, "bbox": [0, 0, 9, 6], "score": 0.9},
    ]
    task = detecting(tmp_path, results, min_score=0.2)
    examples = list(task.build_reader(task.config.validation_data).examples())
    found = [(int(e["record"]), int(e["object_index"]), bool(e["has_box"])) for e in examples]
    assert found == [(1, 1, True), (1, -1, True), (2, -1, False)]
    np.testing.assert_allclose(examples[1]["crop_box"], [0, 0, 0.1, 0.1], atol=1e-6)


@pytest.mark.parametrize(
    ("results", "words"),
    [
        ({"annotations": []}, "found.json: is a mapping"),
        ([{"image_id": 7, "category_id": 1, "bbox": [1, 2], "score": 1}], r"results\[0\]"),
        (
            [{"image_id": 7, "category_id": id, "bbox": [1] * 4, "score": 1} for id in (4, 5)],
            "category_ids to some of 4, 5",
        ),
    ],
)
def test_an_unusable_results_file_is_refused(tmp_path, results, words):
    config = detecting(tmp_path, results).config
    with pytest.raises(DataError, match=words):
        DetectedBoxes(config.detections, config.skeleton)


def test_prediction_takes_a_record_without_parts_by_its_boxes_or_its_frame():
    decoder = KeypointDecoder(Skeleton(**samples.SKELETON)).without_labels()
    boxes = [
        [example["crop_box"].numpy().tolist() for example in decoder.expand(decoder.parse(record))]
        for record in (box_record(), box_record([], []), samples.record(PIXELS, [], [], []))
    ]
    assert boxes == [[[0.25, 0.125, 0.75, 0.5]], [[0, 0, 1, 1]], []]
