"""RetinaNet's inputs and loss beside Model Garden's, on real photographs."""

import numpy as np
import pytest
import tensorflow as tf

import coldframe
from coldframe.datasets import convert

pytestmark = pytest.mark.garden


@pytest.fixture(scope="module")
def records(shared, tmp_path_factory):
    out = tmp_path_factory.mktemp("coco") / "records"
    convert(shared / "coco_tiny", out)
    return sorted(map(str, out.glob("*-of-*.tfrecord")))


def pipelines(records, is_training, size, unmatched=0.5):
    """Model Garden's examples and ours, in the same order and without randomness."""
    from official.vision.dataloaders import retinanet_input, tf_example_decoder

    parser = retinanet_input.Parser(
        list(size), 3, 7, 3, [0.5, 1.0, 2.0], 4.0, unmatched_threshold=unmatched, dtype="float32"
    )
    stream = tf.data.TFRecordDataset(records)
    theirs = stream.map(tf_example_decoder.TfExampleDecoder().decode).map(
        parser.parse_fn(is_training)
    )
    settings = {"targets": "host", "unmatched_threshold": unmatched}
    overrides = {"task.model.input_size": size, "task.validation_data.parser": settings}
    config = coldframe.get_experiment("retinanet_coco", (), overrides).task
    ours = coldframe.RetinaNetParser(
        config.model, config.validation_data.parser, is_training=is_training, dtype="float32"
    )
    return theirs, stream.map(coldframe.SimpleDecoder()).map(ours), config


@pytest.mark.parametrize(
    ("is_training", "size", "unmatched"), [(True, (640, 640), 0.5), (False, (300, 500), 0.4)]
)
def test_images_anchors_and_targets_equal_model_gardens(records, is_training, size, unmatched):
    theirs, ours, _ = pipelines(records, is_training, size, unmatched)
    positives = 0
    for (their_image, want), (image, got) in tf.data.Dataset.zip(theirs, ours).as_numpy_iterator():
        assert np.abs(image - their_image).max() < 1e-3
        assert got.keys() == want.keys()
        for key in ("anchor_boxes", "cls_targets", "cls_weights", "box_weights", "image_info"):
            equal = tf.nest.map_structure(np.array_equal, got[key], _plain(want[key]))
            assert all(tf.nest.flatten(equal)), key
        for level, classes in want["cls_targets"].items():
            mine, expected = (v["box_targets"][level].reshape(-1, 4) for v in (got, want))
            chosen = classes.ravel() >= 0
            np.testing.assert_allclose(mine[chosen], expected[chosen], atol=1e-4)
            positives += chosen.sum()
        for key, expected in want.get("groundtruths", {}).items():
            np.testing.assert_allclose(got["groundtruths"][key], expected, atol=1e-3, err_msg=key)
    assert positives > 10_000


def test_the_loss_equals_model_gardens(records):
    from official.core import exp_factory
    from official.vision.tasks import retinanet

    theirs, ours, config = pipelines(records, True, (256, 384))
    (_, their_labels), (images, labels) = (next(iter(d.batch(4))) for d in (theirs, ours))
    generator = np.random.default_rng(0)
    outputs = {
        name: {
            level: tf.constant(generator.normal(mean, 1, [*t.shape[:3], 9 * width]), tf.float32)
            for level, t in labels["cls_targets"].items()
        }
        for name, mean, width in [("cls_outputs", -4, 91), ("box_outputs", 0, 4)]
    }
    their_task = retinanet.RetinaNetTask(
        exp_factory.get_exp_config("retinanet_resnetfpn_coco").task
    )
    _, class_loss, box_loss, _ = their_task.build_losses(outputs, their_labels)
    task = coldframe.get_task(config)
    losses = task.compute_losses(task.prepare(images, labels)[1], outputs)
    values = [np.sum(loss.total) / (np.sum(loss.count) + loss.offset) for loss in losses.values()]
    assert values == pytest.approx([float(class_loss), 50 * float(box_loss)], rel=1e-4)


def _plain(value):
    return dict(value) if isinstance(value, dict) else value
