"""STEN on a source of any size, which is encoded on demand in fixed blocks."""

import math
from collections.abc import Callable
from functools import cached_property, lru_cache, partial
from itertools import product

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from scunwarp._runtime.devices import get_free_bytes
from scunwarp.geometry import Box
from scunwarp.nn.sten import STEN, Features, locate_neighbors, sample_bilinear
from scunwarp.render.cells import expand_cells
from scunwarp.render.degradation import estimate_hint
from scunwarp.render.maps import CPU
from scunwarp.render.source import SourceImage, copy_to_device

CPU_BLOCK_SIDE = 320  # larger blocks overflow the CPU's caches
MAX_GPU_BLOCK_SIDE = 1280
GPU_BYTES_PER_FEATURE = 256  # memory budget for one channel of one source pixel, over all layers and decoding
CPU_CHUNK_SIZE = 8192  # points decoded at once
CHUNK_ALIGNMENT = 1024  # oneDNN compiles and caches kernels for every distinct batch size
DETAIL_RADIUS = 3  # STEN's detail reads features at most this far from the first pixel of a differing pair
FLOAT32_TABLE_BYTES = 81  # per pixel, in the tables whose dtype is independent of the network's
MIN_CACHED_BLOCKS = 4  # a window can touch 2×2 blocks


def get_network_device(network: STEN) -> torch.device:
    """Return the device that holds the parameters of `network`."""
    return next(network.parameters()).device


def compute_block_side(network: STEN) -> int:
    """Return the side of the largest square of source pixels to encode at once."""
    side, device = max(CPU_BLOCK_SIDE, 4 * network.halo), get_network_device(network)
    if device.type == "cpu":
        return side
    max_pixel_count = get_free_bytes(device) // (GPU_BYTES_PER_FEATURE * network.config.channels)
    return max(side, min(MAX_GPU_BLOCK_SIDE, math.isqrt(max_pixel_count)))


class STENSampler:
    """Samples the color of a batch of sources, and caches up to `cache_bytes` of their features.

    The blocks depend on the source alone, so a pixel has the same value in every window and every output size.
    """

    def __init__(self, network: STEN, source: SourceImage, cache_bytes: int) -> None:
        self.network, self.source = network, source.to_batch()
        self.device = get_network_device(network)
        side, grid = compute_block_side(network), network.grid
        self._gpu_chunk_size = 2 * side**2
        self._block_size = [math.ceil(n / math.ceil(n / side) / grid) * grid for n in source.box.size]
        table_channels = network.texture.coefficients.out_channels + network.texture.knots.out_channels
        pixel_bytes = table_channels * next(network.parameters()).itemsize + FLOAT32_TABLE_BYTES
        pixel_count = len(self.source.pixels) * math.prod(n + 2 * network.halo for n in self._block_size)
        self._cache_size = max(MIN_CACHED_BLOCKS, int(cache_bytes / (pixel_bytes * pixel_count)))

    @cached_property
    def hint(self) -> Tensor:
        return estimate_hint(self.network, self.source, self.device)

    @cached_property
    def _get_block(self) -> Callable[[Box], tuple[Box, Features]]:
        # The cache holds no reference to `self`, so the features are freed without the cycle collector.
        return lru_cache(self._cache_size)(partial(_encode_block, self.network, self.source, self.hint))

    def gather_features(self, box: Box) -> Features:
        """Return the features of `box`, copied from the blocks that it overlaps."""
        block_width, block_height = self._block_size
        tops = range(box.top // block_height * block_height, box.bottom, block_height)
        lefts = range(box.left // block_width * block_width, box.right, block_width)
        tables: list[Tensor] = []
        for top, left in product(tops, lefts):
            valid_box, features = self._get_block(Box(left, top, left + block_width, top + block_height))
            if not tables:  # outside the valid boxes the source is flat, and its features are its color and zeros
                base = self.source.read_rgb(box, self.device).permute(0, 2, 3, 1).contiguous()
                tables = [base, *(table.new_zeros(*base.shape[:3], table.shape[3]) for table in features[1:])]
            overlap = valid_box.intersect(box)
            if min(overlap.size) > 0:
                target_rows, target_columns = overlap.relative_to(box).slices
                rows, columns = overlap.relative_to(valid_box).slices
                for table, block_table in zip(tables, features, strict=True):
                    table[:, target_rows, target_columns] = block_table[:, rows, columns]
        return Features(*tables)

    def sample(self, points: Tensor, shapes: Tensor, box: Box, mask: Tensor | None) -> Tensor:
        """Return premultiplied N×H×W×C colors, without an alpha channel.

        Args:
            points: 2×N×H×W finite source coordinates.
            shapes: The pixel shapes of a `CellGrid`.
            box: The source pixels that neighbor the required points; at least 2×2.
            mask: N×H×W, the points that are required. None means all.
        """
        features = self.gather_features(box)
        count, height, width = points.shape[1:]
        points = torch.stack([points[0] - box.left, points[1] - box.top], 3).flatten(1, 2)
        shapes = copy_to_device(shapes, self.device).expand(count, -1, -1, -1)
        embeddings = self.network.embed_pixel_shape(shapes.flatten(0, 2))
        shape_indices = None  # a single shape is broadcast
        if len(embeddings[0]) > 1:
            indices = torch.arange(len(embeddings[0]), dtype=torch.int32, device=self.device).view(shapes.shape[:3])
            is_constant = len(embeddings[0]) == count
            indices = indices.expand(count, height, width) if is_constant else expand_cells(indices, (width, height))
            shape_indices = indices.flatten()
        colors = self._decode_points(features, points, embeddings, shape_indices, mask)
        return colors.view(count, height, width, 3)[..., : self.source.channel_count - self.source.has_alpha]

    def _decode_points(
        self,
        features: Features,
        points: Tensor,
        embeddings: tuple[Tensor, ...],
        shape_indices: Tensor | None,
        mask: Tensor | None,
    ) -> Tensor:
        """Compute `STEN.forward` at N×Q×2 `points` in chunks, as (N·Q)×3."""
        count, height, width, _ = features.base.shape
        colors = sample_bilinear(features.base, points).contiguous().flatten(0, 1)
        neighbors, offsets = locate_neighbors(points, (width, height))
        if count > 1:
            neighbors = neighbors + torch.arange(count, dtype=neighbors.dtype, device=self.device)[:, None] * (
                height * width
            )
        neighbors, offsets = neighbors.flatten(), offsets.flatten(0, 1)

        def decode_chunk(select: Callable[[Tensor], Tensor]) -> Tensor:
            selected = embeddings
            if shape_indices is not None:
                indices = select(shape_indices)
                selected = tuple(embedding.index_select(0, indices) for embedding in embeddings)
            return self.network.decode_texture(features, select(neighbors), select(offsets), *selected)

        if self.device.type != "cpu":  # decode every point: counting the required ones would synchronize
            for start in range(0, len(colors), self._gpu_chunk_size):
                chunk = slice(start, start + self._gpu_chunk_size)
                colors[chunk] += decode_chunk(partial(Tensor.narrow, dim=0, start=start, length=len(colors[chunk])))
            return colors
        is_required = features.neighborhood_types.flatten().index_select(0, neighbors).bool()  # zero if flat
        if mask is not None:
            is_required &= mask.flatten()
        required = is_required.nonzero()[:, 0]
        if len(required) == 0:
            return colors
        chunks = F.pad(required, (0, -len(required) % CHUNK_ALIGNMENT)).split(CPU_CHUNK_SIZE)
        details = torch.cat([decode_chunk(partial(Tensor.index_select, dim=0, index=chunk)) for chunk in chunks])
        return colors.index_put_((required,), colors.index_select(0, required) + details[: len(required)])


def _encode_block(network: STEN, source: SourceImage, hint: Tensor, block: Box) -> tuple[Box, Features]:
    """Encode `block`, without its flat margins on a CPU. Return the part that was encoded, and its features."""
    grid = network.grid
    padded_source = Box(0, 0, *(math.ceil(n / grid) * grid for n in source.box.size))
    valid_box = block.intersect(padded_source)
    if hint.is_cpu:
        valid_box = _trim_flat_margins(source, valid_box, grid)
    input_box = valid_box.expand(network.halo).intersect(padded_source)
    features = network.encode(source.read_rgb(input_box, hint.device), hint)
    rows, columns = valid_box.relative_to(input_box).slices
    return valid_box, Features(*(table[:, rows, columns] for table in features))


def _trim_flat_margins(source: SourceImage, box: Box, grid: int) -> Box:
    """Return the smallest non-empty part of `box`, aligned to `grid`, outside of which STEN adds no detail."""
    context = box.expand(DETAIL_RADIUS + 1)
    pixels = source.read_rgb(context, CPU).detach().numpy()
    corner = pixels[..., :-1, :-1]
    differs = (corner != pixels[..., :-1, 1:]) | (corner != pixels[..., 1:, :-1])
    is_edge = np.asarray(np.ascontiguousarray(differs).any((0, 1)))
    columns, rows = np.flatnonzero(is_edge.any(0)) + context.left, np.flatnonzero(is_edge.any(1)) + context.top
    if len(rows):
        left, top = ((int(indices[0]) - DETAIL_RADIUS) // grid * grid for indices in (columns, rows))
        right, bottom = (((int(indices[-1]) + DETAIL_RADIUS) // grid + 1) * grid for indices in (columns, rows))
        trimmed = Box(left, top, right, bottom).intersect(box)
        if min(trimmed.size) > 0:
            return trimmed
    return Box(box.left, box.top, box.left + grid, box.top + grid)
