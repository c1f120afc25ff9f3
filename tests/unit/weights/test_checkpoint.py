import json
from dataclasses import dataclass
from pathlib import Path

import pytest
import torch
from huggingface_hub import ModelCard
from safetensors import safe_open
from safetensors.torch import save_file
from torch import nn

from scunwarp import WeightsError
from scunwarp.weights import load_network, read_checkpoint, save_network, save_pretrained, write_checkpoint


class TinyNetwork(nn.Module):
    role = "sten"

    @dataclass(frozen=True)
    class Config:
        width: int = 3
        name: str = "toy"

    def __init__(self, config):
        super().__init__()
        self.config = config
        self.layers = nn.Sequential(nn.Conv2d(2, config.width, 3), nn.BatchNorm2d(config.width))
        self.table = nn.Parameter(torch.randn(4) + nn.init.trunc_normal_(torch.empty(4)))


@pytest.fixture
def path(tmp_path):
    save_network(TinyNetwork(TinyNetwork.Config()), tmp_path / "sten.safetensors")
    return tmp_path / "sten.safetensors"


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_load_network_round_trips_without_changing_the_rng_state(dtype, tmp_path):
    network = TinyNetwork(TinyNetwork.Config(5, "wide")).to(memory_format=torch.channels_last)
    save_network(network, tmp_path / "a.safetensors", dtype)
    state = torch.get_rng_state()
    loaded = load_network(TinyNetwork, tmp_path / "a.safetensors")
    assert torch.equal(state, torch.get_rng_state())
    assert (loaded.config, loaded.training) == (network.config, False)
    assert all(p.dtype == torch.float32 and not p.requires_grad for p in loaded.parameters())
    torch.testing.assert_close(loaded.state_dict(), network.to(dtype).float().state_dict(), rtol=0, atol=0)


def test_save_pretrained_writes_a_valid_card_and_keeps_an_edited_one(tmp_path):
    directory, network = tmp_path / "new" / "model", TinyNetwork(TinyNetwork.Config())
    save_pretrained(network, directory)
    assert sorted(file.name for file in directory.iterdir()) == ["README.md", "sten.safetensors"]
    assert ModelCard.load(directory / "README.md").data.library_name == "scunwarp"
    first = (directory / "sten.safetensors").read_bytes()
    (directory / "README.md").write_text("Mine")
    save_pretrained(load_network(TinyNetwork, str(directory)), directory)
    assert ((directory / "README.md").read_text(), (directory / "sten.safetensors").read_bytes()) == ("Mine", first)


@pytest.mark.parametrize(
    ("corrupt_bytes", "cause"),
    [
        (lambda data: data[:-20], "corrupt"),
        (lambda data: b"", "corrupt"),
        (lambda data: data[:-1] + bytes([data[-1] ^ 1]), "checksum"),
        (lambda data: data.replace(b"toy", b"boy"), "checksum"),
        (lambda data: b"version https://git-lfs.github.com/spec/v1\n", "not a safetensors file"),
    ],
)
def test_load_network_rejects_a_corrupt_checkpoint(corrupt_bytes, cause, path):
    path.write_bytes(corrupt_bytes(path.read_bytes()))
    with pytest.raises(WeightsError, match=cause):
        load_network(TinyNetwork, path)


def test_load_network_rejects_foreign_and_newer_checkpoints(path):
    with pytest.raises(WeightsError, match="holds 'sten' weights"):
        read_checkpoint(path, "finder")
    with safe_open(path, "pt") as file:
        header = json.loads(file.metadata()["scunwarp"])
    save_file({"x": torch.ones(1)}, path, {"scunwarp": json.dumps({**header, "version": 2})})
    with pytest.raises(WeightsError, match="Upgrade scunwarp"):
        load_network(TinyNetwork, path)
    save_file({"x": torch.ones(1)}, path, {"format": "pt"})
    with pytest.raises(WeightsError, match="not a scunwarp checkpoint"):
        load_network(TinyNetwork, path)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda config, tensors: config.update(width=4), "do not fit"),
        (lambda config, tensors: config.update(width="wide"), "do not fit"),
        (lambda config, tensors: config.update(heads=2), "heads"),
        (lambda config, tensors: tensors.pop("layers.0.bias"), "layers.0.bias"),
        (lambda config, tensors: tensors.update(spare=torch.ones(1)), "spare"),
        (lambda config, tensors: tensors["layers.0.bias"].fill_(torch.nan), "NaN"),
    ],
)
def test_load_network_is_strict(change, cause, path):
    config, tensors = read_checkpoint(path, "sten")
    change(config, tensors)
    write_checkpoint(path, "sten", config, tensors)
    with pytest.raises(WeightsError, match=cause):
        load_network(TinyNetwork, path)


def test_load_network_never_unpickles(tmp_path):
    class Marker:
        def __reduce__(self):
            return Path.touch, (tmp_path / "unpickled",)

    torch.save(Marker(), tmp_path / "sten.pth")
    with pytest.raises(WeightsError, match="Pickles are never read"):
        load_network(TinyNetwork, tmp_path / "sten.pth")
    assert not (tmp_path / "unpickled").exists()


@pytest.mark.parametrize("model", ["large", "./runs", "runs/a.safetensors", "a/b/c", Path("owner/name"), "."])
def test_load_network_does_not_query_the_hub_for_a_local_path(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(FileNotFoundError, match="There is no checkpoint"):
        load_network(TinyNetwork, model)


def test_load_network_rejects_a_revision_for_a_local_model(path):
    with pytest.raises(WeightsError, match="revision"):
        load_network(TinyNetwork, path, "v2")
