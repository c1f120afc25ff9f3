"""Small OpenCV operations that registration, fusion and slide comparison share."""

import math

import cv2
import numpy as np

from scunwarp.geometry import Homography, Size
from scunwarp.images.conversion import Array, composite_on_white, to_uint8

_COVERAGE_SIZE = (16, 16)  # any size: nearest-neighbor sampling of a constant image finds its border exactly


def get_size(image: Array) -> Size:
    """Return the (width, height) of an H×W or H×W×C array."""
    return image.shape[1], image.shape[0]


def to_luma(image: Array) -> Array:
    """Convert H×W×C of any stored dtype to H×W uint8."""
    opaque = composite_on_white(to_uint8(image))
    return opaque[..., 0] if opaque.shape[2] == 1 else cv2.cvtColor(opaque, cv2.COLOR_RGB2GRAY)


def downsample_image(image: Array, max_side: int) -> tuple[Array, Homography]:
    """Halve `image` until no side exceeds `max_side`; also return the map from its pixels to the result's."""
    return get_pyramid_level(image, max(0, math.ceil(math.log2(max(image.shape[:2]) / max_side))))


def get_pyramid_level(image: Array, level: int) -> tuple[Array, Homography]:
    """Halve `image` `level` times; also return the map from its pixels to the result's."""
    for _ in range(level):
        image = cv2.pyrDown(image)
    return image, Homography(np.diag([0.5**level, 0.5**level, 1]))


def get_resize_map(source_size: Size, target_size: Size) -> Homography:
    """Return the map that `cv2.resize` applies between two sizes."""
    x_scale, y_scale = np.divide(target_size, source_size)
    return Homography([[x_scale, 0, (x_scale - 1) / 2], [0, y_scale, (y_scale - 1) / 2]])


def compute_coverage(to_image: Homography, image_size: Size, size: Size) -> Array:
    """Return a bool mask of `size`: the pixels that `to_image` maps inside an image of `image_size`."""
    matrix = (get_resize_map(image_size, _COVERAGE_SIZE) @ to_image).matrix
    flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    return cv2.warpPerspective(np.ones(_COVERAGE_SIZE, np.uint8), matrix, size, flags=flags).view(bool)


def dilate_image(image: Array, radius: int) -> Array:
    """Take the maximum over a square of `radius` pixels. Boolean masks stay boolean."""
    return _apply_morphology(image, cv2.MORPH_DILATE, radius)


def erode_image(image: Array, radius: int) -> Array:
    """Take the minimum over a square of `radius` pixels. Boolean masks stay boolean."""
    return _apply_morphology(image, cv2.MORPH_ERODE, radius)


def compute_local_range(image: Array, radius: int) -> Array:
    """Take the maximum minus the minimum over a square of `radius` pixels."""
    return _apply_morphology(image, cv2.MORPH_GRADIENT, radius)


def _apply_morphology(image: Array, operation: int, radius: int) -> Array:
    if image.dtype == bool:
        return _apply_morphology(image.view(np.uint8), operation, radius).view(bool)
    return cv2.morphologyEx(image, operation, np.ones((2 * radius + 1,) * 2, np.uint8))
