"""The finder's scenes, targets and training runs."""

import shutil
from itertools import islice
from pathlib import Path
from random import Random

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from scunwarp import Homography, HomographyEstimator
from scunwarp.nn.finder import MOBILENET_CONFIG, FinderConfig
from scunwarp.nn.side_fit import fit_sides
from scunwarp.training.corpus import Corpus
from scunwarp.training.finder import scenes, task
from scunwarp.training.finder.displays import Display
from scunwarp.training.finder.samples import BatchDataset
from scunwarp.training.finder.textures import TextureGenerator
from scunwarp.training.runs import train_on_corpus
from scunwarp.training.trainer import Schedule
from scunwarp.weights import read_checkpoint
from tests.helpers.example_images import PHOTO

RELEASED_RUN_DIRECTORY = Path(__file__).with_name("format_1_run")  # two steps of a width-1 finder, by version 0.1.0
CORNERS = [[262, 160], [730, 135], [745, 470], [255, 410]]


@pytest.fixture
def textures(corpus):
    return TextureGenerator(Corpus(corpus, "train"), Random(0))


def test_generate_scenes_labels_the_corners_of_the_display(textures, monkeypatch):
    checkerboard = np.kron(np.indices((4, 4)).sum(0) % 2, np.ones((80, 80)))
    monkeypatch.setattr(scenes, "make_display", lambda *_: Display(np.uint8(255 * np.dstack([checkerboard] * 3)), []))
    correlations = []
    for scene in islice(scenes.generate_scenes(textures), 30):
        for quad in scene.screens:
            view = cv2.warpPerspective(scene.photo, Homography.from_corners(quad, (32, 32)).matrix, (32, 32))
            correlations.append(np.corrcoef(view[..., 1].flatten(), checkerboard[::10, ::10].flatten())[0, 1])
    assert len(correlations) > 15
    assert np.median(correlations) > 0.9


def test_batch_dataset_pairs_each_twin_with_a_subpixel_offset(textures):
    batch = next(iter(BatchDataset(textures, MOBILENET_CONFIG, 0, 6)))
    has_screen = batch.offsets[:6].abs().amax((1, 2)) < task.NEAR_DISTANCE
    differences = (batch.offsets[:6] - batch.offsets[-6:])[has_screen].abs().amax((1, 2))
    assert len(differences) >= 3
    assert 0 < differences.min() <= differences.max() < 0.025


@given(st.lists(st.floats(-0.06, 0.06), min_size=8, max_size=8), st.sampled_from([MOBILENET_CONFIG, FinderConfig()]))
def test_edge_targets_decode_to_the_true_corners(values, config):
    offsets = torch.tensor(values).view(1, 4, 2)
    targets = task._compute_edge_targets(offsets, config)
    weights = torch.ones_like(targets[:, :, 0]) / targets.shape[3]
    decoded, _ = fit_sides(targets, weights, config.view_margin, config.view_span)
    torch.testing.assert_close(decoded, offsets, atol=1e-3, rtol=0)


def test_train_finder_stops_at_its_time_budget_and_writes_usable_weights(corpus, tmp_path):
    reports = []
    schedule = Schedule(minutes=1e-6)
    train_on_corpus("finder", tmp_path, schedule, corpus=corpus, init="default", device="cpu", report=reports.append)
    assert [report.step for report in reports] == [1]
    assert reports[0].figures["mask IoU %"] > 30
    train_on_corpus("finder", tmp_path, Schedule(steps=2), corpus=corpus, device="cpu")
    (trained,), (bundled,) = (HomographyEstimator(m, steps=0).trace(PHOTO, CORNERS) for m in (tmp_path, "default"))
    assert 0 < np.abs(trained.predicted_corners - bundled.predicted_corners).max() < 10


def test_train_finder_resumes_a_format_1_training_state(corpus, tmp_path):
    directory, reports = shutil.copytree(RELEASED_RUN_DIRECTORY, tmp_path / "run"), []
    train_on_corpus("finder", directory, Schedule(steps=2), corpus=corpus, device="cpu")
    expected, actual = (
        read_checkpoint(path / "finder.training-state.safetensors", "training-state")[1]
        for path in (RELEASED_RUN_DIRECTORY, directory)
    )
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)
    train_on_corpus("finder", directory, Schedule(steps=3), corpus=corpus, device="cpu", report=reports.append)
    assert [report.step for report in reports] == [3]
