"""Renaming, dropping and joining, and what a made split keeps together."""

import numpy as np
import pytest
import yaml
from PIL import Image, ImageEnhance

from coldframe import DataError, convert
from coldframe.cli.main import main
from coldframe.datasets.notes import Notes
from coldframe.datasets.related import families
from tests.datasets import samples
from tests.datasets.samples import picture, read_records, run

BOX = 8, 4, 40, 20


def source(folder, classes, write=samples.write_voc):
    """`classes` gives the names of each image's boxes."""
    labels = {name: [(own, *BOX) for own in names] for name, names in classes.items()}
    samples.pictures(folder, labels)
    write(folder, labels)
    return folder


def plain(count, start=0):
    return {f"{n}.jpg": ["cat"] for n in range(start, start + count)}


def side_of(result):
    return {name: split for split, names in result.splits.items() for name in names}


def photo(seed):
    cells = np.random.default_rng(seed).integers(30, 220, (10, 20, 3), np.uint8)
    return Image.fromarray(cells).resize((samples.WIDTH, samples.HEIGHT), Image.Resampling.BICUBIC)


PETS = {"a.jpg": ["Cat", "kitten", "dog"], "b.jpg": ["kitten", "kitten"], "c.jpg": ["toy", "dog"]}


@pytest.mark.parametrize("write", [samples.write_coco, samples.write_voc, samples.write_yolo])
def test_classes_are_renamed_merged_and_dropped_with_counts(tmp_path, write):
    pets = source(tmp_path / "pets", PETS, write)
    before = run(pets, tmp_path / "before").ids
    result = run(pets, tmp_path / "out", rename={"Cat": "cat", "kitten": "cat"}, drop=["toy"])
    names = {name: [box[0] for box in boxes] for name, boxes in result.labels.items()}
    assert names == {"a.jpg": ["cat", "cat", "dog"], "b.jpg": ["cat", "cat"], "c.jpg": ["dog"]}
    assert result.ids == {"cat": before["Cat"], "dog": before["dog"]}
    assert result.summary["classes"] == ["cat", "dog"]
    assert 'Merged "kitten" into "cat": 3 labels in 2 images.' in result.notes
    assert 'Dropped "toy": 1 label in 1 image.' in result.notes


def test_names_may_swap_and_hold_the_sign_that_parts_them(tmp_path):
    odd = source(tmp_path / "odd", {"a.jpg": ["=SUM(1)", "x=y"], "b.jpg": ["x=y"]})
    flags = ["--rename==SUM(1)=x=y", "--rename=x=y==SUM(1)"]
    assert main(["convert", str(odd), f"--out={tmp_path}/out", *flags]) == 0
    names = sorted(r["image/object/class/text"] for r in read_records(tmp_path / "out"))
    assert names == [[b"=SUM(1)"], [b"x=y", b"=SUM(1)"]]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"rename": ["kiten=cat"]}, "Did you mean kitten"),
        ({"rename": ["kitten"]}, "Write OLD=NEW"),
        ({"rename": ["kitten="]}, "use --drop"),
        ({"rename": ["dog=a"], "drop": ["dog"]}, "two different ends"),
        ({"drop": ["Cat", "kitten", "dog", "toy"]}, "every class"),
    ],
)
def test_a_change_that_cannot_be_meant_is_refused(tmp_path, options, said):
    with pytest.raises(DataError, match=said):
        convert(source(tmp_path / "pets", PETS), tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_a_classifier_loses_the_images_of_a_dropped_class(tmp_path):
    for name in ("cat", "dog", "pup", "toy"):
        samples.pictures(tmp_path / "pets" / name, ["1.jpg", "2.jpg"])
    summary = convert(tmp_path / "pets", tmp_path / "out", rename=["pup=dog"], drop="toy")
    names = sorted(r["image/class/text"][0] for r in read_records(tmp_path / "out"))
    assert summary["classes"] == ["cat", "dog"] and names == [b"cat"] * 2 + [b"dog"] * 4


def test_pixels_of_merged_classes_share_an_id_and_dropped_ones_are_ignored(tmp_path):
    values = np.repeat(np.uint8([0, 1, 2, 3]), 20)[None].repeat(40, axis=0)
    for name in "abc":
        picture(tmp_path / f"map/images/{name}.jpg")
        (tmp_path / "map/masks").mkdir(exist_ok=True)
        Image.fromarray(values).save(tmp_path / f"map/masks/{name}.png")
    convert(tmp_path / "map", tmp_path / "out", rename={"1": "2"}, drop=["3"])
    [content] = read_records(tmp_path / "out")[0]["image/segmentation/class/encoded"]
    stored = np.asarray(Image.open(samples.write(tmp_path / "stored.png", content)))
    assert stored[0, ::20].tolist() == [0, 2, 2, 255]
    task = yaml.safe_load((tmp_path / "out/data.yaml").read_text())["task"]
    assert task["source_masks"]["values"][2] == 2


def test_sources_are_joined_by_name_and_the_first_stays_as_it_was(tmp_path):
    old = source(tmp_path / "old", plain(20) | {"20.jpg": ["dog"]}, samples.write_coco)
    new = source(
        tmp_path / "new", {f"{n}.jpg": ["ant", "dog"] for n in range(15, 25)}, samples.write_yolo
    )
    alone, both = run(old, tmp_path / "alone"), run([old, new], tmp_path / "both")
    assert both.ids == {"cat": 1, "dog": 2, "ant": 3}
    assert side_of(alone).items() <= side_of(both).items()
    assert [box[0] for box in both.labels["new/15.jpg"]] == ["ant", "dog"]
    assert len({record["image/source_id"][0] for record in both.records.values()}) == 31
    assert len(both.splits["val"]) == len(alone.splits["val"]) + 2
    assert "Classes that new lacks" in both.notes


def test_the_files_of_two_splits_stay_those_splits(tmp_path):
    paths = [
        source(tmp_path / n, plain(5, 10 * at), samples.write_coco)
        for at, n in enumerate(["train", "val"])
    ]
    named = [(path / "labels.json").rename(path / f"{path.name}.json") for path in paths]
    assert run(named, tmp_path / "out").splits == {"train": [*plain(5)], "val": [*plain(5, 10)]}


def test_sources_of_different_kinds_are_refused(tmp_path):
    for name in ("cat", "dog"):
        picture(tmp_path / "folders" / name / "1.jpg")
    with pytest.raises(DataError, match=r"folders: holds .* Name a kind that both have"):
        convert([source(tmp_path / "boxes", plain(3)), tmp_path / "folders"], tmp_path / "out")


@pytest.mark.parametrize("out", ["first", "second"])
def test_added_images_leave_the_old_ones_in_their_splits(tmp_path, out):
    before = side_of(run(source(tmp_path / "pets", plain(30)), tmp_path / "first"))
    source(tmp_path / "pets", plain(45, 30))
    after = run(tmp_path / "pets", tmp_path / out)
    assert before.items() <= side_of(after).items() and len(after.splits["val"]) == 15
    assert "have kept their splits" in after.notes


def test_old_images_are_known_though_a_new_folder_lengthens_their_names(tmp_path):
    source(tmp_path / "pets/may", plain(30))
    before = side_of(run(tmp_path / "pets", tmp_path / "out"))
    source(tmp_path / "pets/june", plain(10))
    after = side_of(run(tmp_path / "pets", tmp_path / "out"))
    assert {name: after[f"may/{name}"] for name in before} == before


@pytest.mark.parametrize(
    "pattern",
    [
        "IMG_{0}_jpg.rf.{1:032x}.jpg",
        "clip{0}_frame_{1:05d}.jpg",
        "cam{0}_mp4-{1}_jpg.rf.{1:032x}.jpg",
    ],
)
def test_copies_and_frames_stay_on_one_side(tmp_path, pattern):
    groups = [[pattern.format(group, n) for n in range(4)] for group in range(10)]
    result = run(source(tmp_path / "s", {n: ["cat"] for g in groups for n in g}), tmp_path / "out")
    assert all(len({side_of(result)[name] for name in group}) == 1 for group in groups)
    assert len(result.splits["val"]) == 8


def test_numbered_photographs_are_no_video():
    names = ["IMG_0001.jpg", "IMG_0002.jpg", "mainframe1.jpg", "mainframe2.jpg", "1.jpg", "2.jpg"]
    assert families(names, {}, Notes()) == dict(zip(names, names, strict=True))


def test_one_video_is_split_by_stretches_of_time(tmp_path):
    result = run(
        source(tmp_path / "s", {f"frame{n}.jpg": ["cat"] for n in range(50)}), tmp_path / "out"
    )
    held = {int(name[5:-4]) for name in result.splits["val"]}
    assert len(held) == 10 and len({number // 5 for number in held}) == 2


def test_near_duplicates_stay_on_one_side_whatever_their_names(tmp_path):
    pets = source(tmp_path / "pets", plain(40))
    for n in range(20):
        photo(n).save(pets / f"{n}.jpg", quality=95)
        ImageEnhance.Brightness(photo(n)).enhance(1.1).save(pets / f"{n + 20}.jpg", quality=60)
    sides = side_of(result := run(pets, tmp_path / "out"))
    assert all(sides[f"{n}.jpg"] == sides[f"{n + 20}.jpg"] for n in range(20))
    assert len(result.splits["val"]) == 8 and "flatters" not in result.notes


def test_a_near_duplicate_across_a_sources_own_splits_gets_a_note(tmp_path):
    source(tmp_path / "pets/train", plain(4))
    source(tmp_path / "pets/val", plain(3, 10))
    photo(0).save(tmp_path / "pets/train/2.jpg", quality=95)
    photo(0).save(tmp_path / "pets/val/11.jpg", quality=50)
    result = run(tmp_path / "pets", tmp_path / "out")
    assert (
        "near-duplicates of one in train, which flatters scores: 1 (val/11.jpg is like train/2.jpg)"
        in result.notes
    )
    assert len(result.splits["val"]) == 3


def test_rare_classes_get_a_place_on_both_sides_and_a_lone_one_trains(tmp_path):
    classes = plain(40) | {f"{name}{n}.jpg": [name] for name in "abcdef" for n in range(2)}
    classes |= {f"{name}.jpg": [name] for name in "stuvwxyz"}
    result = run(source(tmp_path / "pets", classes), tmp_path / "out")
    seen = {s: {classes[name][0] for name in names} for s, names in result.splits.items()}
    assert seen == {"train": {"cat", *"abcdefstuvwxyz"}, "val": {"cat", *"abcdef"}}
    assert len(result.splits["val"]) == 12
