"""How much each aligned frame contributes: per pixel against occlusion, and per frame against blur."""

from collections.abc import Iterable

import cv2
import numpy as np

from scunwarp.fusion.filters import compute_local_range, dilate_image, erode_image, get_size
from scunwarp.geometry import Size
from scunwarp.images.conversion import Array

COLOR_CHANNELS = {1: 1, 2: 1, 3: 3, 4: 3}
_GAIN_OFFSET = 4.0  # 8-bit levels: keeps the ratio of two dark pixels near 1

# Deviations from the consensus in 8-bit levels. The tolerance follows the frames' local spread, so that moiré is
# averaged rather than rejected.
_MIN_TOLERANCE, _MAX_TOLERANCE = 8.0, 36.0
_TOLERANCE_PER_SPREAD = 4.0
_TOLERANCE_PER_CONTRAST = 0.2
_MIN_WEIGHT = 1e-6
OUTLIER_WEIGHT = 0.004  # a pixel with a smaller total weight is occluded, or next to an occluder, in every frame
_TIE_WEIGHT = 1e-5  # decides there
_MIN_OCCLUDER_FRACTION = 0.003  # of the area
_OCCLUDER_PADDING = 0.025  # of the width
_MIN_OCCLUDER_CONTRAST = 10.0
_OCCLUDER_BRIGHTNESS_RATIO = 0.08
_SILHOUETTE_RATIO = 1.3
_MIN_SILHOUETTE_FRACTION = 0.6  # of the boundary pixels of a region
_MIN_SILHOUETTE_VOTES = 3

_DETAIL_SIGMA = 1.5  # pixels
_EDGE_PERCENTILE, _FLAT_PERCENTILE = 92, 50
_SAMPLE_COUNT = 200_000
_BASELINE_ATTENUATION = 0.25  # of the detail in the sharpest frame, relative to the screen's
_LOW_BAND_ATTENUATION = 0.3
_TEMPERATURES = np.geomspace(0.003, 3, 25)


def compute_exposure_gains(previews: Array) -> Array:
    """Return N×C factors that bring each frame to the median exposure and white balance. Alpha gets 1."""
    samples = previews[:, ::3, ::3].reshape(len(previews), -1, previews.shape[3]) + _GAIN_OFFSET
    is_bright = samples[0].sum(1) >= np.median(samples[0].sum(1))
    exposures = np.median(samples[:, is_bright] / samples[0, is_bright], axis=1)
    gains = np.median(exposures, axis=0) / exposures
    gains[:, COLOR_CHANNELS[previews.shape[3]] :] = 1
    return np.asarray(gains, np.float32)


def compute_pixel_weights(previews: Array, is_valid: Array) -> Array:
    """Weight each pixel by its agreement with the other frames.

    Args:
        previews: N×h×w×C float32 in 0..255: the aligned frames at low resolution. The first wins ties.
        is_valid: N×h×w bool: the pixels that each frame covers. The first frame covers all.

    Returns:
        N×h×w float32 in 0..1, with a positive sum at each pixel.
    """
    previews = np.where(is_valid[..., None], previews, previews[0])
    # Smoothed, so that a sharp frame among blurred ones is not an outlier.
    previews = np.stack([np.atleast_3d(cv2.GaussianBlur(preview, (3, 3), 0)) for preview in previews])
    voters = previews if len(previews) % 2 else np.concatenate([previews, previews[:1]])
    consensus = np.sort(voters, axis=0)[len(voters) // 2]
    _remove_occluders(consensus, previews)
    deviations = np.stack([_compute_deviation(preview, consensus) for preview in previews])
    spread = cv2.blur(np.sort(deviations, axis=0)[(len(previews) - 1) // 2], (9, 9))
    tolerance = np.clip(_TOLERANCE_PER_SPREAD * spread, _MIN_TOLERANCE, _MAX_TOLERANCE)
    tolerance += _TOLERANCE_PER_CONTRAST * compute_local_range(_average_channels(consensus), 2)
    weights = np.clip(2 - deviations / tolerance, 0, 1) * is_valid
    feathered = np.stack([cv2.blur(erode_image(weight, 3), (3, 3)) for weight in weights])
    # Near its own occluder a frame is unreliable even where it agrees, because the consensus may hold remains of it.
    clearance = np.stack(
        [_compute_clearance((weight == 0) & mask) for weight, mask in zip(weights, is_valid, strict=True)]
    )
    return np.asarray(
        is_valid * ((feathered**2 + OUTLIER_WEIGHT) * clearance + _TIE_WEIGHT * weights + _MIN_WEIGHT**2), np.float32
    )


def compute_frame_weights(lumas: Iterable[Array], size: Size, pixel_weights: Array) -> tuple[Array, Array]:
    """Weight each frame's fine detail so that the expected error, blur plus noise, is least.

    Equally sharp frames are averaged. A frame that is much sharper than the rest is used alone, so the result is not
    worse than it.

    Args:
        lumas: The aligned frames, H×W float32 at a common exposure.
        size: Their (width, height).
        pixel_weights: From `compute_pixel_weights`. Only pixels with a high weight are measured.

    Returns:
        N positive weights for the detail, and N for the low frequencies, which exclude only strong blur.
    """
    stride = max(1, round((size[0] * size[1] / _SAMPLE_COUNT) ** 0.5))
    high_passes = (luma - cv2.GaussianBlur(luma, (0, 0), _DETAIL_SIGMA) for luma in lumas)
    details = np.stack([high_pass[::stride, ::stride].copy() for high_pass in high_passes])
    is_inlier = np.stack([cv2.resize(weights, get_size(details[0])).round() > 0 for weights in pixel_weights])
    mean_energy = ((details * is_inlier).sum(0) / np.maximum(is_inlier.sum(0), 1)).astype(np.float32) ** 2
    activity = cv2.blur(mean_energy, (5, 5))
    flat_level, edge_level = np.percentile(activity, [_FLAT_PERCENTILE, _EDGE_PERCENTILE])
    is_edge, is_flat = is_inlier & (activity >= edge_level), is_inlier & (activity <= flat_level)

    def compute_masked_mean(values: Array, mask: Array) -> Array:
        return np.asarray((values * mask).sum((1, 2)) / np.maximum(mask.sum((1, 2)), 1), np.float64)

    noise = compute_masked_mean(details**2, is_flat) + 1 / 12  # at least that of 8-bit quantisation
    signal = np.maximum(compute_masked_mean(details**2, is_edge) - noise, 0)
    amplitude = np.sqrt(signal / (compute_masked_mean(mean_energy, is_edge) + 1e-6))
    attenuation = 1 - amplitude / (amplitude.max() + 1e-6)
    candidates = np.exp(-attenuation / _TEMPERATURES[:, None]) / np.maximum(noise, np.median(noise)) + _MIN_WEIGHT
    candidates /= candidates.sum(1, keepdims=True)
    blur_error = (1 - _EDGE_PERCENTILE / 100) * signal.max() * (_BASELINE_ATTENUATION + candidates @ attenuation) ** 2
    low_band_weights = np.exp(-((attenuation / _LOW_BAND_ATTENUATION) ** 4)) + _MIN_WEIGHT
    detail_weights = candidates[np.argmin(blur_error + candidates**2 @ noise)]
    return detail_weights.astype(np.float32), low_band_weights.astype(np.float32)


def _average_channels(preview: Array) -> Array:
    """NumPy's `mean` over so short an axis is many times slower."""
    return cv2.transform(preview, np.full((1, preview.shape[2]), 1 / preview.shape[2]))


def _compute_deviation(preview: Array, consensus: Array) -> Array:
    return np.asarray(np.maximum.reduce(cv2.split(cv2.absdiff(preview, consensus))))


def _compute_clearance(is_outlier: Array) -> Array:
    """Return weights that are 0 on and around the large regions of `is_outlier`, and 1 elsewhere."""
    is_thick = dilate_image(erode_image(is_outlier, 1), 2)
    contours, _ = cv2.findContours(is_thick.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    clearance = np.ones(is_outlier.shape, np.float32)
    for contour in contours:
        if cv2.contourArea(contour) > _MIN_OCCLUDER_FRACTION * is_outlier.size:
            cv2.fillConvexPoly(clearance, cv2.convexHull(contour), 0)
    return cv2.blur(erode_image(clearance, round(_OCCLUDER_PADDING * max(clearance.shape))), (3, 3)) ** 2


def _remove_occluders(consensus: Array, previews: Array) -> None:
    """Replace the regions of `consensus` that are occluded in most frames by a frame in which they are not.

    Where two images differ, the occluded one has an edge along the boundary of the difference. Only disagreement
    that reaches the image's border counts, because an occluder enters from outside.
    """
    contrast = _MIN_OCCLUDER_CONTRAST + _OCCLUDER_BRIGHTNESS_RATIO * np.median(consensus[::5, ::5])
    disagrees = dilate_image(erode_image(_compute_deviation(previews.max(0), previews.min(0)) > contrast, 1), 3)
    _, labels = cv2.connectedComponents(disagrees.view(np.uint8))
    margin = max(labels.shape) // 25 + 1
    border_labels = np.unique(np.concatenate([labels[-margin:], labels[:, :margin], labels[:, -margin:]], axis=None))
    is_candidate = disagrees & np.isin(labels, border_labels)
    if not is_candidate.any():
        return
    for preview in previews:
        preview_gray = _average_channels(preview)
        preview_edges = _SILHOUETTE_RATIO * compute_local_range(preview_gray, 1) + contrast / 2
        # Each difference is evaluated whole, then split by sign: this frame's occluder may touch the consensus's.
        for sign in (0, 1, -1):
            consensus_gray = _average_channels(consensus)
            differs = is_candidate & (_compute_deviation(preview, consensus) > contrast)
            if not differs.any():
                break
            has_sign = sign * (preview_gray - consensus_gray) >= 0
            regions = dilate_image(erode_image(differs & has_sign, 1), 1)
            label_count, labels = cv2.connectedComponents(regions.view(np.uint8))
            labels = np.asarray(labels, np.int32)
            boundary = regions & dilate_image(~differs, 1)
            excess = compute_local_range(consensus_gray, 1) - preview_edges
            votes = (excess[boundary] > 0) - _MIN_SILHOUETTE_FRACTION
            is_occluded = np.bincount(labels[boundary], votes, label_count) > _MIN_SILHOUETTE_VOTES
            is_replaced = dilate_image(is_occluded[labels], 1) & (has_sign | ~differs)
            consensus[is_replaced] = preview[is_replaced]
