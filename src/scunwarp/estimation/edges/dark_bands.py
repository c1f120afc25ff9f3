"""Detection of a dark band of the picture that an outline leaves out, and the outward move that keeps it."""

import numpy as np

from scunwarp.estimation.polish import REFIT_REACH, Outline, polish
from scunwarp.estimation.sampling import (
    LUMA_WEIGHTS,
    BoolArray,
    Float32Array,
    UInt8Array,
    compute_bin_centers,
    get_sides,
    sample_colors,
)
from scunwarp.geometry import Float64Array, Homography, Lens, distort_points, undistort_points

_STEP_FRACTION, _MIN_STEP = 0.003, 0.8  # between samples: a fraction of the screen's size, and pixels
_EDGE_OFFSETS = np.array([2, 3])  # steps from an edge at which its two sides are measured, past its blur
_MAX_DEPTH = 0.35  # of the outline's extent
_MIN_DEPTH_STEPS = 6
_COLUMN_COUNT = 32
_MIN_CONTRAST, _MIN_RATIO = 5, 1.4  # of the band to the bezel: in 8-bit levels, and as a factor
_MAX_BEZEL_LUMA = 40
_MIN_EDGE_FRACTION = 0.8


def extend_over_dark_bands(photo: UInt8Array, outline: Outline) -> Outline:
    """Move each side outward over a band that is dark, but lighter than the black bezel on its other three sides.

    The edge between bright content and a dark header or sidebar is far stronger than the screen's own. Unlike a part of
    the bezel, such a band ends exactly where the two adjacent sides of the screen continue.
    """
    corners = undistort_points(outline.corners, outline.lens)
    step = max(_MIN_STEP, _STEP_FRACTION * float(np.mean([side.length for side in get_sides(corners)])))
    extended = corners
    for _ in range(4):
        extended = np.roll(_extend_top_side(photo, extended, outline.lens, step), 1, axis=0)
    if np.array_equal(extended, corners):
        return outline
    return polish(photo, distort_points(extended, outline.lens), REFIT_REACH)


def _extend_top_side(photo: UInt8Array, corners: Float64Array, lens: Lens | None, step: float) -> Float64Array:
    """Return `corners` with the first two moved over the band beyond their side, if there is one."""
    width, height = (side.length / step for side in get_sides(corners)[:2])
    # In these coordinates, y is the distance outside the side in steps.
    to_photo = Homography.from_point_pairs(np.array([[0, 0], [width, 0], [width, -height], [0, -height]]), corners)

    def sample_luma(x: Float64Array, y: Float64Array) -> Float32Array:
        points = np.stack(np.meshgrid(x, y), 2)
        colors, is_visible = sample_colors(photo, distort_points(to_photo(points.reshape(-1, 2)), lens)[None])
        return np.where(is_visible, colors @ LUMA_WEIGHTS, np.nan).reshape(points.shape[:2])

    depths = np.arange(_EDGE_OFFSETS[-1], _MAX_DEPTH * height + _MIN_DEPTH_STEPS, dtype=float)
    inside, outside = (
        sample_luma(np.concatenate([offsets, width - offsets]), depths).reshape(len(depths), 2, -1).mean(2)
        for offsets in (_EDGE_OFFSETS * 1.0, _EDGE_OFFSETS * -1.0)
    )
    depth = depths[np.argmin(_is_lighter(inside, outside).all(1))]
    if depth < _MIN_DEPTH_STEPS:
        return corners
    columns = (compute_bin_centers(_COLUMN_COUNT) + 1) * width / 2
    inside, outside = (sample_luma(columns, depth + sign * _EDGE_OFFSETS).mean(0) for sign in (-1, 1))
    if _is_lighter(inside, outside).mean() < _MIN_EDGE_FRACTION:
        return corners
    return np.concatenate([to_photo([[0, depth], [width, depth]]), corners[2:]])


def _is_lighter(band: Float32Array, bezel: Float32Array) -> BoolArray:
    """Return where luma `band` is clearly lighter than a black `bezel`. NaN, which is out of view, is not."""
    return (band > np.maximum(bezel + _MIN_CONTRAST, _MIN_RATIO * bezel)) & (bezel < _MAX_BEZEL_LUMA)
