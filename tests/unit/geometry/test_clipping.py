import numpy as np
import pytest

from scunwarp import GeometryError, Homography, Unwarper
from scunwarp.geometry.clipping import is_source_visible

IMAGE = np.full((48, 64, 3), 200, np.uint8)


@pytest.mark.parametrize(
    "corners",
    [
        [[800, 600], [900, 600], [900, 700], [800, 700]],
        [[63.5, 0], [90, 0], [90, 40], [63.5, 40]],  # touches the border
        [[-40, 10], [10, -40], [-10, -60], [-60, -10]],  # only its bounding box overlaps
    ],
)
def test_unwarp_rejects_corners_outside_the_image(corners):
    with pytest.raises(GeometryError, match="no part of the 64×48 image"):
        Unwarper().unwarp(IMAGE, corners)


def test_unwarp_accepts_corners_that_surround_the_image():
    output = Unwarper().unwarp(IMAGE, [[-9, -9], [72, -9], [72, 56], [-9, 56]], size=(32, 24))
    np.testing.assert_allclose(output[12, 16], 200, atol=5)


@pytest.mark.parametrize(
    ("matrix", "expected"),
    [
        ([[1, 0, 63], [0, 1, 0]], True),
        ([[1, 0, 64], [0, 1, 0]], False),
        ([[-1, 0, 63], [0, 1, 0]], True),
        ([[-1, 0, -1], [0, 1, 0]], False),
        ([[1, 0, 0], [0, 1, 0], [-0.05, 0, 1]], True),
        ([[-1, 0, -10], [0, -1, -10], [-0.05, 0, 1]], False),  # only the side beyond the horizon lands in the output
    ],
)
def test_is_source_visible(matrix, expected):
    assert is_source_visible(Homography(matrix), (64, 48), (64, 48)) == expected
