"""STEN: encode an image once, then query its color at any points (sections 3.1 to 3.5)."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from scunwarp.nn.confidence import LearnedConfidence, RampConfidence, build_fallback_table, evaluate_fallback
from scunwarp.nn.config import STENConfig
from scunwarp.nn.degradation import DegradationEstimator, compute_hint
from scunwarp.nn.encoders import Encoder
from scunwarp.nn.fusion import Fusion, SumFusion
from scunwarp.nn.layers import make_constant, make_mlp
from scunwarp.nn.structure import StructureBranch
from scunwarp.nn.texture import PIXEL_SHAPE_SIZE, TextureBranch

FLAT, GRAY, COLORED = 0, 1, 2  # neighborhood types


class Features(NamedTuple):
    """An encoded image. Each table is N×H×W×channels. A cell is the square between four neighboring pixels."""

    base: Tensor  # the image plus the structure decoder's output, in float32
    coefficients: Tensor
    knots: Tensor
    contrast: Tensor  # scales the decoders' output
    neighborhood_types: Tensor  # uint8: FLAT, GRAY or COLORED, for the cell whose top-left corner is this pixel
    fallback: Tensor  # the confidence and the terms of the bicubic interpolant, in float32


class Prediction(NamedTuple):
    """The two candidate outputs at some points, each ...×3, and the ...×1 weight of the learned one."""

    bicubic: Tensor
    learned: Tensor
    confidence: Tensor

    def blend(self) -> Tensor:
        """Return the ...×3 confidence-weighted mean of the candidates."""
        return torch.lerp(self.bicubic, self.learned, self.confidence)


class STEN(nn.Module):
    """The structure-texture enhancement network, with a degradation estimator and a bicubic fallback."""

    role = "sten"
    Config = STENConfig

    def __init__(self, config: STENConfig) -> None:
        super().__init__()
        self.config = config
        self.degradation = DegradationEstimator(config) if config.hinted else None
        self.encoder = Encoder(config)
        self.texture = TextureBranch(config)
        structure_channels, decoder_channels = config.structure_channels, config.decoder_channels
        self.structure_entry = nn.Linear(config.channels, structure_channels)
        self.structure = StructureBranch(config) if config.structure else nn.Identity()
        self.fusion = Fusion(config) if config.fusion else SumFusion(config)
        self.structure_decoder = make_mlp(structure_channels, structure_channels, 3)
        self.shape_bias = nn.Linear(PIXEL_SHAPE_SIZE, decoder_channels)
        self.texture_entry = nn.Linear(self.texture.width, decoder_channels, bias=False)
        self.texture_decoder = make_mlp(*[decoder_channels] * config.decoder_layers, 3)
        self.confidence = LearnedConfidence(config) if config.learned_confidence else RampConfidence(config)
        for decoder in (self.structure_decoder, self.texture_decoder):  # initialize to the bilinear skip connection
            for parameter in decoder[-1].parameters():
                nn.init.normal_(parameter, std=1e-3)

    @property
    def grid(self) -> int:
        """The alignment, in pixels, at which a crop with a `halo` encodes exactly as it does within the image."""
        return math.lcm(self.config.stripe_long, self.config.fusion_window)

    @property
    def halo(self) -> int:
        """The margin of context, in pixels, that a crop needs on each side."""
        return math.ceil((self.encoder.receptive_radius + 1) / self.grid) * self.grid

    def estimate_degradation(self, tiles: Tensor) -> Tensor:
        """Map N×T×3×h×w, T tiles of each image, to the N×hint_size hints that `encode` takes."""
        if self.degradation is None:
            return tiles.new_zeros(tiles.shape[0], self.config.hint_size)
        return compute_hint(self.degradation(tiles))

    def encode(self, image: Tensor, hint: Tensor) -> Features:
        """Encode N×3×H×W float32 images in 0..1. H and W must be multiples of `grid`."""
        latent, contrast = self.encoder(image, hint)
        coefficients, knots = self.texture.encode(latent)
        latent, contrast = latent.permute(0, 2, 3, 1), contrast.permute(0, 2, 3, 1)
        structure = self.fusion(self.structure(self.structure_entry(latent)), coefficients)
        types = classify_neighborhoods(image)
        correction = _constrain_color(self.structure_decoder(structure), types[..., None]) * contrast
        return Features(
            base=image.permute(0, 2, 3, 1) + correction,
            coefficients=coefficients,
            knots=knots,
            contrast=contrast,
            neighborhood_types=max_pool_2x2(types)[..., None],
            fallback=build_fallback_table(image, correction, self.confidence(latent, hint)),
        )

    def forward(self, features: Features, points: Tensor, shapes: Tensor) -> Tensor:
        """Return the N×Q×3 colors at N×Q×2 source points with N×Q×PIXEL_SHAPE_SIZE pixel shapes."""
        return self.predict(features, points, shapes).blend()

    def predict(self, features: Features, points: Tensor, shapes: Tensor) -> Prediction:
        """Return the N×Q×channels parts that `forward` blends. The learned part is equation 15."""
        count, height, width, _ = features.base.shape
        cells, offsets = locate_neighbors(points, (width, height))
        cells = cells + torch.arange(count, device=points.device)[:, None] * (height * width)
        embedding = self.embed_pixel_shape(shapes.flatten(0, 1))
        residuals = self._decode_residuals(features, cells.flatten(), offsets.flatten(0, 1), *embedding)
        bicubic, learned, confidence = (part.unflatten(0, cells.shape) for part in residuals)
        base = sample_bilinear(features.base, points)
        return Prediction(base + bicubic, base + learned, confidence)

    def embed_pixel_shape(self, shapes: Tensor) -> tuple[Tensor, Tensor]:
        """Map Q×PIXEL_SHAPE_SIZE pixel shapes to the dilations and the decoder bias that `decode_texture` takes."""
        shapes = shapes.to(self.shape_bias.weight.dtype)
        return self.texture.dilations(shapes), self.shape_bias(shapes)

    def decode_texture(
        self, features: Features, cells: Tensor, offsets: Tensor, dilations: Tensor, bias: Tensor
    ) -> Tensor:
        """Return the Q×3 residual to add to `sample_bilinear(features.base)`. It is zero in FLAT cells.

        `cells` and `offsets` are the results of `locate_neighbors`.
        """
        return self._decode_residuals(features, cells, offsets, dilations, bias).blend()

    def _decode_residuals(
        self, features: Features, cells: Tensor, offsets: Tensor, dilations: Tensor, bias: Tensor
    ) -> Prediction:
        width, dtype = features.base.shape[2], features.knots.dtype
        neighbors = (cells + make_constant(cells, 0, 1, width, width + 1)[:, None]).flatten()
        coefficients, knots, fallback = (
            table.flatten(0, 2).index_select(0, neighbors).unflatten(0, (4, -1))
            for table in (features.coefficients, features.knots, features.fallback)
        )
        corners = make_constant(offsets, 0, 0, 2, 0, 0, 2, 2, 2).view(4, 2)
        deltas = ((2 * offsets).flatten() - corners.repeat(1, offsets.shape[0])).view(4, -1, 2)
        x, y = offsets.clamp(0, 1).T.contiguous()
        weights = torch.stack([(1 - x) * (1 - y), x * (1 - y), (1 - x) * y, x * y])[..., None]
        texture = self.texture(coefficients, knots, deltas.to(dtype), weights.to(dtype), dilations)
        color = self.texture_decoder(self.texture_entry(texture).add_(bias).relu_())
        types, contrast = (
            table.reshape(-1, 1).index_select(0, cells) for table in (features.neighborhood_types, features.contrast)
        )
        bicubic, confidence = evaluate_fallback(fallback, weights, x, y)
        return Prediction(bicubic, _constrain_color(color, types) * contrast, confidence)


def locate_neighbors(points: Tensor, size: tuple[int, int]) -> tuple[Tensor, Tensor]:
    """Return, for ...×2 points, the flat index of their top-left neighbor and the ...×2 offset from that pixel."""
    corner = torch.minimum(points.detach().floor().clamp_(min=0), make_constant(points, *size) - 2)
    indices = corner.int()
    return indices[..., 1] * size[0] + indices[..., 0], points - corner


def sample_bilinear(maps: Tensor, points: Tensor) -> Tensor:
    """Sample N×H×W×C maps at N×Q×2 points, with replicated borders. Returns N×Q×C."""
    last_pixel = make_constant(points, maps.shape[2] - 1, maps.shape[1] - 1)
    grid = (points * (2 / last_pixel) - 1).clamp(-1, 1)
    return F.grid_sample(maps.permute(0, 3, 1, 2), grid[:, None], align_corners=True)[:, :, 0].mT


def classify_neighborhoods(image: Tensor) -> Tensor:
    """Return N×H×W: FLAT where a pixel's 3×3 neighborhood is constant, else GRAY if it is neutral, else COLORED."""
    red, green, blue = planes = F.pad(image, (1, 1, 1, 1), "replicate").transpose(0, 1).contiguous()
    corner = planes[..., :-1, :-1]
    differs = (corner != planes[..., 1:, :-1]) | (corner != planes[..., :-1, 1:]) | (corner != planes[..., 1:, 1:])
    is_varying = max_pool_2x2(differs[0] | differs[1] | differs[2])[:, :-1, :-1]
    is_colored = max_pool_2x2(max_pool_2x2((red != green) | (green != blue)))[:, :-2, :-2]
    return is_varying.to(torch.uint8) + (is_varying & is_colored)


def max_pool_2x2(x: Tensor) -> Tensor:
    """Return N×H×W: the maximum over each pixel and its right, lower and lower-right neighbors."""
    x = F.pad(x, (0, 1, 0, 1))
    x = torch.maximum(x[:, :-1], x[:, 1:])
    return torch.maximum(x[:, :, :-1], x[:, :, 1:])


def _constrain_color(residual: Tensor, types: Tensor) -> Tensor:
    """Zero the residual in FLAT neighborhoods, and use its green channel for all three in GRAY ones."""
    return torch.where(types == COLORED, residual, residual[..., 1:2] * (types == GRAY)).float()
