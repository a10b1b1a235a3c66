import pytest
import tensorflow as tf
import yaml

from coldframe import DataError
from coldframe.datasets import convert
from tests.datasets.samples import coco, picture, pictures, write, write_json


def labels_in(out):
    """The split and the class names of each image."""
    found = {}
    for path in out.glob("*.tfrecord"):
        for record in tf.data.TFRecordDataset(str(path)).as_numpy_iterator():
            feature = tf.train.Example.FromString(record).features.feature
            [name], texts = (
                feature[k].bytes_list.value for k in ("image/filename", "image/class/text")
            )
            found[name.decode().rpartition("/")[2]] = [path.name[:3], *map(bytes.decode, texts)]
    return found


def is_multilabel(out):
    return yaml.safe_load((out / "data.yaml").read_text())["task"]["train_data"]["is_multilabel"]


@pytest.mark.parametrize(
    "layout",
    [
        "{split}/{name}",
        "{name}/{split}",
        "archive/my set/{split}/{name}",
        "seg_{split}/seg_{split}/{name}",
        "{split}/{name}/images",
    ],
)
def test_folders_give_classes_and_splits(data, out, layout):
    expected = {}
    for split in ("train", "valid"):
        for name in ("bus", "=cat, big"):
            picture(data / layout.format(split=split, name=name) / f"{len(expected)}.jpg")
            expected[f"{len(expected)}.jpg"] = [split[:3], name]
    write(data / "README.txt", "Photographs")
    assert convert(data, out)["format"] == "class_folders"
    assert labels_in(out) == expected and not is_multilabel(out)


def test_a_class_may_be_named_train_or_mask_and_strays_are_noted(data, out):
    for name in ("train", "bus", "with_mask"):
        pictures(data / name, ["1.jpg", "2.jpg"])
    picture(data / "cover.jpg")
    (data / "tram").mkdir()
    summary = convert(data, out, task="classes")
    assert summary["classes"] == ["bus", "train", "with_mask"]
    notes = " ".join(summary["notes"])
    assert "no class's folder: 1 (cover.jpg)" in notes and "give no class: 1 (tram)" in notes


def test_faces_with_and_without_masks_are_classes(data, out):
    for name in ("with_mask", "without_mask"):
        pictures(data / name, ["1.jpg", "2.jpg"])
    assert convert(data, out)["classes"] == ["with_mask", "without_mask"]


@pytest.mark.parametrize("folders", [("train", "val"), ("cats",), ("images", "depth")])
def test_folders_that_name_no_classes_are_refused(data, out, folders):
    for name in folders:
        pictures(data / name)
    with pytest.raises(DataError, match="holds no annotations"):
        convert(data, out)


@pytest.mark.parametrize(
    ("table", "first", "second"),
    [
        ("file,label\na.jpg,big cat\nb.jpg,dog", ["big cat"], ["dog"]),
        ("a.jpg,cat\r\nb.jpg,dog\r\n", ["cat"], ["dog"]),
        ("\ufeffLabel;Image ID\n3.0;a\n7;b", ["3"], ["7"]),
        ("id,breed\na,pug\nb,'=akita", ["pug"], ["=akita"]),
        ("file,label\na.jpg,cat\nb.jpg,dog\na.jpg,dog", ["cat", "dog"], ["dog"]),
        ("file,label\na.jpg,cat|dog\nb.jpg,", ["cat", "dog"], []),
        ("image_name,tags\na,haze road\nb,road", ["haze", "road"], ["road"]),
        ("file,labels\na.jpg,\"['cat', 'big dog']\"\nb.jpg,[]", ["cat", "big dog"], []),
        ("filename, cat, dog\na.jpg, 1, 1\nb.jpg, 0, 1", ["cat", "dog"], ["dog"]),
        ("filename,cat,dog\na.jpg,1,0\nb.jpg,0,1", ["cat"], ["dog"]),
    ],
)
@pytest.mark.parametrize("is_named", [False, True])
def test_a_table_gives_one_class_or_several(data, out, table, first, second, is_named):
    pictures(data / "images")
    path = write(data / "labels.csv", table)
    assert convert(path if is_named else data, out)["format"] == "class_table"
    assert {name: row[1:] for name, row in labels_in(out).items()} == {
        "a.jpg": first,
        "b.jpg": second,
    }
    assert is_multilabel(out) == (len(first) > 1)


@pytest.mark.parametrize("header", ["file,label,bbox", "file,label,xmin", "file,label,score"])
def test_a_table_with_more_than_classes_is_not_read_for_them_alone(data, out, header):
    pictures(data)
    write(data / "labels.csv", f"{header}\na.jpg,cat,1\nb.jpg,dog,2")
    with pytest.raises(DataError):
        convert(data, out)


def test_a_row_with_an_unquoted_comma_is_refused_with_its_line(data, out):
    pictures(data)
    write(data / "labels.csv", "file,label\na.jpg,cat\nb.jpg,cat,dog")
    with pytest.raises(DataError, match=r"labels.csv:3: does not fit"):
        convert(data, out)


def test_boxes_give_their_images_classes_on_request(data, out):
    pictures(data)
    write_json(data / "labels.json", coco())
    convert(data, out, task="classes")
    assert [row[1:] for _, row in sorted(labels_in(out).items())] == [["cat", "dog"], ["dog"]]


def test_another_task_is_refused_with_what_the_source_holds(data, out):
    for name in ("cat", "dog"):
        pictures(data / name)
    with pytest.raises(DataError, match="holds classes of whole images, not boxes"):
        convert(data, out, task="boxes")
    assert not out.exists()
