"""Fusion of several frames of one screen on the pixel grid of the first."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from scunwarp.fusion.filters import compute_coverage, dilate_image, get_resize_map, get_size, to_luma
from scunwarp.fusion.registration import MIN_CORRELATION, Template
from scunwarp.fusion.weighting import (
    COLOR_CHANNELS,
    compute_exposure_gains,
    compute_frame_weights,
    compute_pixel_weights,
)
from scunwarp.geometry import Box, Float64Array, Homography, Size
from scunwarp.images.conversion import Array, as_tensor_view, get_dtype_max
from scunwarp.images.picture import Picture

_MARGIN_FRACTION = 0.02  # of the screen's size: fused around it, so that a later correction of the outline is covered
_BORDER_RADIUS = 6  # pixels outside the outline that are aligned too, so that the screen's edge is included
_MIN_SIDE = 16
_PREVIEW_SIDE = 400
_MIN_PREVIEW_STRIDE = 3
_LOW_BAND_SIGMA = 1.5  # preview pixels


@dataclass(frozen=True)
class FusionResult:
    """The first picture with the fused screen in it, and the indices of the pictures that could not be registered."""

    picture: Picture
    rejected_indices: list[int]


def fuse_pictures(pictures: Sequence[Picture], motions: Sequence[Homography], outline: Float64Array) -> FusionResult:
    """Register pictures of one screen and fuse them, which removes noise, moiré and occluders.

    Args:
        pictures: Single images. The first defines the result's pixel grid, type and metadata.
        motions: For each, an approximate map from the first picture to it.
        outline: N×2 points around the screen in the first picture. The rest of that picture is kept as it is.
    """
    base, arrays = pictures[0], _convert_to_common_layout(pictures)
    margin = round(_MARGIN_FRACTION * np.ptp(outline, axis=0).max()) + _BORDER_RADIUS
    box = Box.from_points(outline).expand(margin).intersect(Box(0, 0, *base.size))
    if len(pictures) == 1 or min(box.size) < _MIN_SIDE:
        return FusionResult(base, [])
    crop = arrays[0][box.slices]
    mask = cv2.fillPoly(np.zeros(crop.shape[:2], np.uint8), [(outline - box[:2]).round().astype(np.int32)], 1) > 0
    template = Template(to_luma(crop), dilate_image(mask, _BORDER_RADIUS))
    from_crop = Homography([[1, 0, box.left], [0, 1, box.top]])
    stride = max(_MIN_PREVIEW_STRIDE, max(box.size) / _PREVIEW_SIDE)
    preview_size = round(box.size[0] / stride), round(box.size[1] / stride)
    from_preview = get_resize_map(preview_size, box.size)

    frames, coverages, rejected_indices = [crop], [np.ones(preview_size[::-1], bool)], []
    for index, (array, motion) in enumerate(zip(arrays[1:], motions[1:], strict=True), 1):
        if np.array_equal(array, arrays[0]):  # a copy adds no information
            continue
        alignment = template.align(to_luma(array), motion @ from_crop, with_flow=True)
        if alignment.correlation < MIN_CORRELATION:
            rejected_indices.append(index)
            continue
        frames.append(alignment.warp(array, box.size).reshape(crop.shape))
        coverages.append(compute_coverage(alignment.homography @ from_preview, get_size(array), preview_size))
    if len(frames) == 1:
        return FusionResult(base, rejected_indices)
    fused = arrays[0].copy()
    fused[box.slices] = _merge_frames(frames, np.stack(coverages))
    pixels = as_tensor_view(fused).to(base.pixels.device, base.pixels.dtype)
    return FusionResult(replace(base, pixels=pixels), rejected_indices)


def _convert_to_common_layout(pictures: Sequence[Picture]) -> list[Array]:
    """Return H×W×C arrays with the first picture's channels and value range, in a dtype that OpenCV warps."""
    arrays = [picture.to_array() for picture in pictures]
    dtype = np.float32 if arrays[0].dtype.kind == "f" else arrays[0].dtype
    channel_count, maximum = arrays[0].shape[2], get_dtype_max(pictures[0].pixels.dtype)
    for index, picture in enumerate(pictures):
        if arrays[index].shape[2] != channel_count or get_dtype_max(picture.pixels.dtype) != maximum:
            rgb = picture.to_rgb8()
            color = to_luma(rgb) if COLOR_CHANNELS[channel_count] == 1 else rgb
            arrays[index] = np.dstack([color, np.full_like(rgb[..., 0], 255)])[..., :channel_count] * (maximum / 255)
    return [array.astype(dtype, copy=False) for array in arrays]


def _merge_frames(frames: list[Array], coverages: Array) -> Array:
    """Average aligned H×W×C frames: low frequencies over all unoccluded frames, detail over the sharp ones."""
    size, preview_size = get_size(frames[0]), get_size(coverages[0])
    maximum = 1 if frames[0].dtype.kind == "f" else np.iinfo(frames[0].dtype).max
    previews = np.stack([_resize_channels(frame, preview_size, cv2.INTER_AREA) for frame in frames]).astype(np.float32)
    previews *= 255 / maximum
    gains = compute_exposure_gains(previews)
    previews *= gains[:, None, None]
    pixel_weights = compute_pixel_weights(previews, coverages)
    lumas = (to_luma(frame) * gain[0] for frame, gain in zip(frames, gains, strict=True))
    frame_weights = np.stack(compute_frame_weights(lumas, size, pixel_weights))[..., None, None]
    # Squared, so that an occluded sharp frame does not outweigh an unoccluded blurred one.
    band_weights = frame_weights * pixel_weights.astype(np.float64) ** 2
    detail_weights, low_band_weights = (band_weights / band_weights.sum(1, keepdims=True)).astype(np.float32)

    low_band = ((low_band_weights - detail_weights)[..., None] * previews).sum(0) * (maximum / 255)
    result = _resize_channels(cv2.GaussianBlur(low_band, (0, 0), _LOW_BAND_SIGMA), size, cv2.INTER_LINEAR)
    for frame, weights, gain in zip(frames, detail_weights, gains, strict=True):
        result += _resize_channels(weights[..., None] * gain, size, cv2.INTER_LINEAR) * frame
    return (result if maximum == 1 else result.round()).clip(0, maximum).astype(frames[0].dtype)


def _resize_channels(image: Array, size: Size, interpolation: int) -> Array:
    """Resize like `cv2.resize`, but keep a single channel's axis."""
    return np.atleast_3d(cv2.resize(image, size, interpolation=interpolation))
