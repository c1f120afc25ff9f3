"""Allocating output tensors, and writing colors to them."""

import torch
from torch import Tensor

from scunwarp.geometry import Size
from scunwarp.images import Picture
from scunwarp.images.conversion import get_dtype_max


def allocate_output(picture: Picture, size: Size) -> Tensor:
    """Return an uninitialized channels-last N×C×H×W tensor with the dtype and device of `picture`."""
    count, channel_count = picture.pixels.shape[:2]
    return picture.pixels.new_empty(count, size[1], size[0], channel_count).permute(0, 3, 1, 2)


def store_colors(colors: Tensor, output: Tensor) -> None:
    """Clamp float `colors` to 0..1, and write them to `output` of the same shape in its dtype's range."""
    colors = colors.clamp(0, 1)
    if not output.is_floating_point():
        colors = colors.mul_(get_dtype_max(output.dtype)).round_()
        if not colors.is_cpu and output.dtype == torch.uint8:
            colors = colors.to(output.dtype)  # a quarter of the bytes to transfer
    output.copy_(colors)
