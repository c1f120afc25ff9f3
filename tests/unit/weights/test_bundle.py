"""A model replaces the networks that it holds, and the bundled ones complete it."""

import pickle

import pytest
import torch

from scunwarp import Unwarper, WeightsError
from scunwarp.weights import read_checkpoint, write_checkpoint
from scunwarp.weights.bundle import ROLES, ModelBundle
from scunwarp.weights.resolution import BUNDLED_DIRECTORY
from tests.helpers.example_images import PHOTO


@pytest.mark.parametrize("role", ROLES)
@pytest.mark.parametrize("as_file", [False, True])
def test_unwarper_loads_each_network_from_its_model(role, as_file, tmp_path):
    config, tensors = read_checkpoint("default", role)
    path = tmp_path / ("renamed.safetensors" if as_file else f"{role}.safetensors")
    write_checkpoint(path, role, config, {name: tensor * torch.nan for name, tensor in tensors.items()})
    model = path if as_file else tmp_path
    expected = {other: BUNDLED_DIRECTORY / f"{other}.safetensors" for other in ROLES} | {role: path}
    assert ModelBundle(model).resolve() == expected
    corners = None if role == "finder" else [[300, 300], [340, 300], [340, 330], [300, 330]]
    with pytest.raises(WeightsError, match="NaN"):
        Unwarper(model).unwarp(PHOTO, corners, tone=True)


def test_unwarper_rejects_a_directory_without_checkpoints(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"no checkpoint.*restorer\.safetensors"):
        Unwarper(tmp_path).unwarp(PHOTO, [[0, 0], [40, 0], [40, 30], [0, 30]], size=(8, 6), restore=False)


def test_save_pretrained_writes_all_four_networks(tmp_path):
    Unwarper().save_pretrained(tmp_path)
    assert ModelBundle(tmp_path).resolve() == {role: tmp_path / f"{role}.safetensors" for role in ROLES}


def test_model_bundle_is_pickled_without_its_resolved_paths():
    bundle = ModelBundle("default")
    before = pickle.dumps(bundle.select("tone"))
    bundle.resolve()
    assert pickle.dumps(bundle.select("tone")) == before
