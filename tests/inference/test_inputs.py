import os

import pytest

from coldframe.inference import inputs as predict_inputs


@pytest.fixture
def find(tmp_path, monkeypatch):
    """Makes these files, and gives the names of those that the patterns find."""
    monkeypatch.chdir(tmp_path)

    def find(names, *patterns, out=""):
        for name in names.split():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(b"an image")
        return [file.name for file in predict_inputs.find_inputs(patterns, (".jpg",), out)]

    return find


@pytest.mark.parametrize("patterns", [["."], ["f*"], ["f1.jpg", "f10.jpg", "f2.jpg"]])
def test_frames_come_in_numeric_order(find, patterns):
    assert find("f1.jpg f10.jpg f2.jpg", *patterns) == ["f1.jpg", "f2.jpg", "f10.jpg"]


def test_folders_come_in_numeric_order_and_other_names_as_given(find):
    found = find("z.jpg in/d10/a.jpg in/d9/b.jpg in/d1/c.jpg", "z.jpg", "in")
    assert found == ["z.jpg", "d1/c.jpg", "d9/b.jpg", "d10/a.jpg"]


def test_linked_folders_are_followed_once(find):
    find("in/real/a.jpg far/b.jpg")
    for link, target in {"alias": "real", "out": "../far", "real/loop": ".."}.items():
        os.symlink(target, f"in/{link}")
    assert find("", "in", "far", "./in/real/a.jpg") == ["out/b.jpg", "real/a.jpg"]


def test_the_users_images_within_the_output_folder_are_inputs(find):
    found = find("out/a.jpg out/pictures/b.jpg", ".", out="out")
    assert found == ["out/a.jpg", "out/pictures/b.jpg"]


@pytest.mark.parametrize(
    ("items", "expected"),
    [
        ([(7, "a"), (7, "a"), (8, "a")], ["a", "a#2", 8]),
        ([("a", "a.b"), ("a", "a.c"), ("a.b", "a.b.c")], ["a.b#2", "a.c", "a.b"]),
        ([(1, "1"), (1, "01")], ["1", "01#2"]),
    ],
)
def test_ids_stay_distinct_where_names_do_not_help(items, expected):
    assert predict_inputs.distinct_ids(items) == expected
