"""The features of an outline, and the confidence that they give."""

import numpy as np
import pytest
import torch

from scunwarp.estimation.confidence import compute_confidence, extract_features
from scunwarp.estimation.polish import Outline, polish
from scunwarp.estimation.proposals import ProposalGenerator
from scunwarp.estimation.search import Candidate
from scunwarp.nn.finder import Finder
from scunwarp.weights import load_network
from tests.helpers.scenes import make_camera_matrix, render_page, render_scene

SCENE = render_scene(
    render_page(np.random.default_rng(0), panels=False),
    np.full((480, 640, 3), 140, np.uint8),
    make_camera_matrix((640, 400), (640, 480), (8, -12, 2), 0.6, 700),
)


@pytest.fixture(scope="module")
def measure_outline():
    """Return a function from corner offsets to features, for a candidate that E is certain of."""
    with torch.no_grad():
        proposer = ProposalGenerator(SCENE.photo, load_network(Finder))

    def measure(offsets):
        corners = SCENE.corners + np.array(offsets)
        outline = Outline(corners, None, polish(SCENE.photo, corners).support)
        return extract_features(SCENE.photo, outline, Candidate(corners, 0.005, 1, corners, np.ones(4)), proposer)

    return measure


def test_compute_confidence_is_high_for_the_true_outline(measure_outline):
    assert compute_confidence(measure_outline(0)) > 0.9


def test_compute_confidence_is_low_for_an_outline_that_includes_wall(measure_outline):
    assert compute_confidence(measure_outline([[0, 0], [80, 0], [80, 70], [0, 70]])) < 0.5


def test_compute_confidence_is_low_for_an_outline_as_wide_as_two_screens(measure_outline):
    features = measure_outline(0)
    assert compute_confidence(features._replace(elongation=np.log(21 / 9 / 2))) > 0.8
    assert compute_confidence(features._replace(elongation=np.log(8 / 3 / 2))) < 0.8


def test_extract_features_detects_text_that_a_side_cuts(measure_outline):
    assert measure_outline(0).cut_content < 0.2
    assert measure_outline([[60, 0], [0, 0], [0, 0], [60, 0]]).cut_content > 0.6


def test_extract_features_detects_slanted_text(measure_outline):
    assert measure_outline(0).text_slant < 0.15
    assert measure_outline([[0, 30], [0, 0], [0, -30], [0, 0]]).text_slant > 0.4


@pytest.mark.parametrize("side_index", range(4))
def test_extract_features_detects_a_screen_that_continues_beyond_a_side(measure_outline, side_index):
    corners = np.roll(SCENE.corners, -side_index, 0)
    offsets = np.roll(np.vstack([0.3 * (corners[[3, 2]] - corners[:2]), np.zeros((2, 2))]), side_index, 0)
    assert measure_outline(0).outer_coverage < 0.1
    assert measure_outline(offsets).outer_coverage > 0.8
    assert compute_confidence(measure_outline(offsets)) < 0.8
