import pytest

from coldframe.datasets import convert
from coldframe.errors import DataError
from tests.clips import read_clips
from tests.datasets.samples import picture, write_json

CATEGORIES = [{"id": 0, "name": "empty"}, {"id": 3, "name": "fox"}, {"id": 4, "name": "deer"}]
FOX = {"category_id": 3, "bbox": [8, 4, 32, 16]}


def write(data, frames, name="traps.json"):
    """`frames` maps an image's id to its fields and its annotations."""
    for id in frames:
        if not (data / f"{id}.jpg").exists():
            picture(data / f"{id}.jpg")
    shared = {"location": 7, "seq_id": "s", "datetime": "2024-05-31 17:45:00"}
    return write_json(
        data / name,
        {
            "annotations": [
                {"image_id": id, **a} for id, (_, some) in frames.items() for a in some
            ],
            "categories": CATEGORIES,
            "images": [
                {"id": id, "file_name": f"{id}.jpg", **shared, **fields}
                for id, (fields, _) in frames.items()
            ],
        },
    )


def ids(clip):
    return "".join(id.decode() for [id] in clip["image/source_id"])


def test_frames_are_grouped_by_sequence_and_ordered_by_number(data, out):
    frames = {
        "a": ({"frame_num": 10}, [FOX]),
        "b": ({"frame_num": 1, "seq_id": "t"}, [FOX]),
        "c": ({"frame_num": "9", "datetime": "2024:06:01 08:00:00"}, [FOX, FOX]),
    }
    write(data, frames)
    summary = convert(data, out)
    assert (summary["format"], summary["classes"]) == ("camera_traps", ["fox", "deer"])
    clips = {ids(clip): clip for clip in read_clips(out)}
    assert set(clips) == {"ca", "b"}
    clip = clips["ca"]
    assert clip["region/label/string"] == [[b"fox", b"fox"], [b"fox"]]
    box = [clip[f"region/bbox/{side}"][1][0] for side in ("xmin", "ymin", "xmax", "ymax")]
    assert box == pytest.approx([0.1, 0.1, 0.5, 0.5])
    assert (clip["image/height"], clip["image/width"]) == ([40], [80])
    assert clip["image/date_captured"] == [[b"2024-06-01 08:00:00"], [b"2024-05-31 17:45:00"]]
    assert clip["image/location"] == [[b"7"], [b"7"]]


def test_only_frames_whose_animals_all_have_boxes_are_annotated(data, out):
    frames = {
        "a": ({}, [FOX, {"category_id": 3}]),
        "b": ({}, [{"category_id": 0}]),
        "c": ({}, [{"category_id": 3}]),
        "d": ({}, [FOX, {"category_id": 4}]),
        "e": ({}, []),
        "f": ({"corrupt": True}, [FOX]),
    }
    notes = "\n".join(convert(write(data, frames), out)["notes"])
    [clip] = read_clips(out)
    assert (ids(clip), clip["region/is_annotated"]) == ("abcde", [[1], [1], [0], [0], [0]])
    assert "has no box: 2 (c.jpg, d.jpg)" in notes
    assert "kept as unannotated: 1 (e.jpg)" in notes
    assert "corrupt and left out, with their labels: 1 (f.jpg)" in notes
    assert "num_examples: 2" in (out / "data.yaml").read_text()


def test_a_made_split_keeps_each_location_on_one_side(data, out):
    frames = {
        f"{place}_{n}": ({"location": place, "seq_id": n}, [FOX] if place else [])
        for place in range(11)
        for n in range(3)
    }
    convert(write(data, frames), out)
    train, val, test = (
        [clip["image/location"][0][0] for clip in read_clips(out, split)]
        for split in ("train", "val", "test")
    )
    assert (len(train), len(val), test) == (24, 6, [b"0"] * 3)
    assert not set(train) & set(val)


def test_a_location_in_two_of_the_sources_splits_is_noted(data, out):
    write(data, {"a": ({}, [FOX])}, "train.json")
    write(data, {"b": ({}, [FOX])}, "val.json")
    assert "in train and in another split: 1 (7)" in "\n".join(convert(data, out)["notes"])


def test_a_sequence_is_cut_where_the_size_changes(data, out):
    picture(data / "b.jpg", (60, 20))
    relative = {"category_id": 3, "bbox_relative": [0.25, 0.5, 0.5, 0.25]}
    convert(write(data, {"a": ({}, [FOX]), "b": ({"width": 60, "height": 20}, [relative])}), out)
    first, second = read_clips(out)
    assert (first["image/width"], second["image/width"]) == ([80], [60])
    assert second["region/bbox/xmax"] == second["region/bbox/ymax"] == [[0.75]]


def test_a_frame_number_that_is_no_number_is_refused(data, out):
    with pytest.raises(DataError, match=r'traps.json, images\[0\]: frame_num is "first"'):
        convert(write(data, {"a": ({"frame_num": "first"}, [FOX])}), out)


def test_serengeti_has_two_sequences_with_four_boxes(shared, out):
    convert(shared / "serengeti" / "context_rcnn_demo_metadata.json", out)
    assert [clip["region/label/string"] for clip in read_clips(out)] == [
        [[b"hippopotamus"]] * 2
    ] * 2
