"""Pixel limits for inputs and outputs. Both are checked before any pixels are allocated."""

from scunwarp.errors import LimitError

MAX_INPUT_PIXELS = 300_000_000  # phone cameras reach 200 MP
MAX_OUTPUT_PIXELS = 300_000_000


def check_input_size(width: int, height: int) -> None:
    """Raise `LimitError` if an input of this size exceeds `MAX_INPUT_PIXELS`."""
    _check_pixel_count("The image is", width, height, MAX_INPUT_PIXELS, "Crop or downsample it first.")


def check_output_size(width: int, height: int) -> None:
    """Raise `LimitError` if an output of this size exceeds `MAX_OUTPUT_PIXELS`."""
    _check_pixel_count("The output would be", width, height, MAX_OUTPUT_PIXELS, "Use a smaller `size` or `scale`.")


def _check_pixel_count(subject: str, width: int, height: int, limit: int, remedy: str) -> None:
    if width * height > limit:
        raise LimitError(f"{subject} {width:.9g}×{height:.9g} pixels, over the limit of {limit // 10**6} MP. {remedy}")
