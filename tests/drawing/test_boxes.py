import numpy as np
import pytest
from numpy.testing import assert_array_equal

from coldframe.drawing.boxes import draw_boxes
from coldframe.drawing.colours import colour_of

BLACK = np.zeros((120, 200, 3), np.uint8)
BOX = [40, 20, 100, 150]


def extent(picture):
    """The yxyx box around everything that is not black."""
    rows, columns = np.nonzero(picture.any(axis=2))
    return [rows.min(), columns.min(), rows.max() + 1, columns.max() + 1]


def test_an_unlabelled_box_is_a_hollow_outline_on_a_copy():
    picture = draw_boxes(BLACK, [BOX], [""], [3])
    assert extent(picture) == BOX
    assert not picture[45:95, 25:145].any()
    assert not BLACK.any()


def test_a_label_sits_above_its_box_or_inside_when_there_is_no_room():
    assert extent(draw_boxes(BLACK, [BOX], ["cat"], [3]))[0] < 35
    corner = draw_boxes(BLACK, [[0, 190, 50, 200]], ["a long name"], [3])
    assert corner[3, 160].any()


def test_a_colour_depends_on_its_key_alone():
    def colour(keys):
        boxes = [BOX] + [[0, 0, 9, 9]] * (len(keys) - 1)
        return tuple(draw_boxes(BLACK, boxes, [""] * len(keys), keys)[40, 20])

    assert colour([7]) == colour([7, 1, 2])
    assert len({colour([key]) for key in range(-1, 91)}) == 92


def test_lines_grow_with_the_image_unless_thin():
    large = np.zeros((1500, 2000, 3), np.uint8)
    usual, thin = (
        draw_boxes(large, [[100, 100, 900, 900]], [""], [0], thin=thin)[500, :500].any(1).sum()
        for thin in (False, True)
    )
    assert usual > 2 * thin >= 2


def test_labels_of_boxes_at_one_place_do_not_cover_each_other():
    boxes, words = [[40, 20, 100, 150], [41, 22, 99, 148]], ["first", "second"]
    both, first = (
        draw_boxes(BLACK, boxes, words, [0, 1]),
        draw_boxes(BLACK, boxes[:1], words[:1], [0]),
    )
    assert_array_equal(both[:40], first[:40])
    assert (both[44:50, 24:50] == colour_of(1)).all(axis=2).mean() > 0.3


def test_a_crowd_gets_a_legend_in_its_free_corner_in_place_of_labels():
    boxes = [[y, x, y + 10, x + 10] for y in range(0, 90, 12) for x in range(0, 190, 12)]
    keys = [number % 2 for number in range(len(boxes))]
    plain = draw_boxes(BLACK, boxes, [""] * len(boxes), keys)
    picture = draw_boxes(BLACK, boxes, ["cat 0.93"] * len(boxes), keys, legend={0: "cat", 1: "dog"})
    assert_array_equal(picture[:95], plain[:95])
    assert {colour_of(0), colour_of(1)} <= set(map(tuple, picture[95:].reshape(-1, 3).tolist()))


def test_a_legend_leaves_the_labels_that_found_a_place_whole():
    height, width = BLACK.shape[:2]
    boxes = [[14, 0, 20, 6]] + [[height // 2, 0, height, width]] * 4 + [[0, width - 9, 30, width]]
    drawn = boxes, ["cat"] * 5 + [""], [0] * 6
    plain, picture = draw_boxes(BLACK, *drawn), draw_boxes(BLACK, *drawn, legend={0: "cat"})
    assert (picture != plain).any()
    assert_array_equal(picture[:20, :30], plain[:20, :30])


def test_accented_letters_are_told_apart():
    acute, umlaut = (draw_boxes(BLACK, [BOX], [letter], [0]) for letter in "éö")
    assert (acute != umlaut).any()


@pytest.mark.parametrize(
    "boxes", [[], [[-1, -1, -1, -1]], [[0, 0, np.nan, 9]], [[50, 50, 9, 9]], [[0, 300, 9, 400]]]
)
def test_what_is_not_a_visible_box_draws_nothing(boxes):
    assert_array_equal(draw_boxes(BLACK, boxes, ["x"] * len(boxes), [0] * len(boxes)), BLACK)


def test_a_box_far_larger_than_the_image_is_drawn_at_its_edge():
    assert extent(draw_boxes(BLACK, [[-1e30, 10, 1e30, 1e30]], [""], [0])) == [0, 10, 120, 200]
