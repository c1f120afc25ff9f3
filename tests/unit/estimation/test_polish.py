"""Subpixel refinement of a rough outline."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scunwarp.estimation.polish import polish
from scunwarp.geometry import Lens, get_image_corners
from tests.helpers.scenes import (
    Scene,
    apply_camera_degradation,
    make_camera_matrix,
    render_clutter,
    render_page,
    render_scene,
)

PHOTO_SIZE = (480, 360)
CORNER_OFFSETS = np.array([[4.0, -3], [-2, 4], [5, 2], [-3, -4]])


def make_scene(angles=(10, -20, 4), *, dark=False, zoom=0.5, **device) -> Scene:
    rng = np.random.default_rng(0)
    return render_scene(
        render_page(rng, dark=dark),
        render_clutter(rng, PHOTO_SIZE),
        make_camera_matrix((640, 400), PHOTO_SIZE, angles, zoom, 600),
        **device,
    )


def compute_corner_error(outline, corners) -> float:
    return np.hypot(*(outline.corners - corners).T).mean()


@settings(derandomize=True, deadline=None, max_examples=8)
@given(st.tuples(st.floats(-20, 20), st.floats(-35, 35), st.floats(2, 8)), st.booleans(), st.integers(0, 99))
def test_polish_is_accurate_to_a_twentieth_of_a_pixel_without_noise(angles, dark, seed):
    scene = make_scene(angles, dark=dark)
    outline = polish(scene.photo, scene.corners + np.random.default_rng(seed).uniform(-5, 5, (4, 2)))
    assert compute_corner_error(outline, scene.corners) < 0.05
    assert outline.lens is None
    assert outline.support.min() > 0.9


@pytest.mark.parametrize("device", [{}, {"dark": True}, {"rounding": 30}, {"bezel": 8}, {"shade": 150}], ids=str)
def test_polish_is_subpixel_accurate_with_camera_degradation(device):
    scene = make_scene(**device)
    photo = apply_camera_degradation(scene.photo, np.random.default_rng(1))
    assert compute_corner_error(polish(photo, scene.corners + CORNER_OFFSETS), scene.corners) < 0.3


@pytest.mark.parametrize("shift", [-4, 4], ids=["towards the bezel's outer edge", "towards the toolbar's inner edge"])
def test_polish_prefers_the_screen_edge_to_a_nearer_one(shift):
    scene = make_scene(bezel=12)
    rough = scene.corners + np.array([[0, shift], [0, shift], [0, 0], [0, 0]])
    assert compute_corner_error(polish(scene.photo, rough, reach=0.04), scene.corners) < 0.1


def test_polish_lowers_support_for_an_occluded_edge():
    scene = make_scene()
    cv2.circle(scene.photo, scene.corners[2:].mean(0).astype(int).tolist(), 50, (40, 30, 20), -1)
    outline = polish(scene.photo, scene.corners + CORNER_OFFSETS)
    assert compute_corner_error(outline, scene.corners) < 0.05
    assert 0.55 < outline.support[2] < 0.8


def test_polish_extrapolates_a_corner_outside_the_photo():
    scene = make_scene((0, 0, 15))
    top = int(scene.corners[0, 1]) + 25
    corners = scene.corners - [0, top]
    assert compute_corner_error(polish(scene.photo[top:], corners + CORNER_OFFSETS), corners) < 0.1


def test_polish_keeps_a_side_outside_the_photo():
    scene = make_scene((0, 0, 2))
    rough = scene.corners + np.array([[3, 2], [6, -2], [6, 3], [-2, -3]])
    outline = polish(scene.photo[:, :360], rough)
    assert outline.support[1] == 0
    np.testing.assert_allclose(outline.corners[1:3, 0], rough[1:3, 0], atol=0.3)
    np.testing.assert_allclose(outline.corners[[0, 3]], scene.corners[[0, 3]], atol=0.1)


@pytest.mark.parametrize("k", [-0.12, 0.06])
def test_polish_fits_a_lens_to_bowed_edges(k):
    scene = make_scene(zoom=0.58, lens=Lens((239.5, 179.5), 300, k))
    outline = polish(apply_camera_degradation(scene.photo, np.random.default_rng(1)), scene.corners + CORNER_OFFSETS)
    assert outline.lens.k == pytest.approx(k, abs=0.01)
    assert compute_corner_error(outline, scene.corners) < 0.3


def test_polish_handles_a_large_blurred_photo():
    scene = make_scene()
    photo, corners = cv2.resize(scene.photo, None, fx=6, fy=6, interpolation=cv2.INTER_CUBIC), 6 * scene.corners + 2.5
    assert compute_corner_error(polish(photo, corners + 6 * CORNER_OFFSETS), corners) < 0.5


@pytest.mark.parametrize("size", [(32, 32), (300, 200), (40000, 64)])
def test_polish_keeps_corners_without_edges(size):
    photo = np.random.default_rng(0).integers(100, 104, (size[1], size[0], 3), np.uint8)
    rough = get_image_corners(size) * 0.8 + 3
    outline = polish(photo, rough)
    np.testing.assert_allclose(outline.corners, rough, atol=1e-6)
    assert not outline.support.any()


@pytest.mark.parametrize(
    "rough", [np.zeros((4, 2)), get_image_corners((200, 100))[[0, 2, 1, 3]], get_image_corners((200, 100)) + 5000]
)
def test_polish_returns_degenerate_corners_unchanged(rough):
    outline = polish(make_scene().photo, rough)
    np.testing.assert_allclose(outline.corners, rough, atol=1e-6)
    assert not outline.support.any()


@settings(max_examples=60)
@given(st.integers(0, 2**32 - 1))
def test_polish_stays_near_any_outline(seed):
    rng = np.random.default_rng(seed)
    rough = get_image_corners(rng.uniform(8, 500, 2)) * rng.uniform(0.7, 1.3, (4, 2)) + rng.uniform(-100, 300, 2)
    outline = polish(render_clutter(rng, PHOTO_SIZE), rough)
    assert np.abs(outline.corners - rough).max() < np.ptp(rough, axis=0).max()
    assert ((outline.support >= 0) & (outline.support <= 1)).all()
