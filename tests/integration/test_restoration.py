"""What `unwarp` removes from a photo with the bundled weights, and what it must keep.

Run this module as a program to regenerate its golden outputs.
"""

from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from PIL import Image

from scunwarp import Unwarper
from scunwarp.geometry import get_image_corners
from scunwarp.nn.restorer import Restorer
from scunwarp.nn.tone import ToneEstimator
from scunwarp.render import SourceImage
from scunwarp.restoration.restorer import restore_image
from scunwarp.restoration.tone import correct_tone
from scunwarp.weights import load_network
from tests.helpers import fragile_content as content
from tests.helpers.example_images import PHOTO, SLIDE, TEXT, compute_max_difference, compute_psnr
from tests.helpers.scenes import compress_jpeg
from tests.helpers.screen_photos import photograph_screen

GOLDEN_DIRECTORY = Path(__file__).with_name("golden")
UNWARPER = Unwarper(device="cpu")
SCREEN = content.render_slide()
BLANK_REGION = np.s_[60:240, 220:370]
CAPTURE = photograph_screen(SCREEN)


@pytest.mark.parametrize("zoom", [1.3, 1.95, 2.1, 2.6, 3])
def test_unwarp_removes_moire_by_default(zoom):
    photo, corners, target = photograph_screen(SCREEN, zoom)
    restored, unrestored = (UNWARPER.unwarp(photo, corners, size=content.SIZE, restore=flag) for flag in (True, False))
    assert np.array_equal(restored, UNWARPER.unwarp(photo, corners, size=content.SIZE))
    assert restored[BLANK_REGION].std((0, 1)).mean() < unrestored[BLANK_REGION].std((0, 1)).mean() / 2
    assert compute_psnr(restored, target) > compute_psnr(unrestored, target) + 0.3


@pytest.mark.parametrize("image", [SLIDE, compress_jpeg(SLIDE, 80)], ids=["lossless", "jpeg"])
@pytest.mark.parametrize("tone", [False, True])
def test_unwarp_returns_a_screenshot_unchanged(image, tone):
    assert np.array_equal(UNWARPER.unwarp(image, tone=tone), image)


def test_unwarp_does_not_restore_a_digitally_warped_screenshot():
    matrix = cv2.getRotationMatrix2D((192, 128), 4, 0.9)
    image = UNWARPER.warp(SCREEN, matrix, content.SIZE, fill=40)
    corners = cv2.transform(get_image_corners(content.SIZE)[None], matrix)[0]
    restored, unrestored = (UNWARPER.unwarp(image, corners, size=content.SIZE, restore=flag) for flag in (True, False))
    assert np.array_equal(restored, unrestored)


@pytest.mark.parametrize("name", content.FEATURES)
@pytest.mark.parametrize(("camera", "min_fraction"), [(None, 0.9), (content.STRONG_MOIRE, 0.6)], ids=["mild", "strong"])
def test_unwarp_keeps_fragile_content(name, camera, min_fraction):
    unrestored = content.measure_feature_contrast(UNWARPER, name, camera, restore=False)
    assert content.measure_feature_contrast(UNWARPER, name, camera) > min_fraction * unrestored


@pytest.mark.parametrize("name", content.FEATURES)
def test_unwarp_with_tone_keeps_fragile_content(name):
    untoned = content.measure_feature_contrast(UNWARPER, name, restore=False)
    assert content.measure_feature_contrast(UNWARPER, name, content.ROOM_LIGHT, tone=True) > 0.7 * untoned


def test_unwarp_keeps_the_texture_of_a_photograph_on_a_slide():
    assert content.measure_texture_contrast(UNWARPER) > 0.9 * content.measure_texture_contrast(UNWARPER, restore=False)


def test_unwarp_with_tone_whitens_a_page_and_keeps_the_text_under_glare():
    screen = content.render_slide(lambda draw: draw.text((200, 70), "Letters near glare", "black", font_size=18))
    camera, region = content.ROOM_LIGHT | {"glare": 0.25}, np.s_[70:95, 200:360]
    untoned, toned = (content.unwarp_photograph(UNWARPER, screen, camera, tone=flag)[0] for flag in (False, True))
    is_background, is_text = screen.min(2) == 255, screen.max(2) < 60
    contrast_before, contrast_after = (
        image[region][is_background[region]].mean() - image[region][is_text[region]].mean()
        for image in (untoned, toned)
    )
    assert np.percentile(toned[is_background], 15) > 230
    assert contrast_after > 1.2 * contrast_before


def test_unwarp_with_tone_keeps_a_dark_theme_dark():
    assert content.measure_background_color(UNWARPER, *content.DARK_THEME).max() < 50


@pytest.mark.parametrize(("background", "foreground"), content.COLOR_SCHEMES)
def test_unwarp_with_tone_keeps_the_hue_of_a_colored_background(background, foreground):
    actual = content.measure_background_color(UNWARPER, background, foreground)
    assert abs((content.compute_hue(actual) - content.compute_hue(background) + 180) % 360 - 180) < 15
    assert np.ptp(actual) > 0.6 * np.ptp(background)


def test_unwarp_with_tone_does_not_bleach_a_photograph():
    (mean, clipped), (expected_mean, expected_clipped) = content.measure_photograph_brightness(UNWARPER)
    assert mean == pytest.approx(expected_mean, abs=15)
    assert clipped < expected_clipped + 0.02


def test_unwarp_restores_every_pixel_format_alike():
    def unwarp(image):
        return UNWARPER.unwarp(image, CAPTURE.corners, size=content.SIZE, tone=True)

    photo, expected = CAPTURE.photo, unwarp(CAPTURE.photo)
    with_alpha = unwarp(np.dstack([photo, np.full(photo.shape[:2], 255, np.uint8)]))
    deep = unwarp(photo.astype(np.uint16) * 257)
    tensor = unwarp(torch.from_numpy(photo).permute(2, 0, 1) / 255)
    assert (with_alpha[..., 3] == 255).all()
    assert (deep % 257).any()
    assert not tensor.is_inference()
    for actual in (with_alpha[..., :3], deep / 257, 255 * tensor.permute(1, 2, 0).numpy()):
        assert compute_psnr(actual, expected) > 44


def test_unwarp_keeps_a_neutral_photo_neutral():
    gray = CAPTURE.photo[..., 1]
    rgb, expected = (
        UNWARPER.unwarp(image, CAPTURE.corners, size=content.SIZE, tone=True) for image in (np.dstack([gray] * 3), gray)
    )
    assert (rgb == rgb[..., :1]).all()
    assert compute_max_difference(rgb[..., 0], expected) <= 2


def test_unwarp_does_not_restore_a_crop_of_a_screenshot():
    corners = get_image_corners((200, 100)) + 20
    assert np.array_equal(UNWARPER.unwarp(TEXT, corners, size=(200, 100)), TEXT[20:120, 20:220])


def run_network(role):
    """Return the output of the bundled restorer or tone estimator for a part of the example photo."""
    pixels = torch.from_numpy(PHOTO[300:396, 240:384].copy()).permute(2, 0, 1)
    if role == "restorer":
        pixels = restore_image(load_network(Restorer), SourceImage(pixels), lambda _: None).pixels
    else:
        correct_tone(load_network(ToneEstimator), pixels)
    return pixels.permute(1, 2, 0).numpy()


@pytest.mark.parametrize("role", ["restorer", "tone"])
def test_bundled_network_matches_its_golden_output(role):
    assert compute_max_difference(run_network(role), np.array(Image.open(GOLDEN_DIRECTORY / f"{role}.png"))) <= 1


if __name__ == "__main__":
    for golden_role in ("restorer", "tone"):
        Image.fromarray(run_network(golden_role)).save(GOLDEN_DIRECTORY / f"{golden_role}.png")
