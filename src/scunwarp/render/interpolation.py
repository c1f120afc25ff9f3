"""Separable convolution and bicubic interpolation of N×C×H×W float32 images.

On the CPU they run in OpenCV, which is three to ten times faster. torch provides gradients and the other devices.
"""

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

MAX_OPENCV_SIDE = 2**15 - 2  # the limit of cv2.remap
OPENCV_MODES = {"bilinear": cv2.INTER_LINEAR, "bicubic": cv2.INTER_CUBIC}
# Both libraries' cubic kernel has a = -0.75, which displaces edges by up to 0.05 pixels. The kernel is linear in a, and
# a = 0 is bilinear interpolation with smoothstep weights, so this fraction of the latter gives Catmull-Rom (a = -0.5).
SMOOTHSTEP_WEIGHT = 1 / 3


def convolve_separable(images: Tensor, kernels_x: Tensor, kernels_y: Tensor) -> Tensor:
    """Convolve each image with its own N×K symmetric kernels of odd length, replicating the border."""
    if _can_use_opencv(images, kernels_x, kernels_y):
        pixels = _to_arrays(images)
        result = np.empty_like(pixels)
        for source, target, kernel_x, kernel_y in zip(
            pixels, result, kernels_x.numpy(), kernels_y.numpy(), strict=True
        ):
            cv2.sepFilter2D(source, -1, kernel_x, kernel_y, target, borderType=cv2.BORDER_REPLICATE)
        return torch.from_numpy(result).permute(0, 3, 1, 2)
    radius_x, radius_y = kernels_x.shape[1] // 2, kernels_y.shape[1] // 2
    planes = F.pad(images, (radius_x, radius_x, radius_y, radius_y), "replicate").transpose(0, 1).contiguous()
    planes = F.conv2d(planes, kernels_x[:, None, None, :], groups=len(images))
    return F.conv2d(planes, kernels_y[:, None, :, None], groups=len(images)).transpose(0, 1)


def interpolate_bicubic(images: Tensor, points: Tensor) -> Tensor:
    """Sample `images` at finite 2×N×h×w `points` with the Catmull-Rom kernel, giving N×h×w×C."""
    floor = points.detach().floor()
    fraction = points - floor
    smoothstep_points = torch.addcmul(floor, fraction * fraction, torch.rsub(fraction, 3, alpha=2))
    cubic = _sample_points(images, points, "bicubic")
    return cubic.lerp(_sample_points(images, smoothstep_points, "bilinear"), SMOOTHSTEP_WEIGHT)


def _sample_points(images: Tensor, points: Tensor, mode: str) -> Tensor:
    if _can_use_opencv(images, points):
        result = np.empty((*points.shape[1:], images.shape[1]), np.float32)
        for source, target, x, y in zip(_to_arrays(images), result, *points.numpy(), strict=True):
            cv2.remap(source, x, y, OPENCV_MODES[mode], target, cv2.BORDER_REPLICATE)
        return torch.from_numpy(result)
    height, width = images.shape[2:]
    grid = torch.stack([(2 * points[0] + 1) / width - 1, (2 * points[1] + 1) / height - 1], 3)
    return F.grid_sample(images, grid, mode, "border", align_corners=False).permute(0, 2, 3, 1)


def _can_use_opencv(*tensors: Tensor) -> bool:
    return not torch.jit.is_tracing() and all(
        tensor.is_cpu and not tensor.requires_grad and max(tensor.shape) <= MAX_OPENCV_SIDE for tensor in tensors
    )


def _to_arrays(images: Tensor) -> np.ndarray:
    """Return contiguous N×H×W×C pixels, without a copy if `images` is channels-last."""
    return images.permute(0, 2, 3, 1).contiguous().numpy()
