"""Rectification of a close-up that shows no border, by its text and lines."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from scunwarp.estimation.proportions import aspect_ratio, natural_size
from scunwarp.estimation.rectification.vanishing_points import Axes, find_axes, get_centering_matrix
from scunwarp.estimation.sampling import UInt8Array, downsample_luma
from scunwarp.estimation.screenshot import is_screenshot
from scunwarp.geometry import Float64Array, Homography, Size, get_image_corners

__all__ = ["Straightening", "is_screenshot", "straighten"]

_WORKING_SIDE = 512
_MIN_SIDE = 48
_MIN_CONFIDENCE = 0.5
_MIN_CORRECTION = 0.002  # of the width: less is not worth resampling the photo for
_MIN_DEPTH = 0.25  # of any corner, relative to the center's: beyond this the horizon is almost in view


@dataclass(frozen=True)
class Straightening:
    """A map from the photo to an output of `size` that holds all of it, and the probability that the map is right."""

    homography: Homography
    size: Size
    confidence: float


def straighten(photo: UInt8Array, focal: float | None = None) -> Straightening | None:
    """Make the photo's rows of text level and its columns upright.

    Args:
        photo: H×W×3, RGB.
        focal: The focal length in photo pixels, if known.

    Returns:
        The correction, or None if its confidence is low or the photo needs none.
    """
    luma = downsample_luma(photo, _WORKING_SIDE)
    if min(luma.shape) < _MIN_SIDE:
        return None
    size = photo.shape[1], photo.shape[0]
    pixel_size = 2 / float(np.hypot(*size))
    axes = find_axes(luma, focal and focal * pixel_size)
    if axes is None:
        return None
    to_plane = Homography(np.linalg.inv(axes.basis) @ get_centering_matrix(*size, pixel_size))
    correction = _measure_correction(to_plane, size)
    confidence = _compute_confidence(axes, correction)
    if confidence < _MIN_CONFIDENCE or correction < max(_MIN_CORRECTION, 2.5 * axes.error):
        return None

    outline = to_plane(get_image_corners(size))
    box = outline.min(0) + (get_image_corners((1, 1)) + 0.5) * np.ptp(outline, axis=0)
    if min((1 + box @ axes.basis[2, :2]).min(), (1 / (1 + outline @ axes.basis[2, :2])).min()) < _MIN_DEPTH:
        return None
    corners = to_plane.inverse(box)
    output_size = natural_size(corners, aspect_ratio(corners, size, focal, whole=False))
    return Straightening(Homography.from_point_pairs(corners, get_image_corners(output_size)), output_size, confidence)


def _compute_confidence(axes: Axes, correction: float) -> float:
    """Return a high value if edges line up on two well-determined axes that need no drastic `correction`."""
    evidence = axes.alignment + 0.7 * axes.orthogonality - 4 * correction - 15 * axes.error
    return float(0.95 / (1 + np.exp(min(5 * (0.7 - evidence), 30))))


def _measure_correction(to_plane: Homography, size: Size) -> float:
    """Return how far the map moves points, as a fraction of the width, apart from each axis's scale and offset."""
    points: Float64Array = np.mgrid[0.1:0.9:5j, 0.1:0.9:5j].reshape(2, -1).T * size
    mapped = to_plane(points)
    points, mapped = points - points.mean(0), mapped - mapped.mean(0)
    residual = mapped * (mapped * points).sum(0) / (mapped**2).sum(0) - points
    return float(np.hypot(*residual.T).mean() / np.ptp(points[:, 0]))
