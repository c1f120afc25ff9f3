import itertools

import numpy as np
import pytest
from hypothesis import given

from scunwarp import GeometryError
from scunwarp.geometry import compute_overlap, get_image_corners, order_corners
from tests.helpers.strategies import convex_quadrilaterals


def test_get_image_corners_returns_outer_corners():
    assert get_image_corners((4, 3)).tolist() == [[-0.5, -0.5], [3.5, -0.5], [3.5, 2.5], [-0.5, 2.5]]


@given(convex_quadrilaterals())
def test_order_corners_is_invariant_to_permutation(corners):
    for order in itertools.permutations(range(4)):
        np.testing.assert_array_equal(order_corners(corners[list(order)]), corners)


def test_order_corners_breaks_ties_consistently():
    diamond = [(5, 0), (10, 5), (5, 10), (0, 5)]
    assert len({order_corners(order).tobytes() for order in itertools.permutations(diamond)}) == 1


def test_order_corners_accepts_flat_arrays_and_opencv_contours():
    for shape in ((8,), (4, 1, 2)):
        np.testing.assert_array_equal(
            order_corners(get_image_corners((4, 3)).reshape(shape)), get_image_corners((4, 3))
        )


@pytest.mark.parametrize(
    ("corners", "message"),
    [
        ([(0, 0), (5, 5), (10, 10), (0, 10)], "collinear"),
        ([(0, 0), (1, 1), (2, 2), (3, 3)], "collinear"),
        ([(0, 0), (0, 0), (10, 10), (0, 10)], "coincide"),
        ([(0, 0), (10, 0), (2, 2), (0, 10)], "not convex"),
        ([(0, 0), (10, 0), (10, 10)], "four"),
        ([(0, 0), (10, 0), (10, np.nan), (0, 10)], "NaN"),
        ("top left", "numbers"),
    ],
)
def test_order_corners_rejects_invalid_corners(corners, message):
    with pytest.raises(GeometryError, match=message):
        order_corners(corners)


def test_compute_overlap_returns_intersection_over_union_and_over_smaller_area():
    large, small = get_image_corners((4, 4)), get_image_corners((2, 2)) + np.array([3, 0])
    assert compute_overlap(large, small) == pytest.approx((2 / 18, 2 / 4))
