"""The classifier and the segmenter beside Model Garden's: settings, inputs, networks and losses."""

import numpy as np
import pytest
import tensorflow as tf
import yaml

import coldframe
from coldframe.configs.compare import differences, flatten
from coldframe.engine.optim.schedules import build_schedule
from coldframe.engine.optim.update_rules import RMSPropRule, UpdateContext
from coldframe.engine.weights.initial import initialise
from tests.support import example
from tests.tasks.segmenter.samples import blocks, garden_record

pytestmark = pytest.mark.garden
RECIPES = (
    "resnet_imagenet",
    "mobilenet_imagenet",
    "seg_resnetfpn_pascal",
    "seg_deeplabv3plus_pascal",
)
SMALL = {
    "resnet_imagenet": {"backbone": {"resnet": {"model_id": 18}}, "add_head_batch_norm": True},
    "mobilenet_imagenet": {},
    "seg_resnetfpn_pascal": {"backbone": {"resnet": {"model_id": 18}}},
    "seg_deeplabv3plus_pascal": {"backbone": {"dilated_resnet": {"model_id": 50}}},
}


def theirs(name, task=None):
    import official.vision  # noqa: F401
    from official.core import exp_factory

    config = exp_factory.get_exp_config(name)
    config.override({"task": task or {}})
    return config


def ours(name, task):
    return coldframe.get_task(coldframe.get_experiment(name, (), {"task": task}).task)


def their_task(name, task):
    from official.core import task_factory

    return task_factory.get_task(theirs(name, task).task)


@pytest.mark.parametrize("name", RECIPES)
def test_a_whole_dump_loads_and_the_recipe_has_its_values(tmp_path, name):
    from official.modeling import hyperparams

    hyperparams.save_params_dict_to_yaml(theirs(name), path := str(tmp_path / "dump.yaml"))
    loaded, own = coldframe.get_experiment(name, path), coldframe.get_experiment(name)
    with open(path) as file:
        assert (
            len(flatten(yaml.load(file, yaml.FullLoader)).keys() & flatten(own.as_dict()).keys())
            > 70
        )
    changed = {key.rpartition(".")[2] for key in differences(own.as_dict(), loaded.as_dict())}
    assert changed <= {
        *("distribution_strategy", "mixed_precision_dtype", "validation_steps", "drop_remainder"),
        *("best_checkpoint_metric_comp", "input_size", "output_size", "init_checkpoint"),
        "input_path",
    }


@pytest.mark.parametrize("name", RECIPES)
def test_the_learning_rate_is_model_gardens(name):
    from official.modeling import optimization

    config = coldframe.get_experiment(name).trainer
    expected = optimization.OptimizerFactory(
        theirs(name).trainer.optimizer_config
    ).build_learning_rate()
    rate = build_schedule(config.optimizer_config, config.train_steps)
    for step in np.linspace(0, config.train_steps, 41).round():
        assert float(rate(tf.constant(step, tf.float32))) == pytest.approx(
            float(expected(int(step))), 1e-4, 1e-8
        )


@pytest.mark.parametrize("momentum", [0.0, 0.9])
def test_rmsprop_moves_a_weight_as_model_gardens_does(momentum):
    import tf_keras

    from coldframe.configs.optimization import RMSProp

    optimizer = tf_keras.optimizers.legacy.RMSprop(0.1, momentum=momentum, epsilon=0.002)
    rule, slots = (
        RMSPropRule(RMSProp(momentum=momentum, epsilon=0.002)),
        [tf.Variable(0.0), tf.Variable(0.0)],
    )
    own, expected = tf.Variable(1.0), tf.Variable(1.0)
    for gradient in tf.constant([0.1, -0.02, 0.5]):
        optimizer.apply_gradients([(gradient, expected)])
        rule.apply("w", own, gradient, slots, UpdateContext(0.1, 0, 0))
    assert float(own.numpy()) == pytest.approx(float(expected.numpy()), rel=1e-5)


@pytest.mark.parametrize("name", RECIPES)
def test_a_checkpoint_fills_every_weight_and_gives_the_same_logits(tmp_path, logged, name):
    import tf_keras

    tf_keras.utils.set_random_seed(0)
    norm = {"use_sync_bn": False, "norm_momentum": 0.0}
    model = SMALL[name] | {"input_size": [128, 256, 3], "num_classes": 5, "norm_activation": norm}
    network = their_task(name, {"model": model, "losses": {"l2_weight_decay": 0}}).build_model()
    images = tf.random.stateless_normal([2, 128, 256, 3], [0, 0])
    network(images, training=True)  # So that its statistics suit its random weights.
    path = tf.train.Checkpoint(model=network, **network.checkpoint_items).save(
        str(tmp_path / "ckpt")
    )
    task = ours(name, {"model": model, "init_checkpoint": path, "init_checkpoint_modules": "all"})
    initialise(own := task.build_model(), task)
    expected = network(images, training=False)
    expected = np.asarray(expected["logits"] if isinstance(expected, dict) else expected)
    assert not [line for line in logged if "start anew" in line] and expected.std() > 1e-3
    assert np.abs(own(images, training=False) - expected).max() < 0.01 * expected.std()


def test_the_middle_crop_of_photographs_is_model_gardens(shared):
    from official.vision.dataloaders import classification_input

    parser = classification_input.Parser([224, 224], 1001, decode_jpeg_only=False).parse_fn(False)
    task = ours("resnet_imagenet", {})
    decoder = task.build_decoder(task.config.validation_data, task.classes)
    for path in sorted(shared.glob("coco_tiny/val2017/*.jpg"))[:8]:
        record = example({"image/encoded": path.read_bytes(), "image/class/label": 7})
        expected, label = parser(classification_input.Decoder().decode(record))
        image, labels = task.serving_parser()(decoder(record))
        found, _ = task.prepare(image[None], labels, training=False)
        assert (
            np.abs(found[0] - expected).max() < 0.51 / 57 and np.argmax(labels["shares"]) == label
        )


@pytest.mark.parametrize("is_multilabel", [False, True])
def test_the_classifiers_loss_is_model_gardens(is_multilabel):
    losses = {"label_smoothing": 0.1, "loss_weight": 2.0}
    settings = {
        "model": {"num_classes": 5},
        "losses": losses,
        "train_data": {"is_multilabel": is_multilabel},
    }
    logits = tf.random.stateless_normal([3, 5], [0, 0])
    shares = tf.one_hot([0, 2, 2], 5) + is_multilabel * tf.one_hot([1, 4, -1], 5)
    found = ours("resnet_imagenet", settings).compute_losses({"shares": shares}, logits)[
        "class_loss"
    ]
    expected = their_task("resnet_imagenet", settings).build_losses(shares, logits)
    assert np.mean(found.total) == pytest.approx(float(expected), rel=1e-5)


@pytest.mark.parametrize(
    ("is_training", "data"),
    [
        (False, {}),
        (False, {"preserve_aspect_ratio": False}),
        (True, {"aug_scale_min": 0.7, "aug_scale_max": 0.7}),
    ],
)
def test_the_segmenters_pixels_and_targets_are_model_gardens(shared, is_training, data):
    from official.vision.dataloaders import segmentation_input

    from coldframe.tasks.serving import read_pixels

    parser = segmentation_input.Parser([256, 384], **data).parse_fn(is_training)
    split = "train_data" if is_training else "validation_data"
    own = data | {"aug_rand_hflip": False, "output_size": [256, 384]}
    task = ours("seg_resnetfpn_pascal", {split: own})
    settings = getattr(task.config, split)
    for seed, path in enumerate(sorted(shared.glob("coco_tiny/val2017/*.jpg"))[:6]):
        photo = read_pixels(str(path))
        labels = blocks(seed, (700, 700), (0, 3, 20, 255))[: photo.shape[0], : photo.shape[1]]
        record = garden_record(labels, photo)
        expected, wanted = parser(segmentation_input.Decoder().decode(record))
        parsed = task.build_parser(settings)(task.build_decoder(settings, task.classes)(record))
        image, found = task.prepare(*tf.nest.map_structure(lambda x: x[None], parsed), is_training)
        # Model Garden cuts 250.99 to 250, so this mask has a row less than its image's 251.
        if photo.shape[:2] == (230, 352) and not data:
            shown = tf.image.resize(labels[..., None], (251, 384), "nearest")[..., 0].numpy()
            assert (found["masks"][0, :251].numpy() == shown).all()
        else:
            assert (found["masks"][0].numpy() == wanted["masks"][..., 0].numpy()).all()
        assert np.abs(image[0] - expected).max() < 0.52 / 57


@pytest.mark.parametrize(
    "losses",
    [
        {},
        {"label_smoothing": 0.1, "class_weights": [1.0, 3.0, 0.5]},
        {"top_k_percent_pixels": 0.3},
        {"use_groundtruth_dimension": False},
    ],
)
def test_the_segmenters_loss_is_model_gardens(losses):
    settings = {"model": {"num_classes": 3}, "losses": losses}
    logits = tf.random.stateless_normal([2, 5, 8, 3], [0, 0])
    masks = np.stack([blocks(seed, (40, 70), (0, 1, 2, 255))[:, :64] for seed in (0, 1)])
    found = ours("seg_resnetfpn_pascal", settings).compute_losses({"masks": masks}, logits)[
        "pixel_loss"
    ]
    labels = {"masks": tf.constant(masks[..., None], tf.float32)}
    expected = their_task("seg_resnetfpn_pascal", settings).build_losses(labels, {"logits": logits})
    assert np.sum(found.total) / np.sum(found.count) == pytest.approx(float(expected), rel=1e-4)
