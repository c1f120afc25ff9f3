"""The local geometry of a map, measured on a coarse grid of cells.

It is computed on the CPU for every device, so no decision of the renderer has to synchronize with a GPU.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from scunwarp.geometry import Box, Size
from scunwarp.nn.shape import compute_pixel_shape
from scunwarp.render.blending import compute_blend_weight
from scunwarp.render.maps import BORDER_DISTANCE, CPU, CoordinateMap

CELL_SIZE = 16  # side of a cell in output pixels; the pixels of a cell share one pixel shape
STENCIL_STEP = 4  # output pixels between the 3×3 points on which a pixel shape is measured
IDENTITY_SHAPE = (1.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
MIN_PIXEL_AREA = 1e-12  # keeps the gradient of the square root finite
MAX_EXTENT_RATIO = 4  # a cell that spans this multiple of what its Jacobian predicts contains a discontinuity


@dataclass(frozen=True, eq=False)
class CellGrid:
    """The cells of one output window, as R rows by C columns for each of N maps.

    Attributes:
        shapes: N×R×C×10 pixel shapes, or N×1×1×10 for an affine map.
        stretch: 2×N×R×C source pixels per output pixel, along the source's x and y axes.
        blend_weights: N×R×C weights of STEN.
        minimum: 2×N×R×C lower bounds of the source x and y, clipped to the source.
        maximum: The upper bounds.
        is_visible: N×R×C, whether a cell may overlap the source.
    """

    shapes: Tensor
    stretch: Tensor
    blend_weights: Tensor
    minimum: NDArray[np.float32]
    maximum: NDArray[np.float32]
    is_visible: NDArray[np.bool_]

    @property
    def box(self) -> Box:
        """The whole grid, in cells."""
        return Box(0, 0, self.is_visible.shape[2], self.is_visible.shape[1])


def compute_cells(to_source: CoordinateMap, window: Box, source_size: Size) -> CellGrid:
    """Measure `to_source` in `window`, whose top-left corner is a multiple of CELL_SIZE."""
    minimum, maximum = (bounds.numpy() for bounds in to_source.compute_bounds(window, CELL_SIZE, source_size))
    last_pixel = np.array(source_size, np.float32).reshape(2, 1, 1, 1) - 1
    overlaps_x, overlaps_y = (maximum >= -BORDER_DISTANCE) & (minimum <= last_pixel + BORDER_DISTANCE)
    is_visible = overlaps_x & overlaps_y
    minimum, maximum = minimum.clip(0, last_pixel), maximum.clip(0, last_pixel)

    if to_source.is_affine:
        shapes = compute_pixel_shape(_sample_stencils(to_source, Box(0, 0, 1, 1)), STENCIL_STEP)
        is_smooth = torch.tensor(True)
    else:
        stencils = _sample_stencils(to_source, window)
        shapes = compute_pixel_shape(stencils, STENCIL_STEP)
        is_smooth = _check_smoothness(stencils.detach(), shapes.detach(), torch.from_numpy((maximum - minimum).max(0)))
        # The Jacobian has no meaning at a discontinuity: those cells are interpolated without a prefilter.
        shapes = torch.where(is_smooth[..., None], shapes, shapes.new_tensor(IDENTITY_SHAPE))
    dx_across, dy_across, dx_down, dy_down = shapes[..., :4].movedim(-1, 0).contiguous()
    squared_stretch = torch.stack([dx_across**2 + dx_down**2, dy_across**2 + dy_down**2])
    stretch = squared_stretch.clamp(min=MIN_PIXEL_AREA).sqrt()
    area = (dx_across * dy_down - dy_across * dx_down).abs().clamp(min=MIN_PIXEL_AREA)
    weights = compute_blend_weight(area.sqrt(), stretch.amax(0)).expand(is_visible.shape)
    return CellGrid(shapes, stretch.expand(minimum.shape), weights, minimum, maximum, is_visible)


def compute_source_box(minimum: NDArray[np.float32], maximum: NDArray[np.float32], mask: NDArray[np.bool_]) -> Box:
    """Return the source pixels that neighbor any point of the cells in `mask`, of which there is at least one."""
    axes = tuple(range(1, minimum.ndim))
    left, top = minimum.min(axes, where=mask, initial=np.inf).astype(int).tolist()
    right, bottom = maximum.max(axes, where=mask, initial=0).astype(int).tolist()
    return Box(left, top, right + 2, bottom + 2)


def expand_cells(values: Tensor, size: Size) -> Tensor:
    """Repeat N×R×C×... values of cells for each pixel of a window of `size`, giving N×H×W×..."""
    count, row_count, column_count, *channels = values.shape
    repeated = values[:, :, None, :, None].expand(count, row_count, CELL_SIZE, column_count, CELL_SIZE, *channels)
    return repeated.reshape(count, row_count * CELL_SIZE, column_count * CELL_SIZE, *channels)[:, : size[1], : size[0]]


def to_cell_box(size: Size) -> Box:
    """Return the box of cells that covers an output of `size`."""
    return Box(0, 0, math.ceil(size[0] / CELL_SIZE), math.ceil(size[1] / CELL_SIZE))


def to_pixel_box(cells: Box, size: Size) -> Box:
    """Convert a box of cells to pixels, within an output of `size`."""
    return Box(*(CELL_SIZE * index for index in cells)).intersect(Box(0, 0, *size))


def _sample_stencils(to_source: CoordinateMap, window: Box) -> Tensor:
    """Return N×R×C×9×2 source points: a 3×3 stencil in each cell."""
    offsets = torch.arange(3) * STENCIL_STEP
    columns = torch.arange(window.left, window.right, CELL_SIZE)[:, None] + offsets
    rows = torch.arange(window.top, window.bottom, CELL_SIZE)[:, None] + offsets
    points = to_source(columns.flatten(), rows.flatten(), CPU).reshape(2, -1, *rows.shape, *columns.shape)
    # In memory the cells stay innermost, so that arithmetic on the result is vectorized.
    return points.permute(3, 5, 0, 1, 2, 4).flatten(0, 1).permute(2, 3, 4, 0, 1)


def _check_smoothness(stencils: Tensor, shapes: Tensor, extents: Tensor) -> Tensor:
    """Return N×R×C: whether the map is close to linear within each cell. Non-finite values compare as False."""
    slope = shapes[..., :4].abs().amax(-1)
    second_differences = stencils[..., :4, :] + stencils[..., 5:, :].flip(-2) - 2 * stencils[..., 4:5, :]
    is_linear = second_differences.abs().amax((-2, -1)) < 1 + STENCIL_STEP * slope
    return is_linear & (extents < MAX_EXTENT_RATIO * (1 + CELL_SIZE * slope))
