"""The first 13 blocks of MobileNetV3-Large (Howard et al., 2019), with batch normalization folded into the weights."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class BlockSpec(NamedTuple):
    """The shape of one inverted residual block."""

    kernel_size: int
    hidden_channels: int
    out_channels: int
    stride: int = 1
    squeeze_channels: int = 0  # 0: no squeeze-and-excitation
    hard_swish: bool = False


STEM_CHANNELS = 16
# One tuple for each output stride: 2, 4, 8, 16 and 32.
STAGE_SPECS = (
    (BlockSpec(3, 16, 16),),
    (BlockSpec(3, 64, 24, 2), BlockSpec(3, 72, 24)),
    (BlockSpec(5, 72, 40, 2, 24), BlockSpec(5, 120, 40, 1, 32), BlockSpec(5, 120, 40, 1, 32)),
    (
        BlockSpec(3, 240, 80, 2, 0, True),
        BlockSpec(3, 200, 80, 1, 0, True),
        BlockSpec(3, 184, 80, 1, 0, True),
        BlockSpec(3, 184, 80, 1, 0, True),
        BlockSpec(3, 480, 112, 1, 120, True),
        BlockSpec(3, 672, 112, 1, 168, True),
    ),
    (BlockSpec(5, 672, 160, 2, 168, True),),
)


class ScaledConv2d(nn.Conv2d):
    """A convolution whose filters are multiplied by a constant `gain` for each output channel.

    Folded filters differ in magnitude by several orders. With that magnitude in `gain`, one learning rate changes
    every filter by the same fraction, and fine-tuning is stable without batch statistics.
    """

    gain: Tensor

    def __init__(self, in_channels: int, out_channels: int, kernel_size: int = 1, stride: int = 1, groups: int = 1):
        super().__init__(in_channels, out_channels, kernel_size, stride, kernel_size // 2, groups=groups)
        self.register_buffer("gain", torch.ones(out_channels))

    def forward(self, x: Tensor) -> Tensor:
        weight = self.weight * self.gain[:, None, None, None]
        return F.conv2d(x, weight, self.bias, self.stride, self.padding, groups=self.groups)


class InvertedResidual(nn.Module):
    """Expansion, depthwise convolution, optional squeeze-and-excitation, and projection, on N×C×H×W."""

    def __init__(self, in_channels: int, spec: BlockSpec) -> None:
        super().__init__()
        hidden, squeezed = spec.hidden_channels, spec.squeeze_channels
        self.has_skip = spec.stride == 1 and in_channels == spec.out_channels
        self.activation = nn.Hardswish() if spec.hard_swish else nn.ReLU(inplace=True)
        self.expand = ScaledConv2d(in_channels, hidden) if hidden != in_channels else None
        self.depthwise = ScaledConv2d(hidden, hidden, spec.kernel_size, spec.stride, groups=hidden)
        self.squeeze = ScaledConv2d(hidden, squeezed) if squeezed else None
        self.excite = ScaledConv2d(squeezed, hidden) if squeezed else None
        self.project = ScaledConv2d(hidden, spec.out_channels)

    def forward(self, x: Tensor) -> Tensor:
        hidden = self.activation(self.expand(x)) if self.expand else x
        hidden = self.activation(self.depthwise(hidden))
        if self.squeeze and self.excite:
            hidden = hidden * F.hardsigmoid(self.excite(self.squeeze(hidden.mean((2, 3), keepdim=True)).relu()))
        output: Tensor = self.project(hidden)
        return output + x if self.has_skip else output


def build_mobilenet_stages(in_channels: int) -> list[nn.Sequential]:
    """Return five stages, each of which halves the resolution. The weights are random."""
    stages = [nn.Sequential() for _ in STAGE_SPECS]
    stages[0].extend([ScaledConv2d(in_channels, STEM_CHANNELS, 3, 2), nn.Hardswish()])
    channels = STEM_CHANNELS
    for stage, specs in zip(stages, STAGE_SPECS, strict=True):
        for spec in specs:
            stage.append(InvertedResidual(channels, spec))
            channels = spec.out_channels
    return stages
