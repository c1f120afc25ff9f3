"""The tone estimator's training pairs: a whole screen under a room's light, and its screenshot."""

import torch
from torch import Tensor
from torch.nn import functional as F

from scunwarp.training.content_pool import ContentPool
from scunwarp.training.pair_task import ImagePairs
from scunwarp.training.simulation.lighting import simulate_lighting
from scunwarp.training.simulation.parameters import ParameterSampler
from scunwarp.training.simulation.patterns import add_patterns, sample_background_color
from scunwarp.training.simulation.processing import apply_tone_curve, compute_luma

SCREEN_WEIGHTS = {"whole screens": 0.6, "pages": 0.2, "screenshots": 0.2}
PHOTO_WEIGHTS = {"whole photos": 0.82, "photos": 0.12, "leaves": 0.06}
TEXT_WEIGHTS = {"slides": 0.7, "text": 0.3}
PHOTO_PROBABILITY = 0.22  # of a screen that shows only a photograph
SLIDE_PROBABILITY = 0.55  # of any other screen being a slide
UNLIT_PROBABILITY = 0.07


def make_tone_pairs(pool: ContentPool, side: int, sampler: ParameterSampler) -> ImagePairs:
    """Return pairs of side×side pixels."""
    screens = _crop_and_resize(pool.sample(SCREEN_WEIGHTS, sampler), side, 0.7, sampler)
    photos = _crop_and_resize(pool.sample(PHOTO_WEIGHTS, sampler), side, 0.15, sampler)
    photos = torch.where(sampler.bernoulli(0.25), photos[:, sampler.rng.sample(range(3), 3)], photos)
    photos = torch.lerp(compute_luma(photos), photos, sampler.uniform(0.7, 1.5)).clamp_(0, 1)
    target = torch.where(sampler.bernoulli(SLIDE_PROBABILITY), _make_slides(pool, side, sampler), screens)
    for inset in (photos.roll(1, 0), screens.roll(1, 0), *(sample_background_color(sampler, 0.1) for _ in range(3))):
        target = torch.where(sampler.sample_rectangle_mask(side, 0.03, 0.7) & sampler.bernoulli(0.22), inset, target)
    target = add_patterns(target, 0.15, sampler)

    # A photograph has no white or black background to measure the light by, so only a camera's usual look is undone.
    is_photo, is_unlit = sampler.bernoulli(PHOTO_PROBABILITY), sampler.bernoulli(UNLIT_PROBABILITY)
    photo = torch.where(is_photo, _apply_camera_look(photos, sampler), simulate_lighting(target, sampler))
    target = torch.where(is_photo, photos, target)
    softened = F.avg_pool2d(photo, 3, 1, 1, count_include_pad=False)
    photo = torch.lerp(photo, softened, sampler.uniform(-0.5, 1).clamp(min=0))
    photo = photo + sampler.log_uniform(0.001, 0.03) * sampler.bernoulli(0.5) * sampler.normal(1, side)
    return ImagePairs(torch.where(is_unlit, target, photo.clamp_(0, 1)), target, (~is_unlit).flatten().float())


def _crop_and_resize(images: Tensor, side: int, min_fraction: float, sampler: ParameterSampler) -> Tensor:
    size = round(images.shape[2] * min(1, sampler.rng.uniform(min_fraction, 1.3)))
    left, top = (sampler.rng.randint(0, images.shape[2] - size) for _ in range(2))
    return F.interpolate(images[..., top : top + size, left : left + size], side, mode="bilinear")


def _make_slides(pool: ContentPool, side: int, sampler: ParameterSampler) -> Tensor:
    """Return sparse text on a flat or graded background, some with a title bar."""
    background = sample_background_color(sampler, 0.55)
    gradient = sampler.sample_smooth_field(side, 2) * sampler.bernoulli(0.05)
    text = pool.sample(TEXT_WEIGHTS, sampler).mean(1, keepdim=True)
    coverage = _crop_and_resize((text - text[..., :1]).abs(), side, 0.45, sampler)  # the first column is background
    coverage = (1.3 * coverage / (coverage.amax((2, 3), keepdim=True) + 1e-3)).clamp_(max=1)
    coverage *= sampler.sample_rectangle_mask(side, 0.3, 1.8) | sampler.sample_rectangle_mask(side, 0.1, 0.9)
    foreground = (compute_luma(background) < 0.5).float()
    foreground = torch.lerp(foreground, sampler.uniform(0, 1, 3), sampler.uniform(0, 0.7) * sampler.bernoulli(0.3))
    slides = torch.lerp(background, sampler.uniform(0, 1, 3), gradient)
    is_title_bar = torch.arange(side, device=sampler.device)[:, None] < side * sampler.uniform(-0.6, 0.22)
    return torch.lerp(torch.where(is_title_bar, sample_background_color(sampler, 0), slides), foreground, coverage)


def _apply_camera_look(photos: Tensor, sampler: ParameterSampler) -> Tensor:
    """Phones and screens both raise contrast and saturation somewhat. Exposure and white balance err either way."""
    gain = (0.25 * sampler.normal() + 0.07 * sampler.normal(3)).exp()
    light = (photos**2.2 + sampler.log_uniform(0.0003, 0.01)) * gain
    curved = apply_tone_curve(light, sampler.uniform(2, 2.4), sampler.uniform(-0.1, 0.5))
    return torch.lerp(compute_luma(curved), curved, sampler.uniform(0.9, 1.25))
