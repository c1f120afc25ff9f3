"""An `Unwarper` can be shared by threads and pickled, and changes no global state."""

import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import scunwarp
from tests.helpers.image_fixtures import encode_with_pillow
from tests.helpers.scenes import make_camera_matrix, render_clutter, render_page, render_scene

GLOBAL_STATE = """
import logging, os, random, signal, sys, warnings
import cv2, numpy as np, torch
from PIL import Image, ImageFile

def get_state():
    return {
        "torch's random numbers": torch.get_rng_state().tolist(),
        "NumPy's random numbers": str(np.random.get_state()[1:3]),
        "Python's random numbers": random.getstate(),
        "threads": (torch.get_num_threads(), torch.get_num_interop_threads(), cv2.getNumThreads()),
        "autograd": (torch.is_grad_enabled(), torch.is_inference_mode_enabled(), torch.is_autocast_enabled("cpu")),
        "defaults": (torch.get_default_dtype(), torch.get_default_device(), torch.get_float32_matmul_precision()),
        "backends": (torch.backends.cudnn.benchmark, torch.backends.mkldnn.enabled, cv2.useOptimized()),
        "determinism": torch.are_deterministic_algorithms_enabled(),
        "denormals": float(torch.tensor(1e-40) * 2),
        "Pillow": (Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES, "HEIF" in Image.OPEN),
        "NumPy's errors": np.geterr(),
        "warnings": list(warnings.filters),
        "logging": (logging.root.level, list(logging.root.handlers)),
        "signals": (signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM)),
        "environment": dict(os.environ),
    }

def sample_opencv_rng():
    return cv2.randu(np.zeros(4), 0, 1).tolist()

cv2.setRNGSeed(1)
expected = sample_opencv_rng()
cv2.setRNGSeed(1)
before = get_state()

import scunwarp
unwarper = scunwarp.Unwarper(device="cpu")
photo = sys.stdin.buffer.read()
unwarper.unwarp(photo, size=(64, 48), tone=True)
unwarper.upscale(torch.full((3, 8, 8), 0.5), 2)

print([name for name, value in get_state().items() if value != before[name]], sample_opencv_rng() == expected)
assert not {"sympy", "torch._dynamo", "huggingface_hub"} & set(sys.modules), "these take seconds to import"
"""


@pytest.fixture(scope="module")
def photo():
    rng, size = np.random.default_rng(0), (240, 180)
    return render_scene(
        render_page(rng, (400, 300)),
        render_clutter(rng, size),
        make_camera_matrix((400, 300), size, (8, 20, 3), 0.4, 300),
    ).photo


def test_unwarper_leaves_global_state_unchanged(photo):
    result = subprocess.run(
        [sys.executable, "-c", GLOBAL_STATE], input=encode_with_pillow(photo, "PNG"), capture_output=True
    )
    assert (result.stdout.decode().strip(), result.stderr.decode()) == ("[] True", "")


def test_unwarper_is_thread_safe_from_its_first_use(photo):
    calls = [
        lambda unwarper: unwarper.unwarp(photo, size=(64, 48)),
        lambda unwarper: unwarper.unwarp(photo[::-1], size=(64, 48)),
        lambda unwarper: unwarper.upscale(photo[60:100, 80:140], 2),
        lambda unwarper: unwarper.warp(photo[40:90, 60:120], [[1.5, 0.2, 0], [0, 1.5, 0]]),
    ]
    reference = scunwarp.Unwarper()
    expected_outputs = [call(reference) for call in calls]
    shared_unwarper, barrier = scunwarp.Unwarper(), threading.Barrier(len(calls))

    def run_call(call):
        barrier.wait()
        return call(shared_unwarper)

    with ThreadPoolExecutor(len(calls)) as pool:
        for actual, expected in zip(pool.map(run_call, calls), expected_outputs, strict=True):
            np.testing.assert_array_equal(actual, expected)


def test_unwarper_pickles_before_and_after_its_first_use(photo):
    unwarper = scunwarp.Unwarper()
    pickled_before_use = pickle.dumps(unwarper)
    expected = unwarper.unwarp(photo, size=(64, 48))
    for data in (pickled_before_use, pickle.dumps(unwarper)):
        np.testing.assert_array_equal(pickle.loads(data).unwarp(photo, size=(64, 48)), expected)
