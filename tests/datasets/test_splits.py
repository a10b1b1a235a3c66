from types import SimpleNamespace

import pytest

from coldframe.datasets.notes import Notes
from coldframe.datasets.splits import arrange, split_named


def items(split, count, *, is_labelled=True, per_group=1):
    return [
        SimpleNamespace(split=split, group=f"{split}{n // per_group}", is_labelled=is_labelled)
        for n in range(count)
    ]


def groups(members):
    return {item.group for item in members}


@pytest.mark.parametrize(
    ("name", "split"),
    [
        ("annotations/instances_val2017.json", "val"),
        ("valid/_annotations.coco.json", "val"),
        ("ValidationSet", "val"),
        ("test_project/TRAIN/labels.csv", "train"),
        ("train_val.json", "train"),
        ("image_info_test-dev2017.json", "test"),
        ("festival/latest/constraints.json", None),
    ],
)
def test_splits_are_known_by_whole_words(name, split):
    assert split_named(name) == split


@pytest.mark.parametrize(
    ("given", "sizes", "note"),
    [
        (items(None, 100), {"train": 80, "val": 20}, "seeded 80/20"),
        (items(None, 2), {"train": 1, "val": 1}, "seeded 80/20"),
        (items(None, 1), {"train": 1}, "too little data"),
        (items("test", 10), {"train": 8, "val": 2}, "its test split is used to train"),
        (items("train", 7) + items("test", 3), {"train": 7, "val": 3}, "written as val"),
        (items(None, 7) + items("val", 3), {"train": 7, "val": 3}, "in no other split trains"),
        (
            items("train", 10) + items("test", 3, is_labelled=False),
            {"train": 8, "val": 2, "test": 3},
            "seeded 80/20",
        ),
    ],
)
def test_missing_splits_are_made_and_said(given, sizes, note):
    notes = Notes()
    assert {name: len(members) for name, members in arrange(given, notes).items()} == sizes
    assert note in " ".join(notes)


def test_a_made_split_ignores_the_order_of_the_source_and_keeps_groups_whole():
    given = items(None, 100, per_group=5)
    splits = arrange(given, Notes())
    assert len(splits["val"]) == 20
    assert not groups(splits["train"]) & groups(splits["val"])
    assert groups(arrange(given[::-1], Notes())["val"]) == groups(splits["val"])


def test_more_data_moves_few_validation_images_into_training():
    before, after = (arrange(items(None, count), Notes()) for count in (500, 550))
    assert len(groups(before["val"]) & groups(after["train"])) <= 10
