import base64

import pytest

from coldframe.errors import DataError
from tests.datasets.samples import labelme, picture, write_json

BOX = {"label": "cat", "shape_type": "rectangle", "points": [[40, 20], [8, 4]]}


def shape(label, kind, *points, **more):
    return {"label": label, "shape_type": kind, "points": points, **more}


def test_every_shape_gives_its_box_or_is_counted(data, result):
    picture(data / "images" / "a.jpg")
    shapes = [
        BOX | {"flags": {"difficult": True}},
        shape("four", "rectangle", [1, 2], [9, 2], [9, 8], [1, 8]),
        shape("ball", "circle", [40, 20], [43, 24]),
        shape("mask", "mask", [3, 4], [13, 24], mask="iVBOR"),
        {"label": "old", "points": [[1, 1], [5, 1], [3, 7]]},
        shape("sofa", "polygon", [0, 0], [10, 0], [5, 10], group_id=0),
        shape("sofa", "polygon", [50, 0], [60, 0], [55, 30], group_id=0),
        shape("sofa", "polygon", [70, 0], [75, 0], [72, 5], group_id=1),
        shape("nose", "point", [1, 1]),
        shape("road", "linestrip", [1, 1], [9, 9]),
        BOX | {"label": "__ignore__"},
    ]
    write_json(data / "labels" / "a.json", labelme("..\\images\\a.jpg", shapes))
    converted = result()
    assert converted.labels["a.jpg"] == [
        ("cat", 8, 4, 40, 20),
        ("four", 1, 2, 9, 8),
        ("ball", 35, 15, 45, 25),
        ("mask", 3, 4, 13, 24),
        ("old", 1, 1, 5, 7),
        ("sofa", 0, 0, 60, 30),
        ("sofa", 70, 0, 75, 5),
    ]
    assert converted.records["a.jpg"]["image/object/difficult"] == [1] + [0] * 6
    for note in ("kind point left out", "kind linestrip left out", '"__ignore__"', "joined"):
        assert note in converted.notes


def test_an_embedded_image_stands_in_for_a_missing_file(data, tmp_path, result):
    content = picture(tmp_path / "a.png").read_bytes()
    document = labelme("C:\\old\\a.png", [BOX]) | {"imageData": base64.b64encode(content).decode()}
    write_json(data / "a.json", document)
    converted = result()
    assert converted.labels == {"a.png": [("cat", 8, 4, 40, 20)]}
    assert converted.records["a.png"]["image/encoded"] == [content]
    assert [path.name for path in data.iterdir()] == ["a.json"]
    write_json(data / "a.json", document | {"imageData": "AAAA"})
    with pytest.raises(DataError, match=r"a\.json, the embedded a\.png: is not an image"):
        result()


def test_a_renamed_pair_stays_together(data, result):
    picture(data / "new.jpg")
    picture(data / "old.jpg")
    write_json(data / "new.json", labelme("old.jpg", [BOX]))
    converted = result()
    assert list(converted.labels) == ["new.jpg"]
    assert "imagePath differs" in converted.notes
