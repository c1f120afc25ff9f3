import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from scunwarp.geometry import Lens

GRID = np.mgrid[-2000:2600:47j, -2000:2400:45j]


def make_lens(k):
    return Lens((319.5, 239.5), 400.0, k)


@given(st.floats(-0.4, 0.4))
def test_distort_and_undistort_are_inverses_outside_the_image(k):
    np.testing.assert_allclose(make_lens(k).distort(*make_lens(k).undistort(*GRID)), GRID, atol=1e-6)
    np.testing.assert_allclose(make_lens(k).undistort(*make_lens(k).distort(*GRID)), GRID, atol=1e-6)


@pytest.mark.parametrize("k", [-0.35, 0.35])
def test_distort_is_monotonic(k):
    x = np.linspace(-5000, 5000, 2001)
    assert (np.diff(make_lens(k).distort(x, np.full_like(x, 239.5))[0]) > 0).all()


def test_distort_with_negative_k_moves_points_inward():
    x, y = make_lens(-0.2).distort(np.array([319.5, 819.5]), np.array([239.5, 239.5]))
    np.testing.assert_allclose([x, y], [[319.5, 719.5], [239.5, 239.5]])


def test_distort_matches_on_tensors_and_arrays():
    x, y = make_lens(-0.1).distort(*torch.tensor(GRID, dtype=torch.float32))
    assert x.dtype == torch.float32
    np.testing.assert_allclose(torch.stack([x, y]).numpy(), make_lens(-0.1).distort(*GRID), atol=0.01)
