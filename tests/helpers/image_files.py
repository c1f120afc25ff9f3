"""Encoders for the image files that Pillow cannot write, and assertions on decoded test images."""

import io
import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms

from tests.helpers.image_fixtures import get_block_colors


def encode_heic(array, **options):
    """Encode RGB: uint8 at 8 bits, and uint16 at 10 bits."""
    pillow_heif = pytest.importorskip("pillow_heif")
    stream, mode = io.BytesIO(), "RGB" if array.dtype == np.uint8 else "RGB;16"
    pillow_heif.from_bytes(mode, array.shape[1::-1], array.tobytes()).save(stream, quality=95, chroma=444, **options)
    return stream.getvalue()


def encode_avif(array, bit_depth, primaries=1, transfer=13):
    """Encode uint16 RGB at `bit_depth` bits, with the given H.273 code points."""
    data = imagecodecs.avif_encode(array >> (16 - bit_depth), 95, speed=10, bitspersample=bit_depth)
    offset = data.index(b"nclx") + 4
    return data[:offset] + struct.pack(">HH", primaries, transfer) + data[offset + 4 :]


def encode_tiff(array, **options):
    stream = io.BytesIO()
    tifffile.imwrite(stream, array, **options)
    return stream.getvalue()


def insert_png_chunk(data, chunk_type, payload, *, length=None, crc=None):
    """Insert a chunk after IHDR. `length` and `crc` replace the correct values."""
    crc = zlib.crc32(chunk_type + payload) if crc is None else crc
    chunk = struct.pack(">I", length or len(payload)) + chunk_type + payload + struct.pack(">I", crc)
    return data[:33] + chunk + data[33:]


def render_in_srgb(picture):
    """Return what a color-managed viewer displays, as H×W×3 uint8."""
    array = picture.to_rgb8()
    if picture.profile is None:
        return array
    image = Image.fromarray(array[..., 0] if picture.pixels.shape[1] < 3 else array)
    srgb = ImageCms.createProfile("sRGB")
    return np.asarray(ImageCms.profileToProfile(image, io.BytesIO(picture.profile), srgb, outputMode="RGB"))


def assert_blocks_match(actual, expected, tolerance=8):
    np.testing.assert_allclose(get_block_colors(actual), get_block_colors(expected), atol=tolerance)
