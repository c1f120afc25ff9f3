"""Differentiable projective maps on tensors. The package does not re-export them, because they import torch."""

from torch import Tensor

_MIN_DENOMINATOR = 0.05  # keeps points near or beyond the horizon finite


def project_unit_square(quads: Tensor, points: Tensor) -> Tensor:
    """Transform points by the homographies that map the unit square to quadrilaterals.

    Args:
        quads: N×4×2 images of (0, 0), (1, 0), (1, 1) and (0, 1).
        points: Q×2 or N×Q×2 coordinates relative to the unit square.

    Returns:
        The N×Q×2 transformed points.
    """
    a, b, c, d = quads[:, :, None].unbind(1)
    skew = a - b + c - d  # zero for a parallelogram
    determinant = _compute_cross_product(b - c, d - c)
    # The bottom row of the matrix is (g, h, 1).
    g = _compute_cross_product(skew, d - c) / determinant
    h = _compute_cross_product(b - c, skew) / determinant
    u, v = points[..., :1], points[..., 1:]
    return (a + u * (b - a + g * b) + v * (d - a + h * d)) / (1 + g * u + h * v).clamp(min=_MIN_DENOMINATOR)


def _compute_cross_product(first: Tensor, second: Tensor) -> Tensor:
    """Return the ...×1 scalar cross products of ...×2 vectors."""
    return first[..., :1] * second[..., 1:] - first[..., 1:] * second[..., :1]
