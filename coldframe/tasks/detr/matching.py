"""The cheapest way to give each object a query of its own, inside the graph.

Objects are added one at a time along a shortest augmenting path (Jonker and Volgenant 1987), in all
problems of a batch at once. Shapes are static, and padding takes no time.
"""

from typing import NamedTuple

import tensorflow as tf

NONE = -1
FAR = 1e30
WORST = 1e6
"""Stands for a cost that is not finite, so that the search ends and the loss can tell of it."""


class _Search(NamedTuple):
    """Dijkstra's, over the queries. It ends at the nearest one that has no object."""

    distance: tf.Tensor
    """[N, Q]."""
    before: tf.Tensor
    """[N, Q]: the query before each on its path, or NONE for the first."""
    is_settled: tf.Tensor
    """[N, Q]."""
    last: tf.Tensor
    """[N]: the query that was settled last."""
    goes_on: tf.Tensor
    """[N]."""


def match(costs: tf.Tensor, counts: tf.Tensor) -> tf.Tensor:
    """[N, Q]: each query's object, or -1, for [N, M, Q] `costs` of objects and queries.

    The first [N] `counts` objects are real, and M is at most Q.
    """
    problems, _, queries = costs.shape
    costs = tf.where(tf.math.is_finite(costs), costs, WORST)

    def add(new: tf.Tensor, owners: tf.Tensor, prices: tf.Tensor) -> tuple[tf.Tensor, ...]:
        is_real = new < counts
        found = _search(costs[:, new] - prices, costs, owners, prices, is_real)
        gain = _at(found.distance, found.last)[:, None] - found.distance
        prices -= tf.where(found.is_settled, gain, 0.0)
        return new + 1, _shift(owners, found.before, found.last, new), prices

    start = tf.constant(0), tf.fill([problems, queries], NONE), tf.zeros([problems, queries])
    return tf.while_loop(lambda new, *_: new < tf.reduce_max(counts), add, start)[1]


def _search(
    direct: tf.Tensor, costs: tf.Tensor, owners: tf.Tensor, prices: tf.Tensor, is_real: tf.Tensor
) -> _Search:
    """From a new object, whose own costs less the prices are `direct`."""

    def settle(search: _Search) -> list[_Search]:
        waiting = tf.where(search.is_settled, FAR, search.distance)
        last = tf.where(search.goes_on, tf.argmin(waiting, 1, tf.int32), search.last)
        is_settled = search.is_settled | _is(last, owners)
        goes_on = search.goes_on & (_at(owners, last) != NONE)
        # The object of this query could move to any other.
        moved = _at(costs, _at(owners, last)) - prices
        through = moved + (_at(search.distance, last) - _at(moved, last))[:, None]
        is_nearer = goes_on[:, None] & ~is_settled & (through < search.distance)
        distance = tf.where(is_nearer, through, search.distance)
        before = tf.where(is_nearer, last[:, None], search.before)
        return [_Search(distance, before, is_settled, last, goes_on)]

    nowhere = tf.fill(owners.shape, NONE)
    start = _Search(direct, nowhere, tf.zeros_like(owners, tf.bool), nowhere[:, 0], is_real)
    return tf.while_loop(lambda search: tf.reduce_any(search.goes_on), settle, [start])[0]


def _shift(owners: tf.Tensor, before: tf.Tensor, end: tf.Tensor, new: tf.Tensor) -> tf.Tensor:
    """Moves each object on the path one query towards its `end`, which frees one for `new`."""

    def step(owners: tf.Tensor, query: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        earlier = tf.where(query == NONE, NONE, _at(before, query))
        arriving = tf.where(earlier == NONE, new, _at(owners, earlier))
        return tf.where(_is(query, owners), arriving[:, None], owners), earlier

    return tf.while_loop(lambda _, query: tf.reduce_any(query != NONE), step, (owners, end))[0]


def _at(values: tf.Tensor, index: tf.Tensor) -> tf.Tensor:
    """Each problem's entry. That at NONE means nothing."""
    return tf.gather(values, tf.maximum(index, 0), batch_dims=1)


def _is(query: tf.Tensor, like: tf.Tensor) -> tf.Tensor:
    return tf.range(like.shape[1]) == query[:, None]
