"""STEN's training pairs."""

from collections import Counter
from random import Random

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from scunwarp.nn.sten import sample_bilinear
from scunwarp.training.simulation.parameters import ParameterSampler
from scunwarp.training.simulation.rng import RandomSampler
from scunwarp.training.sten.atlas import ImageAtlas
from scunwarp.training.sten.content import stack_native_pair
from scunwarp.training.sten.degradations import add_ringing
from scunwarp.training.sten.pairs import TILES_PER_SAMPLE, make_pairs
from scunwarp.training.sten.recipes import ALIASED_KERNEL_WEIGHTS, TYPE_WEIGHTS, DegradationRecipe, sample_recipes
from scunwarp.training.sten.resampling import resample_images
from tests.helpers.example_images import CHART, TEXT, compute_psnr, resize_image

CPU = torch.device("cpu")
SMOOTH_IMAGES = np.random.default_rng(0).integers(0, 256, (TILES_PER_SAMPLE, 8, 8, 3), np.uint8)


def to_crops(images, count=1):
    return (torch.from_numpy(np.stack(images)).permute(0, 3, 1, 2) / 255).expand(count, TILES_PER_SAMPLE, -1, -1, -1)


def make_crop_sampler(images, count=1):
    return lambda side: to_crops([resize_image(image, (side, side)) for image in images], count)


def assert_colors_match_points(pairs):
    patches, points = pairs.patches[0].permute(0, 2, 3, 1), pairs.points[0]
    errors = [
        (sample_bilinear(patches, points + torch.tensor(shift)) - pairs.colors[0]).abs().mean()
        for shift in ([0, 0], [0.25, 0], [-0.25, 0], [0, 0.25], [0, -0.25])
    ]
    assert errors[0] == min(errors) < 0.01


@given(st.sampled_from(["bicubic", "box", "bilinear", "lanczos"]), st.floats(1, 5), st.booleans(), st.integers(0, 99))
def test_make_pairs_aligns_colors_with_points(kernel, scale, warped, seed):
    recipe = DegradationRecipe(kernel, scale, warped, kernel)
    assert_colors_match_points(make_pairs(make_crop_sampler(SMOOTH_IMAGES), recipe, RandomSampler(seed, CPU)))


@pytest.mark.parametrize("scale", [1.5, 2, 3, 4])
def test_make_pairs_aligns_native_pairs(scale):
    crops = to_crops([stack_native_pair(*(resize_image(x, (n, n)) for n in (64, 256))) for x in SMOOTH_IMAGES])
    pairs = make_pairs(lambda _: crops, DegradationRecipe("native", scale), RandomSampler(0, CPU))
    assert_colors_match_points(pairs)
    assert torch.equal(pairs.tiles, crops[:, :, :3])
    torch.testing.assert_close(pairs.shapes[0, 0], torch.tensor([1 / scale, 0, 0, 1 / scale, *[0] * 6]))


def test_make_pairs_undersamples_border_pixels():
    noise = np.random.default_rng(0).integers(0, 256, (128, 128, 3), np.uint8)
    pixels = make_pairs(
        make_crop_sampler([noise], 2), DegradationRecipe("bicubic", 2), RandomSampler(0, CPU)
    ).points.round()
    assert 0.005 < ((pixels == 0) | (pixels == 31)).any(-1).float().mean() < 0.03  # they are 12 % of the patch


def test_make_pairs_takes_an_uneven_samples_tiles_from_another_sample():
    even, uneven = (
        make_pairs(make_crop_sampler([TEXT], 2), DegradationRecipe("camera", 2, uneven=flag), RandomSampler(0, CPU))
        for flag in (False, True)
    )
    assert torch.equal(uneven.patches, even.patches)
    assert not torch.equal(even.parameters[0], even.parameters[1])
    assert torch.equal(uneven.parameters[0], even.parameters[1])
    assert torch.equal(uneven.tiles[0], even.tiles[1])


@pytest.mark.parametrize("is_flat", [False, True])
def test_make_pairs_gives_finite_values_in_range_for_sampled_recipes(is_flat):
    rng = RandomSampler(0, CPU)
    for recipe in sample_recipes(64, rng):
        if recipe.degradation_type != "native":
            pairs = make_pairs(make_crop_sampler([TEXT * (not is_flat)]), recipe, rng)
            assert all(field.isfinite().all() for field in pairs), recipe
            assert all(0 <= field.min() <= field.max() <= 1 for field in (pairs.tiles, pairs.colors)), recipe


def test_sample_recipes_is_stratified_by_type():
    counts = Counter(recipe.degradation_type for recipe in sample_recipes(64, Random(0)))
    assert {name: counts[name] for name in TYPE_WEIGHTS} == pytest.approx(
        {name: 64 * weight for name, weight in TYPE_WEIGHTS.items()}, abs=1
    )


@pytest.mark.parametrize(
    ("kernel", "resize"),
    [
        ("bicubic", lambda image, size: resize_image(image, size)),
        ("bilinear", lambda image, size: resize_image(image, size, Image.Resampling.BILINEAR)),
        ("lanczos", lambda image, size: resize_image(image, size, Image.Resampling.LANCZOS)),
        ("pillow box", lambda image, size: resize_image(image, size, Image.Resampling.BOX)),
        ("nearest", lambda image, size: resize_image(image, size, Image.Resampling.NEAREST)),
        ("box", lambda image, size: cv2.resize(image, size, interpolation=cv2.INTER_AREA)),
        ("opencv linear", lambda image, size: cv2.resize(image, size, interpolation=cv2.INTER_LINEAR)),
        ("opencv cubic", lambda image, size: cv2.resize(image, size, interpolation=cv2.INTER_CUBIC)),
    ],
)
def test_resample_matches_the_library(kernel, resize):
    image = CHART[:151, :151]
    result = 255 * resample_images(to_crops([image])[0, 0], 64, kernel, Random(0)).permute(1, 2, 0).numpy()
    assert compute_psnr(result, resize(image, (64, 64))) > 50


@given(st.sampled_from(list(ALIASED_KERNEL_WEIGHTS)), st.integers(64, 256))
def test_resample_preserves_a_flat_color(kernel, side):
    torch.testing.assert_close(
        resample_images(torch.full((side, side), 0.3), 64, kernel, Random(0)), torch.full((64, 64), 0.3)
    )


@given(st.integers(0, 99))
def test_add_ringing_is_asymmetric_and_preserves_the_centroid(seed):
    columns = torch.arange(-8.0, 8)
    row = add_ringing((columns == 0).float().expand(1, 3, 16, -1), ParameterSampler(RandomSampler(seed, CPU), 1))[
        0, 1, 0
    ]
    assert row[7] != 0
    assert [row[7] + row[9], row.sum(), row @ columns] == pytest.approx([0, 1, 0], abs=1e-5)


@given(st.lists(st.tuples(st.integers(1, 700), st.integers(1, 700)), min_size=1, max_size=6))
def test_image_atlas_keeps_every_pixel(shapes):
    atlas = ImageAtlas([np.full((*shape, 3), level, np.uint8) for level, shape in enumerate(shapes)], CPU)
    counts = atlas.pixels[:, 0].flatten().bincount()
    assert all(counts[level] >= height * width for level, (height, width) in enumerate(shapes))


def test_image_atlas_does_not_pad_small_images_to_the_tallest():
    images = [np.zeros((512, 600, 3), np.uint8)] + [np.zeros((64, 300, 3), np.uint8)] * 60
    assert len(ImageAtlas(images, CPU).pixels) <= 8  # their area is that of 5.6 pages


def test_image_atlas_crops_where_there_is_detail():
    image = np.zeros((512, 1024, 3), np.uint8)
    image[300:400, 600:700] = np.random.default_rng(0).integers(0, 256, (100, 100, 3))
    crops = ImageAtlas([image], CPU).sample_crops(10, 4, 64, RandomSampler(0, CPU))
    assert crops.shape == (10, 4, 3, 64, 64)
    assert crops.flatten(2).any(2).float().mean() > 0.85
