"""Builders of small images and image files."""

import io
import struct
import zlib

import numpy as np
from PIL import Image, ImageCms
from PIL.ExifTags import GPS, IFD, Base

CAMERA_SERIAL_NUMBER = "SN-77120455"
GPS_LOCATION = "Conference hall B"


def make_noise(shape=(12, 20, 3), dtype=np.uint8, seed=0):
    values = np.random.default_rng(seed).random(shape)
    return (values if np.dtype(dtype).kind == "f" else values * np.iinfo(dtype).max).astype(dtype)


def make_color_blocks():
    """Return 48×32 RGB in six uniform blocks, which survive lossy compression and reveal any rotation or flip."""
    colors = [[(200, 60, 60), (60, 200, 60), (60, 60, 200)], [(230, 230, 230), (30, 30, 30), (200, 200, 60)]]
    return np.kron(np.uint8(colors), np.ones((16, 16, 1), np.uint8))


def get_block_colors(array):
    return np.asarray(array)[8::16, 8::16].astype(int)


def encode_with_pillow(image, format, **options):
    file = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(file, format, **options)
    return file.getvalue()


def make_phone_exif(orientation=1):
    exif = Image.Exif()
    exif[Base.Orientation] = orientation
    exif.get_ifd(IFD.Exif).update({Base.BodySerialNumber: CAMERA_SERIAL_NUMBER, Base.FocalLengthIn35mmFilm: 26})
    exif.get_ifd(IFD.GPSInfo).update({GPS.GPSLatitude: (49.0, 12.0, 36.0), GPS.GPSMapDatum: GPS_LOCATION})
    return exif.tobytes()


def make_swapped_profile():
    """Return sRGB with its red and blue primaries swapped, so that a color conversion is detectable."""
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return srgb.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")


def build_png(size, depth, color_type, rows=(), **chunks):
    """Assemble a PNG from raw chunks, for the variants that Pillow cannot write."""
    parts = {
        "IHDR": struct.pack(">IIBBxxx", *size, depth, color_type),
        **chunks,
        "IDAT": zlib.compress(b"".join(b"\0" + row for row in rows)),
        "IEND": b"",
    }
    bodies = [name.encode() + data for name, data in parts.items()]
    packed = (struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body)) for body in bodies)
    return b"\x89PNG\r\n\x1a\n" + b"".join(packed)


def build_16bit_png(array, **chunks):
    height, width, channels = array.shape
    rows = [row.astype(">u2").tobytes() for row in array]
    return build_png((width, height), 16, {1: 0, 2: 4, 3: 2, 4: 6}[channels], rows, **chunks)


def build_jpeg_with_declared_size(width, height):
    """Return a small JPEG whose header declares the given size."""
    return encode_with_pillow(make_color_blocks(), "JPEG").replace(
        struct.pack(">BHH", 8, 32, 48), struct.pack(">BHH", 8, height, width)
    )
