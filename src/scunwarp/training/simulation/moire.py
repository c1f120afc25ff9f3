"""The screen's subpixel grid and its beats with a sensor, as zero-mean N×3×S×S modulations of the light."""

import torch
from torch import Tensor

from scunwarp.training.simulation.parameters import TAU, ParameterSampler, make_channel_offsets, make_coordinates

# Harmonics of the subpixel grid: the multiples of its two frequencies, and the largest amplitude.
GRID_HARMONICS = ((1, 0, 1.6), (2, 0, 0.8), (3, 0, 0.4), (0, 1, 0.9), (0, 2, 0.4), (1, 1, 0.5), (1, -1, 0.5))


def make_subpixel_grid(side: int, pitch: Tensor, angle: Tensor, sampler: ParameterSampler) -> Tensor:
    """Sample the Fourier series of the subpixel pattern at the sensor's pixels, so that it aliases.

    `pitch` is the size of a screen pixel in sensor pixels, and `angle` the rotation of the grid in radians.
    """
    x, y = make_coordinates(side, sampler.device)
    tilt = sampler.normal(2) * sampler.log_uniform(1e-5, 4e-4)
    bend = sampler.normal(2) * sampler.log_uniform(1e-6, 8e-5)
    period = (1 + tilt[:, :1] * x + tilt[:, 1:] * y) * pitch
    u = (x * angle.cos() + y * angle.sin() + bend[:, :1] * y**2) / period + sampler.uniform(0, 1)
    v = (y * angle.cos() - x * angle.sin() + bend[:, 1:] * x**2) / period * (0.04 * sampler.normal()).exp()
    subpixel_phase = TAU / 3 * make_channel_offsets(sampler.device) * sampler.normal().sign()
    subpixel_phase = subpixel_phase * torch.where(sampler.bernoulli(0.6), 1, sampler.uniform(0, 1) ** 2)
    falloff = sampler.uniform(0.3, 6) / pitch**2
    waves = []
    for ku, kv, amplitude in GRID_HARMONICS:
        weight = amplitude * sampler.uniform(0.1, 1) * (-falloff * (ku**2 + kv**2)).exp()
        waves.append((ku * u + kv * v, weight, ku * subpixel_phase))
    return _sum_waves(waves)


def make_fringes(side: int, min_frequency: float, max_frequency: float, sampler: ParameterSampler) -> Tensor:
    """Return curved stripes or a lattice of amplitude up to about 1, at frequencies in cycles per pixel.

    They are what resampling, demosaicing and rolling shutters make of the pixel grid.
    """
    frequency = sampler.log_uniform(min_frequency, max_frequency)
    near_axis = sampler.uniform(0, 4).floor() * TAU / 4 + sampler.normal() * sampler.log_uniform(0.02, 0.2)
    angle = torch.where(sampler.bernoulli(0.5), sampler.uniform(0, TAU), near_axis)
    u = _make_chirp(side, frequency, angle, min_frequency, sampler)
    cross_frequency = (frequency * (0.5 * sampler.normal()).exp()).clamp(max=0.5)
    v = _make_chirp(side, cross_frequency, angle + TAU / 4 + 0.35 * sampler.normal(), min_frequency, sampler)
    u = u + 0.15 * sampler.uniform(0, 1) * sampler.bernoulli(0.25) * (TAU * v).sin()  # twice-aliased stripes zigzag
    color, lattice = _sample_color_phases(sampler), sampler.bernoulli(0.45)
    cross_color = torch.where(sampler.bernoulli(0.5), color, _sample_color_phases(sampler))
    gains = 1 - sampler.uniform(0, 0.6, 3) * sampler.uniform(0, 1)
    waves = [
        (u, gains, color),
        (2 * u, 0.5 * sampler.uniform(0, 1) ** 3 * gains, 2 * color + sampler.uniform(0, TAU)),
        (v, lattice * sampler.uniform(0, 1) * gains, cross_color),
        (u + v, lattice * 0.6 * sampler.uniform(0, 1) ** 2 * gains, color + cross_color),
        (u - v, lattice * 0.6 * sampler.uniform(0, 1) ** 2 * gains, color - cross_color),
    ]
    envelope = (sampler.sample_smooth_field(side, 3) + 1e-3) ** sampler.uniform(-0.5, 1.5).clamp(min=0)
    return _sum_waves(waves) * envelope


def apply_modulation(light: Tensor, modulation: Tensor, sampler: ParameterSampler) -> Tensor:
    """Multiply `light` by 1 + `modulation`. The sensor's colour filters overlap, so it leaks into dark channels."""
    carrier = torch.lerp(light, light.mean(1, keepdim=True), sampler.uniform(-0.3, 0.4).clamp(min=0))
    return torch.addcmul(light, carrier, modulation).clamp_(min=0.03 * light)


def _make_chirp(side: int, frequency: Tensor, angle: Tensor, min_frequency: float, sampler: ParameterSampler) -> Tensor:
    """Return the N×1×S×S phase, in cycles, of a grating whose frequency drifts across the image."""
    x, y = make_coordinates(side, sampler.device)
    drift = (frequency + 3 * min_frequency).clamp(max=0.12) * 1.5 * sampler.uniform(0, 1) ** 2
    xx, xy, yy = (sampler.normal(3) * drift / side).split(1, 1)
    cycles = (frequency * angle.cos() + xx * x) * x + ((frequency * angle.sin() + yy * y) * y + sampler.uniform(0, 1))
    return cycles + xy * x * y + sampler.sample_smooth_field(side, 4) * (3 * sampler.uniform(0, 1) ** 3)


def _sample_color_phases(sampler: ParameterSampler) -> Tensor:
    """Return N×3×1×1 phases that give grey, rainbow, green-magenta or arbitrary stripes."""
    offsets = make_channel_offsets(sampler.device)
    phases = sampler.uniform(0, TAU, 3)
    phases = torch.where(sampler.bernoulli(0.45), offsets.abs() * sampler.uniform(1, TAU / 2), phases)
    phases = torch.where(sampler.bernoulli(0.35), offsets * TAU / 3 * sampler.normal().sign(), phases)
    phases = torch.where(sampler.bernoulli(0.4), 0, phases)
    return phases + sampler.uniform(0, 0.4) * sampler.normal(3)


def _sum_waves(waves: list[tuple[Tensor, Tensor, Tensor]]) -> Tensor:
    """Sum amplitude · cos(2π · cycles + phase) over (cycles, amplitude, phase), as one matrix product.

    `cycles` is N×1×S×S, `amplitude` N×1×1×1 or N×3×1×1, and `phase` N×3×1×1.
    """
    angles = TAU * torch.cat([cycles for cycles, _, _ in waves], 1)
    cosines = torch.cat([amplitude * phase.cos() for _, amplitude, phase in waves], 2)[..., 0]
    sines = torch.cat([amplitude * phase.sin() for _, amplitude, phase in waves], 2)[..., 0]
    total = torch.baddbmm(cosines @ angles.cos().flatten(2), sines, angles.sin().flatten(2), alpha=-1)
    return total.unflatten(2, angles.shape[2:])
