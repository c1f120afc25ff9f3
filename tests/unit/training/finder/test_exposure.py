"""The simulated camera's exposure."""

from random import Random

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from scunwarp.training.finder.exposure import expose_radiance


@given(st.integers(0, 10_000), st.floats(0.3, 4))
def test_expose_radiance_keeps_a_screen_brighter_than_its_room(seed, white_level):
    radiance = np.full((96, 128, 3), 0.02 * white_level, np.float32)
    radiance[24:72, 32:96] = 0.8 * white_level
    photo = expose_radiance(radiance, white_level, Random(seed))
    assert (photo.shape, photo.dtype) == (radiance.shape, np.uint8)
    assert photo[28:68, 36:92].min() > int(photo[:20].max()) + 20


def test_expose_radiance_keeps_a_black_scene_dark():
    photos = [expose_radiance(np.zeros((96, 128, 3), np.float32), 1, Random(seed)) for seed in range(20)]
    assert np.max(photos) < 64
