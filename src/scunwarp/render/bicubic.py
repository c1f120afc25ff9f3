"""Antialiased bicubic resampling, for regions that a map does not enlarge.

A window is split into tiles of nearly constant stretch. Each tile's region of the source is convolved with a cubic
kernel as wide as that stretch, and then interpolated. A large stretch starts from a downsampled level of the source.
"""

import math
from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from scunwarp.geometry import Box
from scunwarp.render.cells import CellGrid, compute_source_box, to_pixel_box
from scunwarp.render.interpolation import convolve_separable, interpolate_bicubic
from scunwarp.render.kernels import CUBIC_RADIUS, evaluate_cubic
from scunwarp.render.source import SourceImage, copy_to_device, get_filter_device

MAX_STRETCH_RATIO = 1.08  # between the largest and the smallest stretch within a tile
SMALL_TILE_CELLS, SMALL_TILE_STRETCH_RATIO = 16, 1.2  # a looser ratio, where the cost per tile would dominate
MIN_CELL_WEIGHT = 1e-9  # defines the mean stretch of an image that has no required cell in a tile
MIN_FILTERED_STRETCH = 1.001  # below this the kernel is the identity
MIN_RESIDUAL_STRETCH = 1.5  # an axis is halved beforehand as long as this stretch remains for the kernel
MAX_REGION_SIDE = 1024  # source pixels per tile, which bounds memory
# Interpolation softens the filtered image. This stencil, applied to the widened kernel sampled at half pixels, gives
# taps that compensate: it adds half of the mean interpolation error at a tap's two adjacent half pixels, which
# approximates the least-squares solution.
PROJECTION_STENCIL = tuple(weight / 64 for weight in (1, 0, -8, 16, 46, 16, -8, 0, 1))


class BicubicSampler:
    """Samples a batch of sources, and caches their downsampled levels."""

    def __init__(self, source: SourceImage) -> None:
        self.source = source
        self._levels = {(0, 0): source}

    def sample(self, points: Tensor, cells: CellGrid, is_required: NDArray[np.bool_]) -> Tensor:
        """Return premultiplied N×H×W×C colors at 2×N×H×W `points`, valid in the cells where `is_required` is set."""
        device, size = points.device, (points.shape[3], points.shape[2])
        points = points.to(get_filter_device(device))
        colors = points.new_zeros(*points.shape[1:], self.source.channel_count)
        stretch = torch.minimum(cells.stretch, torch.tensor(self.source.box.size).view(2, 1, 1, 1)).clamp(min=1)
        for tile, source_box in _split_into_tiles(cells, stretch.detach().numpy(), is_required):
            rows, columns = tile.slices
            weights = torch.from_numpy(is_required[:, rows, columns]).float() + MIN_CELL_WEIGHT
            mean_stretch = (stretch[..., rows, columns] * weights).sum((2, 3)) / weights.sum((1, 2))
            rows, columns = to_pixel_box(tile, size).slices
            colors[:, rows, columns] = self._sample_tile(points[..., rows, columns], mean_stretch, source_box)
        return colors.to(device)

    def _sample_tile(self, points: Tensor, stretch: Tensor, source_box: Box) -> Tensor:
        """Sample with a 2×N `stretch` at points that lie within `source_box`."""
        level = self._get_level(*(max(0, int(math.log2(s / MIN_RESIDUAL_STRETCH))) for s in stretch.amin(1).tolist()))
        scale = np.divide(level.box.size, self.source.box.size)
        kernels_x, kernels_y = (_make_kernels(s * factor) for s, factor in zip(stretch, scale.tolist(), strict=True))
        margin = CUBIC_RADIUS + max(kernels_x.shape[1], kernels_y.shape[1]) // 2
        box = Box.from_points(np.reshape(source_box, (2, 2)) * scale).expand(margin).intersect(level.box)
        region = level.read(box, points.device)
        if margin > CUBIC_RADIUS:
            kernels = (copy_to_device(k, points.device).expand(len(region), -1) for k in (kernels_x, kernels_y))
            region = convolve_separable(region, *kernels)
        transform = torch.tensor(np.array([scale, (scale - 1) / 2 - box[:2]]), dtype=torch.float32)
        factors, offsets = copy_to_device(transform, points.device).view(2, 2, 1, 1, 1)
        points = points if level is self.source else points * factors
        return interpolate_bicubic(region, points + offsets)

    def _get_level(self, halvings_x: int, halvings_y: int) -> SourceImage:
        key = halvings_x, halvings_y
        if key not in self._levels:
            width, height = self.source.box.size
            self._levels[key] = self.source.downsample(
                (math.ceil(width / 2 ** key[0]), math.ceil(height / 2 ** key[1]))
            )
        return self._levels[key]


def _make_kernels(stretch: Tensor) -> Tensor:
    """Return N×K normalized taps of the cubic kernel, widened by each of N `stretch` factors."""
    max_stretch = float(stretch.detach().max())
    if max_stretch < MIN_FILTERED_STRETCH:
        return torch.ones(len(stretch), 1, dtype=torch.float32)
    half_step_count = 2 * math.ceil(CUBIC_RADIUS * max_stretch) + len(PROJECTION_STENCIL) // 2
    samples = evaluate_cubic(torch.arange(-half_step_count, half_step_count + 1).abs() / (2 * stretch[:, None]))
    kernels = samples.unfold(1, len(PROJECTION_STENCIL), 2) @ stretch.new_tensor(PROJECTION_STENCIL)
    return kernels / kernels.sum(1, keepdim=True)


def _split_into_tiles(
    cells: CellGrid, stretch: NDArray[np.float32], is_required: NDArray[np.bool_]
) -> Iterator[tuple[Box, Box]]:
    """Yield boxes of cells that cover `is_required`, each with the region of the source that it maps to."""
    pending = [cells.box]
    while pending:
        tile = pending.pop()
        index = (..., *tile.slices)
        mask, minimum, maximum = is_required[index], cells.minimum[index], cells.maximum[index]
        if not mask.any():
            continue
        source_box = compute_source_box(minimum, maximum, mask)
        ratio_across, ratio_down, ratio = (_compute_max_ratio(stretch[index], mask, axes) for axes in (3, 2, (2, 3)))
        # Splitting cannot make a region smaller than that of a single cell.
        max_side = max(MAX_REGION_SIDE, 2 * (maximum - minimum).max(where=mask, initial=0))
        if ratio > (MAX_STRETCH_RATIO if tile.area > SMALL_TILE_CELLS else SMALL_TILE_STRETCH_RATIO):
            pending += _split_box(tile, is_vertical_cut=ratio_across > ratio_down)
        elif max(source_box.size) > max_side:
            pending += tile.split_in_half()
        else:
            yield tile, source_box


def _compute_max_ratio(stretch: NDArray[np.float32], mask: NDArray[np.bool_], axes: int | tuple[int, int]) -> float:
    """Return the largest ratio between two masked values that differ only in their index along `axes`."""
    return float((stretch.max(axes, where=mask, initial=1) / stretch.min(axes, where=mask, initial=np.inf)).max())


def _split_box(box: Box, is_vertical_cut: bool) -> tuple[Box, Box]:
    if is_vertical_cut or box.size[1] == 1:
        middle = (box.left + box.right) // 2
        return box._replace(right=middle), box._replace(left=middle)
    middle = (box.top + box.bottom) // 2
    return box._replace(bottom=middle), box._replace(top=middle)
