"""What users' records hold, and the response to each kind of fault."""

import io

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image, ImageOps

from coldframe import DataConfig, DataError, LabelMapDecoder, Reader, SimpleDecoder
from coldframe.dataloaders.checks import check_sample, explained
from coldframe.records.classes import ClassTable
from tests.support import box_record, image_bytes, write_records

CLASSES = ClassTable.compact({1: "cat", 40: "dog"}, "labels.pbtxt")
SIMPLE = SimpleDecoder(CLASSES)
BY_NAME = LabelMapDecoder({"cat": 1, "dog": 40}, CLASSES)
TEXT, LABEL = "image/object/class/text", "image/object/class/label"


def decode(record, decoder=SIMPLE):
    example = decoder.traced_load(decoder.traced_parse(tf.constant(record)))
    return tf.nest.map_structure(lambda value: value.numpy(), example)


def reader(path, decoder=SIMPLE, **settings):
    return Reader(DataConfig(input_path=str(path), **settings), decoder)


def refusal(tmp_path, record, decoder=SIMPLE):
    good = box_record(changes={TEXT: "cat"})
    path = write_records(tmp_path / "data.tfrecord", [good, record, good])
    with pytest.raises(DataError) as error:
        check_sample(reader(path, decoder))
    assert str(error.value).startswith(f"{path}, record 2")
    return str(error.value)


def encoded(image, format, **options):
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()


def test_missing_size_area_and_crowd_flags_are_derived():
    example = decode(box_record(labels=[40], changes={"image/height": None, "image/width": None}))
    assert (example["height"], example["width"], example["fault"]) == (24, 32, b"")
    assert example["groundtruth_area"].tolist() == [12 * 12]
    assert example["groundtruth_is_crowd"].tolist() == [False]
    assert (example["groundtruth_classes"][0], example["groundtruth_outputs"][0]) == (40, 1)


def test_ids_are_opaque_and_an_absent_one_comes_from_the_image():
    assert decode(box_record(changes={"image/source_id": "a b.jpg"}))["source_id"] == b"a b.jpg"
    made = [
        decode(box_record(changes={"image/source_id": id}, seed=seed))["source_id"]
        for id, seed in [("", 1), (None, 1), (None, 2)]
    ]
    assert made[0] == made[1] != made[2]
    regenerated = SimpleDecoder(regenerate_source_id=True).parse(box_record(seed=1))
    assert regenerated["source_id"] == made[0]


def test_boxes_are_clipped_swapped_or_dropped_and_counted():
    boxes = [[-0.02, 0, 0.5, 1.1], [0.5, 0.75, 0.25, 0.5], [0.5, 0.5, 0.5, 1], [0, 0, 1, 1]]
    example = decode(box_record(boxes, [1, 40, 1, 40], {"image/object/is_crowd": [0, 0, 0, 1]}))
    expected = [[0, 0, 0.5, 1], [0.25, 0.5, 0.5, 0.75], [0, 0, 1, 1]]
    assert example["groundtruth_boxes"].tolist() == expected
    assert example["groundtruth_classes"].tolist() == [1, 40, 40]
    assert example["groundtruth_is_crowd"].tolist() == [False, False, True]
    noted = {name.split()[-1]: count for name, count in example["notes"].items() if count}
    assert noted == {"clipped": 1, "swapped": 1, "dropped": 1}


@pytest.mark.parametrize(
    ("mode", "format"),
    [
        *[(mode, "JPEG") for mode in ("L", "CMYK")],
        *[(mode, "PNG") for mode in ("L", "LA", "RGBA", "P", "I;16")],
        *[(mode, "BMP") for mode in ("RGB", "L")],
        *[(mode, "WEBP") for mode in ("RGB", "RGBA")],
        ("P", "GIF"),
    ],
)
def test_images_are_decoded_by_content_to_rgb(mode, format):
    colour = (102, 102, 102) if mode in ("L", "LA", "I;16") else (204, 102, 51)
    image = Image.new("RGB", (32, 24), colour)
    image = Image.new(mode, (32, 24), 102 * 257) if mode == "I;16" else image.convert(mode)
    example = decode(box_record(changes={"image/encoded": encoded(image, format)}))
    assert example["image"].shape == (24, 32, 3)
    np.testing.assert_allclose(example["image"][5, 5], colour, atol=4)


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_the_declared_size_tells_whether_exif_rotation_applies(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    content = encoded(Image.open(io.BytesIO(image_bytes())), "JPEG", exif=exif)
    turned = {"image/encoded": content, "image/height": 32, "image/width": 24}
    upright = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(content))), int)
    assert np.abs(decode(box_record(changes=turned))["image"] - upright).mean() < 3
    assert decode(box_record(changes={"image/encoded": content}))["image"].shape == (24, 32, 3)


def test_a_declared_size_that_nothing_explains_is_noted():
    example = decode(box_record(changes={"image/height": 32, "image/width": 24}))
    assert example["notes"]["images of another size than declared"] == 1


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        (box_record(changes={"image/encoded": b""}), "image/encoded is missing or empty"),
        (box_record(changes={"image/encoded": image_bytes()[:-200]}), "cannot be decoded"),
        (box_record(labels=[2], changes={"image/filename": "a.jpg"}), "(a.jpg): class id 2 is not"),
        (box_record(changes={LABEL: None, TEXT: "cat"}), "label_map_decoder"),
        (box_record([[0, 0, 1, 1]] * 2, [1]), "2 boxes have 1 class labels"),
        (box_record(changes={"image/object/area": [1.0, 2.0]}), "1 boxes have 2 areas"),
        (box_record(changes={"image/object/bbox/xmax": None}), "another coordinate list"),
        (box_record([[3, 4, 20, 30]]), "coordinate is 3, but records hold fractions"),
        (box_record([[0, np.nan, 1, 1]]), "coordinate is nan"),
        (box_record(changes={"image/source_id": 5}), "is a int64_list; write it as a bytes_list"),
        (b"\xff\xfe not a record", "not a tf.Example"),
        (box_record(changes={TEXT: "dog"}), 'gives "dog" the id 1, but labels.pbtxt gives it 40'),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_a_faulty_record_is_refused_with_its_place(tmp_path, record, expected):
    assert expected in refusal(tmp_path, record)


def test_a_name_outside_the_label_map_is_refused_with_the_nearest(tmp_path):
    assert decode(box_record(changes={TEXT: "dog"}), BY_NAME)["groundtruth_classes"] == [40]
    message = refusal(tmp_path, box_record(changes={TEXT: "Cat"}), BY_NAME)
    assert 'class "Cat" is not in labels.pbtxt. Nearest: "cat".' in message


def test_a_sequence_example_is_refused_with_the_keys_expected_and_found(tmp_path):
    clip = tf.train.SequenceExample()
    clip.feature_lists.feature_list["image/encoded"].feature.add().bytes_list.value.append(b"x")
    message = refusal(tmp_path, clip.SerializeToString())
    assert "Expected keys: image/encoded, image/object/bbox/ymin" in message
    assert "Found a SequenceExample with: image/encoded (per frame)" in message


def test_a_decoder_on_its_own_raises_too():
    assert SIMPLE(box_record())["image"].shape == (24, 32, 3)
    with pytest.raises(tf.errors.InvalidArgumentError, match="class id 2"):
        SIMPLE(box_record(labels=[2]))


def ids(example, seed):
    return tf.strings.to_number(example["source_id"], tf.int32), {}


@pytest.fixture
def damaged(tmp_path):
    """Records 0 to 7, of which 2 has a broken image and 4 a wrong class; the file ends within 7."""
    changes = {2: {"image/encoded": b"not an image"}, 4: {LABEL: [9]}}
    path = tmp_path / "damaged.tfrecord"
    write_records(path, [box_record(changes=changes.get(id), seed=id) for id in range(8)])
    path.write_bytes(path.read_bytes()[:-50])
    return path


def test_a_fault_met_in_training_names_its_record(damaged):
    source = reader(damaged, global_batch_size=1)
    with pytest.raises(DataError, match=r"damaged.tfrecord, record 3 \(2\): the image cannot"):  # noqa: SIM117
        with explained(source):
            list(source.dataset(ids))


def test_faults_are_skipped_and_counted_on_request(damaged, logged):
    settings = {"is_training": True, "shuffle_buffer_size": 1, "skip_faulty_records": True}
    source = reader(damaged, global_batch_size=5, **settings)
    check_sample(source)
    assert "record 8: the file is cut short" in logged[0]
    batch = next(iter(source.batches(ids)))
    assert batch.inputs.numpy().tolist() == [0, 1, 3, 5, 6]
    assert batch.notes["faulty examples skipped"].numpy().tolist() == [0, 0, 1, 1, 0]


@pytest.mark.parametrize(
    ("damage", "expected"),
    [
        (lambda content: content[:-9], "record 3: the file is cut short"),
        (lambda content: b"name,x,y\n" * 9, "record 1: the file is not a TFRecord"),
        (lambda content: b"", "holds no examples"),
    ],
)
def test_a_damaged_file_is_refused_with_its_name(tmp_path, damage, expected):
    path = tmp_path / "data.tfrecord"
    write_records(path, [box_record()] * 3)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(DataError, match=f"data.tfrecord.*{expected}"):
        check_sample(reader(path))


def test_the_real_record_with_empty_images_is_refused(shared):
    with pytest.raises(DataError, match=r"default.tfrecord, record 1 .* missing or empty"):
        check_sample(reader(shared / "voc100/gts/tfrecord_format/default.tfrecord"))
