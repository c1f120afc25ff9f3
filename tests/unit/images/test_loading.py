"""Loading of arrays, tensors and Pillow images, and conversion back to the input type."""

import io

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from scunwarp import ImageError, LimitError, NotFoundError, ScunwarpError
from scunwarp.images import Picture, load, load_picture
from tests.helpers.image_fixtures import (
    encode_with_pillow,
    make_color_blocks,
    make_noise,
    make_phone_exif,
    make_swapped_profile,
)

pytestmark = pytest.mark.filterwarnings("error")

VIEWS = {
    "contiguous": lambda a: a,
    "reversed": lambda a: a[::-1, ..., ::-1],
    "strided": lambda a: a[::2, ::2],
    "fortran": np.asfortranarray,
    "read-only": lambda a: np.broadcast_to(a, a.shape),
    "big-endian": lambda a: a.astype(a.dtype.newbyteorder(">")),
}
side_lengths = st.integers(1, 7)


def convert_round_trip(image):
    picture = load(image)
    return picture.to_input_type(picture.pixels.clone())


@given(
    st.tuples(side_lengths, side_lengths),
    st.sampled_from([(), (1,), (2,), (3,), (4,)]),
    st.sampled_from(["uint8", "uint16", "float16", "float32", "float64"]),
    st.sampled_from(list(VIEWS)),
)
def test_to_input_type_preserves_array_layout_and_dtype(size, channels, dtype, view):
    array = VIEWS[view](make_noise(size + channels, dtype))
    result = convert_round_trip(array)
    assert (result.shape, result.dtype.name) == (array.shape, dtype)
    np.testing.assert_array_equal(result, array)
    assert load(array).size == array.shape[1::-1]
    assert load(array).to_rgb8().shape == (*array.shape[:2], 3)


@given(
    st.sampled_from([(), (1,), (3,)]),
    st.tuples(st.integers(1, 4), side_lengths, side_lengths),
    st.sampled_from([torch.float16, torch.bfloat16, torch.float32, torch.float64]),
)
def test_to_input_type_preserves_tensor_layout_and_dtype(batch, shape, dtype):
    tensor = torch.from_numpy(make_noise(batch + shape, float)).to(dtype).requires_grad_()
    result = convert_round_trip(tensor)
    assert result.dtype == dtype
    assert torch.equal(result, tensor)
    assert load(tensor).to_rgb8().shape == (*shape[1:], 3)


def test_load_does_not_copy_array():
    array = make_noise()
    assert np.shares_memory(load(array).to_rgb8(), array)


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
def test_to_rgb8_scales_and_composites_on_white(dtype):
    max_value = {"uint8": 255, "uint16": 65535, "float32": 1}[dtype]
    array = (np.array([[[0.2, 0.4, 1, 1], [0, 0, 0, 0], [0, 0, 1, 0.2]]]) * max_value).astype(dtype)
    assert load(array).to_rgb8().tolist() == [[[51, 102, 255], [255, 255, 255], [204, 204, 255]]]


@pytest.mark.parametrize(
    ("mode", "expected_mode"),
    [
        *((mode, mode) for mode in ("L", "LA", "RGB", "RGBA")),
        *((mode, "RGB") for mode in ("P", "CMYK", "YCbCr", "HSV", "RGBX")),
        ("1", "L"),
        ("PA", "RGBA"),
        ("RGBa", "RGBA"),
    ],
)
def test_load_converts_pillow_modes(mode, expected_mode):
    image = Image.fromarray(make_color_blocks()).convert("RGBA" if mode == "RGBa" else "RGB").convert(mode)
    result = convert_round_trip(image)
    assert result.mode == expected_mode
    np.testing.assert_array_equal(result, image.convert(expected_mode))


@pytest.mark.parametrize(("dtype", "mode"), [("<u2", "I;16"), (">u2", "I;16"), ("int32", "I;16"), ("float32", "F")])
def test_load_does_not_clip_high_bit_depth_gray(dtype, mode):
    array = make_noise((5, 6), "float32" if mode == "F" else "uint16")
    result = convert_round_trip(Image.fromarray(array.astype(dtype)))
    assert result.mode == mode
    np.testing.assert_array_equal(result, array)


def test_load_orients_pillow_image_without_modifying_it():
    image = Image.open(
        io.BytesIO(
            encode_with_pillow(make_color_blocks(), "PNG", exif=make_phone_exif(6), icc_profile=make_swapped_profile())
        )
    )
    result = convert_round_trip(image)
    np.testing.assert_array_equal(result, np.rot90(make_color_blocks(), -1))
    assert result.info == {"icc_profile": image.info["icc_profile"]}
    assert (image.size, image.getexif()[0x0112]) == ((48, 32), 6)


@pytest.mark.parametrize("format_name", ["PNG", "JPEG", "WEBP", "TIFF"])
def test_to_pillow_profile_survives_pillow_save(format_name):
    profile = make_swapped_profile()
    result = convert_round_trip(encode_with_pillow(make_color_blocks(), "PNG", icc_profile=profile))
    assert load(encode_with_pillow(result, format_name)).profile == profile


def test_to_input_type_returns_pillow_image_for_files(tmp_path):
    path = tmp_path / "no suffix, and ünïcödé"
    path.write_bytes(encode_with_pillow(make_color_blocks(), "PNG"))
    with path.open("rb") as file:
        for source in (path, str(path), path.read_bytes(), bytearray(path.read_bytes()), file, file):
            result = convert_round_trip(source)
            assert isinstance(result, Image.Image)
            np.testing.assert_array_equal(result, make_color_blocks())
        assert not file.closed


def test_to_input_type_returns_picture_for_picture():
    result = convert_round_trip(
        load(encode_with_pillow(make_color_blocks(), "PNG", icc_profile=make_swapped_profile()))
    )
    assert isinstance(result, Picture)
    assert result.profile[128:] == make_swapped_profile()[128:]


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (np.zeros((0, 5, 3), np.uint8), "empty"),
        (torch.zeros(0, 3, 5, 5), "empty"),
        (Image.new("RGB", (0, 4)), "empty"),
        (b"", "empty"),
        (np.full((4, 4), np.nan), "NaN"),
        (torch.full((3, 4, 4), torch.inf), "infinity"),
        (np.float32(make_color_blocks()), "255"),
        (torch.linspace(-1, 1, 48).view(3, 4, 4), "-1 to 1"),
        (np.zeros((3, 20, 20), np.uint8), "channels last"),
        (torch.zeros(20, 20, 3), "C×H×W"),
        (np.zeros((4, 4), np.int64), "int64"),
        (torch.zeros(1, 4, 4, dtype=torch.bool), "bool"),
        (Image.new("I", (4, 4), 70_000), "65535"),
        (None, "NoneType"),
        (io.StringIO("text"), '"rb"'),
        (b"<html>Not found</html>", "not an image"),
    ],
)
def test_load_names_cause_of_invalid_image(image, cause):
    with pytest.raises(ImageError, match=cause) as error_info:
        load(image)
    assert isinstance(error_info.value, ValueError)


def test_load_rejects_missing_file_and_directory(tmp_path):
    with pytest.raises(NotFoundError, match=r"missing\.png") as error_info:
        load(tmp_path / "missing.png")
    assert isinstance(error_info.value, FileNotFoundError)
    with pytest.raises(ScunwarpError, match=tmp_path.name):
        load(tmp_path)


@pytest.mark.parametrize(
    "image",
    [np.broadcast_to(np.float32(0), (10**6, 10**6)), torch.zeros(1).expand(3, 10**6, 10**6)],
    ids=["array", "tensor"],
)
def test_load_rejects_oversized_array_before_reading_it(image):
    with pytest.raises(LimitError, match="300 MP"):
        load(image)


def test_load_picture_discards_input_type():
    picture = load_picture(make_noise())
    assert isinstance(picture.to_input_type(picture.pixels), Picture)


def test_load_expands_only_existing_home_directories(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    (tmp_path / "~lock.png").write_bytes(encode_with_pillow(make_color_blocks(), "PNG"))
    assert load("~lock.png").size == load("~/~lock.png").size == (48, 32)
