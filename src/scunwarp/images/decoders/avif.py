"""AVIF decoding: libavif for still images, which Pillow limits to 8 bits and 44 MP, and Pillow for animations."""

import io
import struct
from collections.abc import Iterator
from dataclasses import replace
from typing import IO

import imagecodecs
from PIL.AvifImagePlugin import AvifImageFile

from scunwarp._runtime.limits import check_input_size
from scunwarp.images.decoders.frame import Frame, Samples
from scunwarp.images.decoders.pillow import list_frames, read_metadata
from scunwarp.images.decoders.samples import expand_bit_depth
from scunwarp.images.metadata import Cicp, compute_dpi

_BOX_HEADER = struct.Struct(">I4s")
_FULL_BOX_PREFIX_LENGTH = 4  # version and flags
_HIGH_BIT_DEPTH_FLAG, _TWELVE_BIT_FLAG = 0x40, 0x20


def read_frames(stream: IO[bytes]) -> list[Frame]:
    """Return the primary image, or each frame of an animation."""
    data = bytearray(stream.read())
    meta_boxes = dict(_iter_boxes(_find_box(memoryview(data), b"meta")[_FULL_BOX_PREFIX_LENGTH:]))
    properties = _read_primary_properties(meta_boxes) if meta_boxes else {}
    if b"ispe" in properties:
        check_input_size(*struct.unpack_from(">4xII", properties[b"ispe"]))
    try:
        image = AvifImageFile(io.BytesIO(data))
    except Exception:  # libavif and Pillow refuse a file with invalid EXIF, so retry with that item's type renamed
        item_info = meta_boxes.get(b"iinf", memoryview(bytearray()))
        item_info[:] = bytes(item_info).replace(b"Exif", b"skip")
        image = AvifImageFile(io.BytesIO(data))

    metadata = read_metadata(image)
    if b"nclx" in properties:  # the decoder has already expanded a narrow range
        metadata = replace(metadata, cicp=Cicp(*struct.unpack_from(">4xHH", properties[b"nclx"])))
    if b"pasp" in properties:
        pixel_width, pixel_height = struct.unpack_from(">II", properties[b"pasp"])
        metadata = replace(metadata, dpi=compute_dpi(pixel_height, pixel_width, None))
    # imagecodecs writes past its output buffer when it decodes one frame of a sequence.
    if _find_box(memoryview(data), b"moov"):
        return list_frames(image, metadata)

    def decode_pixels() -> Samples:
        samples = imagecodecs.avif_decode(data)
        flags = properties[b"av1C"][2]
        bit_depth = (12 if flags & _TWELVE_BIT_FLAG else 10) if flags & _HIGH_BIT_DEPTH_FLAG else 8
        if b"clap" in properties:
            samples = _crop_to_clean_aperture(samples, properties[b"clap"])
        return expand_bit_depth(samples, bit_depth)

    return [Frame(image.size, metadata, decode_pixels)]


def _iter_boxes(data: memoryview) -> Iterator[tuple[bytes, memoryview]]:
    """Yield the type and payload of each ISO base media box in `data`."""
    offset = 0
    while offset + _BOX_HEADER.size <= len(data):
        length, box_type = _BOX_HEADER.unpack_from(data, offset)
        header_length = _BOX_HEADER.size
        if length == 1:  # a 64-bit length follows
            (length,), header_length = struct.unpack_from(">Q", data, offset + header_length), header_length + 8
        end_offset = offset + length if length >= header_length else len(data)
        yield box_type, data[offset + header_length : end_offset]
        offset = end_offset


def _find_box(data: memoryview, box_type: bytes) -> memoryview:
    """Return the payload of the first box of `box_type`, which is empty if there is none."""
    return next((payload for current_type, payload in _iter_boxes(data) if current_type == box_type), data[:0])


def _read_primary_properties(meta_boxes: dict[bytes, memoryview]) -> dict[bytes, memoryview]:
    """Return the primary item's property boxes by type; a color box by its color type, such as "nclx"."""
    primary_id = int.from_bytes(meta_boxes[b"pitm"][_FULL_BOX_PREFIX_LENGTH:], "big")
    boxes = list(_iter_boxes(_find_box(meta_boxes[b"iprp"], b"ipco")))
    # A grid has no codec configuration of its own. Its tiles' is the first in the file.
    properties = {box_type: payload for box_type, payload in reversed(boxes) if box_type == b"av1C"}

    associations = io.BytesIO(_find_box(meta_boxes[b"iprp"], b"ipma"))
    version, flags, item_count = struct.unpack(">B2xBI", associations.read(8))
    id_length, index_length = 4 if version else 2, 2 if flags & 1 else 1
    for _ in range(item_count):
        item_id = int.from_bytes(associations.read(id_length), "big")
        for _ in range(associations.read(1)[0]):
            # The top bit marks an essential property, and the index starts at 1.
            index = int.from_bytes(associations.read(index_length), "big") % 2 ** (8 * index_length - 1)
            if item_id == primary_id and index:
                box_type, payload = boxes[index - 1]
                properties[bytes(payload[:4]) if box_type == b"colr" else box_type] = payload
    return properties


def _crop_to_clean_aperture(samples: Samples, clean_aperture: memoryview) -> Samples:
    """Apply a "clap" box, which gives a size and an offset from the center as fractions. An invalid one is ignored."""
    fields = struct.unpack_from(">IIIIiIiI", clean_aperture)
    if 0 in fields[1::2]:
        return samples
    width, height, x_offset, y_offset = (fields[index] / fields[index + 1] for index in range(0, len(fields), 2))
    left = round((samples.shape[1] - width) / 2 + x_offset)
    top = round((samples.shape[0] - height) / 2 + y_offset)
    cropped = samples[top : top + round(height), left : left + round(width)]
    return cropped if min(left, top) >= 0 and cropped.size and cropped.shape[:2] == (height, width) else samples
