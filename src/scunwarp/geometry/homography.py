"""The `Homography` value type."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from scunwarp.errors import GeometryError
from scunwarp.geometry.arrays import Float64Array, to_finite_array
from scunwarp.geometry.quadrilateral import get_image_corners, order_corners, to_corner_array
from scunwarp.geometry.size import validate_size

_RELATIVE_EPSILON = 1e-12  # a determinant or matrix element that is relatively smaller counts as zero


class Homography:
    """An immutable projective map from source pixels to output pixels.

    `H`, `-H` and `2H` compare equal. The matrix is stored with a positive determinant, so a point lies on the
    unmirrored side of the horizon exactly when its third homogeneous coordinate is positive. For a reflection, that
    coordinate is negative everywhere. `np.asarray(homography)` returns a copy of the matrix.

    Args:
        matrix: A 3×3 matrix or a 2×3 affine matrix, as a nested sequence, array or tensor.

    Raises:
        GeometryError: `matrix` has another shape, is not finite or is singular.

    Examples:
        >>> from scunwarp import Homography
        >>> Homography([[2, 0, 10], [0, 2, 0]])([1, 1]).tolist()
        [12.0, 2.0]
    """

    __slots__ = ("_matrix",)
    _matrix: Float64Array

    def __init__(self, matrix: ArrayLike | Homography) -> None:
        values = to_finite_array(matrix, "matrix")
        if values.shape == (2, 3):
            values = np.vstack([values, [0, 0, 1]])
        if values.shape != (3, 3):
            raise GeometryError(f"`matrix` must be 3×3, or 2×3 for an affine map; got shape {values.shape}.")
        determinant = _compute_relative_determinant(values)
        if abs(determinant) < _RELATIVE_EPSILON:
            raise GeometryError(f"`matrix` must be invertible; got the singular matrix {values.tolist()}.")
        max_magnitude = np.abs(values).max()
        divisor = abs(values[2, 2]) if abs(values[2, 2]) > _RELATIVE_EPSILON * max_magnitude else max_magnitude
        values = values / divisor * np.sign(determinant) + 0.0  # adding zero converts -0.0 to 0.0, for `__hash__`
        object.__setattr__(self, "_matrix", np.frombuffer(values.tobytes()).reshape(3, 3))

    @classmethod
    def from_corners(cls, corners: ArrayLike, size: ArrayLike) -> Homography:
        """Compute the homography that rectifies a quadrilateral.

        Args:
            corners: Four (x, y) points of the source, in any order.
            size: The (width, height) of the output.

        Returns:
            The map from `corners` to the output's outer corners, (-0.5, -0.5) to (width - 0.5, height - 0.5).

        Raises:
            GeometryError: `corners` is not a convex quadrilateral, or `size` is not two positive integers.
            LimitError: `size` exceeds the output pixel limit.

        Examples:
            >>> from scunwarp import Homography
            >>> homography = Homography.from_corners([[12, 8], [90, 14], [86, 60], [10, 66]], (200, 100))
            >>> homography([86, 60]).round(3).tolist()
            [199.5, 99.5]
        """
        return cls.from_point_pairs(order_corners(corners), get_image_corners(validate_size(size)))

    @classmethod
    def from_point_pairs(cls, source: ArrayLike, target: ArrayLike) -> Homography:
        """Compute the homography from four point correspondences, like `cv2.getPerspectiveTransform`.

        Args:
            source: Four (x, y) points.
            target: The four points that they map to, in the same order.

        Returns:
            The map from `source` to `target`.

        Raises:
            GeometryError: An argument is not four finite points, or three of its points are collinear.

        Examples:
            >>> from scunwarp import Homography
            >>> square = [[0, 0], [1, 0], [1, 1], [0, 1]]
            >>> Homography.from_point_pairs(square, [[0, 0], [4, 0], [4, 2], [0, 2]])([0.5, 0.5]).round(3).tolist()
            [2.0, 1.0]
        """
        basis_to_source = _compute_basis_map(to_corner_array(source, "source"))
        basis_to_target = _compute_basis_map(to_corner_array(target, "target"))
        return basis_to_target @ basis_to_source.inverse

    @property
    def matrix(self) -> Float64Array:
        """The read-only 3×3 float64 matrix."""
        return self._matrix

    @property
    def inverse(self) -> Homography:
        """The map from output pixels to source pixels."""
        return Homography(np.linalg.inv(self._matrix))

    def __call__(self, points: ArrayLike) -> Float64Array:
        """Transform points from the source to the output.

        Args:
            points: (x, y) coordinates, with shape ...×2.

        Returns:
            A float64 array of the same shape. Points on the horizon map to infinity or NaN.

        Raises:
            GeometryError: `points` is not finite, or its last axis does not have length 2.

        Examples:
            >>> from scunwarp import Homography
            >>> Homography([[1, 0, 5], [0, 1, 0]])([[0, 0], [1, 2]]).tolist()
            [[5.0, 0.0], [6.0, 2.0]]
        """
        values = to_finite_array(points, "points")
        if values.shape[-1:] != (2,):
            raise GeometryError(f"`points` must be (x, y) pairs, with shape ...×2; got shape {values.shape}.")
        homogeneous = values @ self._matrix[:, :2].T + self._matrix[:, 2]
        with np.errstate(divide="ignore", invalid="ignore"):
            return homogeneous[..., :2] / homogeneous[..., 2:]

    def __matmul__(self, other: ArrayLike | Homography) -> Homography:
        """Compose two maps.

        Args:
            other: The map to apply first, as a `Homography` or a matrix.

        Returns:
            The map for which `(self @ other)(points)` equals `self(other(points))`.

        Raises:
            GeometryError: `other` is not a valid matrix.

        Examples:
            >>> from scunwarp import Homography
            >>> scale, shift = Homography([[2, 0, 0], [0, 2, 0]]), Homography([[1, 0, 5], [0, 1, 0]])
            >>> (scale @ shift)([0, 0]).tolist()
            [10.0, 0.0]
        """
        return Homography(self._matrix @ Homography(other)._matrix)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return self._matrix.astype(dtype or np.float64, copy=copy is not False)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Homography) and np.array_equal(self._matrix, other._matrix)

    def __hash__(self) -> int:
        return hash(self._matrix.tobytes())

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"Cannot set `{name}`: a Homography is immutable.")

    def __reduce__(self) -> tuple[type[Homography], tuple[Float64Array]]:
        return Homography, (self._matrix,)

    def __repr__(self) -> str:
        return f"Homography({self._matrix.tolist()})"


def _compute_basis_map(points: Float64Array) -> Homography:
    """Return the map from the projective basis (three axes and their sum) to 4×2 `points`."""
    columns = np.vstack([points.T, np.ones(4)])
    weights = np.linalg.solve(Homography(columns[:, :3]).matrix, columns[:, 3])
    return Homography(columns[:, :3] * weights)


def _compute_relative_determinant(matrix: Float64Array) -> float:
    """Return the determinant divided by the sum of the magnitudes of its six terms.

    The result does not depend on the units of either image, and is near zero only for a singular matrix.
    """
    a, b, c = matrix / (np.abs(matrix).max() or 1)
    terms = np.concatenate([a * b[[1, 2, 0]] * c[[2, 0, 1]], -a * b[[2, 0, 1]] * c[[1, 2, 0]]])
    return float(terms.sum() / (np.abs(terms).sum() or 1))
