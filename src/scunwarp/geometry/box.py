"""Axis-aligned boxes of pixels."""

from __future__ import annotations

import math
from typing import NamedTuple

from scunwarp.geometry.arrays import Float64Array
from scunwarp.geometry.size import Size

_MAX_COORDINATE = 2**30  # points near a horizon are clipped to this, so that a box fits in 32-bit integers


class Box(NamedTuple):
    """A rectangle of pixel indices. `right` and `bottom` are exclusive."""

    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def from_points(cls, points: Float64Array) -> Box:
        """Return the smallest box that contains the pixels adjacent to `points`, of shape ...×2."""
        points = points.reshape(-1, 2).clip(-_MAX_COORDINATE, _MAX_COORDINATE)
        (min_x, min_y), (max_x, max_y) = points.min(0), points.max(0)
        return cls(math.floor(min_x), math.floor(min_y), math.ceil(max_x) + 1, math.ceil(max_y) + 1)

    @property
    def size(self) -> Size:
        """The (width, height)."""
        return self.right - self.left, self.bottom - self.top

    @property
    def area(self) -> int:
        """The number of pixels."""
        return self.size[0] * self.size[1]

    @property
    def slices(self) -> tuple[slice, slice]:
        """The row and column slices that index this box in an image."""
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def expand(self, margin: int) -> Box:
        """Return the box extended by `margin` pixels on each side."""
        return Box(self.left - margin, self.top - margin, self.right + margin, self.bottom + margin)

    def intersect(self, other: Box) -> Box:
        """Return the intersection with `other`. For disjoint boxes, its width or height is zero or negative."""
        return Box(
            max(self.left, other.left),
            max(self.top, other.top),
            min(self.right, other.right),
            min(self.bottom, other.bottom),
        )

    def relative_to(self, other: Box) -> Box:
        """Return the box in coordinates whose origin is the top-left pixel of `other`."""
        return Box(self.left - other.left, self.top - other.top, self.right - other.left, self.bottom - other.top)

    def split_in_half(self) -> tuple[Box, Box]:
        """Split the box across its longer side."""
        width, height = self.size
        if width > height:
            return self._replace(right=self.left + width // 2), self._replace(left=self.left + width // 2)
        return self._replace(bottom=self.top + height // 2), self._replace(top=self.top + height // 2)
