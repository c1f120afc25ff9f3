"""Checkpoints and training states that the first release wrote must load, completely, in every later one."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from scunwarp import HomographyEstimator, Unwarper
from scunwarp.training.runs import train_sten
from scunwarp.training.trainer import Schedule
from scunwarp.weights import read_checkpoint
from tests.helpers.example_images import PHOTO, compute_max_difference

FIXTURE_DIRECTORY = Path(__file__).with_name("format_1")
MODEL_DIRECTORY = FIXTURE_DIRECTORY / "model"
INPUT_PATH = FIXTURE_DIRECTORY / "input.png"
STATE_FILENAME = "sten.training-state.safetensors"
STORED_STEP_COUNT = 4


def resume_stored_run(directory, total_steps):
    """Copy the stored run to `directory`, train it up to `total_steps`, and return the reported step numbers."""
    shutil.copytree(FIXTURE_DIRECTORY / "run", directory, copy_function=shutil.copyfile)
    reports = []
    train_sten(directory, Schedule(steps=total_steps), images=[INPUT_PATH], report=reports.append)
    return [report.step for report in reports]


def test_sten_checkpoint_reproduces_released_output():
    actual = Unwarper(MODEL_DIRECTORY, device="cpu", exact=True).upscale(INPUT_PATH, 2.5)
    expected = Image.open(FIXTURE_DIRECTORY / "upscaled.png")
    assert compute_max_difference(np.asarray(actual), np.asarray(expected)) <= 1


def test_finder_checkpoint_runs_in_estimator():
    corners = [[270, 160], [740, 120], [730, 460], [250, 420]]
    (stored,) = HomographyEstimator(MODEL_DIRECTORY, steps=0).trace(PHOTO, corners)
    (bundled,) = HomographyEstimator(steps=0).trace(PHOTO, corners)
    assert bundled.error < stored.error < 1  # the stored weights are random


@pytest.mark.parametrize(("owner_class", "role"), [(Unwarper, "sten"), (HomographyEstimator, "finder")])
def test_checkpoint_round_trip_preserves_config_and_tensors(owner_class, role, tmp_path):
    owner_class(MODEL_DIRECTORY).save_pretrained(tmp_path)
    expected_config, expected_tensors = read_checkpoint(MODEL_DIRECTORY, role)
    config, tensors = read_checkpoint(tmp_path, role)
    assert {name: config[name] for name in expected_config} == expected_config
    torch.testing.assert_close(tensors, expected_tensors, rtol=0, atol=0, check_dtype=False)


def test_training_state_round_trip_preserves_weights_and_optimizer_state(tmp_path):
    # The budget is already spent, so the trainer loads the state and saves it again without taking a step.
    assert resume_stored_run(tmp_path / "run", STORED_STEP_COUNT) == []
    assert (tmp_path / "run" / "README.md").exists(), "the run was not saved again"
    _, expected = read_checkpoint(FIXTURE_DIRECTORY / "run" / STATE_FILENAME, "training-state")
    _, actual = read_checkpoint(tmp_path / "run" / STATE_FILENAME, "training-state")
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


def test_training_state_resumes_at_next_step(tmp_path):
    assert resume_stored_run(tmp_path / "run", STORED_STEP_COUNT + 2) == [5, 6]
