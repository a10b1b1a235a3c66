import json
import random

import pytest

from coldframe.datasets import convert
from coldframe.errors import DataError
from tests.datasets import samples
from tests.datasets.samples import HEIGHT, WIDTH, WRITERS, coco, pictures, write


def random_box(rng):
    x0, x1 = sorted(rng.sample(range(4 * WIDTH + 1), 2))
    y0, y1 = sorted(rng.sample(range(4 * HEIGHT + 1), 2))
    return rng.choice(["cat", "hot dog", "猫", "no"]), x0 / 4, y0 / 4, x1 / 4, y1 / 4


@pytest.mark.parametrize("writer", WRITERS)
def test_random_boxes_survive_each_format(data, result, writer):
    rng = random.Random(0)
    labels = {f"im {n}.v2.jpg": [random_box(rng) for _ in range(n % 9)] for n in range(40)}
    pictures(data, labels)
    writer(data, labels)
    converted = result()
    assert converted.labels == labels
    assert "Boxes" not in converted.notes


def outcome(data, out):
    """Anything but a summary or a DataError that names the source fails the test."""
    try:
        return convert(data, out, overwrite=True)["format"]
    except DataError as error:
        assert str(data) in str(error)
        return None


PIECES = [
    *(bytes([byte]) for byte in b"{}[]<>\"',;:#\\/\n\r\t -&*!.0\x00\xff"),
    *(b"", b"9" * 400, b"1e999", b"nan", b"null", b"\\u0000", b"\\ud800", b"../"),
]


@pytest.mark.parametrize("writer", WRITERS)
def test_mutated_files_give_a_result_or_a_clear_error(data, out, writer):
    rng = random.Random(0)
    pictures(data)
    path = writer(data)
    original = path.read_bytes()
    outcomes = set()
    for _ in range(150):
        mutant = bytearray(original)
        for _ in range(rng.randint(1, 3)):
            start = rng.randrange(len(mutant) + 1)
            mutant[start : start + rng.choice((0, 1, 6))] = rng.choice(PIECES)
        write(path, bytes(mutant))
        outcomes.add(outcome(data, out))
    assert None in outcomes and len(outcomes) > 1


def test_any_value_anywhere_in_coco_gives_a_result_or_a_clear_error(data, out):
    pictures(data)
    optional = {"annotations": ["area", "iscrowd", "segmentation"], "categories": ["supercategory"]}
    odd_values = [
        None,
        True,
        -1,
        1e308,
        10**400,
        "",
        "x\0",
        "\ud800",
        "/" * 300,
        [],
        [[]],
        {"a": 1},
    ]
    outcomes = set()
    for section, entries in coco().items():
        for key in [*entries[0], *optional.get(section, [])]:
            for value in odd_values:
                document = coco()
                document[section][0][key] = value
                if key == "segmentation":
                    del document[section][0]["bbox"]
                write(data / "labels.json", json.dumps(document))
                outcomes.add(outcome(data, out))
    assert outcomes == {None, "coco"}


def places(node):
    """Each list or dict within `node`, with each of its keys."""
    if isinstance(node, list | dict):
        for key in range(len(node)) if isinstance(node, list) else list(node):
            yield node, key
            yield from places(node[key])


@pytest.mark.parametrize(
    "writer", [samples.write_labelme, samples.write_label_studio, samples.write_via]
)
def test_any_value_anywhere_in_a_tools_json_gives_a_result_or_a_clear_error(data, out, writer):
    pictures(data)
    path = writer(data, {"a.jpg": samples.LABELS["b.jpg"]})
    document, outcomes = json.loads(path.read_text()), set()
    for node, key in list(places(document)):
        original = node[key]
        for node[key] in (None, True, -1, 1e308, "", "x\0", "\ud800", "a" * 300, [[]], {"a": 1}):
            write(path, json.dumps(document))
            outcomes.add(outcome(data, out))
        node[key] = original
    assert outcomes == {None, writer.__name__.removeprefix("write_")}
