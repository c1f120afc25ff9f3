"""Rectification of borderless close-ups, and recognition of screenshots."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scunwarp.estimation.content import is_screenshot, straighten
from scunwarp.geometry import get_image_corners
from tests.helpers.scenes import (
    apply_camera_degradation,
    compress_jpeg,
    compute_residual_distortion,
    make_camera_matrix,
    render_clutter,
    render_page,
    render_scene,
    render_view,
)

SCREEN_SIZE, PHOTO_SIZE = (640, 480), (400, 300)


def make_close_up(angles, **style):
    rng, matrix = np.random.default_rng(0), make_camera_matrix(SCREEN_SIZE, PHOTO_SIZE, angles, 0.85, 500)
    return apply_camera_degradation(
        render_view(render_page(rng, SCREEN_SIZE, **style), matrix, PHOTO_SIZE, over=2), rng
    ), matrix


@settings(derandomize=True, deadline=None, max_examples=10)
@given(st.tuples(st.floats(-20, 20), st.floats(-30, 30), st.floats(2, 8)), st.booleans(), st.booleans())
def test_straighten_rectifies_a_close_up_without_cropping(angles, dark, panels):
    photo, matrix = make_close_up(angles, dark=dark, panels=panels)
    result = straighten(photo)
    assert compute_residual_distortion(np.asarray(result.homography), matrix, PHOTO_SIZE) < (0.005 if panels else 0.02)
    outline = result.homography(get_image_corners(PHOTO_SIZE))
    np.testing.assert_allclose([outline.min(0), outline.max(0)], get_image_corners(result.size)[::2], atol=1e-3)
    assert 0.5 <= result.confidence <= 1


def test_straighten_uses_the_focal_length_for_proportions():
    photo, matrix = make_close_up((5, 35, -3))
    width, height = np.ptp((straighten(photo, 500).homography @ matrix)(get_image_corners((100, 100)) + 250), axis=0)
    assert width / height == pytest.approx(1, abs=0.03)


def test_straighten_returns_full_resolution_coordinates():
    photo, matrix = make_close_up((-10, 20, 4))
    result = straighten(cv2.resize(photo, None, fx=8, fy=8, interpolation=cv2.INTER_CUBIC))
    upscaling = np.array([[8, 0, 3.5], [0, 8, 3.5], [0, 0, 1]])
    assert compute_residual_distortion(np.asarray(result.homography), upscaling @ matrix, (3200, 2400)) < 0.007


def test_straighten_returns_none_for_a_square_on_view():
    assert straighten(make_close_up((0, 0, 0))[0]) is None


@pytest.mark.parametrize("slant", [-90, 40, 70])
def test_straighten_does_not_shear_a_square_on_chart_of_slanted_lines(slant):
    rng = np.random.default_rng(0)
    chart = render_page(rng, SCREEN_SIZE, panels=False)
    chart[120:400] = 250
    for x in range(-100, 740, 22):
        cv2.line(chart, (x, 390), (x + slant, 130), (0, 0, 255), 2, cv2.LINE_AA)
    assert straighten(apply_camera_degradation(chart, rng)) is None


@pytest.mark.parametrize("seed", range(3))
def test_straighten_returns_none_without_lines(seed):
    rng = np.random.default_rng(seed)
    photo = apply_camera_degradation(render_clutter(rng, PHOTO_SIZE), rng)
    assert straighten(photo) is None
    assert not is_screenshot(photo)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", [(1, 1), (32, 32), (50, 50), (300, 400), (40, 5000)])
@pytest.mark.parametrize("level_count", [1, 256], ids=["blank", "noise"])
def test_straighten_and_is_screenshot_reject_empty_images(shape, level_count):
    photo = np.random.default_rng(0).integers(0, level_count, (*shape, 3), np.uint8)
    assert straighten(photo) is None
    assert not is_screenshot(photo)


@pytest.mark.parametrize("dark", [False, True])
@pytest.mark.parametrize("panels", [False, True])
def test_is_screenshot_survives_resizing_and_jpeg(dark, panels):
    image = render_page(np.random.default_rng(0), dark=dark, panels=panels)
    small = cv2.resize(image, None, fx=0.7, fy=0.7, interpolation=cv2.INTER_AREA)
    large = cv2.resize(image, None, fx=1.5, fy=1.5, interpolation=cv2.INTER_CUBIC)
    for variant in (image, compress_jpeg(image, 60), small, compress_jpeg(large, 85)):
        assert is_screenshot(variant)


def test_is_screenshot_accepts_an_embedded_photo():
    rng = np.random.default_rng(0)
    image = render_page(rng)
    image[60:360, 160:560] = apply_camera_degradation(render_clutter(rng, PHOTO_SIZE), rng)
    assert is_screenshot(image)


@pytest.mark.parametrize(("angles", "noisy"), [((0, 0, 0), True), ((2, 3, 1), False), ((10, 25, 0), False)])
def test_is_screenshot_rejects_a_photo_of_a_screen(angles, noisy):
    rng = np.random.default_rng(0)
    photo = render_scene(
        render_page(rng), render_clutter(rng, PHOTO_SIZE), make_camera_matrix((640, 400), PHOTO_SIZE, angles, 0.5, 600)
    ).photo
    assert not is_screenshot(apply_camera_degradation(photo, rng) if noisy else photo)
