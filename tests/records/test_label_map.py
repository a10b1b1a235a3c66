import contextlib
import random
import re

import pytest

from coldframe.errors import DataError
from coldframe.records.label_map import format_label_map, read_label_aliases, read_label_map

BINARY = b"\n\x07\n\x03cat\x10\x01\n\x09\n\x03dog\x10\x02\x48\x01"
WITH_IDS = [
    ("a.pbtxt", "item { id: 1 name: 'cat' }\nitem { id: 2 name: \"dog\" }"),
    ("a.pbtxt", "# pets\nitem: { name: 'cat', id: 1 },  # it's }\nitem <id:2;name:'d' 'og'>"),
    ("a.pbtxt", "\ufeffitem {\r\n id: 1\r\n name: 'cat'\r\n}\r\nitem {id: 2 name: 'dog'}\r\n"),
    ("a.pbtxt", "item: [{id: 2 name: 'dog'}, {id: 1 display_name: '\\143at'}]"),
    (
        "a.pbtxt",
        "item { id: 1 name: 'cat' keypoints { id: 2 label: 'ear' } frequency: RARE }\n"
        "item { ancestor_ids: [1, 5] id: 2 name: 'dog' extra { more { name: 'x' } } }",
    ),
    ("a.txt", "item { id: 1 name: 'cat' } item { id: 2 name: 'dog' }"),
    ("a.pb", BINARY),
    ("a.pbtxt", BINARY),
    ("a.csv", "1,cat\n2,dog"),
    ("a.csv", "id,name\n\n1, cat\n2 , dog\n\n,\n"),
    ("a.csv", "1;cat\r\n2;dog\r\n1;cat\r\n"),
    ("a.csv", "cat,1\ndog,2\n"),
    ("a.csv", 'My classes\nColour,Class Name,Class ID\nred,"cat",1.0\nblue,"dog",2.0\n'),
    ("a.csv", "1,cat\n2,dog".encode("utf-16")),
    ("a.tsv", "2\tdog\n1\tcat\n"),
    ("a.txt", "1 cat\n2 dog\n"),
    ("a.txt", "1: cat\n2: dog\n"),
    ("a.json", '{"2": "dog", "1": "cat"}'),
    ("a.json", '{"cat": 1, "dog": 2}'),
    ("a.json", '{"categories": [{"id": 1, "name": "cat"}, {"id": "2", "name": "dog"}]}'),
    ("a.yaml", "nc: 2\nnames:\n  2: dog\n  1: cat\n"),
    ("a.yml", "- {id: 1, name: cat}\n- {id: 2, name: dog}\n"),
]
WITHOUT_IDS = [
    ("a.names", "cat\r\nhot dog \r\n\r\n"),
    ("a.csv", "name\ncat\nhot dog\n"),
    ("a.json", '["cat", "hot dog"]'),
    ("a.yaml", "- cat\n- hot dog\n"),
    ("a.yaml", "names: [cat, hot dog]"),
]


@pytest.fixture
def file(tmp_path):
    def write(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@pytest.mark.parametrize(("name", "content"), WITH_IDS)
def test_every_spelling_gives_the_same_classes(file, name, content):
    assert list(read_label_map(file(name, content)).items()) == [(1, "cat"), (2, "dog")]


@pytest.mark.parametrize(("name", "content"), WITHOUT_IDS)
def test_names_without_ids_count_from_zero(file, name, content):
    assert read_label_map(file(name, content)) == {0: "cat", 1: "hot dog"}


def test_ids_may_be_zero_far_apart_and_large_and_sort_as_integers(file):
    path = file("a.json", '{"10": "c", "9": "b", "0": "a", "20180000001": "d"}')
    assert list(read_label_map(path).items()) == [(0, "a"), (9, "b"), (10, "c"), (20180000001, "d")]


@pytest.mark.parametrize(
    ("name", "content", "names"),
    [
        ("a.yaml", "[no, on, 007, null]", {0: "no", 1: "on", 2: "007", 3: "null"}),
        ("a.csv", "1,10\n2,20\n", {1: "10", 2: "20"}),
        ("a.csv", "7,1\nace,2\n", {1: "7", 2: "ace"}),
        ("a.txt", "tench, Tinca\n7 up\nitem\n", {0: "tench, Tinca", 1: "7 up", 2: "item"}),
        ("a.pbtxt", "item { id: 1 name: 'men\u2019s #1' }", {1: "men\u2019s #1"}),
    ],
)
def test_names_that_look_like_something_else_are_kept(file, name, content, names):
    assert read_label_map(file(name, content)) == names


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "a.pbtxt",
            "item {\nid: 1 name: 'a'\nid: 2 name: 'b'\nid: 3 name: 'c' }",
            ":3: a second id",
        ),
        ("a.pbtxt", "item {id: 1 name: 'a'}\nitem {id: 1 name: 'b'}", ':2: id 1 is "b"'),
        ("a.pbtxt", "item {id: 1 name: 'a'}\nitem {id: 2 name: 'a'}", ':2: id 2 is "a"'),
        ("a.pbtxt", "item {\nid: 1\nname: \u2018a\u2019 }", ":3: has curly quotes"),
        ("a.pbtxt", "item {id: 1 name: 'a'}\nitme {id: 2 name: 'b'}", ':2: "itme" is outside'),
        ("a.pbtxt", "item {id: 1 name: 'a'\nitem {id: 2 name: 'b'}}", ":2: a second item"),
        ("a.pbtxt", "item {\nid: 1 name: 'a'", ":2: expected a field name"),
        ("a.pbtxt", "item { name: 'a' }", ':1: the class "a" has no id'),
        ("a.pbtxt", "item { id: 1 }", ":1: the class with id 1 has no name"),
        ("a.pbtxt", "item { id: -1 name: 'a' }", ':1: the id is "-1"'),
        ("a.pbtxt", "# nothing\n", ": lists no classes"),
        ("a.pb", BINARY[:-5], ": is neither text nor a whole binary"),
        ("a.csv", "1,a\n\n1,b", ':3: id 1 is "b"'),
        ("a.csv", "1,\u201ca\u201d", ":1: has curly quotes"),
        ("a.csv", "l,cat\n2,dog", ":1: is neither a class nor a header"),
        ("a.csv", "1,cat\n2,dog,3,fox", ":2: holds more than an id and a name"),
        ("a.csv", "1,cat\ntwo,dog", ':2: the id is "two"'),
        ("a.csv", "id\n1\n2", ": has ids but no names"),
        ("a.names", "a\nb\na", ':3: id 2 is "a"'),
        ("a.yaml", "1: a\n1: b", ":2: 1 is set twice"),
        ("a.yaml", "1: a\n2: a", ':2: id 2 is "a"'),
        ("a.json", '{"1": "a", "1": "b"}', ': the key "1" is twice'),
        ("a.json", '["a",\n"b"', ":2: is not valid JSON"),
    ],
)
def test_faults_are_refused_with_their_place(file, name, content, message):
    with pytest.raises(DataError, match=re.escape(name + message)):
        read_label_map(file(name, content))


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(DataError, match=r"nope\.pbtxt: cannot be read"):
        read_label_map(tmp_path / "nope.pbtxt")


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(60))


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("a.pbtxt", lambda: "item {" * 100_000),
        ("a.json", lambda: "[" * 100_000),
        ("a.yaml", lambda: "- " * 100_000),
        ("a.yaml", lambda: "&a [*a]"),
        ("a.yaml", lambda: LAUGHS),
        ("a.csv", lambda: "1,a\n" * 200_001),
        ("a.names", lambda: "a" * (16 * 2**20 + 1)),
    ],
)
def test_oversized_input_is_refused_at_a_limit(file, name, make):
    with pytest.raises(DataError, match="the limit of"):
        read_label_map(file(name, make()))


def test_display_names_are_used_on_request_and_stay_distinct(file):
    path = file(
        "a.pbtxt",
        "item {id: 1 name: '/m/1' display_name: 'bat'}"
        "item {id: 2 name: '/m/2' display_name: 'bat'}"
        "item {id: 3 name: '/m/3' display_name: 'cat'} item {id: 4 name: 'dog'}",
    )
    assert read_label_map(path) == {1: "/m/1", 2: "/m/2", 3: "/m/3", 4: "dog"}
    displayed = read_label_map(path, use_display_name=True)
    assert displayed == {1: "bat (/m/1)", 2: "bat (/m/2)", 3: "cat", 4: "dog"}
    assert read_label_aliases(path) == {"/m/1": 1, "/m/2": 2, "/m/3": 3, "cat": 3, "dog": 4}


def test_a_written_map_reads_back_whatever_the_names(file):
    names = {0: 'a "b"', 3: "c\\n'd", 4: "猫 é", 2**40: "e\n\x01} # f", 2**41: "\u201cg\u201d"}
    assert read_label_map(file("a.pbtxt", format_label_map(names))) == names


def test_a_map_is_read_through_tensorflows_file_systems():
    import tensorflow as tf

    with tf.io.gfile.GFile("ram://labels.pbtxt", "w") as stream:
        stream.write(WITH_IDS[0][1])
    assert read_label_map("ram://labels.pbtxt") == {1: "cat", 2: "dog"}


def test_the_object_detection_apis_maps_load(shared):
    paths = sorted((shared / "label_maps").iterdir())
    assert [len(read_label_map(path)) for path in paths] == [2, 2, 91, 80, 601, 20]
    coco = read_label_map(shared / "label_maps/mscoco_label_map.pbtxt", use_display_name=True)
    assert (coco[1], coco[90], 12 in coco) == ("person", "toothbrush", False)


def test_mutated_maps_give_classes_or_a_clear_error(file):
    rng = random.Random(0)
    pieces = [*(bytes([byte]) for byte in b"{}[]<>\"',;:#\\\n\t -&*!0\x00\xff"), b"", b"9" * 40]
    outcomes = []
    for name, content in (WITH_IDS + WITHOUT_IDS) * 60:
        mutant = bytearray(content.encode() if isinstance(content, str) else content)
        for _ in range(rng.randint(1, 4)):
            start = rng.randrange(len(mutant) + 1)
            mutant[start : start + rng.choice((0, 1, 5))] = rng.choice(pieces)
        with contextlib.suppress(DataError):
            outcomes.append(read_label_map(file(name, bytes(mutant))))
    assert len(outcomes) > 100
    for names in outcomes:
        assert min(names) >= 0 and all(names.values()) and len(set(names.values())) == len(names)
