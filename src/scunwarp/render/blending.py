"""The blend between STEN and the bicubic filter, which depends on the map alone."""

from torch import Tensor

# Each range is (value at which STEN's weight is 0, value at which it is 1), in source pixels per output pixel.
# STEN fades in from an enlargement of 1.01 to one of 1.2, so that the identity is exact.
MEAN_STRETCH_RANGE = 0.99, 0.83
# STEN does not antialias, so it fades out where either axis is downsampled.
MAX_STRETCH_RANGE = 1.35, 1.1


def compute_blend_weight(mean_stretch: Tensor, max_stretch: Tensor) -> Tensor:
    """Return STEN's weight in 0..1; the bicubic filter has the remainder.

    Args:
        mean_stretch: The square root of an output pixel's area in the source.
        max_stretch: The larger of its extents along the source's x and y axes.
    """
    return _compute_ramp(mean_stretch, *MEAN_STRETCH_RANGE) * _compute_ramp(max_stretch, *MAX_STRETCH_RANGE)


def _compute_ramp(values: Tensor, zero_at: float, one_at: float) -> Tensor:
    return ((values - zero_at) / (one_at - zero_at)).clamp(0, 1)
