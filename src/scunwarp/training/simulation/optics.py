"""Blur, as products in the frequency domain. Images are square, N×C×S×S, and wrap around at their edges."""

import math

import torch
from torch import Tensor

from scunwarp.training.simulation.parameters import TAU, ParameterSampler, make_channel_offsets

MIN_DEFOCUS_SIGMA = 0.9  # a smaller blur is diffraction and aberration, which have no disc


def get_frequencies(images: Tensor) -> tuple[Tensor, Tensor]:
    """Return the horizontal and vertical frequencies of `rfft2(images)`, in cycles per pixel."""
    side, device = images.shape[2], images.device
    return torch.fft.rfftfreq(side, device=device), torch.fft.fftfreq(side, device=device)[:, None]


def convolve_images(images: Tensor, transfer_function: Tensor) -> Tensor:
    return torch.fft.irfft2(torch.fft.rfft2(images) * transfer_function, images.shape[2:])


def gaussian_blur(images: Tensor, sigma: Tensor, vertical_sigma: Tensor | None = None) -> Tensor:
    """Blur each image by its own N×1×1×1 `sigma`, in pixels."""
    fx, fy = get_frequencies(images)
    vertical_sigma = sigma if vertical_sigma is None else vertical_sigma
    return convolve_images(
        images, (-0.5 * (TAU * sigma * fx) ** 2).exp() * (-0.5 * (TAU * vertical_sigma * fy) ** 2).exp()
    )


def apply_optics(light: Tensor, sigma: Tensor, sampler: ParameterSampler) -> Tensor:
    """Apply anisotropic blur of about `sigma` pixels, defocus, camera shake, bloom and chromatic aberration."""
    fx, fy = get_frequencies(light)
    angle, stretch = sampler.uniform(0, math.pi), (0.2 * sampler.normal()).exp()
    along, across = fx * angle.cos() + fy * angle.sin(), fy * angle.cos() - fx * angle.sin()
    radius = torch.hypot(along * stretch, across / stretch)
    disc_fraction = sampler.uniform(0, 0.9) * (sigma > MIN_DEFOCUS_SIGMA) * sampler.bernoulli(0.4)
    transfer = (-0.5 * (TAU * sigma) ** 2 * (1 - disc_fraction**2) * radius**2).exp()
    argument = 2 * TAU * sigma * disc_fraction * radius
    transfer *= _compute_sinc(0.82 * argument) * (-0.013 * argument**2).exp()  # approximates the disc's 2·J1(x)/x
    transfer *= _compute_sinc(along * (math.pi * sampler.uniform(1, 6) * sampler.bernoulli(0.07)))
    bloom = sampler.uniform(0, 0.15) * sampler.bernoulli(0.5)
    transfer *= 1 - bloom + bloom * (-TAU * sampler.log_uniform(1.5, 8) * radius).exp()
    shift = 0.35 * sampler.normal(2) * sampler.bernoulli(0.5)
    phase = TAU * (fx * shift[:, :1] + fy * shift[:, 1:]) * make_channel_offsets(light.device)
    return convolve_images(light, torch.complex(transfer * phase.cos(), transfer * phase.sin())).clamp_(min=0)


def _compute_sinc(x: Tensor) -> Tensor:
    x = x.abs() + 1e-4  # torch.sinc compiles a kernel at run time on CUDA
    return x.sin() / x
