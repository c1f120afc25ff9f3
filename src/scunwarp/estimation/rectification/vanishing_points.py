"""The vanishing points of a picture's rows and columns, from its text and lines.

Points are measured from the photo's center, in half diagonals. A vanishing point is homogeneous, so that it may lie
at infinity. A 3×3 basis has those of the rows and the columns, and the center, as its columns: it maps the
straightened plane to the photo.
"""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from scunwarp.estimation.rectification.edgels import Edgels
from scunwarp.estimation.sampling import BoolArray, Float32Array, compute_gradients
from scunwarp.geometry import Float64Array

_CELL_COUNT = 6  # across and down, in the first vote
_ROUND_COUNT = 4
_TILT_COUNT, _DEPTH_COUNT = 11, 15  # candidates for each vanishing point in a round
# (tilt, depth) of rows and of columns. Small text misleads the vote for the columns, so their range is wider.
_INITIAL_RANGES = (0.05, 0.16), (0.11, 0.3)
_MIN_EDGELS = 20
_MAX_SKEW = 0.05  # the cosine of the angle between rows and columns, in a square-on view
_MAX_CENTER_OFFSET = 0.4  # of the optical axis in a cropped photo
_MAX_FOCAL = 5.0

# Neighboring pixels are far from independent, so each kind of evidence is discounted.
_VOTE_WEIGHT = 0.05
_ALIGNMENT_WEIGHT = 0.06
_PARALLELISM_WEIGHT = 0.08
_PERIODICITY_WEIGHT = 12.0


@dataclass(frozen=True)
class Axes:
    basis: Float64Array
    error: float  # the distortion expected to be left, as a fraction of the width
    orthogonality: float  # -1..1: how far the edges follow the axes rather than the diagonals
    alignment: float  # how much better than chance the edges fall on common lines, in nats


def find_axes(luma: Float32Array, focal: float | None) -> Axes | None:
    """Vote coarsely by edge direction, then refine until the edges line up. `focal` is in half diagonals."""
    basis, ranges = _vote_for_basis(luma, focal), np.array(_INITIAL_RANGES)
    pixel_size = 2 / float(np.hypot(*luma.shape))
    unit_grid = np.stack(
        np.meshgrid(np.linspace(-1, 1, _TILT_COUNT), np.linspace(-1, 1, _DEPTH_COUNT), indexing="ij"), -1
    )
    for _ in range(_ROUND_COUNT):
        plane, inside = _rectify_luma(luma, basis, pixel_size)
        families = Edgels.detect(plane, inside, pixel_size), Edgels.detect(plane.T, inside.T, pixel_size)
        if min(map(len, families)) < _MIN_EDGELS:
            return None
        grids = unit_grid.reshape(-1, 2) * ranges[:, None]
        row_scores, column_scores = (_score_candidates(*args, pixel_size) for args in zip(families, grids, strict=True))
        column_scores += _PERIODICITY_WEIGHT * np.tile(
            families[0].score_line_periodicity(grids[1, :_DEPTH_COUNT, 1], pixel_size), _TILT_COUNT
        )
        rows, columns = (np.insert(grid, axis, 1, axis=1) @ basis.T for axis, grid in enumerate(grids))
        total = row_scores[:, None] + column_scores + _compute_camera_prior(rows, columns, focal)

        posterior = np.exp(total - total.max())
        marginals = np.array([posterior.sum(1), posterior.sum(0)]) / posterior.sum()
        updates = np.einsum("fn,fnp->fp", marginals, grids)
        deviations = np.sqrt(np.einsum("fn,fnp->fp", marginals, (grids - updates[:, None]) ** 2))
        basis = np.column_stack([marginals[0] @ rows, marginals[1] @ columns, [0, 0, 1]])
        basis /= [*np.hypot(*basis[:2, :2]), 1]
        ranges = np.clip(np.maximum(3.5 * deviations, 2 * np.abs(updates)), ranges / 2.5, ranges)

    if not _is_perspective(basis, focal):
        return None
    alignment = max(
        edgels.score_alignment(update[None], pixel_size)[0] for edgels, update in zip(families, updates, strict=True)
    )
    return Axes(
        basis, float(np.linalg.norm(deviations * [0.28, 0.15])), _measure_orthogonality(plane, inside), float(alignment)
    )


def get_centering_matrix(width: int, height: int, pixel_size: float) -> Float64Array:
    """Return the matrix from an image's pixels to coordinates about its center, in units of 1 / `pixel_size`."""
    return np.array(
        [[pixel_size, 0, pixel_size * (1 - width) / 2], [0, pixel_size, pixel_size * (1 - height) / 2], [0, 0, 1]]
    )


def _is_perspective(basis: Float64Array, focal: float | None) -> bool:
    """Return whether a camera can see right angles as `basis`. Slanted lines in a chart imply a shear instead."""
    rows, columns = basis.T[:2]
    skew, depth_product = rows[:2] @ columns[:2], rows[2] * columns[2]
    tolerance = _MAX_SKEW + _MAX_CENTER_OFFSET * np.hypot(rows[2], columns[2])
    low, high = sorted([0, -depth_product * (2 * focal if focal else _MAX_FOCAL) ** 2])
    return bool(low - tolerance <= skew <= high + tolerance)


def _score_candidates(edgels: Edgels, grid: Float64Array, pixel_size: float) -> Float64Array:
    """Return each candidate's log-likelihood. A coarse grid gets a wide tolerance, or it would miss the peak."""
    tolerance = max(pixel_size, *(grid.max(0) / (8, 30)))
    return len(edgels) * (
        _ALIGNMENT_WEIGHT * edgels.score_alignment(grid, tolerance)
        + _PARALLELISM_WEIGHT * edgels.score_parallelism(grid)
    )


def _measure_orthogonality(plane: Float32Array, inside: BoolArray) -> float:
    gx, gy = (g[inside] ** 2 for g in compute_gradients(plane, 1.0, 1.0))
    return float(1 - 8 * (gx * gy / (gx + gy + 1e-6)).sum() / (gx + gy).sum())  # the mean of cos 4θ, by energy


def _compute_camera_prior(rows: Float64Array, columns: Float64Array, focal: float | None) -> Float64Array:
    """Return the N×M log-odds that a camera sees perpendicular directions vanish at these N and M points."""
    rows, columns = (points / np.hypot(*points.T[:2])[:, None] for points in (rows, columns))
    focal_squared, relative_error = (2.8, 0.6) if focal is None else (focal**2, 0.15)
    depth = rows[:, 2:] ** 2 + columns[:, 2] ** 2
    skew, expected = rows[:, :2] @ columns[:, :2].T, -focal_squared * np.outer(rows[:, 2], columns[:, 2])
    variance = 0.004**2 + (relative_error * expected) ** 2 + 0.06**2 * depth  # the last allows for a cropped photo
    perpendicular = -2.5 * np.log1p((skew - expected) ** 2 / (4 * variance)) - np.log(variance) / 2
    slant = -2.5 * np.log1p(focal_squared * depth / (3 * 0.35**2))
    roll = -(rows[:, 1:2] ** 2 + columns[:, 0] ** 2) / (2 * 0.3**2)
    return np.asarray(perpendicular + slant + roll)


def _vote_for_basis(luma: Float32Array, focal: float | None) -> Float64Array:
    """Return the basis whose two directions agree best with the edge directions all over the picture."""
    (x, y), votes = _compute_direction_votes(luma)
    angle, depth = np.meshgrid(np.linspace(-45, 45, 61), np.linspace(-0.6, 0.6, 25))
    best = []
    for direction in np.radians([angle.ravel(), angle.ravel() + 90]):
        points = np.column_stack([np.cos(direction), np.sin(direction), depth.ravel()])
        angles = np.arctan2(points[:, 1:2] - points[:, 2:] * y, points[:, :1] - points[:, 2:] * x)
        score = votes[np.arange(len(votes)), np.rint(np.degrees(angles)).astype(np.intp) % 180].sum(1)
        top = score.argsort(kind="stable")[-300:]
        best.append((points[top], _VOTE_WEIGHT * score[top]))
    (rows, row_scores), (columns, column_scores) = best
    total = row_scores[:, None] + column_scores + _compute_camera_prior(rows, columns, focal)
    i, j = np.unravel_index(total.argmax(), total.shape)
    return np.column_stack([rows[i], columns[j], [0, 0, 1]])


def _compute_direction_votes(luma: Float32Array) -> tuple[Float64Array, Float64Array]:
    """Return, for each of C cells, the centroid of its edges (2×C) and its vote for each degree (C×180)."""
    height, width = luma.shape
    gx, gy = compute_gradients(luma, 0.7, 0.7)
    xx, xy, yy = (cv2.GaussianBlur(product, (0, 0), 2.0)[::2, ::2].ravel() for product in (gx * gx, gx * gy, gy * gy))
    coherence = (np.hypot(xx - yy, 2 * xy) / (xx + yy + 4)) ** 3
    angle = np.rint(np.degrees(np.arctan2(2 * xy, xx - yy)) / 2 + 90).astype(np.intp) % 180
    y, x = np.mgrid[:height:2, :width:2].reshape(2, -1)
    cell = y * _CELL_COUNT // height * _CELL_COUNT + x * _CELL_COUNT // width
    counts = np.bincount(cell * 180 + angle, coherence, _CELL_COUNT**2 * 180).reshape(-1, 180)
    mass = counts.sum(1, keepdims=True) + 1e-9
    centroids = np.array([np.bincount(cell, coherence * offset) for offset in (x - width / 2, y - height / 2)]) / mass.T
    smooth = cv2.GaussianBlur(np.tile(counts, 3), (13, 1), 1.8)[:, 180:360]
    return centroids * 2 / np.hypot(width, height), np.sqrt(mass) * np.log(0.5 + 180 * smooth / mass)


def _rectify_luma(luma: Float32Array, basis: Float64Array, pixel_size: float) -> tuple[Float32Array, BoolArray]:
    """Return the center of the straightened plane, and a mask of what lies well within the photo."""
    height, width = luma.shape
    size = round(1.15 * width), round(1.15 * height)
    matrix = (
        np.linalg.inv(get_centering_matrix(width, height, pixel_size)) @ basis @ get_centering_matrix(*size, pixel_size)
    )
    plane = cv2.warpPerspective(luma, matrix, size, flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP)
    mask = cv2.warpPerspective(np.ones(luma.shape, np.uint8), matrix, size, flags=cv2.WARP_INVERSE_MAP)
    return np.asarray(plane, np.float32), cv2.erode(mask, np.ones((11, 11)), borderValue=0) > 0
