"""Conversion of pixel data between arrays, tensors and dtypes."""

from types import SimpleNamespace
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

Array = NDArray[Any]


def as_tensor_view(array: Array) -> torch.Tensor:
    """Return an H×W or H×W×C array as a 1×C×H×W tensor, which shares its memory if torch supports the layout."""
    if not (array.dtype.isnative and all(stride >= 0 and stride % array.itemsize == 0 for stride in array.strides)):
        array = np.array(array, array.dtype.newbyteorder("="), order="C")
    if not array.flags.writeable:
        # torch warns about read-only arrays. Nothing writes to input pixels, and the alternatives are a copy of the
        # image or a process-wide warning filter, so clear the flag on a view.
        interface = {**array.__array_interface__, "data": (array.ctypes.data, False)}
        array = np.asarray(SimpleNamespace(__array_interface__=interface, owner=array))
    return torch.from_numpy(array.reshape(*array.shape[:2], -1))[None].permute(0, 3, 1, 2)


def to_uint8(array: Array) -> Array:
    """Round an H×W×C array of uint8, uint16 or floats in 0..1 to 8 bits."""
    if array.dtype == np.uint8:
        return array
    if array.dtype == np.uint16:
        return cv2.convertScaleAbs(array, alpha=1 / 257).reshape(array.shape)
    return cv2.convertScaleAbs(np.maximum(array, 0, dtype=np.float32), alpha=255).reshape(array.shape)


def to_uint16(array: Array) -> Array:
    """Round an array of uint16 or floats in 0..1 to 16 bits."""
    if array.dtype == np.uint16:
        return array
    return np.rint(array.astype(np.float32).clip(0, 1) * 65535).astype(np.uint16)


def composite_on_white(array: Array) -> Array:
    """Composite an H×W×C uint8 array on a white background, which removes its alpha channel if it has one."""
    if array.shape[2] in (1, 3):
        return array
    *color_channels, alpha = cv2.split(array)
    return 255 - np.dstack([cv2.multiply(255 - channel, alpha, scale=1 / 255) for channel in color_channels])


def get_dtype_max(dtype: torch.dtype) -> int:
    """Return the value of white: 1 for a floating-point `dtype`, and otherwise its maximum."""
    return 1 if dtype.is_floating_point else torch.iinfo(dtype).max
