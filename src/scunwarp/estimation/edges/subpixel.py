"""Points on an edge, to a small fraction of a pixel."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from scunwarp.estimation.edges.selection import Edge
from scunwarp.estimation.sampling import Side, UInt8Array, compute_bin_centers, compute_weighted_median, sample_colors
from scunwarp.geometry import Float64Array

_PROFILE_COUNT = 192
_MIN_POINT_COUNT = 8
_PROFILE_RADIUS = 12  # samples on each side of the edge
_MAX_CROSSING_SHIFT = 6  # samples
_OUTLIER_THRESHOLD = 4.0  # robust standard deviations


@dataclass(frozen=True)
class EdgeTrace:
    """N×2 points of the photo on one edge, and the weight of each."""

    points: Float64Array
    weights: Float64Array


def trace_edge(photo: UInt8Array, side: Side, edge: Edge, step: float) -> EdgeTrace | None:
    """Trace an edge that is known to about `step` pixels. Return None if too little of it can be measured."""
    along = compute_bin_centers(_PROFILE_COUNT)[edge.present.repeat(_PROFILE_COUNT // len(edge.present))]
    basis, curve, span = np.vander(along, 3).astype(float), edge.curve, max(2.0, 3 * step)
    for _ in range(3):
        offsets, weights, blur = _find_crossings(photo, side, along, basis @ curve, span)
        if np.count_nonzero(weights) < _MIN_POINT_COUNT:
            return None
        curve, robust_weights = _fit_robustly(basis, offsets, weights, curve)
        if np.count_nonzero(robust_weights) < _MIN_POINT_COUNT:
            return None
        span = float(np.clip(2 * blur, 2.0, max(4.0, 6 * step)))
    is_inlier = robust_weights > 0
    return EdgeTrace(side.get_points(along[is_inlier], offsets[is_inlier]), robust_weights[is_inlier])


def _fit_robustly(
    basis: Float64Array, y: Float64Array, weights: Float64Array, coefficients: Float64Array
) -> tuple[Float64Array, Float64Array]:
    """Fit with Tukey's biweight from initial `coefficients`. Return the new ones and the inliers' weights."""
    for _ in range(6):
        residual = y - basis @ coefficients
        median = compute_weighted_median(np.abs(residual), weights)
        robust_weights = (
            weights * np.maximum(0, 1 - (residual / (_OUTLIER_THRESHOLD * (1.5 * median + 0.01))) ** 2) ** 2
        )
        root = np.sqrt(robust_weights)
        coefficients = np.linalg.lstsq(basis * root[:, None], y * root, rcond=None)[0]
    return coefficients, robust_weights


def _find_crossings(
    photo: UInt8Array, side: Side, along: Float64Array, initial_offsets: Float64Array, span: float
) -> tuple[Float64Array, Float64Array, float]:
    """Find where each profile across the edge is halfway between its colors `span` pixels to either side.

    Blur, ringing and sharpening are symmetric, so they leave that point in place, even where the ringing is clipped.
    Content near the edge moves it, but also breaks the symmetry, which sets the weight.

    Returns the inward offsets, their weights, and the blur's standard deviation in pixels.
    """
    spacing, center = span / 8, _PROFILE_RADIUS
    across = spacing * np.arange(-_PROFILE_RADIUS, _PROFILE_RADIUS + 1)
    colors, visible = sample_colors(
        photo, side.get_points(along[:, None], initial_offsets[:, None] + across), cv2.INTER_LANCZOS4
    )
    outside, inside = colors[:, center - 9 : center - 6].mean(1), colors[:, center + 7 : center + 10].mean(1)
    change = inside - outside
    power = (change**2).sum(1) + 1e-6
    level = np.einsum("nmc,nc->nm", colors - (inside + outside)[:, None] / 2, change) / power[:, None]

    rising = (level[:, :-1] < 0) & (level[:, 1:] >= 0)
    distances = np.where(rising, np.abs(np.arange(2 * _PROFILE_RADIUS) + 0.5 - center), np.inf)
    rows, before = np.arange(len(along)), distances.argmin(1)
    slope = np.maximum(level[rows, before + 1] - level[rows, before], 1e-6)
    crossing = before - level[rows, before] / slope
    has_crossing = (distances.min(1) < _MAX_CROSSING_SHIFT) & visible[:, 3] & visible[:, -4]

    positions = np.clip(crossing[:, None] + np.arange(-9, 10), 0, 2 * _PROFILE_RADIUS - 1e-3)
    below = positions.astype(np.intp)
    centered = level[rows[:, None], below] * (below + 1 - positions) + level[rows[:, None], below + 1] * (
        positions - below
    )
    asymmetry = ((centered + centered[:, ::-1]) ** 2).mean(1)
    weights = has_crossing / (asymmetry + 0.04**2 + 3 / power)
    steepness = np.average(centered[:, 11] - centered[:, 7], weights=weights + 1e-12) / (4 * spacing)
    return initial_offsets + has_crossing * (crossing - center) * spacing, weights, 0.4 / max(float(steepness), 1e-3)
