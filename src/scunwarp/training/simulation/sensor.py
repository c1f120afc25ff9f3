"""A camera's sensor: noise, the Bayer mosaic and demosaicing, on N×3×S×S linear light."""

import torch
from torch import Tensor

from scunwarp.training.simulation.parameters import ParameterSampler

READ_NOISE_VARIANCE = 0.01  # relative to the shot noise of white


def add_sensor_noise(light: Tensor, noise_level: Tensor, sampler: ParameterSampler) -> Tensor:
    """Add shot and read noise. `noise_level` is its standard deviation at white."""
    noise = sampler.normal(light.shape[1], light.shape[2])
    return torch.addcmul(light, noise_level * (light + READ_NOISE_VARIANCE).sqrt(), noise)


def mosaic_and_demosaic(light: Tensor, noise_level: Tensor, sampler: ParameterSampler) -> Tensor:
    """Keep one noisy colour at each pixel, then interpolate colour differences along edges. S must be even."""
    parity = torch.arange(light.shape[2], device=light.device) % 2
    red, green, blue = (parity + parity[:, None] == site for site in range(3))
    raw = torch.where(green, light[:, 1:2], torch.where(red, light[:, :1], light[:, 2:]))
    raw = add_sensor_noise(raw, noise_level, sampler)
    correction, selectivity = sampler.uniform(0, 0.25), sampler.uniform(0, 3)
    estimates, weights = [], []
    for axis in (2, 3):
        before, after = raw.roll(1, axis), raw.roll(-1, axis)
        laplacian = 2 * raw - raw.roll(2, axis) - raw.roll(-2, axis)
        estimates.append((before + after) / 2 + correction * laplacian)
        weights.append(((before - after).abs() + laplacian.abs() + 0.01) ** -selectivity)
    green_plane = torch.where(green, raw, estimates[0].lerp(estimates[1], weights[1] / (weights[0] + weights[1])))
    differences = (raw - green_plane) * torch.stack([red, blue])
    for axis in (2, 3):
        differences = differences + (differences.roll(1, axis) + differences.roll(-1, axis)) / 2
    return torch.cat([green_plane + differences[:, :1], green_plane, green_plane + differences[:, 1:]], 1)
