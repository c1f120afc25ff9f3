"""PNG decoding: libpng for still images, and Pillow for animations.

Both receive only the chunks that define the pixels, because they fail on damaged or large metadata chunks.
"""

import io
import re
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, NamedTuple

import imagecodecs
from PIL.PngImagePlugin import PngImageFile

from scunwarp.images.color import BT2020_PRIMARIES
from scunwarp.images.decoders.frame import Frame
from scunwarp.images.decoders.pillow import list_frames
from scunwarp.images.formats import MAX_SIDE_LENGTHS, PNG_SIGNATURE
from scunwarp.images.metadata import (
    INCHES_PER_METER,
    MAX_METADATA_BYTES,
    PQ_TRANSFER,
    Cicp,
    Metadata,
    compute_dpi,
    parse_exif,
)
from scunwarp.images.streams import read_range

_END_CHUNK = b"\0\0\0\0IEND\xae\x42\x60\x82"
_CHUNK_HEADER = struct.Struct(">I4s")
_CHUNK_OVERHEAD = 12  # length, type and CRC
_PIXEL_CHUNK_TYPES = (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"acTL", b"fcTL", b"fdAT")
_TEXT_CHUNK_TYPES = (b"tEXt", b"zTXt", b"iTXt")
_METADATA_CHUNK_TYPES = (b"cHRM", b"cICP", b"eXIf", b"gAMA", b"iCCP", b"pHYs", b"sRGB", *_TEXT_CHUNK_TYPES)
_KNOWN_CHUNK_PATTERN = re.compile(b"|".join((*_PIXEL_CHUNK_TYPES, *_METADATA_CHUNK_TYPES)))
_SEARCH_BLOCK_BYTES = 16_384
_FIXED_POINT_SCALE = 100_000
_XMP_KEYWORD = b"XML:com.adobe.xmp"
_EXIF_KEYWORDS = (b"Raw profile type exif", b"Raw profile type APP1")  # ImageMagick's and GIMP's hexadecimal EXIF
_PQ_PROFILE_NAME = b"ITUR_2100_PQ_FULL"  # declared HDR before the cICP chunk existed


class _Chunk(NamedTuple):
    type: bytes
    offset: int
    length: int


def read_frames(stream: IO[bytes]) -> list[Frame]:
    """Return the image, or each frame of an animation."""
    chunks = list(_iter_chunks(stream))
    metadata = _parse_metadata(_read_metadata_payloads(stream, chunks))
    width, height = struct.unpack(">II", read_range(stream, len(PNG_SIGNATURE) + _CHUNK_HEADER.size, 8))

    def assemble_pixel_chunks() -> bytes:
        pixel_chunks = (chunk for chunk in chunks if chunk.type in _PIXEL_CHUNK_TYPES)
        parts = (read_range(stream, chunk.offset, chunk.length + _CHUNK_OVERHEAD) for chunk in pixel_chunks)
        return b"".join([PNG_SIGNATURE, *parts, _END_CHUNK])

    if any(chunk.type == b"acTL" for chunk in chunks) or max(width, height) > MAX_SIDE_LENGTHS["PNG"]:
        return list_frames(PngImageFile(io.BytesIO(assemble_pixel_chunks())), metadata)
    return [Frame((width, height), metadata, lambda: imagecodecs.png_decode(assemble_pixel_chunks()))]


def _iter_chunks(stream: IO[bytes]) -> Iterator[_Chunk]:
    """Yield the pixel chunks, whose CRC the decoder checks, and the intact ones among the others."""
    file_size = stream.seek(0, io.SEEK_END)
    offset = len(PNG_SIGNATURE)
    while offset + _CHUNK_OVERHEAD <= file_size:
        length, chunk_type = _CHUNK_HEADER.unpack(read_range(stream, offset, _CHUNK_HEADER.size))
        next_offset = offset + length + _CHUNK_OVERHEAD
        if chunk_type == b"IEND":
            return
        if chunk_type in _PIXEL_CHUNK_TYPES:
            if next_offset > file_size:
                raise EOFError(f"the {chunk_type.decode()} chunk is incomplete")
            yield _Chunk(chunk_type, offset, length)
        elif next_offset > file_size or not read_range(stream, next_offset + 4, 4).isalpha():
            next_offset = _find_next_chunk(stream, offset)  # the length field is damaged
        else:
            yield _Chunk(chunk_type, offset, length)
        offset = next_offset


def _find_next_chunk(stream: IO[bytes], offset: int) -> int:
    """Return the offset of the first chunk of a known type after the one at `offset`, or the end of the file."""
    offset += _CHUNK_HEADER.size
    while len(block := read_range(stream, offset, _SEARCH_BLOCK_BYTES)) > _CHUNK_HEADER.size:
        if match := _KNOWN_CHUNK_PATTERN.search(block):
            return offset + match.start() - 4
        offset += len(block) - 4  # a chunk type may span two blocks
    return offset + len(block)


def _read_metadata_payloads(stream: IO[bytes], chunks: list[_Chunk]) -> dict[bytes, bytes]:
    """Return the payloads with a correct CRC by chunk type, and those of text chunks, decompressed, by keyword."""
    payloads: dict[bytes, bytes] = {}
    for chunk in chunks:
        if chunk.type not in _METADATA_CHUNK_TYPES or chunk.length > MAX_METADATA_BYTES:
            continue
        payload = read_range(stream, chunk.offset + _CHUNK_HEADER.size, chunk.length)
        if zlib.crc32(payload, zlib.crc32(chunk.type)) != int.from_bytes(stream.read(4), "big"):
            continue
        if chunk.type not in _TEXT_CHUNK_TYPES:
            payloads.setdefault(chunk.type, payload)
            continue
        keyword, _, text = payload.partition(b"\0")
        if keyword in (_XMP_KEYWORD, *_EXIF_KEYWORDS) and keyword not in payloads:
            if chunk.type == b"iTXt":  # compression flag and method, language, translated keyword, text
                is_compressed, text = text.startswith(b"\1"), text[2:].split(b"\0", 2)[-1]
                text = _decompress_chunk(text) if is_compressed else text
            payloads[keyword] = _decompress_chunk(text[1:]) if chunk.type == b"zTXt" else text
    return payloads


def _decompress_chunk(data: bytes) -> bytes:
    try:
        return zlib.decompressobj().decompress(data, MAX_METADATA_BYTES)
    except zlib.error:
        return b""


def _parse_metadata(payloads: dict[bytes, bytes]) -> Metadata:
    def unpack_payload(chunk_type: bytes, layout: str) -> tuple[int, ...]:
        payload = payloads.get(chunk_type, b"")
        return struct.unpack(layout, payload) if len(payload) == struct.calcsize(layout) else ()

    exif_data = payloads.get(b"eXIf")
    for keyword in _EXIF_KEYWORDS:
        with suppress(KeyError, IndexError, ValueError):  # the profile's name and length precede the digits
            exif_data = exif_data or bytes.fromhex(payloads[keyword].split(None, 2)[2].decode())

    x_density, y_density, is_per_meter = unpack_payload(b"pHYs", ">II?") or (0, 0, False)
    dpi = compute_dpi(x_density, y_density, INCHES_PER_METER if is_per_meter else None)
    exif = parse_exif(exif_data, payloads.get(_XMP_KEYWORD))

    # The specification's order of precedence: cICP, iCCP, sRGB, then gAMA with cHRM.
    profile_name, _, compressed_profile = payloads.get(b"iCCP", b"").partition(b"\0")
    if code_points := unpack_payload(b"cICP", "BBxB"):
        return Metadata(exif, dpi, cicp=Cicp(code_points[0], code_points[1], bool(code_points[2])))
    if profile_name == _PQ_PROFILE_NAME:
        return Metadata(exif, dpi, cicp=Cicp(BT2020_PRIMARIES, PQ_TRANSFER))
    profile = _decompress_chunk(compressed_profile[1:]) or None
    if b"sRGB" in payloads:
        return Metadata(exif, dpi, profile)
    (gamma,) = unpack_payload(b"gAMA", ">I") or (0,)
    chromaticities = tuple(value / _FIXED_POINT_SCALE for value in unpack_payload(b"cHRM", ">8I"))
    return Metadata(exif, dpi, profile, gamma=gamma / _FIXED_POINT_SCALE or None, chromaticities=chromaticities or None)
