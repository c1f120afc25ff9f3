"""STEN on a source with an alpha channel."""

import torch
from torch import Tensor

from scunwarp.geometry import Box
from scunwarp.nn.sten import STEN, locate_neighbors
from scunwarp.render.source import SourceImage
from scunwarp.render.sten_sampler import STENSampler

MIN_ALPHA = 1e-6  # lower bound of the divisor that removes premultiplication
ALPHA_TOLERANCE = 1e-5  # smaller values and differences of alpha are rounding errors


def unpremultiply_alpha(colors: Tensor) -> Tensor:
    """Convert ...×C premultiplied colors to straight alpha."""
    color, alpha = colors[..., :-1], colors[..., -1:]
    return torch.cat([color / alpha.clamp(min=MIN_ALPHA), alpha], -1)


class _CompositeOnWhite(SourceImage):
    """Presents a source with alpha to STEN as its composite on a white background."""

    def read_rgb(self, box: Box, device: torch.device) -> Tensor:
        region = self.read(box, device)
        return (1 - (region[:, -1:] - region[:, :-1])).expand(-1, 3, -1, -1)


class _Transparency(SourceImage):
    """Presents a source with alpha to STEN as the gray image 1 - alpha."""

    def read_rgb(self, box: Box, device: torch.device) -> Tensor:
        return (1 - self.read(box, device)[:, -1:]).expand(-1, 3, -1, -1)


class AlphaSampler:
    """Enlarges the composite on white and the transparency as two images, since STEN is best on white backgrounds.

    The network is not linear, so the color that follows from the two is inexact where alpha varies. There it is clamped
    to the range of the visible source colors nearby, which keeps a single-colored shape exact and prevents fringes.
    """

    def __init__(self, network: STEN, source: SourceImage, cache_bytes: int) -> None:
        self._source = source
        self._composite_sampler, self._transparency_sampler = (
            STENSampler(network, view_class(source.pixels, source.premultiplied), cache_bytes // 2)
            for view_class in (_CompositeOnWhite, _Transparency)
        )

    def sample(self, points: Tensor, shapes: Tensor, box: Box, mask: Tensor | None) -> Tensor:
        """Return premultiplied N×H×W×C colors with their alpha. See `STENSampler.sample`."""
        composite = self._composite_sampler.sample(points, shapes, box, mask)
        region = self._source.read(Box(box.left - 1, box.top - 1, box.right + 2, box.bottom + 2), points.device)
        region = region.permute(0, 2, 3, 1)
        indices, _ = locate_neighbors(torch.stack([points[0] - box.left, points[1] - box.top], 3), box.size)
        indices = indices + torch.arange(len(indices), device=points.device).view(-1, 1, 1) * box.area

        def gather_at_points(table: Tensor) -> Tensor:
            return table.flatten(0, 2).index_select(0, indices.flatten()).view(*indices.shape, -1)

        source_alpha = region[..., -1:]
        max_alpha = _compute_local_maximum(source_alpha)
        is_varying = max_alpha + _compute_local_maximum(-source_alpha) > ALPHA_TOLERANCE
        constant_alpha = gather_at_points(max_alpha)
        constant_alpha_colors = torch.cat([composite - (1 - constant_alpha), constant_alpha], 3)
        if is_varying.is_cpu and not is_varying.any():
            return constant_alpha_colors

        alpha = (1 - self._transparency_sampler.sample(points, shapes, box, mask)[..., :1]).clamp(min=0)
        straight, is_transparent = unpremultiply_alpha(region)[..., :-1], source_alpha < ALPHA_TOLERANCE
        upper = gather_at_points(_compute_local_maximum(straight.masked_fill(is_transparent, 0)))
        lower = -gather_at_points(_compute_local_maximum(-straight.masked_fill(is_transparent, 1)))
        color = (composite - (1 - alpha)).clamp(lower * alpha, upper * alpha)
        return torch.where(gather_at_points(is_varying), torch.cat([color, alpha], 3), constant_alpha_colors)


def _compute_local_maximum(values: Tensor) -> Tensor:
    """Return the maximum of N×H×W×C `values` over each 4×4 neighborhood, as N×(H-3)×(W-3)×C."""
    for shift in (1, 2):
        values = torch.maximum(values[:, :-shift], values[:, shift:])
        values = torch.maximum(values[:, :, :-shift], values[:, :, shift:])
    return values
