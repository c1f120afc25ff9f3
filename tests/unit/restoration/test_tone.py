"""Tone correction is the same smooth, increasing map at any size and in every pixel format."""

from unittest import mock

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from scunwarp.images import load
from scunwarp.nn.tone import MAX_CONTRAST, ToneEstimator, ToneParameters, apply_tone
from scunwarp.restoration import tone
from scunwarp.weights import load_network
from tests.helpers.example_images import TEXT

NETWORK = load_network(ToneEstimator)
DIM_TEXT = (TEXT * np.linspace(0.45, 0.8, TEXT.shape[1])[:, None] * (1, 0.9, 0.7) + 15).astype(np.uint8)


def correct_array(array):
    picture = load(array.copy())
    tone.correct_tone(NETWORK, picture.pixels[0])
    return picture.to_input_type(picture.pixels)


@given(st.floats(0.37, 2.7), st.floats(-MAX_CONTRAST, MAX_CONTRAST), st.floats(0.14, 20), st.floats(-1, 1))
def test_apply_tone_keeps_the_order_of_gray_levels(gamma, contrast, gain, offset):
    maps = torch.tensor([gain] * 3 + [offset] * 3).view(1, 6, 1, 1).double()
    parameters = ToneParameters(maps, *torch.tensor([gamma, contrast, 1.0]).view(3, 1, 1, 1, 1).double())
    assert (apply_tone(torch.linspace(0, 1, 256).double().expand(1, 3, 1, -1), parameters).diff() > 0).all()


@settings(max_examples=8)
@given(st.integers(1, 288), st.integers(1, 192))
def test_correct_tone_has_no_seams_between_tiles(width, height):
    image = np.float32(DIM_TEXT[:height, :width] / 255)
    with mock.patch.object(tone, "CPU_TILE_SIDE", 50):
        tiled = correct_array(image)
    np.testing.assert_allclose(tiled, correct_array(image), atol=1e-5)


@pytest.mark.parametrize(("dtype", "max_value"), [("uint16", 65535), ("float16", 1), ("float64", 1)])
def test_correct_tone_agrees_across_dtypes_and_keeps_alpha(dtype, max_value):
    alpha = np.full(DIM_TEXT.shape[:2], 255)
    alpha[:4, :4] = 100
    array = (np.dstack([DIM_TEXT, alpha]) / 255 * max_value).astype(dtype)
    result = correct_array(array)
    assert result.dtype == dtype
    np.testing.assert_array_equal(result[..., 3], array[..., 3])
    assert np.abs(result[..., :3] / max_value * 255 - correct_array(DIM_TEXT)).mean() < 1


def test_correct_tone_is_not_changed_by_uniform_transparency():
    translucent = np.dstack([DIM_TEXT, np.full(DIM_TEXT.shape[:2], 128, np.uint8)])
    np.testing.assert_allclose(correct_array(translucent)[..., :3], correct_array(DIM_TEXT), atol=2)


def test_correct_tone_whitens_a_gray_image():
    result = correct_array(DIM_TEXT[..., 1])
    assert result.shape == DIM_TEXT.shape[:2]
    assert np.median(result) > 240


@pytest.mark.parametrize("shape", [(1, 1, 3), (9, 3000, 1), (40, 40, 3), (40, 40, 4)])
def test_correct_tone_keeps_blank_tiny_and_transparent_images_dark(shape):
    assert correct_array(np.zeros(shape, np.float32)).max() < 0.06
