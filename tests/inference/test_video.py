"""Videos as people have them, through `predict` and `stream`."""

import gc
import json
import weakref
from pathlib import Path

import av
import numpy as np
import pandas
import pytest
from PIL import Image

import coldframe
from tests.inference import scenes
from tests.inference.scenes import BLUE, RED, crossing, scene, write_video


def played(path):
    with av.open(path) as container:
        codec = container.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt) == ("h264", "yuv420p")
        return {round(f.time, 3): f.to_ndarray(format="rgb24") for f in container.decode(video=0)}


def test_every_nth_frame_has_its_number_and_true_time_and_is_drawn(command):
    times = [5, 5.04, 5.1, 5.5, 5.52, 6, 6.3]
    write_video("a b.mkv", [frame[:59, :99] for frame in crossing(7)], times)
    red = command("a b.mkv", "--every=2", f"--classes={scenes.NAMES[RED]}")
    assert [(e["frame"], e["time"], e["bbox"]) for e in red] == [
        (number, time, [4 * number, 4, 16, 20])
        for number, time in [(0, 0), (2, 0.1), (4, 0.52), (6, 1.3)]
    ]
    assert len({e["image_id"] for e in red}) == 4 and {e["file_name"] for e in red} == {"a b.mkv"}
    frames = played("out/pictures/a_b.mp4")
    assert list(frames) == [0, 0.1, 0.52, 1.3] and frames[0].shape == (60, 100, 3)
    assert frames[1.3][45, 64, 2] > 200 and frames[1.3][..., 1].max() > 100  # A caption is green.
    content = Path("out/pictures/a_b.mp4").read_bytes()
    assert content.index(b"moov") < content.index(b"mdat")  # So that it plays while it loads.


@pytest.mark.parametrize("turn", [90, -90, 180])
def test_a_phones_rotation_tag_sets_frames_upright(command, turn):
    stored = np.asarray(Image.fromarray(crossing()[0]).rotate(-turn, expand=True))
    write_video("a.mov", [stored], codec="png", pixels="rgb24", turn=turn)
    assert sorted(e["bbox"] for e in command("a.mov")) == [[0, 4, 16, 20], [80, 34, 16, 20]]


def test_what_decodes_of_a_cut_off_video_is_kept_and_the_unreadable_are_named(command, logged):
    Path("in").mkdir()
    for name, flags in {"cut": "+faststart", "headless": "0"}.items():
        options = {"codec": "png", "pixels": "rgb24", "options": {"movflags": flags}}
        path = write_video(Path(f"in/{name}.mov"), crossing(20), **options)
        path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    numbers = sorted({e["frame"] for e in command("in", status=2)})
    assert 5 < len(numbers) < 20 and numbers == list(range(len(numbers)))
    assert f"cut.mov: is damaged or cut off. The {len(numbers)} frames" in logged[0]
    assert "headless.mov: cannot be opened as a video" in logged[1]


def test_a_folder_of_frames_is_tracked_in_numeric_order_at_its_own_rate(command):
    Path("walk/img1").mkdir(parents=True)
    Path("walk/seqinfo.ini").write_text("[Sequence]\nframeRate=4\n")
    for number, frame in enumerate(crossing(), 1):
        Image.fromarray(frame).save(f"walk/img1/frame{number}.png")
    entries = command("walk", "--track")
    assert {(e["category_id"], e["track_id"]) for e in entries} == {(RED, 1), (BLUE, 2)}
    assert [(e["file_name"], e["frame"], e["time"]) for e in entries[::2]] == [
        (f"img1/frame{number + 1}.png", number, number / 4) for number in range(12)
    ]
    assert len(played("out/pictures/walk.mp4")) == 12
    assert command("walk", "--fps=10")[-1]["time"] == 1.1


def test_tracks_start_anew_in_each_video_and_leave_out_what_lasts_one_frame(command):
    steady, flash, weak = (RED, 4, 4, 24, 20), (BLUE, 30, 60, 50, 80), (RED, 4, 4, 24, 20, 0.3)
    write_video("a.mkv", [scene(), scene(steady), scene(steady, flash), scene(weak), scene(steady)])
    write_video("b.mkv", [scene(flash)])
    seen = [(e["image_id"], e["track_id"]) for e in command(".", "--track")]
    assert seen == [*((f"a.mkv/{number}", 1) for number in range(1, 5)), ("b.mkv/0", 1)]
    strong = command(".", "--track", "--threshold=0.5")  # The drawn videos are no inputs.
    assert [e["frame"] for e in strong] == [1, 2, 4, 0]


def test_one_animal_gives_deeplabcuts_table_with_a_row_for_each_frame(command):
    write_video("a.mkv", crossing(3))
    command("a.mkv", "--write=deeplabcut", model="corners")
    table = pandas.read_csv("out/deeplabcut/a.csv", header=[0, 1, 2], index_col=0)
    assert table.columns.names == ["scorer", "bodyparts", "coords"]
    assert list(table.columns.unique("bodyparts")) == ["'-top left", "bottom, right"]
    assert list(table.index) == [0, 1, 2] and table.loc[2].tolist() == [0, 0, 1, 100, 60, 0.5]


def test_tracked_animals_keep_their_columns_through_frames_without_them(command):
    write_video("a.mkv", [*crossing(2), scene(), crossing()[3] * np.uint8([0, 0, 1])])
    flags = "--boxes_from=colours", "--track", "--write=deeplabcut,mot,coco"
    assert [e["track_id"] for e in command("a.mkv", *flags, model="corners")] == [1, 2, 1, 2, 2]
    table = pandas.read_csv("out/deeplabcut/a.csv", header=[0, 1, 2, 3], index_col=0)
    lefts = table.xs(("'-top left", "x"), axis=1, level=("bodyparts", "coords"))
    np.testing.assert_array_equal(lefts, [[0, 80], [4, 76], [np.nan] * 2, [np.nan, 68]])
    assert (
        Path("out/mot/a.txt").read_text().endswith("4,2,68.00,34.00,16.00,20.00,0.7500,-1,-1,-1\n")
    )
    assert len(played("out/pictures/a.mp4")) == 4
    summary = coldframe.convert("out/coco", "records", images="out/frames")
    assert sum(split["keypoints"] for split in summary["splits"].values()) == 10


def test_ctrl_c_leaves_valid_files_of_the_frames_so_far(command, exact_models, monkeypatch):
    def interrupted(examples, batch_size):
        if next(batches) == 2:
            raise KeyboardInterrupt
        return map(scenes.found_in, examples)

    batches = iter(range(9))
    monkeypatch.setattr(exact_models("colours"), "_batched", interrupted)
    write_video("a.mkv", crossing())
    entries = command("a.mkv", "--batch_size=3", "--write=coco,megadetector,mot", status=130)
    assert len(entries) == 12 and len(played("out/pictures/a.mp4")) == 6
    assert len(json.loads(Path("out/coco/annotations.json").read_text())["images"]) == 6
    [video] = json.loads(Path("out/megadetector/detections.json").read_text())["images"]
    assert video["frames_processed"] == [0, 1, 2, 3, 4, 5] and video["frame_rate"] == 10
    assert len(Path("out/mot/a.txt").read_text().splitlines()) == 12
    assert not list(Path("out").rglob("*.partial"))


@pytest.mark.parametrize("model", ["colours", "corners"])
def test_only_a_few_frames_are_held_at_a_time(command, exact_models, monkeypatch, model):
    def watched(examples, batch_size):
        examples = list(examples)
        images.extend(weakref.ref(given["image"]) for given in examples)
        gc.collect(0)
        held.append(sum(image() is not None for image in images))
        return map(scenes.found_in, examples)

    images, held = [], []
    monkeypatch.setattr(exact_models("colours"), "_batched", watched)
    write_video("a.mkv", [scene()] * 100)
    command(
        "a.mkv",
        "--batch_size=2",
        "--track",
        *["--boxes_from=colours"] * (model == "corners"),
        model=model,
    )
    assert len(images) == 100 and max(held) < 16


def test_python_streams_results_with_their_frames(exact_models, tmp_path):
    path = write_video(tmp_path / "a.mkv", crossing(4))
    *_, last = exact_models("colours").stream(path, track=True, classes=scenes.NAMES[BLUE])
    assert (last["frame"], last["time"], last["track_ids"].tolist()) == (3, 0.3, [1])
    assert last["boxes"].tolist() == [[34, 68, 54, 84]] and last["image"].shape == (60, 100, 3)
    animals = exact_models("corners").stream([path], boxes_from=exact_models("colours"), track=True)
    assert [found["track_id"] for found in animals] == [1, 2] * 4
    (tmp_path / "b.mp4").write_text("no video")
    with pytest.raises(coldframe.DataError, match=r"b\.mp4: cannot be opened"):
        list(exact_models("colours").stream(tmp_path))


@pytest.mark.parametrize(
    ("model", "flag", "words"),
    [
        ("corners", "--track", "--track is for a detector"),
        ("corners", "--tile=64", "--tile is for a detector"),
        ("corners", "--write=yolo", "--write=yolo is for a run that gives boxes"),
        ("colours", "--write=deeplabcut", "--write=deeplabcut is for a run that gives keypoints"),
        ("colours", "--write=cvet", "Did you mean cvat?"),
        ("colours", "--fps=5", "--fps is for folders of frames"),
        ("colours", "--tile=8", "pixels from 32"),
    ],
)
def test_a_flag_that_does_not_apply_is_refused_before_any_work(command, capsys, model, flag, words):
    write_video("a.mkv", crossing(1))
    command("a.mkv", flag, model=model, status=2)
    assert words in capsys.readouterr().err and not Path("out").exists()


def test_a_users_video_is_never_drawn_over(command, capsys):
    Path("out/pictures").mkdir(parents=True)
    mine = write_video(Path("out/pictures/a.mp4"), crossing(1), codec="mpeg4", pixels="yuv420p")
    content = mine.read_bytes()
    command(str(mine), status=2)
    assert "a.mp4: exists, and is not" in capsys.readouterr().err and mine.read_bytes() == content
