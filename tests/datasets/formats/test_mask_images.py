import io

import numpy as np
import pytest
import tensorflow as tf
import yaml
from PIL import Image

from coldframe import DataError
from coldframe.datasets import convert
from tests.datasets.samples import picture, write, write_json

STRIPES = np.tile(np.arange(80) // 30, (40, 1))
"""0, 1 and 2 from left to right."""
COLOURS = np.uint8([[200, 10, 10], [10, 200, 10], [155, 155, 155]])


def pair(data, mask, name="a", images="images", masks="masks", ending=".png", **options):
    picture(data / images / f"{name}.jpg")
    (data / masks).mkdir(parents=True, exist_ok=True)
    image = mask if isinstance(mask, Image.Image) else Image.fromarray(mask)
    image.save(data / masks / f"{name}{ending}", **options)


def with_palette(indices, colours):
    image = Image.fromarray(np.uint8(indices))
    image.putpalette(np.uint8(colours).tobytes())
    return image


def masks_in(out):
    found = []
    for record in tf.data.TFRecordDataset([*map(str, out.glob("*.tfrecord"))]).as_numpy_iterator():
        feature = tf.train.Example.FromString(record).features.feature
        [png] = feature["image/segmentation/class/encoded"].bytes_list.value
        found.append(np.asarray(Image.open(io.BytesIO(png))))
    return found


def source_masks(out):
    return yaml.safe_load((out / "data.yaml").read_text())["task"]["source_masks"]


@pytest.mark.parametrize(
    ("values", "ids", "said"),
    [
        ([0, 1, 2], [0, 1, 2], "No value is ignored"),
        ([0, 7, 255], [0, 7, 255], "Ignored: 255 (25.0% of pixels)"),
        ([0, 128, 255], [0, 1, 2], "255 is taken for a class"),
        ([0, 128, 255], [0, 1, 2], "To name them, add classes.txt"),
        ([0, 255, 255], [0, 1, 1], "255 is taken for a class"),
        ([0, 300, 4000], [0, 1, 2], "No value is ignored"),
    ],
)
def test_255_is_ignored_only_beside_indices(data, out, values, ids, said):
    pair(data, np.array(values, np.uint8 if max(values) < 256 else np.uint16)[STRIPES])
    assert said in " ".join(convert(data, out)["notes"])
    assert (masks_in(out)[0] == np.array(ids)[STRIPES]).all()
    kept = [(id, value) for id, value in zip(ids, values, strict=True) if id != 255]
    assert all(source_masks(out)["values"][id] == value for id, value in kept)


def test_the_choice_of_ignored_values_can_be_overruled(data, out):
    pair(data, np.uint8([0, 1, 255])[STRIPES])
    assert convert(data, out, ignore=["none"])["classes"] == ["0", "1", "255"]
    assert convert(data, out, ignore=[0], overwrite=True)["classes"] == ["1", "255"]
    assert (masks_in(out)[0] == np.array([255, 0, 1])[STRIPES]).all()
    with pytest.raises(DataError, match=r'"9", which is in no mask. They hold 0, 1, 255'):
        convert(data, out, ignore=[9], overwrite=True)


def test_colours_count_and_not_the_indices_of_palettes_that_differ(data, out):
    pair(data, COLOURS[STRIPES], "a")
    pair(data, with_palette(2 - STRIPES, COLOURS[::-1]), "b")
    pair(data, np.dstack([COLOURS[STRIPES], np.full((40, 80), 255, np.uint8)]), "c")
    assert convert(data, out)["classes"] == ["#0AC80A", "#9B9B9B", "#C80A0A"]
    assert all((mask == np.array([2, 0, 1])[STRIPES]).all() for mask in masks_in(out))
    assert source_masks(out)["mode"] == "colour"


def test_a_legend_names_only_the_colours_that_it_has_right(data, out):
    mask = COLOURS[STRIPES]
    mask[0, :5] = 0
    pair(data, mask)
    listed = {"Roof": "#c80a0a", "Grass": "#00FF00", "Unlabeled": "#9B9B9B"}
    write_json(
        data / "classes.json", {"classes": [{"title": n, "color": c} for n, c in listed.items()]}
    )
    summary = convert(data, out)
    assert summary["classes"] == ["#0AC80A", "Roof"]
    assert "no mask has: #00FF00 (Grass)" in summary["notes"][0]
    assert masks_in(out)[0][[0, 1, 1, 1], [0, 0, 40, 70]].tolist() == [255, 1, 0, 255]


@pytest.mark.parametrize(
    ("name", "text", "mask"),
    [
        ("classes.txt", "sky\nsea\nsand\n", np.uint8(STRIPES)),
        ("classes.txt", "sky\nsea\nsand\n", np.uint8(STRIPES * 100)),
        ("_classes.csv", "Pixel Value, Class\n0, sky\n1, sea\n2, sand", np.uint8(STRIPES)),
        ("class_dict.csv", "name,r,g,b\nsky,200,10,10\nsea,10,200,10\nsand,155,155,155", None),
        ("label_colors.txt", "200 10 10\tsky\n10 200 10\t\tsea\n155 155 155 sand\n", None),
        ("labelmap.txt", "# a:b\nsky:200,10,10::\nsea:10,200,10::\nsand:155,155,155::", None),
    ],
)
def test_the_usual_files_of_names_are_read(data, out, name, text, mask):
    pair(data, with_palette(STRIPES, COLOURS) if mask is None else mask)
    write(data / name, text)
    assert convert(data, out)["classes"] == ["sky", "sea", "sand"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("labels.csv", "filename,diagnosis\na.jpg,benign"),
        ("meta.yaml", "title: x"),
        ("meta.json", "{"),
    ],
)
def test_a_file_that_is_only_named_like_a_legend_is_passed_over(data, out, name, text):
    pair(data, np.uint8(STRIPES))
    write(data / name, text)
    write(data / "masks/classes.txt", "sky\nsea\nsand\n")
    summary = convert(data, out, task="pixels")
    assert summary["classes"] == ["sky", "sea", "sand"]
    assert f"{name} was not used to name the classes" in " ".join(summary["notes"])


@pytest.mark.parametrize(
    ("images", "masks", "ending"),
    [
        ("Kvasir-SEG/images", "Kvasir-SEG/masks", ".png"),
        ("lung_segmentation/xrays", "lung_segmentation/xrays_masks", ".png"),
        ("train_seg", "train_seg", "_mask.png"),
        ("images/img", "masks/img", ".png"),
    ],
)
def test_a_folder_that_holds_both_sides_is_not_one_of_masks(data, out, images, masks, ending):
    pair(data, np.uint8(STRIPES), "a", images, masks, ending)
    assert convert(data, out)["classes"] == ["0", "1", "2"]
    assert (masks_in(out)[0] == STRIPES).all()


def test_a_joined_class_takes_a_free_id_below_the_ignored_one(data, out):
    pair(data / "first", np.uint8([0, 254, 254])[STRIPES])
    pair(data / "second", np.uint8([0, 0, 7])[STRIPES], "b")
    assert convert([data / "first", data / "second"], out)["classes"] == ["0", "7", "254"]
    assert {tuple(np.unique(mask)) for mask in masks_in(out)} == {(0, 254), (0, 1)}


def test_vocs_layout_has_its_own_lists_and_keeps_its_indices(data, out):
    mask = with_palette(np.array([0, 40, 255])[STRIPES], np.arange(768) % 251)
    for name in "abc":
        pair(data, mask, name, "JPEGImages", "SegmentationClass")
        pair(data, mask, name, "JPEGImages", "SegmentationObject")
    for folder, train, val in [("Segmentation", "a\nb", "c"), ("Main", "a", "b\nc")]:
        write(data / f"ImageSets/{folder}/train.txt", train)
        write(data / f"ImageSets/{folder}/val.txt", val)
    summary = convert(data, out)
    assert summary["classes"] == ["0", "40"] and summary["splits"]["train"]["images"] == 2
    assert source_masks(out)["colours"][40] == "#78797A"


@pytest.mark.parametrize(
    ("images", "masks", "ending"),
    [
        ("images/{}", "annotations/{}", ".png"),
        ("{}/Images", "{}/Masks", "_mask.PNG"),
        ("{}_images", "{}_masks", ".gif"),
        ("img_dir/{}", "ann_dir/{}", ".tif"),
        ("{}", "{}", "_mask.png"),
    ],
)
def test_images_find_their_masks_in_the_usual_layouts(data, out, images, masks, ending):
    for split, step in (("train", 100), ("val", 0)):
        mask = np.uint8(STRIPES * step)
        pair(data, mask, "a", images.format(split), masks.format(split), ending)
    splits = convert(data, out)["splits"]
    assert [splits[name]["images"] for name in ("train", "val")] == [1, 1]
    assert sorted(len(np.unique(mask)) for mask in masks_in(out)) == [1, 3]


def test_what_has_no_partner_is_noted(data, out):
    for name in "abc":
        pair(data, np.uint8(STRIPES), name)
    (data / "images/b.jpg").unlink()
    (data / "masks/c.png").unlink()
    notes = " ".join(convert(data, out)["notes"])
    assert "no image: 1 (masks/b.png)" in notes and "lists them: 1 (c.jpg)" in notes


@pytest.mark.parametrize(
    ("mask", "ending", "said"),
    [
        (COLOURS[STRIPES], ".jpg", "a.jpg: is a JPEG.*thousands"),
        (np.random.default_rng(0).integers(0, 256, (40, 80, 3), "u1"), ".png", "has 3,200 colours"),
        (np.uint8(np.eye(40, 80) * np.arange(80)), ".png", "blends along edges"),
        (np.uint8(STRIPES[:, :40]), ".png", "is 40x40, but its image .* is 80x40"),
        (np.zeros((40, 80), np.uint8), ".png", "1 would be classes"),
    ],
)
def test_masks_that_hold_no_classes_are_refused(data, out, mask, ending, said):
    pair(data, mask, ending=ending)
    with pytest.raises(DataError, match=said):
        convert(data, out)


def test_a_mask_turns_with_its_image_or_is_scaled_to_it(data, out):
    pair(data, np.uint8(STRIPES))
    exif = Image.Exif()
    exif[0x0112] = 8
    picture(data / "images/a.jpg", exif=exif)
    convert(data, out)
    assert (masks_in(out)[0] == np.rot90(STRIPES)).all()
    pair(data, np.uint8(STRIPES[::2, ::2]))
    assert "Masks scaled" in " ".join(convert(data, out, overwrite=True)["notes"])
    assert (masks_in(out)[0] == STRIPES).all()


@pytest.mark.parametrize(
    ("name", "classes"),
    [
        ("wbc", ["0", "128", "255"]),
        ("dubai", ["#3C1098", "#6EC1E4", "#8429F6", "#E2A929", "#FEDD3A"]),
    ],
)
def test_real_masks_give_their_known_classes(shared, out, name, classes):
    assert convert(shared / name, out)["classes"] == classes
