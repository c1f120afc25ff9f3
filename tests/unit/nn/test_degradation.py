"""The degradation estimator."""

from dataclasses import replace

import pytest
import torch
from torch.testing import assert_close

from scunwarp.nn.config import STENConfig
from scunwarp.nn.degradation import split_hint
from scunwarp.nn.sten import STEN
from scunwarp.weights import load_network, save_network
from tests.helpers.networks import SMALL_CONFIG

TILE = torch.rand(1, 1, 3, 32, 32, generator=torch.Generator().manual_seed(0))


def test_tile_count_scales_the_evidence_against_the_checkpoints_priors(tmp_path):
    priors = torch.arange(1, 9) / 36
    save_network(STEN(replace(SMALL_CONFIG, degradation_priors=priors.tolist())), tmp_path / "sten.safetensors")
    estimator = load_network(STEN, tmp_path).degradation
    one, sixteen = (split_hint(estimator(TILE.expand(-1, count, -1, -1, -1)))[0] for count in (1, 16))
    assert_close(sixteen - priors.log(), 2 * (one - priors.log()), atol=1e-4, rtol=0)


@pytest.mark.parametrize("priors", [(1.0,), (0.0,) * 8])
def test_config_rejects_priors_that_do_not_match_the_types(priors):
    with pytest.raises(ValueError, match="degradation_priors"):
        STENConfig(degradation_priors=priors)
