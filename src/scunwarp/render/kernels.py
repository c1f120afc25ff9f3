"""Interpolation kernels, as functions of a non-negative distance in pixels."""

import torch
from torch import Tensor

CUBIC_RADIUS = 2
LANCZOS_RADIUS = 3


def evaluate_cubic(distance: Tensor) -> Tensor:
    """Evaluate the Catmull-Rom kernel, which is Pillow's bicubic filter."""
    outer, inner = (CUBIC_RADIUS - distance).relu_(), (1 - distance).relu_()
    return 0.5 * outer * outer * (outer - 1) - inner * inner * (2 * inner - 1)


def evaluate_lanczos(distance: Tensor) -> Tensor:
    """Evaluate the Lanczos kernel."""
    return torch.sinc(distance) * torch.sinc(distance / LANCZOS_RADIUS) * (distance < LANCZOS_RADIUS)
