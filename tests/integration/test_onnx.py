"""The exported models in ONNX Runtime, against torch, at sizes other than those of the export."""

import re
import shutil
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from PIL import Image

from scunwarp import Unwarper
from scunwarp.export.upscale import export_upscale
from scunwarp.nn.config import PRESETS
from scunwarp.nn.restorer import Restorer
from scunwarp.nn.sten import STEN
from scunwarp.nn.tone import ToneEstimator
from scunwarp.restoration.tone import correct_tone
from scunwarp.weights import load_network, save_network
from tests.helpers.cli import run_cli
from tests.helpers.example_images import EXAMPLES_DIRECTORY, PHOTO, SLIDE, TEXT, resize_image

ONE_LEVEL = 1 / 255


@pytest.fixture(scope="module")
def model_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("export") / "models"
    result = run_cli("export", "-o", directory)
    assert result.status == 0, result.err
    assert result.err == ""
    return directory


@pytest.fixture(scope="module")
def sessions(model_directory):
    return {path.stem: create_session(path.read_bytes()) for path in model_directory.iterdir()}


def create_session(serialized_model):
    onnx.checker.check_model(serialized_model)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(serialized_model, options)


def to_batch(*images):
    return np.stack(images).transpose(0, 3, 1, 2) / np.float32(255)


def assert_within_one_level(output, expected):
    assert output.shape == expected.shape
    assert np.abs(output - expected.numpy()).max() < ONE_LEVEL


@pytest.mark.parametrize(
    ("image", "size"),
    [
        (TEXT[:50, :70], (140, 100)),
        (TEXT[20:52, 20:52], (128, 128)),
        (TEXT[:1, :1], (3, 3)),
        (TEXT[20:29, 20:61], (41, 9)),
        (TEXT[20:62, 20:90], (80, 48)),  # multiples of 1/32 pixel, to which OpenCV 4 rounds
        (PHOTO[200:250, 200:267], (150, 171)),
        (SLIDE[:130, :400], (500, 170)),
    ],
    ids=["double", "one-chunk", "one-pixel", "identity", "blended", "anisotropic", "tile-selection"],
)
def test_onnx_upscale_matches_unwarper(sessions, image, size):
    (output,) = sessions["upscale"].run(None, {"image": to_batch(image), "size": np.array(size, np.int64)})
    expected = Unwarper(device="cpu", exact=True).upscale(torch.from_numpy(to_batch(image)), size=size)
    assert_within_one_level(output, expected)


def test_onnx_upscale_supports_other_architectures(tmp_path):
    torch.manual_seed(0)
    save_network(STEN(PRESETS["fourier"]), tmp_path / "sten.safetensors")
    session = create_session(export_upscale(load_network(STEN, tmp_path)).SerializeToString())
    batch = to_batch(TEXT[:30, :70])
    (output,) = session.run(None, {"image": batch, "size": np.array([140, 60], np.int64)})
    assert_within_one_level(output, Unwarper(tmp_path, device="cpu", exact=True).upscale(torch.from_numpy(batch), 2))


@pytest.mark.parametrize(("count", "width", "height"), [(1, 256, 128), (3, 101, 75), (1, 1, 2)])
def test_onnx_restorer_matches_torch(sessions, count, width, height):
    batch = to_batch(*(PHOTO[100 * i : 100 * i + height, 200 : 200 + width] for i in range(1, count + 1)))
    (output,) = sessions["restorer"].run(None, {"image": batch})
    assert_within_one_level(output, load_network(Restorer)(torch.from_numpy(batch)).clamp(0, 1))


@pytest.mark.parametrize(("count", "size"), [(1, (1301, 900)), (3, (120, 77)), (1, (1000, 300))])
def test_onnx_tone_matches_correct_tone(sessions, count, size):
    batch = to_batch(*(resize_image(PHOTO, size) // divisor for divisor in range(1, count + 1)))
    (output,) = sessions["tone"].run(None, {"image": batch})
    expected, network = torch.from_numpy(batch).clone(), load_network(ToneEstimator)
    for pixels in expected:
        correct_tone(network, pixels)
    assert_within_one_level(output, expected)


def test_export_keeps_existing_models_without_overwrite(tmp_path):
    (tmp_path / "tone.onnx").write_bytes(b"fine-tuned")
    result = run_cli("export", "-o", tmp_path)
    assert result.status == 1
    assert "--overwrite" in result.err
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"tone.onnx": b"fine-tuned"}


def test_onnx_manual_example_runs_without_torch(model_directory):
    manual = (EXAMPLES_DIRECTORY.parent / "docs" / "onnx.md").read_text("utf-8")
    (example,) = re.findall(r"^```py\n(.*?)^```", manual, re.S | re.M)
    shutil.copy(EXAMPLES_DIRECTORY / "slide.png", model_directory.parent)
    code = f"import sys\nsys.modules['torch'] = sys.modules['scunwarp'] = None\n{example}"
    subprocess.run([sys.executable, "-c", code], cwd=model_directory.parent, check=True)
    assert Image.open(model_directory.parent / "enlarged.png").size == (640, 360)
