"""JPEG decoding, with libjpeg-turbo.

Pillow is three times slower, and refuses phone photos over 179 MP by a process-wide setting, even for the header.
"""

import io
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import IO

import imagecodecs
import numpy as np

from scunwarp.errors import ImageError
from scunwarp.images.decoders.frame import Frame, Samples
from scunwarp.images.decoders.samples import convert_to_srgb_samples, expand_bit_depth
from scunwarp.images.metadata import INCHES_PER_CENTIMETER, Metadata, compute_dpi, parse_exif
from scunwarp.images.streams import read_range

_START_OF_FRAME_MARKERS = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_PROGRESSIVE_MARKERS = {0xC2, 0xC6, 0xCA, 0xCE}
_END_OF_IMAGE, _START_OF_SCAN = 0xD9, 0xDA
_APP0, _APP1, _APP2 = 0xE0, 0xE1, 0xE2
_SCAN_SETUP_MARKERS = {0xC4, 0xCC, 0xDD, _START_OF_SCAN}  # entropy-coding tables, restart interval, scan header
_MARKER_PATTERN = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")  # not byte stuffing, a restart marker or padding
_SEARCH_BLOCK_BYTES = 16_384
_FINAL_COEFFICIENT_INDEX = 63
_JFIF_UNITS_IN_INCHES = {1: 1.0, 2: INCHES_PER_CENTIMETER}
_JFIF_HEADER = struct.Struct(">2xBHH")  # unit, x density, y density
_CMYK_CHANNEL_COUNT = 4


@dataclass(frozen=True)
class _Segment:
    marker: int
    offset: int
    payload: bytes


@dataclass(frozen=True)
class JpegHeader:
    """The parameters and metadata that precede a JPEG's first scan."""

    size: tuple[int, int]
    channel_count: int
    bit_depth: int
    is_progressive: bool
    scan_offset: int
    metadata: Metadata


def read_frames(stream: IO[bytes]) -> list[Frame]:
    """Return the first image only: the others in a multi-picture file are previews, depth maps and gain maps."""
    header = read_header(stream)
    return [Frame(header.size, header.metadata, partial(_decode_pixels, stream, header))]


def read_header(stream: IO[bytes]) -> JpegHeader:
    """Parse the segments up to the first scan."""
    segments: list[_Segment] = []
    for segment in _iter_segments(stream, 2):
        if segment.marker in _START_OF_FRAME_MARKERS or segment.marker in (_APP0, _APP1, _APP2):
            segments.append(segment)
        elif segment.marker == _START_OF_SCAN:
            for frame_header in segments:
                if frame_header.marker in _START_OF_FRAME_MARKERS:
                    bit_depth, height, width, channel_count = struct.unpack_from(">BHHB", frame_header.payload)
                    is_progressive = frame_header.marker in _PROGRESSIVE_MARKERS
                    metadata = _parse_metadata(segments)
                    return JpegHeader(
                        (width, height), channel_count, bit_depth, is_progressive, segment.offset, metadata
                    )
    raise EOFError("the JPEG header is incomplete")


def _iter_segments(stream: IO[bytes], offset: int) -> Iterator[_Segment]:
    """Yield the segments from `offset` on, skipping entropy-coded data and any other bytes between them."""
    while len(block := read_range(stream, offset, _SEARCH_BLOCK_BYTES)) > 1:
        match = _MARKER_PATTERN.search(block)
        if match is None:
            offset += len(block) - 1  # a marker may span two blocks
            continue
        offset += match.start()
        marker = match[0][1]
        length = 0 if marker == _END_OF_IMAGE else int.from_bytes(read_range(stream, offset + 2, 2), "big")
        yield _Segment(marker, offset, stream.read(max(0, length - 2)))
        offset += 2 + length


def _parse_metadata(segments: list[_Segment]) -> Metadata:
    def find_payloads(marker: int, identifier: bytes) -> list[bytes]:
        return [
            segment.payload.removeprefix(identifier)
            for segment in segments
            if segment.marker == marker and segment.payload.startswith(identifier)
        ]

    exif_data = b"".join(find_payloads(_APP1, b"Exif\0\0"))
    xmp_data = b"".join(find_payloads(_APP1, b"http://ns.adobe.com/xap/1.0/\0"))
    profile_chunks = sorted(find_payloads(_APP2, b"ICC_PROFILE\0"))  # each starts with its number and the total
    jfif_data = b"".join(find_payloads(_APP0, b"JFIF\0")).ljust(_JFIF_HEADER.size, b"\0")
    unit, x_density, y_density = _JFIF_HEADER.unpack_from(jfif_data)
    return Metadata(
        exif=parse_exif(exif_data, xmp_data),
        dpi=compute_dpi(x_density, y_density, _JFIF_UNITS_IN_INCHES.get(unit)),
        icc_profile=b"".join(chunk[2:] for chunk in profile_chunks) or None,
    )


def _decode_pixels(stream: IO[bytes], header: JpegHeader) -> Samples:
    if header.channel_count not in (1, 3, _CMYK_CHANNEL_COUNT):
        raise ImageError(f"A JPEG must have 1, 3 or 4 color components; got {header.channel_count}.")
    end_offset, is_terminated = _find_end_of_image(stream, header)
    data = read_range(stream, 0, end_offset)
    samples = imagecodecs.jpeg8_decode(data) if is_terminated else _decode_unterminated(data)
    samples = expand_bit_depth(samples, header.bit_depth)
    if header.channel_count == _CMYK_CHANNEL_COUNT:
        return convert_to_srgb_samples(~samples, "CMYK", header.metadata.icc_profile)  # JPEG stores CMYK inverted
    return samples


def _find_end_of_image(stream: IO[bytes], header: JpegHeader) -> tuple[int, bool]:
    """Return the offset at which the image data ends, and whether it ends with an end-of-image marker."""
    finished_components: set[int] = set()
    for segment in _iter_segments(stream, header.scan_offset):
        if segment.marker == _END_OF_IMAGE:
            return segment.offset + 2, True
        # A progressive file may still refine lower coefficients, so its tables and scans do not start a trailer.
        is_refinement = header.is_progressive and segment.marker in _SCAN_SETUP_MARKERS
        if len(finished_components) >= header.channel_count and not is_refinement:
            return segment.offset, False
        if segment.marker == _START_OF_SCAN:
            *component_fields, _, last_coefficient_index, approximation = segment.payload[1:]
            is_full_precision = last_coefficient_index == _FINAL_COEFFICIENT_INDEX and not approximation & 0x0F
            if is_full_precision or not header.is_progressive:
                finished_components.update(component_fields[::2])
    if len(finished_components) < header.channel_count:
        raise EOFError("the last scans are missing")
    return stream.seek(0, io.SEEK_END), False


def _decode_unterminated(data: bytes) -> Samples:
    """Decode an image that has no end-of-image marker, as some phones write it, unless it is truncated.

    libjpeg-turbo fills in missing data without an error. The data is complete if the pixels do not depend on the
    bytes that follow it.
    """

    def decode_with_padding(padding: bytes) -> Samples:
        restart_intervals = b"".join(padding + bytes([0xFF, marker]) for marker in range(0xD0, 0xD8))
        return imagecodecs.jpeg8_decode(data.rstrip(b"\xff") + restart_intervals + padding + b"\xff\xd9")

    samples = decode_with_padding(b"\x00" * 64)
    if not np.array_equal(samples, decode_with_padding(b"\xa5" * 64)):
        raise EOFError("the last scan is incomplete")
    return samples
