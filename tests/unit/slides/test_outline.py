"""Evidence that slides share."""

import numpy as np
import pytest

from scunwarp import Estimate
from scunwarp.slides.outline import Outline, compute_page_sizes
from scunwarp.slides.tracking import IDENTITY

CORNERS = np.array([[100, 80], [900, 90], [890, 540], [110, 530.0]])


def make_estimate(corners=CORNERS, confidence=0.9):
    return Estimate.from_corners(corners, (1000, 600), None, confidence)


def test_outline_outvotes_a_confident_wrong_estimate():
    outline = Outline(make_estimate(CORNERS * 0.8, 0.99), IDENTITY)
    for offset in (-1, 0, 2):
        outline.add_observation(make_estimate(CORNERS + offset, 0.7))
    assert outline.consensus.corners == pytest.approx(CORNERS)
    assert outline.support == 3


def test_compute_page_sizes_shares_one_size_among_similar_shapes_only():
    estimates = [make_estimate().with_aspect(aspect) for aspect in (1.7, 16 / 9, 16 / 9, 1.9, 4 / 3)]
    sizes = compute_page_sizes([*estimates, Estimate.create_identity((1000, 600), 0.97)])
    assert len(set(sizes[:4])) == 1
    assert [width / height for width, height in sizes[3:5]] == pytest.approx([16 / 9, 4 / 3], abs=0.002)
    assert sizes[5] == (1000, 600)


def test_compute_page_sizes_keeps_the_detail_of_a_close_up():
    close_up = Estimate.from_corners(CORNERS * 3, (3000, 1800), None).with_aspect(16 / 9)
    sizes = compute_page_sizes([make_estimate().with_aspect(16 / 9)] * 2 + [close_up])
    assert sizes == [(1280, 720), (1280, 720), (2560, 1440)]
