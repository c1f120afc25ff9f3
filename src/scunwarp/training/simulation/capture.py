"""A photo of a part of a screen, and the same view through an ideal camera. Images are N×3×S×S in 0..1."""

import torch
from torch import Tensor
from torch.nn import functional as F

from scunwarp.training.simulation.moire import apply_modulation, make_fringes, make_subpixel_grid
from scunwarp.training.simulation.optics import apply_optics, gaussian_blur
from scunwarp.training.simulation.parameters import TAU, ParameterSampler, make_coordinates
from scunwarp.training.simulation.processing import apply_phone_processing, apply_tone_curve
from scunwarp.training.simulation.sensor import add_sensor_noise, mosaic_and_demosaic

DISPLAY_GAMMA = 2.2
# For each band of fringes: the lowest and highest frequency in cycles per pixel, the probability and the largest depth.
FRINGE_BANDS = ((0.005, 0.04, 0.3, 0.9), (0.025, 0.15, 0.27, 1.0), (0.12, 0.5, 0.25, 1.3))
BAYER_PROBABILITY = 0.7  # other photos are binned or downsampled, which hides the mosaic
MAX_ALIASING_SIGMA = 1  # a more blurred photo has no pixel grid left that could alias


def render_view(content: Tensor, side: int, zoom: Tensor, angle: Tensor, sampler: ParameterSampler) -> Tensor:
    """Return an antialiased side×side view of `content`, magnified by `zoom`, rotated by `angle` and sheared."""
    x, y = make_coordinates(side, sampler.device)
    shear, squeeze = 0.5 * angle * sampler.normal(), (0.08 * sampler.normal()).exp()
    u = (x * angle.cos() + y * (angle + shear).sin()) * (squeeze / zoom)
    v = (y * angle.cos() - x * angle.sin()) / (squeeze * zoom)
    center = sampler.uniform(-1, 1, 2) * (1 - side / zoom / content.shape[2]).clamp(min=0.02)
    grid = (torch.cat([u, v], 1) * (2 / content.shape[2]) + center).permute(0, 2, 3, 1)
    filtered = gaussian_blur(content, 0.35 * (zoom**-2 - 1).clamp(min=0).sqrt())
    return F.grid_sample(filtered, grid, "bicubic", "reflection", align_corners=False).clamp_(0, 1)


def simulate_capture(view: Tensor, angle: Tensor, sampler: ParameterSampler) -> tuple[Tensor, Tensor]:
    """Return the uncompressed photo of `view`, and its target, which has the same lighting.

    `angle` is the rotation of the screen's pixel grid. Blur wraps around, so the outer 16 pixels are to be cropped.
    """
    side = view.shape[2]
    light = _emit_light(view, sampler)
    gamma, contrast = sampler.uniform(1.8, 2.5), sampler.uniform(0, 0.6)
    target = apply_tone_curve(light, gamma, contrast)

    sigma = torch.where(sampler.bernoulli(0.8), sampler.log_uniform(0.3, 1.2), sampler.uniform(1, 2.3))
    light = _add_moire(apply_optics(light, sigma, sampler), angle, sampler)
    noise_level = sampler.log_uniform(0.002, 0.05)
    if sampler.rng.random() < BAYER_PROBABILITY:
        light = mosaic_and_demosaic(light, noise_level, sampler)
    else:
        light = add_sensor_noise(light, noise_level / 2, sampler)
    photo = apply_phone_processing(apply_tone_curve(light, gamma, contrast), sampler)
    # Downsampling without a filter folds the grid, as the camera sharpened it, to any frequency.
    depth = sampler.log_uniform(0.03, 0.7) * sampler.bernoulli(0.3) * (sigma < MAX_ALIASING_SIGMA)
    aliased = depth * make_fringes(side, 0.06, 0.5, sampler)
    aliased = aliased + depth * sampler.uniform(0, 0.35) * (sampler.normal(1, side) + 0.4 * sampler.normal(3, side))
    return torch.addcmul(photo, photo, aliased).clamp_(0, 1), target


def _emit_light(view: Tensor, sampler: ParameterSampler) -> Tensor:
    """Return the linear light that reaches the lens, scaled by the exposure."""
    black = sampler.log_uniform(0.001, 0.05) + sampler.uniform(0, 0.6) ** 2 * sampler.bernoulli(0.2)
    shading = 1 - sampler.uniform(0, 0.8) ** 2 * sampler.sample_smooth_field(view.shape[2], 2)
    cast = (sampler.normal(3) * sampler.uniform(0, 0.15)).exp()
    exposure = torch.where(sampler.bernoulli(0.12), sampler.uniform(1, 1.8), sampler.uniform(0.04, 1.05) ** 0.6)
    return torch.addcmul(black, 1 - black, view**DISPLAY_GAMMA) * (shading * (cast * exposure))


def _add_moire(light: Tensor, angle: Tensor, sampler: ParameterSampler) -> Tensor:
    side = light.shape[2]
    # Beats are broadest where a screen pixel covers nearly a whole number of sensor pixels or of Bayer cells.
    resonant = (1 + sampler.bernoulli(0.65)) * (1 + sampler.bernoulli(0.2)) * (1 + 0.05 * sampler.normal())
    pitch = torch.where(sampler.bernoulli(0.4), resonant, sampler.log_uniform(0.8, 8))
    grid = make_subpixel_grid(side, pitch, angle + TAU / 4 * sampler.bernoulli(0.3), sampler)
    depth = sampler.log_uniform(0.1, 1.6) * sampler.bernoulli(0.6)
    envelope = (sampler.sample_smooth_field(side, 2) + 1e-3) ** sampler.uniform(0, 1)
    light = apply_modulation(light, grid * (depth * envelope), sampler)
    for min_frequency, max_frequency, probability, max_depth in FRINGE_BANDS:
        depth = sampler.log_uniform(0.07, max_depth) * sampler.bernoulli(probability)
        light = apply_modulation(light, depth * make_fringes(side, min_frequency, max_frequency, sampler), sampler)
    return light
