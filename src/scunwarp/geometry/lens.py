"""Radial lens distortion."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from torch import Tensor

    from scunwarp.geometry.arrays import Float64Array

Coordinates = TypeVar("Coordinates", "NDArray[Any]", "Tensor")

# The model stops being invertible where |k|·r² reaches 1. Beyond this value, the radial scale is held constant.
_MAX_RADIAL_TERM = 0.5


@dataclass(frozen=True)
class Lens:
    """The one-term division model of radial distortion.

    A photo point at distance r from the centre has the undistorted distance r / (1 + k·r²). `distort` and `undistort`
    are closed-form, exact inverses of each other everywhere.

    Attributes:
        centre: The (x, y) centre of distortion, in photo pixels.
        radius: The unit of r, in pixels; usually half the photo's diagonal.
        k: The distortion coefficient: negative for barrel distortion, positive for pincushion.
    """

    centre: tuple[float, float]
    radius: float
    k: float

    def distort(self, x: Coordinates, y: Coordinates) -> tuple[Coordinates, Coordinates]:
        """Map undistorted coordinates to photo pixels.

        Args:
            x: Horizontal coordinates, as an array or tensor of any shape.
            y: Vertical coordinates, of the same type and shape.

        Returns:
            The distorted `(x, y)`, of the same type and shape.

        Examples:
            >>> import numpy as np
            >>> from scunwarp.geometry import Lens
            >>> x, y = Lens((0, 0), 400, -0.2).distort(np.array([500.0]), np.array([0.0]))
            >>> x.round().tolist()
            [400.0]
        """
        limit = _MAX_RADIAL_TERM / (1 + (_MAX_RADIAL_TERM if self.k > 0 else -_MAX_RADIAL_TERM)) ** 2
        return self._scale_radially(x, y, 2 / (1 + (1 - 4 * self._compute_radial_term(x, y, limit)) ** 0.5))

    def undistort(self, x: Coordinates, y: Coordinates) -> tuple[Coordinates, Coordinates]:
        """Map photo pixels to undistorted coordinates, in which straight lines are straight.

        Args:
            x: Horizontal coordinates, as an array or tensor of any shape.
            y: Vertical coordinates, of the same type and shape.

        Returns:
            The undistorted `(x, y)`, of the same type and shape.

        Examples:
            >>> import numpy as np
            >>> from scunwarp.geometry import Lens
            >>> x, y = Lens((0, 0), 400, -0.2).undistort(np.array([400.0]), np.array([0.0]))
            >>> x.round().tolist()
            [500.0]
        """
        return self._scale_radially(x, y, 1 / (1 + self._compute_radial_term(x, y, _MAX_RADIAL_TERM)))

    def _compute_radial_term(self, x: Coordinates, y: Coordinates, limit: float) -> Coordinates:
        """Return k·r², with its magnitude clamped to `limit`."""
        term = self.k * (((x - self.centre[0]) / self.radius) ** 2 + ((y - self.centre[1]) / self.radius) ** 2)
        # max(|term|, limit), written with operators that arrays and tensors share.
        magnitude = (abs(term) + limit + abs(abs(term) - limit)) / 2
        return term * limit / magnitude

    def _scale_radially(self, x: Coordinates, y: Coordinates, scale: Coordinates) -> tuple[Coordinates, Coordinates]:
        return self.centre[0] + (x - self.centre[0]) * scale, self.centre[1] + (y - self.centre[1]) * scale


def distort_points(points: Float64Array, lens: Lens | None) -> Float64Array:
    """Apply `lens.distort` to N×2 points. With no lens, return them unchanged."""
    return np.column_stack(lens.distort(*points.T)) if lens else points


def undistort_points(points: Float64Array, lens: Lens | None) -> Float64Array:
    """Apply `lens.undistort` to N×2 points. With no lens, return them unchanged."""
    return np.column_stack(lens.undistort(*points.T)) if lens else points
