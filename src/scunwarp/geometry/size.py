"""Validation and computation of output sizes."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from scunwarp._runtime import limits
from scunwarp.errors import GeometryError, InputError
from scunwarp.geometry.arrays import to_finite_array

Size = tuple[int, int]  # (width, height)
Scale = float | Sequence[float]  # one factor, or (x, y) factors

# Far above the output limit. Clipping to it keeps the product finite, so that the caller gets a `LimitError`.
_MAX_SCALE = 1e12


def compute_output_size(default_size: Size, scale: Scale | None, size: Size | None) -> Size:
    """Return `size` if it is given, else `default_size` multiplied by `scale` and rounded to at least one pixel.

    Raises:
        InputError: Both `scale` and `size` are given.
        GeometryError: `scale` or `size` is malformed or not positive.
        LimitError: The result exceeds the output pixel limit.
    """
    if size is not None and scale is not None:
        raise InputError(f"Pass `scale` or `size`, not both; got scale={scale!r} and size={size!r}.")
    if size is not None:
        return validate_size(size)
    factors = to_finite_array(1 if scale is None else scale, "scale")
    if factors.shape not in ((), (2,)) or (factors <= 0).any():
        raise GeometryError(f"`scale` must be a number above zero, or one for each axis; got {scale!r}.")
    return validate_size(np.floor(np.multiply(default_size, factors.clip(max=_MAX_SCALE)) + 0.5).clip(min=1))


def validate_size(size: ArrayLike) -> Size:
    """Return `size` as a (width, height) tuple of integers.

    Raises:
        GeometryError: `size` is not two positive integers.
        LimitError: `size` exceeds the output pixel limit.
    """
    values = to_finite_array(size, "size")
    if values.shape != (2,) or (values < 1).any() or (values % 1).any():
        raise GeometryError(f"`size` must be (width, height), two integers above zero; got {size!r}.")
    width, height = int(values[0]), int(values[1])
    limits.check_output_size(width, height)
    return width, height
