"""Each way of declaring a color encoding gives what a viewer displays."""

import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image
from PIL.ExifTags import IFD, Base

from scunwarp.images import encode_image, load
from scunwarp.images.hdr import tone_map_hdr
from tests.helpers.image_files import assert_blocks_match, encode_avif, encode_heic, insert_png_chunk, render_in_srgb
from tests.helpers.image_fixtures import build_16bit_png, encode_with_pillow, make_color_blocks, make_swapped_profile

BLOCKS = make_color_blocks()
LINEAR_BLOCKS = ((BLOCKS / 255 + 0.055) / 1.055) ** 2.4
SRGB_TO_BT2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
SRGB_TO_P3 = np.array([[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]])
SRGB_TO_ADOBE_RGB = np.array([[0.7151, 0.2849, 0], [0, 1, 0], [0, 0.0412, 0.9588]])


def quantize_16bit(signal):
    return np.rint(signal * 65535).astype(np.uint16)


def encode_pq(light):
    power = (light * 203 / 10_000) ** 0.1593017578125
    return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375


def encode_hlg(light):
    display = light * 0.203
    scene = display * (display @ [0.2627, 0.6780, 0.0593])[..., None] ** (1 / 1.2 - 1)
    logarithmic = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), logarithmic)


ENCODINGS = {  # primaries, transfer, and the signal that displays as BLOCKS
    "PQ": (9, 16, encode_pq(LINEAR_BLOCKS @ SRGB_TO_BT2020.T)),
    "P3 PQ": (12, 16, encode_pq(LINEAR_BLOCKS @ SRGB_TO_P3.T)),
    "HLG": (9, 18, encode_hlg(LINEAR_BLOCKS @ SRGB_TO_BT2020.T)),
    "Display P3": (12, 13, 1.055 * (LINEAR_BLOCKS @ SRGB_TO_P3.T) ** (1 / 2.4) - 0.055),
    "linear BT.2020": (9, 8, LINEAR_BLOCKS @ SRGB_TO_BT2020.T),
}
CONTAINERS = {
    "PNG": lambda array, primaries, transfer: build_16bit_png(array, cICP=bytes([primaries, transfer, 0, 1])),
    "AVIF": lambda array, primaries, transfer: encode_avif(array, 10, primaries, transfer),
    "HEIC": lambda array, primaries, transfer: encode_heic(
        array, color_primaries=primaries, transfer_characteristics=transfer, matrix_coefficients=9, full_range_flag=1
    ),
}


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("container", CONTAINERS)
def test_load_honors_color_code_points(container, encoding):
    primaries, transfer, signal = ENCODINGS[encoding]
    picture = load(CONTAINERS[container](quantize_16bit(signal), primaries, transfer))
    assert_blocks_match(render_in_srgb(picture), BLOCKS, tolerance=6)
    assert_blocks_match(render_in_srgb(load(encode_image(picture, ".png"))), BLOCKS, tolerance=6)


def test_load_expands_narrow_range_png():
    signal = np.rint((BLOCKS / 255 * 219 + 16) * 256).astype(np.uint16)
    np.testing.assert_array_equal(load(build_16bit_png(signal, cICP=bytes([1, 13, 0, 0]))).to_rgb8(), BLOCKS)


def test_load_prefers_png_cicp_to_profile():
    profile_chunk = b"p\0\0" + zlib.compress(make_swapped_profile())
    data = build_16bit_png(quantize_16bit(ENCODINGS["PQ"][2]), iCCP=profile_chunk, cICP=bytes([9, 16, 0, 1]))
    assert_blocks_match(render_in_srgb(load(data)), BLOCKS, tolerance=1)


def test_load_tone_maps_hdr_declared_by_profile():
    profile = bytearray(make_swapped_profile())
    struct.pack_into(">4sII", profile, profile.index(b"cprt"), b"cicp", len(profile), 12)
    profile += b"cicp\0\0\0\0" + bytes([9, 16, 0, 1])
    signal = np.rint(ENCODINGS["PQ"][2] * 255).astype(np.uint8)
    picture = load(encode_with_pillow(signal, "TIFF", icc_profile=bytes(profile)))
    assert picture.profile is None
    assert_blocks_match(picture.to_rgb8(), BLOCKS)


@pytest.mark.parametrize("channel_count", [1, 2, 3, 4])
def test_tone_map_hdr_keeps_highlights_distinct_and_alpha_unchanged(channel_count):
    light = np.array([0, 0.216, 1, 2, 5, 10])
    signal = np.repeat(quantize_16bit(encode_pq(light))[None, :, None], channel_count, axis=2)
    result = tone_map_hdr(signal, 9, 16)
    black, middle_gray, *highlights = np.rint(result[0, :, 0] / 257)
    assert (black, middle_gray) == (0, 128)
    assert highlights[0] > 235
    assert highlights[-1] == 255
    assert (np.diff(highlights) > 0).all()
    if channel_count % 2 == 0:
        np.testing.assert_array_equal(result[..., -1], signal[..., -1])


@pytest.mark.parametrize("mode", ["L", "RGB"])
@pytest.mark.parametrize("suffix", [".png", ".jpg", ".webp", ".bmp", ".tif", ".avif"])
@pytest.mark.parametrize("open_file", [bytes, lambda data: Image.open(io.BytesIO(data))], ids=["bytes", "Pillow"])
def test_png_gamma_reaches_every_output_format(mode, suffix, open_file):
    data = insert_png_chunk(encode_with_pillow(Image.new(mode, (8, 8), "#373737"), "PNG"), b"gAMA", b"\0\x01\x86\xa0")
    np.testing.assert_allclose(render_in_srgb(load(encode_image(load(open_file(data)), suffix))), 128, atol=2)


def test_load_honors_png_chromaticities():
    p3 = struct.pack(">8I", 31270, 32900, 68000, 32000, 26500, 69000, 15000, 6000)
    data = build_16bit_png(quantize_16bit(ENCODINGS["Display P3"][2]), cHRM=p3)
    assert_blocks_match(render_in_srgb(load(data)), BLOCKS, tolerance=3)


@pytest.mark.parametrize(
    "chunks",
    [
        {"gAMA": struct.pack(">I", 45455)},
        {"gAMA": struct.pack(">I", 100_000), "sRGB": b"\0"},
        {"cHRM": struct.pack(">8I", 31270, 32900, 64000, 33000, 30000, 60000, 15000, 6000)},
        {"cICP": bytes([1, 13, 0, 1])},
    ],
    ids="+".join,
)
def test_load_adds_no_profile_to_srgb_png(chunks):
    assert load(build_16bit_png(BLOCKS * np.uint16(257), **chunks)).profile is None


def test_load_honors_adobe_rgb_declared_by_exif():
    exif = Image.Exif()
    exif.get_ifd(IFD.Exif).update({Base.ColorSpace: 0xFFFF, IFD.Interop: {Base.InteropIndex: "R03"}})
    signal = np.rint((LINEAR_BLOCKS @ SRGB_TO_ADOBE_RGB.T) ** (256 / 563) * 255).astype(np.uint8)
    picture = load(encode_with_pillow(signal, "JPEG", exif=exif.tobytes(), quality=100))
    assert_blocks_match(render_in_srgb(picture), BLOCKS, tolerance=6)


def test_load_reads_bmp_profile():
    profile, pixels = make_swapped_profile(), b"\1\2\3\0"
    header = struct.pack("<IiiHH40x4s52xII4x", 124, 1, 1, 1, 24, b"DEBM", 124 + len(pixels), len(profile))
    picture = load(b"BM" + struct.pack("<8xI", 14 + 124) + header + pixels + profile)
    assert picture.to_array().tolist() == [[[3, 2, 1]]]
    assert picture.profile == profile


def test_load_drops_profile_of_another_color_space():
    assert load(encode_with_pillow(BLOCKS[..., 0], "PNG", icc_profile=make_swapped_profile())).profile is None
