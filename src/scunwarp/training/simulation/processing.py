"""What a camera's image processor does to N×3×S×S images: the tone curve, denoising and sharpening."""

import math

import torch
from torch import Tensor

from scunwarp.constants import LUMA_WEIGHTS
from scunwarp.training.simulation.optics import convolve_images, gaussian_blur, get_frequencies
from scunwarp.training.simulation.parameters import TAU, ParameterSampler


def compute_luma(images: Tensor) -> Tensor:
    red, green, blue = LUMA_WEIGHTS
    return red * images[:, :1] + green * images[:, 1:2] + blue * images[:, 2:]


def apply_tone_curve(light: Tensor, gamma: Tensor, contrast: Tensor) -> Tensor:
    """Encode linear `light` with `gamma`, then apply an S-curve whose `contrast` is 0 for none and at most 1."""
    encoded = (light.clamp(0, 1) + 1e-4) ** (1 / gamma)
    return torch.addcmul(encoded, contrast * encoded * (1 - encoded), 2 * encoded - 1).clamp_(0, 1)


def remove_faint_detail(images: Tensor, sigma: Tensor, threshold: Tensor) -> Tensor:
    """Remove detail that is finer than `sigma` and fainter than `threshold`, as denoisers and video codecs do."""
    detail = images - gaussian_blur(images, sigma)
    return images - detail / (1 + (detail / threshold) ** 2)


def sharpen_images(images: Tensor, amount: Tensor, sigma: Tensor, vertical_sigma: Tensor | None = None) -> Tensor:
    """Apply an unsharp mask. The result is not clamped."""
    return torch.lerp(images, gaussian_blur(images, sigma, vertical_sigma), -amount)


def make_grain(side: int, sampler: ParameterSampler) -> Tensor:
    """Return N×1×S×S oriented, band-limited noise of unit variance: what a denoiser leaves of a fine pattern."""
    noise = sampler.normal(1, side)
    fx, fy = get_frequencies(noise)
    angle, stretch = sampler.uniform(0, math.pi), sampler.log_uniform(1, 3)
    along, across = fx * angle.cos() + fy * angle.sin(), fy * angle.cos() - fx * angle.sin()
    radius = torch.hypot(along * stretch, across) * (TAU * sampler.log_uniform(0.4, 2))
    grain = convolve_images(noise, radius ** sampler.uniform(0.1, 2) * (-0.5 * radius**2).exp())
    grain = grain.sign() * grain.abs() ** sampler.uniform(1, 2.2)
    return grain / (grain.std((2, 3), keepdim=True) + 1e-12)


def apply_phone_processing(images: Tensor, sampler: ParameterSampler) -> Tensor:
    """Apply a phone's chroma and luma denoising, its sharpening and its local contrast."""
    side, luma = images.shape[2], compute_luma(images)
    blotches = sampler.normal(3, side) * (sampler.log_uniform(0.005, 0.08) * sampler.bernoulli(0.3))
    chroma = gaussian_blur(images - luma + blotches, sampler.log_uniform(0.3, 3))
    threshold = sampler.log_uniform(0.002, 0.04) * sampler.bernoulli(0.6) + 1e-5
    luma = remove_faint_detail(luma, sampler.uniform(0.7, 2), threshold)
    grain_level = sampler.log_uniform(0.002, 0.025) * sampler.bernoulli(0.4)
    luma = luma + grain_level * (0.4 + sampler.sample_smooth_field(side, 12)) * make_grain(side, sampler)
    luma = sharpen_images(luma, sampler.uniform(0, 1.4) ** 2 * sampler.bernoulli(0.65), sampler.log_uniform(0.7, 2.5))
    luma = sharpen_images(luma, sampler.uniform(0, 0.35) * sampler.bernoulli(0.35), sampler.log_uniform(3, 10))
    return (luma + chroma).clamp_(0, 1)
