"""The `Estimate` value class."""

import numpy as np
import pytest

from scunwarp import Estimate, ScunwarpError
from scunwarp.geometry import get_image_corners

CORNERS = np.array([[40, 90], [350, 110], [352, 290], [36, 305]], float)
ESTIMATE = Estimate.from_corners(CORNERS, (400, 320), None)


@pytest.mark.parametrize("aspect", [2, 4 / 3, 0.5])
def test_with_aspect_keeps_corners_and_sets_proportions(aspect):
    result = ESTIMATE.with_aspect(aspect)
    assert result.size[0] / result.size[1] == pytest.approx(aspect, rel=2e-3)
    assert result.confidence == 1
    np.testing.assert_allclose(result.homography(CORNERS), get_image_corners(result.size), atol=1e-6)


def test_with_aspect_stretches_a_flat_estimate_only_if_its_ratio_differs():
    flat = Estimate.create_identity((720, 405), 0.97)
    assert flat.with_aspect(16 / 9) is flat
    assert flat.with_aspect(4 / 3).size == (720, 540)
    assert flat.with_aspect(4 / 3).kind == "content"


@pytest.mark.parametrize("aspect", [0, -1, float("nan"), float("inf"), 1e6, "16:9"])
def test_with_aspect_rejects_invalid_values(aspect):
    with pytest.raises(ScunwarpError, match="`aspect` must be"):
        ESTIMATE.with_aspect(aspect)


def test_draw_outlines_a_copy():
    photo = np.zeros((320, 400, 3), np.uint8)
    assert ESTIMATE.draw(photo).getpixel((351, 200)) == (0, 208, 96)
    assert not photo.any()


def test_repr_html_shows_the_output_size():
    assert f"{ESTIMATE.size[0]}×{ESTIMATE.size[1]}" in ESTIMATE._repr_html_()
