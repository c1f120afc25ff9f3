"""Tone mapping of high-dynamic-range (PQ and HLG) pixels to sRGB. The constants are those of ITU-R BT.2100."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from scunwarp.images.color import (
    BT2020_PRIMARIES,
    CHROMATICITIES_BY_PRIMARIES,
    SRGB_CHROMATICITIES,
    Chromaticities,
    decode_srgb,
)
from scunwarp.images.metadata import HLG_TRANSFER, PQ_TRANSFER

_REFERENCE_WHITE_NITS = 203  # ITU-R BT.2408
_PQ_PEAK_NITS = 10_000
_PQ_M1, _PQ_M2 = 2610 / 16384, 2523 / 32
_PQ_C1, _PQ_C2, _PQ_C3 = 107 / 128, 2413 / 128, 2392 / 128
_HLG_PEAK_NITS = 1000
_HLG_SYSTEM_GAMMA = 1.2
_HLG_A, _HLG_B, _HLG_C = 0.17883277, 0.28466892, 0.55991073
_HLG_SQUARE_ROOT_SEGMENT_END = 0.5

_KNEE = 0.7  # linear light up to this fraction of reference white is never compressed
_LINEAR_LEVELS = 65_536
_STRIP_PIXELS = 250_000  # bounds the memory of the float32 intermediates


def tone_map_hdr(array: NDArray[Any], primaries: int, transfer: int) -> NDArray[Any]:
    """Convert HDR pixels to sRGB.

    Reference white becomes sRGB white. If the image has brighter highlights, the range above `_KNEE` is compressed so
    that they stay distinguishable.

    Args:
        array: H×W×C full-range uint8 or uint16. C is 1 (gray) or 3 (RGB), or one more with alpha, which is copied.
        primaries: The H.273 code of the color primaries. An unknown code counts as BT.2020.
        transfer: `PQ_TRANSFER` or `HLG_TRANSFER`.

    Returns:
        A new array of the same shape and dtype.
    """
    max_value = np.iinfo(array.dtype).max
    color_count = 3 if array.shape[2] >= 3 else 1
    signal = np.linspace(0, 1, max_value + 1)
    decoding_table = (_decode_pq(signal) if transfer == PQ_TRANSFER else _decode_hlg(signal)).astype(np.float32)
    encoded_levels = np.interp(np.linspace(0, 1, _LINEAR_LEVELS), decode_srgb(signal), signal)
    encoding_table = np.rint(encoded_levels * max_value).astype(array.dtype)

    chromaticities = CHROMATICITIES_BY_PRIMARIES.get(primaries, CHROMATICITIES_BY_PRIMARIES[BT2020_PRIMARIES])
    to_xyz = _compute_rgb_to_xyz(chromaticities)
    to_srgb = np.linalg.solve(_compute_rgb_to_xyz(SRGB_CHROMATICITIES), to_xyz)

    def compute_linear_srgb(samples: NDArray[Any]) -> NDArray[Any]:
        """Return H×W×3 linear light, with reference white at 1."""
        light = decoding_table[np.broadcast_to(samples, (*samples.shape[:2], 3))]
        if transfer == HLG_TRANSFER:  # from scene light to display light
            luminance = cv2.transform(light, to_xyz[1:2])[..., None]
            light *= luminance ** (_HLG_SYSTEM_GAMMA - 1) * (_HLG_PEAK_NITS / _REFERENCE_WHITE_NITS)
        return np.asarray(cv2.transform(light, to_srgb)).clip(min=0)

    output = array.copy()
    strip_height = max(1, _STRIP_PIXELS // array.shape[1])
    strips = [output[top : top + strip_height, :, :color_count] for top in range(0, len(array), strip_height)]
    peak = max(float(compute_linear_srgb(strip).max()) for strip in strips)
    for strip in strips:
        light = _compress_highlights(compute_linear_srgb(strip), peak)[..., :color_count]
        strip[...] = encoding_table[(light.clip(max=1) * (_LINEAR_LEVELS - 1) + 0.5).astype(np.uint16)]
    return output


def _decode_pq(signal: NDArray[Any]) -> NDArray[Any]:
    """Return display light, with reference white at 1."""
    power = signal ** (1 / _PQ_M2)
    light = ((power - _PQ_C1).clip(min=0) / (_PQ_C2 - _PQ_C3 * power)) ** (1 / _PQ_M1)
    return light * (_PQ_PEAK_NITS / _REFERENCE_WHITE_NITS)


def _decode_hlg(signal: NDArray[Any]) -> NDArray[Any]:
    """Return scene light in 0..1."""
    logarithmic_segment = (np.exp((signal - _HLG_C) / _HLG_A) + _HLG_B) / 12
    return np.where(signal <= _HLG_SQUARE_ROOT_SEGMENT_END, signal**2 / 3, logarithmic_segment)


def _compute_rgb_to_xyz(chromaticities: Chromaticities) -> NDArray[Any]:
    x, y = np.reshape(chromaticities, (4, 2)).T
    xyz = np.stack([x / y, np.ones(4), (1 - x - y) / y])
    return xyz[:, 1:] * np.linalg.solve(xyz[:, 1:], xyz[:, 0])


def _compress_highlights(light: NDArray[Any], peak: float) -> NDArray[Any]:
    """Map `_KNEE`..`peak` to `_KNEE`..1 with a Reinhard curve on the largest channel, which preserves hue."""
    if peak <= 1:
        return light
    brightness = np.maximum(np.maximum(light[..., :1], light[..., 1:2]), light[..., 2:]).clip(min=_KNEE)
    excess = brightness - _KNEE
    curvature = 1 / (1 - _KNEE) - 1 / (peak - _KNEE)
    return light * ((_KNEE + excess / (1 + curvature * excess)) / brightness)
