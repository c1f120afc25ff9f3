"""Selection of the screen's own edges near a rough outline, rather than the bezel's or a toolbar's."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from scunwarp.estimation.sampling import (
    LUMA_WEIGHTS,
    BoolArray,
    Float32Array,
    IndexArray,
    Side,
    UInt8Array,
    compute_bin_centers,
    compute_peak_offset,
    sample_colors,
)
from scunwarp.geometry import Float64Array

_BIN_COUNT = 48  # along each side
_BIN_INDICES, _BIN_CENTERS = np.arange(_BIN_COUNT), compute_bin_centers(_BIN_COUNT)
_MARGIN_STEPS = 8  # steps sampled beyond the search band
_MAX_CANDIDATES = 6  # for each side
_MAX_BOW = 0.02  # of a side's length
_MIN_VISIBLE_FRACTION = 0.15
_MIN_COVERAGE = 0.2

_RINGING_RATIO = 0.12  # a peak this much weaker than its neighbor is that neighbor's ringing
_INLIER_RESIDUAL = 0.75  # steps


class EdgeFeatures(NamedTuple):
    """The measurements by which an edge is scored, or their coefficients in log-odds."""

    coverage: float  # it runs along the whole side
    smoothness: float  # it fits a parabola, unlike a path through texture
    polarity: float  # it is brighter inside
    outside_brightness: float
    distance: float  # from the rough side, in units of the reach
    squared_distance: float
    bow: float
    log_contrast: float


# Rounded from a logistic regression on simulated monitors and projections.
_COEFFICIENTS = EdgeFeatures(
    coverage=2.6,
    smoothness=1.8,
    polarity=1.8,
    outside_brightness=-0.9,
    distance=-3.0,
    squared_distance=-2.0,
    bow=-1.1,
    log_contrast=0.5,
)
_NO_EDGE_SCORE = 1.5  # for keeping the rough side
_COLOR_MISMATCH_COEFFICIENT = -3.0  # for two adjacent edges with different colors outside
_MISSING_NEIGHBOR_SCORE = -2.0  # for a corner at which an edge is missing


@dataclass(frozen=True)
class Edge:
    """A candidate for one side of the picture."""

    curve: Float64Array  # inward offset from the rough side in pixels: a parabola in `along`, highest power first
    present: BoolArray  # for each bin along the side, whether the edge shows there
    support: float  # the fraction of the visible bins where it does
    features: EdgeFeatures
    outside_colors: Float64Array  # the log color just outside the first and the second half of the side, 2×3


def select_edges(photo: UInt8Array, sides: list[Side], reach: float, step: float) -> list[Edge | None]:
    """Return the four edges with the best joint score within about `reach` pixels of `sides`, or None for no edge."""
    options: list[list[Edge | None]] = [[None, *_find_candidates(photo, side, reach, step)] for side in sides]
    total = np.zeros([len(edges) for edges in options])
    for index, edges in enumerate(options):
        next_index = (index + 1) % 4
        unary_scores = np.array(
            [_NO_EDGE_SCORE if edge is None else np.dot(edge.features, _COEFFICIENTS) for edge in edges]
        )
        pair_scores = np.array([[_score_pair(a, b) for b in options[next_index]] for a in edges])
        total += np.moveaxis((unary_scores[:, None] + pair_scores)[..., None, None], (0, 1), (index, next_index))
    return [edges[i] for edges, i in zip(options, np.unravel_index(total.argmax(), total.shape), strict=True)]


def _score_pair(first: Edge | None, second: Edge | None) -> float:
    """Score two edges that meet at a corner. One bezel or wall should surround both."""
    if first is None or second is None:
        return _MISSING_NEIGHBOR_SCORE
    return _COLOR_MISMATCH_COEFFICIENT * min(
        float(np.abs(first.outside_colors[1] - second.outside_colors[0]).mean()), 1.0
    )


def _find_candidates(photo: UInt8Array, side: Side, reach: float, step: float) -> list[Edge]:
    """Return the distinct edges in a strip along `side`, sampled every `step` pixels across, best supported first."""
    band = int(np.ceil(1.5 * reach / step)) + 1
    max_bow = int(_MAX_BOW * side.length / step)
    strip = _Strip.sample(photo, side, band + max_bow + _MARGIN_STEPS, step)
    edges: list[Edge] = []
    is_used = np.zeros(strip.evidence.shape, bool)
    for path in _vote_for_paths(strip.evidence, band, max_bow):
        strength, visible_count = (
            strip.evidence[_BIN_INDICES, path],
            np.count_nonzero(strip.visible[_BIN_INDICES, path]),
        )
        unused_strength = strength[~is_used[_BIN_INDICES, path]].sum()  # a path that retraces another is the same edge
        if visible_count >= _MIN_VISIBLE_FRACTION * _BIN_COUNT and unused_strength >= max(
            _MIN_COVERAGE * visible_count, strength.sum() / 2
        ):
            is_used[_BIN_INDICES, path] = True
            edges.append(_fit_edge(strip, path, reach, side.length))
            if len(edges) == _MAX_CANDIDATES:
                break
    return edges


@dataclass(frozen=True)
class _Strip:
    """The neighborhood of a side, as bins along it × cells across it, going inward."""

    colors: Float32Array
    visible: BoolArray
    evidence: Float32Array  # 0..1: the evidence that the cell is a gradient maximum
    luma_change: Float32Array  # the change in luma
    peak_offsets: Float64Array  # the inward offset in pixels of that maximum
    step: float

    @classmethod
    def sample(cls, photo: UInt8Array, side: Side, half_width: int, step: float) -> _Strip:
        inward = compute_bin_centers(4 * half_width + 2) * (half_width + 0.5) * step
        samples, is_inside = sample_colors(photo, side.get_points(compute_bin_centers(4 * _BIN_COUNT)[:, None], inward))
        colors = np.asarray(
            cv2.resize(samples, (2 * half_width + 1, _BIN_COUNT), interpolation=cv2.INTER_AREA), np.float32
        )
        visible = np.asarray(is_inside.reshape(_BIN_COUNT, 4, -1, 2).all((1, 3)))
        change = cv2.filter2D(colors, -1, np.array([[-0.25, -0.75, 0, 0.75, 0.25]]), borderType=cv2.BORDER_REPLICATE)
        magnitude = np.sqrt((change**2).mean(2))
        peak = magnitude >= cv2.dilate(magnitude, np.ones((1, 3)))
        ringing = magnitude < _RINGING_RATIO * cv2.dilate(magnitude, np.ones((1, 9)))
        noise = 1.5 + 4 * float(np.quantile(magnitude, 0.25))
        evidence = (visible & peak & ~ringing) * magnitude**2 / (magnitude**2 + noise**2)
        peak_offsets = np.arange(-half_width, half_width + 1.0) + compute_peak_offset(
            np.roll(magnitude, 1, axis=1), magnitude, np.roll(magnitude, -1, axis=1)
        )
        return cls(colors, visible, evidence, change @ LUMA_WEIGHTS, peak_offsets * step, step)


def _vote_for_paths(evidence: Float32Array, band: int, max_bow: int) -> IndexArray:
    """For each offset within `band` cells, return the cells on the parabola with the most evidence; best first."""
    offsets, half_width = np.arange(-band, band + 1), evidence.shape[1] // 2
    tilts, bows = (grid.ravel() for grid in np.meshgrid(offsets, 2 * np.arange(-(max_bow // 2), max_bow // 2 + 1)))
    shifts = np.rint(np.outer(tilts, _BIN_CENTERS) + np.outer(bows, 1 - _BIN_CENTERS**2)).astype(np.intp)
    padded = np.pad(cv2.blur(evidence, (3, 1)) + evidence / 2, ((0, 0), (band, band)))
    votes = sliding_window_view(padded, len(offsets), axis=1)[_BIN_INDICES, shifts + half_width].sum(1)
    votes *= np.where(bows == 0, 1, 0.95 - 0.1 * np.abs(bows) / max(max_bow, 1))[:, None]
    votes[np.abs(tilts)[:, None] + np.abs(offsets) > band] = -1
    parabolas = (half_width + offsets[:, None] + shifts[votes.argmax(0)])[np.argsort(-votes.max(0), kind="stable")]
    adjustments = np.array([0, -1, 1])
    return np.asarray(
        parabolas + adjustments[evidence[_BIN_INDICES[:, None], parabolas[..., None] + adjustments].argmax(2)]
    )


def _fit_edge(strip: _Strip, path: IndexArray, reach: float, length: float) -> Edge:
    """Fit and measure the edge that runs through one cell of each bin of the strip."""
    cells = _BIN_INDICES, path
    strength, luma_change, peak_offsets, is_visible = (
        strip.evidence[cells],
        strip.luma_change[cells],
        strip.peak_offsets[cells],
        strip.visible[cells],
    )
    basis, weights = np.vander(_BIN_CENTERS, 3), strength.astype(float)
    for _ in range(3):
        curve = np.linalg.solve(
            (basis.T * weights) @ basis + np.diag([0.01, 1e-4, 1e-4]), basis.T @ (weights * peak_offsets)
        )
        residuals = (peak_offsets - basis @ curve) / strip.step
        weights = strength / (1 + (residuals / 0.4) ** 2)
    present = strength > min(0.5, strength.max() / 2)
    outside = np.log(strip.colors[_BIN_INDICES[:, None], path[:, None] + np.arange(-6, -1)][present] + 8)
    distance = np.abs(curve[0] + curve[2] + np.array([-1, 1]) * curve[1]) / reach
    features = EdgeFeatures(
        coverage=strength[is_visible].mean(),
        smoothness=weights[is_visible].mean(),
        polarity=(strength * (luma_change > 0))[is_visible].mean(),
        outside_brightness=np.median((outside @ LUMA_WEIGHTS).min(1)) - 4,
        distance=distance.mean(),
        squared_distance=(distance**2).mean(),
        bow=abs(curve[0]) / length / _MAX_BOW,
        log_contrast=np.log(np.median(np.abs(luma_change[present])) + 1) - 3,
    )
    colors, count = outside[:, 1:4].mean(1), (len(outside) + 1) // 2
    outside_colors = np.median([colors[:count], colors[-count:]], axis=1)
    support = float((present & (np.abs(residuals) < _INLIER_RESIDUAL))[is_visible].mean())
    return Edge(curve.astype(float), present, support, features, outside_colors)
