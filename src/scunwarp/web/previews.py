"""8-bit JPEG previews, computed without a network."""

import cv2
import numpy as np

from scunwarp.estimation import Estimate
from scunwarp.images import Picture, encode_image
from scunwarp.images.conversion import Array, as_tensor_view, composite_on_white, to_uint8


def encode_thumbnail(picture: Picture, max_side: int) -> bytes:
    """Return `picture` as a JPEG whose longer side is at most `max_side` pixels."""
    scale = min(1, max_side / max(picture.size))
    size = [max(1, round(length * scale)) for length in picture.size]
    resized = cv2.resize(_to_opaque_uint8(picture), size, interpolation=cv2.INTER_AREA)
    return encode_image(Picture(as_tensor_view(resized), profile=picture.profile), ".jpg")


def unwarp_bicubic(picture: Picture, estimate: Estimate) -> Picture:
    """Return the screen of `estimate`, resampled by bicubic interpolation, as a baseline for comparison."""
    size = estimate.size
    grid = np.dstack(np.meshgrid(*(np.arange(side, dtype=np.float32) for side in size)))
    x, y = np.moveaxis(cv2.perspectiveTransform(grid, estimate.get_undistorted_map(size).matrix), 2, 0)
    x, y = estimate.lens.distort(x, y) if estimate.lens else (x, y)
    warped = cv2.remap(_to_opaque_uint8(picture), x.astype(np.float32), y.astype(np.float32), cv2.INTER_CUBIC)
    return Picture(as_tensor_view(warped), profile=picture.profile)


def _to_opaque_uint8(picture: Picture) -> Array:
    return composite_on_white(to_uint8(picture.to_array()))
