"""The degradations that STEN trains on, and how often each occurs."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from random import Random
from typing import Literal, TypeVar

import numpy as np

from scunwarp.training.corpus import NATIVE_SCALE

Choice = TypeVar("Choice")
Edit = Literal["sharpen", "blur", "noise", "upsample", "posterize"]

TYPE_WEIGHTS = {
    "bicubic": 0.38,
    "box": 0.05,
    "bilinear": 0.035,
    "lanczos": 0.04,
    "nearest": 0.065,
    "camera": 0.28,
    "native": 0.095,  # rendered at the low resolution, not downsampled
    "aliased": 0.055,  # downsampled without full antialiasing
}
ALIASED_KERNEL_WEIGHTS = {"narrow box": 0.1, "pillow box": 0.2, "opencv linear": 0.3, "opencv cubic": 0.4}
EDIT_WEIGHTS: dict[Edit | None, float] = {
    None: 0.835, "sharpen": 0.08, "blur": 0.03, "noise": 0.025, "upsample": 0.02, "posterize": 0.01
}  # fmt: skip
INTEGER_SCALE_WEIGHTS = {2: 6, 3: 2, 4: 2.5, 6: 1.5}
SCALE_RANGE_WEIGHTS = {(1, 1.8): 1.5, (1.8, 3): 5.5, (3, 4.5): 2.5, (4.5, 8): 2.5}
ALIASED_SCALE_RANGE = (1.2, 4)


@dataclass(frozen=True)
class DegradationRecipe:
    """How one group of low-resolution tiles is made from high-resolution crops."""

    degradation_type: str
    scale: float
    warped: bool = False
    kernel: str = "bicubic"
    linear_light: bool = False  # downsample in linear light
    edit: Edit | None = None  # applied after downsampling
    quality: tuple[int, int] | None = None  # the range of compression qualities
    video: bool = False  # compress as WebP instead of JPEG
    distant: bool = False  # a projected slide, filmed from the back of a lit room
    uneven: bool = False  # focus and lighting vary within the image, so the hint comes from other tiles


def sample_recipes(count: int, random: Random) -> list[DegradationRecipe]:
    """Return `count` shuffled recipes. Sampling is stratified, so the types closely follow `TYPE_WEIGHTS`."""
    boundaries = np.cumsum(list(TYPE_WEIGHTS.values())) / sum(TYPE_WEIGHTS.values())
    indices = np.searchsorted(boundaries[:-1], (np.arange(count) + random.random()) / count)
    types = [list(TYPE_WEIGHTS)[index] for index in indices]
    return [_sample_recipe(degradation_type, random) for degradation_type in random.sample(types, count)]


def _sample_recipe(degradation_type: str, random: Random) -> DegradationRecipe:
    if degradation_type == "camera":
        return _sample_camera_recipe(random)
    quality = random.choice([(20, 60), (60, 85), (70, 96)]) if _sample_bernoulli(0.2, random) else None
    recipe = DegradationRecipe(degradation_type, 1, quality=quality, video=_sample_bernoulli(0.18, random))
    if degradation_type == "native":
        return replace(recipe, scale=random.choice([2, 3, NATIVE_SCALE, random.uniform(1.3, NATIVE_SCALE)]))
    is_integer, edit = _sample_bernoulli(0.45, random), _choose_weighted(EDIT_WEIGHTS, random)
    if degradation_type in ("nearest", "aliased"):
        scale = random.choice([2, 2, 2, 3, 4]) if is_integer else _sample_log_uniform(*ALIASED_SCALE_RANGE, random)
        kernel = _choose_weighted(ALIASED_KERNEL_WEIGHTS, random) if degradation_type == "aliased" else "nearest"
        if is_integer and degradation_type == "aliased":  # the other kernels equal "box" or "nearest" here
            scale, kernel = random.choice([2, 2, 2, 4]), "opencv cubic"
        return replace(recipe, scale=scale, kernel=kernel)
    recipe = replace(recipe, kernel=degradation_type, edit=edit)
    if degradation_type != "bicubic":
        recipe = replace(recipe, linear_light=_sample_bernoulli(0.2 if degradation_type == "box" else 0.06, random))
    if is_integer or (edit and _sample_bernoulli(0.5, random)):
        return replace(recipe, scale=_choose_weighted(INTEGER_SCALE_WEIGHTS, random))
    scale = _sample_log_uniform(*_choose_weighted(SCALE_RANGE_WEIGHTS, random), random)
    return replace(recipe, scale=scale, warped=degradation_type == "bicubic" and _sample_bernoulli(0.8, random))


def _sample_camera_recipe(random: Random) -> DegradationRecipe:
    recipe = DegradationRecipe(
        "camera", 1, _sample_bernoulli(0.5, random), "box" if _sample_bernoulli(0.25, random) else "bicubic"
    )
    if _sample_bernoulli(0.45, random):
        scale, video, uneven = (
            _sample_log_uniform(1.7, 3.6, random),
            _sample_bernoulli(0.7, random),
            _sample_bernoulli(0.3, random),
        )
        return replace(recipe, scale=scale, quality=(65, 96), video=video, distant=True, uneven=uneven)
    return replace(
        recipe,
        scale=max(1, _sample_log_uniform(*random.choice([(0.95, 2), (1.8, 2.8), (2.5, 4.5)]), random)),
        quality=random.choice([None, (50, 85), (75, 97), (75, 97), (75, 97)]),
        video=_sample_bernoulli(0.15, random),
        linear_light=_sample_bernoulli(0.15, random),
        uneven=_sample_bernoulli(0.1, random),
    )


def _sample_bernoulli(probability: float, random: Random) -> bool:
    return random.random() < probability


def _choose_weighted(weights: Mapping[Choice, float], random: Random) -> Choice:
    return random.choices(list(weights), list(weights.values()))[0]


def _sample_log_uniform(low: float, high: float, random: Random) -> float:
    return low * (high / low) ** random.random()
