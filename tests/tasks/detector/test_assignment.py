import functools

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings, strategies as st

from coldframe.tasks.detector.assignment import assign
from coldframe.tasks.detector.config import Assignment
from coldframe.tasks.detector.model import Cells

SIZE, STRIDE, CLASSES, ROWS = (32, 48), 8, 3, 20
CENTRES = Cells.of(SIZE, [8, 16]).centres
SETTINGS = Assignment(top_k=4, alpha=0.5, beta=6.0)


@functools.cache
def traced(compiled):
    function = functools.partial(assign, stride=STRIDE, config=SETTINGS)
    return tf.function(lambda *args: function(*args), jit_compile=compiled, autograph=False)


def run(logits, predicted, boxes, classes, compiled=True):
    """For one image, beside another that has no objects."""
    padded = np.zeros((2, ROWS, 4), np.float32), np.full((2, ROWS), -1, np.int32)
    padded[0][0, : len(boxes)], padded[1][0, : len(boxes)] = np.reshape(boxes, (-1, 4)), classes
    outputs = (np.float32([x, x]) for x in (logits, predicted))
    owner, quality = (x.numpy() for x in traced(compiled)(*outputs, CENTRES, *padded))
    assert not quality[1].any()
    return np.where(quality[0] > 0, owner[0], -1), quality[0]


def overlap(a, b):
    both = np.prod(np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0))
    return both / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - both)


def plainly(logits, predicted, boxes, classes):
    """The rules, an object and a cell at a time."""
    claims = {}
    for index, (box, label) in enumerate(zip(boxes, classes, strict=True)):
        middle, half = (box[:2] + box[2:]) / 2, np.maximum(box[2:] - box[:2], STRIDE) / 2
        suits = {
            cell: (1 + np.exp(-logits[cell, label])) ** -0.5
            * max(overlap(box, predicted[cell]), 1e-9) ** 6
            for cell, centre in enumerate(CENTRES)
            if all(middle - half <= centre) and all(centre < middle + half)
        }
        for place, cell in enumerate(sorted(suits, key=lambda cell: -suits[cell])[:4]):
            claim = place == 0, overlap(box, predicted[cell]), -index, suits[cell]
            claims[cell] = max(claims.get(cell, claim), claim)
    owner, quality = np.full(len(CENTRES), -1), np.zeros(len(CENTRES))
    for cell, (_, _, index, suit) in claims.items():
        own = [claim for claim in claims.values() if claim[2] == index]
        best = max(0.05, *(claim[1] for claim in own))
        owner[cell], quality[cell] = -index, best * suit / max(claim[3] for claim in own)
    return owner, quality


def scene(seed, count):
    random = np.random.default_rng(seed)
    reach = random.uniform(1, 14, (len(CENTRES), 4))
    predicted = np.hstack([CENTRES - reach[:, :2], CENTRES + reach[:, 2:]])
    low = random.uniform(0, 0.9, (count, 2)) * SIZE
    high = np.minimum(low + np.exp(random.uniform(0, 3.6, (count, 2))), SIZE)
    logits = random.normal(-1, 2, (len(CENTRES), CLASSES))
    return logits, predicted, np.hstack([low, high]), random.integers(0, CLASSES, count)


@pytest.mark.parametrize("compiled", [False, True])
@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(seed=st.integers(0, 10**6), count=st.integers(0, ROWS))
def test_it_equals_the_rules_in_plain_numpy(compiled, seed, count):
    inputs = scene(seed, count)
    (owner, quality), (expected_owner, expected) = run(*inputs, compiled), plainly(*inputs)
    np.testing.assert_allclose(quality, expected, rtol=2e-3, atol=1e-6)
    # A share of the best suit may be too small for float32.
    np.testing.assert_array_equal(owner[expected > 1e-30], expected_owner[expected > 1e-30])


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(y=st.floats(0, 31), x=st.floats(0, 47))
def test_an_object_of_one_pixel_has_a_cell_wherever_it_lies(y, x):
    logits, predicted, *_ = scene(0, 0)
    owner, quality = run(logits, predicted, [[y, x, y + 1, x + 1]], [2])
    assert quality.max() >= 0.0499 and abs(CENTRES[owner == 0] - [y, x] - 0.5).max() <= 4.001


def test_a_large_object_leaves_a_small_one_its_only_cell():
    large, small = [0, 0, 16, 16], [2, 2, 6, 6]
    predicted = np.tile(large, (len(CENTRES), 1))
    logits = np.zeros((len(CENTRES), CLASSES))
    logits[1] = 3.0  # The large one's first choice is another cell.
    owner, _ = run(logits, predicted, [large, small], [0, 0])
    assert (owner[0], owner[1]) == (1, 0)
