"""Correcting the tone of an image of any size with the tone estimator."""

import torch
from torch import Tensor
from torch.nn import functional as F

from scunwarp.nn.tone import ToneEstimator, apply_resized_tone
from scunwarp.render import SourceImage
from scunwarp.restoration.pixels import read_rgb, write_rgb
from scunwarp.restoration.tiling import split_into_tiles

CPU_TILE_SIDE, GPU_TILE_SIDE = 384, 2048


def correct_tone(network: ToneEstimator, pixels: Tensor) -> None:
    """Remove colour cast and uneven light from the C×H×W `pixels`, in place."""
    image, device, side = SourceImage(pixels), network.stem.weight.device, network.thumbnail_side
    width, height = image.box.size
    small = image.downsample((min(width, side), min(height, side)))
    thumbnail = F.interpolate(read_rgb(small, small.box, device), (side, side), mode="bilinear")
    parameters = network(thumbnail.clamp_(0, 1))
    # Interpolation along one axis is a matrix product, so each tile's maps are exactly those of the whole image.
    to_rows, to_columns = (_make_interpolation_matrix(parameters.maps, length) for length in (height, width))
    for tile in split_into_tiles((width, height), CPU_TILE_SIDE if device.type == "cpu" else GPU_TILE_SIDE):
        rows, columns = tile.inner.slices
        maps = to_rows[:, rows].T @ parameters.maps @ to_columns[:, columns]
        rgb = read_rgb(image, tile.inner, device).contiguous()
        write_rgb(image, tile.inner, apply_resized_tone(rgb, parameters._replace(maps=maps))[0], pixels)


def _make_interpolation_matrix(maps: Tensor, length: int) -> Tensor:
    """Return the matrix, cells×length, that interpolates one axis of the square `maps` linearly."""
    return F.interpolate(torch.eye(maps.shape[2], device=maps.device)[None], length, mode="linear")[0]
