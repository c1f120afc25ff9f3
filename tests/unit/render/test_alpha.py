"""Enlargement of images with transparency."""

import numpy as np
import pytest
from PIL import Image

from scunwarp import Unwarper
from tests.helpers.example_images import TEXT, compute_psnr, resize_image

UNWARPER = Unwarper(device="cpu")
COVERAGE = np.clip((240.0 - TEXT[:96, :144, 1:2]) * 1.4, 0, 255).astype(np.uint8).repeat(3, 2)


def composite_over(rgba, background):
    alpha = rgba[..., 3:] / 255
    return rgba[..., :3] * alpha + np.multiply(background, 1 - alpha)


def make_text(coverage, color):
    return np.dstack([np.full_like(coverage, color), coverage[..., 0]])


@pytest.mark.parametrize(("color", "background"), [((0, 0, 0), 255), ((255, 255, 255), 0), ((200, 30, 60), 255)])
def test_upscale_sharpens_text_on_transparency_as_on_opaque_background(color, background):
    expected, small = (
        composite_over(make_text(COVERAGE, color), background),
        make_text(resize_image(COVERAGE, (72, 48)), color),
    )
    opaque = composite_over(small, background).round().astype(np.uint8)
    baseline = compute_psnr(np.asarray(Image.fromarray(opaque).resize((144, 96), Image.BICUBIC)), expected)
    opaque_gain = compute_psnr(UNWARPER.upscale(opaque, 2), expected) - baseline
    transparent_gain = compute_psnr(composite_over(UNWARPER.upscale(small, 2), background), expected) - baseline
    assert transparent_gain > 0.85 * opaque_gain > 2


def test_upscale_keeps_color_of_transparent_text_exact():
    output = UNWARPER.upscale(make_text(resize_image(COVERAGE, (72, 48)), (200, 30, 60)), 3)
    assert (output[output[..., 3] > 0][:, :3] == (200, 30, 60)).all()


@pytest.mark.parametrize("alpha", [128, 255])
def test_upscale_keeps_constant_alpha_exact(alpha):
    image = np.dstack([TEXT[:32, :48], np.full((32, 48), alpha, np.uint8)])
    assert (UNWARPER.upscale(image, 2)[..., 3] == alpha).all()
