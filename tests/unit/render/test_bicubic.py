"""The antialiased bicubic filter, against Pillow and against direct evaluation of the widened kernel."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from scunwarp import Homography, Unwarper
from scunwarp.geometry import Lens
from scunwarp.render import LookupMap, ProjectiveMap, Renderer, SourceImage
from scunwarp.render.kernels import evaluate_cubic
from scunwarp.render.maps import CPU
from tests.helpers.example_images import TEXT, compute_max_difference, compute_psnr, resize_image

TEXT_SIZE = TEXT.shape[1::-1]


def render_bicubic(image, to_source, size, differentiable=False):
    """Render H×W×C pixels without a network. `differentiable` selects torch's operators instead of OpenCV's."""
    pixels = torch.from_numpy(image).permute(2, 0, 1).requires_grad_(differentiable)
    output = pixels.new_empty(len(pixels), size[1], size[0])
    Renderer(None, SourceImage(pixels), differentiable=differentiable).render(
        to_source, output, torch.zeros(len(pixels))
    )
    return output.detach().permute(1, 2, 0).numpy()


def filter_directly(image, to_source, size):
    """Apply to each pixel a cubic kernel that is widened by the stretch at that pixel."""
    points = to_source(torch.arange(size[0]), torch.arange(size[1]), CPU)[:, 0]
    weights = []
    for coordinates, length in zip(points, image.shape[1::-1], strict=True):
        stretch = torch.hypot(*torch.gradient(coordinates)).clamp(min=1)
        kernel = evaluate_cubic((torch.arange(length) - coordinates[..., None]).abs() / stretch[..., None])
        weights.append(kernel / kernel.sum(2, keepdim=True))
    return torch.einsum("hwx,yxc,hwy->hwc", weights[0], torch.from_numpy(image).float(), weights[1]).clamp(0, 255)


@given(st.integers(20, 500), st.integers(20, 300))
def test_bicubic_resize_matches_pillow(width, height):
    size = width, height
    output = render_bicubic(TEXT, ProjectiveMap.from_resize(TEXT_SIZE, size), size)
    assert compute_psnr(output, resize_image(TEXT, size)) > 37


def test_bicubic_enlargement_is_catmull_rom():
    size, gray = (3 * 288, 3 * 192), TEXT // 2 + 64  # no overshoot, which Pillow would clip between its two passes
    output = render_bicubic(gray, ProjectiveMap.from_resize(TEXT_SIZE, size), size)
    assert compute_max_difference(output[6:-6, 6:-6], resize_image(gray, size)[6:-6, 6:-6]) <= 2


@pytest.mark.parametrize("lens", [None, Lens((144, 96), 170, -0.1)])
@pytest.mark.parametrize("stretch", [1, 1.3, 2.2])
def test_bicubic_warp_matches_direct_filter(stretch, lens):
    matrix = np.array([[stretch, 0.1, 14], [-0.08, stretch, 20], [0.0006, 0.0003, 1]])
    to_source, size = ProjectiveMap(matrix, lens), (110, 70)
    assert compute_psnr(render_bicubic(TEXT, to_source, size), filter_directly(TEXT, to_source, size).numpy()) > 42


@given(st.floats(0.5, 8), st.integers(1, 4))
def test_bicubic_torch_operators_match_opencv(stretch, channel_count):
    image = np.dstack([TEXT, TEXT[::-1, :, 0] | 64])[..., :channel_count].astype(np.float32) / 255
    image[..., -1] = image[..., -1].clip(0.5)
    to_source = ProjectiveMap(np.array([[stretch, 0.2, -3], [0.1, stretch, -2], [0.002, 0, 1]]))
    outputs = (255 * render_bicubic(image, to_source, (60, 40), differentiable) for differentiable in (False, True))
    assert compute_psnr(*outputs) > 50  # OpenCV 4 rounds coordinates to 1/32 pixel


def test_warp_antialiases_wherever_map_downsamples():
    grating = np.tile(np.uint8([0, 255]), (200, 600))
    receding = Homography([[3, 0.2, 0], [0.1, 3, 0], [0.004, 0, 1]])
    assert np.abs(Unwarper(device="cpu").warp(grating, receding, (600, 60))[40:, 470:] - 127.5).max() < 6


@given(st.integers(20, 288), st.integers(20, 192), st.sampled_from([np.uint8, np.uint16, np.float32]), st.booleans())
def test_downsample_matches_equivalent_render(width, height, dtype, has_alpha):
    image = np.dstack([TEXT / 2 + 64, np.linspace(100, 255, 288) * np.ones((192, 1))])[..., : 3 + has_alpha] / 255
    max_value = 1 if dtype == np.float32 else np.iinfo(dtype).max
    image, size = (image * max_value).astype(dtype), (width, height)
    rendered = render_bicubic(image, ProjectiveMap.from_resize(TEXT_SIZE, size), size)
    downsampled = Unwarper(device="cpu").upscale(image, size=size)
    assert compute_psnr(downsampled / max_value * 255, rendered / max_value * 255) > 40


@pytest.mark.parametrize("size", [(40_000, 2), (2, 40_000)])
def test_bicubic_identity_is_exact_past_opencv_size_limit(size):
    image = np.random.default_rng(0).integers(0, 256, (size[1], size[0], 1), np.uint8)
    assert np.array_equal(render_bicubic(image, ProjectiveMap(np.eye(3)), size), image)


def test_bicubic_handles_map_that_shuffles_pixels():
    rng = np.random.default_rng(0)
    image = rng.integers(0, 256, (1500, 1500, 1), np.uint8)
    x, y = points = rng.integers(0, 1500, (2, 100, 100))
    assert np.array_equal(render_bicubic(image, LookupMap(torch.from_numpy(points).float()), (100, 100)), image[y, x])
