"""The shape of an output pixel in the source (equation 9)."""

import torch
from torch import Tensor

STENCIL = [(x, y) for y in (-1, 0, 1) for x in (-1, 0, 1)]


def compute_pixel_shape(stencil_points: Tensor, step: float = 1) -> Tensor:
    """Map ...×9×2 source points of output pixels `step` apart, in the order of STENCIL, to ...×10 shapes.

    The first four values are the Jacobian's columns: the source offsets for one output pixel along x and along y.
    A square pixel is invariant under 90° rotations and reflections, so they are canonicalized to be nearest to the
    identity. The other six values are the clamped Hessian.
    """
    p = stencil_points.unbind(-2)
    x_step, y_step = (p[5] - p[3]) / (2 * step), (p[7] - p[1]) / (2 * step)
    hessian = torch.cat([p[5] - 2 * p[4] + p[3], (p[8] - p[6] - p[2] + p[0]) / 4, p[7] - 2 * p[4] + p[1]], -1) / step**2
    is_transposed = (x_step[..., 1:] * y_step[..., :1]).abs() > (x_step[..., :1] * y_step[..., 1:]).abs()
    x_step, y_step = torch.where(is_transposed, y_step, x_step), torch.where(is_transposed, x_step, y_step)
    x_step, y_step = (
        torch.where(x_step[..., :1] < 0, -x_step, x_step),
        torch.where(y_step[..., 1:] < 0, -y_step, y_step),
    )
    return torch.cat([x_step, y_step, hessian.clamp(-0.01, 0.01)], -1)
