"""The tiled restorer gives what the network gives on the whole image, in every pixel format."""

from unittest import mock

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from scunwarp.nn.restorer import Restorer, RestorerConfig
from scunwarp.render import SourceImage
from scunwarp.restoration import restorer
from scunwarp.restoration.tiling import split_into_tiles

with torch.random.fork_rng([]):
    torch.manual_seed(0)
    NETWORK = Restorer(RestorerConfig(width=4)).eval().requires_grad_(False)
NETWORK.head.weight *= 30  # a new network is nearly the identity, which would hide seams


def make_noise(*shape):
    return 0.25 + 0.5 * torch.rand(shape, generator=torch.Generator().manual_seed(0))


def restore_pixels(pixels, progress=lambda _: None):
    return restorer.restore_image(NETWORK, SourceImage(pixels), progress).pixels


@given(st.integers(1, 500), st.integers(1, 500), st.integers(8, 200), st.sampled_from([1, 2, 32]))
def test_split_into_tiles_covers_each_pixel_once(width, height, max_side, alignment):
    counts = torch.zeros(height, width)
    for tile in split_into_tiles((width, height), max_side, alignment, alignment):
        counts[tile.outer.slices][tile.inner_slices] += 1
        assert tile.outer.left % alignment == tile.outer.top % alignment == 0
        assert max(tile.inner.size) < max_side + alignment
    assert (counts == 1).all()


@settings(max_examples=15)
@given(st.integers(1, 200), st.integers(1, 200))
def test_restore_image_has_no_seams_between_tiles(width, height):
    image = make_noise(3, height, width)
    with mock.patch.object(restorer, "CPU_TILE_SIDE", 12):
        actual = restore_pixels(image)
    torch.testing.assert_close(actual, NETWORK(image[None])[0].clamp(0, 1), atol=5e-4, rtol=0)


@pytest.mark.parametrize("shape", [(3, 21, 1301), (3, 1301, 21)])
def test_restore_image_has_no_seams_between_blocks(shape, monkeypatch):
    monkeypatch.setattr(restorer, "MAX_BLOCK_SIDE", 400)
    image, fractions = make_noise(*shape), []
    expected = NETWORK(image[None])[0].clamp(0, 1)
    assert (expected - image).abs().mean() > 0.01
    torch.testing.assert_close(restore_pixels(image, fractions.append), expected, atol=5e-4, rtol=0)
    assert fractions == sorted(fractions)
    assert fractions[-1] == pytest.approx(1)


def test_restorer_sees_no_further_than_its_receptive_radius():
    image = make_noise(1, 3, 32, 1024).requires_grad_()
    NETWORK(image)[..., 480:544].sum().backward()
    columns = image.grad.abs().sum((0, 1, 2)).nonzero()
    assert 200 < max(480 - columns.min(), columns.max() - 543) <= NETWORK.receptive_radius


@pytest.mark.parametrize(("dtype", "max_value"), [(torch.uint8, 255), (torch.uint16, 65535), (torch.float64, 1)])
def test_restore_image_keeps_the_dtype_and_its_precision(dtype, max_value):
    image = (make_noise(3, 40, 50) * max_value).to(dtype)
    actual = restore_pixels(image)
    assert actual.dtype == dtype
    tolerance = 1e-4 + (0 if dtype.is_floating_point else 0.5 / max_value)
    torch.testing.assert_close(
        actual.float() / max_value, restore_pixels(image.float() / max_value), atol=tolerance, rtol=0
    )


def test_restore_image_keeps_alpha_and_ignores_hidden_colors():
    image = make_noise(4, 40, 50)
    image[3, :, :20], image[3, :, 30:] = 0, 1
    recolored = image.clone()
    recolored[:3, :, :20] = 1
    assert torch.equal(restore_pixels(image), restore_pixels(recolored))
    assert torch.equal(restore_pixels(image)[3], image[3])
    image[3] = 1
    torch.testing.assert_close(restore_pixels(image)[:3], restore_pixels(image[:3]))


def test_restore_image_treats_gray_as_neutral_rgb():
    image = make_noise(1, 40, 50)
    torch.testing.assert_close(
        restore_pixels(image), restore_pixels(image.expand(3, -1, -1)).mean(0, keepdim=True), atol=2e-3, rtol=0
    )
