"""Rendering on CUDA: agreement with the CPU, and no synchronization. Skipped without a GPU."""

import numpy as np
import pytest
import torch

from scunwarp import Unwarper, WarpModule
from scunwarp.render import ProjectiveMap, Renderer, SourceImage
from tests.helpers.example_images import SLIDE, TEXT, compute_psnr, resize_image

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs cuda")

SMALL = resize_image(TEXT, (96, 64))
BATCH = torch.from_numpy(np.stack([SMALL, 255 - SMALL, SMALL[::-1]])).movedim(3, 1) / 255
MATRICES = torch.tensor([[[scale, 0.05, -3], [0, scale, -2], [0.0005, 0, 1]] for scale in (0.4, 1.1, 2.5)])
REFERENCE = Unwarper(device="cpu", exact=True)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("channels", [[1], [0, 1, 2], [0, 1, 2, 1]])
def test_cuda_warp_matches_cpu_for_each_pixel_format(channels, dtype):
    factor = np.iinfo(dtype).max // 255
    image = SMALL[..., channels].clip(128).astype(dtype) * factor
    for matrix in MATRICES:
        output, expected = (unwarper.warp(image, matrix) / factor for unwarper in (Unwarper(device="cuda"), REFERENCE))
        assert compute_psnr(output, expected) > 45


def test_cuda_warp_matches_cpu_for_batch_of_matrices():
    output = Unwarper(device="cuda").warp(BATCH.cuda(), MATRICES.cuda(), (120, 80))
    assert compute_psnr(255 * output.cpu().numpy(), 255 * REFERENCE.warp(BATCH, MATRICES, (120, 80)).numpy()) > 45


def test_cuda_remap_matches_cpu():
    x, y = torch.meshgrid(torch.arange(200) / 2, torch.arange(130) / 2, indexing="xy")
    output = Unwarper(device="cuda").remap(SMALL, x.cuda(), (y + (x / 20).sin()).cuda())
    assert compute_psnr(output, REFERENCE.remap(SMALL, x, y + (x / 20).sin())) > 45


def test_cuda_warp_module_gradients_match_cpu():
    gradients = []
    for device in ("cuda", "cpu"):
        inputs = [tensor.to(device, copy=True).requires_grad_() for tensor in (0.25 + BATCH / 2, MATRICES)]
        loss = WarpModule().to(device)(*inputs, (30, 20)).square().sum()
        gradients.append([gradient.cpu().flatten() for gradient in torch.autograd.grad(loss, inputs)])
    assert all(torch.cosine_similarity(*pair, dim=0) > 0.99 for pair in zip(*gradients, strict=True))


@pytest.mark.parametrize("scale", [0.6, 1.1, 2])
def test_cuda_render_does_not_synchronize(scale):
    source = SourceImage(torch.from_numpy(SLIDE.copy()).cuda().permute(2, 0, 1))
    renderer, output = Renderer(Unwarper(device="cuda")._sten.network, source), source.pixels.new_empty(3, 500, 700)
    to_source = ProjectiveMap(np.linalg.inv([[scale, 0.05, 0], [0, scale, 0], [0.0001, 0, 1]]))
    torch.cuda.set_sync_debug_mode("error")
    try:
        renderer.render(to_source, output, torch.zeros(3))
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert output.any()
