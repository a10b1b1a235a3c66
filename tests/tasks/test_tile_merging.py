import numpy as np
from hypothesis import given, settings, strategies as st

from coldframe.ops import tiles
from coldframe.tasks.tile_merging import merged

sizes = st.tuples(st.integers(1, 400), st.integers(1, 400))
TILE = 100, 150


def windows(size, tile):
    return tiles.windows(size, tile).numpy()


@settings(derandomize=True, deadline=None)
@given(sizes, sizes.filter(lambda tile: min(tile) > 15))
def test_tiles_cover_the_image_and_overlap_by_a_fifth(size, tile):
    whole, *tiles = windows(size, tile)
    assert whole.tolist() == [0, 0, *size] and bool(tiles) == (
        size[0] > tile[0] or size[1] > tile[1]
    )
    for axis in range(2 * bool(tiles)):
        side, starts = min(tile[axis], size[axis]), np.unique([t[axis] for t in tiles])
        assert {t[axis + 2] - t[axis] for t in tiles} == {side}
        assert (starts[0], starts[-1] + side) == (0, size[axis])
        assert np.diff(starts).max(initial=0) <= 0.8 * side + 1


def seen_in(places, objects):
    """What a faultless detector finds in each window: the view and the part of each box."""
    parts = [
        (at, np.clip(box, np.tile(w[:2], 2), np.tile(w[2:], 2)))
        for at, w in places
        for box in objects
    ]
    views, boxes = zip(*((at, box) for at, box in parts if (box[2:] > box[:2]).all()), strict=True)
    return np.array(views), np.float32(boxes)


@settings(derandomize=True, deadline=None)
@given(st.integers(0, 2**32 - 1), st.booleans())
def test_no_object_is_cut_or_doubled_whatever_its_size(seed, sees_whole):
    random, places = np.random.default_rng(seed), windows((400, 600), TILE)
    cells = np.array([[0, 0], [0, 300], [200, 0], [200, 300]])
    objects = [np.sort(random.choice(200, (2, 2), False), 0).ravel() + np.tile(c, 2) for c in cells]
    views, boxes = seen_in([*enumerate(places)][not sees_whole :], objects)
    scores = random.uniform(0.6, 1, len(views))
    _, found = merged(places, views, boxes, scores, np.zeros(len(views)))
    assert sorted(found.tolist()) == sorted(box.tolist() for box in objects)


def test_neighbours_within_a_tile_and_other_classes_stay_apart():
    places = windows((100, 270), TILE)
    objects = np.array([[10, 125, 30, 145], [12, 127, 32, 147], [10, 125, 30, 145]])
    views, boxes = seen_in([*enumerate(places)][1:], objects)
    kept, found = merged(places, views, boxes, np.linspace(1, 0.9, 6), np.array([0, 0, 1] * 2))
    assert kept.tolist() == [0, 1, 2] and found.tolist() == objects.tolist()


def test_a_piece_is_dropped_where_the_tile_that_sees_all_of_it_finds_nothing():
    places, piece = windows((100, 270), TILE), np.float32([[10, 140, 30, 150]])
    assert not len(merged(places, np.array([1]), piece, np.ones(1), np.zeros(1))[0])
