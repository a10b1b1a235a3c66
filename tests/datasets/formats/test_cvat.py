import pytest

from coldframe.errors import DataError
from tests.datasets.samples import picture, pictures, write


def test_every_shape_gives_its_enclosing_box_or_is_counted(data, result):
    pictures(data)
    write(
        data / "annotations.xml",
        """<annotations>
        <meta><task><labels><label><name>unused</name></label></labels></task></meta>
        <image name="a.jpg" subset="Train" width="80" height="40">
          <box label="box" xtl="8" ytl="4" xbr="40" ybr="20">
            <attribute name="difficult">true</attribute></box>
          <box label="turned" xtl="30" ytl="15" xbr="50" ybr="25" rotation="90"/>
          <polygon label="polygon" points="10,5;30.5,10;20,25"/>
          <ellipse label="ellipse" cx="40" cy="20" rx="10" ry="5"/>
          <mask label="mask" rle="1, 2" left="3" top="4" width="10" height="20"/>
          <tag label="sunny"/>
        </image>
        <image name="b.jpg" subset="Validation">
          <box label="box" xtl="1" ytl="2" xbr="3" ybr="4"/></image>
        </annotations>""",
    )
    converted = result()
    assert converted.labels["a.jpg"] == [
        ("box", 8, 4, 40, 20),
        ("turned", 35, 10, 45, 30),
        ("polygon", 10, 5, 30.5, 25),
        ("ellipse", 30, 15, 50, 25),
        ("mask", 3, 4, 13, 24),
    ]
    assert converted.records["a.jpg"]["image/object/difficult"] == [1, 0, 0, 0, 0]
    assert converted.splits == {"train": ["a.jpg"], "val": ["b.jpg"]}
    assert "unused" in converted.summary["classes"]
    assert "enclosing box: 4" in converted.notes
    assert "<tag> left out, having no box: 1 (annotations.xml:10)" in converted.notes


def test_tracks_label_the_frames_in_which_the_object_is_seen(data, result):
    for frame in range(3):
        picture(data / "images" / f"frame_00000{frame}.PNG")
    boxes = "".join(
        f'<box frame="{frame}" outside="{frame // 2}" xtl="{frame}" ytl="4" xbr="40" ybr="20"/>'
        for frame in range(3)
    )
    write(
        data / "annotations.xml", f'<annotations><track label="cat">{boxes}</track></annotations>'
    )
    converted = result()
    assert converted.labels == {
        "frame_000000.PNG": [("cat", 0, 4, 40, 20)],
        "frame_000001.PNG": [("cat", 1, 4, 40, 20)],
    }
    assert "no annotation lists them: 1 (frame_000002.PNG)" in converted.notes


def track(label, frame, task=1, subset="Train"):
    box = f'<box frame="{frame}" outside="0" xtl="8" ytl="4" xbr="40" ybr="20"/>'
    return f'<track label="{label}" task_id="{task}" subset="{subset}">{box}</track>'


def write_project(data, subsets, tracks, frames):
    """A task of two frames for each of `subsets`."""
    tasks = "".join(
        f"<task><id>{id}</id><size>2</size><subset>{subset}</subset></task>"
        for id, subset in enumerate(subsets, 1)
    )
    meta = f"<meta><project><tasks>{tasks}</tasks></project></meta>"
    write(data / "annotations.xml", f"<annotations>{meta}{''.join(tracks)}</annotations>")
    for folder, numbers in frames.items():
        pictures(data / "images" / folder, [f"frame_{n:06d}.PNG" for n in numbers])


def classes_by_frame(converted):
    return {
        name.replace("frame_00000", "")[:-4]: [box[0] for box in boxes]
        for name, boxes in converted.labels.items()
    }


def test_a_videos_frames_without_a_shape_are_negatives(data, result):
    pictures(data / "images", [f"frame_00000{n}.PNG" for n in (0, 2, 3, 4, 8)])
    job = "<size>3</size><start_frame>2</start_frame><frame_filter>step=2</frame_filter>"
    text = f"<annotations><meta><job>{job}</job></meta>{track('cat', 2)}</annotations>"
    write(data / "annotations.xml", text)
    assert classes_by_frame(result()) == {"2": ["cat"], "4": []}


@pytest.mark.parametrize(("frame", "files"), [(1, (0, 1)), (3, (0, 1)), (3, (2, 3))])
def test_each_subset_of_a_project_keeps_its_own_frames(data, result, frame, files):
    tracks = [track("cat", 0), track("dog", frame, 2, "Validation")]
    write_project(data, ["Train", "Validation"], tracks, {"Train": (0, 1), "Validation": files})
    converted = result()
    assert classes_by_frame(converted) == {
        "Train/0": ["cat"],
        "Train/1": [],
        f"Validation/{files[0]}": [],
        f"Validation/{files[1]}": ["dog"],
    }
    assert all(name.startswith("Validation") for name in converted.splits["val"])
    with pytest.raises(DataError, match=r"not under .*Validation"):
        result(images=data / "images" / "Train")


def test_the_tasks_of_one_subset_count_on_or_are_refused(data, result):
    write_project(data, ["Train"] * 2, [track("cat", 0), track("dog", 2, 2)], {"Train": range(4)})
    assert classes_by_frame(result()) == {"0": ["cat"], "1": [], "2": ["dog"], "3": []}
    write_project(data, ["Train"] * 2, [track("cat", 0), track("dog", 0, 2)], {})
    with pytest.raises(DataError, match="Export each task alone"):
        result()


def test_subsets_of_images_never_share_a_file(data, result):
    box = '<box label="cat" xtl="8" ytl="4" xbr="40" ybr="20"/>'
    images = f'<image name="a.jpg" subset="day">{box}</image><image name="a.jpg" subset="night"/>'
    write(data / "annotations.xml", f"<annotations>{images}</annotations>")
    picture(data / "images" / "day" / "a.jpg")
    with pytest.raises(DataError, match="both lead to"):
        result()
    picture(data / "images" / "night" / "a.jpg")
    assert result().labels == {"day/a.jpg": [("cat", 8, 4, 40, 20)], "night/a.jpg": []}
