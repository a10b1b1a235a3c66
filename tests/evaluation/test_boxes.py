import json

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from coldframe.errors import DataError
from coldframe.evaluation.boxes import BoxEvaluator, read_categories

SIZE = (256, 512)
BOX = [16, 32, 80, 96]
NAMES = {1: "cat", 2: "dog"}
FIGURES = ["AP", "AP50", "AP75", "APs", "APm", "APl"]
FIGURES += ["ARmax1", "ARmax10", "ARmax100", "ARs", "ARm", "ARl"]


def example(boxes=(BOX,), classes=(1,), crowd=None, area=None, id=b"", file_name=b""):
    return {
        "source_id": id,
        "file_name": file_name,
        "groundtruth_boxes": np.reshape(boxes, (-1, 4)) / (SIZE * 2),
        "groundtruth_classes": np.array(classes),
        "groundtruth_area": np.full(len(boxes), -1.0) if area is None else np.array(area),
        "groundtruth_is_crowd": np.zeros(len(boxes), bool) if crowd is None else crowd,
    }


def prediction(boxes=(BOX,), classes=(1,), scores=None):
    """These detections, and then a confident row of padding."""
    return {
        "image_size": np.array(SIZE),
        "boxes": np.array([*boxes, [0, 0, 50, 50]], "float32"),
        "scores": np.array([*([0.5] * len(boxes) if scores is None else scores), 1], "float32"),
        "classes": np.array([*classes, 1]),
        "num_detections": np.int32(len(boxes)),
    }


def score(pairs, names=NAMES, **options):
    evaluator = BoxEvaluator(names, **options)
    for pair in pairs:
        evaluator.update(*pair)
    return evaluator.result()


def xywh(box):
    top, left, bottom, right = map(float, box)
    return [left, top, right - left, bottom - top]


@pytest.fixture(scope="module")
def scenes():
    """Noisy detections with tied scores, among crowds, empty images and sparse class ids."""
    rng = np.random.default_rng(0)
    pairs = []
    for id in range(1, 31):
        count = rng.integers(0, 14)
        corners = rng.integers(0, 100, (count, 2))
        boxes = np.hstack([corners, corners + rng.integers(8, 150, (count, 2))])
        classes = rng.choice([0, 5, 10**12], count)
        area = 0.7 * np.prod(boxes[:, 2:] - boxes[:, :2], axis=1)
        truth = example(boxes, classes, rng.random(count) < 0.1, area, str(id).encode())
        picks = rng.integers(0, max(count, 1), 2 * count)
        found = boxes[picks] + rng.integers(-3, 4, (len(picks), 4))
        labels = np.where(rng.random(len(picks)) < 0.2, 5, classes[picks])
        pairs.append((truth, prediction(found, labels, rng.random(len(picks)).round(1))))
    return pairs


def pycocotools_scores(pairs):
    annotations, results = [], []
    for id, (truth, found) in enumerate(pairs, start=1):
        columns = [truth[f"groundtruth_{key}"] for key in ("boxes", "classes", "area", "is_crowd")]
        for box, label, area, crowd in zip(*columns, strict=True):
            annotations.append(
                {"id": len(annotations) + 1, "image_id": id, "category_id": label}
                | {"bbox": xywh(box * (SIZE * 2)), "area": area, "iscrowd": int(crowd)}
            )
        for i in range(found["num_detections"]):
            results.append(
                {"image_id": id, "category_id": found["classes"][i]}
                | {"bbox": xywh(found["boxes"][i]), "score": found["scores"][i]}
            )
    coco = COCO()
    coco.dataset = {
        "images": [{"id": id + 1} for id in range(len(pairs))],
        "categories": [{"id": id} for id in (0, 5, 10**12)],
        "annotations": annotations,
    }
    coco.createIndex()
    oracle = COCOeval(coco, coco.loadRes(results), "bbox")
    oracle.evaluate()
    oracle.accumulate()
    oracle.summarize()
    return oracle.stats, oracle.eval["precision"][..., 0, -1].mean((0, 1))


def test_scores_equal_pycocotools_in_any_order_of_arrival_and_print_nothing(scenes, capfd):
    metrics = score(scenes[::-1], {0: "zero", 5: "five"}).metrics
    assert capfd.readouterr() == ("", "")
    figures, by_class = pycocotools_scores(scenes)
    keys = [*FIGURES, "AP/zero", "AP/five", "AP/1000000000000"]
    del metrics["best_threshold"]
    assert metrics == pytest.approx(dict(zip(keys, [*figures, *by_class], strict=True)), abs=1e-9)


def test_images_that_share_an_id_are_scored_apart():
    other = [100, 200, 164, 264]
    swapped = [(example([BOX]), prediction([other])), (example([other]), prediction([BOX]))]
    assert score(swapped).metrics["AP"] == 0


def test_what_the_data_lacks_is_undefined_and_not_listed():
    scores = score([(example(), prediction())])
    assert [scores.metrics[key] for key in ("APs", "APl", "ARs", "AP/dog")] == [None] * 4
    assert scores.metrics["APm"] == pytest.approx(1)
    assert scores.tables[1].rows == [("cat", 1, pytest.approx(1))]
    assert scores.notes == []


def test_no_detections_score_zero_with_a_hint():
    scores = score([(example(), prediction([], []))])
    assert scores.metrics["AP"] == 0
    assert "no detections" in scores.notes[0]


@pytest.mark.parametrize("pairs", [[], [(example([], []), prediction())]])
def test_without_objects_no_figure_is_defined(pairs):
    scores = score(pairs)
    assert set(scores.metrics.values()) == {None}
    assert "no labelled objects" in scores.notes[0]


def test_all_150_objects_count_so_the_cap_bounds_recall():
    boxes = [[y, x, y + 8, x + 8] for y in range(0, 100, 10) for x in range(0, 150, 10)]
    truth = example(boxes, [1] * 150)
    capped = score([(truth, prediction(boxes[:100], [1] * 100))])
    assert capped.metrics["ARs"] == pytest.approx(100 / 150)
    assert "up to 150" in capped.notes[0]
    raised = score([(truth, prediction(boxes, [1] * 150))], max_detections=300).metrics
    assert [raised["AP"], raised["ARmax100"]] == pytest.approx([1, 100 / 150])


def test_detections_that_are_not_finite_are_counted_and_left_out():
    scores = score([(example(), prediction([[0, 0, np.inf, 9], BOX], [1, 1]))])
    assert scores.metrics["AP"] == pytest.approx(1)
    assert "1 detection with NaN" in scores.notes[0]


def test_classes_that_share_a_name_keep_their_own_scores():
    metrics = score([(example([BOX, BOX], [1, 2]), prediction())], {1: "a", 2: "a"}).metrics
    assert [metrics["AP/a (1)"], metrics["AP/a (2)"]] == pytest.approx([1, 0])


@pytest.fixture
def annotation_file(tmp_path):
    """A dog in image 7 and a cat in image "b", under the opposite ids to NAMES."""
    content = {
        "images": [
            {"id": 7, "file_name": "val\\a.jpg", "height": 256, "width": 512},
            {"id": "b", "file_name": "b.jpg", "height": 128, "width": 256},
        ],
        "categories": [{"id": 1, "name": "dog"}, {"id": 2, "name": "cat"}],
        "annotations": [
            {"image_id": 7, "category_id": 1, "bbox": xywh(BOX)},
            {"image_id": "b", "category_id": 2, "bbox": xywh(BOX)},
        ],
    }
    (tmp_path / "truth.json").write_text(json.dumps(content))
    return str(tmp_path / "truth.json")


@pytest.mark.parametrize(
    ("id", "file_name"),
    [(b"7", b""), (b"007", b"x.jpg"), (b"", b"a.jpg"), (b"b", b"old/a.jpg"), (b"b", b"A.png")],
)
def test_the_file_supplies_the_truth_of_the_images_seen(annotation_file, id, file_name):
    pair = example([], [], id=id, file_name=file_name), prediction(classes=[2])
    scores = score([pair], annotation_file=annotation_file)
    assert [scores.metrics["AP/dog"], scores.metrics["AP/cat"]] == [pytest.approx(1), None]
    *others, last = scores.notes
    assert last == f"{annotation_file}: scored 1 of its 2 images."
    assert ["file names differ" in note for note in others] == [True] * (file_name == b"x.jpg")


@pytest.mark.parametrize("names", [{}, {1: "1", 2: "2"}])
def test_unnamed_classes_join_the_file_by_id(annotation_file, names):
    scores = score([(example(id=b"7"), prediction())], names, annotation_file=annotation_file)
    assert scores.metrics["AP/dog"] == pytest.approx(1)


def test_disagreements_with_the_file_are_noted(annotation_file):
    pair = example(file_name=b"b.jpg"), prediction([BOX, BOX], [1, 2])
    scores = score([pair, pair], {1: "cat", 2: "fox"}, annotation_file=annotation_file)
    assert scores.metrics["AP"] == pytest.approx(1)
    for phrase in ("1 example repeating", "another size", "unscored: fox"):
        assert phrase in " ".join(scores.notes)


@pytest.mark.parametrize(
    ("ids", "names", "message"),
    [
        ([b"8"], NAMES, 'no image for the example with source id "8"'),
        ([b"7", b"7"], NAMES, "matches both"),
        ([b"7"], {1: "RBC"}, r"none of the model's classes \(RBC\)"),
    ],
)
def test_a_file_of_other_data_is_refused(annotation_file, ids, names, message):
    with pytest.raises(DataError, match=rf"truth\.json: .*{message}"):
        score(
            [(example(id=id), prediction()) for id in ids], names, annotation_file=annotation_file
        )


def test_categories_are_read_by_id(annotation_file):
    assert read_categories(annotation_file) == {1: "dog", 2: "cat"}


def test_a_class_joins_the_category_of_its_name_that_has_objects(tmp_path):
    categories = [{"id": 1, "name": "Cat"}, {"id": 5, "name": "Cat"}, {"id": 9, "name": "Cat"}]
    cat = {"image_id": 7, "category_id": 5, "bbox": xywh(BOX)}
    content = {"images": [{"id": 7}], "categories": categories, "annotations": [cat]}
    (path := tmp_path / "truth.json").write_text(json.dumps(content))
    pairs = [(example(id=b"7"), prediction())]
    assert score(pairs, annotation_file=str(path)).metrics["AP"] == pytest.approx(1)
    path.write_text(json.dumps(content | {"annotations": [cat, cat | {"category_id": 9}]}))
    with pytest.raises(DataError, match='5, 9 are all named "cat"'):
        score(pairs, annotation_file=str(path))
