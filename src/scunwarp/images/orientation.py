"""Lossless rotations and flips."""

from dataclasses import replace

import cv2
import numpy as np

from scunwarp.errors import InputError
from scunwarp.images.conversion import as_tensor_view
from scunwarp.images.metadata import TRANSPOSING_ORIENTATIONS
from scunwarp.images.picture import Picture

_ORIENTATIONS_BY_DEGREES = {0: 1, 90: 6, 180: 3, 270: 8}
_FLIP_CODES_BY_ORIENTATION = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}  # for cv2.flip, after any transposition


def apply_orientation(picture: Picture, orientation: int) -> Picture:
    """Return a single-image `picture` as a viewer displays it under the EXIF `orientation`."""
    if orientation == 1:
        return picture
    array, dpi = picture.to_array(), picture.dpi
    _, _, channel_count = array.shape
    samples = array.view(np.uint16) if array.dtype == np.float16 else array  # OpenCV 4 has no float16 arrays
    if orientation in TRANSPOSING_ORIENTATIONS:
        samples = cv2.transpose(samples)
        dpi = dpi and (dpi[1], dpi[0])
    if orientation in _FLIP_CODES_BY_ORIENTATION:
        is_copy = orientation in TRANSPOSING_ORIENTATIONS
        samples = cv2.flip(samples, _FLIP_CODES_BY_ORIENTATION[orientation], dst=samples if is_copy else None)
    array = samples.view(array.dtype).reshape(*samples.shape[:2], channel_count)
    return replace(picture, pixels=as_tensor_view(array).to(picture.pixels), dpi=dpi)


def rotate_picture(picture: Picture, degrees_clockwise: int) -> Picture:
    """Rotate an image by a multiple of 90 degrees, without resampling.

    Args:
        picture: A single image.
        degrees_clockwise: The angle, a multiple of 90.

    Returns:
        The rotated image, with the same dtype and color profile.

    Raises:
        InputError: If `degrees_clockwise` is not a multiple of 90, or `picture` is a batch.
    """
    if degrees_clockwise % 360 not in _ORIENTATIONS_BY_DEGREES:
        raise InputError(f"`degrees_clockwise` must be a multiple of 90; got {degrees_clockwise}.")
    if len(picture.pixels) != 1:
        raise InputError(f"`picture` must hold one image; got a batch of {len(picture.pixels)}.")
    return apply_orientation(picture, _ORIENTATIONS_BY_DEGREES[degrees_clockwise % 360])
