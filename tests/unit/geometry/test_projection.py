import numpy as np
import torch
from hypothesis import given

from scunwarp import Homography
from scunwarp.geometry.projection import project_unit_square
from tests.helpers.strategies import convex_quadrilaterals

UNIT_SQUARE = [[0, 0], [1, 0], [1, 1], [0, 1]]
POINTS = np.array([*UNIT_SQUARE, [0.3, 0.6], [-0.2, 1.2]])


@given(convex_quadrilaterals())
def test_project_unit_square_matches_homography(corners):
    actual = project_unit_square(torch.tensor(corners)[None], torch.tensor(POINTS))[0]
    np.testing.assert_allclose(actual, Homography.from_point_pairs(UNIT_SQUARE, corners)(POINTS), atol=1e-3)
