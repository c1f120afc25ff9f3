"""Normalization of decoded samples to full-range, straight-alpha gray or RGB."""

import numpy as np
from PIL import Image

from scunwarp.images.color import convert_to_srgb
from scunwarp.images.decoders.frame import Samples


def expand_bit_depth(samples: Samples, bit_depth: int) -> Samples:
    """Scale unsigned `bit_depth`-bit samples to the full range of uint8 (up to 8 bits) or of uint16."""
    dtype = np.dtype(np.uint8 if bit_depth <= 8 else np.uint16)
    target_depth = 8 * dtype.itemsize
    if bit_depth == target_depth:
        return samples
    if bit_depth > target_depth:
        return (samples >> (bit_depth - target_depth)).astype(dtype)
    # Repeating the bit pattern maps 0 to 0 and the maximum to the maximum.
    expanded = samples.astype(dtype)
    expanded <<= target_depth - bit_depth
    while bit_depth < target_depth:
        expanded |= expanded >> bit_depth
        bit_depth *= 2
    return expanded


def unpremultiply_alpha(samples: Samples) -> Samples:
    """Convert H×W×C samples whose last channel is premultiplied alpha to straight alpha."""
    max_value, rounding_offset = (1, 0.0) if samples.dtype.kind == "f" else (np.iinfo(samples.dtype).max, 0.5)
    alpha = samples[..., -1].astype(np.float32)
    gain = np.divide(max_value, alpha, out=np.zeros_like(alpha), where=alpha > 0)
    straight = samples.copy()
    for channel in range(samples.shape[2] - 1):
        straight[..., channel] = np.minimum(samples[..., channel] * gain + rounding_offset, max_value)
    return straight


def convert_to_srgb_samples(samples: Samples, mode: str, profile: bytes | None) -> Samples:
    """Convert H×W×C uint8 or uint16 samples in the Pillow `mode` "CMYK", "LAB" or "YCbCr" to 8-bit sRGB."""
    high_bytes = np.ascontiguousarray(samples >> 8 * (samples.itemsize - 1), np.uint8)
    image = Image.frombytes(mode, (samples.shape[1], samples.shape[0]), high_bytes)
    return np.asarray(convert_to_srgb(image, profile))
