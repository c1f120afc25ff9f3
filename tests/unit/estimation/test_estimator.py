"""`HomographyEstimator`, on scenes that the finder's own simulator did not make."""

import cv2
import numpy as np
import pytest
import torch
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from scunwarp import Homography, HomographyEstimator, ScunwarpError, Unwarper
from scunwarp.estimation import detection
from scunwarp.estimation.search import HomographySearch
from scunwarp.geometry import compute_overlap, get_image_corners
from tests.helpers import scenes
from tests.helpers.example_images import PHOTO, SLIDE, resize_image

ESTIMATOR = HomographyEstimator(device="cpu")
SCREEN = resize_image(SLIDE, (640, 360))
WALL = np.full((480, 800, 3), (150, 140, 125), np.uint8)
LEFT = np.array([[40, 90], [350, 110], [352, 290], [36, 305]], float)
RIGHT = np.array([[440, 108], [765, 85], [770, 300], [438, 292]], float)


def place_screen(screen, room, corners, **options):
    matrix = Homography.from_corners(corners, screen.shape[1::-1]).inverse.matrix
    return scenes.render_scene(screen, room, matrix, **{"bezel": 14, **options}).photo


def degrade_photo(photo):
    return scenes.apply_camera_degradation(photo, np.random.default_rng(0), blur=0.5, noise=2, quality=90)


@settings(max_examples=8, phases=[Phase.generate])
@given(st.tuples(st.floats(-15, 15), st.floats(-25, 25), st.floats(-8, 8)), st.booleans())
def test_estimate_finds_a_screen_to_a_fraction_of_a_pixel(angles, is_dark):
    matrix = scenes.make_camera_matrix((640, 360), (800, 480), angles, 0.7, 800)
    scene = scenes.render_scene(255 - SCREEN if is_dark else SCREEN, WALL, matrix, bezel=14)
    estimate = ESTIMATOR.estimate(degrade_photo(scene.photo))
    assert estimate.kind == "screen"
    assert estimate.confidence >= 0.8
    assert np.abs(estimate.corners - scene.corners).max() < 0.5
    np.testing.assert_allclose(estimate.homography(estimate.corners), get_image_corners(estimate.size), atol=1e-6)


def test_estimate_all_finds_each_screen_once():
    photo = degrade_photo(place_screen(255 - SCREEN, place_screen(SCREEN, WALL, LEFT), RIGHT))
    estimates = sorted(ESTIMATOR.estimate_all(photo), key=lambda estimate: estimate.corners[0, 0])
    np.testing.assert_allclose([estimate.corners for estimate in estimates], [LEFT, RIGHT], atol=0.5)
    assert sorted(output.mean() > 128 for output in Unwarper().unwarp_all(photo, scale=0.3)) == [False, True]


@pytest.mark.parametrize("shade", [0, 120, 235])
def test_estimate_all_ignores_a_blank_board(shade):
    photo = place_screen(np.full_like(SCREEN, shade), place_screen(SCREEN, WALL, LEFT), RIGHT)
    (estimate,) = ESTIMATOR.estimate_all(degrade_photo(photo))
    assert compute_overlap(estimate.corners, LEFT)[0] > 0.98


def test_estimate_has_a_low_confidence_if_no_outline_matches_a_visible_screen(monkeypatch):
    monkeypatch.setattr(detection, "_search_region", lambda *_: [])
    matrix = scenes.make_camera_matrix((640, 360), (800, 480), (6, 10, 5), 0.85, 800)
    estimate = ESTIMATOR.estimate(degrade_photo(scenes.render_scene(SCREEN, WALL, matrix, bezel=14).photo))
    assert estimate.kind != "screen"
    assert estimate.confidence < 0.1


def test_estimate_finds_a_corner_outside_the_photo():
    corners = np.array([[-25, 60], [520, 95], [530, 400], [30, 420]], float)
    assert np.abs(ESTIMATOR.estimate(degrade_photo(place_screen(SCREEN, WALL, corners))).corners - corners).max() < 1


def test_estimate_returns_the_identity_for_a_screenshot():
    estimate = ESTIMATOR.estimate(SLIDE)
    assert estimate.kind == "flat"
    assert estimate.size == (1280, 720)
    assert estimate.confidence > 0.8
    assert np.array_equal(Unwarper().unwarp(SLIDE), SLIDE)


def test_estimate_straightens_a_close_up_without_cropping():
    view = Homography.from_point_pairs([[70, 135], [690, 150], [660, 640], [55, 670]], get_image_corners((400, 320)))
    estimate = ESTIMATOR.estimate(degrade_photo(scenes.render_view(SLIDE, view.matrix, (400, 320))))
    assert estimate.kind == "content"
    assert compute_overlap(estimate.corners, get_image_corners((400, 320)))[1] > 0.999


@pytest.mark.parametrize("size", [(1, 1), (20, 400), (40, 40), (4000, 33), (320, 240)])
def test_estimate_all_keeps_the_whole_photo_with_low_confidence_without_a_screen(size):
    noise = cv2.blur(np.random.default_rng(0).integers(0, 256, (*size[::-1], 3), np.uint8), (5, 5))
    (estimate,) = ESTIMATOR.estimate_all(noise)
    assert estimate.kind == "flat"
    assert estimate.size == size
    assert estimate.confidence < 0.8


def test_estimate_ignores_the_callers_autograd_mode():
    expected = ESTIMATOR.estimate(PHOTO)
    with torch.inference_mode(), torch.autocast("cpu"):
        actual = HomographyEstimator(device="cpu").estimate(PHOTO)
    assert np.array_equal(actual.corners, expected.corners)
    assert actual.confidence == expected.confidence


def test_seed_determines_the_starts(monkeypatch):
    recorded_starts, select_best = [], HomographySearch.select_best

    def record_starts(search, starts):
        recorded_starts.append(starts)
        return select_best(search, starts[:1])

    monkeypatch.setattr(HomographySearch, "select_best", record_starts)
    first_starts = []
    for seed in (1, 1, 2):
        recorded_starts.clear()
        HomographyEstimator(device="cpu", starts=12, steps=0, seed=seed).estimate(PHOTO)
        first_starts.append(recorded_starts[0])
    assert first_starts[0].shape == (12, 4, 2)
    assert np.array_equal(first_starts[0], first_starts[1])
    assert not np.array_equal(first_starts[0], first_starts[2])


def trace_relative_error(alpha):
    expected = ESTIMATOR.estimate(PHOTO).corners
    start = expected + np.array([[-18, 10], [14, -16], [20, 9], [12, 15]])
    steps = HomographyEstimator(device="cpu", steps=6, alpha=alpha).trace(PHOTO, start)
    assert len(steps) == 7
    return np.abs(steps[-1].corners - expected).mean() / np.abs(start - expected).mean()


def test_trace_descends_to_the_screen():
    assert trace_relative_error(alpha=0.05) < 0.5


def test_alpha_above_the_gradient_holds_the_descent_at_its_start():
    """E is a Euclidean norm, so its gradient's components are about 1 at most; `alpha` weights the L1 norm."""
    assert trace_relative_error(alpha=2) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(
    "options", [{"starts": 0}, {"steps": -1}, {"steps": 1.5}, {"alpha": np.nan}, {"alpha": "1"}, {"seed": -1}]
)
def test_invalid_options_are_named(options):
    with pytest.raises(ScunwarpError, match=f"`{next(iter(options))}` must be"):
        HomographyEstimator(**options)
