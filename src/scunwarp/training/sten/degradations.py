"""The cameras, edits and codecs that STEN trains on, composed from the simulator's stages.

Images are N×3×S×S in 0..1. Functions that return `Degraded` also report the `DEGRADATION_PARAMETERS` they applied.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from scunwarp.training.simulation.jpeg import compress_jpeg
from scunwarp.training.simulation.moire import apply_modulation, make_fringes, make_subpixel_grid
from scunwarp.training.simulation.optics import apply_optics, convolve_images, gaussian_blur, get_frequencies
from scunwarp.training.simulation.parameters import TAU, ParameterSampler
from scunwarp.training.simulation.processing import compute_luma, remove_faint_detail, sharpen_images
from scunwarp.training.simulation.sensor import mosaic_and_demosaic
from scunwarp.training.simulation.webp import compress_webp
from scunwarp.training.sten.recipes import DegradationRecipe, Edit
from scunwarp.training.sten.resampling import resample_images

Degraded = tuple[Tensor, dict[str, Tensor]]

STEADY_PROBABILITY = 0.5  # of a close-up that is well focused and free of moiré
BAYER_PROBABILITY = 0.3
RINGING_PROBABILITY = 0.5
RECOMPRESSION_PROBABILITY = 0.35
CHROMA_SUBSAMPLING_PROBABILITY = 0.85
MACROBLOCK_SIZE = 16


def degrade_images(images: Tensor, recipe: DegradationRecipe, sampler: ParameterSampler) -> Degraded:
    """Apply the stages of `recipe` that follow downsampling. The result has 8-bit levels."""
    parameters: dict[str, Tensor] = {}
    if recipe.degradation_type == "camera":
        is_steady = not recipe.distant and sampler.rng.random() < STEADY_PROBABILITY
        images, parameters = (
            _capture_steady(images, sampler) if is_steady else _simulate_capture(images, recipe.distant, sampler)
        )
    elif recipe.edit:
        images, parameters = _apply_edit(images, recipe.edit, sampler)
    images = _quantize_to_8_bits(images)
    if recipe.quality:
        if recipe.distant and sampler.rng.random() < RECOMPRESSION_PROBABILITY:  # the camera's own recording
            images = _apply_deblocking(_compress_images(images, (60, 95), False, sampler)[0], sampler)
        images, qualities = _compress_images(images, recipe.quality, recipe.video, sampler)
        if recipe.distant and not recipe.video:
            images = _apply_deblocking(images, sampler)
        parameters["compression"] = (1 - images.new_tensor(qualities) / 100).sqrt() * 1.3
    return images, parameters


def add_ringing(images: Tensor, sampler: ParameterSampler) -> Tensor:
    """Add the one-sided halo of analog video, which delays fine detail. It shifts no stroke's centroid."""
    omega = TAU * get_frequencies(images)[0]
    phase = sampler.uniform(-0.2, 0.2) * (4 * omega.sin() - 2 * (2 * omega).sin())
    return convolve_images(images, torch.complex(torch.ones_like(phase), phase))


def _apply_edit(images: Tensor, edit: Edit, sampler: ParameterSampler) -> Degraded:
    side = images.shape[2]
    match edit:
        case "sharpen":
            amount = sampler.uniform(0.2, 1.5)
            return sharpen_images(images, amount, sampler.uniform(0.6, 1.6)), {"sharpening": amount / 2}
        case "blur":
            sigma = sampler.uniform(0.4, 1.4)
            return gaussian_blur(images, sigma), {"blur": sigma / 1.5}
        case "noise":
            level = sampler.uniform(1, 9) / 255
            return images + level * sampler.normal(3, side), {"noise": _to_noise_parameter(level)}
        case "upsample":
            factor = sampler.rng.uniform(1.2, 2.2)
            small = resample_images(images, round(side / factor), "bicubic", sampler.rng)
            upsampled = F.interpolate(small, (side, side), mode="bicubic", antialias=True)
            return upsampled, {"blur": images.new_full((len(images),), 0.3 * factor)}
        case "posterize":
            step = sampler.uniform(4, 20) / 255
            return (images / step).round() * step, {"noise": _to_noise_parameter(step / 4)}


def _capture_steady(images: Tensor, sampler: ParameterSampler) -> Degraded:
    sigma, noise_level = sampler.log_uniform(0.3, 0.9), sampler.uniform(0, 5 / 255)
    images = gaussian_blur(images, sigma) + noise_level * sampler.normal(3, images.shape[2])
    amount = sampler.uniform(-0.1, 0.6).relu()
    parameters = {"blur": sigma / 1.5, "sharpening": amount / 2, "noise": _to_noise_parameter(noise_level)}
    return sharpen_images(images, amount, sampler.uniform(0.8, 1.7)), parameters


def _simulate_capture(images: Tensor, distant: bool, sampler: ParameterSampler) -> Degraded:
    contrast = (images.amax((1, 2, 3), keepdim=True) - images.amin((1, 2, 3), keepdim=True)).clamp(min=0.05)
    gamma = sampler.rng.choice([1, 2.2 if distant else 1, 1.5, 2.2])  # a lens blurs linear light
    sigma = sampler.log_uniform(0.3, 1.65 if distant else 2.1)
    light = apply_optics(images.clamp(min=1e-4) ** gamma, sigma, sampler)
    if not distant and sampler.rng.random() < BAYER_PROBABILITY:
        light = mosaic_and_demosaic(light, sampler.uniform(0, 0.005), sampler)
    images = light.clamp(min=1e-6) ** (1 / gamma)

    moire = sampler.uniform(0, 1) ** 2 * sampler.bernoulli(0.1 if distant else 0.6)
    images = apply_modulation(images, 0.4 * contrast * moire * _make_moire(images.shape[2], sampler), sampler)
    noise_level = 8 / 255 * contrast * sampler.uniform(0, 1) * sampler.uniform(0, 1)
    images = _add_processed_noise(images, noise_level, 2.5 if distant else 1.5, sampler)

    amount = sampler.uniform(-0.1, 0.6).relu() * (1 + 3 * sampler.bernoulli(0.6 if distant else 0.3))
    radius = sampler.uniform(0.8, 1.7)
    # Video cameras sharpen most along their scan lines.
    images = sharpen_images(
        images, amount, radius, radius * sampler.uniform(0.25, 1.6).clamp(max=1) if distant else None
    )
    if distant and sampler.rng.random() < RINGING_PROBABILITY:
        images = add_ringing(images, sampler)
    # Deinterlacing and rescaling blur each axis separately.
    rescaling = sampler.uniform(0.1, 0.8, 2) * sampler.bernoulli(0.6 if distant else 0.25)
    images = gaussian_blur(images.clamp(0, 1), *rescaling.split(1, 1))
    blur = sigma.hypot(rescaling.mean(1, keepdim=True)) / 1.5
    return images, {"blur": blur, "sharpening": amount / 2, "noise": _to_noise_parameter(noise_level), "moire": moire}


def _make_moire(side: int, sampler: ParameterSampler) -> Tensor:
    grid = make_subpixel_grid(side, sampler.log_uniform(1.2, 8), 0.2 * sampler.normal(), sampler)
    return grid + sampler.uniform(-0.3, 0.8).relu() * make_fringes(side, 0.04, 0.5, sampler)


def _add_processed_noise(images: Tensor, level: Tensor, max_chroma_sigma: float, sampler: ParameterSampler) -> Tensor:
    """Blur the chroma and add spatially correlated noise, as demosaicing and denoising do."""
    luma, side = compute_luma(images), images.shape[2]
    noise = gaussian_blur(sampler.normal(3, side) + sampler.normal(1, side), sampler.uniform(0.2, 0.9))
    return luma + gaussian_blur(images - luma, sampler.uniform(0.2, max_chroma_sigma)) + 1.5 * level * noise


def _apply_deblocking(images: Tensor, sampler: ParameterSampler) -> Tensor:
    return _quantize_to_8_bits(remove_faint_detail(images, sampler.uniform(0.7, 1.3), sampler.uniform(0.5, 3.5) / 255))


def _compress_images(
    images: Tensor, quality_range: tuple[int, int], video: bool, sampler: ParameterSampler
) -> tuple[Tensor, list[int]]:
    rng, side = sampler.rng, images.shape[2]
    qualities = [rng.randint(*quality_range) for _ in range(len(images))]
    x, y = rng.randrange(MACROBLOCK_SIZE), rng.randrange(MACROBLOCK_SIZE)  # a crop may start anywhere in a block
    padded = F.pad(images, (x, MACROBLOCK_SIZE - x, y, MACROBLOCK_SIZE - y), "replicate")
    if video:
        decoded = compress_webp(padded, qualities)
    else:
        decoded = compress_jpeg(padded, qualities, rng.random() < CHROMA_SUBSAMPLING_PROBABILITY)
    return decoded[..., y : y + side, x : x + side], qualities


def _to_noise_parameter(standard_deviation: Tensor) -> Tensor:
    return (standard_deviation * 255 / 6).sqrt()


def _quantize_to_8_bits(images: Tensor) -> Tensor:
    return (images.clamp(0, 1) * 255).round() / 255
