import numpy as np
import pytest
import tensorflow as tf

from coldframe.configs.data import DataConfig, DecoderChoice, SequenceDecoderConfig
from coldframe.dataloaders import checks
from coldframe.dataloaders.decoders.sequences import SequenceDecoder
from coldframe.dataloaders.faults import Fault
from coldframe.dataloaders.reader import Reader
from coldframe.errors import DataError
from coldframe.records.classes import ClassTable
from coldframe.tasks.context.parser import pad_context
from tests.clips import LABEL_MAP, SIDES, as_lists, bank, box_of, clip_record
from tests.support import box_record, image_bytes, write_records

BANK = bank([[1, 2, 3], [4, 5, 6]])
IDS = "image/context_features_image_id_list"
EVERYTHING = {"load_context_features": True, "load_context_image_ids": True}
NO_BOX_LISTS = dict.fromkeys([*(f"region/bbox/{side}" for side in SIDES), "region/label/string"])


@pytest.fixture(scope="module")
def label_map(tmp_path_factory):
    path = tmp_path_factory.mktemp("map") / "labels.pbtxt"
    path.write_text(LABEL_MAP)
    return str(path)


def decode(label_map, record, **options):
    outputs = SequenceDecoder(label_map, **options)(tf.constant(record))
    return {key: np.asarray(value) for key, value in outputs.items()}


def test_the_worked_example_pads_after_lookup_and_reports_the_unknown_label(label_map, capfd):
    labels = [["fox"], ["fox", "dog"], ["dog", "cat"], []]
    dataset = tf.data.Dataset.from_tensors(clip_record(labels)).map(SequenceDecoder(label_map))
    [clip] = dataset.as_numpy_iterator()
    assert clip["groundtruth_classes"].tolist() == [[-1, -1], [-1, 1], [1, 2], [-1, -1]]
    assert clip["num_groundtruth_boxes"].tolist() == [1, 2, 2, 0]
    assert clip["groundtruth_weights"].tolist() == [[1, 0], [1, 1], [1, 1], [0, 0]]
    assert clip["groundtruth_boxes"][0].tolist() == [box_of(0, 0), [0, 0, 0, 0]]
    assert clip["groundtruth_boxes"][2].tolist() == [box_of(2, 0), box_of(2, 1)]
    assert clip["original_image_spatial_shape"].tolist() == [24, 32]
    assert clip["image"][3] == image_bytes(seed=3)
    assert "fox" in capfd.readouterr().err
    assert {key: (s.dtype.name, s.shape.rank) for key, s in dataset.element_spec.items()} == {
        "image": ("string", 1),
        "source_id": ("string", 1),
        "original_image_spatial_shape": ("int32", 1),
        "num_groundtruth_boxes": ("int32", 1),
        "groundtruth_boxes": ("float32", 3),
        "groundtruth_classes": ("int32", 2),
        "groundtruth_weights": ("float32", 2),
        "is_annotated": ("bool", 1),
    }


@pytest.mark.parametrize(("by_display", "ids"), [(False, [2, -1, -1]), (True, [-1, 1, -1])])
def test_labels_match_exactly_the_name_that_was_asked_for(label_map, by_display, ids):
    clip = decode(label_map, clip_record([["cat", "Hund", "Dog"]]), use_display_name=by_display)
    assert clip["groundtruth_classes"].tolist() == [ids]


def test_the_task_label_map_is_matched_by_name_though_results_show_display_names(label_map):
    classes = ClassTable.compact({1: "Hund", 2: "Katze"}, label_map)
    decoder = DecoderChoice(sequence_decoder=SequenceDecoderConfig()).build(classes)
    assert decoder(tf.constant(clip_record([["cat"]])))["groundtruth_classes"] == [[2]]


def test_a_binary_label_map_is_read(tmp_path):
    (tmp_path / "map.pb").write_bytes(b"\n\x07\n\x03dog\x10\x07")
    assert decode(tmp_path / "map.pb", clip_record())["groundtruth_classes"].tolist() == [[7], [-1]]


def test_a_nameless_class_never_becomes_padding(tmp_path):
    assert decode({"": 5, "dog": 1}, clip_record())["groundtruth_classes"].tolist() == [[1], [-1]]
    (tmp_path / "map.pbtxt").write_text("item { id: 5 }")
    with pytest.raises(DataError, match="has no name"):
        SequenceDecoder(tmp_path / "map.pbtxt")


def test_frames_without_confidences_weigh_one(label_map):
    lists = {"region/label/confidence": [[], [0.25], [], [0.5]]}
    clip = decode(label_map, clip_record([["dog", "cat"], ["dog"], [], ["cat"]], lists=lists))
    assert clip["groundtruth_weights"].tolist() == [[1, 1], [0.25, 0], [0, 0], [0.5, 0]]


def test_a_clip_keeps_boxes_that_leave_the_image(label_map):
    clip = decode(label_map, clip_record([["dog"]], lists={"region/bbox/xmax": [[-3.0]]}))
    assert clip["groundtruth_boxes"].tolist() == [[[0, 0, 0.5, -3]]]


@pytest.mark.parametrize("lists", [None, NO_BOX_LISTS])
def test_a_clip_without_boxes_keeps_its_frame_axis(label_map, lists):
    clip = decode(label_map, clip_record([[], [], []], lists=lists))
    assert clip["groundtruth_boxes"].shape == (3, 0, 4)
    assert clip["groundtruth_classes"].shape == clip["groundtruth_weights"].shape == (3, 0)
    assert clip["num_groundtruth_boxes"].tolist() == [0, 0, 0]


def test_any_flag_but_zero_is_annotated_and_fully_annotated_reads_none(label_map):
    clip = decode(label_map, clip_record(lists={"region/is_annotated": [0, -2]}))
    assert clip["is_annotated"].tolist() == [False, True]
    unreadable = clip_record(lists={"region/is_annotated": ["no"]})
    assert decode(label_map, unreadable, fully_annotated=True)["is_annotated"].tolist() == [1, 1]


def test_the_bank_is_a_matrix_that_may_be_empty_and_its_ids_load_alone(label_map):
    record = clip_record(context=BANK | {IDS: ["a", "b"]})
    clip = decode(label_map, record, **EVERYTHING)
    assert clip["context_features"].tolist() == [[1, 2, 3], [4, 5, 6]]
    assert (clip["context_feature_length"], clip["context_feature_length"].dtype) == (3, np.int64)
    empty = clip_record(context={"image/context_feature_length": 3})
    assert decode(label_map, empty, **EVERYTHING)["context_features"].shape == (0, 3)
    only_ids = decode(label_map, record, load_context_image_ids=True)
    assert only_ids["context_features_image_id_list"].tolist() == [b"a", b"b"]
    assert "context_features" not in only_ids


@pytest.mark.parametrize(
    ("limit", "rows", "ids", "valid"), [(1, [1], [b"a"], 1), (3, [1, 2, 0], [b"a", b"b", b""], 2)]
)
def test_a_cut_bank_counts_only_the_rows_that_are_left(limit, rows, ids, valid):
    clip = {
        "context_features": tf.constant([[1.0], [2.0]]),
        "context_features_image_id_list": tf.constant(["a", "b"]),
    }
    padded = pad_context(clip, limit)
    assert padded["context_features"].numpy().ravel().tolist() == rows
    assert padded["context_features_image_id_list"].numpy().tolist() == ids
    assert padded["valid_context_size"] == valid


def test_the_real_record_equals_a_direct_read(shared):
    folder = shared / "serengeti"
    [record] = tf.data.TFRecordDataset(str(folder / "snapshot_serengeti_sequence_examples.record"))
    direct = as_lists(record.numpy())
    clip = decode(folder / "snapshot_serengeti_label_map.pbtxt", record, **EVERYTHING)
    assert clip["image"].tolist() == [image for [image] in direct["image/encoded"]]
    assert clip["source_id"].tolist() == [id for [id] in direct["image/source_id"]]
    counts = clip["num_groundtruth_boxes"]
    assert (len(counts), counts.sum(), clip["context_features"].shape) == (10, 6, (16, 2057))
    assert clip["context_features"].ravel().tolist() == direct["image/context_features"]
    for frame, count in enumerate(counts):
        sides = [direct[f"region/bbox/{side}"][frame] for side in SIDES]
        assert clip["groundtruth_boxes"][frame, :count].T.tolist() == sides
        ids = clip["groundtruth_classes"][frame, :count]
        assert ids.tolist() == direct["region/label/index"][frame]


def with_lists(lists):
    return clip_record(context=BANK, lists=lists)


def with_context(context):
    return clip_record(context=BANK | context)


FAULTS = {
    "region/bbox/ymax has 2 values in frame 1. Write 1, one for each in region/bbox/xmin": (
        with_lists({"region/bbox/ymax": [[0.5, 0.6], []]})
    ),
    "region/label/string has 1 values in frame 2. Write 0": with_lists(
        {"region/label/string": [["dog"], ["cat"]]}
    ),
    "region/label/confidence has 2 values in frame 1": with_lists(
        {"region/label/confidence": [[0.5, 0.5], []]}
    ),
    "region/label/confidence must be finite": with_lists({"region/label/confidence": [[-1.0], []]}),
    "image/source_id has 2 values in frame 2": with_lists({"image/source_id": ["a", ["b", "c"]]}),
    "region/bbox/ymin has 1 entries for 2 frames": with_lists({"region/bbox/ymin": [[0.1]]}),
    "region/is_annotated has 3 entries for 2 frames": with_lists({"region/is_annotated": [0] * 3}),
    "region/bbox/xmin is missing": with_lists({"region/bbox/xmin": None}),
    "image/source_id is missing": with_lists({"image/source_id": None}),
    "region/is_annotated is missing. Write it, or set the decoder's fully_annotated": with_lists(
        {"region/is_annotated": None}
    ),
    "region/bbox/ymin is a int64_list": with_lists({"region/bbox/ymin": [[0], []]}),
    'labels.pbtxt. Nearest: "dog"': with_lists({"region/label/string": [["Dog"], []]}),
    "a box coordinate is 30": with_lists({"region/bbox/xmax": [[30.0], []]}),
    "image/width is missing": with_context({"image/width": None}),
    "image/context_feature_length is missing. Add a memory bank": clip_record(),
    "image/context_features has 6 values, which do not make rows of image/context_feature_length, 4": (  # noqa: E501
        with_context({"image/context_feature_length": 4})
    ),
    "image/context_feature_length, 0": with_context({"image/context_feature_length": 0}),
    "image/context_feature_length is 2, but the model takes 3": with_context(bank([[1, 2]])),
    f"{IDS} has 1 ids for 2 rows": with_context({IDS: ["a"]}),
    "image/context_features holds NaN": with_context(bank([[1, 2, np.nan]])),
    "Found a tf.Example with: image/encoded": box_record(),
    "Check file_type": b"\xff\xff",
}
MIXED = clip_record(
    [["cat", "dog"], ["fox"], [], ["cat"]],
    BANK,
    {"region/is_annotated": [1, 0, 1, 1], "region/label/confidence": [[0.5, 1.0], [], [], []]},
)
UNANNOTATED = with_lists({"region/is_annotated": [0, 0]})


@pytest.fixture(scope="module")
def read(label_map, tmp_path_factory):
    path = tmp_path_factory.mktemp("clips") / "clips.tfrecord"
    decoder = SequenceDecoder(label_map, ClassTable.compact({1: "dog", 2: "cat"}), **EVERYTHING)
    decoder.feature_length = 3
    records = [MIXED, UNANNOTATED, *FAULTS.values()]
    reader = Reader(DataConfig(input_path=write_records(path, records)), decoder)
    return reader, list(reader.examples().as_numpy_iterator())


def test_a_reader_gives_the_annotated_frames_with_their_weights_and_bank(read):
    frames = [frame for frame in read[1] if frame["record"] <= 2]
    assert [frame["source_id"] for frame in frames] == [b"f0", b"f2", b"f3"]
    assert [frame["groundtruth_outputs"].tolist() for frame in frames] == [[1, 0], [], [1]]
    assert [frame["groundtruth_weights"].tolist() for frame in frames] == [[0.5, 1], [], [1]]
    assert frames[2]["groundtruth_boxes"].tolist() == [box_of(3, 0)]
    assert frames[2]["image"] == image_bytes(seed=3)
    assert frames[1]["context_features"].tolist() == [[1, 2, 3], [4, 5, 6]]
    assert not any(frame["fault"] for frame in frames)


@pytest.mark.parametrize(("number", "message"), list(enumerate(FAULTS, 3)))
def test_a_fault_is_told_with_its_file_record_and_key(read, number, message):
    reader, frames = read
    [frame] = [frame for frame in frames if frame["record"] == number and frame["fault"]]
    told = checks.explain(reader, Fault.of(frame))
    assert f"clips.tfrecord, record {number}" in told
    assert message in told


def test_a_fault_stops_a_pipeline_without_a_reader(label_map):
    with pytest.raises(tf.errors.InvalidArgumentError, match="image/source_id is missing"):
        decode(label_map, with_lists({"image/source_id": None}))
