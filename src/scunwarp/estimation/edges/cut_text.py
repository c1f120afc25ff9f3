"""Detection of text that an outline cuts through, and the outward move that keeps it."""

import cv2
import numpy as np

from scunwarp.estimation.polish import REFIT_REACH, Outline, polish
from scunwarp.estimation.sampling import (
    LUMA_WEIGHTS,
    Float32Array,
    Side,
    UInt8Array,
    compute_bin_centers,
    get_sides,
    sample_colors,
)
from scunwarp.geometry import Float64Array, Lens, distort_points, undistort_points

_SEGMENT_COUNT, _SAMPLES_PER_SEGMENT = 4, 96  # along each side
_STEP_FRACTION, _MIN_STEP = 0.0012, 0.6  # across a side: a fraction of the screen's size, and pixels
_INNER_STEPS, _OUTER_STEPS = 16, 56
_BLUR_STEPS = 2  # text that ends at a true edge is blurred this far across it
_MAX_GAP_STEPS = 7  # the space between two letters
_MIN_TEXT_CONTRAST = 18  # 8-bit levels
# Fractions of the contrast of the text within the outline.
_MIN_RELATIVE_CONTRAST, _MAX_BACKGROUND_CHANGE = 0.3, 0.35
# A black bar's content is bright and centered: a subtitle, or a row of icons. It is wider than a brand name, and
# either narrower than a keyboard or nearer to the picture.
_BAR_DEPTH, _BAR_STEPS = 0.26, 78  # searched above and below the outline, as a fraction of its height
_MIN_INK_WIDTH, _MAX_INK_OFFSET = 0.24, 0.1  # fractions of the outline's width
_MIN_KEYBOARD_WIDTH, _MIN_KEYBOARD_STEPS = 0.85, 24
_MIN_INK_CONTRAST, _MAX_BAR_LUMA = 60, 50  # 8-bit levels
_MIN_INK_COVERAGE = 0.03  # of a row
_BAR_PADDING_STEPS = 10  # enough that the second fit cannot reach the baseline
_CORNER_SIDES = np.array([[3, 0], [0, 1], [1, 2], [2, 3]])


def extend_over_cut_text(photo: UInt8Array, outline: Outline) -> Outline:
    """Move each side that runs through text outward, past that text and onto the screen's edge if one is visible.

    A column of digits or a baseline can be a stronger edge than that between a dark screen and its bezel.
    """
    extended = _extend_sides(photo, outline)
    return outline if extended is outline else _extend_sides(photo, polish(photo, extended.corners, REFIT_REACH))


def _extend_sides(photo: UInt8Array, outline: Outline) -> Outline:
    sides = get_sides(undistort_points(outline.corners, outline.lens))
    step = max(_MIN_STEP, _STEP_FRACTION * float(np.mean([side.length for side in sides])))
    offsets = step * np.array([_count_overhang_steps(photo, side, outline.lens, step) for side in sides])
    height = (sides[1].length + sides[3].length) / 2
    for index in (0, 2):
        offsets[index] = max(offsets[index], _measure_bar_overhang(photo, sides[index], outline.lens, height))
    if not offsets.any():
        return outline
    normals = np.array([side.normal for side in sides])
    distances: Float64Array = np.array([side.start @ side.normal for side in sides]) - offsets
    corners = np.linalg.solve(normals[_CORNER_SIDES], distances[_CORNER_SIDES, None])[..., 0]
    return Outline(distort_points(corners, outline.lens), outline.lens, outline.support)


def _sample_strip(
    photo: UInt8Array, side: Side, lens: Lens | None, outward: Float64Array
) -> tuple[Float32Array, Float32Array]:
    """Return the luma at these distances outside `side`, one row for each, and its fine detail along the side."""
    points = side.get_points(0.99 * compute_bin_centers(_SEGMENT_COUNT * _SAMPLES_PER_SEGMENT), -outward[:, None])
    colors, is_visible = sample_colors(photo, distort_points(points.reshape(-1, 2), lens).reshape(points.shape))
    luma, kernel = colors @ LUMA_WEIGHTS, np.ones((1, 9), np.uint8)
    detail = cv2.morphologyEx(luma, cv2.MORPH_CLOSE, kernel) - cv2.morphologyEx(luma, cv2.MORPH_OPEN, kernel)
    return luma, np.asarray(detail * is_visible, np.float32)


def _measure_bar_overhang(photo: UInt8Array, side: Side, lens: Lens | None, height: float) -> float:
    """Return how many pixels the content of a black bar reaches beyond `side` of an outline of `height`, or 0."""
    step = _BAR_DEPTH * height / _BAR_STEPS
    first_distance = max(_BLUR_STEPS * _MIN_STEP + 1, 3 * step)
    luma, detail = _sample_strip(photo, side, lens, first_distance + step * np.arange(_BAR_STEPS, dtype=np.float64))
    is_bar = np.logical_and.accumulate(np.quantile(luma, 0.15, axis=1) < _MAX_BAR_LUMA)
    is_ink = (detail > _MIN_INK_CONTRAST) & is_bar[:, None]
    is_ink_row = is_ink.mean(1) > _MIN_INK_COVERAGE
    # A black bar continues beyond its content. Detail in a dark room beyond the bezel has no such row after it.
    empty_rows = np.flatnonzero(is_bar & (np.quantile(luma, 0.99, axis=1) < _MAX_BAR_LUMA))
    rows = np.flatnonzero(is_ink_row[: max(empty_rows, default=0)])
    if not len(rows):
        return 0
    left, right = np.quantile(np.nonzero(is_ink[rows])[1], [0.01, 0.99]) / luma.shape[1]
    is_keyboard = right - left > _MIN_KEYBOARD_WIDTH and rows[-1] > _MIN_KEYBOARD_STEPS
    is_content = abs((left + right) / 2 - 0.5) < _MAX_INK_OFFSET and right - left > _MIN_INK_WIDTH and not is_keyboard
    return float(first_distance + step * (rows[-1] + _BAR_PADDING_STEPS)) if is_content else 0


def _count_overhang_steps(photo: UInt8Array, side: Side, lens: Lens | None, step: float) -> int:
    """Return how far text that crosses `side` reaches beyond it, or 0. Text is fine detail along the side."""
    luma, detail = _sample_strip(photo, side, lens, step * np.arange(-_INNER_STEPS, _OUTER_STEPS, dtype=np.float64))
    contrasts = np.quantile(detail.reshape(len(luma), _SEGMENT_COUNT, -1), 0.97, axis=2)
    segments = np.split(luma, _SEGMENT_COUNT, axis=1)
    return max(map(_count_segment_overhang, segments, contrasts.T))


def _count_segment_overhang(luma: Float32Array, contrasts: Float32Array) -> int:
    """Detail beyond a gap, or on another background, is the bezel's. Detail that does not end is the room's."""
    text_contrast = contrasts[:_INNER_STEPS].max()
    indices = np.flatnonzero(contrasts[_INNER_STEPS:] > max(_MIN_TEXT_CONTRAST, _MIN_RELATIVE_CONTRAST * text_contrast))
    indices = np.concatenate([[0], indices, [2 * _OUTER_STEPS]])
    last = int(indices[np.argmax(np.diff(indices) > _MAX_GAP_STEPS)])
    if text_contrast < _MIN_TEXT_CONTRAST or not _BLUR_STEPS <= last < _OUTER_STEPS - _MAX_GAP_STEPS:
        return 0
    # The background is the darkest or the lightest part, depending on the text's polarity.
    inside, outside = (
        np.quantile(band, [0.15, 0.85])
        for band in (luma[:_INNER_STEPS], luma[_INNER_STEPS + _BLUR_STEPS : _INNER_STEPS + last + 1])
    )
    return last + 1 if np.abs(inside - outside).min() < _MAX_BACKGROUND_CHANGE * text_contrast else 0
