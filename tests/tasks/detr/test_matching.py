import functools

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings, strategies as st
from scipy.optimize import linear_sum_assignment

from coldframe.tasks.detr.matching import match

PROBLEMS, OBJECTS = 4, 9
COSTS = {
    "real": lambda random, shape: random.normal(0, 5, shape),
    "ties": lambda random, shape: random.integers(-1, 2, shape),
    "all equal": lambda random, shape: np.ones(shape),
    # Every object wants the same queries, which makes paths long.
    "rivals": lambda random, shape: random.random((*shape[:2], 1)) * np.arange(shape[2]),
}


@functools.cache
def traced(compiled):
    return tf.function(match, jit_compile=compiled, autograph=False)


@pytest.mark.parametrize("compiled", [False, True])
@settings(max_examples=120, deadline=None, derandomize=True, database=None)
@given(
    seed=st.integers(0, 10**6),
    kind=st.sampled_from(sorted(COSTS)),
    queries=st.sampled_from([OBJECTS, 14]),
    counts=st.lists(st.integers(0, OBJECTS), min_size=PROBLEMS, max_size=PROBLEMS),
)
def test_it_costs_what_scipys_matching_does(compiled, seed, kind, queries, counts):
    costs = np.float32(COSTS[kind](np.random.default_rng(seed), (PROBLEMS, OBJECTS, queries)))
    for own, count in zip(costs, counts, strict=True):
        own[count:] = -100  # Padding would be the cheapest, were it not left out.
    found = traced(compiled)(costs, np.int32(counts)).numpy()
    for own, count, owners in zip(costs, counts, found, strict=True):
        [taken] = np.nonzero(owners >= 0)
        assert sorted(owners[taken]) == list(range(count))
        cheapest = own[linear_sum_assignment(own[:count])].sum()
        assert own[owners[taken], taken].sum() == pytest.approx(cheapest, abs=1e-4)


def test_it_ends_on_costs_that_are_not_numbers():
    costs = np.full((1, 3, 4), np.nan, np.float32)
    costs[0, 1] = [np.inf, 5, 1, -np.inf]
    [owners] = traced(False)(costs, np.int32([3])).numpy()
    assert sorted(owners) == [-1, 0, 1, 2] and owners[2] == 1
