"""Training pairs for STEN: degraded patches, and the true colors at points within them.

A sample is TILES_PER_SAMPLE tiles of similar content with one degradation. The degradation estimator sees all of
its tiles, and the encoder PATCHES_PER_SAMPLE of their quarters.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from scunwarp.nn.config import DEGRADATION_PARAMETERS
from scunwarp.nn.degradation import TILE_SIZE
from scunwarp.nn.layers import make_constant
from scunwarp.nn.shape import STENCIL, compute_pixel_shape
from scunwarp.nn.sten import FLAT, classify_neighborhoods, max_pool_2x2
from scunwarp.training.corpus import NATIVE_SCALE
from scunwarp.training.simulation.parameters import ParameterSampler
from scunwarp.training.simulation.rng import RandomSampler
from scunwarp.training.sten.atlas import ATLAS_SIZE
from scunwarp.training.sten.degradations import degrade_images
from scunwarp.training.sten.recipes import TYPE_WEIGHTS, DegradationRecipe
from scunwarp.training.sten.resampling import resample_images

PATCH_SIZE = TILE_SIZE // 2
TILES_PER_SAMPLE = 4
PATCHES_PER_SAMPLE = 4
QUERY_COUNT = 1024
# The sampling weights of a patch's outermost pixel rings. They lack context, so at full weight they would make up
# over a third of the loss, although an image has few such pixels.
BORDER_WEIGHTS = 0.1, 0.3, 0.6
DISPLAY_GAMMA = 2.2
CHANNEL_SHUFFLE_PROBABILITY = 0.3
INVERSION_PROBABILITY = 0.15
MIN_DETAIL = 1e-3
MAX_DETAIL_FRACTION = 0.4  # patches with more detail are not sampled more often


class TrainingPairs(NamedTuple):
    """N samples of T = TILES_PER_SAMPLE tiles and P = PATCHES_PER_SAMPLE patches."""

    tiles: Tensor  # N×T×3×TILE_SIZE×TILE_SIZE
    types: Tensor  # N×len(TYPE_WEIGHTS): the tiles' degradation type, one-hot
    parameters: Tensor  # N×len(DEGRADATION_PARAMETERS)
    patches: Tensor  # N×P×3×PATCH_SIZE×PATCH_SIZE
    points: Tensor  # N×P×QUERY_COUNT×2, in the patch
    shapes: Tensor  # N×P×PIXEL_SHAPE_SIZE
    colors: Tensor  # N×P×QUERY_COUNT×3
    hint_selector: Tensor  # N, uniform in 0..1: selects the source of the encoder's hint


def make_pairs(sample_crops: Callable[[int], Tensor], recipe: DegradationRecipe, rng: RandomSampler) -> TrainingPairs:
    """Degrade crops by `recipe`, and sample patches and queries from them.

    Args:
        sample_crops: Maps a side length to N×T×C×side×side crops in 0..1. C is 3, except for the "native" type,
            whose channels are those of `stack_native_pair`.
        recipe: The degradation.
        rng: The source of randomness, on the device of the crops.
    """
    side = min(ATLAS_SIZE, round(TILE_SIZE * recipe.scale * (1.4 if recipe.warped else 1)))
    if recipe.degradation_type == "native":
        clean, targets = _split_native_pair(sample_crops(TILE_SIZE), side, rng)
        to_target = _sample_matrices(recipe, side, len(targets), rng)
    else:
        targets = _augment_colors(sample_crops(side), recipe, rng)
        to_target = _sample_matrices(recipe, side, len(targets), rng)
        clean = _render_tiles(targets, to_target, recipe, rng)
    count = len(targets)
    sampler = ParameterSampler(rng, count)
    exposure = _sample_exposure(clean, recipe, sampler)
    mosaics, parameters = degrade_images(_join_quarters(clean) * exposure, recipe, sampler)
    tiles = _split_quarters(mosaics)

    detail = (_split_quarters(clean[:, :, 1:2]).diff(dim=-1).diff(dim=-2).abs() > MIN_DETAIL).float().mean((3, 4, 5))
    patch_weights = detail.flatten(1).clamp(max=MAX_DETAIL_FRACTION) + 0.01
    chosen = torch.multinomial(patch_weights, PATCHES_PER_SAMPLE, generator=rng.generator)
    rows = torch.arange(count, device=rng.device)[:, None]
    patches = _split_quarters(tiles).flatten(1, 2)[rows, chosen]
    origins = PATCH_SIZE * torch.stack([chosen % 2, chosen // 2 % 2], 2)[:, :, None]

    # Queries are pixel centers of the target.
    matrices = to_target[rows, chosen // 4]
    inverses = torch.linalg.inv_ex(matrices).inverse
    centers = _transform_points(matrices, _sample_queries(patches, rng) + origins).round()
    x, y = _reflect_indices(centers.long(), side).unbind(3)
    colors = targets.permute(0, 1, 3, 4, 2)[rows[..., None], chosen[..., None] // 4, y, x]
    stencil = make_constant(centers, *(8 * value for point in STENCIL for value in point)).view(-1, 2)
    stencil_points = _transform_points(matrices, origins + PATCH_SIZE / 2) + stencil

    zeros = tiles.new_zeros(count)
    labels = torch.stack([parameters.get(name, zeros).flatten() for name in DEGRADATION_PARAMETERS], 1)
    return TrainingPairs(
        tiles=tiles.roll(int(recipe.uneven), 0),
        types=make_constant(tiles, *(name == recipe.degradation_type for name in TYPE_WEIGHTS)).expand(count, -1),
        parameters=labels.roll(int(recipe.uneven), 0),
        patches=patches,
        points=_transform_points(inverses, centers) - origins,
        shapes=compute_pixel_shape(_transform_points(inverses, stencil_points), 8),
        colors=(colors * exposure).clamp_(max=1),
        hint_selector=rng.sample_uniform(0, 1, count),
    )


def concatenate_pairs(groups: list[TrainingPairs]) -> TrainingPairs:
    """Concatenate the samples of several groups."""
    return TrainingPairs(*map(torch.cat, zip(*groups, strict=True)))


def _split_native_pair(crops: Tensor, side: int, rng: RandomSampler) -> tuple[Tensor, Tensor]:
    crops = 1 - crops if rng.random() < INVERSION_PROBABILITY else crops
    return crops[:, :, :3], resample_images(F.pixel_shuffle(crops[:, :, 3:], NATIVE_SCALE), side, "box", rng)


def _augment_colors(crops: Tensor, recipe: DegradationRecipe, rng: RandomSampler) -> Tensor:
    """Shuffle and invert channels, and add glare, a color cast and shading, which stay in the target."""
    if rng.random() < CHANNEL_SHUFFLE_PROBABILITY:
        crops = torch.stack(rng.sample(crops.unbind(2), 3), 2)
    if rng.random() < INVERSION_PROBABILITY:
        crops = 1 - crops
    if not recipe.distant and rng.random() > (0.5 if recipe.degradation_type == "camera" else 0.15):
        return crops
    min_contrast, max_cast, max_shading = (0.14, 0.5, 0.25) if recipe.distant else (0.3, 0.3, 0.1)
    sampler = ParameterSampler(rng, len(crops))
    contrast = sampler.log_uniform(min_contrast, 1)
    black = (1 - contrast) * sampler.uniform(0, 1)
    cast = 1 - sampler.uniform(0, max_cast, 3) * sampler.bernoulli(0.6)
    gain = cast * (1 - max_shading * sampler.bernoulli(0.5) * sampler.sample_smooth_field(crops.shape[3], 2))
    return torch.addcmul(black[:, None], crops, contrast[:, None]) * gain[:, None]


def _sample_exposure(tiles: Tensor, recipe: DegradationRecipe, sampler: ParameterSampler) -> Tensor:
    """Return N×1×1×1 gains. Some cameras clip the background, which thins strokes once they are blurred."""
    probability, max_clipped = (0.3, 0.45) if recipe.distant else (0.2 * (recipe.degradation_type == "camera"), 0.3)
    black, white = (values.view(-1, 1, 1, 1) for values in tiles.flatten(1).aminmax(dim=1))
    gain = 1 / white.lerp(black, sampler.uniform(0, max_clipped)).clamp(0.4, 1)
    return gain.where(sampler.bernoulli(probability), 1)


def _sample_matrices(recipe: DegradationRecipe, side: int, sample_count: int, rng: RandomSampler) -> Tensor:
    """Return N×T×3×3 homographies from each tile to its target."""
    count, identity = sample_count * TILES_PER_SAMPLE, torch.eye(3, device=rng.device)
    matrices = identity.repeat(count, 1, 1)
    if recipe.warped:
        angle = 0.1 * rng.sample_normal(count) + rng.sample_uniform(-0.8, 0.8, count) * rng.sample_bernoulli(0.1, count)
        rotation = torch.stack([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], 1).view(-1, 2, 2)
        strain = rng.sample_uniform(-0.25, 0.25, count, 2, 2) * rng.sample_uniform(0.2, 1, count, 1, 1)
        anisotropy = recipe.scale ** -(rng.sample_uniform(0, 1, count, 1, 2) * rng.sample_bernoulli(0.07, count, 1, 2))
        matrices[:, :2, :2] = recipe.scale * rotation @ (identity[:2, :2] + strain) * anisotropy
        matrices[:, :2, 2] = rng.sample_uniform(-1, 1, count, 2)
        matrices[:, 2, :2] = 0.001 * rng.sample_normal(count, 2)
    else:
        matrices[:, :2, :2] *= side / TILE_SIZE
    from_tile, to_target = identity.clone(), identity.clone()
    from_tile[:2, 2].fill_(-(TILE_SIZE - 1) / 2)
    to_target[:2, 2].fill_((side - 1) / 2)
    return (to_target @ matrices @ from_tile).unflatten(0, (sample_count, -1))


def _render_tiles(targets: Tensor, to_target: Tensor, recipe: DegradationRecipe, rng: RandomSampler) -> Tensor:
    """Return the N×T×3×TILE_SIZE×TILE_SIZE tiles before any further degradation."""
    fine = targets
    if recipe.warped:
        fine_side = TILE_SIZE * math.ceil(recipe.scale + 0.7)
        steps = (torch.arange(fine_side, device=rng.device) + 0.5) * TILE_SIZE / fine_side - 0.5
        points = _transform_points(to_target, torch.cartesian_prod(steps, steps).flip(1))
        grid = (points.reshape(-1, fine_side, fine_side, 2) + 0.5) * (2 / targets.shape[3]) - 1
        fine = F.grid_sample(targets.flatten(0, 1), grid, "bicubic", "reflection", align_corners=False)
        fine = fine.clamp_(0, 1).unflatten(0, targets.shape[:2])
    if recipe.linear_light:
        return resample_images(fine**DISPLAY_GAMMA, TILE_SIZE, recipe.kernel, rng) ** (1 / DISPLAY_GAMMA)
    return resample_images(fine, TILE_SIZE, recipe.kernel, rng)


def _sample_queries(patches: Tensor, rng: RandomSampler) -> Tensor:
    """Return N×P×QUERY_COUNT×2 random points where the patches are not flat."""
    ring_weights = (*BORDER_WEIGHTS, *[1] * (PATCH_SIZE // 2 - len(BORDER_WEIGHTS)))
    half = make_constant(patches, *ring_weights)
    profile = torch.cat([half, half.flip(0)])
    is_varying = max_pool_2x2(classify_neighborhoods(patches.flatten(0, 1))) != FLAT
    weights = (is_varying * profile.minimum(profile[:, None])).flatten(1) + 1e-6
    indices = torch.multinomial(weights, QUERY_COUNT, replacement=True, generator=rng.generator)
    pixels = torch.stack([indices % PATCH_SIZE, indices // PATCH_SIZE], 2).unflatten(0, patches.shape[:2])
    return pixels + rng.sample_uniform(-0.5, 0.5, *pixels.shape)


def _transform_points(matrices: Tensor, points: Tensor) -> Tensor:
    """Apply ...×3×3 homographies to ...×Q×2 points."""
    x, y = points[..., None, :, 0], points[..., None, :, 1]
    mapped = matrices[..., :1] * x + matrices[..., 1:2] * y + matrices[..., 2:]
    return (mapped[..., :2, :] / mapped[..., 2:, :]).mT


def _reflect_indices(indices: Tensor, length: int) -> Tensor:
    """Fold indices into 0..length − 1, as `grid_sample`'s reflection padding does."""
    folded = indices % (2 * length)
    return torch.minimum(folded, 2 * length - 1 - folded)


def _split_quarters(images: Tensor) -> Tensor:
    """Split ...×C×2S×2S into ...×4×C×S×S, in row-major order."""
    blocks = images.unflatten(-1, (2, -1)).unflatten(-3, (2, -1))
    return blocks.movedim((-4, -2), (-5, -4)).flatten(-5, -4)


def _join_quarters(quarters: Tensor) -> Tensor:
    """Invert `_split_quarters`."""
    return quarters.unflatten(-4, (2, 2)).movedim((-5, -4), (-4, -2)).flatten(-2).flatten(-3, -2)
