import numpy as np
import pytest
from PIL import Image

from scunwarp import ImageError
from scunwarp.images import load
from tests.helpers.image_files import assert_blocks_match
from tests.helpers.image_fixtures import encode_with_pillow, make_color_blocks, make_noise

SAMSUNG_TRAILER = b"\0\0\x01\x0a\x0e\0\0\0Image_UTC_Data1500000000000"
ENCODER_OPTIONS = [{}, {"progressive": True}, {"restart_marker_blocks": 1}, {"optimize": True, "subsampling": 0}]


@pytest.mark.parametrize("options", ENCODER_OPTIONS, ids=str)
@pytest.mark.parametrize(
    "trailer",
    [b"", b"\xff", SAMSUNG_TRAILER, *(SAMSUNG_TRAILER + np.random.default_rng(seed).bytes(5000) for seed in range(4))],
    ids=len,
)
def test_load_accepts_jpeg_without_end_marker(options, trailer):
    data = encode_with_pillow(make_noise((40, 56, 3)), "JPEG", **options)
    np.testing.assert_array_equal(load(data[:-2] + trailer).to_array(), load(data).to_array())


@pytest.mark.parametrize("options", ENCODER_OPTIONS, ids=str)
def test_load_rejects_jpeg_truncated_at_any_offset(options):
    data = encode_with_pillow(make_noise((16, 32, 3)), "JPEG", **options)
    for length in range(3, len(data) - 3):
        with pytest.raises(ImageError, match="truncated"):
            load(data[:length])


def test_load_ignores_data_after_first_image():
    data = encode_with_pillow(make_color_blocks(), "MPO", save_all=True, append_images=[Image.new("L", (8, 8))])
    assert_blocks_match(load(data).to_rgb8(), make_color_blocks())
    assert_blocks_match(load(data[:-100]).to_rgb8(), make_color_blocks())


@pytest.mark.parametrize(
    "inserted",
    [
        b"\xff\xe0\0\x07JFIF\0",
        b"\xff\xe2\0\x0eICC_PROFILE\0",
        b"\xff\xed\0\x14Photoshop 3.0\x008BIM",
        b"\xff\xff\0junk",
    ],
    ids=["JFIF", "ICC", "Photoshop", "padding"],
)
def test_load_ignores_damaged_jpeg_segment(inserted):
    data = encode_with_pillow(make_color_blocks(), "JPEG")
    assert_blocks_match(load(data[:2] + inserted + data[2:]).to_rgb8(), make_color_blocks())
