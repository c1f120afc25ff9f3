"""The structure-texture fusion module (section 3.4). Feature maps are N×H×W×C."""

import torch
from torch import Tensor, nn

from scunwarp.nn.config import STENConfig
from scunwarp.nn.layers import from_windows, make_mlp, to_windows


class Fusion(nn.Module):
    """Equations 11 to 14, with retrieval inside square windows. As in the paper, keys are at half resolution."""

    def __init__(self, config: STENConfig) -> None:
        super().__init__()
        width = config.structure_channels
        self.window = config.fusion_window
        self.entry = nn.Linear(config.splines**2, width)
        self.mlp = make_mlp(2 * width, 2 * width, width)

    def forward(self, structure: Tensor, texture: Tensor) -> Tensor:
        queries = to_windows(structure, self.window, self.window)
        values = to_windows(self.entry(texture[:, ::2, ::2]), self.window // 2, self.window // 2)
        # A query's norm does not affect the argmax, so only its best score is divided by it.
        score, position = ((values / _compute_norm(values)) @ queries.mT).max(1)
        window_starts = torch.arange(values.shape[0], device=values.device)[:, None] * values.shape[1]
        retrieved = values.flatten(0, 1).index_select(0, (window_starts + position).flatten()).view_as(queries)
        fused = queries + self.mlp(torch.cat([retrieved, queries], 2)) * (score[..., None] / _compute_norm(queries))
        return from_windows(fused, self.window, self.window, like=structure)


class SumFusion(nn.Module):
    """Replaces the fusion module with a sum, for the ablation."""

    def __init__(self, config: STENConfig) -> None:
        super().__init__()
        self.entry = nn.Linear(config.splines**2, config.structure_channels)

    def forward(self, structure: Tensor, texture: Tensor) -> Tensor:
        return structure + self.entry(texture)


def _compute_norm(x: Tensor) -> Tensor:
    return (x.square().sum(-1, keepdim=True) + 1e-4).sqrt().to(x.dtype)
