"""Dark bands at the border of a screen's picture."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scunwarp import Homography, HomographyEstimator
from scunwarp.estimation.edges.dark_bands import extend_over_dark_bands
from scunwarp.estimation.polish import Outline
from scunwarp.geometry import Box, get_image_corners
from tests.helpers.example_images import SLIDE
from tests.helpers.scenes import make_camera_matrix, render_scene

SCREEN = Box(0, 0, 640, 400)
PHOTO_SIZE = (640, 480)


def photograph_box(box, angles=(8, -15, 3), shade=4):
    """Return a scene whose screen is black outside `box`, and the outline of `box` in it."""
    screen = np.zeros((400, 640, 3), np.uint8)
    screen[box.slices] = SLIDE[120:520, 40:680][box.slices]
    matrix = make_camera_matrix(SCREEN.size, PHOTO_SIZE, angles, 0.6, 700)
    scene = render_scene(screen, np.full((480, 640, 3), 130, np.uint8), matrix, shade=shade)
    return scene, Outline(Homography(matrix)(get_image_corners(box.size) + box[:2]), None, np.ones(4))


@settings(max_examples=15)
@given(st.tuples(*[st.sampled_from([0, 20, 45, 70])] * 2), st.booleans(), st.tuples(*[st.integers(-20, 20)] * 3))
def test_extend_over_dark_bands_reaches_the_bezel(depths, is_vertical, angles):
    first, second = depths
    box = Box(first, 0, 640 - second, 400) if is_vertical else Box(0, first, 640, 400 - second)
    scene, outline = photograph_box(box, angles)
    assert np.abs(extend_over_dark_bands(scene.photo, outline).corners - scene.corners).max() < 0.7


@pytest.mark.parametrize("shade", [4, 22, 120])
def test_extend_over_dark_bands_keeps_a_true_outline(shade):
    scene, outline = photograph_box(SCREEN, shade=shade)
    assert extend_over_dark_bands(scene.photo, outline) is outline


@pytest.mark.parametrize("box", [Box(0, 0, 570, 400), Box(0, 60, 640, 400)], ids=["sidebar", "header"])
def test_estimate_includes_a_dark_band(box):
    scene, _ = photograph_box(box)
    assert np.abs(HomographyEstimator(device="cpu").estimate(scene.photo).corners - scene.corners).max() < 1
