"""Quadrilaterals, stored as 4×2 arrays of corners: top-left, top-right, bottom-right, bottom-left."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from scunwarp.errors import GeometryError
from scunwarp.geometry.arrays import Float64Array, to_finite_array

_MIN_CORNER_SINE = 1e-4  # two adjacent sides whose angle has a smaller sine count as collinear
_AREA_EPSILON = 1e-9


def get_image_corners(size: ArrayLike) -> Float64Array:
    """Return the 4×2 outer corners of an image of `size`. The top-left one is (-0.5, -0.5)."""
    return np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * np.asarray(size, np.float64) - 0.5


def compute_area(quad: Float64Array) -> float:
    """Return the unsigned area of a 4×2 quadrilateral."""
    return cv2.contourArea(quad.astype(np.float32))


def compute_overlap(first: Float64Array, second: Float64Array) -> tuple[float, float]:
    """Return the intersection of two convex quadrilaterals over their union, and over the smaller of their areas."""
    intersection = cv2.intersectConvexConvex(first.astype(np.float32), second.astype(np.float32))[0]
    areas = compute_area(first), compute_area(second)
    union = sum(areas) - intersection
    return intersection / (union + _AREA_EPSILON), intersection / (min(areas) + _AREA_EPSILON)


def to_corner_array(points: ArrayLike, parameter_name: str = "corners") -> Float64Array:
    """Return four points as a 4×2 array. Eight flat numbers and OpenCV's 4×1×2 contours are accepted too."""
    values = to_finite_array(points, parameter_name)
    if values.squeeze().shape not in ((4, 2), (8,)):
        raise GeometryError(f"`{parameter_name}` must be four (x, y) points; got an array of shape {values.shape}.")
    return values.reshape(4, 2)


def order_corners(points: ArrayLike) -> Float64Array:
    """Sort four corners clockwise, starting from the one that makes the quadrilateral most nearly upright.

    Raises:
        GeometryError: `points` is not four finite points that form a convex quadrilateral.
    """
    unordered = to_corner_array(points)
    x, y = (unordered - unordered.mean(0)).T
    corners = unordered[np.argsort(np.arctan2(y, x))]  # clockwise, since y points down

    sides = np.roll(corners, -1, 0) - corners
    next_sides = np.roll(sides, -1, 0)
    cross_products = sides[:, 0] * next_sides[:, 1] - sides[:, 1] * next_sides[:, 0]
    lengths = np.linalg.norm(sides, axis=1)
    if (np.abs(cross_products) <= _MIN_CORNER_SINE * lengths * np.roll(lengths, -1)).any():
        raise GeometryError(
            f"`corners` must form a quadrilateral, but three are collinear or two coincide; got {unordered.tolist()}."
        )
    if (cross_products < 0).any():
        raise GeometryError(f"`corners` are not convex: one lies inside the other three; got {unordered.tolist()}.")

    # For each starting corner: how closely the four sides point right, down, left and up.
    direction_x, direction_y = (sides / lengths[:, None]).T
    uprightness = direction_x + np.roll(direction_y, -1) - np.roll(direction_x, -2) - np.roll(direction_y, -3)
    return np.roll(corners, -int(uprightness.argmax()), 0)
