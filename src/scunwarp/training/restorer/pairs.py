"""The restorer's training pairs: a simulated photo after rectification, and the ideal camera's."""

import torch
from torch import Tensor
from torch.nn import functional as F

from scunwarp.training.content_pool import ContentPool
from scunwarp.training.pair_task import ImagePairs
from scunwarp.training.simulation.capture import render_view, simulate_capture
from scunwarp.training.simulation.jpeg import compress_jpeg
from scunwarp.training.simulation.optics import gaussian_blur
from scunwarp.training.simulation.parameters import ParameterSampler, make_coordinates
from scunwarp.training.simulation.patterns import add_patterns, sample_background_color
from scunwarp.training.simulation.webp import compress_webp

SCREEN_WEIGHTS = {"pages": 0.38, "screenshots": 0.2, "text": 0.14, "slides": 0.28}
PHOTO_WEIGHTS = {"photos": 0.45, "whole photos": 0.4, "leaves": 0.15}
PHOTO_PROBABILITY = 0.28
DIGITAL_PROBABILITY = 0.16  # of a pair without a camera, which the classifier must recognise
MARGIN = 16  # pixels on each side that the simulator's wrap-around spoils
# Sensor pixels for each output pixel, and how often. Applications and rectification resize a photo after capture.
RESIZE_WEIGHTS = {1: 0.58, 0.8: 0.1, 1.25: 0.14, 1.5: 0.12, 2: 0.06}


def make_restorer_pairs(pool: ContentPool, side: int, sampler: ParameterSampler) -> ImagePairs:
    """Return pairs of side×side pixels. `side` is a multiple of 16."""
    rng, padded_side = sampler.rng, side + 2 * MARGIN
    ratio = rng.choices(list(RESIZE_WEIGHTS), list(RESIZE_WEIGHTS.values()))[0]
    sensor_side = round(padded_side * ratio / 16) * 16
    content, zoom = _sample_content(pool, sampler)
    is_digital = sampler.bernoulli(DIGITAL_PROBABILITY)
    zoom = torch.where(is_digital & sampler.bernoulli(0.4), sampler.uniform(0.33, 0.7), zoom)
    angle = sampler.normal() * sampler.log_uniform(0.003, 0.2)
    view = render_view(content, sensor_side, zoom * (sensor_side / padded_side), angle, sampler)
    photo, target = simulate_capture(view, angle, sampler)
    if rng.random() < 0.75:
        photo = _compress_randomly(photo, 70, 98, sampler)

    digital = torch.where(sampler.bernoulli(0.3), sampler.uniform(0, 0.15) + sampler.uniform(0.6, 0.85) * view, view)
    photo, target = torch.where(is_digital, digital, photo), torch.where(is_digital, digital, target)
    if sensor_side != padded_side:
        target = F.interpolate(target, padded_side, mode="bicubic", antialias=True)
        photo = F.interpolate(
            photo, padded_side, mode=rng.choice(["bicubic", "bilinear"]), antialias=rng.random() < 0.6
        )
    if rng.random() < 0.35:
        photo, target = _warp_slightly(torch.cat([photo, target], 1), sampler).chunk(2, 1)
    screenshot = content[..., :padded_side, :padded_side]
    is_screenshot = is_digital & sampler.bernoulli(0.3)
    target = torch.where(is_screenshot, screenshot, target).clamp_(0, 1)
    # A fused burst is blurred, but as free of noise as a digital image.
    is_blurred = ~is_screenshot & sampler.bernoulli(0.75)
    noiseless = torch.where(is_blurred, gaussian_blur(target, sampler.log_uniform(0.35, 1.1)), target)
    photo = torch.where(is_digital, noiseless, photo).clamp_(0, 1)
    photo = torch.where(sampler.bernoulli(0.25), _compress_randomly(photo, 45, 95, sampler), photo)

    left, top = (rng.randint(MARGIN - 4, MARGIN + 4) for _ in range(2))  # so that blocks and the mosaic have any phase
    photo, target = (image[..., top : top + side, left : left + side] for image in (photo, target))
    return ImagePairs(photo.mul(255).round_().div_(255), target, (~is_digital).flatten().float())


def _sample_content(pool: ContentPool, sampler: ParameterSampler) -> tuple[Tensor, Tensor]:
    """Return screen content, and its zoom: the output pixels for each of its pixels."""
    screens, photos = pool.sample(SCREEN_WEIGHTS, sampler), pool.sample(PHOTO_WEIGHTS, sampler)
    side = screens.shape[2]
    screens = torch.where(sampler.bernoulli(0.08), 1 - screens, screens)
    is_blank = sampler.sample_rectangle_mask(side, 0.4, 1.6) & sampler.bernoulli(0.55)
    screens = add_patterns(torch.where(is_blank, sample_background_color(sampler, 0.6), screens), 0.18, sampler)
    is_photo = sampler.bernoulli(PHOTO_PROBABILITY)
    is_inset = sampler.sample_rectangle_mask(side, 0.2, 0.7) & sampler.bernoulli(0.15)
    content = torch.where(is_photo ^ is_inset, photos, screens)
    content = torch.where(sampler.bernoulli(0.3), content[:, sampler.rng.sample(range(3), 3)], content)
    # A magnified target is soft, and looks like a blurred photo of a sharp one. If both are common, no blur is removed.
    zoom = torch.where(sampler.bernoulli(0.88), sampler.log_uniform(0.6, 1.1), sampler.log_uniform(1.1, 2.5))
    return content, torch.where(is_photo, sampler.log_uniform(0.7, 3), zoom)


def _compress_randomly(images: Tensor, min_quality: int, max_quality: int, sampler: ParameterSampler) -> Tensor:
    qualities = [sampler.rng.randint(min_quality, max_quality) for _ in range(len(images))]
    if sampler.rng.random() < 0.04:  # WebP stands in for video and HEIF, but runs on the CPU
        return compress_webp(images, qualities)
    return compress_jpeg(images, qualities, sampler.rng.random() < 0.85)


def _warp_slightly(images: Tensor, sampler: ParameterSampler) -> Tensor:
    """Rotate and scale by a few percent with a bicubic filter, as rectification does."""
    side = images.shape[2]
    x, y = make_coordinates(side, sampler.device)
    (xx, xy, yx, yy), scale = sampler.uniform(-0.03, 0.03, 4).split(1, 1), sampler.uniform(0.8, 0.97)
    grid = torch.cat([(scale + xx) * x + xy * y, yx * x + (scale + yy) * y], 1).permute(0, 2, 3, 1) * (2 / side)
    return F.grid_sample(images, grid, "bicubic", "reflection", align_corners=False)
