"""The bicubic fallback, and the confidence that blends towards it."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from torch.testing import assert_close

from scunwarp.nn.config import STENConfig
from scunwarp.nn.sten import STEN, locate_neighbors, sample_bilinear
from tests.helpers.networks import SMALL_CONFIG, perturb_weights

SIDE, SCALE = 12, 3
STEPS = (torch.arange(SIDE * SCALE) + 0.5) / SCALE - 0.5
POINTS = torch.cartesian_prod(STEPS, STEPS).flip(1)[None]
SHAPES = torch.full((1, POINTS.shape[1], 10), 0.3)


@pytest.fixture(autouse=True)
def seed_torch():
    with torch.random.fork_rng([]), torch.no_grad():
        torch.manual_seed(0)
        yield


def test_zero_confidence_gives_pillows_bicubic():
    network, image = perturb_weights(STEN(SMALL_CONFIG)), torch.rand(1, 3, SIDE, SIDE)
    network.confidence.output.bias.fill_(-100)
    colors = network(network.encode(image, torch.rand(1, SMALL_CONFIG.hint_size)), POINTS, SHAPES)
    size = (SIDE * SCALE, SIDE * SCALE)
    expected = np.dstack([Image.fromarray(plane.numpy()).resize(size, Image.Resampling.BICUBIC) for plane in image[0]])
    interior = np.s_[2 * SCALE : -2 * SCALE, 2 * SCALE : -2 * SCALE]
    assert_close(colors.view(*size, 3)[interior], torch.from_numpy(expected)[interior], atol=1e-5, rtol=0)


def test_learned_confidence_varies_with_the_pixel_and_the_hint():
    network, image = perturb_weights(STEN(SMALL_CONFIG)), torch.rand(1, 3, SIDE, SIDE)
    network.confidence.output.bias.zero_()
    first, second = (
        network.predict(network.encode(image, hint), POINTS, SHAPES).confidence
        for hint in torch.eye(SMALL_CONFIG.hint_size)[:2, None]
    )
    assert 0 < first.min() < first.max() - 0.01 < 1
    assert (first - second).abs().mean() > 1e-3


def test_decode_texture_adds_up_to_forward():
    network, image = perturb_weights(STEN(SMALL_CONFIG)), torch.rand(1, 3, SIDE, SIDE)
    network.confidence.output.bias.zero_()
    features = network.encode(image, torch.rand(1, SMALL_CONFIG.hint_size))
    cells, offsets = locate_neighbors(POINTS[0], (SIDE, SIDE))
    residual = network.decode_texture(features, cells, offsets, *network.embed_pixel_shape(SHAPES[0]))
    assert_close(sample_bilinear(features.base, POINTS) + residual, network(features, POINTS, SHAPES))


@pytest.mark.parametrize(("nearest_probability", "expected"), [(0, 1), (0.2, 1), (0.35, 0.7), (0.5, 0.4), (1, 0.4)])
def test_checkpoints_without_a_learned_confidence_keep_their_ramp(nearest_probability, expected):
    config = replace(SMALL_CONFIG, **STENConfig.IMPLICIT_FIELDS)
    network, hint = STEN(config).eval(), torch.zeros(1, config.hint_size)
    hint[0, config.degradation_types.index("nearest")] = nearest_probability
    confidence = network.predict(network.encode(torch.rand(1, 3, SIDE, SIDE), hint), POINTS, SHAPES).confidence
    assert_close(confidence, torch.full_like(confidence, expected))
