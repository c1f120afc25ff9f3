"""Aspect ratios and output sizes from corners."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scunwarp import Estimate
from scunwarp.estimation.proportions import aspect_ratio, natural_size
from scunwarp.geometry import get_image_corners
from tests.helpers.scenes import make_camera_matrix, project_points

PHOTO_SIZE = (2000, 1500)
ROTATIONS = st.tuples(st.floats(-25, 25), st.floats(-40, 40), st.floats(-10, 10))
QUICK_SETTINGS = settings(derandomize=True, deadline=None, max_examples=40)


def project_screen(screen, rotation, focal=1800.0):
    return project_points(
        make_camera_matrix(screen, PHOTO_SIZE, rotation, 1200 / max(screen), focal), get_image_corners(screen)
    )


@QUICK_SETTINGS
@given(st.sampled_from([(1920, 1080), (1280, 800), (1024, 768), (1080, 2340)]), ROTATIONS)
def test_aspect_ratio_returns_common_ratios_exactly(screen, rotation):
    assert aspect_ratio(project_screen(screen, rotation), PHOTO_SIZE, 1800) == pytest.approx(screen[0] / screen[1])


@QUICK_SETTINGS
@given(st.integers(400, 3000), ROTATIONS, st.floats(1400, 2400))
def test_aspect_ratio_error_is_bounded_without_a_focal_length(width, rotation, focal):
    """A rotation about one axis alone leaves the ratio to a guess at the focal length, which sets this bound."""
    assert aspect_ratio(project_screen((width, 1000), rotation, focal), PHOTO_SIZE) == pytest.approx(
        width / 1000, rel=0.16
    )


def test_aspect_ratio_ignores_a_common_ratio_far_from_the_geometry():
    assert aspect_ratio(project_screen((400, 1000), (0, 12, 0), 1400), PHOTO_SIZE) == pytest.approx(0.4, rel=0.05)


@pytest.mark.parametrize("rotation", [(0, 0, 0), (20, 30, 5)])
def test_aspect_ratio_keeps_a_well_measured_uncommon_ratio(rotation):
    assert aspect_ratio(project_screen((1420, 1000), rotation), PHOTO_SIZE) == pytest.approx(1.42, rel=0.015)


def test_aspect_ratio_uses_the_focal_length_for_parallel_sides():
    corners = project_screen((2000, 1000), (0, 45, 0), 5000)
    assert aspect_ratio(corners, PHOTO_SIZE, 5000) == pytest.approx(2, rel=0.02)


@pytest.mark.parametrize("focal", [1400, 3000, 4400])
def test_from_corners_lowers_the_confidence_where_the_proportions_are_open(focal):
    """A rotation about one axis leaves the ratio open unless the focal length is known."""
    corners = project_screen((1920, 1080), (0, 45, 0), focal)
    assert Estimate.from_corners(corners, PHOTO_SIZE, None, 0.98).confidence < 0.8
    assert (
        Estimate.from_corners(project_screen((1920, 1080), (12, 25, 3), focal), PHOTO_SIZE, None, 0.98).confidence > 0.9
    )
    assert Estimate.from_corners(corners, PHOTO_SIZE, focal, 0.98).confidence > 0.9
    assert Estimate.from_corners(corners, PHOTO_SIZE, None).confidence == 1


def test_aspect_ratio_tolerates_a_cropped_photo():
    corners = project_screen((1920, 1080), (12, 25, 3)) - [350, 0]
    assert aspect_ratio(corners, (1650, 1250)) == pytest.approx(16 / 9, rel=0.02)


def test_aspect_ratio_does_not_snap_a_part_of_a_screen():
    corners = project_screen((1770, 1000), (0, 0, 0))
    assert aspect_ratio(corners, PHOTO_SIZE) == 16 / 9
    assert aspect_ratio(corners, PHOTO_SIZE, whole=False) == pytest.approx(1.77, rel=0.001)


@QUICK_SETTINGS
@given(ROTATIONS)
def test_natural_size_downsamples_no_side(rotation):
    corners = 3 * project_screen((1920, 1080), rotation)
    width, height = natural_size(corners, 16 / 9)
    excess = np.array([width, height] * 2) - np.hypot(*(np.roll(corners, -1, axis=0) - corners).T)
    assert abs(excess.min()) <= 0.5
    assert width / height == pytest.approx(16 / 9, rel=0.001)


@pytest.mark.parametrize(("screen", "size"), [((640, 480), (1280, 960)), ((40, 30), (160, 120)), ((2000, 1500),) * 2])
def test_natural_size_enlarges_only_small_screens(screen, size):
    assert natural_size(get_image_corners(screen), 4 / 3) == size


def test_natural_size_is_bounded_for_a_grazing_view():
    width, height = natural_size([[0, 0], [100, 1400], [100, 1600], [0, 3000]], 16 / 9)
    assert width * height < 8.1 * 160_000
