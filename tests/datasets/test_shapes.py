"""Rotations and polygons, in every format that can hold them. Images are 80x40."""

import math

import pytest

from coldframe.datasets import Notes, Source
from coldframe.datasets.conversion import read_dataset
from tests.datasets import samples
from tests.datasets.samples import picture, studio_box, studio_result, write, write_json

BNDBOX = "<bndbox><xmin>30</xmin><ymin>15</ymin><xmax>50</xmax><ymax>25</ymax></bndbox>"
TRIANGLE = [(8, 4), (40, 4), (24, 20)]
FLAT = [value for point in TRIANGLE for value in point]


def voc(content):
    return "a.xml", f"<annotation><object><name>cat</name>{content}</object></annotation>"


def cvat(shape):
    return "a.xml", f'<annotations><image name="a.jpg">{shape}</image></annotations>'


def coco(image=None, category=None, **annotation):
    return "a.json", {
        "images": [{"id": 1, "file_name": "a.jpg"} | (image or {})],
        "annotations": [{"image_id": 1, "category_id": 1, **annotation}],
        "categories": [{"id": 1, "name": "cat"} | (category or {})],
    }


def labelme(kind, points):
    return "a.json", samples.labelme(
        "a.jpg", [{"label": "cat", "shape_type": kind, "points": points}]
    )


def studio(result):
    return "a.json", [{"data": {"image": "a.jpg"}, "annotations": [{"result": [result]}]}]


def via(**shape):
    region = {"shape_attributes": shape, "region_attributes": {"name": "cat"}}
    return "a.json", {"a": {"filename": "a.jpg", "regions": [region]}}


def pts(points):
    return "".join(f"<pt><x>{x}</x><y>{y}</y></pt>" for x, y in points)


def put(data, name, content):
    picture(data / "a.jpg")
    (write if isinstance(content, str) else write_json)(data / name, content)


TURNED = {"bbox": [30, 15, 20, 10], "attributes": {"occluded": False, "rotation": 90.0}}
ROTATIONS = {
    "cvat": cvat('<box label="cat" xtl="30" ytl="15" xbr="50" ybr="25" rotation="90"/>'),
    "coco": coco(segmentation=[], **TURNED),
    "coco outlined": coco(segmentation=[[30, 15, 50, 15, 50, 25, 30, 25]], **TURNED),
    "keypoints": coco(category={"keypoints": ["nose"]}, keypoints=[40, 20, 2], **TURNED),
    "voc": voc(
        f"{BNDBOX}<attributes><attribute><name>rotation</name><value>90.0</value></attribute>"
        "</attributes>"
    ),
    "labelme xml": voc(
        f"<type>bounding_box</type><polygon>{pts([(30, 15), (50, 15), (50, 25), (30, 25)])}"
        "</polygon><attributes>occluded=False, rotation=270.0</attributes>"
    ),
    "rolabelimg": voc(
        f"<robndbox><cx>40</cx><cy>20</cy><w>20</w><h>10</h><angle>{math.pi / 2}</angle></robndbox>"
    ),
    "csv": ("a.csv", "file,class,xmin,ymin,xmax,ymax,rotation\na.jpg,cat,30,15,50,25,-90"),
    "label studio": studio(studio_box("cat", 45, 10, 65, 20, rotation=90)),
    "label studio ellipse": studio(
        studio_result(
            "ellipselabels",
            **{"x": 50, "y": 50, "radiusX": 12.5, "radiusY": 12.5, "rotation": 90},
            ellipselabels=["cat"],
        )
    ),
    "via": via(name="ellipse", cx=40, cy=20, rx=10, ry=5, theta=math.pi / 2),
    "labelme": labelme("oriented_rectangle", [[45, 10], [45, 30], [35, 30], [35, 10]]),
}


@pytest.mark.parametrize("name", ROTATIONS)
def test_a_rotated_shape_gives_its_enclosing_box(data, result, name):
    put(data, *ROTATIONS[name])
    converted = result()
    assert converted.labels == {"a.jpg": [("cat", 35, 10, 45, 30)]}
    assert "rotated shapes read as their enclosing box: 1" in converted.notes


@pytest.mark.parametrize(
    "changes",
    [
        {"attributes": {"rotation": "upright"}},
        {"segmentation": [[30, 20, 40, 15, 50, 20, 40, 25]]},
        {"segmentation": {"size": [40, 80], "counts": [3200]}},
    ],
)
def test_a_box_stays_if_the_rotation_is_no_angle_or_is_applied_already(data, result, changes):
    put(data, *coco(**TURNED | changes))
    assert result().labels == {"a.jpg": [("cat", 30, 15, 50, 25)]}


@pytest.mark.parametrize(
    "file",
    [
        voc(f"{BNDBOX}<angle>1.57</angle><points><x>?</x></points>"),
        ("a.csv", "file,class,xmin,ymin,xmax,ymax,angle\na.jpg,cat,30,15,50,25,1.57"),
    ],
)
def test_an_angle_of_no_known_unit_is_pointed_out(data, result, file):
    put(data, *file)
    converted = result()
    assert converted.labels == {"a.jpg": [("cat", 30, 15, 50, 25)]}
    assert "Angles of no known unit, not applied" in converted.notes


NUMBERED = "".join(f"<x{n}>{x}</x{n}><y{n}>{y}</y{n}>" for n, (x, y) in enumerate(TRIANGLE, 1))
POLYGONS = {
    "coco": coco(segmentation=[FLAT]),
    "coco beside a box": coco(segmentation=[FLAT], bbox=[8, 4, 32, 16]),
    "voc numbered": voc(f"<polygon>{NUMBERED}</polygon>"),
    "voc in bndbox": voc(f"<bndbox>{NUMBERED}</bndbox>"),
    "voc points": voc(f"<polygon><username>me</username>{pts(TRIANGLE)}</polygon>"),
    "cvat": cvat('<polygon label="cat" points="8,4;40,4;24,20"/>'),
    "yolo": ("a.txt", "0 0.1 0.1 0.5 0.1 0.3 0.5"),
    "labelme": labelme("polygon", TRIANGLE),
    "label studio": studio(
        studio_result("polygonlabels", points=[[10, 10], [50, 10], [30, 50]], polygonlabels=["cat"])
    ),
    "via": via(name="polygon", all_points_x=FLAT[0::2], all_points_y=FLAT[1::2]),
}


@pytest.mark.parametrize("name", POLYGONS)
def test_a_polygon_gives_its_box_and_stays_in_memory(data, name):
    put(data, *POLYGONS[name])
    [item] = read_dataset(Source(data))[1].items
    _, [box] = item.load(Notes())
    assert box.corners == pytest.approx([0.1, 0.1, 0.5, 0.5])
    assert box.polygons == [pytest.approx([0.1, 0.1, 0.5, 0.1, 0.3, 0.5])]
