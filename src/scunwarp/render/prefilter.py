"""Cropping a photo to a screen, and downsampling it to the resolution that the output and the content need."""

from itertools import compress

import cv2
import numpy as np
import torch

from scunwarp.geometry import Box, Float64Array
from scunwarp.render.source import SourceImage

MARGIN = 8  # output pixels of context around the screen
MAX_RESIDUAL_STRETCH = 1.4  # that may remain at the near edge, so that the far edge loses no resolution
MIN_STRETCH = 1.05  # a smaller one is not worth a pass over the photo

OVERSAMPLING_FACTORS = 1.5, 2, 3, 4
MIN_PIXEL_COUNT = 1.3e6  # that remains after removing the oversampling
CELL_SIDE = 48  # a multiple of every factor
MAX_RELATIVE_ERROR = 0.3  # a cell that changes by less than this fraction of the content's contrast has lost nothing
MAX_OUTLIER_FRACTION = 0.001  # of the cells, which may change more


def prefilter(
    photo: SourceImage, outline: Float64Array, stretch: Float64Array, remove_oversampling: bool
) -> tuple[SourceImage, Float64Array, Float64Array]:
    """Crop and downsample `photo`, so that later stages spend no time on pixels that the output cannot show.

    Args:
        photo: One image.
        outline: N×2 points around the screen.
        stretch: 4×2: the photo's pixels per output pixel, along its x and y, at each corner of the screen.
        remove_oversampling: Whether to downsample further where the photo has more pixels than its content needs.

    Returns:
        The region, and the scale and shift that map a point of `photo` into it.
    """
    divisors = np.minimum(stretch.max(0), MAX_RESIDUAL_STRETCH * stretch.min(0))
    box = Box.from_points(outline).expand(round(MARGIN * max(1, *divisors)))
    region, scale, shift = photo.crop_and_resize(box, np.where(divisors > MIN_STRETCH, 1 / divisors, 1))
    if remove_oversampling and (factor := estimate_oversampling(region)) > 1:
        return photo.crop_and_resize(box, scale / factor)
    return region, scale, shift


def estimate_oversampling(source: SourceImage) -> float:
    """Return the largest of OVERSAMPLING_FACTORS by which `source` can be downsampled without losing content, or 1.

    Phones record more pixels than most screens have. Noise and the screen's pixel grid are fainter than the content,
    so they do not count.
    """
    factors = [factor for factor in OVERSAMPLING_FACTORS if source.box.area / factor**2 >= MIN_PIXEL_COUNT]
    if not factors or min(source.box.size) < CELL_SIDE:
        return 1
    tops = range(0, source.box.bottom - CELL_SIDE + 1, CELL_SIDE)
    variance, *errors = np.hstack([_measure_cell_row(source, top, factors) for top in tops])
    limit = MAX_RELATIVE_ERROR**2 * np.maximum(variance, np.quantile(variance, 0.95))
    is_lossless = [(error > limit).mean() <= MAX_OUTLIER_FRACTION for error in errors]
    return max(compress(factors, is_lossless), default=1)


def _measure_cell_row(source: SourceImage, top: int, factors: list[float]) -> np.ndarray:
    """Return, for each cell of a row, its variance and then its mean squared round-trip error under each factor."""
    width = source.box.right // CELL_SIDE * CELL_SIDE
    colors = source.read_rgb(Box(0, top, width, top + CELL_SIDE), torch.device("cpu"))
    luma = (colors[0] + colors[1] + colors[2]).numpy()
    planes = [luma, luma**2]
    for factor in factors:
        small = cv2.resize(luma, None, None, 1 / factor, 1 / factor, cv2.INTER_AREA)
        planes.append((cv2.resize(small, (width, CELL_SIDE), interpolation=cv2.INTER_CUBIC) - luma) ** 2)
    mean, power, *errors = (plane.mean(0).reshape(-1, CELL_SIDE).mean(1) for plane in planes)
    return np.array([power - mean**2, *errors])
