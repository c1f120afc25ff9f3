import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from scunwarp.geometry import Box

CANVAS_SIZE = 24
intervals = st.lists(st.integers(0, CANVAS_SIZE), min_size=2, max_size=2, unique=True).map(sorted)
boxes = st.builds(lambda x, y: Box(x[0], y[0], x[1], y[1]), intervals, intervals)


def rasterize_box(box):
    mask = np.zeros((CANVAS_SIZE, CANVAS_SIZE), int)
    mask[box.slices] = 1
    return mask


@given(boxes, boxes)
def test_intersect_selects_pixels_in_both_boxes(first, second):
    np.testing.assert_array_equal(rasterize_box(first.intersect(second)), rasterize_box(first) * rasterize_box(second))


@given(boxes)
def test_split_in_half_partitions_box_across_longer_side(box):
    first, second = box.split_in_half()
    np.testing.assert_array_equal(rasterize_box(first) + rasterize_box(second), rasterize_box(box))
    assert abs(first.area - second.area) <= min(box.size)


def test_from_points_includes_neighboring_pixels():
    assert Box.from_points(np.array([[1.5, 2.0], [4.2, 7.0]])) == Box(1, 2, 6, 8)


def test_relative_to_expanded_box_is_offset_by_margin():
    box = Box(5, 6, 9, 12)
    assert box.relative_to(box.expand(2)) == Box(2, 2, 6, 8)
