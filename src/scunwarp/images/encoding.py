"""Encoding of a `Picture` as an image file. The ICC profile and the resolution are the only metadata written."""

import io
import struct
import zlib
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from PIL.ExifTags import Base

from scunwarp._runtime.files import write_atomically
from scunwarp.images.color import convert_to_srgb
from scunwarp.images.conversion import Array, composite_on_white, to_uint8, to_uint16
from scunwarp.images.formats import PNG_SIGNATURE, check_format_size, get_output_format
from scunwarp.images.metadata import EXIF_UNIT_INCH, INCHES_PER_METER, Dpi
from scunwarp.images.picture import Picture

_PILLOW_OPTIONS: dict[str, dict[str, Any]] = {
    "AVIF": {"quality": 90, "subsampling": "4:4:4"},
    "BMP": {},
    "JPEG": {"quality": 95, "subsampling": "4:4:4"},  # colored text needs full-resolution chroma
    "WEBP": {"lossless": True, "quality": 25, "method": 2},
}
_DEFLATE_LEVEL = 1
_PNG_COLOR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}  # by channel count
_PNG_FILTER_UP = 2  # each row minus the one above it
_PNG_HEADER_LENGTH = 33  # the signature and the IHDR chunk


def save(picture: Picture, path: str | PathLike[str]) -> None:
    """Write an image file atomically, creating any missing directories.

    Args:
        picture: The image.
        path: The output file. Its suffix selects the format.

    Raises:
        InputError: If the suffix of `path` is not that of a writable format.
        LimitError: If the format cannot store an image of this size.
        OutputError: If `path` cannot be written.

    Examples:
        >>> from scunwarp.images import load, save
        >>> save(load("slide.png"), "slide.webp")
    """
    write_atomically(path, encode_image(picture, Path(path).suffix))


def encode_image(picture: Picture, suffix: str) -> bytes:
    """Encode an image in memory.

    Bit depth, alpha and color profile are kept where the format supports them. Otherwise the pixels are rounded to
    8 bits, composited on white and converted to sRGB, respectively.

    Args:
        picture: The image.
        suffix: A file suffix that selects the format, such as ".png".

    Returns:
        The contents of the file.

    Raises:
        InputError: If `suffix` is not that of a writable format.
        LimitError: If the format cannot store an image of this size.

    Examples:
        >>> from scunwarp.images import encode_image, load
        >>> encode_image(load("photo.jpg"), ".png")[1:4]
        b'PNG'
    """
    format_name = get_output_format(suffix)
    check_format_size(suffix, picture.size)
    array = picture.to_array()
    if format_name in _PILLOW_OPTIONS:
        return _encode_with_pillow(to_uint8(array), format_name, picture.profile, picture.dpi)
    encode = _encode_png if format_name == "PNG" else _encode_tiff
    return encode(array if array.dtype == np.uint8 else to_uint16(array), picture.profile, picture.dpi)


def _encode_png(array: Array, profile: bytes | None, dpi: Dpi | None) -> bytes:
    import imagecodecs

    is_8bit = array.dtype == np.uint8
    data = memoryview(_encode_8bit_png(array) if is_8bit else imagecodecs.png_encode(array, _DEFLATE_LEVEL))
    chunks = []  # neither encoder writes metadata
    if profile:
        chunks.append(_pack_png_chunk(b"iCCP", b"ICC profile\0\0" + zlib.compress(profile)))
    if dpi:
        pixels_per_meter = (round(density * INCHES_PER_METER) for density in dpi)
        chunks.append(_pack_png_chunk(b"pHYs", struct.pack(">II?", *pixels_per_meter, True)))
    return b"".join([data[:_PNG_HEADER_LENGTH], *chunks, data[_PNG_HEADER_LENGTH:]])


def _encode_8bit_png(array: Array) -> bytes:
    """Compress with libdeflate, which takes under half the time of libpng's fastest setting for a smaller file."""
    import imagecodecs

    height, width, channel_count = array.shape
    rows = array.reshape(height, -1)
    buffer = bytearray(height + rows.size)
    scanlines = np.frombuffer(buffer, np.uint8).reshape(height, -1)
    scanlines[:, 0], scanlines[0, 1:] = _PNG_FILTER_UP, rows[0]
    np.subtract(rows[1:], rows[:-1], out=scanlines[1:, 1:])
    chunks = (
        _pack_png_chunk(b"IHDR", struct.pack(">IIBB3x", width, height, 8, _PNG_COLOR_TYPES[channel_count])),
        _pack_png_chunk(b"IDAT", imagecodecs.deflate_encode(buffer, _DEFLATE_LEVEL)),
        _pack_png_chunk(b"IEND", b""),
    )
    return b"".join([PNG_SIGNATURE, *chunks])


def _pack_png_chunk(chunk_type: bytes, payload: bytes | bytearray) -> bytes:
    crc = zlib.crc32(payload, zlib.crc32(chunk_type))
    return b"".join([struct.pack(">I", len(payload)), chunk_type, payload, struct.pack(">I", crc)])


def _encode_tiff(array: Array, profile: bytes | None, dpi: Dpi | None) -> bytes:
    import tifffile

    channel_count = array.shape[2]
    stream = io.BytesIO()
    tifffile.imwrite(
        stream,
        array[..., 0] if channel_count == 1 else array,
        photometric="rgb" if channel_count in (3, 4) else "minisblack",
        planarconfig=None if channel_count == 1 else "contig",
        extrasamples=["unassalpha"] if channel_count in (2, 4) else None,
        compression="adobe_deflate",
        compressionargs={"level": _DEFLATE_LEVEL},
        predictor=True,
        iccprofile=profile,
        resolution=dpi,
        software=False,
        metadata=None,
    )
    return stream.getvalue()


def _encode_with_pillow(array: Array, format_name: str, profile: bytes | None, dpi: Dpi | None) -> bytes:
    if format_name in ("JPEG", "BMP"):
        array = composite_on_white(array)
    image = Image.fromarray(array[..., 0] if array.shape[2] == 1 else array)
    is_gray_stored_as_rgb = image.mode in ("L", "LA") and format_name in ("AVIF", "WEBP")  # invalidates a gray profile
    if profile and (format_name == "BMP" or is_gray_stored_as_rgb):
        image, profile = convert_to_srgb(image, profile), None
    options = {**_PILLOW_OPTIONS[format_name], "icc_profile": profile}
    if dpi and format_name in ("AVIF", "WEBP"):  # these containers have no field for it
        exif = Image.Exif()
        exif.update({Base.XResolution: dpi[0], Base.YResolution: dpi[1], Base.ResolutionUnit: EXIF_UNIT_INCH})
        options["exif"] = exif.tobytes()
    elif dpi:
        options["dpi"] = dpi
    stream = io.BytesIO()
    image.save(stream, format_name, **options)
    return stream.getvalue()
