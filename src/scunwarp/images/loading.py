"""Conversion of any supported input to a validated `Picture`."""

import warnings
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from PIL import Image

from scunwarp._runtime.limits import check_input_size
from scunwarp.errors import ImageError
from scunwarp.images.conversion import Array, as_tensor_view
from scunwarp.images.decoders import Frame, read_frames, translate_decode_errors
from scunwarp.images.decoders.pillow import get_current_frame
from scunwarp.images.decoding import decode_frame
from scunwarp.images.picture import Picture
from scunwarp.images.streams import FileLike, open_stream

ImageLike = FileLike | Image.Image | Array | torch.Tensor | Picture

_SUPPORTED_DTYPES = ("uint8", "uint16", "bfloat16", "float16", "float32", "float64")
_MAX_CHANNEL_COUNT = 4
_MAX_OVERSHOOT = 0.5  # bicubic resizing leaves floats slightly outside 0..1; other value ranges exceed this margin


def load(image: ImageLike) -> Picture:
    """Read and validate an image. Arrays and tensors are not copied, and their dtype is kept.

    Args:
        image: A path, the bytes of a file, a binary file object, a Pillow image, an H×W or H×W×C array, a C×H×W or
            N×C×H×W tensor, or a `Picture`. Values are uint8, uint16, or floats in 0..1.

    Returns:
        The image as a viewer displays it. Its `kind` records the type of `image`.

    Raises:
        ImageError: If `image` is damaged, has several frames, or has an unsupported type, shape or value range.
        LimitError: If `image` has more than 300 megapixels.
        NotFoundError: If `image` is a path that does not exist.
        MissingExtraError: If `image` is a HEIC file and the `heic` extra is not installed.

    Examples:
        >>> import numpy as np
        >>> from scunwarp.images import load
        >>> load(np.zeros((90, 160, 3), np.uint8)).size
        (160, 90)
    """
    if isinstance(image, Picture):
        return replace(image, kind="picture")
    if isinstance(image, torch.Tensor):
        return _validate_values(_wrap_tensor(image))
    if isinstance(image, np.ndarray):
        return _validate_values(_wrap_array(image))
    if isinstance(image, Image.Image):
        if getattr(image, "is_animated", False) and image.tell() == 0 and image.format != "MPO":
            warnings.warn("`image` has several frames; only the current frame is used.", stacklevel=3)
        with translate_decode_errors():
            return _validate_values(decode_frame(get_current_frame(image), "pillow"))
    with open_stream(image) as stream:
        frames = read_frames(stream)
        if len(frames) > 1:
            raise ImageError(
                f"`image` must be a single image; got a file with {len(frames)} frames or pages. Iterate over "
                "scunwarp.images.load_frames(file), or use the command line, which processes all of them."
            )
        return _validate_values(decode_frame(frames[0], "pillow"))


def load_picture(image: ImageLike) -> Picture:
    """Like `load`, but the result does not record the type of `image`: `to_input_type` returns a `Picture`."""
    return replace(load(image), kind="picture")


def load_frames(file: FileLike) -> Iterator[Picture]:
    """Decode the frames of an animation or the pages of a TIFF, one at a time.

    Args:
        file: A path, the bytes of a file, or a binary file object.

    Yields:
        Each frame in order. A file with a single image yields one.

    Raises:
        ImageError: If `file` is damaged or not an image.
        LimitError: If a frame has more than 300 megapixels.
        NotFoundError: If `file` is a path that does not exist.
        MissingExtraError: If `file` is a HEIC file and the `heic` extra is not installed.

    Examples:
        >>> from scunwarp.images import load_frames
        >>> len(list(load_frames("photo.jpg")))
        1
    """
    with open_stream(file) as stream:
        yield from map(load_frame, read_frames(stream))


def load_frame(frame: Frame) -> Picture:
    """Decode and validate one of the frames that `read_frames` returned."""
    return _validate_values(decode_frame(frame, "picture"))


def _wrap_array(array: Array) -> Picture:
    if array.size == 0:
        raise ImageError(f"`image` must not be empty; got an array of shape {array.shape}.")
    if array.ndim not in (2, 3) or np.atleast_3d(array).shape[2] > _MAX_CHANNEL_COUNT:
        raise ImageError(f"`image` must have shape H×W, H×W×3 or H×W×4 (channels last); got {array.shape}.")
    _check_dtype(array.dtype.name)
    check_input_size(array.shape[1], array.shape[0])
    return Picture(as_tensor_view(np.asarray(array)), "HW" if array.ndim == 2 else "HWC")


def _wrap_tensor(tensor: torch.Tensor) -> Picture:
    shape = tuple(tensor.shape)
    if tensor.numel() == 0:
        raise ImageError(f"`image` must not be empty; got a tensor of shape {shape}.")
    if tensor.ndim not in (3, 4) or shape[-3] > _MAX_CHANNEL_COUNT:
        raise ImageError(f"`image` must have shape C×H×W or N×C×H×W, with 1 to 4 channels; got {shape}.")
    check_input_size(shape[-1], shape[-2])
    return Picture(tensor.detach()[None], "CHW") if tensor.ndim == 3 else Picture(tensor.detach(), "NCHW")


def _check_dtype(dtype_name: str) -> None:
    if dtype_name not in _SUPPORTED_DTYPES:
        raise ImageError(f"`image` must have dtype uint8, uint16, or float with values in 0..1; got {dtype_name}.")


def _validate_values(picture: Picture) -> Picture:
    _check_dtype(str(picture.pixels.dtype).removeprefix("torch."))
    if picture.pixels.is_floating_point():
        minimum, maximum = float(picture.pixels.amin()), float(picture.pixels.amax())
        if not np.isfinite([minimum, maximum]).all():
            raise ImageError("`image` must be finite; got NaN or infinity. Replace those values, as with nan_to_num.")
        if minimum < -_MAX_OVERSHOOT or maximum > 1 + _MAX_OVERSHOOT:
            raise ImageError(
                f"A floating-point `image` must have values in 0..1; got {minimum:g} to {maximum:g}. "
                "Rescale them: divide by 255 if they are 8-bit values."
            )
    return picture
