"""Rectified views of the screen and a margin around it, on which slides are compared."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from scunwarp.estimation import Estimate
from scunwarp.fusion.filters import compute_coverage, erode_image, get_pyramid_level, get_resize_map, get_size
from scunwarp.fusion.registration import Alignment
from scunwarp.fusion.weighting import OUTLIER_WEIGHT, compute_exposure_gains, compute_pixel_weights
from scunwarp.geometry import Float64Array, Homography, Size, get_image_corners
from scunwarp.images.conversion import Array
from scunwarp.slides.frames import Frame

_CELL_LEVELS = 2
CELL_SIDE = 2**_CELL_LEVELS  # thumbnail pixels: the resolution of color and of masks
MARGIN_FRACTION = 0.035  # of the thumbnail on each side: a speaker, unlike a slide's content, extends into it
_MAX_SCREEN_SIDE = 1500  # a larger screen is halved until it fits
_MIN_SCREEN_SIDE = 128
_SMOOTHING_SIGMA = 0.7
_UNOBSERVED_PADDING = 0.035  # of the width: covers the fringe of what remains of a speaker in every frame
_BLANK_INSET = 0.05
_MIN_FOREGROUND_CONTRAST = 5  # 8-bit levels
_FOREGROUND_NOISE_RATIO = 9  # to the median absolute deviation
_MIN_FOREGROUND_PIXELS = 12


@dataclass(frozen=True, eq=False)
class Thumbnail:
    """One rectified view.

    Attributes:
        luma: H×W uint8, lightly smoothed.
        color: RGB uint8, one value for each cell.
        is_valid: Bool for each cell: whether it lies inside the frame.
    """

    luma: Array
    color: Array
    is_valid: Array

    @property
    def size(self) -> Size:
        """The (width, height) of `luma`."""
        return get_size(self.luma)

    def warp(self, alignment: Alignment, size: Size) -> "Thumbnail":
        """Resample onto a grid of `size`, which `alignment` maps to this thumbnail."""
        cell_size = get_cell_size(size)
        from_cells = get_resize_map(cell_size, size)
        to_cells = get_resize_map(self.size, get_size(self.is_valid)) @ alignment.homography @ from_cells
        color = Alignment(to_cells, 1).warp(self.color, cell_size)
        flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
        is_valid = cv2.warpPerspective(self.is_valid.view(np.uint8), to_cells.matrix, cell_size, flags=flags)
        return Thumbnail(alignment.warp(self.luma, size), color, is_valid.view(bool))


@dataclass(frozen=True)
class ThumbnailGrid:
    """The pixel grid of one screen's thumbnails. Its resolution is the frame's, halved `level` times.

    Attributes:
        size: Its (width, height).
        level: The pyramid level of the frame that is sampled.
        to_frame: The map from it to the frame that it was made for.
    """

    size: Size
    level: int
    to_frame: Homography

    @classmethod
    def from_estimate(cls, estimate: Estimate) -> "ThumbnailGrid":
        """Make the grid that covers the screen of `estimate`."""
        top, right, bottom, left = np.hypot(*(np.roll(estimate.corners, -1, 0) - estimate.corners).T)
        screen_size = np.array([top + bottom, left + right]) / 2
        level = max(0, int(np.ceil(np.log2(screen_size.max() / _MAX_SCREEN_SIDE))))
        screen_size = np.maximum(screen_size / 2**level, _MIN_SCREEN_SIDE)
        width, height = (CELL_SIDE * round(side / (1 - 2 * MARGIN_FRACTION) / CELL_SIDE) for side in screen_size)
        margin = MARGIN_FRACTION * np.array([width, height])
        screen_corners = get_image_corners((width, height) - 2 * margin) + margin
        return cls((width, height), level, Homography.from_point_pairs(screen_corners, estimate.corners))

    def render(self, frame: Frame, to_frame: Homography, flow: Float64Array | None = None) -> Thumbnail:
        """Rectify `frame`, given the map from this grid to it and the `Alignment.flow` that precedes that map."""
        pixels, cell_size = frame.picture.to_rgb8(), get_cell_size(self.size)
        from_cells = to_frame @ get_resize_map(cell_size, self.size)
        luma = _resample_level(frame.luma, self.level, to_frame, self.size, flow)
        luma = cv2.GaussianBlur(luma, (3, 3), _SMOOTHING_SIGMA)
        color = _resample_level(pixels, self.level + _CELL_LEVELS, from_cells, cell_size)
        is_valid = compute_coverage(from_cells, frame.picture.size, cell_size)
        return Thumbnail(luma, color, is_valid)


def get_cell_size(size: Size) -> Size:
    """Return the number of cells across and down a thumbnail of `size`."""
    return size[0] // CELL_SIDE, size[1] // CELL_SIDE


def get_screen_slices(shape: tuple[int, ...], inset: float = 0) -> tuple[slice, slice]:
    """Return the rows and columns of a thumbnail or cell mask that lie `inset` of its size inside the screen."""
    top, left = (round((MARGIN_FRACTION + inset) * side) for side in shape[:2])
    return slice(top, shape[0] - top), slice(left, shape[1] - left)


def average_thumbnails(thumbnails: Sequence[Thumbnail]) -> Thumbnail:
    """Return the mean of aligned thumbnails without their outliers, which has less noise and no passing speaker."""
    first = thumbnails[0]
    if len(thumbnails) == 1:
        return first
    cell_size = get_size(first.is_valid)
    preview_size = cell_size[0] // 2, cell_size[1] // 2
    previews = np.stack([cv2.resize(thumbnail.color, preview_size) for thumbnail in thumbnails]).astype(np.float32)
    is_valid = np.stack([cv2.resize(thumbnail.is_valid.view(np.uint8), preview_size) > 0 for thumbnail in thumbnails])
    is_valid[0] = True
    gains = compute_exposure_gains(previews)
    weights = compute_pixel_weights(previews * gains[:, None, None], is_valid)
    is_observed = cv2.resize(weights.sum(0), cell_size) > OUTLIER_WEIGHT / 2
    is_observed = erode_image(is_observed, round(_UNOBSERVED_PADDING * cell_size[0]))
    weights /= weights.sum(0)
    luma, color = np.zeros(first.luma.shape, np.float32), np.zeros(first.color.shape, np.float32)
    for thumbnail, weight, gain in zip(thumbnails, weights, gains, strict=True):
        luma += cv2.resize(weight * gain[1], first.size) * thumbnail.luma
        color += cv2.resize(weight[..., None] * gain, cell_size) * thumbnail.color
    return Thumbnail(cv2.convertScaleAbs(luma), cv2.convertScaleAbs(color), first.is_valid & is_observed)


def is_blank(thumbnail: Thumbnail) -> bool:
    """Whether the screen shows nothing but a smooth background."""
    detail = cv2.absdiff(thumbnail.luma, cv2.blur(thumbnail.luma, (15, 15)))
    is_valid = erode_image(thumbnail.is_valid, 2).repeat(CELL_SIDE, 0).repeat(CELL_SIDE, 1)
    slices = get_screen_slices(detail.shape, _BLANK_INSET)
    values = detail[slices][is_valid[slices]]
    if not values.size:
        return True
    # A textured slide has a high median too, so the noise term is capped.
    threshold = np.clip(
        _FOREGROUND_NOISE_RATIO * np.median(values[::7]), _MIN_FOREGROUND_CONTRAST, 4 * _MIN_FOREGROUND_CONTRAST
    )
    return bool(np.count_nonzero(values > threshold) < _MIN_FOREGROUND_PIXELS)


def _resample_level(
    image: Array, level: int, to_image: Homography, size: Size, flow: Float64Array | None = None
) -> Array:
    image, to_level = get_pyramid_level(image, level)
    return Alignment(to_level @ to_image, 1, flow).warp(image, size)
