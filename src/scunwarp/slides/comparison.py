"""Where two aligned thumbnails differ in content, as opposed to noise, exposure, focus or an occluder."""

from dataclasses import dataclass

import cv2
import numpy as np

from scunwarp.constants import LUMA_WEIGHTS
from scunwarp.fusion.filters import compute_local_range, dilate_image, erode_image, get_size
from scunwarp.images.conversion import Array
from scunwarp.slides.occlusion import find_occluders
from scunwarp.slides.thumbnail import CELL_SIDE, Thumbnail, get_screen_slices

# Thresholds are in 8-bit levels, and rise with the measured noise and with the contrast that both images have.
_MIN_DETAIL_THRESHOLD = 5
_DETAIL_NOISE_RATIO = 5.5  # to the mean absolute difference
_MIN_CONTRAST_RATIO, _MAX_CONTRAST_RATIO = 0.05, 0.18
_RINGING_RATIO = 0.14  # of the contrast nearby: a codec can disturb one block far more than the others
_TRAIL_RATIO, _PEAK_PERCENTILE = 0.085, 99.7  # of the highest contrast: a codec leaves faint trails behind motion
_MIN_CALIBRATION_POINTS = 100
_CALIBRATION_PERCENTILE, _CALIBRATION_MARGIN = 90, 1.5
_MIN_COLOR_THRESHOLD, _MAX_COLOR_THRESHOLD = 10, 60
_COLOR_BRIGHTNESS_RATIO = 0.08
_COLOR_NOISE_RATIO = 4
_COLOR_CONTRAST_RATIO = 0.4
_MIN_CHANGED_PIXELS = 3  # in a 5×5 window
_MAX_GAIN = 2.0
_DARK_LEVEL, _CLIPPED_LEVEL = 15, 252
_MIN_USABLE_FRACTION = 0.02
_BORDER_INSET = 0.006
_SHADING_STRIDE, _SHADING_WINDOW = 16, 9

_KERNEL_RADIUS = 5
_MIN_EDGE_CONTRAST = 16
_MIN_KERNEL_POINTS, _MAX_KERNEL_POINTS = 600, 2500
_MIN_KERNEL_GAIN, _MAX_KERNEL_GAIN = 0.6, 1.6
_KERNEL_WINDOW = (21, 21)

_NOISE_PERCENTILE = 25
_MIN_REMOVED_CONTRAST, _FAINT_CONTRAST_RATIO = 10, 0.25  # in 8-bit levels, and of the new content's contrast
_REMOVED_CONTRAST_RATIO = 0.4
_WORD_GAP = 0.012  # of the thumbnail's width
_MAX_GLYPH_ASPECT = 2.0
_BUILD_UP_INSET = 0.015


@dataclass(frozen=True, eq=False)
class Difference:
    """The change from one thumbnail to another.

    Attributes:
        before: The first thumbnail.
        after: The second.
        is_changed: Bool for each cell.
        is_compared: Bool for each cell: whether both thumbnails show the screen there, without an occluder.
    """

    before: Thumbnail
    after: Thumbnail
    is_changed: Array
    is_compared: Array

    def is_build_up(self) -> bool:
        """Whether content was only added, on empty background.

        A single glyph next to existing content does not count, because it changes what that says: 1 becomes 10.
        Changes at the screen's very border are ignored: they are a progress bar, or the remains of a speaker.
        """
        is_changed, interior = np.zeros_like(self.is_changed), get_screen_slices(self.is_changed.shape, _BUILD_UP_INSET)
        is_changed[interior] = self.is_changed[interior]
        before, after = (_pool_maximum(compute_local_range(side.luma, 1)) for side in (self.before, self.after))
        if not is_changed.any():
            return False
        # Dense text covers most cells, and on a dim screen it is as faint as the text that replaces it.
        noise = float(np.percentile(before, _NOISE_PERCENTILE))
        min_contrast = min(_MIN_REMOVED_CONTRAST, _FAINT_CONTRAST_RATIO * float(np.median(after[is_changed])))
        had_foreground = before > min_contrast + 2 * noise
        if (is_changed & had_foreground & (before > _REMOVED_CONTRAST_RATIO * after)).any():
            return False
        gap = np.ones((1, 2 * round(_WORD_GAP * before.shape[1]) + 1), np.uint8)
        lines = cv2.morphologyEx(is_changed.view(np.uint8), cv2.MORPH_CLOSE, gap)
        for left, top, width, height, _ in cv2.connectedComponentsWithStats(lines)[2][1:]:
            is_glyph = width < _MAX_GLYPH_ASPECT * height and height < len(lines) / 4
            if is_glyph and had_foreground[top : top + height, max(0, left - height) : left + width + height].any():
                return False
        return True


def compare_thumbnails(before: Thumbnail, after: Thumbnail, is_ignored: Array | None = None) -> Difference:
    """Find the cells whose content differs, outside the cell mask `is_ignored`."""
    is_valid = erode_image(before.is_valid & after.is_valid, 1)
    is_compared = np.zeros_like(is_valid)
    slices = get_screen_slices(is_valid.shape, _BORDER_INSET)
    is_compared[slices] = is_valid[slices]
    if not is_compared.any():
        return Difference(before, after, ~is_compared, is_compared)
    gains = _compute_gains(before.color[slices], after.color[slices])
    # Scaling the darker image up makes it clip where the brighter one does.
    is_darker = gains.mean() < 1
    first_gains, second_gains = (1 / gains, np.ones(3)) if is_darker else (np.ones(3), gains)
    first, second = _scale_luma(before.luma, first_gains), _scale_luma(after.luma, second_gains)
    colors = cv2.transform(before.color, np.diag(first_gains)), cv2.transform(after.color, np.diag(second_gains))
    color_differs = _compare_color(*colors) & is_valid
    if is_ignored is not None:
        is_compared &= ~is_ignored
    if (color_differs & is_compared).any():
        is_compared &= ~find_occluders(color_differs, is_valid)
    if not is_compared.any():
        return Difference(before, after, is_compared, is_compared)
    is_changed = _compare_detail(first, second, is_compared) | color_differs
    if (is_changed & is_compared).any() and (matched := _match_blur(first, second, is_compared)):
        is_changed = (is_changed & _compare_detail(*matched, is_compared)) | color_differs
    return Difference(before, after, is_changed & is_compared, is_compared)


def _compute_gains(target: Array, source: Array) -> Array:
    """Return the factor for each RGB channel that gives `source` the exposure and white balance of `target`."""
    is_flat = compute_local_range(target[..., 1], 1)[::3, ::3].ravel() < _MIN_EDGE_CONTRAST
    target, source = (image[::3, ::3].reshape(-1, 3) for image in (target, source))
    is_usable = (np.maximum(target, source).max(1) < _CLIPPED_LEVEL) & (np.minimum(target, source).min(1) > _DARK_LEVEL)
    is_usable &= is_flat
    if is_usable.mean() > _MIN_USABLE_FRACTION:
        target, source = target[is_usable], source[is_usable]
    return np.asarray(np.median((target + 1.0) / (source + 1.0), axis=0).clip(1 / _MAX_GAIN, _MAX_GAIN))


def _scale_luma(luma: Array, gains: Array) -> Array:
    return cv2.convertScaleAbs(luma, alpha=float(gains @ LUMA_WEIGHTS))


def _compare_color(first: Array, second: Array) -> Array:
    difference = np.maximum.reduce(cv2.split(cv2.absdiff(first, second)))
    ranges = cv2.min(compute_local_range(first, 1), compute_local_range(second, 1))
    noise = float(np.median(difference[::3, ::3]))
    floor = _MIN_COLOR_THRESHOLD + _COLOR_BRIGHTNESS_RATIO * float(np.median(first[::5, ::5]))
    threshold = np.clip(_COLOR_NOISE_RATIO * noise, floor, _MAX_COLOR_THRESHOLD)
    return np.asarray(difference > threshold + _COLOR_CONTRAST_RATIO * np.maximum.reduce(cv2.split(ranges)))


def _compare_detail(first: Array, second: Array, is_compared: Array) -> Array:
    """Return the cells in which two luma images differ by more than smooth shading, noise and edge artifacts.

    Aliasing, compression and misalignment disturb all edges alike, so the tolerance at an edge is calibrated on the
    other edges that the images share.
    """
    size = get_size(first)
    difference = cv2.GaussianBlur(cv2.subtract(first, second, dtype=cv2.CV_32F), (3, 3), 0)
    coarse = cv2.resize(difference, (size[0] // _SHADING_STRIDE, size[1] // _SHADING_STRIDE))
    shading = cv2.medianBlur(cv2.convertScaleAbs(coarse, alpha=0.5, beta=128), _SHADING_WINDOW) * np.float32(2) - 256
    residual = cv2.convertScaleAbs(difference - cv2.resize(shading, size))
    contrast = cv2.min(compute_local_range(first, 2), compute_local_range(second, 2))
    residuals, contrasts = (image[1::CELL_SIDE, 1::CELL_SIDE][is_compared] for image in (residual, contrast))
    noise = float(residuals[residuals <= 3 * np.median(residuals) + 2].mean())
    floor = max(_MIN_DETAIL_THRESHOLD, _DETAIL_NOISE_RATIO * noise)
    is_edge = contrasts > 3 * floor
    ratio = _MAX_CONTRAST_RATIO
    if is_edge.sum() >= _MIN_CALIBRATION_POINTS:
        typical = np.percentile(residuals[is_edge] / contrasts[is_edge], _CALIBRATION_PERCENTILE)
        ratio = float(np.clip(_CALIBRATION_MARGIN * typical, _MIN_CONTRAST_RATIO, _MAX_CONTRAST_RATIO))
    shading_range = cv2.resize(cv2.convertScaleAbs(compute_local_range(shading, 1)), size)
    threshold = cv2.addWeighted(contrast, ratio, shading_range, 0.5, floor)
    trail = _TRAIL_RATIO * np.percentile(contrasts, _PEAK_PERCENTILE)
    ringing = np.maximum(_RINGING_RATIO * dilate_image(_pool_maximum(contrast), 1), trail).astype(np.uint8)
    exceeds = (residual > cv2.max(threshold, cv2.resize(ringing, size))).view(np.uint8)
    counts = cv2.boxFilter(exceeds, -1, (5, 5), normalize=False)
    return np.asarray(_pool_maximum(counts * exceeds) >= _MIN_CHANGED_PIXELS)


def _match_blur(first: Array, second: Array, is_compared: Array) -> tuple[Array, Array] | None:
    """Filter the sharper image with the kernel that best predicts the other, to cancel defocus and motion blur."""
    contrast = cv2.min(*(compute_local_range(image, _KERNEL_RADIUS) for image in (first, second)))
    is_interior = np.pad(is_compared[2:-2, 2:-2], 2).repeat(CELL_SIDE, 0).repeat(CELL_SIDE, 1)
    indices = np.flatnonzero((contrast > _MIN_EDGE_CONTRAST) & is_interior)
    if len(indices) < _MIN_KERNEL_POINTS:
        return None
    indices = indices[:: len(indices) // _MAX_KERNEL_POINTS + 1]
    energies = [np.abs(cv2.Laplacian(image, cv2.CV_16S).ravel()[indices]).mean() for image in (first, second)]
    sharp, blurred = (first, second) if energies[0] > energies[1] else (second, first)
    background = cv2.blur(sharp, _KERNEL_WINDOW)
    detail = cv2.subtract(sharp, background, dtype=cv2.CV_32F)
    target = cv2.subtract(blurred, cv2.blur(blurred, _KERNEL_WINDOW), dtype=cv2.CV_32F).ravel()[indices]
    taps = np.arange(-_KERNEL_RADIUS, _KERNEL_RADIUS + 1)
    patches = detail.ravel()[indices[:, None] + (taps[:, None] * detail.shape[1] + taps).ravel()]
    scales = 1 / contrast.ravel()[indices].astype(np.float32)  # faint text counts as much as the screen's border
    patches, target, weights = patches * scales[:, None], target * scales, np.ones_like(target)
    for _ in range(2):
        weighted = patches.T * weights
        curvature = weighted @ patches
        ridge = (1e-3 * np.trace(curvature) / len(curvature) + 1e-6) * np.eye(len(curvature), dtype=np.float32)
        kernel = np.linalg.solve(curvature + ridge, weighted @ target)
        residual = np.abs(patches @ kernel - target)
        weights = 1 / (1 + (residual / (3 * np.median(residual) + 0.01)) ** 2)
    if not _MIN_KERNEL_GAIN < kernel.sum() < _MAX_KERNEL_GAIN:
        return None
    filtered = cv2.filter2D(detail, -1, kernel.reshape(len(taps), -1))
    return cv2.add(background, filtered, dtype=cv2.CV_8U), blurred


def _pool_maximum(image: Array) -> Array:
    """Return the maximum of each cell."""
    pooled = cv2.dilate(image, np.ones((CELL_SIDE, CELL_SIDE), np.uint8), anchor=(0, 0))
    return np.ascontiguousarray(pooled[::CELL_SIDE, ::CELL_SIDE])
