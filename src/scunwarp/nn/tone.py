"""The tone estimator: a smooth correction of the lighting, predicted from a thumbnail. It is not part of the paper."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from scunwarp.nn.residual import NEGATIVE_SLOPE, ResidualBlock, initialize_weights

CELL_COUNT = 96  # along each side of the thumbnail; the network sees each cell's mean, maximum and minimum
MAX_CONTRAST = 0.8  # the S-curve is strictly increasing for a contrast from -2 to 1
BLACK_OFFSET = 0.01  # keeps the slope of the gamma curve finite at black


@dataclass(frozen=True)
class ToneConfig:
    """The defaults are those of the bundled weights."""

    width: int = 32  # channels of the finest level


class ToneParameters(NamedTuple):
    maps: Tensor  # N×6×24×24: a gain for each channel, then an offset for each channel
    gamma: Tensor  # N×1×1×1
    contrast: Tensor  # N×1×1×1
    saturation: Tensor  # N×1×1×1


class ToneEstimator(nn.Module):
    """Estimates the correction for colour cast, vignetting, shadows, glare and broad bands.

    The input is the whole rectified screen as N×3×S×S sRGB in 0..1, where S is a multiple of CELL_COUNT.
    """

    role = "tone"
    Config = ToneConfig
    thumbnail_side = 8 * CELL_COUNT

    def __init__(self, config: ToneConfig) -> None:
        super().__init__()
        self.config = config
        widths = [config.width * multiplier // 2 for multiplier in (2, 3, 4, 6, 6)]
        self.stem = nn.Conv2d(12, widths[0], 3, padding=1)
        self.encoder = nn.ModuleList(
            nn.Sequential(nn.LeakyReLU(NEGATIVE_SLOPE), nn.Conv2d(fine, coarse, 3, 2, 1), ResidualBlock(coarse))
            for fine, coarse in pairwise(widths)
        )
        self.context = nn.Sequential(
            nn.Linear(2 * widths[4], 128), nn.LeakyReLU(NEGATIVE_SLOPE), nn.Linear(128, widths[4] + 9)
        )
        self.lateral = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in pairwise(widths[2:]))
        self.decoder = nn.ModuleList(ResidualBlock(width) for width in widths[2:])
        self.head = nn.Conv2d(widths[2], 6, 1)
        initialize_weights(self, self.head)

    def forward(self, thumbnail: Tensor) -> ToneParameters:
        cell = int(thumbnail.shape[2]) // CELL_COUNT
        maximum, minimum = F.max_pool2d(thumbnail, cell), -F.max_pool2d(-thumbnail, cell)
        relative = maximum / (maximum.amax((2, 3), keepdim=True) + 0.05)
        statistics = 4 * torch.cat([F.avg_pool2d(thumbnail, cell), maximum, minimum, relative], 1) - 2
        features = self.stem(statistics.to(self.stem.weight.dtype).contiguous(memory_format=torch.channels_last))
        pyramid = []
        for layer in self.encoder:
            features = layer(features)
            pyramid.append(features)
        context = self.context(torch.cat([features.mean((2, 3)), features.amax((2, 3))], 1))[..., None, None]
        features = self.decoder[2](features + context[:, 9:])
        for level in (1, 0):
            coarse = F.interpolate(self.lateral[level](features), scale_factor=2, mode="bilinear")
            features = self.decoder[level](pyramid[level + 1] + coarse)
        maps = 0.25 * self.head(features).float() + 0.1 * context[:, 3:9].float()
        gamma, contrast, saturation = (0.1 * context[:, :3].float()).tanh().split(1, 1)
        maps = torch.cat([maps[:, :3].clamp(-2, 3).exp(), maps[:, 3:]], 1)
        return ToneParameters(maps, gamma.exp(), MAX_CONTRAST * contrast, saturation.exp())


def apply_tone(image: Tensor, parameters: ToneParameters) -> Tensor:
    """Correct N×3×H×W `image` in 0..1, at any resolution. The result is not clamped."""
    maps = F.interpolate(parameters.maps, image.shape[2:], mode="bilinear")
    return apply_resized_tone(image, parameters._replace(maps=maps))


def apply_resized_tone(image: Tensor, parameters: ToneParameters) -> Tensor:
    """As `apply_tone`, where `parameters.maps` already has one value for each pixel of `image`."""
    curved = torch.addcmul(image, parameters.contrast * image * (1 - image), 2 * image - 1)
    curved = ((curved + BLACK_OFFSET).log() * parameters.gamma).exp() - BLACK_OFFSET**parameters.gamma
    corrected = torch.addcmul(parameters.maps[:, 3:], parameters.maps[:, :3], curved)
    return torch.lerp(corrected.mean(1, keepdim=True), corrected, parameters.saturation)
