import numpy as np
import pytest
import tensorflow as tf

import coldframe
from coldframe.cli.main import main
from coldframe.errors import DataError
from coldframe.inference.bank.clips import clip_facts
from coldframe.inference.bank.config import BankConfig
from coldframe.inference.bank.embedding import Found, pool_boxes
from coldframe.inference.bank.memory import Memory
from tests.clips import as_lists, bank, clip_record, random_run, read_clips, tiny
from tests.support import write_records

HOUR = 3600.0
IDS = "image/context_features_image_id_list"


def taken(name, location, day, changes=None):
    dates = [f"2024-05-{day:02d} 06:00:0{second}" for second in range(2)]
    lists = {"image/location": [location] * 2, "image/date_captured": dates}
    return clip_record(context=bank([[1, 2]]), lists=lists | (changes or {}), name=name)


@pytest.mark.slow
def test_a_bank_holds_every_frame_of_its_camera_within_the_window_and_reads_no_label(tmp_path):
    labels_beyond_use = {"region/is_annotated": [0, 0], "region/bbox/xmin": [["x"]]}
    train = [taken("a", "pond", 1), taken("b", "hill", 1), taken("c", "pond", 20)]
    write_records(tmp_path / "train.tfrecord", train)
    write_records(tmp_path / "val.tfrecord", [taken("d", "pond", 2, labels_beyond_use)], "GZIP")
    config = tiny("retinanet_small", tmp_path, str(tmp_path / "train.tfrecord"))
    config.task.validation_data.input_path = str(tmp_path / "val.tfrecord")
    run, out = random_run(config, tmp_path / "run"), tmp_path / "out"
    flags = ["--window=2d", "--per_frame=1", "--min_score=0", "--batch_size=3"]
    assert main(["bank", f"--model_dir={run}", f"--out={out}", *flags]) == 0
    edited = (out / "data.yaml").read_text() + "trainer: {train_steps: 7}\n"
    (out / "data.yaml").write_text(edited)
    assert main(["bank", f"--model_dir={run}", f"--out={out}", "--overwrite", *flags]) == 0
    assert (out / "data.yaml").read_text() == edited

    clips = read_clips(out)
    assert [sorted(b"".join(clip[IDS]).decode()[::2]) for clip in clips] == [
        list(names) for names in ("aadd", "bb", "cc", "aadd")
    ]
    assert clips[0]["image/context_feature_length"] == [2 * 6 + 8]
    for key, stored in as_lists(train[0]).items():
        assert key.startswith("image/context_feature") or clips[0][key] == stored
    rows = np.reshape(clips[0]["image/context_features"], (4, 20))
    [found] = coldframe.load(run).predict(
        tf.io.decode_image(clips[0]["image/encoded"][1][0]).numpy()
    )
    top, left, bottom, right = found["boxes"][0] / [24, 32, 24, 32]
    place = [(top + bottom) / 2, (left + right) / 2, bottom - top, right - left]
    row = rows[clips[0][IDS].index(b"a1")]
    np.testing.assert_allclose(row[12:], [*place, found["scores"][0], 1, 0, 0], atol=1e-3)
    assert (
        coldframe.get_experiment("context_small", out / "data.yaml").task.train_data.num_examples
        == 6
    )


def test_the_nearest_rows_stay_and_a_frame_without_a_time_comes_last():
    def frame(id, time, *scores):
        count = len(scores)
        return Found(np.zeros((count, 2)), np.zeros((count, 4)), np.array(scores)), id, time

    memory = Memory(
        [
            frame(b"timeless", np.nan, 0.9),
            frame(b"too early", 0.0, 0.9),
            frame(b"day before", 6 * HOUR, 0.9),
            frame(b"own", 30 * HOUR, 0.4, 0.8),
            frame(b"empty", 30 * HOUR),
            frame(b"after", 32 * HOUR, 0.5),
        ]
    )
    times = np.array([30 * HOUR, 31 * HOUR])
    rows, ids = memory.bank(times, BankConfig(window=25 * HOUR))
    assert ids == [b"own", b"own", b"after", b"day before", b"timeless"]
    assert rows[:, 6].tolist() == pytest.approx([0.8, 0.4, 0.5, 0.9, 0.9])
    assert rows[:, -1].tolist() == pytest.approx([0, 0, 0.7204, -1, 0], abs=1e-3)
    assert memory.bank(times, BankConfig(max_rows=3))[1] == [b"own", b"own", b"after"]
    nothing = Memory([frame(b"empty", 0.0)]).bank(times, BankConfig())
    assert (nothing[0].shape, nothing[1]) == ((0, 10), [])


def test_pooling_a_ramp_gives_the_centre_of_the_box():
    cells = np.moveaxis(np.indices((4, 8)), 0, -1) + 0.5
    features = tf.constant([cells, 10 * cells], tf.float32)
    pooled = pool_boxes(features, tf.constant([[[0.25, 0.5, 0.75, 1]], [[0, 0, 1, 1]]]))
    np.testing.assert_allclose(pooled, [[[2, 6]], [[20, 40]]], atol=1e-4)


def test_a_video_is_its_own_location_and_a_clip_from_nowhere_is_refused():
    video = clip_record(context={"clip/media_id": "v"}, lists={"image/timestamp": [0, 40_000]})
    facts = clip_facts(tf.train.SequenceExample.FromString(video), "a.tfrecord", 1)
    assert (facts.location, facts.times.tolist()) == (b"v", [0, 0.04])
    with pytest.raises(DataError, match=r"a\.tfrecord, record 2: image/location is missing"):
        clip_facts(tf.train.SequenceExample.FromString(clip_record()), "a.tfrecord", 2)
