import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

from coldframe.tasks.yolo.boxes import Level, to_corners
from coldframe.tasks.yolo.dense import dense_labels
from coldframe.tasks.yolo.losses import LossRules, darknet_loss, scaled_loss
from coldframe.tasks.yolo.targets import Labeller, Matching

HEIGHT, WIDTH = 64, 96
ANCHORS = {"3": [[8.0, 8.0], [16.0, 8.0]], "4": [[16.0, 16.0], [48.0, 32.0]]}


def levels(scale_xy=1.0, box_type="original"):
    found = {}
    for name, anchors in ANCHORS.items():
        stride = 2 ** int(name)
        anchors = [[stride, stride]] if box_type == "anchor_free" else anchors
        found[name] = Level(stride, HEIGHT // stride, WIDTH // stride, anchors, scale_xy, box_type)
    return found


def fractions(*boxes):
    """From centre x, centre y, width and height in pixels."""
    return tf.constant(np.reshape(boxes, (-1, 4)) / [WIDTH, HEIGHT, WIDTH, HEIGHT], tf.float32)


def assigned(labeller, *boxes):
    """By level, the row, column, anchor and box of each assignment."""
    labels, _ = labeller.packed(to_corners(fractions(*boxes)), tf.range(len(boxes)), 10)
    rows = {name: np.column_stack([own.inds, own.upds[:, 5]]) for name, own in labels.items()}
    return {name: rows[name][labels[name].upds[:, 4] > 0].astype(int).tolist() for name in rows}


@pytest.mark.parametrize(
    ("matching", "expected"),
    [
        # A 16x12 box has IoUs of 1/3, 2/3, 3/4 and 1/8, and side ratios of 2, 1.5, 4/3 and 3.
        (Matching(0.3), {"3": [[2, 5, 1, 0], [2, 5, 0, 0]], "4": [[1, 2, 0, 0]]}),
        (Matching(0.3, use_tie_breaker=False), {"3": [], "4": [[1, 2, 0, 0]]}),
        (Matching(0.9), {"3": [], "4": [[1, 2, 0, 0]]}),
        (Matching(0.9, best_matches_only=True), {"3": [], "4": []}),
        (Matching(1.9), {"3": [[2, 5, 1, 0]], "4": [[1, 2, 0, 0]]}),
    ],
)
def test_anchors_are_assigned_by_rank(matching, expected):
    assert assigned(Labeller(levels(), matching), (42, 22, 16, 12)) == expected


def test_a_wide_centre_adds_the_nearer_neighbours_except_in_darknet_mode():
    box = (42, 22, 8, 8)  # In cells, 5.25 and 2.75.
    found = assigned(Labeller(levels(2.0), Matching(0.9)), box)
    assert found["3"] == [[2, 5, 0, 0], [2, 4, 0, 0], [3, 5, 0, 0]]
    assert assigned(Labeller(levels(2.0), Matching(0.9, darknet=True)), box)["3"] == [[2, 5, 0, 0]]


def test_a_centre_on_the_far_edge_stays_in_the_grid():
    assert assigned(Labeller(levels(), Matching(0.9)), (96, 64, 8, 8))["3"] == [[7, 11, 0, 0]]


def test_anchor_free_cells_go_to_the_smallest_box_on_a_wide_grid():
    boxes = (86, 12, 12, 12), (84, 12, 8, 8), (44, 44, 60, 40)
    labeller = Labeller(levels(1.0, "anchor_free"), Matching(level_limits=[24.0]))
    assert assigned(labeller, *boxes) == {
        "3": [[1, 10, 0, 1], [1, 11, 0, 0]],
        "4": [[2, 2, 0, 2], [2, 3, 0, 2], [3, 2, 0, 2], [3, 3, 0, 2]],
    }


def test_cut_rows_are_counted_and_stay_in_true_conf():
    boxes = to_corners(fractions(*[(42, 22, 8, 8)] * 5))
    labels, cut = Labeller(levels(), Matching(0.9, darknet=True)).packed(boxes, tf.zeros(5), 3)
    assert (cut, labels["3"].inds.shape, labels["3"].true_conf[2, 5, 0, 0]) == (2, [3, 3], 5)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("matching", "scale_xy", "box_type"),
    [
        (Matching(0.25, darknet=True), 1.1, "original"),
        (Matching(3.9), 2.0, "scaled"),
        (Matching(use_tie_breaker=False, level_limits=[1000.0]), 1.5, "anchor_free"),
    ],
)
def test_decoding_the_labels_gives_the_boxes_back(matching, scale_xy, box_type, seed):
    random = np.random.default_rng(seed)
    count = random.integers(1, 30)
    centres, sizes = (
        random.uniform(0, [WIDTH, HEIGHT], (count, 2)),
        random.uniform(3, 60, (count, 2)),
    )
    boxes = fractions(*np.hstack([centres, sizes]))
    labeller = Labeller(levels(scale_xy, box_type), matching)
    seen = set()
    for name, labels in labeller.packed(to_corners(boxes), tf.range(count), 60)[0].items():
        level, real = labeller.levels[name], labels.upds[:, 4] > 0
        slots, rows = labels.inds[real].numpy(), labels.upds[real].numpy()
        cells = rows[:, :4] * [WIDTH, HEIGHT, WIDTH, HEIGHT] / level.stride
        shift = cells[:, :2] - slots[:, 1::-1]
        growth = cells[:, 2:] * level.stride / np.array(level.anchors)[slots[:, 2]]
        if box_type != "anchor_free":
            shift = logit((shift + (scale_xy - 1) / 2) / scale_xy)
        growth = logit(np.sqrt(growth) / 2) if box_type == "scaled" else np.log(growth)
        decoded = level.decode(np.hstack([shift, growth]).astype(np.float32), slots) / level.cells
        assert_allclose(decoded, boxes.numpy()[rows[:, 5].astype(int)], atol=1e-4)
        assert tf.reduce_sum(labels.true_conf) == len(rows)
        seen |= set(rows[:, 5])
    assert seen == set(range(count))


def logit(share):
    return np.log(share / (1 - share))


def dense(*boxes, use_tie_breaker):
    """The box in each filled slot, by level, row, column and anchor; and the best anchors."""
    centres = fractions(*boxes)
    grids, best = dense_labels(centres, tf.range(len(boxes)), levels(), use_tie_breaker)
    filled = {}
    for name, grid in grids.items():
        for slot in np.argwhere(grid.numpy().any(axis=-1)):
            *box, flag, index = grid.numpy()[tuple(slot)]
            assert flag == 1
            assert_array_equal(box, centres[int(index)])
            filled[name, *slot] = index
    return filled, best.numpy().tolist()


def test_dense_labels_list_anchors_by_fit_and_write_the_best_or_all():
    box = (42, 22, 16, 12)
    assert dense(box, use_tie_breaker=False) == ({("4", 1, 2, 0): 0}, [[2, 1, 0, -1]])
    filled, _ = dense(box, use_tie_breaker=True)
    assert filled == {("4", 1, 2, 0): 0, ("3", 2, 5, 1): 0, ("3", 2, 5, 0): 0}


def test_without_the_tie_breaker_the_later_box_takes_a_dense_slot():
    assert dense((42, 22, 8, 8), (43, 23, 7, 7), use_tie_breaker=False)[0] == {("3", 2, 5, 0): 1}


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 0, 2)])
def test_a_dense_slot_goes_to_the_closest_best_match_or_else_the_last_box(order):
    # The first two have the 8x8 anchor as their best, and the third has 16x8. All list both,
    # and only the 7x7 box is too small to list 16x16, with an IoU of 0.19.
    boxes = (42, 22, 8, 8), (43, 23, 7, 7), (44, 20, 16, 8)
    filled, _ = dense(*(boxes[index] for index in order), use_tie_breaker=True)
    exact, wide = order.index(0), order.index(2)
    assert filled == {("3", 2, 5, 0): exact, ("3", 2, 5, 1): wide, ("4", 1, 2, 0): max(exact, wide)}


def test_dense_labels_skip_points_and_outside_centres_without_erasing_the_first_slot():
    boxes = (2, 2, 8, 8), (3, 3, 0, 0), (96, 10, 8, 8), (-1, 2, 8, 8)
    assert dense(*boxes, use_tie_breaker=False)[0] == {("3", 0, 0, 0): 0}
    assert dense(use_tie_breaker=True) == ({}, [])


def loss_of(loss, logits, boxes, classes, rules):
    level = levels()["3"]
    boxes = to_corners(fractions(*boxes))[None]
    labels = Labeller(levels(), Matching(0.9)).labels(boxes, tf.constant([classes]))["3"]
    with tf.GradientTape() as tape:
        tape.watch(logits)
        sums = loss(logits, labels, boxes, level, rules)
        total = sums.box + sums.classes + sums.objectness
    return sums, tape.gradient(total, logits).numpy().reshape(*level.shape, -1)


@pytest.mark.parametrize(("loss", "class_weight"), [(darknet_loss, 1), (scaled_loss, 1 / 80)])
def test_losses_of_zero_logits_match_a_sum_on_paper(loss, class_weight):
    # Zero logits predict the 8x8 anchor at the cell's centre, which holds the 4x4 box: IoU 1/4.
    boxes, logits = [(44, 20, 4, 4), (0, 0, 0, 0)], tf.zeros([1, 8, 12, 2 * 8])
    sums, gradient = loss_of(loss, logits, boxes, [2, -1], LossRules("iou", iou_normalizer=2.0))
    expected = [2 * 0.75, 3 * np.log(2) * class_weight, 192 * np.log(2), 1, 192]
    assert_allclose(np.ravel(sums), expected, rtol=1e-5)
    assert_allclose(gradient[2, 5, 0, 4:], [-0.5, *np.array([0.5, 0.5, -0.5]) * class_weight])
    assert_array_equal(gradient[0, 0, 0], [0, 0, 0, 0, 0.5, 0, 0, 0])


@pytest.mark.parametrize("loss", [darknet_loss, scaled_loss])
@pytest.mark.parametrize("size", [-200.0, 200.0])
def test_wild_logits_and_no_objects_give_finite_gradients(loss, size):
    logits, rules = tf.fill([1, 8, 12, 16], size), LossRules(ignore_thresh=0.7)
    for boxes, classes in [([(0, 0, 0, 0)], [-1]), ([(44, 20, 8, 8)], [1])]:
        sums, gradient = loss_of(loss, logits, boxes, classes, rules)
        assert np.isfinite(sums).all() and np.isfinite(gradient).all()


def test_max_delta_limits_darknets_box_gradient():
    arguments = darknet_loss, tf.zeros([1, 8, 12, 16]), [(42, 22, 7, 7)], [0]
    assert np.abs(loss_of(*arguments, LossRules())[1][..., :4]).max() > 1
    assert np.abs(loss_of(*arguments, LossRules(max_delta=0.25))[1][..., :4]).max() == 0.25
