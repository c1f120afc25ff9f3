"""The degradation estimator, which is not in the paper. It classifies a whole image once, from a sample of tiles."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from scunwarp.nn.config import DEGRADATION_PARAMETERS, STENConfig
from scunwarp.nn.layers import compute_local_mean, make_constant

TILE_SIZE = 64
CHANNELS = 48
HEAD_COUNT = 4
JPEG_BLOCK_SIZE = 8
MAX_PARAMETER = 1.5
# The log-likelihood ratio grows as tile_count to this power. It is below 1 since an image's tiles are correlated.
EVIDENCE_EXPONENT = 0.25


class TileFeatures(NamedTuple):
    """The features of T tiles of each of N images."""

    local: Tensor  # N×T×positions×(HEAD_COUNT + 2·CHANNELS): attention logits, then values
    blockiness: Tensor  # N×T×(2·JPEG_BLOCK_SIZE)


class DegradationEstimator(nn.Module):
    """Estimates the type and the parameters of the degradation that produced an image."""

    def __init__(self, config: STENConfig) -> None:
        super().__init__()
        self.priors = config.degradation_priors
        self.features = nn.Sequential(
            nn.Conv2d(6, CHANNELS, 4, 2),
            nn.ReLU(),
            nn.Conv2d(CHANNELS, CHANNELS, 3),
            nn.ReLU(),
            nn.Conv2d(CHANNELS, CHANNELS, 3, 2),
            nn.ReLU(),
            nn.Conv2d(CHANNELS, CHANNELS, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(CHANNELS, 2 * CHANNELS + HEAD_COUNT, 1),
        )
        self.residual_blocks = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(CHANNELS, 2 * CHANNELS, 3, padding=1), nn.ReLU(), nn.Conv2d(2 * CHANNELS, CHANNELS, 1)
            )
            for _ in range(config.degradation_blocks)
        )
        self.head = nn.Sequential(
            nn.LayerNorm(2 * CHANNELS), nn.Linear(2 * CHANNELS, 64), nn.GELU(), nn.Linear(64, config.hint_size)
        )
        self.blocks = nn.Linear(2 * JPEG_BLOCK_SIZE, 2 * CHANNELS, bias=False)

    def forward(self, tiles: Tensor) -> Tensor:
        """Map N×T×3×H×W tiles to N×hint_size estimates: the types' logits, then the parameters."""
        return self.pool_tiles(self.encode_tiles(tiles))

    def encode_tiles(self, tiles: Tensor) -> TileFeatures:
        """Compute the features of each of N×T×3×H×W tiles."""
        pixels = tiles.flatten(0, 1)
        detail = pixels - compute_local_mean(pixels, 1)
        # Noise and compression show in the faintest detail, and the resampling filter in the strongest.
        x = torch.cat([detail * 8, torch.tanh(detail * 128)], 1).contiguous(memory_format=torch.channels_last)
        x = x.to(self.blocks.weight.dtype)
        *layers, projection = self.features
        for layer in layers:
            x = layer(x)
        for block in self.residual_blocks:
            x = x + block(x)
        local = projection(x).permute(0, 2, 3, 1).flatten(1, 2)
        return TileFeatures(*(part.unflatten(0, tiles.shape[:2]) for part in (local, _measure_blockiness(pixels))))

    def pool_tiles(self, features: TileFeatures) -> Tensor:
        """Combine each image's tiles into one estimate. Each attention head weights the most informative positions."""
        x = features.local.flatten(1, 2)
        weights, values = x[..., :HEAD_COUNT].float().softmax(1), x[..., HEAD_COUNT:].unflatten(2, (HEAD_COUNT, -1))
        pooled = (weights[..., None] * values).sum(1).flatten(1).to(x.dtype)
        estimate = self.head(pooled + self.blocks(features.blockiness.mean(1).to(x.dtype))).float()
        logits, parameters = split_hint(estimate)
        log_priors = make_constant(logits, *self.priors).log()
        evidence = (logits - log_priors) * features.local.shape[1] ** EVIDENCE_EXPONENT
        return torch.cat([log_priors + evidence, parameters], 1)


def split_hint(hint: Tensor) -> tuple[Tensor, Tensor]:
    """Split N×hint_size hints or estimates into the types' columns and the parameters' columns."""
    return hint[:, : -len(DEGRADATION_PARAMETERS)], hint[:, -len(DEGRADATION_PARAMETERS) :]


def compute_hint(estimate: Tensor) -> Tensor:
    """Convert N×hint_size estimates to hints: the types' probabilities, then the clamped parameters."""
    logits, parameters = split_hint(estimate.detach())
    return torch.cat([logits.softmax(1), parameters.clamp(0, MAX_PARAMETER)], 1)


def _measure_blockiness(tiles: Tensor) -> Tensor:
    """Return N×16: the sorted roughness of the 8 column and 8 row phases, which separates JPEG blocks from texture."""
    green, profiles = tiles[:, 1], []
    for plane in (green, green.mT):
        roughness = torch.tanh(16 * plane.diff(3).abs()).mean(1)
        length = roughness.shape[1] // JPEG_BLOCK_SIZE * JPEG_BLOCK_SIZE
        profile = roughness[:, :length].unflatten(1, (-1, JPEG_BLOCK_SIZE)).mean(1) + 1e-3
        profiles.append((profile / profile.mean(1, keepdim=True)).sort(1).values)
    return 8 * torch.cat(profiles, 1).log().clamp(-0.5, 0.5)
