"""Small networks with non-trivial weights."""

import torch

from scunwarp.nn.config import STENConfig

SMALL_CONFIG = STENConfig(channels=8, blocks=1, structure_channels=8, stripe_long=4, splines=4, fusion_window=4)


def perturb_weights(module):
    """Move every weight away from its initial value, so that no zero or one can hide a term."""
    for tensor in module.state_dict().values():
        if tensor.is_floating_point():
            tensor += 0.2 * torch.rand_like(tensor) - 0.1
    return module.eval()
