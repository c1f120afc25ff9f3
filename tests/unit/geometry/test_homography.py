import copy
import pickle

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from scunwarp import GeometryError, Homography
from scunwarp.geometry import get_image_corners
from tests.helpers.strategies import convex_quadrilaterals

PERSPECTIVE_MATRIX = np.array([[1.2, 0.1, 5], [-0.05, 0.9, 8], [1e-4, -2e-4, 1]])
POINTS = np.array([[0, 0], [10.5, 3], [200, 150]])
sizes = st.tuples(st.integers(1, 9000), st.integers(1, 9000))


def test_homography_transforms_points_like_opencv():
    np.testing.assert_allclose(
        Homography(PERSPECTIVE_MATRIX)(POINTS), cv2.perspectiveTransform(POINTS[None], PERSPECTIVE_MATRIX)[0]
    )
    np.testing.assert_allclose(np.asarray(Homography(PERSPECTIVE_MATRIX)), PERSPECTIVE_MATRIX)
    assert Homography([[2, 0, 1], [0, 3, 0]])((1, 1)).tolist() == [3, 3]


@pytest.mark.parametrize("factor", [-1, 2, -(2.0**-300), 2.0**300])
def test_homography_equality_ignores_scalar_factor(factor):
    assert Homography(factor * PERSPECTIVE_MATRIX) == Homography(PERSPECTIVE_MATRIX)
    assert len({Homography(factor * PERSPECTIVE_MATRIX), Homography(PERSPECTIVE_MATRIX), Homography(np.eye(3))}) == 2


def test_homography_composition_applies_right_operand_first():
    a, b = Homography(PERSPECTIVE_MATRIX), Homography([[0, -1, 7], [1, 0, 0]])
    np.testing.assert_allclose((a @ b)(POINTS), a(b(POINTS)))


def test_homography_is_immutable_and_serializable():
    source = PERSPECTIVE_MATRIX.copy()
    h = Homography(source)
    source[0, 0] = 9
    np.asarray(h)[0, 0] = 9
    with pytest.raises(ValueError, match="read-only"):
        h.matrix[0, 0] = 9
    with pytest.raises(AttributeError):
        h._matrix = source
    assert h == Homography(PERSPECTIVE_MATRIX) == pickle.loads(pickle.dumps(h)) == copy.deepcopy(h) == eval(repr(h))
    assert Homography(torch.tensor(PERSPECTIVE_MATRIX, requires_grad=True)) == h


@given(convex_quadrilaterals(), sizes)
def test_from_corners_maps_corners_to_output_corners(corners, size):
    h = Homography.from_corners(corners[::-1], size)
    np.testing.assert_allclose(h(corners), get_image_corners(size), atol=1e-3)
    np.testing.assert_allclose(h.inverse(get_image_corners(size)), corners, atol=1e-3)
    assert (h.matrix[2] @ [*corners.mean(0), 1]) > 0  # the screen is on the unmirrored side


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (np.zeros((3, 3)), "singular"),
        (np.arange(1, 10).reshape(3, 3) / 10, "singular"),
        ([[1, 2, 0], [2, 4, 0]], "singular"),
        (np.full((3, 3), np.inf), "infinity"),
        (np.eye(4), "shape"),
        ([[1, 0, 0], [0, 1]], "equal length"),
        (None, "None"),
    ],
)
def test_homography_rejects_invalid_matrix(matrix, message):
    with pytest.raises(GeometryError, match=message):
        Homography(matrix)


def test_homography_accepts_ill_scaled_invertible_matrix():
    h = Homography([[1e-5, 0, 1e6], [0, 1e-5, -1e6], [0, 0, 1]])
    np.testing.assert_allclose(h.inverse(h(POINTS)), POINTS, atol=1e-3)
    assert Homography([[0, 0, 1], [0, 1, 0], [1, 0, 0]])((2, 4)).tolist() == [0.5, 2]
