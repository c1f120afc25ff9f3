"""Conversion of a slide to what Tesseract expects: dark text on white, with letters of a moderate size."""

import math
from functools import reduce
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from scunwarp.images.decoders import read_frames, translate_decode_errors
from scunwarp.images.streams import open_stream

_MAX_PAGE_PIXELS = 12_000_000
_MAX_SIDE_LENGTH = 32_000  # Tesseract's coordinates are 16-bit

_BACKGROUND_SIZE, _BACKGROUND_WINDOW = 512, 41  # a thumbnail's long side, and its median filter's width, in pixels
_FOREGROUND_PERCENTILE = 99.8
_MAX_CONTRAST_GAIN = 3

_MIN_GLYPH_HEIGHT, _MAX_GLYPH_HEIGHT = 28, 48  # Tesseract misreads smaller letters, and drops lines of larger ones
_GLYPH_HEIGHT_PERCENTILE = 70  # above the dots, accents and punctuation
_MIN_COMPONENT_HEIGHT = 4  # smaller connected components are noise
_BINARIZATION_THRESHOLD = 160
_MIN_GLYPH_SCALE, _MAX_GLYPH_SCALE = 0.4, 3
_MIN_GRAPHIC_HEIGHT, _MIN_GRAPHIC_LENGTH = 3, 8  # in glyph heights


def prepare_page(image: Path | bytes) -> NDArray[np.uint8]:
    """Decode a gray or RGB image file, and return its foreground in gray, with square pixels."""
    with open_stream(image) as stream, translate_decode_errors():
        frame = read_frames(stream)[0]
        samples = frame.decode()
    x_dpi, y_dpi = frame.metadata.get_dpi() or (1, 1)
    page = _resize_within_limits(samples, max(1, y_dpi / x_dpi), max(1, x_dpi / y_dpi))
    foreground, glyph_height = _remove_graphics(_extract_foreground(page))
    scale = np.clip(glyph_height, _MIN_GLYPH_HEIGHT, _MAX_GLYPH_HEIGHT) / glyph_height
    scale = np.clip(scale, _MIN_GLYPH_SCALE, _MAX_GLYPH_SCALE)
    return _resize_within_limits(foreground, scale, scale)


def _resize_within_limits(page: NDArray[np.uint8], x_scale: float, y_scale: float) -> NDArray[np.uint8]:
    width, height = page.shape[1] * x_scale, page.shape[0] * y_scale
    reduction = min(1, math.sqrt(_MAX_PAGE_PIXELS / (width * height)), _MAX_SIDE_LENGTH / max(width, height))
    size = [max(1, round(side * reduction)) for side in (width, height)]
    interpolation = cv2.INTER_AREA if size[1] < len(page) else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(page, size, interpolation=interpolation))


def _extract_foreground(page: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Return each pixel's distance from the local background color, inverted.

    This treats light-on-dark, dark-on-light and colored text alike, and removes uneven lighting.
    """
    height, width = page.shape[:2]
    thumbnail_size = [max(1, side * _BACKGROUND_SIZE // max(width, height)) for side in (width, height)]
    thumbnail = cv2.resize(page, thumbnail_size, interpolation=cv2.INTER_AREA)
    background = cv2.resize(cv2.medianBlur(thumbnail, _BACKGROUND_WINDOW), (width, height))
    distance = reduce(cv2.max, cv2.split(cv2.absdiff(page, background)))
    contrast = max(float(np.percentile(distance[::2, ::2], _FOREGROUND_PERCENTILE)), 255 / _MAX_CONTRAST_GAIN)
    return np.asarray(255 - cv2.convertScaleAbs(distance, alpha=255 / contrast))


def _remove_graphics(foreground: NDArray[np.uint8]) -> tuple[NDArray[np.uint8], float]:
    """Erase connected components that are too large to be letters, and return the result and the typical glyph height.

    Tesseract skips text that is inside or next to a box, a chart or a picture.
    """
    mask = (foreground < _BINARIZATION_THRESHOLD).view(np.uint8)
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(mask)
    widths, heights = statistics[:, cv2.CC_STAT_WIDTH], statistics[:, cv2.CC_STAT_HEIGHT]
    glyph_heights = heights[1:][heights[1:] >= _MIN_COMPONENT_HEIGHT]  # label 0 is the background
    if not glyph_heights.size:
        return foreground, _MIN_GLYPH_HEIGHT
    glyph_height = float(np.percentile(glyph_heights, _GLYPH_HEIGHT_PERCENTILE))
    is_graphic = (heights > _MIN_GRAPHIC_HEIGHT * glyph_height) & (
        np.maximum(widths, heights) > _MIN_GRAPHIC_LENGTH * glyph_height
    )
    is_graphic[0] = False
    # Dilation includes their blurred edges.
    graphics = cv2.dilate(is_graphic[np.asarray(labels, np.int32)].view(np.uint8), np.ones((5, 5), np.uint8))
    return np.where(graphics, np.uint8(255), foreground), glyph_height
