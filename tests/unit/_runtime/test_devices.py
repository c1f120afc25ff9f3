import subprocess
import sys
from contextlib import nullcontext
from unittest import mock

import pytest
import torch

from scunwarp import InputError
from scunwarp._runtime.devices import resolve_device

FORK_AFTER_RENDERING = """
import multiprocessing, cv2, numpy as np, torch, scunwarp

def unwarp(image):
    return unwarper.unwarp(image, [[20, 10], [620, 30], [600, 460], [10, 440]], size=(160, 120), tone=True)

torch.set_num_threads(2)
cv2.setNumThreads(2)
unwarper = scunwarp.Unwarper(device="cpu", exact=True)
image = np.random.default_rng(0).integers(0, 256, (480, 640, 3), "u1")
expected = unwarp(image)
with multiprocessing.get_context("fork").Pool(1) as pool:
    np.testing.assert_allclose(pool.apply_async(unwarp, (image,)).get(timeout=60), expected, atol=1)
assert torch.get_num_threads() == 2
"""


@pytest.fixture
def simulate_gpus(monkeypatch):
    """Return a function that makes allocation succeed on the `available` devices, and kernels on the `usable` ones."""

    def simulate(available, usable):
        def run_kernel(sample, _):
            if sample.device.type not in usable:
                raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nDetails")
            return torch.zeros(1)

        monkeypatch.setattr(torch.cuda, "is_available", lambda: "cuda" in available)
        monkeypatch.setattr(torch.mps, "is_available", lambda: "mps" in available)
        monkeypatch.setattr(torch, "ones", lambda *_, device, dtype: mock.Mock(device=torch.device(device)))
        monkeypatch.setattr(torch.nn.functional, "conv2d", run_kernel)

    return simulate


@pytest.mark.parametrize(
    ("available", "usable", "expected"),
    [
        (["cuda", "mps"], ["cuda", "mps"], "cuda"),
        (["mps"], ["mps"], "mps"),
        ([], [], "cpu"),
        (["cuda"], [], "cpu"),
        (["mps"], [], "cpu"),
    ],
)
def test_resolve_device_selects_the_first_usable_device(simulate_gpus, available, usable, expected):
    simulate_gpus(available, usable)
    with nullcontext() if available == usable else pytest.warns(UserWarning, match="no kernel image"):
        assert resolve_device("auto").type == expected


def test_resolve_device_rejects_an_explicit_device_without_kernels(simulate_gpus):
    simulate_gpus(["cuda"], [])
    with pytest.raises(InputError, match=r"device='cuda'.*no kernel image"):
        resolve_device("cuda")


@pytest.mark.parametrize("device", ["abacus", "meta", "cuda:999"])
def test_resolve_device_rejects_an_invalid_device(device):
    with pytest.raises(InputError, match=device):
        resolve_device(device)


@pytest.mark.skipif(sys.platform != "linux", reason="fork is the default start method only on Linux")
def test_forked_child_renders_after_its_parent_has():
    result = subprocess.run([sys.executable, "-c", FORK_AFTER_RENDERING], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
