"""The restorer: a U-Net that undoes the camera. It is not part of the paper."""

from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from scunwarp.nn.photo_classifier import PhotoClassifier
from scunwarp.nn.residual import ResidualBlock, initialize_weights

WIDTH_MULTIPLIERS = (1, 2, 3, 4, 4)  # for each level; level i has the stride 2 ** (i + 1)
OUTPUT_SCALE, DETAIL_GAIN_SCALE = 0.05, 0.3
DETAIL_BAND_COUNT = 2  # each widens the receptive field by a pixel


@dataclass(frozen=True)
class RestorerConfig:
    """The defaults are those of the bundled weights."""

    width: int = 32  # channels of the finest level


class Restorer(nn.Module):
    """Removes moiré, the pixel grid, noise, blur, halos and compression, and keeps the lighting.

    Images are N×3×H×W sRGB in 0..1, of any size. The levels can be run one at a time, so that each is tiled with a
    halo of a few pixels although the whole network sees `receptive_radius` pixels. A part of an image gives the same
    output as the whole if it starts at a multiple of `grid` and has that halo.
    """

    role = "restorer"
    Config = RestorerConfig
    level_count = len(WIDTH_MULTIPLIERS)
    grid = 2**level_count
    receptive_radius = 288

    def __init__(self, config: RestorerConfig) -> None:
        super().__init__()
        self.config = config
        self.widths = widths = [config.width * multiplier for multiplier in WIDTH_MULTIPLIERS]
        self.stem = nn.Conv2d(12, widths[0], 3, padding=1)
        self.encoder = nn.ModuleList(ResidualBlock(width) for width in widths)
        self.decoder = nn.ModuleList(ResidualBlock(width) for width in widths)
        self.downsample = nn.ModuleList(nn.Conv2d(fine, coarse, 2, 2) for fine, coarse in pairwise(widths))
        self.upsample = nn.ModuleList(nn.ConvTranspose2d(coarse, fine, 2, 2) for fine, coarse in pairwise(widths))
        self.head = nn.Conv2d(widths[0], 4 * (4 + DETAIL_BAND_COUNT), 3, padding=1)
        self.classifier = PhotoClassifier()
        initialize_weights(self, self.head)

    def forward(self, image: Tensor) -> Tensor:
        """Return the restored image, which is not clamped."""
        pyramid = [self.encode_level(0, image)]
        for level in range(1, self.level_count):
            pyramid.append(self.encode_level(level, pyramid[-1]))
        features = None
        for level in reversed(range(1, self.level_count)):
            features = self.decode_level(level, pyramid[level], features)
        return self.apply_head(image, self.decode_level(0, pyramid[0], features))

    def encode_level(self, level: int, finer: Tensor) -> Tensor:
        """Return the features of `level` from those of the level before it, or for level 0 from the image."""
        if not self.training:  # training crops are multiples of `grid`, and torch.compile fails on this backward pass
            finer = F.pad(finer, (0, finer.shape[3] % 2, 0, finer.shape[2] % 2), "replicate")
        if level > 0:
            return self.encoder[level](self.downsample[level - 1](finer))
        blocks = F.pixel_unshuffle(4 * finer - 2, 2).to(self.stem.weight.dtype)
        return self.encoder[0](self.stem(blocks.contiguous(memory_format=torch.channels_last)))

    def decode_level(self, level: int, encoded: Tensor, coarser: Tensor | None) -> Tensor:
        """Return the decoded features of `level`. `coarser` is those of the next level, and None for the last."""
        if coarser is not None:
            encoded = encoded + _crop_like(self.upsample[level](coarser), encoded)
        return self.decoder[level](encoded)

    def apply_head(self, image: Tensor, decoded: Tensor) -> Tensor:
        """Apply an offset for each channel and a common gain to `image`, then a gain to each band of its detail.

        Moiré multiplies the content, and blur its detail. As offsets, their corrections would be much harder to learn.
        """
        outputs = _crop_like(F.pixel_shuffle(self.head(decoded).float().contiguous(), 2), image)
        offset, gain, *detail_gains = outputs.split([3, 1] + [1] * DETAIL_BAND_COUNT, 1)
        output = finer = image + OUTPUT_SCALE * torch.addcmul(offset, gain, 4 * image - 2)
        for detail_gain in detail_gains:
            coarser = _blur_binomial(finer)
            output, finer = torch.addcmul(output, DETAIL_GAIN_SCALE * detail_gain, finer - coarser), coarser
        return output


def _blur_binomial(image: Tensor) -> Tensor:
    """Filter both axes with (1, 2, 1) / 4, replicating the border."""
    rows = torch.cat([image[:, :, :1], image, image[:, :, -1:]], 2)  # torch.compile fails on F.pad's backward pass
    rows = (rows[:, :, :-2] + rows[:, :, 2:]).add_(image, alpha=2)
    columns = torch.cat([rows[..., :1], rows, rows[..., -1:]], 3)
    return (columns[..., :-2] + columns[..., 2:]).add_(rows, alpha=2).div_(16)


def _crop_like(upsampled: Tensor, reference: Tensor) -> Tensor:
    """Drop the last row and column where `reference` has an odd size."""
    return upsampled[:, :, : reference.shape[2], : reference.shape[3]]
