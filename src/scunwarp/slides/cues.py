"""Cheap tests of whether a frame shows a slide, which take about a hundredth of the estimator's time."""

import cv2
import numpy as np

from scunwarp.estimation import Estimate
from scunwarp.fusion.filters import compute_local_range, get_size
from scunwarp.geometry import distort_points
from scunwarp.images.conversion import Array
from scunwarp.slides.frames import Frame

_POINTS_PER_SIDE = 24
_MIN_BORDER_CONTRAST = 8  # 8-bit levels, as are the other contrasts
_BORDER_OFFSET = 3.0  # pixels at tracking resolution
_MIN_VISIBLE_SIDES = 2
_MARGIN_INSET = 0.025
_MAX_UNIFORM_CONTRAST = 10
_UNIFORM_TOLERANCE = 5
_MIN_UNIFORM_FRACTION = 0.6  # allows for a title bar

_BACKGROUND_WINDOW = 31
_MIN_TEXT_CONTRAST = 25
_MIN_BACKGROUND_FRACTION = 0.55
_BACKGROUND_TOLERANCE = 30
_MIN_GLYPH_HEIGHT = 5
_MIN_GLYPHS_PER_LINE = 5


def has_visible_border(frame: Frame, estimate: Estimate) -> bool:
    """Whether `frame` has an edge along the outline of `estimate`, on all sides in view but at most one."""
    return count_missing_sides(frame, estimate) <= 1


def count_missing_sides(frame: Frame, estimate: Estimate) -> int:
    """Count the sides of `estimate` that are in view and have no edge in `frame`; 4 if too few sides have one."""
    luma, points = frame.reduced[0], _get_side_points(frame, estimate, 0)
    tangents = points[:, -1:] - points[:, :1]
    offsets = _BORDER_OFFSET * tangents[..., ::-1] * (1, -1) / np.linalg.norm(tangents, axis=2, keepdims=True)
    steps = _sample_points(luma, points + offsets) - _sample_points(luma, points - offsets)
    sides = [side[np.isfinite(side)] for side in steps if np.isfinite(side).sum() > _POINTS_PER_SIDE / 2]
    visible_count = sum(abs(np.median(side)) > _MIN_BORDER_CONTRAST for side in sides)
    return int(len(sides) - visible_count) if visible_count >= _MIN_VISIBLE_SIDES else 4


def has_uniform_margin(frame: Frame, estimate: Estimate) -> bool:
    """Whether `frame` is uniform just inside the outline, as a dark slide is and a room is not."""
    luma, points = cv2.blur(frame.reduced[0], (3, 3)), _get_side_points(frame, estimate, _MARGIN_INSET)
    values, contrasts = _sample_points(luma, points), _sample_points(compute_local_range(luma, 2), points)
    if not np.isfinite(values).any():
        return False
    is_uniform = (contrasts < _MAX_UNIFORM_CONTRAST) & (np.abs(values - np.nanmedian(values)) < _UNIFORM_TOLERANCE)
    return bool(is_uniform.mean() > _MIN_UNIFORM_FRACTION)


def is_filled_by_slide(frame: Frame) -> bool:
    """Whether `frame` is mostly one background, with at least one line of text on it."""
    luma = frame.reduced[0]
    background = cv2.medianBlur(luma, _BACKGROUND_WINDOW)
    is_foreground = cv2.absdiff(luma, background) > _MIN_TEXT_CONTRAST
    is_background = ~is_foreground & (np.abs(background - np.median(background)) < _BACKGROUND_TOLERANCE)
    if is_background.mean() < _MIN_BACKGROUND_FRACTION:
        return False
    boxes = cv2.connectedComponentsWithStats(is_foreground.view(np.uint8))[2][1:, :4]
    left, top, _, height = boxes[(boxes[:, 3] >= _MIN_GLYPH_HEIGHT) & (boxes[:, 3] < len(luma) / 5)][:1000].T
    bottom, size = top + height, height[:, None]
    # Glyphs of one line are near each other, and have the same baseline and a similar height.
    is_neighbor = (np.abs(bottom - bottom[:, None]) < 0.15 * size) & (np.abs(left - left[:, None]) < 4 * size)
    is_neighbor &= np.abs(height - size) < 0.4 * size
    return bool((is_neighbor.sum(1) >= _MIN_GLYPHS_PER_LINE).sum() >= _MIN_GLYPHS_PER_LINE)


def _get_side_points(frame: Frame, estimate: Estimate, inset: float) -> Array:
    """Return 4×N×2 points at tracking resolution along the sides, `inset` of the screen's size inside them."""
    corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * (0.5 - inset)
    sides = np.linspace(corners, np.roll(corners, -1, 0), _POINTS_PER_SIDE + 2, axis=1)[:, 1:-1]
    points = distort_points(estimate.get_undistorted_map((1, 1))(sides.reshape(-1, 2)), estimate.lens)
    return frame.reduced[1](points).reshape(sides.shape)


def _sample_points(image: Array, points: Array) -> Array:
    """Return the nearest pixel to each of ...×2 points, and NaN for those outside `image`."""
    indices = points.round().astype(int)
    clipped = indices.clip(0, np.subtract(get_size(image), 1))
    return np.where((indices == clipped).all(-1), image[clipped[..., 1], clipped[..., 0]], np.nan)
