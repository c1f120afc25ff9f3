"""A whole rectified screen under a room's light and a camera's exposure. Images are N×3×S×S in 0..1."""

import torch
from torch import Tensor
from torch.nn import functional as F

from scunwarp.training.simulation.moire import make_fringes
from scunwarp.training.simulation.parameters import TAU, ParameterSampler, make_channel_offsets, make_coordinates
from scunwarp.training.simulation.processing import apply_tone_curve

FIELD_SIDE = 96  # light varies slowly, so it is computed at this resolution and interpolated
MIN_METERED_WHITE = 0.35  # a camera does not brighten a dark screen without limit


def simulate_lighting(screens: Tensor, sampler: ParameterSampler) -> Tensor:
    """Apply falloff, shadows, colour bands, ambient light, glare, a colour cast, exposure and a tone curve."""
    fields = torch.cat([_sample_log_gain(sampler).exp(), _sample_ambient_light(sampler)], 1)
    gain, ambient = F.interpolate(fields, screens.shape[2:], mode="bilinear").chunk(2, 1)
    light = torch.addcmul(ambient, screens ** sampler.uniform(1.9, 2.6), gain)
    luma = light.mean(1, keepdim=True)
    light = torch.lerp(luma, light, sampler.uniform(0.7, 1.25)).clamp_(min=0)
    warmth = sampler.normal() * sampler.uniform(0, 0.4) * make_channel_offsets(sampler.device)
    cast = (warmth + sampler.normal(3) * sampler.uniform(0, 0.13)).exp()
    white = F.avg_pool2d(luma, 8).amax((2, 3), keepdim=True).clamp(min=MIN_METERED_WHITE)
    exposure = torch.where(sampler.bernoulli(0.12), sampler.log_uniform(0.08, 0.4), sampler.uniform(0.3, 1.2))
    return apply_tone_curve(light * (cast * exposure / white), sampler.uniform(1.9, 2.5), sampler.uniform(0, 0.6))


def _make_unit_coordinates(device: torch.device) -> tuple[Tensor, Tensor]:
    x, y = make_coordinates(FIELD_SIDE, device)
    return x / FIELD_SIDE, y / FIELD_SIDE


def _sample_log_gain(sampler: ParameterSampler) -> Tensor:
    x, y = _make_unit_coordinates(sampler.device)
    center = 0.25 * sampler.normal(2)
    squared_radius = (x - center[:, :1]) ** 2 + (y - center[:, 1:]) ** 2 * sampler.uniform(0.3, 1.3)
    log_gain = -(sampler.uniform(0, 1.6) ** 2) * squared_radius
    for knot_count, channels, depth, power in ((3, 1, 1, 2), (7, 1, 0.6, 3), (3, 3, 0.5, 2)):
        field = sampler.sample_smooth_field(FIELD_SIDE, knot_count, channels) - 0.5
        log_gain = log_gain + depth * sampler.uniform(0, 1) ** power * field
    bands = make_fringes(FIELD_SIDE, 0.01, 0.07, sampler)  # of a rolling shutter, a colour wheel or broad moiré
    log_gain = log_gain + bands * (sampler.log_uniform(0.04, 0.7) * sampler.bernoulli(0.35))
    return log_gain - _sample_shadow(sampler) * (sampler.uniform(0.2, 1.7) * sampler.bernoulli(0.2))


def _sample_shadow(sampler: ParameterSampler) -> Tensor:
    """Return the coverage, 0..1, of a soft-edged, irregular shadow that reaches in from the border."""
    x, y = _make_unit_coordinates(sampler.device)
    angle, radius = sampler.uniform(0, TAU), sampler.log_uniform(0.2, 1.5)
    offset = (radius + sampler.uniform(-0.1, 0.35)).clamp(min=0.4)
    stretch = (0.35 * sampler.normal()).exp()
    distance = torch.hypot((x - offset * angle.cos()) * stretch, (y - offset * angle.sin()) / stretch)
    distance = distance + sampler.uniform(0, 0.2) * (sampler.sample_smooth_field(FIELD_SIDE, 5) - 0.5)
    return torch.sigmoid((radius - distance) * sampler.log_uniform(12, 110))


def _sample_ambient_light(sampler: ParameterSampler) -> Tensor:
    x, y = _make_unit_coordinates(sampler.device)
    level = sampler.log_uniform(0.001, 0.06) + sampler.log_uniform(0.03, 1.2) * sampler.bernoulli(0.3)
    ambient = level * (0.5 + sampler.sample_smooth_field(FIELD_SIDE, 3)) * (0.2 * sampler.normal(3)).exp()
    center, spread = sampler.uniform(-0.6, 0.6, 2), sampler.uniform(0.05, 0.4, 2)
    glare = (-(((x - center[:, :1]) / spread[:, :1]) ** 2) - ((y - center[:, 1:]) / spread[:, 1:]) ** 2).exp()
    return ambient + glare * (sampler.log_uniform(0.03, 0.6) * sampler.bernoulli(0.3))
