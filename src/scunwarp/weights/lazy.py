"""Networks that load on first use, and are not pickled with their owner."""

from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from typing import Any, Generic, TypeVar

import torch
from torch import nn

from scunwarp._runtime.devices import get_fastest_dtype, raise_mmap_threshold, resolve_device
from scunwarp.weights import ModelSource, load_network, save_pretrained

Network = TypeVar("Network", bound=nn.Module)


@dataclass(frozen=True)
class LazyNetwork(Generic[Network]):
    network_class: type[Network]
    model: ModelSource
    revision: str | None
    device: str | torch.device
    exact: bool = False  # float32 even where a narrower type is faster

    @cached_property
    def network(self) -> Network:
        device = resolve_device(self.device)
        raise_mmap_threshold()
        with torch.inference_mode(False):  # the estimator takes gradients, whatever mode its caller is in
            network = load_network(self.network_class, self.model, self.revision)
            dtype = torch.float32 if self.exact else get_fastest_dtype(device)
            return network.to(device, dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def save(self, output_directory: str | PathLike[str]) -> None:
        save_pretrained(load_network(self.network_class, self.model, self.revision), output_directory)

    def __getstate__(self) -> dict[str, Any]:
        return vars(replace(self))
