"""The renderer: windows and blocks leave no seams, and no more is encoded than a map needs."""

import copy

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from scunwarp import Homography, Unwarper
from scunwarp.nn.shape import STENCIL, compute_pixel_shape
from scunwarp.render import LookupMap, ProjectiveMap, Renderer, SourceImage, sten_sampler
from scunwarp.render.degradation import estimate_hint
from scunwarp.render.maps import CPU
from tests.helpers.example_images import SLIDE, compute_max_difference, compute_psnr, resize_image

UNWARPER = Unwarper(device="cpu", exact=True)
NETWORK = UNWARPER._sten.network
WIDE = resize_image(SLIDE, (700, 394))[60:150]  # three blocks across
# From an enlargement by 3 on the left to a reduction by 5 on the right.
RECEDING = Homography([[3, 0.2, 0], [0.1, 3, 0], [0.004, 0, 1]])
ENLARGING = Homography([[1.9, 0.1, -400], [-0.05, 2, 10], [0.0001, 0, 1]])


def make_source(image):
    return SourceImage(torch.from_numpy(image).permute(2, 0, 1))


def render_image(image, to_source, size, block_area=None):
    renderer = Renderer(NETWORK, make_source(image), cache_bytes=0)
    renderer.block_area = block_area or renderer.block_area
    output = torch.empty(3, size[1], size[0])
    renderer.render(to_source, output, torch.zeros(3))
    return output


@pytest.mark.parametrize("quarter_turns", [0, 1])
def test_render_in_blocks_equals_network_on_whole_image(quarter_turns):
    image = np.ascontiguousarray(np.rot90(WIDE[:32, :688], quarter_turns))
    (height, width), source = image.shape[:2], make_source(image).to_batch()
    size = 2 * width, 2 * height
    tiled = render_image(image, ProjectiveMap.from_resize((width, height), size), size)
    points = torch.cartesian_prod(torch.arange(2.0 * height), torch.arange(2.0 * width)).flip(1) / 2 - 0.25
    features = NETWORK.encode(source.pixels / 255, estimate_hint(NETWORK, source, CPU))
    whole = NETWORK(features, points[None], compute_pixel_shape(torch.tensor(STENCIL) / 2).expand(1, len(points), -1))
    assert (tiled.flatten(1).T - whole[0].clamp(0, 1)).abs().max() < 1 / 255


def test_render_is_independent_of_window_size_where_map_enlarges():
    to_source = ProjectiveMap(ENLARGING.inverse.matrix)
    large, small = (render_image(WIDE, to_source, (560, 190), area) for area in (None, 1700))
    assert (large - small).abs().max() < 0.5 / 255


def test_render_is_nearly_independent_of_window_size_where_map_downsamples():
    to_source = ProjectiveMap(RECEDING.inverse.matrix)
    large, small = (255 * render_image(WIDE, to_source, (560, 280), area).numpy() for area in (None, 1700))
    assert compute_psnr(large, small) > 58


def test_warp_of_subregion_equals_crop_of_whole_output():
    whole = UNWARPER.warp(WIDE, ENLARGING, (560, 190))

    @settings(max_examples=6)
    @given(st.integers(0, 500), st.integers(0, 150))
    def check_subregion(x, y):
        subregion = UNWARPER.warp(WIDE, Homography([[1, 0, -x], [0, 1, -y]]) @ ENLARGING, (60, 40))
        assert compute_max_difference(subregion, whole[y : y + 40, x : x + 60]) <= 1

    check_subregion()


def test_render_encodes_only_blocks_that_map_enlarges():
    areas = []
    with NETWORK.encoder.register_forward_hook(lambda _, inputs, __: areas.append(inputs[0][0, 0].numel())):
        UNWARPER.warp(np.tile(SLIDE, (3, 3, 1)), np.diag([2, 2, 1]), (300, 300))
        assert 0 < sum(areas) < 400 * 400
        areas.clear()
        UNWARPER.upscale(SLIDE, 0.3)
        UNWARPER.warp(SLIDE, [[0.6, 0.6, 0], [-0.6, 0.6, 0]], (100, 100))
        assert areas == []


def test_render_decodes_in_aligned_chunks(monkeypatch):
    counts, decode = [], NETWORK.decode_texture
    monkeypatch.setattr(NETWORK, "decode_texture", lambda *inputs: counts.append(len(inputs[1])) or decode(*inputs))
    UNWARPER.warp(WIDE, RECEDING, (560, 280))
    assert {count % sten_sampler.CHUNK_ALIGNMENT for count in counts} == {0}


@pytest.mark.parametrize("shape", [(1, 3, 90, 700), (1, 4, 90, 2000), (3, 1, 40, 50)])
@pytest.mark.parametrize("kind", ["resize", "projective", "lookup"])
def test_render_never_reads_values_back_from_accelerator(monkeypatch, shape, kind):
    """Meta tensors have no values, so any operation that would synchronize with a GPU raises."""
    monkeypatch.setattr(sten_sampler, "get_free_bytes", lambda device: 2**34)
    size, projective = (200, 100), ProjectiveMap(RECEDING.inverse.matrix * [[4], [4], [1]])
    to_source = {
        "resize": ProjectiveMap.from_resize((50, 40), size),
        "projective": projective,
        "lookup": LookupMap(projective(torch.arange(size[0]), torch.arange(size[1]), CPU)[:, 0]),
    }[kind]
    renderer = Renderer(copy.deepcopy(NETWORK).to("meta"), SourceImage(torch.empty(shape, device="meta")))
    output, fractions = torch.empty(*shape[:2], *size[::-1], device="meta"), []
    renderer.render(to_source, output, torch.zeros(shape[1]), fractions.append)
    assert fractions[-1] == 1


@pytest.mark.parametrize("left", [0, 45, 46, 47, 48, 49, 50, 51, 205, 210])
def test_render_skips_flat_margins_without_changing_output(monkeypatch, left):
    image, areas = np.full((112, 400, 3), 200, np.uint8), []  # two blocks, which meet at x = 208
    top, size = left % 64, (800, 224)
    image[top : top + 12, left : left + 32] = np.random.default_rng(0).integers(0, 256, (12, 32, 3))
    to_source = ProjectiveMap.from_resize((400, 112), size)
    with NETWORK.encoder.register_forward_hook(lambda _, inputs, __: areas.append(inputs[0][0, 0].numel())):
        trimmed = render_image(image, to_source, size)
    monkeypatch.setattr(sten_sampler, "_trim_flat_margins", lambda source, box, grid: box)
    assert (trimmed - render_image(image, to_source, size)).abs().max() < 0.1 / 255
    assert sum(areas) < 400 * 112 / 4


def test_render_ignores_default_dtype():
    image, matrix = WIDE[:40, :40], [[1.6, 0, 0], [0, 1.6, 0], [0.02, 0, 1]]
    expected = UNWARPER.warp(image, matrix)
    torch.set_default_dtype(torch.float64)
    try:
        assert np.array_equal(UNWARPER.warp(image, matrix), expected)
    finally:
        torch.set_default_dtype(torch.float32)
