import pytest

from coldframe.datasets import convert
from coldframe.errors import DataError
from tests.clips import read_clips
from tests.datasets.samples import picture, write

WALKER = "1,1,8,4,32,16,1,1,1.0"


def video(folder, rows=(WALKER,), frames=3):
    for number in range(1, frames + 1):
        picture(folder / "img1" / f"{number:06d}.jpg")
    write(folder / "seqinfo.ini", "[Sequence]\r\nimDir=img1\r\nframeRate=25\r\n")
    if rows is not None:
        write(folder / "gt" / "gt.txt", "\n".join(rows) + "\n")


def test_rows_go_to_their_frames_and_ignored_people_weigh_nothing(data, out):
    video(data, ["3,2,0,0,40,40,0,7,1", WALKER, "3,1,8,4,32,16,1,1,0.5", "1,3,0,0,9,9,0,3,1"])
    summary = convert(data, out)
    [clip] = read_clips(out)
    assert (summary["format"], summary["classes"]) == ("mot", ["pedestrian"])
    assert clip["region/label/confidence"] == [[1], [], [0, 1]]
    assert clip["region/is_annotated"] == [[1]] * 3
    assert clip["image/timestamp"] == [[0], [40_000], [80_000]]
    box = [clip[f"region/bbox/{side}"][0][0] for side in ("xmin", "ymin", "xmax", "ymax")]
    assert box == pytest.approx([0.1, 0.1, 0.5, 0.5])
    assert "left out: 1 (gt/gt.txt:4)" in "\n".join(summary["notes"])


def test_a_video_and_its_copies_stay_on_one_side_and_test_videos_are_unannotated(data, out):
    for name in ("MOT17-02-DPM", "MOT17-02-SDP", "MOT17-04-DPM"):
        video(data / "train" / name, frames=33 if "02" in name else 2)
    video(data / "test" / "MOT17-01-DPM", None)
    convert(data, out)
    train, val, test = (read_clips(out, split) for split in ("train", "val", "test"))
    lengths = sorted([len(clip["image/encoded"]) for clip in side] for side in (train, val))
    assert lengths == [[2], [32, 1]]
    assert [clip["region/is_annotated"] for clip in test] == [[[0]] * 3]


def test_folders_above_the_source_name_no_split(data, out):
    video(data / "val" / "videos" / "street")
    assert not any("val split" in note for note in convert(data / "val" / "videos", out)["notes"])


def test_world_coordinates_are_no_class_and_labels_txt_names_classes(data, out):
    video(data / "old", ["1,1,8,4,32,16,1,-4.5,3.2,0"])
    assert convert(data / "old", out)["classes"] == ["pedestrian"]
    video(data / "own", ["1,1,8,4,32,16,1,2,1"])
    write(data / "own" / "gt" / "labels.txt", "cod\neel\n")
    assert convert(data / "own" / "gt" / "gt.txt", out, overwrite=True)["classes"] == ["eel"]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("4,1,8,4,32,16,1,1,1", "frame 4 has no image"),
        ("1,1,8,4", "has 4 columns"),
        ("1,1,8,x,32,16", 'top is "x"'),
        ("1,1,8,4,32,16,1,14,1", "class 14 is not among"),
    ],
)
def test_a_bad_row_is_refused_with_its_line(data, out, row, message):
    video(data, [WALKER, row])
    with pytest.raises(DataError, match=f"gt.txt:2: {message}"):
        convert(data, out)
