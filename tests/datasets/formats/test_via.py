import csv
import json

import pytest

from coldframe.errors import DataError
from tests.datasets.samples import LABELS, picture, pictures, via, via_region, write, write_json

CAT = LABELS["a.jpg"][0]


def write_regions(data, *attributes):
    picture(data / "a.jpg")
    regions = [via_region(*CAT) | {"region_attributes": given} for given in attributes]
    write_json(data / "via.json", {"a": {"filename": "a.jpg", "regions": regions}})


def test_version_1_numbers_its_regions_and_every_shape_is_read_or_counted(data, result):
    picture(data / "a.jpg")
    shapes = [
        {"name": "circle", "cx": 40, "cy": 20, "r": 5},
        {"name": "ellipse", "cx": 40, "cy": 20, "rx": 10, "ry": 5},
        {"name": "polyline", "all_points_x": [1, 9, 5, 1], "all_points_y": [1, 1, 7, 1]},
        {"name": "polyline", "all_points_x": [1, 9], "all_points_y": [1, 7]},
        {"name": "point", "cx": 1, "cy": 1},
    ]
    regions = {n: {"shape_attributes": s, "region_attributes": {}} for n, s in enumerate(shapes)}
    entry = {"filename": "a.jpg", "base64_img_data": "", "regions": regions}
    converted = result(write_json(data / "via_region_data.json", {"a.jpg9": entry}))
    assert converted.labels["a.jpg"] == [
        ("object", 35, 15, 45, 25),
        ("object", 30, 15, 50, 25),
        ("object", 1, 1, 9, 7),
    ]
    for note in ("kind polyline left out", "kind point left out", 'class "object"'):
        assert note in converted.notes


def test_a_project_names_numbered_options_and_its_export_is_not_read_twice(data, result):
    pictures(data)
    export = via({"a.jpg": [("1", *CAT[1:])], "b.jpg": []})
    defined = {"region": {"name": {"type": "dropdown", "options": {"1": "cat"}}}}
    write_json(data / "export.json", export)
    write_json(data / "project.json", {"_via_img_metadata": export, "_via_attributes": defined})
    assert result().labels == {"a.jpg": [CAT], "b.jpg": []}


@pytest.mark.parametrize(
    "header",
    [
        "#filename,region_shape_attributes,region_attributes",
        "Filename, Region Shape Attributes, REGION_ATTRIBUTES",
    ],
)
def test_the_csv_export_is_read(data, result, header):
    pictures(data)
    with open(data / "via.csv", "w", newline="") as stream:
        table = csv.writer(stream)
        table.writerow(header.split(","))
        table.writerows(
            ["a.jpg", *map(json.dumps, via_region(*b).values())] for b in LABELS["a.jpg"]
        )
        table.writerow(["b.jpg", "{}", "{}"])
    assert result().labels == result(data / "via.csv").labels == LABELS | {"b.jpg": []}


@pytest.mark.parametrize(
    ("attributes", "names", "note"),
    [
        ([{"Animal": "cat"}], ["cat"], 'attribute "Animal"'),
        ([{"name": "Tom", "label": "cat", "quality": {"good": True}}], ["cat"], '"label"'),
        ([{"name": n, "type": "rect"} for n in ("cat", "dog")], ["cat", "dog"], 'attribute "name"'),
        ([{"class": {"cat": True, "dog": False, "pet": True}}], ["cat", "pet"], "several classes"),
    ],
)
def test_the_class_is_found_among_the_attributes(data, result, attributes, names, note):
    write_regions(data, *attributes)
    converted = result()
    assert [box[0] for box in converted.labels["a.jpg"]] == names
    assert note in converted.notes


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ([{"animal": "cat", "colour": "red"}], "any of the attributes animal, colour"),
        ([{"name": "cat"}, {"name": ""}], r'regions\[1\]: has no "name"'),
    ],
)
def test_a_class_is_never_guessed(data, result, attributes, message):
    write_regions(data, *attributes)
    with pytest.raises(DataError, match=rf"via\.json.*{message}"):
        result()


def test_a_csv_beside_json_is_read_unless_it_repeats_it(data, result):
    pictures(data)
    write_json(data / "train.json", via({"a.jpg": LABELS["a.jpg"]}))
    table = (
        "filename,region_shape_attributes,region_attributes\n"
        'b.jpg,"{""name"":""rect"",""x"":0,""y"":0,""width"":80,""height"":40}",'
        '"{""name"":""dog""}"'
    )
    write(data / "val.csv", table)
    write(data / "train.csv", table.replace("b.jpg", "a.jpg"))
    converted = result()
    assert converted.labels == LABELS
    assert "copies of another: 1 (train.csv)" in converted.notes
