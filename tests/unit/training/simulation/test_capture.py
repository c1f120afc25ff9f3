"""The camera and lighting simulator, and the pairs that are made with it."""

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from scunwarp.training.content_pool import ContentPool
from scunwarp.training.corpus import Corpus
from scunwarp.training.restorer.pairs import make_restorer_pairs
from scunwarp.training.simulation.moire import make_fringes
from scunwarp.training.simulation.optics import gaussian_blur
from scunwarp.training.simulation.parameters import ParameterSampler
from scunwarp.training.simulation.rng import RandomSampler
from scunwarp.training.simulation.sensor import mosaic_and_demosaic
from scunwarp.training.tone.pairs import make_tone_pairs
from tests.helpers.example_images import TEXT

CPU = torch.device("cpu")
SEEDS = st.integers(0, 999)


def make_sampler(seed, count=2):
    return ParameterSampler(RandomSampler(seed, CPU), count)


@given(st.floats(0.9, 3))
def test_gaussian_blur_matches_opencv(sigma):
    image = np.float32(TEXT[:96, :96, 1] / 255)
    actual = gaussian_blur(torch.from_numpy(image)[None, None], torch.full((1, 1, 1, 1), sigma))[0, 0]
    np.testing.assert_allclose(
        actual[16:-16, 16:-16], cv2.GaussianBlur(image, (0, 0), sigma)[16:-16, 16:-16], atol=0.01
    )


@given(SEEDS)
def test_mosaic_and_demosaic_preserves_a_flat_color(seed):
    sampler = make_sampler(seed)
    light = sampler.uniform(0, 1, 3).expand(-1, -1, 8, 8)
    torch.testing.assert_close(mosaic_and_demosaic(light, torch.zeros(()), sampler), light)


def test_make_fringes_has_zero_mean_and_stays_in_its_frequency_band():
    fine, broad = (make_fringes(64, *band, make_sampler(0, 32)) for band in ((0.2, 0.4), (0.01, 0.02)))
    assert fine.mean().abs() < 0.01 * fine.std()
    assert fine.diff().std() / fine.std() > 3 * broad.diff().std() / broad.std()


@settings(max_examples=3)
@given(SEEDS)
def test_make_restorer_pairs_aligns_the_photo_with_its_target(corpus, seed):
    pool, sampler = ContentPool(Corpus(corpus, "train"), CPU, seed), make_sampler(seed, 8)
    pairs = make_restorer_pairs(pool, 64, sampler)
    shifts = [(0, 0), (0, 1), (0, -1), (1, 0), (-1, 0)]
    errors = [(pairs.photo - pairs.target.roll(shift, (2, 3)))[..., 2:-2, 2:-2].square().mean() for shift in shifts]
    assert errors[0] == min(errors)


@pytest.mark.parametrize("make_pairs", [make_restorer_pairs, make_tone_pairs])
def test_pairs_are_in_range_and_depend_only_on_the_seed(make_pairs, corpus):
    first, second, other = (
        make_pairs(ContentPool(Corpus(corpus, "train"), CPU, seed), 96, make_sampler(seed)) for seed in (1, 1, 2)
    )
    assert torch.equal(first.photo, second.photo)
    assert not torch.equal(first.photo, other.photo)
    images = torch.cat([first.photo, first.target, other.photo, other.target])
    assert torch.equal(images, images.clamp(0, 1))
