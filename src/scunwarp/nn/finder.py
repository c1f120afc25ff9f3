"""The screen finder: one U-Net with two heads, a proposer of starts and the error estimator E (section 3.6).

Inputs are N×4×H×W views: RGB in 0..1, and a channel that is 1 where the view lies within the photo.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from scunwarp.nn.mobilenet import STAGE_SPECS, BlockSpec, InvertedResidual, build_mobilenet_stages
from scunwarp.nn.side_fit import fit_sides

GRID_SIZE = 40  # the proposer's cells along each side of an overview
INPUT_CHANNELS = 6  # normalized RGB, log luma, the mask of what is out of view, and the vertical position
EXPOSURE_OFFSET = 0.15  # added to the mean luma before colors are divided by it
NO_SCREEN_ERROR = 0.25  # added to E for a candidate that is certainly no screen
_CONTEXT_BLOCK_COUNT = 4


@dataclass(frozen=True)
class FinderConfig:
    """The finder's architecture. A checkpoint that stores only `width` has the other defaults.

    Attributes:
        width: The decoder's channels at stride 2. Its deeper levels are multiples of this.
        backbone: "plain", a stack of residual convolutions, or "mobilenet-v3".
        overview_size: The side of the square that a whole photo is resized to, for the proposer.
        view_size: The side of E's view of a candidate.
        view_span: The candidate's side within that view. The margin shows its bezel and surroundings.
    """

    width: int = 24
    backbone: str = "plain"
    overview_size: int = 160
    view_size: int = 96
    view_span: int = 64

    @property
    def view_margin(self) -> int:
        """The pixels between the candidate and each border of the view."""
        return (self.view_size - self.view_span) // 2


MOBILENET_CONFIG = FinderConfig(width=16, backbone="mobilenet-v3", overview_size=320, view_size=160, view_span=112)


class Proposals(NamedTuple):
    """Predictions for each cell of an overview, in row-major order. Lengths are fractions of the overview's side."""

    logits: Tensor  # N×cells: whether the cell lies on a screen
    corners: Tensor  # N×cells×4×2: that screen's corners
    log_scales: Tensor  # N×cells×4: the logarithm of each corner's expected error


class ErrorPrediction(NamedTuple):
    """E's output for each candidate. Lengths are fractions of the candidate's side."""

    logit: Tensor  # N: whether the candidate is near a whole screen
    offsets: Tensor  # N×4×2: from its corners to that screen's
    side_probabilities: Tensor  # N×4: that the top, right, bottom and left side lie where `offsets` put them
    edge_logits: Tensor  # N×4×depths×columns: of each side's depth in the view

    @property
    def corner_error(self) -> Tensor:
        """The N Euclidean norms of the eight offsets."""
        return torch.linalg.vector_norm(self.offsets, dim=(1, 2))

    @property
    def error(self) -> Tensor:
        """E: `corner_error`, raised by the probability that there is no screen."""
        return self.corner_error + NO_SCREEN_ERROR * torch.sigmoid(-self.logit)


class _ResidualConv(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(channels, channels, 3, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        output: Tensor = self.conv(x.relu())
        return output.add_(x)


class _UNetLayers(NamedTuple):
    widths: list[int]  # of the decoder, at strides 2 to 32
    down: list[nn.Module]
    lateral: list[nn.Module]
    up: list[nn.Module]


def _build_plain_layers(width: int) -> _UNetLayers:
    widths = [width * factor for factor in (1, 2, 4, 6, 6)]
    down: list[nn.Module] = [nn.Conv2d(INPUT_CHANNELS, widths[0], 4, 2, 1)]
    for depth, (a, b) in zip((1, 2, 2, 2), pairwise(widths), strict=True):
        down.append(nn.Sequential(nn.ReLU(), nn.Conv2d(a, b, 3, 2, 1), *(_ResidualConv(b) for _ in range(depth))))
    return _UNetLayers(widths, down, [nn.Identity() for _ in widths[:-1]], [_ResidualConv(n) for n in widths[:-1]])


def _build_mobilenet_layers(width: int) -> _UNetLayers:
    """Large kernels after the last stage let each cell see the whole overview."""
    stages, channels = build_mobilenet_stages(INPUT_CHANNELS), [specs[-1].out_channels for specs in STAGE_SPECS]
    context = BlockSpec(7, 2 * channels[-1], channels[-1], hard_swish=True)
    stages[-1].extend(InvertedResidual(channels[-1], context) for _ in range(_CONTEXT_BLOCK_COUNT))
    widths = [width * factor for factor in (1, 2, 4, 6)]
    lateral: list[nn.Module] = [nn.Conv2d(a, b, 1) for a, b in zip(channels[:-1], widths, strict=True)]
    up: list[nn.Module] = [
        nn.Sequential(*(_ResidualConv(n) for _ in range(depth))) for n, depth in zip(widths, (1, 1, 2, 2), strict=True)
    ]
    return _UNetLayers([*widths, channels[-1]], [*stages], lateral, up)


_LAYER_BUILDERS = {"plain": _build_plain_layers, "mobilenet-v3": _build_mobilenet_layers}


class Finder(nn.Module):
    """The proposer (`propose`) and the error estimator E (`forward`)."""

    role = "finder"
    Config = FinderConfig

    def __init__(self, config: FinderConfig) -> None:
        super().__init__()
        self.config = config
        widths, down, lateral, up = _LAYER_BUILDERS[config.backbone](config.width)
        self.proposer_level = (config.overview_size // GRID_SIZE).bit_length() - 2
        channels = widths[self.proposer_level]
        self.down = nn.ModuleList(down)
        self.lateral = nn.ModuleList(lateral)
        self.narrow = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in pairwise(widths))
        self.up = nn.ModuleList(up)
        self.proposer = nn.Sequential(
            nn.ReLU(), nn.Conv2d(channels, 2 * channels, 1), nn.ReLU(), nn.Conv2d(2 * channels, 13, 1)
        )
        self.edges = nn.Sequential(nn.ReLU(), nn.Conv2d(widths[0], 12, 1))
        coarse_size = widths[-1] * (config.view_size // 32) ** 2
        self.judge = nn.Sequential(nn.ReLU(), nn.Flatten(), nn.Linear(coarse_size, 64), nn.ReLU(), nn.Linear(64, 1))

    def propose(self, overviews: Tensor) -> Proposals:
        """Predict, for each cell of N×4×S×S overviews, whether it lies on a screen and where its corners are."""
        outputs = self.proposer(self._run_unet(overviews, self.proposer_level)[0]).float()
        logits, offsets, log_scales = outputs.flatten(2).mT.split([1, 8, 4], 2)
        corners = get_cell_centers(logits.device)[:, None] + 0.25 * offsets.unflatten(2, (4, 2))
        return Proposals(logits[..., 0], corners, log_scales.clamp(-4, 3) - 2)

    def forward(self, views: Tensor) -> ErrorPrediction:
        """Locate each side's edge in every column across it, and fit four lines to those points."""
        margin = self.config.view_margin
        fine, coarse = self._run_unet(views, 0)
        top, right, bottom, left = self.edges(fine).chunk(4, 1)
        strips = torch.stack([top, right.mT.flip(2), bottom.flip(2), left.mT], 1)
        strips = strips[..., : 3 * margin // 2, margin // 2 : -margin // 2].float()
        logits = strips[:, :, :2].transpose(2, 3).flatten(2, 3)  # two depths for each cell of stride 2
        with torch.autocast(views.device.type, enabled=False):
            probabilities = logits.softmax(2)
            weights = (probabilities * strips[:, :, 2].repeat_interleave(2, 2)).sum(2).softmax(2)
            weights = 0.9 * weights + 0.1 / weights.shape[2]
            offsets, side_probabilities = fit_sides(probabilities, weights, margin, self.config.view_span)
        return ErrorPrediction(self.judge(coarse).float()[:, 0], offsets, side_probabilities, logits)

    def _run_unet(self, views: Tensor, finest_level: int) -> tuple[Tensor, Tensor]:
        """Return the features at a stride of 2**(finest_level + 1), and the coarsest features."""
        x, levels = _normalize_views(views), []
        for layer in self.down:
            x = layer(x)
            levels.append(x)
        for level in reversed(range(finest_level, len(self.up))):
            x = F.interpolate(self.narrow[level](x), scale_factor=2, mode="bilinear")
            x = self.up[level](self.lateral[level](levels[level]) + x)
        return x, levels[-1]


def get_cell_centers(device: torch.device) -> Tensor:
    """Return the cells×2 centers of the proposer's cells, as fractions of the overview's side."""
    steps = (torch.arange(GRID_SIZE, device=device) + 0.5) / GRID_SIZE
    return torch.cartesian_prod(steps, steps).flip(1)


def _normalize_views(views: Tensor) -> Tensor:
    """Divide out the exposure. The logarithm shows a dark picture against its darker bezel."""
    rgb, inside = views[:, :3], views[:, 3:]
    luma = rgb.mean(1, keepdim=True)
    level = (luma * inside).sum((2, 3), keepdim=True) / (inside.sum((2, 3), keepdim=True) + 1)
    colors = torch.cat([(rgb - level) / (level + EXPOSURE_OFFSET), (luma + 0.02).log() - (level + 0.02).log()], 1)
    ramp = torch.linspace(-1, 1, views.shape[2], device=views.device)[:, None].expand_as(inside)
    return torch.cat([colors * inside, 1 - inside, ramp], 1).contiguous(memory_format=torch.channels_last)
