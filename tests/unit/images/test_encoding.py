import io
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image
from PIL.ExifTags import IFD, Base

from scunwarp import InputError, LimitError
from scunwarp.images import encode_image, load, save
from scunwarp.images.formats import WRITABLE_FORMATS
from tests.helpers.image_files import assert_blocks_match
from tests.helpers.image_fixtures import (
    CAMERA_SERIAL_NUMBER,
    GPS_LOCATION,
    build_16bit_png,
    encode_with_pillow,
    make_color_blocks,
    make_noise,
    make_phone_exif,
    make_swapped_profile,
)

BLOCKS = make_color_blocks()
PROFILE = make_swapped_profile()


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize("channel_count", [1, 2, 3, 4])
@pytest.mark.parametrize("size", [(5, 7), (1, 1), (3, 1), (1, 4)])
def test_encode_image_is_lossless(suffix, dtype, channel_count, size):
    array = make_noise((*size, channel_count), dtype)
    np.testing.assert_array_equal(load(encode_image(load(array), suffix)).to_array(), array, strict=True)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("channel_order", [[0], [2, 1, 0], [2, 1, 0, 3]])
@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_encode_image_output_is_readable_by_pillow_or_opencv(suffix, channel_order, dtype):
    array = make_noise((5, 7, len(channel_order)), dtype)
    if dtype == "uint8":
        np.testing.assert_array_equal(Image.open(io.BytesIO(encode_image(load(array), suffix))), array.squeeze())
        return
    decoded = cv2.imdecode(np.frombuffer(encode_image(load(array), suffix), np.uint8), cv2.IMREAD_UNCHANGED)
    np.testing.assert_array_equal(decoded.reshape(array.shape)[..., channel_order], array)


def test_encode_image_stores_floats_as_16_bits():
    data = encode_image(load(np.float32([[-0.1, 0.2, 1.1]])), ".png")
    assert load(data).to_array().ravel().tolist() == [0, 13107, 65535]


def test_encode_image_scales_16_bits_for_8bit_formats():
    picture = load(build_16bit_png(BLOCKS * np.uint16(257)))
    np.testing.assert_array_equal(picture.to_pillow(), BLOCKS)
    assert_blocks_match(load(encode_image(picture, ".jpg")).to_rgb8(), BLOCKS)


@pytest.mark.parametrize("suffix", WRITABLE_FORMATS)
@pytest.mark.parametrize("bit_depth", [8, 16])
def test_encode_image_keeps_profile_and_strips_private_metadata(suffix, bit_depth):
    exif = make_phone_exif()
    if bit_depth == 16:
        data = build_16bit_png(BLOCKS * np.uint16(257), eXIf=exif[6:], iCCP=b"p\0\0" + zlib.compress(PROFILE))
    else:
        private_metadata = {"exif": exif, "xmp": GPS_LOCATION.encode(), "comment": CAMERA_SERIAL_NUMBER}
        data = encode_with_pillow(BLOCKS, "JPEG", icc_profile=PROFILE, dpi=(300, 300), **private_metadata)
    encoded = encode_image(load(data), suffix)
    for private_text in (CAMERA_SERIAL_NUMBER, GPS_LOCATION):
        assert private_text.encode() in data
        assert private_text.encode() not in encoded
    with Image.open(io.BytesIO(encoded)) as image:
        assert not {Base.Orientation, IFD.Exif, IFD.GPSInfo} & set(image.getexif())
        assert image.info.get("icc_profile") == (None if suffix == ".bmp" else PROFILE)
        assert_blocks_match(image, BLOCKS[..., ::-1] if suffix == ".bmp" else BLOCKS)


@pytest.mark.parametrize("suffix", WRITABLE_FORMATS)
@pytest.mark.parametrize("channel_count", [2, 4])
def test_encode_image_keeps_alpha_or_composites_on_white(suffix, channel_count):
    array = np.full((32, 32, channel_count), 40, np.uint8)
    array[:, :16, -1], array[:, 16:, -1] = 0, 255
    result = load(encode_image(load(array), suffix))
    has_alpha = result.to_array().shape[2] % 2 == 0
    assert has_alpha == (WRITABLE_FORMATS[suffix] not in ("JPEG", "BMP"))
    np.testing.assert_allclose(result.to_rgb8()[16, [4, 28]], [[255] * 3, [40] * 3], atol=2)


def test_save_leaves_no_file_for_unsupported_size_or_suffix(tmp_path):
    with pytest.raises(LimitError, match="16383"):
        save(load(np.zeros((1, 20_000), np.uint8)), tmp_path / "wide.webp")
    with pytest.raises(InputError, match=r"\.png"):
        save(load(BLOCKS), tmp_path / "a.xyz")
    assert not list(tmp_path.iterdir())
