import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import coldframe
from coldframe.configs.models import (
    FPN,
    Backbone,
    MobileNet,
    Neck,
    NormActivation,
    ResNet,
    RetinaNetHead,
)
from coldframe.engine.weights.initial import initialise
from coldframe.errors import UserError
from coldframe.models.pretrained.garden import is_garden_checkpoint, read_garden_checkpoint
from coldframe.models.retinanet import build_retinanet
from coldframe.models.weights import named_weights

SIZE = (128, 256)
RESNET18 = Backbone(resnet=ResNet(model_id=18))


def both_models(backbone, separable=False, activation="relu"):
    """Model Garden's RetinaNet and ours, from the same settings."""
    import tf_keras
    from official.vision.configs import retinanet
    from official.vision.modeling import factory

    neck = Neck(fpn=FPN(num_filters=16, use_separable_conv=separable))
    head = RetinaNetHead(num_convs=2, num_filters=24, use_separable_conv=separable)
    norm = NormActivation(activation=activation)
    shared = {"min_level": 3, "max_level": 7, "num_classes": 4}
    config = retinanet.RetinaNet(input_size=[*SIZE, 3], **shared)
    parts = {"backbone": backbone, "decoder": neck, "head": head, "norm_activation": norm}
    settings = {name: part.as_dict() for name, part in parts.items()}
    settings["backbone"][backbone.type].pop("convention", None)
    config.override(settings)
    tf_keras.utils.set_random_seed(0)
    theirs = factory.build_retinanet(tf_keras.layers.InputSpec(shape=[None, *SIZE, 3]), config)
    ours = build_retinanet(
        input_size=SIZE,
        backbone=backbone,
        neck=neck,
        head=head,
        norm=norm,
        anchors_per_cell=9,
        **shared,
    )
    return theirs, ours


def their_outputs(model, images, training=False):
    features = model.decoder(model.backbone(images, training=training), training=training)
    scores, boxes, _ = model.head(features, training=training)
    return {"cls_outputs": scores, "box_outputs": boxes}


def randomise(model):
    """Makes every weight matter: at first, many are constant and the outputs nearly so."""
    rng = np.random.default_rng(0)
    for weight in model.weights:
        if weight.shape.rank == 4:
            inputs = np.prod(weight.shape[: 2 if "depthwise_kernel" in weight.name else 3])
            weight.assign(rng.normal(0, inputs**-0.5, weight.shape))
        elif "gamma" in weight.name or "variance" in weight.name:
            weight.assign(rng.uniform(0.7, 1.4, weight.shape))
        else:
            weight.assign(rng.normal(0, 0.2, weight.shape))


@pytest.fixture
def photographs(shared):
    paths = sorted((shared / "coco_tiny" / "val2017").glob("*.jpg"))[:2]
    pixels = np.stack([Image.open(path).convert("RGB").resize(SIZE[::-1]) for path in paths])
    return tf.constant((pixels - 115.0) / 58, tf.float32)


@pytest.mark.garden
@pytest.mark.parametrize(
    ("backbone", "separable", "activation"),
    [
        (RESNET18, False, "relu"),
        (Backbone(resnet=ResNet(model_id=34)), False, "leaky_relu"),
        (Backbone(resnet=ResNet(model_id=50)), False, "swish"),
        (Backbone(resnet=ResNet(model_id=101)), True, "hard_swish"),
        (Backbone(type="mobilenet"), True, "relu6"),
        (Backbone(mobilenet=MobileNet(filter_size_scale=0.35)), False, "mish"),
    ],
    ids=["resnet18", "resnet34", "resnet50", "resnet101", "mobilenet", "narrow_mobilenet"],
)
def test_imported_weights_give_model_gardens_outputs(
    photographs, tmp_path, backbone, separable, activation
):
    theirs, ours = both_models(backbone, separable, activation)
    their_outputs(theirs, photographs)
    randomise(theirs)
    tf.train.Checkpoint(model=theirs, **theirs.checkpoint_items).save(tmp_path / "ckpt")

    assert is_garden_checkpoint(str(tmp_path))
    values = read_garden_checkpoint(str(tmp_path), ours)
    for key, weight in named_weights(ours).items():
        weight.assign(values[key])
    expected, actual = their_outputs(theirs, photographs), ours(photographs)
    for kind, levels in expected.items():
        for level, value in levels.items():
            scale = np.abs(value).max()
            assert np.abs(value[0] - value[1]).max() > 1e-3 * scale, "the image must matter"
            assert_allclose(actual[kind][level], value, atol=2e-5 * scale)


@pytest.mark.garden
@pytest.mark.parametrize(
    ("backbone", "separable"), [(RESNET18, False), (Backbone(type="mobilenet"), True)]
)
def test_init_checkpoint_gives_model_gardens_detections(photographs, tmp_path, backbone, separable):
    theirs, _ = both_models(backbone, separable)
    their_outputs(theirs, photographs)
    randomise(theirs)
    for weight in theirs.head.weights:  # Boxes stay near their anchors, as a trained model's do.
        if "/boxes/" in f"/{weight.name}":
            weight.assign(0.2 * weight)
    tf.train.Checkpoint(model=theirs, **theirs.checkpoint_items).save(tmp_path / "ckpt")
    expected = theirs(photographs, tf.constant([SIZE] * 2, tf.float32), training=False)

    (tmp_path / "labels.csv").write_text("1,cat\n2,dog\n3,fox\n")
    model = {
        "input_size": [*SIZE, 3],
        "num_classes": 4,
        "backbone": backbone.as_dict(),
        "decoder.fpn": {"num_filters": 16, "use_separable_conv": separable},
        "head": {"num_convs": 2, "num_filters": 24, "use_separable_conv": separable},
    }
    settings = {"init_checkpoint": str(tmp_path), "init_checkpoint_modules": "all", "model": model}
    settings["label_map"] = str(tmp_path / "labels.csv")
    config = coldframe.get_experiment("retinanet_coco", overrides={"task": settings})
    task = coldframe.get_task(config.task)
    initialise(ours := task.build_model(), task)
    unscaled = tf.constant([[SIZE, SIZE, (1, 1), (0, 0)]] * 2, tf.float32)
    actual = task.predict(ours, photographs, {"image_info": unscaled})

    assert_array_equal(expected["num_detections"], [100, 100])
    assert_allclose(actual["scores"], expected["detection_scores"], atol=1e-5)
    for image in range(2):
        # Scores that differ only by rounding may come in either order.
        mine, wanted = (
            np.column_stack([found[f"{prefix}boxes"][image], found[f"{prefix}classes"][image]])
            for found, prefix in [(actual, ""), (expected, "detection_")]
        )
        distances = np.abs(mine[:, None] - wanted).max(axis=-1)
        assert max(distances.min(axis=0).max(), distances.min(axis=1).max()) < 0.01


@pytest.mark.garden
@pytest.mark.parametrize(
    ("backbone", "separable"), [(RESNET18, False), (Backbone(type="mobilenet"), True)]
)
def test_initial_weights_are_spread_as_model_gardens_are(tmp_path, backbone, separable):
    theirs, ours = both_models(backbone, separable)
    their_outputs(theirs, tf.zeros([1, *SIZE, 3]))
    prefix = tf.train.Checkpoint(model=theirs).save(tmp_path / "ckpt")
    values = read_garden_checkpoint(prefix, ours)
    for key, weight in named_weights(ours).items():
        size, expected = (np.sqrt(np.mean(np.square(x))) for x in (weight.numpy(), values[key]))
        assert size == pytest.approx(expected, rel=0.25), key


@pytest.mark.garden
def test_a_folder_of_backbone_checkpoints_gives_its_newest(tmp_path):
    theirs, ours = both_models(RESNET18)
    stem = theirs.backbone.weights[0]
    for step in (9, 10):
        stem.assign(tf.fill(stem.shape, float(step)))
        tf.train.Checkpoint(backbone=theirs.backbone).write(tmp_path / f"ckpt-{step}")
    values = read_garden_checkpoint(str(tmp_path), ours)
    assert set(values) == {key for key in named_weights(ours) if key.startswith("backbone/")}
    assert_array_equal(values["backbone/stem_conv/kernel"], 10)

    older = str(tmp_path / "ckpt-9.index")
    assert_array_equal(read_garden_checkpoint(older, ours.layers[1])["stem_conv/kernel"], 9)
    for other, message in [
        (Backbone(resnet=ResNet(model_id=34)), "another backbone"),
        (Backbone(type="mobilenet"), "another backbone"),
        (Backbone(resnet=ResNet(model_id=18, convention="timm")), "convention to garden"),
    ]:
        with pytest.raises(UserError, match=message):
            read_garden_checkpoint(older, other.build(NormActivation()))


def test_other_files_are_not_taken_for_model_gardens(tmp_path):
    assert not is_garden_checkpoint(str(tmp_path))
    assert not is_garden_checkpoint(str(tmp_path / "absent"))
    prefix = tf.train.Checkpoint(step=tf.Variable(1)).save(tmp_path / "ckpt")
    assert not is_garden_checkpoint(prefix)
    with pytest.raises(UserError, match="is not a Model Garden checkpoint"):
        read_garden_checkpoint(prefix, model=None)


@pytest.mark.parametrize("suffix", ["index", "data-00000-of-00001"])
def test_a_checkpoint_cut_short_is_refused(tmp_path, suffix):
    prefix = tf.train.Checkpoint(step=tf.Variable(1)).save(tmp_path / "ckpt")
    (tmp_path / f"ckpt-1.{suffix}").write_bytes(b"cut")
    with pytest.raises(UserError, match="ckpt-1: is damaged"):
        read_garden_checkpoint(prefix, model=None)
