"""Sampling a photo at a cost that hardly depends on its size, and summarizing the samples."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from scunwarp import constants
from scunwarp.geometry import Float64Array, Size

UInt8Array = NDArray[np.uint8]
Float32Array = NDArray[np.float32]
BoolArray = NDArray[np.bool_]
IndexArray = NDArray[np.intp]

LUMA_WEIGHTS = np.array(constants.LUMA_WEIGHTS, np.float32)
_REMAP_LIMIT = 32766  # the max_side side that `cv2.remap` accepts
_MAX_SAMPLES_PER_AXIS = 6  # for one output pixel: enough to hide a screen's pixel grid


@dataclass(frozen=True)
class Side:
    """One side of a clockwise quadrilateral. `along` runs from -1 to 1 between its corners; `inward` is in pixels."""

    start: Float64Array
    end: Float64Array

    @property
    def length(self) -> float:
        return float(np.hypot(*(self.end - self.start)))

    @property
    def normal(self) -> Float64Array:
        """The unit vector that points into the quadrilateral."""
        x, y = (self.end - self.start) / self.length
        return np.array([-y, x])

    def get_points(self, along: Float64Array, inward: Float64Array) -> Float64Array:
        """Return photo coordinates, ...×2, for arrays that broadcast together."""
        middle, half = (self.start + self.end) / 2, (self.end - self.start) / 2
        return np.stack([middle[i] + along * half[i] + inward * self.normal[i] for i in (0, 1)], axis=-1)


def get_sides(corners: Float64Array) -> list[Side]:
    """Return the top, right, bottom and left side."""
    return [Side(corners[i], corners[(i + 1) % 4]) for i in range(4)]


def compute_bin_centers(count: int) -> Float64Array:
    """Return the centers of `count` equal bins from -1 to 1."""
    return (2 * np.arange(count) + 1.0) / count - 1


def sample_colors(
    photo: UInt8Array, points: Float64Array, interpolation: int = cv2.INTER_LINEAR
) -> tuple[Float32Array, BoolArray]:
    """Return the colors at N×M×2 points, and which of the points lie in the photo."""
    x, y = points[..., 0], points[..., 1]
    visible = (x >= 0) & (x <= photo.shape[1] - 1) & (y >= 0) & (y <= photo.shape[0] - 1)
    stride = -(-max(photo.shape) // _REMAP_LIMIT)
    coordinates = (points / stride).astype(np.float32)
    colors = cv2.remap(photo[::stride, ::stride], coordinates, None, interpolation, borderMode=cv2.BORDER_REPLICATE)
    return colors.astype(np.float32), visible


def resize_area(photo: UInt8Array, size: Size) -> UInt8Array:
    """Resize with a box filter. Large factors are done by halving, which OpenCV vectorizes."""
    stride = max(1, min(photo.shape[1] // size[0], photo.shape[0] // size[1]) // _MAX_SAMPLES_PER_AXIS)
    if stride > 1:
        photo = _resize_photo(photo, (photo.shape[1] // stride, photo.shape[0] // stride), cv2.INTER_NEAREST_EXACT)
    while photo.shape[1] >= 4 * size[0] and photo.shape[0] >= 4 * size[1]:
        # Dropping an odd row or column shifts the image by under a quarter of an output pixel.
        height, width = photo.shape[0] // 2, photo.shape[1] // 2
        photo = _resize_photo(photo[: 2 * height, : 2 * width], (width, height), cv2.INTER_AREA)
    is_upsampling = photo.shape[1] < size[0] or photo.shape[0] < size[1]
    return _resize_photo(photo, size, cv2.INTER_LINEAR if is_upsampling else cv2.INTER_AREA)


def _resize_photo(photo: UInt8Array, size: Size, interpolation: int) -> UInt8Array:
    return np.asarray(cv2.resize(photo, size, interpolation=interpolation), np.uint8)


def downsample_luma(photo: UInt8Array, max_side: int) -> Float32Array:
    """Return the photo's luma, at most `max_side` pixels on its long side."""
    scale = min(1.0, max_side / max(photo.shape[:2]))
    width, height = (max(1, round(n * scale)) for n in photo.shape[1::-1])
    stride = max(1, int(1 / scale / _MAX_SAMPLES_PER_AXIS))
    luma = cv2.cvtColor(photo[::stride, ::stride], cv2.COLOR_RGB2GRAY)
    return cv2.resize(luma, (width, height), interpolation=cv2.INTER_AREA).astype(np.float32)


def compute_gradients(luma: Float32Array, blur_x: float, blur_y: float) -> tuple[Float32Array, Float32Array]:
    """Return the x and y derivatives after a Gaussian blur."""
    blurred = cv2.GaussianBlur(luma, (0, 0), blur_x, sigmaY=blur_y)
    gx, gy = (np.asarray(cv2.Scharr(blurred, cv2.CV_32F, dx, 1 - dx, scale=1 / 32), np.float32) for dx in (1, 0))
    return gx, gy


def compute_peak_offset(before: Float32Array, peak: Float32Array, after: Float32Array) -> Float32Array:
    """Return where a parabola through three samples peaks, in samples from the middle one."""
    return np.asarray(np.clip((after - before) / np.maximum(2 * (2 * peak - before - after), 1e-6), -0.5, 0.5))


def compute_weighted_median(values: Float64Array, weights: Float64Array) -> float:
    order = values.argsort(kind="stable")
    return float(values[order[np.searchsorted(weights[order].cumsum(), weights.sum() / 2)]])
