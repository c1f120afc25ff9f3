"""Behavior that the decoders of all formats share."""

import io
import struct
import sys
import zlib

import cv2
import imagecodecs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from scunwarp import ImageError, LimitError, MissingExtraError, ScunwarpError
from scunwarp.images import Picture, encode_image, load, load_frames
from tests.helpers.image_files import assert_blocks_match, encode_avif, encode_heic, encode_tiff, insert_png_chunk
from tests.helpers.image_fixtures import (
    build_16bit_png,
    build_jpeg_with_declared_size,
    build_png,
    encode_with_pillow,
    make_color_blocks,
    make_noise,
    make_phone_exif,
    make_swapped_profile,
)

pytestmark = pytest.mark.filterwarnings("error::PIL.Image.DecompressionBombWarning")

BLOCKS = make_color_blocks()
BLOCKS_16BIT = BLOCKS * np.uint16(257)
PROFILE = make_swapped_profile()
ENCODERS = {
    "JPEG": lambda: encode_with_pillow(BLOCKS, "JPEG"),
    "progressive JPEG": lambda: encode_with_pillow(BLOCKS, "JPEG", progressive=True),
    "12-bit JPEG": lambda: imagecodecs.jpeg8_encode(BLOCKS_16BIT >> 4, 95, bitspersample=12),
    "CMYK JPEG": lambda: encode_with_pillow(Image.fromarray(BLOCKS).convert("CMYK"), "JPEG"),
    "PNG": lambda: encode_with_pillow(BLOCKS, "PNG"),
    "palette PNG": lambda: encode_with_pillow(Image.fromarray(BLOCKS).quantize(), "PNG"),
    "16-bit PNG": lambda: build_16bit_png(BLOCKS_16BIT),
    "WebP": lambda: encode_with_pillow(BLOCKS, "WEBP", quality=95),
    "lossless WebP": lambda: encode_with_pillow(BLOCKS, "WEBP", lossless=True),
    "TIFF": lambda: encode_with_pillow(BLOCKS, "TIFF"),
    "BigTIFF": lambda: encode_with_pillow(BLOCKS, "TIFF", big_tiff=True),
    "CMYK TIFF": lambda: encode_with_pillow(Image.fromarray(BLOCKS).convert("CMYK"), "TIFF"),
    "16-bit TIFF": lambda: cv2.imencode(".tif", BLOCKS_16BIT[..., ::-1])[1].tobytes(),
    "tiled TIFF": lambda: encode_tiff(BLOCKS, tile=(16, 16), compression="lzw"),
    "BMP": lambda: encode_with_pillow(BLOCKS, "BMP"),
    "GIF": lambda: encode_with_pillow(BLOCKS, "GIF"),
    "AVIF": lambda: encode_with_pillow(BLOCKS, "AVIF", quality=95),
    "10-bit AVIF": lambda: encode_avif(BLOCKS_16BIT, 10),
    "12-bit AVIF": lambda: encode_avif(BLOCKS_16BIT, 12),
    "HEIC": lambda: encode_heic(BLOCKS),
    "10-bit HEIC": lambda: encode_heic(BLOCKS_16BIT),
}


def encode_with_exif(format_name, exif):
    if format_name == "16-bit PNG":
        return build_16bit_png(BLOCKS_16BIT, eXIf=exif[6:])
    if format_name.endswith("HEIC"):
        return encode_heic(BLOCKS if format_name == "HEIC" else BLOCKS_16BIT, exif=exif)
    return encode_with_pillow(BLOCKS, format_name, exif=exif, **({} if format_name == "TIFF" else {"quality": 95}))


EXIF_FORMATS = ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIC", "16-bit PNG", "10-bit HEIC"]


@pytest.mark.parametrize("variant", ENCODERS)
def test_load_decodes_each_format_variant(variant):
    picture = load(ENCODERS[variant]())
    assert_blocks_match(picture.to_rgb8(), BLOCKS)
    assert picture.to_array().dtype == (np.uint16 if "-bit" in variant else np.uint8)
    assert picture.profile is None


@pytest.mark.parametrize("variant", ENCODERS)
@pytest.mark.parametrize("fraction", [0.05, 0.4, 0.8])
def test_load_rejects_truncated_file(variant, fraction):
    data = ENCODERS[variant]()
    with pytest.raises(ImageError, match=r"truncated|not an image"):
        load(data[: int(len(data) * fraction)])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("variant", [variant for variant in ENCODERS if "HEIC" not in variant])
@given(position=st.floats(0, 0.999), byte=st.integers(0, 255))
def test_load_raises_only_scunwarp_errors_for_corrupted_byte(variant, position, byte):
    data = bytearray(ENCODERS[variant]())
    data[int(position * min(len(data), 300))] = byte
    try:
        result = load(data)
    except ScunwarpError as error:
        result = error
    assert isinstance(result, Picture | ImageError | LimitError)


@pytest.mark.parametrize("orientation", range(10))
@pytest.mark.parametrize("format_name", EXIF_FORMATS)
def test_load_applies_orientation_once(format_name, orientation):
    exif = make_phone_exif(orientation)
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(encode_with_exif("PNG", exif))))
    picture = load(encode_with_exif(format_name, exif))
    assert_blocks_match(picture.to_rgb8(), expected)
    assert_blocks_match(load(encode_image(picture, ".jpg")).to_rgb8(), expected)


@pytest.mark.parametrize("format_name", ["JPEG", "WEBP"])
def test_load_applies_xmp_orientation_without_exif(format_name):
    data = encode_with_pillow(BLOCKS, format_name, xmp=b'<rdf:Description tiff:Orientation="6"/>', quality=95)
    assert_blocks_match(load(data).to_rgb8(), np.rot90(BLOCKS, -1))


@pytest.mark.parametrize("format_name", EXIF_FORMATS)
def test_load_converts_focal_length_to_pixels(format_name):
    assert load(encode_with_exif(format_name, make_phone_exif())).focal == pytest.approx(26 / 36 * 48)


def test_load_has_no_focal_length_without_exif():
    assert load(ENCODERS["JPEG"]()).focal is None


@pytest.mark.parametrize("format_name", ["JPEG", "TIFF", "PNG", "WEBP", "AVIF"])
def test_load_ignores_pillow_size_limit(format_name, monkeypatch):
    data = encode_with_pillow(BLOCKS, format_name, exif=make_phone_exif(6), icc_profile=PROFILE)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    picture = load(data)
    assert_blocks_match(picture.to_rgb8(), np.rot90(BLOCKS, -1))
    assert picture.profile == PROFILE


def test_load_decodes_200_megapixel_jpeg():
    picture = load(cv2.imencode(".jpg", np.full((12240, 16320), 90, np.uint8))[1].tobytes())
    assert picture.size == (16320, 12240)
    assert picture.pixels[0, 0, -1, -1] == 90


@pytest.mark.parametrize(
    "data",
    [
        build_jpeg_with_declared_size(60_000, 60_000),
        build_png((10**6, 10**6), 8, 2),
        ENCODERS["BMP"]().replace(struct.pack("<ii", 48, 32), struct.pack("<ii", 10**6, 10**6)),
        ENCODERS["TIFF"]().replace(struct.pack("<HHII", 256, 4, 1, 48), struct.pack("<HHII", 256, 4, 1, 10**9)),
        ENCODERS["AVIF"]().replace(struct.pack(">II", 48, 32), struct.pack(">II", 20_000, 20_000)),
    ],
    ids=["JPEG", "PNG", "BMP", "TIFF", "AVIF"],
)
def test_load_rejects_oversized_file_by_header(data):
    with pytest.raises(LimitError, match="300 MP"):
        load(data)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("format_name", EXIF_FORMATS)
@pytest.mark.parametrize("damage", ["header", "entries"])
def test_load_ignores_damaged_exif(format_name, damage):
    data = bytearray(encode_with_exif(format_name, make_phone_exif()))
    if damage == "header" and format_name != "TIFF":
        start = data.index(b"MM\0*")
        data[start : start + 4] = b"junk"
    else:  # the offset of the EXIF directory
        start = data.index(struct.pack("<HH" if format_name == "TIFF" else ">HH", 0x8769, 4))
        data[start + 8 : start + 12] = b"\x7f" * 4
    assert_blocks_match(load(data).to_rgb8(), BLOCKS)


@pytest.mark.parametrize("format_name", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
@pytest.mark.parametrize("profile", [b"not a profile" * 20, PROFILE[:200]], ids=["invalid", "truncated"])
def test_load_drops_damaged_profile(format_name, profile):
    picture = load(encode_with_pillow(BLOCKS, format_name, icc_profile=profile))
    assert_blocks_match(picture.to_rgb8(), BLOCKS)
    assert picture.profile is None


def test_load_ignores_truncated_webp_metadata():
    data = encode_with_pillow(BLOCKS, "WEBP", lossless=True, xmp=b"x" * 100)
    np.testing.assert_array_equal(load(data[:-50]).to_array(), BLOCKS)


LARGE_COMPRESSED_TEXT = zlib.compress(b"history " * 5_000_000)


@pytest.mark.parametrize("frame_count", [1, 2])
@pytest.mark.parametrize(
    ("chunk_type", "payload", "overrides"),
    [
        (b"iTXt", b"XML:com.adobe.xmp\0\1\0\0\0" + LARGE_COMPRESSED_TEXT, {}),
        (b"zTXt", b"Comment\0\0" + LARGE_COMPRESSED_TEXT, {}),
        (b"iCCP", b"p\0\0" + LARGE_COMPRESSED_TEXT, {}),
        (b"iCCP", b"p\0\7not zlib", {}),
        (b"pHYs", b"\1", {}),
        (b"gAMA", bytes(4), {}),
        (b"cHRM", bytes(32), {}),
        (b"gAMA", struct.pack(">I", 100_000), {"crc": 0}),
        (b"tEXt", b"Title\0text", {"length": 5}),
        (b"tEXt", b"Title\0text", {"length": 2**30}),
    ],
    ids=lambda value: value.decode() if isinstance(value, bytes) and value.isalpha() else "",
)
def test_load_frames_ignores_large_or_damaged_png_metadata(chunk_type, payload, overrides, frame_count):
    other_frames = [Image.fromarray(BLOCKS[::-1])] * (frame_count - 1)
    data = encode_with_pillow(BLOCKS, "PNG", save_all=True, append_images=other_frames)
    frames = list(load_frames(insert_png_chunk(data, chunk_type, payload, **overrides)))
    assert len(frames) == frame_count
    np.testing.assert_array_equal(frames[0].to_array(), BLOCKS)
    assert frames[0].profile is None


def test_load_accepts_png_without_end_chunk():
    np.testing.assert_array_equal(load(ENCODERS["PNG"]()[:-12]).to_array(), BLOCKS)


def test_load_reads_hexadecimal_exif_from_png_text():
    exif = make_phone_exif(6)
    text = f"\nexif\n{len(exif):8}\n{exif.hex()}\n".encode()
    data = insert_png_chunk(ENCODERS["PNG"](), b"zTXt", b"Raw profile type exif\0\0" + zlib.compress(text))
    np.testing.assert_array_equal(load(data).to_array(), np.rot90(BLOCKS, -1))


def test_load_decodes_png_wider_than_libpng_limit():
    assert load(build_png((1_100_000, 1), 8, 0, [bytes(1_100_000)])).size == (1_100_000, 1)


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (build_png((2, 1), 1, 0, [b"\x40"]), [[0], [255]]),
        (build_png((2, 1), 4, 0, [b"\x5f"], tRNS=b"\0\x05"), [[85, 0], [255, 255]]),
        (build_png((2, 1), 2, 3, [b"\x10"], PLTE=b"\1\2\3\4\5\6", tRNS=b"\x80"), [[1, 2, 3, 128], [4, 5, 6, 255]]),
        (build_png((2, 1), 8, 2, [b"\1\2\3\4\5\6"], tRNS=b"\0\1\0\2\0\3"), [[1, 2, 3, 0], [4, 5, 6, 255]]),
        (build_16bit_png(np.array([[[300], [301]]]), tRNS=b"\x01\x2c"), [[300, 0], [301, 65535]]),
    ],
    ids=["1-bit", "4-bit keyed", "palette with alpha", "RGB keyed", "16-bit keyed"],
)
def test_load_decodes_uncommon_png_color_types(data, expected):
    assert load(data).to_array()[0].tolist() == expected


@pytest.mark.parametrize("channel_count", [1, 2, 3, 4])
def test_load_preserves_16bit_png_samples(channel_count):
    array = make_noise((5, 7, channel_count), np.uint16)
    np.testing.assert_array_equal(load(build_16bit_png(array)).to_array(), array)


@pytest.mark.parametrize("encode", [encode_heic, lambda array: encode_avif(array, 10)], ids=["HEIC", "AVIF"])
def test_load_expands_10bit_white_to_full_range(encode):
    array = load(encode(np.full((33, 47, 3), 65535, np.uint16))).to_array()
    assert array.shape == (33, 47, 3)
    assert array.max() == 65535


@pytest.mark.parametrize("format_name", ["GIF", "PNG", "TIFF", "WEBP", "AVIF"])
def test_load_never_drops_frames_silently(format_name):
    first, *rest = (Image.new("RGB", (16, 16), (level,) * 3) for level in (10, 120, 240))
    data = encode_with_pillow(first, format_name, save_all=True, append_images=rest)
    np.testing.assert_allclose([frame.to_rgb8()[8, 8, 0] for frame in list(load_frames(data))], [10, 120, 240], atol=3)
    with pytest.raises(ImageError, match="3 frames"):
        load(data)
    with pytest.warns(UserWarning, match="several frames"):
        load(Image.open(io.BytesIO(data)))


def encode_two_image_heic(group_type=None):
    """Encode BLOCKS as the second, primary image. With `group_type`, both images form an entity group."""
    pillow_heif = pytest.importorskip("pillow_heif")
    heif_file, stream = pillow_heif.from_pillow(Image.fromarray(BLOCKS[::-1])), io.BytesIO()
    heif_file.add_from_pillow(Image.fromarray(BLOCKS))
    heif_file.save(stream, quality=95, primary_index=1)
    data = stream.getvalue()
    if group_type is None:
        return data
    # The extended meta box goes to the end of the file and the original becomes padding, so that no offset changes.
    start = data.index(b"meta") - 4
    meta_payload = data[start + 8 : start + int.from_bytes(data[start : start + 4], "big")]
    first_id, second_id = (
        struct.unpack_from(">H", meta_payload, offset + 8)[0]
        for offset in range(len(meta_payload))
        if meta_payload[offset : offset + 4] == b"infe" and not meta_payload[offset + 7] & 1  # not hidden
    )
    meta_payload += struct.pack(">I4sI4s5I", 36, b"grpl", 28, group_type, 0, 100, 2, first_id, second_id)
    return data.replace(b"meta", b"free", 1) + struct.pack(">I4s", len(meta_payload) + 8, b"meta") + meta_payload


@pytest.mark.parametrize("group_type", [b"ster", b"altr"])
def test_load_returns_primary_image_of_spatial_heic(group_type):
    assert_blocks_match(load(encode_two_image_heic(group_type)).to_rgb8(), BLOCKS)


def test_load_frames_yields_independent_heic_images():
    assert len(list(load_frames(encode_two_image_heic()))) == 2


def test_load_names_missing_heic_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(MissingExtraError, match=r"scunwarp\[heic\]"):
        load(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic")
