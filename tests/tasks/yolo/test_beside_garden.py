"""YOLO's labels, loss, evaluation images, networks and optimiser against Model Garden's."""

import json
from collections import defaultdict

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import coldframe
from coldframe.ops.padding import pad_max_instances
from coldframe.tasks.yolo.boxes import Level
from coldframe.tasks.yolo.parser import by_key
from coldframe.tasks.yolo.recipes import V4_ANCHORS
from coldframe.tasks.yolo.targets import Labeller, Matching

pytestmark = pytest.mark.garden

ANCHORS = {str(3 + i): [list(a) for a in V4_ANCHORS[3 * i : 3 * i + 3]] for i in range(3)}
NO_ANCHORS = {level: [[1.0, 1.0]] for level in ANCHORS}
STRIDES = {level: 2 ** int(level) for level in ANCHORS}
FREE = {"level_limits": [64.0, 128.0]}


@pytest.fixture(scope="module")
def coco(shared):
    """Boxes in fractions, and classes below 5, of each training image that has any."""
    document = json.loads((shared / "coco_tiny/annotations/instances_train2017.json").read_text())
    sizes = {image["id"]: [image["height"], image["width"]] * 2 for image in document["images"]}
    found = defaultdict(list)
    for entry in document["annotations"]:
        x, y, width, height = entry["bbox"]
        box = np.array([y, x, y + height, x + width]) / sizes[entry["image_id"]]
        found[entry["image_id"]].append([*box, entry["category_id"] % 5])
    return [(rows[:, :4], rows[:, 4]) for rows in map(np.float32, found.values())]


@pytest.mark.parametrize(
    ("matching", "radius", "limit"),
    [
        (Matching(0.25), 1.0, 200),
        (Matching(0.4, use_tie_breaker=False), 1.2, 200),
        (Matching(0.2, best_matches_only=True), 1.5, 200),
        (Matching(4.0), 2.0, 4),
        (Matching(4.0, best_matches_only=True), 2.0, 200),
        (Matching(0.4, darknet=True), 2.0, 10),
        (Matching(**FREE), 2.5, 200),
        (Matching(use_tie_breaker=False, darknet=True, **FREE), 1.5, 200),
    ],
)
def test_sparse_labels_are_equal(coco, matching, radius, limit):
    from official.projects.yolo.ops.anchor import YoloAnchorLabeler

    # Model Garden's anchor-free grid is right only for squares.
    anchors, height, width = (
        (NO_ANCHORS, 512, 512) if matching.level_limits else (ANCHORS, 384, 512)
    )
    theirs = YoloAnchorLabeler(
        anchors,
        matching.level_limits,
        STRIDES,
        dict.fromkeys(anchors, radius),
        limit,
        matching.threshold,
        matching.best_matches_only,
        matching.use_tie_breaker,
        matching.darknet,
    )
    levels = {k: Level(s, height // s, width // s, anchors[k], radius) for k, s in STRIDES.items()}
    ours = Labeller(levels, matching)

    @tf.function(input_signature=[tf.TensorSpec([None, 4]), tf.TensorSpec([None])], autograph=False)
    def our_labels(boxes, classes):
        return by_key(ours.packed(boxes, classes, limit)[0])

    for boxes, classes in coco:
        expected = theirs(tf.constant(boxes), tf.constant(classes), width, height)
        actual = our_labels(boxes, classes)
        for key, by_level in zip(("inds", "upds", "true_conf"), expected, strict=True):
            for level, values in by_level.items():
                assert actual[key][level].dtype == values.dtype
                assert_allclose(actual[key][level], values, atol=1e-6, err_msg=f"{key} {level}")


def both_configs(name, model):
    """Our task under a recipe with changes to its model, and Model Garden's model config."""
    from official.projects.yolo.configs import yolo

    config = coldframe.get_experiment(name, overrides={"task": {"model": model}}).task
    settings = config.model.as_dict()
    for key in ("min_level", "max_level", "anchors"):
        del settings[key]
    for key in ("num_filters", "num_blocks"):
        del settings["decoder"]["yolo_decoder"][key]
    theirs = yolo.Yolo()
    for group in ("loss", "detection_generator"):
        for key, value in settings[group].items():
            if hasattr(getattr(getattr(theirs, group), key), "all") and not isinstance(value, dict):
                settings[group][key] = {"all": value}
    theirs.override(settings)
    return config, theirs


@pytest.fixture
def harmless_padding(monkeypatch):
    """Model Garden scatters padding to index -1, which a TPU ignores and a CPU refuses."""
    for name in ("tensor_scatter_nd_update", "tensor_scatter_nd_max"):

        def scatter(grid, indices, values, real=getattr(tf, name)):  # noqa: B008
            keep = indices[:, 0] >= 0
            return real(grid, indices[keep], values[keep])

        monkeypatch.setattr(tf, name, scatter)


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("yolo_darknet", {"loss": {"ignore_thresh": 0.3, "cls_normalizer": 0.5}}),
        (
            "yolo_darknet",
            {
                "detection_generator": {"box_type": "scaled", "scale_xy": 2},
                "loss": {"update_on_repeat": False, "objectness_smooth": 0.5, "ignore_thresh": 0.3}
                | {"label_smoothing": 0.1, "box_loss_type": "giou"},
            },
        ),
        ("scaled_yolo", {}),
        (
            "scaled_yolo",
            {
                "detection_generator": {"box_type": "original"},
                "loss": {"update_on_repeat": False, "objectness_smooth": 0.5, "ignore_thresh": 0.3}
                | {"label_smoothing": 0.1, "box_loss_type": "iou"},
            },
        ),
        (
            "scaled_yolo",
            {"anchor_boxes": FREE, "detection_generator": {"box_type": "anchor_free"}},
        ),
    ],
)
def test_loss_and_its_gradients_agree(coco, harmless_padding, name, model):
    from official.projects.yolo.modeling.factory import build_yolo_detection_generator

    config, garden = both_configs(name, {"input_size": [128, 192, 3], "num_classes": 5} | model)
    crowded = sorted(coco, key=lambda image: -len(image[1]))[:3]
    config.train_data.global_batch_size = len(crowded)
    task = coldframe.get_task(config)
    labeller = task.build_parser(config.train_data).labeller
    listed = {
        "bbox": tf.stack([pad_max_instances(boxes, 100) for boxes, _ in crowded]),
        "classes": tf.stack([pad_max_instances(classes, 100, -1) for _, classes in crowded]),
    }
    packed = [by_key(labeller.packed(*map(tf.constant, image), 100)[0]) for image in crowded]
    labels = listed | tf.nest.map_structure(lambda *rows: tf.stack(rows), *packed)
    random = np.random.default_rng(0)
    # Model Garden's scaled loss never ignores a slot that is wrong about every class at once.
    # Two classes that are always unlikely rule that out.
    means = [0, 0, 0, 0, 0, -8, -8, -1.5, -1.5, -1.5]
    logits = {}
    for key, level in labeller.levels.items():
        values = random.normal(means, size=(3, *level.shape, 10))
        logits[key] = tf.constant(values.reshape(3, level.rows, level.columns, -1), tf.float32)
    their_loss = build_yolo_detection_generator(
        garden, garden.anchor_boxes.get(3, 5)[0]
    ).get_losses()

    def our_loss(labels):
        terms = task.compute_losses(labels, logits).values()
        counts = [len(crowded) if term.count is None else sum(term.count) for term in terms]
        totals = [tf.reduce_sum(term.total) for term in terms]
        return sum(map(tf.math.divide_no_nan, totals, map(float, counts)))

    def with_gradients(loss):
        with tf.GradientTape() as tape:
            tape.watch(logits)
            value = loss()
        return value, tape.gradient(value, logits)

    expected, their_gradients = with_gradients(lambda: their_loss(labels, logits)[0])
    on_device = task.prepare(tf.zeros([3, 128, 192, 3], tf.uint8), listed)[1]
    for form in (labels, on_device):
        actual, gradients = with_gradients(lambda form=form: our_loss(form))
        assert_allclose(actual, expected, rtol=1e-5)
        for level, gradient in their_gradients.items():
            assert_allclose(gradients[level], gradient, rtol=2e-3, atol=2e-6)


@pytest.mark.parametrize("letter_box", [True, False])
@pytest.mark.parametrize("shape", [(150, 333), (201, 90), (31, 40), (40, 300)])
def test_evaluation_images_and_labels_are_equal(coco, shape, letter_box):
    from official.projects.yolo.dataloaders.yolo_input import Parser

    changes = {"input_size": [64, 96, 3]}
    settings = {"parser": {"targets": "host", "letter_box": letter_box}}
    overrides = {"task": {"model": changes, "validation_data": settings}}
    config = coldframe.get_experiment("scaled_yolo", overrides=overrides).task
    boxes, classes = coco[0]
    example = {
        "image": np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8),
        "source_id": "17",
        "height": np.int64(shape[0]),
        "width": np.int64(shape[1]),
        "groundtruth_boxes": boxes,
        "groundtruth_classes": classes.astype(np.int64),
        "groundtruth_area": classes + 1,
        "groundtruth_is_crowd": classes == 1,
    }
    example = tf.nest.map_structure(tf.constant, example)
    options = {"scale_xy": dict.fromkeys(ANCHORS, 2.0), "best_match_only": True}
    theirs = Parser([64, 96], ANCHORS, STRIDES, None, 300, letter_box=letter_box, **options)
    their_image, expected = theirs._parse_eval_data(example)
    image, labels = coldframe.get_task(config).build_parser(config.validation_data)(example)
    assert_allclose(image, their_image, atol=1e-4)
    tf.nest.map_structure(lambda a, b: assert_allclose(a, b, atol=1e-4), labels, expected)


@pytest.mark.parametrize("name", ["yolo_darknet", "scaled_yolo", "yolo_tiny_coco"])
def test_networks_have_the_same_kernels(name):
    import tf_keras
    from official.projects.yolo.common import registry_imports  # noqa: F401
    from official.projects.yolo.modeling.factory import build_yolo

    thin = {"darknet": {"width_scale": 0.25}}
    config, garden = both_configs(name, {"input_size": [64, 96, 3], "backbone": thin})
    theirs, _ = build_yolo(tf_keras.layers.InputSpec(shape=[None, 64, 96, 3]), garden, None)
    ours = coldframe.get_task(config).build_model()
    theirs.head(theirs.decoder.output)
    for part in ("backbone", "decoder", "head"):
        expected = sorted(tuple(weight.shape) for weight in getattr(theirs, part).weights)
        assert sorted(tuple(weight.shape) for weight in ours.get_layer(part).weights) == expected
    biases = [[w.numpy() for w in m.weights[1::2]] for m in (ours.get_layer("head"), theirs.head)]
    assert_array_equal(*np.round(biases, 4))
