"""Building blocks that the networks share. Feature maps are N×H×W×C."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def make_mlp(*widths: int) -> nn.Sequential:
    """Return linear layers with the given input, hidden and output widths, with ReLUs between them."""
    layers = [layer for a, b in pairwise(widths) for layer in (nn.Linear(a, b), nn.ReLU(inplace=True))]
    return nn.Sequential(*layers[:-1])


def make_constant(like: Tensor, *values: float) -> Tensor:
    """Equivalent to `like.new_tensor(values)`, without the host copy that stalls a GPU and breaks a CUDA graph."""
    return torch.stack([like.new_full((), value) for value in values])


def compute_local_mean(images: Tensor, radius: int) -> Tensor:
    """Box-filter N×C×H×W images, with replicated borders. Sums of shifted views are faster than pooling."""
    side, total = 2 * radius + 1, F.pad(images, [radius] * 4, "replicate")
    for axis in (2, 3):
        first, *rest = (total.narrow(axis, shift, images.shape[axis]) for shift in range(side))
        total = sum(rest, first)
    return total / side**2


def to_windows(x: Tensor, height: int, width: int) -> Tensor:
    """Split N×H×W×C into (N·windows)×(height·width)×C. H and W must be multiples of the window size."""
    n, h, w, c = x.shape
    return x.reshape(n, h // height, height, w // width, width, c).transpose(2, 3).reshape(-1, height * width, c)


def from_windows(windows: Tensor, height: int, width: int, like: Tensor) -> Tensor:
    """Invert `to_windows`, for a map with the batch size, height and width of `like`."""
    n, h, w, _ = like.shape
    return windows.reshape(n, h // height, w // width, height, width, -1).transpose(2, 3).reshape(n, h, w, -1)
