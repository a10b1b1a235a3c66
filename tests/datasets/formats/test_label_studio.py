import pytest

from coldframe.errors import DataError
from tests.datasets.samples import LABELS, picture, pictures, studio_box, studio_result, write_json

CAT, DOG = LABELS["a.jpg"]
PERCENT = {"x": 10, "y": 10, "width": 40, "height": 40, "rotation": 0}


def task(name, *annotations):
    return {"id": 1, "data": {"image": f"/data/upload/3/{name}"}, "annotations": annotations}


def brush(runs):
    """Label Studio's run lengths, from pairs of a count of pixels and their value."""
    bits = f"{4 * sum(count for count, _ in runs):032b}{7:05b}{2:04b}{3:04b}{7:04b}{15:04b}"
    bits += "".join(f"111{4 * count - 1:016b}{value:08b}" for count, value in runs)
    return [int(bits[start : start + 8].ljust(8, "0"), 2) for start in range(0, len(bits), 8)]


def test_every_kind_of_region_gives_its_box_or_is_counted(data, result):
    picture(data / "a.jpg")
    painted = [(4 * 80 + 8, 0), (10, 255), (75, 0), (10, 255), (3200 - 423, 0)]
    results = [
        studio_result("rectangle", **PERCENT) | {"id": "r"},
        studio_result("labels", **PERCENT, labels=["cat"]) | {"id": "r"},
        studio_result("choices", **PERCENT, choices=["blurred"]) | {"id": "r"},
        studio_result("rectangle", **PERCENT) | {"id": "s", "from_name": "plate"},
        studio_result("brushlabels", format="rle", rle=brush(painted), brushlabels=["spill"]),
        studio_result("keypointlabels", x=5, y=5, width=0.3, keypointlabels=["nose"]),
        {"type": "choices", "value": {"choices": ["sunny"]}},
    ]
    write_json(data / "export.json", [task("a.jpg", {"result": results})])
    converted = result()
    assert converted.labels["a.jpg"] == [CAT, ("plate", *CAT[1:]), ("spill", 8, 4, 23, 6)]
    for note in ("kind keypointlabels left", "kind choices left", "named after their control"):
        assert note in converted.notes


def test_one_annotation_of_a_task_is_read_and_only_a_submitted_one(data, result):
    pictures(data, [f"{name}.jpg" for name in "abcde"])
    cat, dog = ({"result": [studio_box(*box)]} for box in (CAT, DOG))
    tasks = [
        task("a.jpg", cat | {"updated_at": "2024-05-02"}, dog | {"updated_at": "2024-05-01"}),
        task("b.jpg", dog | {"ground_truth": True}, cat),
        task("c.jpg", {"result": []}, cat | {"was_cancelled": True}),
        task("d.jpg", {"result": [], "was_cancelled": True}),
        task("e.jpg") | {"predictions": [cat], "drafts": [cat]},
    ]
    converted = result(write_json(data / "export.json", tasks))
    assert converted.labels == {"a.jpg": [CAT], "b.jpg": [DOG], "c.jpg": []}
    assert (
        "several annotations, of which the ground truth or the newest was read: 2"
        in converted.notes
    )
    assert "Cancelled annotations left out: 2" in converted.notes
    assert "no annotation: 2 (export.json, tasks[3], export.json, tasks[4])" in converted.notes


def test_json_min_is_read(data, result):
    pictures(data, ["my pets/a.jpg", "my pets/b.jpg", "my pets/c.jpg"])
    size = {"original_width": 80, "original_height": 40}
    url = "/data/local-files/?d=my%20pets/{}.jpg"
    rows = [
        {"photo": url.format("a"), "annotation_id": 1, "label": [studio_box(*DOG)["value"] | size]},
        {"photo": url.format("a"), "annotation_id": 2, "label": [studio_box(*CAT)["value"] | size]},
        {"photo": url.format("b"), "annotation_id": 3},
        {"photo": url.format("c"), "annotation_id": None},
    ]
    assert result(write_json(data / "min.json", rows)).labels == {"a.jpg": [CAT], "b.jpg": []}


def test_the_files_of_a_target_storage_are_read(data, result):
    picture(data / "a.jpg")
    owner = {"data": {"image": "s3://bucket/a.jpg"}}
    write_json(data / "7.json", {"id": 7, "result": [studio_box(*CAT)], "task": owner})
    assert result().labels == {"a.jpg": [CAT]}


@pytest.mark.parametrize(
    ("region", "message"),
    [
        (studio_result("rectanglelabels", **PERCENT, rectanglelabels=[]), "has no label"),
        ({"value": studio_box(*CAT, rotation=30)["value"]}, "needs original_width"),
        (studio_result("brushlabels", rle=brush([(5, 255)])), "not a mask of 80x40"),
    ],
)
def test_a_faulty_region_is_refused_by_its_place(data, result, region, message):
    picture(data / "a.jpg")
    write_json(data / "export.json", [task("a.jpg", {"result": [region]})])
    with pytest.raises(DataError, match=rf"export\.json, tasks\[0\], result\[0\]: .*{message}"):
        result()
