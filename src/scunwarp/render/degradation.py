"""Selection of the tiles from which STEN estimates an image's degradation."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from scunwarp.nn.degradation import TILE_SIZE
from scunwarp.nn.sten import STEN
from scunwarp.render.source import SourceImage, copy_to_device

GRID_SIDE = 8  # candidate tiles along each axis
SELECTED_TILE_COUNT = 16
MIN_TILE_SIZE = 16  # a smaller image is padded to this


def estimate_hint(network: STEN, source: SourceImage, device: torch.device) -> Tensor:
    """Return the hint of each image of a batch."""
    tiles = extract_tiles(source.pixels)
    tile_source = replace(source, pixels=tiles.flatten(0, 1))
    rgb_tiles = tile_source.read_rgb(tile_source.box, device).unflatten(0, tiles.shape[:2])
    return network.estimate_degradation(select_detailed_tiles(rgb_tiles))


def extract_tiles(images: Tensor) -> Tensor:
    """Return N×T×C×h×w tiles on a regular grid over N×C×H×W `images`."""
    rows, columns = (copy_to_device(_compute_tile_indices(images.shape[axis]), images.device) for axis in (2, 3))
    mosaic = images.index_select(2, rows.flatten()).index_select(3, columns.flatten())
    return mosaic.view(*images.shape[:2], *rows.shape, *columns.shape).permute(0, 2, 4, 1, 3, 5).flatten(1, 2)


def select_detailed_tiles(tiles: Tensor) -> Tensor:
    """Of N×T×3×h×w `tiles`, keep the SELECTED_TILE_COUNT of each image with the largest mixed second differences."""
    detail = tiles[:, :, 1].diff(dim=2).diff(dim=3).abs().mean((2, 3))
    order = detail.sort(dim=1, descending=True).indices[:, :SELECTED_TILE_COUNT]
    return tiles[torch.arange(tiles.shape[0], device=tiles.device)[:, None], order]


def _compute_tile_indices(axis_length: int) -> Tensor:
    """Return tiles×pixels indices along one axis. The arithmetic is on tensors, so that an ONNX trace records it."""
    length = torch.ones((), dtype=torch.int64) * axis_length
    count: Any = ((length + TILE_SIZE - 1) // TILE_SIZE).clamp(max=GRID_SIDE)
    tile_size: Any = length.clamp(MIN_TILE_SIZE, TILE_SIZE)
    starts = torch.arange(count) * (length - TILE_SIZE).clamp(min=0) // (count - 1).clamp(min=1)
    return torch.minimum(starts[:, None] + torch.arange(tile_size), length - 1)
