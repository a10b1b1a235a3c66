import json
import subprocess
import sys

import pytest

from coldframe.cli.main import main

IMAGE = {"id": 1, "file_name": "a.jpg"}
CATEGORY = {"id": 3, "name": "cat"}
OBJECT = {"id": 0, "image_id": 1, "category_id": 3, "bbox": [10, 20, 50, 40]}
TRUTH = {"images": [IMAGE], "categories": [CATEGORY], "annotations": [OBJECT]}
FOUND = {"image_id": 1, "category_id": 3, "bbox": [10, 20, 50, 40], "score": 0.9}


@pytest.fixture
def score(tmp_path, capfd):
    """Runs the command on these contents, giving its status, output and errors."""

    def run(truth, results, *flags):
        paths = []
        for name, content in {"truth": truth, "results": results}.items():
            path = tmp_path / f"{name}.json"
            if content is not None:
                path.write_text(content if isinstance(content, str) else json.dumps(content))
            paths.append(f"--{name}={path}")
        return main(["score", *paths, *flags]), *capfd.readouterr()

    return run


def test_real_detections_score_as_pycocotools_does(shared, score):
    folder = shared / "coco_results"
    files = [(folder / name).read_text() for name in ("ground_truth.json", "detections.json")]
    status, out, _ = score(*files, "--json")
    expected = {"examples": 100, "AP": 0.503647, "AP50": 0.696973, "AP75": 0.571667}
    expected |= {"APs": 0.593252, "APm": 0.557991, "APl": 0.489363}
    expected |= {"ARmax1": 0.386813, "ARmax10": 0.593680, "ARmax100": 0.595353}
    expected |= {"ARs": 0.654764, "ARm": 0.603130, "ARl": 0.553744}
    figures = {key: value for key, value in json.loads(out).items() if "/" not in key}
    assert (status, figures) == (0, pytest.approx(expected, abs=1e-6))


def test_tables_name_the_classes_and_show_what_is_undefined(score):
    _, out, _ = score(TRUTH, [FOUND])
    rows = [line.split()[:3] for line in out.splitlines()]
    assert ["cat", "1", "1.000"] in rows
    assert ["APs", "n/a", "AP"] in rows
    assert "over 1 image" in out


@pytest.mark.parametrize(
    ("truth", "found"),
    [
        (TRUTH, FOUND | {"image_id": "1", "category_id": 3.0}),
        (TRUTH, {"file_name": "x/a.jpg", "category_id": 3, "bbox": FOUND["bbox"], "score": 1}),
        (
            {
                "images": [{"id": "first"}],
                "categories": [{"id": "c", "name": "cat"}],
                "annotations": [OBJECT | {"image_id": "first", "category_id": "c"}],
            },
            FOUND | {"image_id": "first", "category_id": "c"},
        ),
    ],
    ids=["mixed spellings", "file name", "text ids"],
)
def test_loose_files_are_read_as_meant(score, truth, found):
    metrics = json.loads(score(truth, [found], "--json")[1])
    assert [metrics["AP/cat"], metrics["APm"]] == pytest.approx([1, 1])
    assert metrics["APs"] is None


@pytest.mark.parametrize(
    ("truth", "results", "note"),
    [
        (TRUTH, [], "no detections at all"),
        (TRUTH, [FOUND | {"category_id": 2}], "1 detection of categories that are not in"),
        (TRUTH | {"annotations": [OBJECT, OBJECT | {"image_id": 9}]}, [], "left out 1 annotation"),
    ],
)
def test_what_is_missing_or_left_out_is_noted(score, logged, truth, results, note):
    status, out, _ = score(truth, results, "--json")
    assert (status, json.loads(out)["AP"]) == (0, 0)
    assert note in " ".join(logged)


@pytest.mark.parametrize(
    ("truth", "results", "message"),
    [
        (None, [], "truth.json: cannot be read"),
        ('{\n"images": [', [], "truth.json:2: is not valid JSON"),
        ("[" * 100_000, [], "truth.json: is not a COCO file"),
        ([FOUND], TRUTH, "looks like a results file"),
        (TRUTH, TRUTH, "results.json: is not a COCO results file"),
        (TRUTH | {"images": [IMAGE, {"id": "1"}]}, [], "images[1]: the id 1 is taken"),
        (TRUTH | {"categories": [CATEGORY, {"id": 3, "name": "dog"}]}, [], "categories[1]"),
        (TRUTH | {"categories": []}, [], "annotations[0]: the category 3 is not in"),
        (TRUTH | {"annotations": [OBJECT | {"iscrowd": "no"}]}, [], '"iscrowd" is "no"'),
        (TRUTH, [FOUND, FOUND | {"image_id": 2}], "results[1]: the image 2 is not in"),
        (TRUTH, [FOUND | {"image_id": [1]}], '"image_id" is [1]'),
        (TRUTH, [FOUND | {"bbox": [1, 2, 3]}], '"bbox" is [1, 2, 3]'),
        (TRUTH, [FOUND | {"score": float("nan")}], '"score" is NaN'),
        (TRUTH, [OBJECT], '"score" is missing'),
        (TRUTH, [FOUND | {"file_name": n} for n in ("a.jpg", "a.png")], "both match the image 1"),
        (TRUTH, [[1, 2]], "results[0]: is [1, 2]"),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)
def test_bad_files_are_refused_with_the_place(score, truth, results, message):
    status, out, errors = score(truth, results)
    assert (status, out) == (2, "")
    assert message in errors


PAIR = {
    "images": [{"id": 1, "file_name": "left/a.jpg"}, {"id": 2, "file_name": "right/b.jpg"}],
    "categories": [CATEGORY, {"id": 4, "name": "dog"}],
    "annotations": [OBJECT, OBJECT | {"image_id": 2, "category_id": 4}],
}


@pytest.mark.parametrize(
    ("cat", "dog", "ap", "note"),
    [
        ((1, "", 4, "cat"), (2, "", 3, "dog"), 1, '"cat" is 4 and 3, "dog" is 3 and 4'),
        ((1, "", 0, "Cat"), (2, "", 1, "Dog"), 1, "categories by name, because the ids differ"),
        ((2, "a.jpg", 3, ""), (1, "b.jpg", 4, ""), 1, "2 images by file name"),
        ((2, "x/left/a.png", 3, ""), (1, "B.JPG", 4, ""), 1, "2 images by file name"),
        (("a", "", 3, ""), ("b", "", 4, ""), 1, "2 images by file name"),
        ((1, "c.jpg", 3, ""), (2, "d.jpg", 4, ""), 1, "though the file names differ"),
        ((1, "", 3, "cat"), (2, "", 4, "fox"), 0.5, 'not in TRUTH, such as "fox"'),
        ((1, "", 3, "chat"), (2, "", 4, "chien"), 1, "were matched by id"),
        ((1, "a.jpg", 3, "3"), (2, "b.jpg", 4, "4"), 1, ""),
    ],
)
def test_names_win_over_ids_with_a_note(score, logged, tmp_path, cat, dog, ap, note):
    keys = ("image_id", "file_name", "category_id", "category_name")
    results = [FOUND | dict(zip(keys, values, strict=True)) for values in (cat, dog)]
    assert json.loads(score(PAIR, results, "--json")[1])["AP"] == pytest.approx(ap)
    assert len(logged) == bool(note)
    assert note.replace("TRUTH", str(tmp_path / "truth.json")) in "".join(logged)


def test_the_cap_on_detections_can_be_raised(score, logged):
    boxes = [{"bbox": [10 * n, 0, 8, 8]} for n in range(150)]
    files = TRUTH | {"annotations": [OBJECT | b for b in boxes]}, [FOUND | b for b in boxes]
    assert json.loads(score(*files, "--json")[1])["ARs"] == pytest.approx(100 / 150)
    assert "--max_detections=150" in " ".join(logged)
    assert json.loads(score(*files, "--json", "--max_detections=150")[1])["AP"] == pytest.approx(1)
    assert "can only raise" in score(*files, "--max_detections=50")[2]


@pytest.mark.parametrize("mark", [{"difficult": 1}, {"attributes": {"difficult": "true"}}])
def test_difficult_objects_count_only_on_request(score, logged, mark):
    truth = TRUTH | {"annotations": [OBJECT, OBJECT | {"bbox": [90, 90, 9, 9]} | mark]}
    assert json.loads(score(truth, [FOUND], "--json")[1])["AP50"] == pytest.approx(1)
    assert "Ignored 1 object marked difficult" in logged[0]
    counted = json.loads(score(truth, [FOUND], "--json", "--count_difficult")[1])
    assert counted["AP50"] == pytest.approx(51 / 101)


def test_a_huge_file_is_refused_before_anything_is_read(score, tmp_path):
    with open(tmp_path / "results.json", "wb") as stream:
        stream.truncate(2 * 2**30 + 1)  # Sparse, so it takes no space.
    status, _, errors = score("not read", None)
    assert status == 2 and "results.json: has 2,147,483,649 bytes, over the limit" in errors


def test_listing_the_command_loads_no_numpy():
    code = "import sys, coldframe.cli.score; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def average_precision(score, truth, results):
    status, out, errors = score(truth, results, "--json")
    assert status == 0, errors
    return round(json.loads(out)["AP"], 6), errors


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ({0: "digits", 1: "0", 2: "1"}, {0: "0", 1: "1"}),
        ({0: "0", 1: "1"}, {1: "0", 2: "1"}),
        ({1: "0", 2: "A"}, {0: "0", 1: "A"}),
        ({1: "0", 2: "1"}, {1: "1", 2: "2"}),  # A model without names.
    ],
)
def test_classes_may_be_named_by_digits(score, theirs, ours):
    boxes = [{"bbox": [x, 0, 10, 10]} for x in (0, 50)]
    truth = TRUTH | {
        "categories": [{"id": id, "name": name} for id, name in theirs.items()],
        "annotations": [
            OBJECT | box | {"category_id": id}
            for box, id in zip(boxes, list(theirs)[-2:], strict=True)
        ],
    }
    results = [
        FOUND | box | {"category_id": id, "category_name": ours[id]}
        for box, id in zip(boxes, ours, strict=True)
    ]
    assert average_precision(score, truth, results)[0] == 1


@pytest.mark.parametrize(
    ("stated", "predicted"),
    [
        ("images/1f3a9c2e-2.jpg", "2.jpg"),
        ("my cat (1).jpg", "1f3a9c2e-my_cat_1.jpg"),
        ("caf%C3%A9%20a.jpg", "café a.jpg"),
        ("cafe\u0301.jpg", "caf\u00e9.jpg"),
    ],
)
def test_a_name_that_a_tool_changed_finds_its_image(score, stated, predicted):
    truth = TRUTH | {"images": [{"id": 1, "file_name": stated}, {"id": 2, "file_name": "b.jpg"}]}
    found = FOUND | {"image_id": 2, "file_name": predicted}
    figure, notes = average_precision(score, truth, [found])
    assert figure == 1 and "by file name" in notes


@pytest.mark.parametrize(
    "shape",
    [
        {"bbox": [15, 15, 40, 50], "attributes": {"rotation": 90.0}, "segmentation": []},
        {"bbox": [60, 60, -50, -40], "area": -1},
        {"bbox": [], "segmentation": [[10, 20, 60, 30, 30, 60]]},
    ],
)
def test_the_truth_has_the_boxes_that_convert_reads(score, shape):
    figure, notes = average_precision(score, TRUTH | {"annotations": [OBJECT | shape]}, [FOUND])
    assert figure == 1 and "enclosing box of 1 object" in notes


def test_image_ids_may_be_the_numbers_of_the_files(score):
    images = [{"id": 1, "file_name": "val/002.jpg"}, {"id": 2, "filename": "val/003.jpg"}]
    other = {"bbox": [70, 70, 9, 9]}
    truth = TRUTH | {"images": images, "annotations": [OBJECT, OBJECT | other | {"image_id": 2}]}
    for first in (1, 2):
        results = [FOUND | {"image_id": first}, FOUND | other | {"image_id": first + 1}]
        figure, notes = average_precision(score, truth, results)
        assert (figure, "by file name" in notes) == (1, first == 2)


@pytest.mark.parametrize(
    "changes",
    [
        {"category_id": None, "category_name": "cat"},
        {"category_id": "cat"},
        {"image_id": None, "file_name": "a.jpg"},
    ],
)
def test_a_name_may_stand_in_for_an_id(score, changes):
    assert average_precision(score, TRUTH, [FOUND | changes])[0] == 1


def test_huge_numbers_are_read_or_refused(score):
    huge = {"category_id": 10**30}
    truth = TRUTH | {"categories": [CATEGORY | {"id": 10**30}], "annotations": [OBJECT | huge]}
    _, out, _ = score(truth, [FOUND | huge], "--json", f"--max_detections={10**30}")
    assert json.loads(out)["AP"] == pytest.approx(1)
    status, _, errors = score(TRUTH, [FOUND | {"bbox": [10**400, 1, 1, 1]}])
    assert status == 2 and "four finite numbers" in errors
