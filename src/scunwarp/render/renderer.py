"""Fills an output window by window: with STEN where the map enlarges, and with the bicubic filter elsewhere."""

import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from scunwarp.geometry import Box, Size
from scunwarp.nn.sten import STEN
from scunwarp.render.alpha import AlphaSampler, unpremultiply_alpha
from scunwarp.render.bicubic import BicubicSampler
from scunwarp.render.cells import CellGrid, compute_cells, compute_source_box, expand_cells, to_cell_box, to_pixel_box
from scunwarp.render.maps import BORDER_DISTANCE, CoordinateMap, compute_inside_mask
from scunwarp.render.output import store_colors
from scunwarp.render.progress import ProgressCallback, scale_progress
from scunwarp.render.source import STRIP_PIXELS, SourceImage, add_batch_axis, copy_to_device
from scunwarp.render.sten_sampler import (
    CPU_BLOCK_SIDE,
    MAX_GPU_BLOCK_SIDE,
    STENSampler,
    compute_block_side,
    get_network_device,
)

DEFAULT_CACHE_BYTES = 350_000_000
WINDOW_BLOCKS = 3  # maximum area of a window's output, in encoder blocks
PADDING_ALLOWANCE = 16  # pixels that the encoder may add to each axis of an image
SOURCE_BLOCKS = 6  # maximum area of the features that a window reads, in encoder blocks


class Renderer:
    """Renders an image or a batch under any number of maps.

    Images that fit into one encoder block together are processed as a batch.

    Args:
        network: STEN, which also determines the device. None selects the bicubic filter alone, on the source's device.
        source: The image or batch.
        cache_bytes: The budget for features that are kept between windows and between calls.
        differentiable: Whether to record gradients for the source, the map and the network.
    """

    def __init__(
        self,
        network: STEN | None,
        source: SourceImage,
        cache_bytes: int = DEFAULT_CACHE_BYTES,
        *,
        differentiable: bool = False,
    ) -> None:
        self.source, self.differentiable = source.to_batch(), differentiable
        if network is None:
            self.device = source.pixels.device
            block_side = CPU_BLOCK_SIDE if source.pixels.is_cpu else MAX_GPU_BLOCK_SIDE
        else:
            self.device, block_side = get_network_device(network), compute_block_side(network)
        self.block_area = block_side**2
        image_count = len(self.source.pixels)
        self._sub_batch_size = max(1, self.block_area // math.prod(n + PADDING_ALLOWANCE for n in source.box.size))
        self._samplers = [
            _BlendedSampler(network, replace(source, pixels=pixels), cache_bytes * len(pixels) // image_count)
            for pixels in self.source.pixels.split(self._sub_batch_size)
        ]

    def render(
        self, to_source: CoordinateMap, output: Tensor, fill: Tensor, progress: ProgressCallback | None = None
    ) -> None:
        """Resample the source into `output`.

        Args:
            to_source: The map from output pixels to source coordinates: one for all images, or one for each.
            output: C×H×W or N×C×H×W, with the source's channels and any supported dtype.
            fill: C values in 0..1, for pixels that map outside the source.
            progress: Called with the completed fraction after each window.
        """
        report_progress, completed_pixels = scale_progress(progress), 0
        output, fill = add_batch_axis(output), copy_to_device(fill, self.device)
        size = output.shape[3], output.shape[2]
        for sampler, start in zip(self._samplers, range(0, len(output), self._sub_batch_size), strict=True):
            images = slice(start, start + self._sub_batch_size)
            sub_map = to_source.select_images(images)
            for window, cells in self._plan_windows(sampler, sub_map, size):
                rows, columns = window.slices
                with self._select_grad_mode(), self._disable_autocast():
                    target = output[images, :, rows, columns].permute(0, 2, 3, 1)
                    store_colors(sampler.sample(sub_map, window, cells, fill).expand_as(target), target)
                completed_pixels += len(target) * window.area
                report_progress(completed_pixels / (len(output) * math.prod(size)))

    def downsample(self, output: Tensor, progress: ProgressCallback | None = None) -> None:
        """Resize into an `output` that is no larger on either axis. The filter is separable, so it is faster."""
        report_progress = scale_progress(progress)
        output = add_batch_axis(output)
        height, width = output.shape[2:]
        row_count = max(1, STRIP_PIXELS // (width * self._sub_batch_size))
        for sampler, start in zip(self._samplers, range(0, len(output), self._sub_batch_size), strict=True):
            resized, target = sampler.source.downsample((width, height)), output[start : start + self._sub_batch_size]
            if resized.pixels.dtype == output.dtype == torch.uint8 and not resized.has_alpha:
                target.copy_(resized.pixels)
            else:
                for top in range(0, height, row_count):
                    strip = Box(0, top, width, min(top + row_count, height))
                    colors = resized.read(strip, resized.pixels.device).permute(0, 2, 3, 1)
                    colors = unpremultiply_alpha(colors) if resized.has_alpha else colors
                    store_colors(colors, target[:, :, top : strip.bottom].permute(0, 2, 3, 1))
            report_progress((start + len(target)) / len(output))

    def _plan_windows(
        self, sampler: "_BlendedSampler", to_source: CoordinateMap, size: Size
    ) -> Iterator[tuple[Box, CellGrid]]:
        """Yield windows that cover the output. Recursive bisection keeps windows that share blocks consecutive."""
        block_area = self.block_area / len(sampler.source.pixels)
        pending = [to_cell_box(size)]
        while pending:
            cell_box = pending.pop()
            window = to_pixel_box(cell_box, size)
            if cell_box.area == 1 or window.area <= WINDOW_BLOCKS * block_area:
                with self._select_grad_mode():
                    cells = compute_cells(to_source, window, self.source.box.size)
                box = sampler.compute_feature_box(cells)
                if cell_box.area == 1 or box is None or box.area <= SOURCE_BLOCKS * block_area:
                    yield window, cells
                    continue
            pending += reversed(cell_box.split_in_half())

    def _select_grad_mode(self) -> AbstractContextManager[object]:
        return nullcontext() if self.differentiable else torch.inference_mode()

    def _disable_autocast(self) -> AbstractContextManager[object]:
        is_available = torch.amp.is_autocast_available(self.device.type)
        return torch.autocast(self.device.type, enabled=False) if is_available else nullcontext()


class _BlendedSampler:
    """Blends STEN and the bicubic filter for one sub-batch."""

    def __init__(self, network: STEN | None, source: SourceImage, cache_bytes: int) -> None:
        self.source = source
        self._bicubic = BicubicSampler(source)
        sampler_class = AlphaSampler if source.has_alpha else STENSampler
        self._sten = None if network is None else sampler_class(network, source, cache_bytes)

    def compute_feature_box(self, cells: CellGrid) -> Box | None:
        """Return the source pixels, at least 2×2, that STEN reads for `cells`; None if it is not used."""
        uses_sten = cells.is_visible & (self._get_weights(cells) > 0)
        if not uses_sten.any():
            return None
        width, height = (max(2, n) for n in self.source.box.size)
        box = compute_source_box(cells.minimum, cells.maximum, uses_sten).expand(1)
        return box.intersect(Box(0, 0, width, height))

    def sample(self, to_source: CoordinateMap, window: Box, cells: CellGrid, fill: Tensor) -> Tensor:
        """Return the colors of `window` with straight alpha, broadcastable to N×H×W×C, on the device of `fill`."""
        if not cells.is_visible.any():
            return fill
        points = to_source(
            torch.arange(window.left, window.right), torch.arange(window.top, window.bottom), fill.device
        )
        is_inside = None
        if not (points.is_cpu and _are_all_inside(points, self.source.box.size)):
            is_inside = compute_inside_mask(points, self.source.box.size)
            points = points.where(is_inside, 0)
        colors = self._blend_colors(points.expand(-1, len(self.source.pixels), -1, -1), cells, is_inside)
        colors = unpremultiply_alpha(colors) if self.source.has_alpha else colors
        return colors if is_inside is None else colors.where(is_inside[..., None], fill)

    def _blend_colors(self, points: Tensor, cells: CellGrid, is_inside: Tensor | None) -> Tensor:
        uses_bicubic = cells.is_visible & (self._get_weights(cells) < 1)
        box = self.compute_feature_box(cells)
        if self._sten is None or box is None:
            return self._bicubic.sample(points, cells, uses_bicubic)
        if not uses_bicubic.any():
            mask = None if is_inside is None else is_inside.expand(points.shape[1:])
            return self._sten.sample(points, cells.shapes, box, mask)
        weights = expand_cells(copy_to_device(cells.blend_weights, points.device), (points.shape[3], points.shape[2]))
        mask = weights > 0 if is_inside is None else (weights > 0) & is_inside
        upsampled = self._sten.sample(points, cells.shapes, box, mask.expand(points.shape[1:]))
        return self._bicubic.sample(points, cells, uses_bicubic).lerp(upsampled, weights[..., None])

    def _get_weights(self, cells: CellGrid) -> NDArray[np.float32]:
        weights = cells.blend_weights.detach().numpy()
        return np.zeros_like(weights) if self._sten is None else weights


def _are_all_inside(points: Tensor, source_size: Size) -> bool:
    """Test 2×... CPU `points` by their extremes, which is several times faster than a mask."""
    values = points.detach().numpy()
    return all(
        axis.min() >= -BORDER_DISTANCE and axis.max() <= length - 1 + BORDER_DISTANCE
        for axis, length in zip(values, source_size, strict=True)
    )
