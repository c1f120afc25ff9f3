"""Maps from output pixels to source coordinates. They are stored on the CPU, where the renderer plans its work."""

import math
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from scunwarp.geometry import Box, Float64Array, Lens, Size, get_image_corners
from scunwarp.render.source import copy_to_device

CPU = torch.device("cpu")
BORDER_DISTANCE = 0.5 + 1e-3  # from the center of a border pixel to the end of the source, with a rounding tolerance
MIN_DEPTH = 1e-12  # lower bound of the homogeneous coordinate: points past the horizon move far outside the source


class CoordinateMap(Protocol):
    """Maps for N images. With N = 1, the map applies to every image of a batch."""

    @property
    def is_affine(self) -> bool:
        """Whether the Jacobian is known to be constant."""

    def __call__(self, columns: Tensor, rows: Tensor, device: torch.device) -> Tensor:
        """Return the source x and y as 2×N×rows×columns float32 on `device`.

        `columns` and `rows` are ascending integer CPU tensors, which may extend a few pixels past the output.
        """

    def compute_bounds(self, window: Box, cell_size: int, source_size: Size) -> tuple[Tensor, Tensor]:
        """Return the minimum and maximum source coordinates in each cell of `window`, each 2×N×rows×columns."""

    def select_images(self, indices: slice) -> "CoordinateMap":
        """Return the maps of a sub-batch."""


@dataclass(frozen=True, eq=False)
class ProjectiveMap:
    """A homography, optionally followed by lens distortion and then by a scale and shift.

    Attributes:
        to_source: 3×3 or N×3×3 float64, on the CPU. Points with a non-positive third coordinate have no source.
        lens: The distortion of the photo.
        scale: With `shift`, maps the photo to a cropped and downsampled copy of it.
        shift: See `scale`.
    """

    to_source: Float64Array | Tensor
    lens: Lens | None = None
    scale: tuple[float, float] = (1, 1)
    shift: tuple[float, float] = (0, 0)

    @classmethod
    def from_forward_matrices(cls, matrices: Tensor, source_size: Size) -> "ProjectiveMap":
        """Invert N×3×3 float64 matrices from source to output pixels, of any scale and sign. Differentiable."""
        values = matrices.detach().numpy()
        largest = np.abs(values).max((1, 2), keepdims=True)
        divisors = largest * np.sign(np.linalg.det(values / largest))[:, None, None]
        last_rows = (values / divisors)[:, 2]
        depths = last_rows[:, :2] @ get_image_corners(source_size).T + last_rows[:, 2:]
        divisors[(depths <= 0).all(1)] *= -1  # all corners have w <= 0: a reflection, not a horizon crossing
        return cls(torch.linalg.inv(matrices / torch.from_numpy(divisors)))

    @classmethod
    def from_resize(cls, source_size: Size, output_size: Size) -> "ProjectiveMap":
        """Return the map that aligns the outer corners of the output with those of the source."""
        x, y = np.divide(source_size, output_size)
        return cls(np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]]))

    @property
    def matrices(self) -> Tensor:
        """N×3×3 float64."""
        matrices = self.to_source if torch.is_tensor(self.to_source) else torch.tensor(self.to_source)
        return matrices.double().reshape(-1, 3, 3)

    @property
    def is_affine(self) -> bool:
        matrices = self.matrices  # the gradient of the perspective terms is not zero where their value is
        return not (self.lens or matrices.requires_grad or matrices[:, 2, :2].any())

    def __call__(self, columns: Tensor, rows: Tensor, device: torch.device) -> Tensor:
        # Large terms cancel in float64; only the offsets from the first column are added in float32.
        first_column = int(columns[0])
        per_column, per_row, constant = self.matrices.permute(2, 1, 0)[..., None, None]
        starts = (per_row * rows[:, None] + (constant + per_column * first_column)).float()
        offsets = (per_column * (columns - first_column)).float()
        crosses_horizon = (starts[2].amin(1) + offsets[2].amin(2)).min() < MIN_DEPTH
        points, depths = (copy_to_device(starts, device) + copy_to_device(offsets, device)).split([2, 1])
        if crosses_horizon:  # a zero numerator would stay inside the source
            points = points.masked_fill((depths < MIN_DEPTH) & (points == 0), -1)
            depths = depths.clamp(min=MIN_DEPTH)
        points = points / depths
        if self.lens:
            points = torch.stack(self.lens.distort(points[0], points[1]))
        if (*self.scale, *self.shift) != (1, 1, 0, 0):
            scale, shift = copy_to_device(torch.tensor([self.scale, self.shift], dtype=points.dtype), device)
            points = (points * scale.view(2, 1, 1, 1)).add_(shift.view(2, 1, 1, 1))
        return points

    def compute_bounds(self, window: Box, cell_size: int, source_size: Size) -> tuple[Tensor, Tensor]:
        # A cell maps to a convex quadrilateral, so its corners bound it.
        columns = torch.arange(window.left, window.right + cell_size, cell_size).clamp_(max=window.right - 1)
        rows = torch.arange(window.top, window.bottom + cell_size, cell_size).clamp_(max=window.bottom - 1)
        lattice = self(columns, rows, CPU).detach()
        corners = [lattice[..., :-1, :-1], lattice[..., :-1, 1:], lattice[..., 1:, :-1], lattice[..., 1:, 1:]]
        stacked = torch.stack(corners)
        return stacked.amin(0), stacked.amax(0)

    def select_images(self, indices: slice) -> "ProjectiveMap":
        return self if len(self.matrices) == 1 else replace(self, to_source=self.matrices[indices])


@dataclass(frozen=True, eq=False)
class LookupMap:
    """A source point for each output pixel, as in `cv2.remap`. It is extrapolated linearly past its last pixel.

    Attributes:
        points: 2×H×W float32, on the CPU. Non-finite points have no source.
    """

    points: Tensor
    is_affine = False

    def __call__(self, columns: Tensor, rows: Tensor, device: torch.device) -> Tensor:
        # Extrapolation reflects about the last index, so it can read before the first requested index.
        left = max(0, min(int(columns[0]), 2 * (self.points.shape[2] - 1) - int(columns[-1])))
        points = self.points[:, None, :, left : int(columns[-1]) + 1]
        for axis, indices in ((2, rows), (3, columns - left)):
            first, last, max_index = int(indices[0]), int(indices[-1]), points.shape[axis] - 1
            if last > max_index:
                clamped = indices.clamp(max=max_index)
                reflected = (2 * clamped - indices).clamp(min=0)
                points = 2 * points.index_select(axis, clamped) - points.index_select(axis, reflected)
            elif last - first + 1 == len(indices):
                points = points.narrow(axis, first, len(indices))
            else:
                points = points.index_select(axis, indices)
        return copy_to_device(points, device)

    def compute_bounds(self, window: Box, cell_size: int, source_size: Size) -> tuple[Tensor, Tensor]:
        rows, columns = window.slices
        points = self.points[:, None, rows, columns]
        is_inside = compute_inside_mask(points, source_size)
        padding = 0, -window.size[0] % cell_size, 0, -window.size[1] % cell_size

        def compute_cell_maximum(values: Tensor) -> Tensor:
            values = F.pad(values.where(is_inside, -math.inf), padding, value=-math.inf)
            return values.unflatten(2, (-1, cell_size)).amax(3).unflatten(3, (-1, cell_size)).amax(4)

        return -compute_cell_maximum(-points), compute_cell_maximum(points)

    def select_images(self, indices: slice) -> "LookupMap":
        return self


def compute_inside_mask(points: Tensor, source_size: Size) -> Tensor:
    """Return whether each of 2×... `points` lies within the source. NaN does not."""
    x, y = points
    max_x, max_y = (length - 1 + BORDER_DISTANCE for length in source_size)
    return (x >= -BORDER_DISTANCE) & (x <= max_x) & (y >= -BORDER_DISTANCE) & (y <= max_y)
