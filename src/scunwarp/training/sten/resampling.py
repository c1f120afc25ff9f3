"""Resampling with the kernels of common image libraries, on the training device."""

from random import Random

import torch
from torch import Tensor

from scunwarp.render.kernels import evaluate_cubic, evaluate_lanczos

TIE_OFFSET = 1e-3


def resample_images(images: Tensor, output_side: int, kernel: str, random: Random) -> Tensor:
    """Resize ...×S×S images in 0..1 one axis at a time, clipping in between as 8-bit resizers do."""
    scale = images.shape[-1] / output_side
    centers = (torch.arange(output_side, device=images.device) + 0.5) * scale - 0.5
    if kernel == "nearest":  # libraries break ties in different directions
        indices = (centers + random.choice([-TIE_OFFSET, TIE_OFFSET])).round().long()
        return images[..., indices, :][..., indices]
    distance = (torch.arange(images.shape[-1], device=images.device)[:, None] - centers).abs()
    weights = _evaluate_kernel(kernel, distance, scale, random)
    weights = weights / weights.sum(0)
    return (weights.T @ (images @ weights).clamp_(0, 1)).clamp_(0, 1)


def _evaluate_kernel(kernel: str, distance: Tensor, scale: float, random: Random) -> Tensor:
    """`distance` is in input pixels. OpenCV's kernels and the Gaussian do not widen with `scale`."""
    match kernel:
        case "box" | "narrow box":
            aperture = 1 if kernel == "box" else random.uniform(0.3, 0.8)
            return (scale * aperture / 2 - distance + 0.5).clamp(0, 1)
        case "pillow box":  # includes each input pixel wholly or not at all
            return (distance < scale / 2 + TIE_OFFSET).float()
        case "bilinear":
            return (1 - distance / scale).relu()
        case "opencv linear":
            return (1 - distance).relu()
        case "opencv cubic":  # the cubic convolution kernel with a = -0.75
            inner = (1.25 * distance - 2.25) * distance**2 + 1
            return torch.where(distance < 1, inner, -0.75 * (distance - 1) * (2 - distance).relu() ** 2)
        case "gaussian":
            return (-0.5 * (distance / random.uniform(0.55, 1.6)) ** 2).exp()
        case "lanczos":
            return evaluate_lanczos(distance / scale)
        case _:
            return evaluate_cubic(distance / scale)
