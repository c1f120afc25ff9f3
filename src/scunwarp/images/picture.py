"""The image type that the rest of the library uses."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any, Literal

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from scunwarp.images.conversion import Array, composite_on_white, to_uint8
from scunwarp.images.metadata import Dpi, compute_dpi

Kind = Literal["picture", "pillow", "HW", "HWC", "CHW", "NCHW"]


@dataclass(frozen=True, eq=False)
class Picture:
    """Upright pixels with their metadata. Unlike a Pillow image, it can hold 16-bit color.

    Attributes:
        pixels: N×C×H×W in the stored dtype: uint8, uint16, or float in 0..1. C is 1 (gray), 2 (gray and alpha),
            3 (RGB) or 4 (RGBA), with straight alpha. It may share memory with the input, so it must not be modified.
        kind: The type that `to_input_type` returns: a `Picture`, a Pillow image, or an array or tensor of that layout.
        profile: The ICC color profile, or None for sRGB.
        focal: The camera's focal length in pixels, from EXIF. Results do not inherit it.
        dpi: The (x, y) resolution in pixels per inch. Unequal values mean non-square pixels.
    """

    pixels: torch.Tensor
    kind: Kind = "picture"
    profile: bytes | None = None
    focal: float | None = None
    dpi: Dpi | None = None

    @property
    def size(self) -> tuple[int, int]:
        """The (width, height) in pixels."""
        return self.pixels.shape[3], self.pixels.shape[2]

    def to_input_type(self, pixels: torch.Tensor, *, is_resized: bool = False) -> Any:
        """Wrap a result that was computed from this picture in the type that `kind` names.

        Args:
            pixels: N×C×H×W, in this picture's dtype.
            is_resized: Whether `pixels` is this whole picture at another size. If so, the resolution is scaled so
                that the physical size stays the same. Otherwise the resolution is kept.

        Returns:
            A `Picture` or Pillow image with this picture's color profile, or an array or tensor.
        """
        result = replace(self, pixels=pixels, focal=None)
        if is_resized:
            result = replace(result, dpi=self._scale_dpi(result.size))
        if self.kind == "picture":
            return result
        if self.kind == "pillow":
            return result.to_pillow()
        if self.kind in ("HW", "HWC"):
            array = result.to_array()
            return array[..., 0] if self.kind == "HW" else array
        pixels = pixels.to(self.pixels.device).contiguous()
        return pixels[0] if self.kind == "CHW" else pixels

    def to_array(self, index: int = 0) -> Array:
        """Convert one image to a NumPy array, copying only if necessary.

        Args:
            index: The image's index in the batch.

        Returns:
            A contiguous H×W×C array of the stored dtype; float32 for bfloat16.

        Examples:
            >>> from scunwarp.images import load
            >>> load("slide.png").to_array().shape
            (720, 1280, 3)
        """
        pixels = self.pixels[index].permute(1, 2, 0).cpu()
        return np.ascontiguousarray((pixels.float() if pixels.dtype == torch.bfloat16 else pixels).numpy())

    def to_rgb8(self, index: int = 0) -> NDArray[np.uint8]:
        """Return the image at `index` as H×W×3 uint8, composited on white, copying only if necessary."""
        array = composite_on_white(to_uint8(self.to_array(index)))
        return np.asarray(cv2.cvtColor(array, cv2.COLOR_GRAY2RGB)) if array.shape[2] == 1 else array

    def to_pillow(self) -> Image.Image:
        """Convert the first image of the batch to a Pillow image.

        Returns:
            An image with this picture's profile and resolution. Only gray without alpha keeps more than 8 bits.

        Examples:
            >>> from scunwarp.images import load
            >>> load("slide.png").to_pillow().mode
            'RGB'
        """
        array = self.to_array()
        if array.shape[2] == 1:
            image = Image.fromarray(array[..., 0].astype(np.float32) if array.dtype.kind == "f" else array[..., 0])
        else:
            image = Image.fromarray(to_uint8(array))
        metadata = {key: value for key, value in (("icc_profile", self.profile), ("dpi", self.dpi)) if value}
        image.info.update(metadata.items())
        image.encoderinfo = metadata  # most of Pillow's writers ignore `info`
        return image

    def _scale_dpi(self, size: tuple[int, int]) -> Dpi | None:
        if self.dpi is None:
            return None
        x_scale, y_scale = size[0] / self.size[0], size[1] / self.size[1]
        if self.dpi[0] == self.dpi[1]:  # square pixels stay square, or a viewer would undo a requested stretch
            x_scale = y_scale = math.sqrt(x_scale * y_scale)
        return compute_dpi(self.dpi[0] * x_scale, self.dpi[1] * y_scale, unit_in_inches=1)
