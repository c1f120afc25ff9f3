"""Random simulation parameters with one value for each image of a batch."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from scunwarp.training.simulation.rng import RandomSampler

TAU = 2 * math.pi


class ParameterSampler:
    """Samples N×C×1×1 tensors that broadcast over N×3×H×W images. `rng` makes the choices for the whole batch."""

    def __init__(self, rng: RandomSampler, count: int) -> None:
        self.rng, self.count, self.device = rng, count, rng.device

    def uniform(self, low: float, high: float, channels: int = 1) -> Tensor:
        values = torch.empty(self.count, channels, 1, 1, device=self.device)
        return values.uniform_(low, high, generator=self.rng.generator)

    def log_uniform(self, low: float, high: float, channels: int = 1) -> Tensor:
        return self.uniform(math.log(low), math.log(high), channels).exp()

    def normal(self, channels: int = 1, side: int = 1) -> Tensor:
        return torch.randn(self.count, channels, side, side, generator=self.rng.generator, device=self.device)

    def bernoulli(self, probability: float, channels: int = 1) -> Tensor:
        return self.uniform(0, 1, channels) < probability

    def sample_smooth_field(self, side: int, knot_count: int, channels: int = 1) -> Tensor:
        """Return N×channels×side×side values in 0..1, interpolated between `knot_count` knots on each axis."""
        knots = self.uniform(0, 1, channels * knot_count**2).view(self.count, channels, knot_count, knot_count)
        identity = torch.eye(knot_count, device=self.device)[None, None]
        basis = F.interpolate(identity, (side, knot_count), mode="bicubic", align_corners=True)[0, 0]
        return (basis @ knots @ basis.T).clamp_(0, 1)

    def sample_rectangle_mask(self, side: int, min_size: float, max_size: float) -> Tensor:
        """Return an N×1×side×side boolean mask. The sizes are fractions of `side`."""
        x, y = make_coordinates(side, self.device)
        center, radius = self.uniform(-0.5, 0.5, 2) * side, self.uniform(min_size, max_size, 2) * side / 2
        return ((x - center[:, :1]).abs() < radius[:, :1]) & ((y - center[:, 1:]).abs() < radius[:, 1:])


def make_coordinates(side: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Return x as 1×1×1×side and y as 1×1×side×1, in pixels from the centre of a square image."""
    steps = torch.arange(side, device=device) - (side - 1) / 2
    return steps.view(1, 1, 1, -1), steps.view(1, 1, -1, 1)


def make_channel_offsets(device: torch.device) -> Tensor:
    """Return -1, 0 and 1 for red, green and blue, as 3×1×1."""
    return torch.arange(-1, 2, device=device).view(3, 1, 1)
