"""Running the restorer on an image of any size, without seams and in bounded memory."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

import numpy as np
import torch
from torch import Tensor

from scunwarp.geometry import Box, Size
from scunwarp.nn.restorer import Restorer
from scunwarp.render import ProgressCallback, SourceImage
from scunwarp.restoration.pixels import read_rgb, write_rgb
from scunwarp.restoration.tiling import split_into_tiles

MAX_BLOCK_SIDE = 3328  # pixels; a block's features are held whole, at about 40 bytes a pixel
CPU_TILE_SIDE, GPU_TILE_SIDE = 192, 1024  # in features of one level; a CPU's tile stays in its cache
TILE_HALO = 4  # features; a level has at most three 3×3 convolutions, and tiles start at even positions
PROBE_SIDE = 256
PROBE_POSITIONS = 0.25, 0.75  # the probes' centres along each axis
MIN_PHOTO_LOGIT = -1.7  # leaving a photo unrestored costs more than restoring a digital image
ENCODER_TIME_FRACTION = 0.65  # spent before the last level is decoded; only for progress reports


def is_photographed(network: Restorer, image: SourceImage) -> bool:
    """Return whether `image` shows the traces of a camera, from up to four probes."""
    device = network.stem.weight.device
    lefts, tops = (
        {
            int(np.clip(position * length - PROBE_SIDE / 2, 0, max(0, length - PROBE_SIDE)))
            for position in PROBE_POSITIONS
        }
        for length in image.box.size
    )
    boxes = (Box(left, top, left + PROBE_SIDE, top + PROBE_SIDE) for left, top in product(lefts, tops))
    probes = torch.cat([read_rgb(image, box.intersect(image.box), device) for box in boxes])
    return bool(network.classifier(probes).mean() > MIN_PHOTO_LOGIT)


def restore_image(network: Restorer, image: SourceImage, progress: ProgressCallback) -> SourceImage:
    """Return the restored copy of the C×H×W `image`, with its dtype and device."""
    output = image.pixels.new_empty(*image.pixels.shape[1:], image.channel_count).permute(2, 0, 1)
    blocks = split_into_tiles(image.box.size, MAX_BLOCK_SIDE, network.receptive_radius, network.grid)
    for block_index, block in enumerate(blocks):
        region = (slice(None), *block.outer.slices)
        block_image = SourceImage(image.pixels[region], image.premultiplied)
        restorer = _BlockRestorer(network, block_image)
        for fraction in restorer.restore(block.inner.relative_to(block.outer), output[region]):
            progress((block_index + fraction) / len(blocks))
    return SourceImage(output)


class _BlockRestorer:
    """Runs one level at a time over the whole block, in tiles, so that a tile's halo is only a few features wide."""

    def __init__(self, network: Restorer, image: SourceImage) -> None:
        self.network, self.image = network, image
        self.device, self.dtype = network.stem.weight.device, network.stem.weight.dtype
        self.tile_side = CPU_TILE_SIDE if self.device.type == "cpu" else GPU_TILE_SIDE

    def restore(self, box: Box, output: Tensor) -> Iterator[float]:
        """Write `box` of `output`, and yield the fraction done."""
        pyramid: list[Tensor] = []
        for level in range(self.network.level_count):
            pyramid.append(self._map_tiles(level, partial(self._encode_tile, level, pyramid[-1] if pyramid else None)))
            yield ENCODER_TIME_FRACTION * (1 - 0.6 ** (level + 1))
        decoded = None
        for level in reversed(range(1, self.network.level_count)):
            decoded = self._map_tiles(level, partial(self._decode_tile, level, pyramid.pop(), decoded))
        tiles = split_into_tiles(self._get_level_size(0), self.tile_side, TILE_HALO, 2)
        for tile_index, tile in enumerate(tiles):
            inner, outer = _double_box(tile.inner).intersect(box), _double_box(tile.outer).intersect(self.image.box)
            if min(inner.size) > 0:
                features = self._decode_tile(0, pyramid[0], decoded, tile.outer)
                restored = self.network.apply_head(read_rgb(self.image, outer, self.device), features)
                write_rgb(self.image, inner, restored[(0, slice(None), *inner.relative_to(outer).slices)], output)
            yield ENCODER_TIME_FRACTION + (1 - ENCODER_TIME_FRACTION) * (tile_index + 1) / len(tiles)

    def _get_level_size(self, level: int) -> Size:
        width, height = (math.ceil(length / 2 ** (level + 1)) for length in self.image.box.size)
        return width, height

    def _map_tiles(self, level: int, compute_features: Callable[[Box], Tensor]) -> Tensor:
        """Return a whole level's features, stored in 16 bits."""
        width, height = self._get_level_size(level)
        dtype = torch.float16 if self.dtype == torch.float32 else self.dtype
        shape = 1, self.network.widths[level], height, width
        features = torch.empty(shape, dtype=dtype, device=self.device, memory_format=torch.channels_last)
        for tile in split_into_tiles((width, height), self.tile_side, 2 if level else TILE_HALO, 2):
            features[(..., *tile.inner.slices)] = compute_features(tile.outer)[(..., *tile.inner_slices)]
        return features

    def _encode_tile(self, level: int, finer: Tensor | None, box: Box) -> Tensor:
        if finer is None:
            return self.network.encode_level(
                0, read_rgb(self.image, _double_box(box).intersect(self.image.box), self.device)
            )
        return self.network.encode_level(level, self._load_tile(finer, _double_box(box)))

    def _decode_tile(self, level: int, encoded: Tensor, coarser: Tensor | None, box: Box) -> Tensor:
        half = Box(*(math.ceil(edge / 2) for edge in box))
        coarser_tile = None if coarser is None else self._load_tile(coarser, half)
        return self.network.decode_level(level, self._load_tile(encoded, box), coarser_tile)

    def _load_tile(self, features: Tensor, box: Box) -> Tensor:
        return features[(..., *box.slices)].to(self.dtype).contiguous(memory_format=torch.channels_last)


def _double_box(box: Box) -> Box:
    return Box(*(2 * edge for edge in box))
