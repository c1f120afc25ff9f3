"""Source pixels in their stored dtype, converted to float one region at a time to bound memory."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from scunwarp.geometry import Box, Float64Array, Size
from scunwarp.images.conversion import get_dtype_max

STRIP_PIXELS = 2**21  # maximum number of pixels converted to float at once
BATCH_NDIM = 4


@dataclass(frozen=True)
class SourceImage:
    """An image, or a batch of images of one size.

    Attributes:
        pixels: C×H×W or N×C×H×W: gray or RGB, optionally followed by alpha.
        premultiplied: Whether the color channels are already multiplied by alpha.
    """

    pixels: Tensor
    premultiplied: bool = False

    @property
    def box(self) -> Box:
        return Box(0, 0, self.pixels.shape[-1], self.pixels.shape[-2])

    @property
    def channel_count(self) -> int:
        return self.pixels.shape[-3]

    @property
    def has_alpha(self) -> bool:
        return self.channel_count in (2, 4)

    def to_batch(self) -> "SourceImage":
        """Return a view with N×C×H×W pixels."""
        return replace(self, pixels=add_batch_axis(self.pixels))

    def read(self, box: Box, device: torch.device) -> Tensor:
        """Return `box` as float32 in 0..1 with premultiplied alpha. Outside the image, its border is replicated.

        `box` must overlap the image.
        """
        inner = box.intersect(self.box)
        rows, columns = inner.slices
        region = copy_to_device(self.pixels[..., rows, columns], device).float() / get_dtype_max(self.pixels.dtype)
        if self.has_alpha and not self.premultiplied:
            color, alpha = region.split([self.channel_count - 1, 1], -3)
            region = torch.cat([color * alpha, alpha], -3)
        padding = inner.left - box.left, box.right - inner.right, inner.top - box.top, box.bottom - inner.bottom
        return F.pad(region, padding, "replicate") if any(padding) else region

    def read_rgb(self, box: Box, device: torch.device) -> Tensor:
        """Return the color channels of `read`, with gray expanded to three channels."""
        color = self.read(box, device).narrow(-3, 0, self.channel_count - self.has_alpha)
        return color.expand(*color.shape[:-3], 3, -1, -1)

    def crop_and_resize(self, box: Box, factors: Float64Array) -> tuple["SourceImage", Float64Array, Float64Array]:
        """Crop to `box` and downsample by the (x, y) `factors`.

        Returns:
            The result, and the scale and shift that map a point of this image into it.
        """
        box = box.intersect(self.box)
        if min(box.size) < 1:
            box = self.box
        rows, columns = box.slices
        width, height = np.ceil(box.size * np.minimum(factors, 1)).astype(int).tolist()
        scale = np.divide((width, height), box.size)
        result = replace(self, pixels=self.pixels[..., rows, columns]).downsample((width, height))
        return result, scale, (0.5 - np.array(box[:2])) * scale - 0.5

    def downsample(self, size: Size) -> "SourceImage":
        """Resize to `size` with an antialiasing bicubic filter."""
        width, height = self.box.size
        if size == (width, height):
            return self
        if self.pixels.dtype == torch.uint8 and self.pixels.is_cpu and not self.has_alpha:
            return SourceImage(_resize_pixels(self.pixels, size))  # torch's 8-bit kernels are ten times faster
        device, row_count = get_filter_device(self.pixels.device), max(1, STRIP_PIXELS // width)
        strips = (self.read(Box(0, y, width, min(y + row_count, height)), device) for y in range(0, height, row_count))
        narrow = torch.cat([_resize_pixels(strip, (size[0], strip.shape[-2])) for strip in strips], -2)
        return SourceImage(_resize_pixels(narrow, size), premultiplied=True)


def add_batch_axis(pixels: Tensor) -> Tensor:
    """Return C×H×W or N×C×H×W `pixels` as an N×C×H×W view."""
    return pixels if pixels.ndim == BATCH_NDIM else pixels[None]


def copy_to_device(tensor: Tensor, device: torch.device) -> Tensor:
    """Copy `tensor` to `device`, without synchronizing if that is a CUDA device."""
    return tensor.to(device, non_blocking=device.type == "cuda")


def get_filter_device(device: torch.device) -> torch.device:
    """Return the device for bicubic filtering: MPS lacks its operators in some versions of torch."""
    return torch.device("cpu") if device.type == "mps" else device


def _resize_pixels(pixels: Tensor, size: Size) -> Tensor:
    resized = F.interpolate(add_batch_axis(pixels), size[::-1], mode="bicubic", antialias=True)
    return resized if pixels.ndim == BATCH_NDIM else resized[0]
