"""Saving networks as checkpoints, and loading them.

A network is an `nn.Module` with the class attributes `role` and `Config` (a flat dataclass), the attribute
`config`, and the constructor `cls(config)`. `Config.IMPLICIT_FIELDS`, if present, holds the values of fields that a
stored config may lack, where they differ from the defaults.
"""

from dataclasses import asdict, fields
from os import PathLike
from typing import Any, TypeVar, cast

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from scunwarp._runtime.files import write_atomically
from scunwarp._runtime.paths import expand_user
from scunwarp.errors import WeightsError
from scunwarp.weights.card import render_model_card
from scunwarp.weights.checkpoint import read_checkpoint, write_checkpoint
from scunwarp.weights.resolution import ModelSource, get_checkpoint_filename

Network = TypeVar("Network", bound=nn.Module)

RANDOM_FUNCTION_NAMES = {
    "bernoulli_",
    "normal",
    "normal_",
    "rand",
    "randint",
    "randn",
    "random_",
    "randperm",
    "uniform_",
}


class _PrivateGeneratorMode(TorchFunctionMode):
    """In this thread, sample initial weights from a private generator, so that the global RNG state is unchanged.

    Building on the meta device would do the same, but makes torch import its compiler, which takes seconds.
    """

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None) -> Any:
        kwargs = kwargs or {}
        if "generator" in kwargs or getattr(func, "__name__", None) in RANDOM_FUNCTION_NAMES:
            kwargs = {**kwargs, "generator": torch.Generator()}
        return func(*args, **kwargs)


def load_network(network_class: type[Network], model: ModelSource = "default", revision: str | None = None) -> Network:
    """Load strictly: on the CPU, as float32, in eval mode and without gradients. Global state is untouched."""
    untyped_class = cast(Any, network_class)
    config, tensors = read_checkpoint(model, untyped_class.role, revision)
    config = getattr(untyped_class.Config, "IMPLICIT_FIELDS", {}) | config
    if unknown := config.keys() - {field.name for field in fields(untyped_class.Config)}:
        raise WeightsError(f"{model} has settings that this scunwarp lacks: {sorted(unknown)}. Upgrade scunwarp.")
    tensors = {name: tensor.float() if tensor.is_floating_point() else tensor for name, tensor in tensors.items()}
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise WeightsError(f"{model} holds NaN or infinite weights. Use an earlier checkpoint of that training run.")
    try:
        with torch.device("cpu"), _PrivateGeneratorMode():
            network: Network = untyped_class(untyped_class.Config(**config))
        network.load_state_dict(tensors, strict=True, assign=True)
    except (ArithmeticError, LookupError, RuntimeError, TypeError, ValueError) as error:
        reason = " ".join(str(error).split())[:300]
        raise WeightsError(
            f"The weights of {model} do not fit their config ({reason}). Use the scunwarp version that wrote them."
        ) from error
    return network.eval().requires_grad_(False)


def save_network(network: nn.Module, path: str | PathLike[str], dtype: torch.dtype = torch.float32) -> None:
    """Write one checkpoint file. A `dtype` of float16 halves its size."""
    untyped_network = cast(Any, network)
    tensors = {name: t.to(dtype) if t.is_floating_point() else t for name, t in network.state_dict().items()}
    write_checkpoint(path, untyped_network.role, asdict(untyped_network.config), tensors)


def save_pretrained(network: nn.Module, output_directory: str | PathLike[str]) -> None:
    """Add a network to a directory that `hf upload` can publish. A model card that is already there is kept."""
    output_directory = expand_user(output_directory)
    save_network(network, output_directory / get_checkpoint_filename(cast(Any, network).role))
    if not (output_directory / "README.md").exists():
        write_atomically(output_directory / "README.md", render_model_card().encode())
