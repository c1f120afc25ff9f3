"""Classification of an image as a screenshot, which is already straight, or a photo."""

from __future__ import annotations

import cv2
import numpy as np

from scunwarp.estimation.sampling import UInt8Array
from scunwarp.geometry import Float64Array

_PROBE_COUNT = 256  # columns, and rows, that are read
_BAND_COUNT = 8
_MARGIN_FRACTION = 0.03  # ignored on each side: the black bars of a video frame are digital, whatever it shows
_MIN_FLAT_FRACTION = 0.008
_PLAIN_TEXT_FLAT_FRACTION = 0.35  # from here on, no long straight edge is required
_MIN_EXACT_LINES = 2
_MIN_LINE_STEP = 6  # 8-bit levels
_MIN_LINE_SPACING = 3  # rows


def is_screenshot(photo: UInt8Array) -> bool:
    """Return whether an image was rendered on its own pixel grid, even if it was then resized or saved as JPEG.

    It was if it has areas of one exact color, and its edges keep to their rows and columns from one side to the
    other. A camera's noise and shading break the first, and the slightest slant breaks the second.

    Args:
        photo: H×W×3 uint8, RGB.

    Returns:
        True for a screenshot.
    """
    height, width = photo.shape[:2]
    if min(height, width) < 2 * _BAND_COUNT:
        return False
    top, left = round(_MARGIN_FRACTION * height), round(_MARGIN_FRACTION * width)
    inner = photo[top : height - top, left : width - left]
    height, width = inner.shape[:2]
    columns = _subsample_luma(inner, min(_PROBE_COUNT, width), height)
    flat_fraction = _compute_flat_fraction(columns)
    if flat_fraction < _MIN_FLAT_FRACTION:
        return False
    probes = columns, np.ascontiguousarray(_subsample_luma(inner, width, min(_PROBE_COUNT, height)).T)
    sums = np.array([_measure_row_registration(luma) for luma in probes])
    if flat_fraction > _PLAIN_TEXT_FLAT_FRACTION and any(
        matched > 0.4 * energy and asymmetry < 0.1 * matched for energy, matched, asymmetry in sums
    ):
        return True  # plain text, as in a terminal
    energy, matched, asymmetry = sums.sum(0)
    return bool(
        matched > 0.08 * energy
        and asymmetry < 0.3 * matched
        and sum(map(_count_exact_lines, probes)) >= _MIN_EXACT_LINES
    )


def _subsample_luma(photo: UInt8Array, width: int, height: int) -> UInt8Array:
    samples = cv2.resize(photo, (width, height), interpolation=cv2.INTER_NEAREST)
    return np.asarray(cv2.cvtColor(samples, cv2.COLOR_RGB2GRAY))


def _compute_flat_fraction(luma: UInt8Array) -> float:
    """Return the fraction of the image that is filled with a few exact colors, rather than with shading or noise."""
    flat = cv2.morphologyEx(luma, cv2.MORPH_GRADIENT, np.ones((5, 2))) == 0
    counts = np.pad(np.bincount(luma[flat], minlength=256), 2)
    neighbor_counts = np.maximum(counts[:-4] + counts[1:-3], counts[3:-1] + counts[4:])
    return float(np.maximum(counts[2:-2] - 2 * neighbor_counts, 0).sum() / luma.size)


def _measure_row_registration(luma: UInt8Array) -> Float64Array:
    """Compare which rows hold edges in bands a quarter of the width apart.

    Returns their energy, the part of it that matches row for row, and the asymmetry of the match at a shift of one row.
    """
    edges = np.sqrt(np.maximum(cv2.absdiff(luma[1:], luma[:-1]), 8) - 8, dtype=np.float32)  # above JPEG's block edges
    bands = np.diff(cv2.resize(edges, (_BAND_COUNT, len(edges)), interpolation=cv2.INTER_AREA), axis=0)
    left, right = bands[:, :-2], bands[:, 2:]
    shifted = left[:-1] * right[1:] - left[1:] * right[:-1]
    asymmetry = sum(abs(part.sum()) for part in np.array_split(shifted, 4))  # perspective tilts them both ways
    return np.array([np.sqrt((left**2).sum() * (right**2).sum()), (left * right).sum(), asymmetry], float)


def _count_exact_lines(luma: UInt8Array) -> int:
    """Count the sharp edges that keep the same profile along a row for an eighth of the width."""
    step = cv2.subtract(luma[1:], luma[:-1], dtype=cv2.CV_16S)
    window = np.ones((1, max(24, luma.shape[1] // 8)))
    variation, size = cv2.morphologyEx(step, cv2.MORPH_GRADIENT, window), np.abs(step)
    sharp = 3 * size > cv2.boxFilter(size, -1, (1, 5), normalize=False)
    rows = (sharp & (size >= _MIN_LINE_STEP) & (50 * variation <= size)).any(1)
    return int(np.count_nonzero(np.diff(np.flatnonzero(rows), prepend=-9) > _MIN_LINE_SPACING))
