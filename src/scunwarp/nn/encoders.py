"""Encoders: N×3×H×W images in 0..1 to N×C×H×W features (section 3.1).

Each has a `receptive_radius`: the largest distance, in pixels, at which an input affects a feature.
"""

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from scunwarp.nn.config import STENConfig
from scunwarp.nn.layers import compute_local_mean

FULL_CONTRAST = 0.03  # detail with a smaller root mean square is amplified
MAX_CONTRAST_GAIN = 6


def make_conv(in_channels: int, out_channels: int, kernel_size: int = 3) -> nn.Conv2d:
    """Return a convolution that preserves height and width."""
    return nn.Conv2d(in_channels, out_channels, kernel_size, padding=kernel_size // 2)


class Encoder(nn.Module):
    """A stem convolution, followed by the backbone that `config.encoder` names."""

    def __init__(self, config: STENConfig) -> None:
        super().__init__()
        self.stem = make_conv(7, config.channels)
        self.body = BACKBONES[config.encoder](config)
        self.receptive_radius = 5 + self.body.receptive_radius

    def forward(self, image: Tensor, hint: Tensor) -> tuple[Tensor, Tensor]:
        """Return the features and the N×1×H×W local contrast, at most 1, that the detail was divided by.

        The division normalizes low-contrast text. The decoders multiply their output by the contrast again.
        """
        # The difference from the local mean is taken in float32: it keeps faint text that 16-bit floats would lose.
        detail = image - compute_local_mean(image, 1)
        energy = compute_local_mean(detail.square().mean(1, keepdim=True), 3) / FULL_CONTRAST**2
        contrast = energy.clamp(MAX_CONTRAST_GAIN**-2, 1).sqrt()
        x = torch.cat([image * 2 - 1, detail * (8 / contrast), 1 - contrast], 1)
        x = x.to(self.stem.weight.dtype, memory_format=torch.channels_last)
        return self.body(self.stem(x), hint.to(x.dtype)), contrast


class MixedConv(nn.Module):
    """A convolution whose kernel is a hint-weighted sum of several experts, so that degradations can specialize.

    An image has one hint, so inference costs as much as one ordinary convolution.
    """

    def __init__(self, channels: int, experts: int, hint_size: int) -> None:
        super().__init__()
        self.sets = make_conv(channels, experts * channels)
        self.shares = nn.Linear(hint_size, experts * channels)
        nn.init.constant_(self.shares.bias, experts**-0.5)

    def forward(self, x: Tensor, hint: Tensor) -> Tensor:
        mixing = self.shares(hint).view(len(hint), -1, x.shape[1])  # N×experts×channels
        # Mixing kernels for a batch needs a grouped convolution, which is slow on a GPU.
        return self.mix_outputs(x, mixing) if x.is_cuda and len(hint) > 1 else self.mix_kernels(x, mixing)

    def mix_outputs(self, x: Tensor, mixing: Tensor) -> Tensor:
        """Convolve with every expert, then sum the outputs with the weights `mixing`."""
        first, *rest = map(torch.mul, self.sets(x).split(x.shape[1], 1), mixing[..., None, None].unbind(1))
        return sum(rest, first)

    def mix_kernels(self, x: Tensor, mixing: Tensor) -> Tensor:
        """Sum the experts' kernels with the weights `mixing`, then convolve once."""
        weight = torch.einsum("nsc,scihw->ncihw", mixing, self.sets.weight.unflatten(0, mixing.shape[1:]))
        bias = (mixing * cast(Tensor, self.sets.bias).view(mixing.shape[1:])).sum(1)
        if len(mixing) == 1:  # reshaping would lose the channels-last layout
            return F.conv2d(x, weight[0], bias[0], padding=1)
        return F.conv2d(x.flatten(0, 1), weight.flatten(0, 1), bias.flatten(), padding=1, groups=len(x)).view_as(x)


class Residual(nn.Module):
    """Residual blocks of two mixed convolutions."""

    def __init__(self, config: STENConfig) -> None:
        super().__init__()
        self.convs = nn.ModuleList(
            MixedConv(config.channels, config.experts, config.hint_size) for _ in range(2 * config.blocks)
        )
        self.receptive_radius = len(self.convs)

    def forward(self, x: Tensor, hint: Tensor) -> Tensor:
        for i in range(0, len(self.convs), 2):
            x = self.convs[i + 1](self.convs[i](x, hint).relu_(), hint).add_(x)
        return x


class DenseBlock(nn.Module):
    """Each convolution takes the outputs of all earlier ones. The last projects back to `channels`."""

    def __init__(
        self, channels: int, growth: int, layer_count: int, last_kernel_size: int, slope: float, residual_scale: float
    ) -> None:
        super().__init__()
        self.layers = nn.ModuleList(make_conv(channels + i * growth, growth) for i in range(layer_count))
        self.last = make_conv(channels + layer_count * growth, channels, last_kernel_size)
        self.slope, self.residual_scale = slope, residual_scale

    def forward(self, x: Tensor) -> Tensor:
        stacked = x
        for layer in self.layers:
            stacked = torch.cat([stacked, F.leaky_relu(layer(stacked), self.slope)], 1)
        return x + self.residual_scale * self.last(stacked)


class RDN(nn.Module):
    """The residual dense network of Zhang et al. (2018)."""

    def __init__(self, config: STENConfig) -> None:
        super().__init__()
        width = config.channels
        self.first = make_conv(width, width)
        self.blocks = nn.ModuleList(DenseBlock(width, width, 8, 1, 0, 1) for _ in range(config.blocks))
        self.merge = nn.Sequential(make_conv(width * config.blocks, width, 1), make_conv(width, width))
        self.receptive_radius = 8 * config.blocks + 2

    def forward(self, x: Tensor, hint: Tensor) -> Tensor:
        outputs = [self.first(x)]
        for block in self.blocks:
            outputs.append(block(outputs[-1]))
        return x + self.merge(torch.cat(outputs[1:], 1))


class RRDB(nn.Module):
    """The residual-in-residual dense blocks of Wang et al. (2018)."""

    def __init__(self, config: STENConfig) -> None:
        super().__init__()
        width = config.channels
        self.blocks = nn.ModuleList(
            nn.Sequential(*(DenseBlock(width, width // 2, 4, 3, 0.2, 0.2) for _ in range(3)))
            for _ in range(config.blocks)
        )
        self.last = make_conv(width, width)
        self.receptive_radius = 15 * config.blocks + 1

    def forward(self, x: Tensor, hint: Tensor) -> Tensor:
        trunk = x
        for block in self.blocks:
            trunk = trunk + 0.2 * block(trunk)
        return x + self.last(trunk)


BACKBONES: dict[str, type[Residual | RDN | RRDB]] = {"residual": Residual, "rdn": RDN, "rrdb": RRDB}
