"""WebP decoding: libwebp for still images, which Pillow refuses over 179 MP, and Pillow for animations."""

import io
import struct
from typing import IO

import imagecodecs
from PIL.WebPImagePlugin import WebPImageFile

from scunwarp.images.decoders.frame import Frame
from scunwarp.images.decoders.pillow import list_frames
from scunwarp.images.metadata import MAX_METADATA_BYTES, Metadata, parse_exif
from scunwarp.images.streams import read_range

_RIFF_HEADER_LENGTH = 12
_CHUNK_HEADER = struct.Struct("<4sI")
_PIXEL_CHUNK_TYPES = (b"VP8X", b"ANIM", b"ANMF", b"ALPH", b"VP8 ", b"VP8L")
_METADATA_CHUNK_TYPES = (b"ICCP", b"EXIF", b"XMP ")
_SIZE_FIELDS_END = 10  # within the payload of a VP8 or VP8L chunk
_SIDE_BITS = 14


def read_frames(stream: IO[bytes]) -> list[Frame]:
    """Return the image, or each frame of an animation."""
    file_size = stream.seek(0, io.SEEK_END)
    riff_end = _CHUNK_HEADER.size + int.from_bytes(read_range(stream, 4, 4), "little")
    pixel_ranges: list[tuple[int, int]] = []
    payloads: dict[bytes, bytes] = {}
    offset = _RIFF_HEADER_LENGTH
    while offset + _CHUNK_HEADER.size <= min(file_size, riff_end):
        chunk_type, length = _CHUNK_HEADER.unpack(read_range(stream, offset, _CHUNK_HEADER.size))
        chunk_length = _CHUNK_HEADER.size + length + length % 2
        if chunk_type in _PIXEL_CHUNK_TYPES:
            pixel_ranges.append((offset, min(chunk_length, file_size)))
            payloads.setdefault(chunk_type, stream.read(_SIZE_FIELDS_END))
        elif chunk_type in _METADATA_CHUNK_TYPES:
            payloads.setdefault(chunk_type, stream.read(min(length, MAX_METADATA_BYTES)))
        offset += chunk_length
    metadata = Metadata(parse_exif(payloads.get(b"EXIF"), payloads.get(b"XMP ")), icc_profile=payloads.get(b"ICCP"))

    def assemble_pixel_chunks() -> bytes:
        """Leave out the metadata chunks, because libwebp refuses a file in which one is truncated."""
        body = b"".join(read_range(stream, start, length) for start, length in pixel_ranges)
        return _CHUNK_HEADER.pack(b"RIFF", len(body) + 4) + b"WEBP" + body

    if b"ANIM" in payloads:
        return list_frames(WebPImageFile(io.BytesIO(assemble_pixel_chunks())), metadata)
    return [Frame(_parse_size(payloads), metadata, lambda: imagecodecs.webp_decode(assemble_pixel_chunks()))]


def _parse_size(payloads: dict[bytes, bytes]) -> tuple[int, int]:
    side_mask = 2**_SIDE_BITS - 1
    if b"VP8L" in payloads:
        (fields,) = struct.unpack_from("<xI", payloads[b"VP8L"])
        return (fields & side_mask) + 1, (fields >> _SIDE_BITS & side_mask) + 1
    width, height = struct.unpack_from("<6xHH", payloads.get(b"VP8 ", b""))
    return width & side_mask, height & side_mask
