import io
import struct
from dataclasses import replace
from datetime import datetime, timedelta, timezone

import numpy as np
import pytest
from PIL import Image
from PIL.ExifTags import IFD, Base

from scunwarp import InputError
from scunwarp.images import encode_image, load, load_picture, read_capture_time, rotate_picture
from scunwarp.images.formats import WRITABLE_FORMATS
from tests.helpers.image_files import encode_heic, insert_png_chunk
from tests.helpers.image_fixtures import encode_with_pillow, make_color_blocks, make_noise, make_phone_exif

BLOCKS = make_color_blocks()


def make_capture_exif(**tags):
    exif = Image.Exif()
    exif.get_ifd(IFD.Exif).update({Base[name]: value for name, value in tags.items()})
    return exif.tobytes()


@pytest.mark.parametrize("format_name", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIC"])
def test_read_capture_time_includes_subseconds_and_offset(format_name):
    exif = make_capture_exif(
        DateTimeOriginal="2025:03:14 13:26:53", SubsecTimeOriginal="058", OffsetTimeOriginal="-03:30"
    )
    is_heic = format_name == "HEIC"
    data = encode_heic(BLOCKS, exif=exif) if is_heic else encode_with_pillow(BLOCKS, format_name, exif=exif)
    assert read_capture_time(data) == datetime(2025, 3, 14, 13, 26, 53, 58_000, timezone(-timedelta(hours=3.5)))


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        (
            {"DateTimeOriginal": "2025:03:14 13:26:53", "OffsetTimeOriginal": "   :  "},
            datetime(2025, 3, 14, 13, 26, 53),
        ),
        ({"DateTimeOriginal": "0000:00:00 00:00:00"}, None),
        ({"SubsecTimeOriginal": "5"}, None),
    ],
)
def test_read_capture_time_ignores_invalid_tags(tags, expected):
    assert read_capture_time(encode_with_pillow(BLOCKS, "JPEG", exif=make_capture_exif(**tags))) == expected


def test_read_capture_time_needs_only_header():
    data = encode_with_pillow(BLOCKS, "JPEG", exif=make_capture_exif(DateTimeOriginal="2025:03:14 13:26:53"))
    assert read_capture_time(data[:-40]) == datetime(2025, 3, 14, 13, 26, 53)


def test_read_capture_time_returns_none_for_unreadable_file(tmp_path):
    assert read_capture_time(b"plain text") is None
    assert read_capture_time(tmp_path / "missing.jpg") is None


@pytest.mark.parametrize("suffix", WRITABLE_FORMATS)
@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_encode_image_writes_dpi(suffix, dtype):
    data = encode_image(replace(load(make_noise(dtype=dtype)), dpi=(204, 98)), suffix)
    assert load(data).dpi == pytest.approx((204, 98), abs=0.02)
    if suffix not in (".webp", ".avif"):
        assert Image.open(io.BytesIO(data)).info["dpi"] == pytest.approx((204, 98), abs=0.02)


@pytest.mark.parametrize("suffix", [suffix for suffix in WRITABLE_FORMATS if suffix != ".bmp"])
def test_encode_image_invents_no_dpi(suffix):
    assert load(encode_image(load(BLOCKS), suffix)).dpi is None


@pytest.mark.parametrize(
    ("density", "expected"), [((2, 1, 0), (144, 72)), ((1, 1, 0), None), ((0, 1, 0), None), ((1, 2835, 1), None)]
)
def test_load_keeps_only_plausible_pixel_aspect_ratio(density, expected):
    data = insert_png_chunk(encode_with_pillow(BLOCKS, "PNG"), b"pHYs", struct.pack(">IIB", *density))
    assert load(data).dpi == expected


def test_load_swaps_dpi_with_orientation():
    assert load(encode_with_pillow(BLOCKS, "JPEG", dpi=(200, 100), exif=make_phone_exif(6))).dpi == (100, 200)


@pytest.mark.parametrize(
    ("dpi", "scale", "expected"),
    [((300, 300), (2, 2), (600, 600)), ((100, 100), (4, 1), (200, 200)), ((200, 100), (1, 2), (200, 200))],
)
def test_to_input_type_scales_dpi_only_when_resized(dpi, scale, expected):
    picture = load(encode_with_pillow(BLOCKS, "JPEG", dpi=dpi))
    pixels = picture.pixels.repeat(1, 1, scale[1], scale[0])
    assert picture.to_input_type(pixels).info["dpi"] == dpi
    assert load(encode_with_pillow(picture.to_input_type(pixels, is_resized=True), "JPEG")).dpi == expected


@pytest.mark.parametrize("degrees", [0, 90, 180, 270, -90])
@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float16", "float32", "float64"])
@pytest.mark.parametrize("channel_count", [1, 2, 3, 4])
def test_rotate_picture_matches_numpy(degrees, dtype, channel_count):
    array = make_noise((3, 5, channel_count), dtype)
    rotated = rotate_picture(replace(load_picture(array), dpi=(200, 100)), degrees)
    np.testing.assert_array_equal(rotated.to_array(), np.rot90(array, -degrees // 90), strict=True)
    assert rotated.dpi == ((100, 200) if degrees % 180 else (200, 100))


def test_rotate_picture_rejects_other_angles():
    with pytest.raises(InputError, match=r"degrees_clockwise.*45"):
        rotate_picture(load(BLOCKS), 45)
