"""STEN's training loss."""

from dataclasses import replace

import pytest
import torch

from scunwarp.nn.config import STENConfig
from scunwarp.nn.sten import STEN
from scunwarp.training.simulation.jpeg import RGB_TO_YCBCR
from scunwarp.training.simulation.rng import RandomSampler
from scunwarp.training.sten.loss import compute_loss, predict_patches
from scunwarp.training.sten.pairs import TILES_PER_SAMPLE, make_pairs
from scunwarp.training.sten.recipes import DegradationRecipe
from tests.helpers.networks import SMALL_CONFIG


@pytest.fixture(autouse=True)
def seed_torch():
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        yield


def make_noise_pairs(degradation_type):
    def sample_crops(side):
        return 0.4 + 0.2 * torch.rand(1, TILES_PER_SAMPLE, 3, side, side)

    return make_pairs(sample_crops, DegradationRecipe(degradation_type, 2), RandomSampler(0, torch.device("cpu")))


def test_compute_loss_penalizes_a_loss_more_than_it_rewards_an_equal_gain():
    network, pairs = STEN(replace(SMALL_CONFIG, hinted=False)).eval(), make_noise_pairs("bicubic")
    torch.nn.init.zeros_(network.confidence.output.bias)
    bicubic, learned, _ = predict_patches(network, pairs, network.estimate_degradation(pairs.tiles))
    noise = 0.02 * torch.randn_like(bicubic)

    def compute_confidence_gradient(true_confidence):
        colors = (bicubic.lerp(learned, true_confidence) + noise).detach().view_as(pairs.colors)
        loss = compute_loss(network, pairs._replace(colors=colors), RGB_TO_YCBCR)
        return torch.autograd.grad(loss, network.confidence.output.bias)[0].item()

    assert compute_confidence_gradient(0) > -4 * compute_confidence_gradient(1) > 0


def test_compute_loss_labels_a_type_that_the_network_lacks_as_box():
    network = STEN(replace(SMALL_CONFIG, **STENConfig.IMPLICIT_FIELDS))
    compute_loss(network, make_noise_pairs("aliased"), RGB_TO_YCBCR).backward()
    types = network.config.degradation_types
    assert types[network.degradation.head[-1].bias.grad[: len(types)].argmin()] == "box"
