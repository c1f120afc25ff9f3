"""Compare GPU and bfloat16 results with float32 on the CPU. A test is skipped if its device is absent."""

import numpy as np
import pytest
import torch

from scunwarp import HomographyEstimator, Unwarper
from scunwarp.training.runs import train_sten
from scunwarp.training.trainer import Schedule
from tests.helpers.example_images import PHOTO, SLIDE, TEXT, compute_psnr, resize_image

SMALL_IMAGE = resize_image(TEXT, (144, 96))
REFERENCE = Unwarper(device="cpu", exact=True)
for_each_gpu = pytest.mark.parametrize(
    "device",
    [
        pytest.param(name, marks=pytest.mark.skipif(not getattr(torch, name).is_available(), reason=f"needs {name}"))
        for name in ("cuda", "mps")
    ],
)


def test_upscale_in_bfloat16_matches_float32(monkeypatch):
    monkeypatch.setattr("scunwarp.weights.lazy.get_fastest_dtype", lambda _: torch.bfloat16)
    assert 48 < compute_psnr(Unwarper(device="cpu").upscale(SMALL_IMAGE, 2), REFERENCE.upscale(SMALL_IMAGE, 2)) < 100


@for_each_gpu
@pytest.mark.parametrize("scale", [0.2, 0.7, 1.1, 2.5])
def test_warp_on_gpu_matches_cpu(device, scale):
    matrix = [[scale, 0.05, 0], [0, scale, 0], [0.0005, 0, 1]]
    assert compute_psnr(Unwarper(device=device).warp(SMALL_IMAGE, matrix), REFERENCE.warp(SMALL_IMAGE, matrix)) > 45


@for_each_gpu
def test_upscale_keeps_a_batch_on_its_gpu(device):
    batch = (torch.from_numpy(SMALL_IMAGE).permute(2, 0, 1) / 255).expand(2, -1, -1, -1)
    output = Unwarper(device=device).upscale(batch.to(device), 2)
    assert output.device.type == device
    assert compute_psnr(255 * output.cpu().numpy(), 255 * REFERENCE.upscale(batch, 2).numpy()) > 45


@for_each_gpu
def test_estimate_on_gpu_matches_cpu(device):
    found, expected = (HomographyEstimator(device=name).estimate(PHOTO).corners for name in (device, "cpu"))
    assert np.abs(found - expected).max() < 0.2


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs cuda")
def test_train_sten_converges_with_a_cuda_graph(tmp_path):
    reports = []
    train_sten(tmp_path, Schedule(steps=150), images=[SLIDE], device="cuda", report=reports.append)
    assert reports[-1].figures["own x2"] > 2
