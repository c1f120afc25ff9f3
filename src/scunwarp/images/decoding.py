"""Conversion of a file's frame to a `Picture`: decode the pixels, then apply the metadata."""

import numpy as np

from scunwarp.images.color import read_profile_cicp, resolve_profile
from scunwarp.images.conversion import Array, as_tensor_view
from scunwarp.images.decoders import Frame, translate_decode_errors
from scunwarp.images.hdr import tone_map_hdr
from scunwarp.images.metadata import HDR_TRANSFERS, Metadata
from scunwarp.images.orientation import apply_orientation
from scunwarp.images.picture import Kind, Picture

_NARROW_RANGE_BLACK, _NARROW_RANGE_WHITE = 16, 235  # at 8 bits


@translate_decode_errors()
def decode_frame(frame: Frame, kind: Kind) -> Picture:
    """Decode `frame` as a viewer displays it: upright, in standard dynamic range, with a matching ICC profile."""
    metadata = frame.metadata
    array, profile = _resolve_color(np.atleast_3d(frame.decode()), metadata)
    focal_length = metadata.compute_focal_length(array.shape[1], array.shape[0])
    picture = Picture(as_tensor_view(array), kind, profile, focal_length, metadata.get_dpi())
    return apply_orientation(picture, metadata.orientation)


def _resolve_color(array: Array, metadata: Metadata) -> tuple[Array, bytes | None]:
    """Return full-range, standard-dynamic-range pixels and their ICC profile."""
    color_count = 3 if array.shape[2] >= 3 else 1
    if array.dtype.kind == "u":
        if metadata.cicp and not metadata.cicp.is_full_range:
            array = _expand_narrow_range(array, color_count)
        for cicp in (metadata.cicp, read_profile_cicp(metadata.icc_profile or b"")):
            if cicp and cicp.transfer in HDR_TRANSFERS:
                return tone_map_hdr(array, cicp.primaries, cicp.transfer), None
    return array, resolve_profile(metadata, is_gray=color_count == 1)


def _expand_narrow_range(array: Array, color_count: int) -> Array:
    max_value = np.iinfo(array.dtype).max
    limits = np.array([_NARROW_RANGE_BLACK, _NARROW_RANGE_WHITE]) * (max_value + 1) // 256
    table = np.rint(np.interp(np.arange(max_value + 1), limits, [0, max_value])).astype(array.dtype)
    return np.dstack([table[array[..., :color_count]], array[..., color_count:]])
