"""BMP decoding."""

import struct
from dataclasses import replace
from typing import IO

from PIL.BmpImagePlugin import BmpImageFile

from scunwarp.images.decoders.frame import Frame
from scunwarp.images.decoders.pillow import list_frames, read_metadata
from scunwarp.images.metadata import MAX_METADATA_BYTES
from scunwarp.images.streams import read_range

_INFO_HEADER_OFFSET = 14
_V5_HEADER = struct.Struct("<I52x4s52xII4x")  # header length, color space type, profile offset, profile length
_EMBEDDED_PROFILE = b"DEBM"


def read_frames(stream: IO[bytes]) -> list[Frame]:
    """Return the bitmap, with the embedded ICC profile that Pillow ignores."""
    image = BmpImageFile(stream)
    header = read_range(stream, _INFO_HEADER_OFFSET, _V5_HEADER.size).ljust(_V5_HEADER.size)
    header_length, color_space, profile_offset, profile_length = _V5_HEADER.unpack(header)
    profile = None
    if header_length == _V5_HEADER.size and color_space == _EMBEDDED_PROFILE:
        profile = read_range(stream, _INFO_HEADER_OFFSET + profile_offset, min(profile_length, MAX_METADATA_BYTES))
    return list_frames(image, replace(read_metadata(image), icc_profile=profile))
