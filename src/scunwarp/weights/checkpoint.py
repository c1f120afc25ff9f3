"""The checkpoint format: safetensors, with a version, a role, a config and a checksum in its metadata."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from scunwarp._runtime.files import write_atomically
from scunwarp.errors import WeightsError
from scunwarp.weights.resolution import ModelSource, resolve_checkpoint

FORMAT_VERSION = 1
# A single entry, since safetensors writes several in a random order and files would not be reproducible.
_METADATA_KEY = "scunwarp"


def write_checkpoint(
    path: str | PathLike[str], role: str, config: Mapping[str, Any], tensors: Mapping[str, torch.Tensor]
) -> None:
    """Write a checkpoint atomically. It is the inverse of `read_checkpoint`.

    Args:
        path: The file to write.
        role: The network's role, such as "sten".
        config: The fields of the network's config, as JSON values.
        tensors: The network's state dict. The tensors keep their dtypes.

    Raises:
        OutputError: If `path` cannot be written.

    Examples:
        >>> write_checkpoint("copy.safetensors", "tone", *read_checkpoint("default", "tone"))
    """
    stored = {name: t.detach().cpu().clone(memory_format=torch.contiguous_format) for name, t in tensors.items()}
    header = {
        "version": FORMAT_VERSION,
        "role": role,
        "config": dict(config),
        "sha256": _compute_checksum(config, stored),
    }
    write_atomically(path, save(stored, {_METADATA_KEY: json.dumps(header)}))


def read_checkpoint(
    model: ModelSource, role: str, revision: str | None = None
) -> tuple[dict[str, Any], dict[str, torch.Tensor]]:
    """Read one network of a model.

    Args:
        model: "default", a directory, a .safetensors file, or a Hugging Face repo id.
        role: "sten", "finder", "restorer" or "tone".
        revision: A branch, tag or commit of that repo.

    Returns:
        The config and the tensors, as stored.

    Raises:
        WeightsError: If the checkpoint is missing, corrupt, of another role or of a newer format.

    Examples:
        >>> config, tensors = read_checkpoint("default", "restorer")
        >>> config
        {'width': 32}
    """
    # Messages name the link's target: in the Hub's cache, deleting the link would keep a corrupt file.
    path = resolve_checkpoint(model, role, revision).resolve()
    with _open_checkpoint(path, [role]) as (header, file):
        # A copy, so that a network does not depend on a mapped file that may be replaced.
        tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        if header["sha256"] != _compute_checksum(header["config"], tensors):
            raise WeightsError(f"{path} is corrupt: its checksum is wrong. Delete it and fetch it again.")
        return dict(header["config"]), tensors


def read_role(path: Path, expected_roles: Sequence[str]) -> str:
    """Return which of `expected_roles` the checkpoint at `path` has, without reading its tensors."""
    with _open_checkpoint(path, expected_roles) as (header, _):
        return str(header["role"])


@contextmanager
def _open_checkpoint(path: Path, expected_roles: Sequence[str]) -> Iterator[tuple[dict[str, Any], Any]]:
    """Yield the validated header and the open file, and translate errors to WeightsError."""
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            if _METADATA_KEY not in metadata:
                raise WeightsError(f"{path} is not a scunwarp checkpoint. Expected one that save_pretrained wrote.")
            header = json.loads(metadata[_METADATA_KEY])
            if header["version"] > FORMAT_VERSION:
                raise WeightsError(
                    f"{path} has checkpoint format {header['version']}, and this scunwarp reads up to "
                    f"{FORMAT_VERSION}. Upgrade scunwarp."
                )
            if header["role"] not in expected_roles:
                raise WeightsError(f"{path} holds {header['role']!r} weights; expected {' or '.join(expected_roles)}.")
            yield header, file
    except WeightsError:
        raise
    except (SafetensorError, OSError, ValueError, KeyError, TypeError) as error:
        raise WeightsError(
            f"{path} is corrupt or not a safetensors file ({error}). Replace it. Pickles are never read."
        ) from error


def _compute_checksum(config: Mapping[str, Any], tensors: Mapping[str, torch.Tensor]) -> str:
    digest = hashlib.sha256(json.dumps(dict(config), sort_keys=True).encode())
    for name in sorted(tensors):
        digest.update(name.encode())
        digest.update(tensors[name].reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()
