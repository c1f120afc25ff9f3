"""The structure estimation branch (section 3.2). Feature maps are N×H×W×C."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from scunwarp.nn.config import STENConfig
from scunwarp.nn.layers import from_windows, make_mlp, to_windows


def mix_pixels(x: Tensor) -> Tensor:
    """The pixel mixer: four groups of channels move one pixel left, right, up and down. The padding is zero."""
    padded = F.pad(x, (0, 0, 1, 1, 1, 1)).chunk(4, 3)
    return torch.cat(
        [padded[0][:, 1:-1, 2:], padded[1][:, 1:-1, :-2], padded[2][:, 2:, 1:-1], padded[3][:, :-2, 1:-1]], 3
    )


class LocalBlock(nn.Module):
    """Equation 2."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.norm = nn.BatchNorm2d(channels)
        self.mlp = make_mlp(channels, 2 * channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        return self.mlp(mix_pixels(self.norm(x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)))


class GlobalBlock(nn.Module):
    """Equations 3 to 5: half of the channels attend within horizontal stripes, and half within vertical ones."""

    def __init__(self, channels: int, long: int, short: int) -> None:
        super().__init__()
        self.stripes = ((short, long), (long, short))
        self.projections = nn.ModuleList(nn.Linear(channels, channels, bias=False) for _ in self.stripes)  # Q and V
        self.mlp = make_mlp(channels, 2 * channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        outputs = []
        for stripe, projection in zip(self.stripes, self.projections, strict=True):
            query, value = to_windows(projection(x), *stripe).chunk(2, 2)
            weights = (query @ (query * query.shape[2] ** -0.5).mT).softmax(2)
            outputs.append(from_windows(weights @ value, *stripe, like=x))
        return self.mlp(torch.cat(outputs, 3))


class StructureBranch(nn.Module):
    """Equation 6. H and W are multiples of the stripes' length."""

    def __init__(self, config: STENConfig) -> None:
        super().__init__()
        self.local = LocalBlock(config.structure_channels)
        self.stripes = GlobalBlock(config.structure_channels, config.stripe_long, config.stripe_short)

    def forward(self, x: Tensor) -> Tensor:
        return self.local(x) + self.stripes(x)
