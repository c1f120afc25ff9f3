"""A model as a whole: the networks that it holds, completed by the bundled ones."""

import os
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from scunwarp._runtime.paths import expand_user
from scunwarp.errors import WeightsError, WeightsNotFoundError
from scunwarp.weights.checkpoint import read_role
from scunwarp.weights.resolution import (
    BUNDLED_DIRECTORY,
    ModelSource,
    find_checkpoint,
    get_checkpoint_filename,
    is_hub_model,
)

ROLES = ("sten", "finder", "restorer", "tone")


@dataclass(frozen=True)
class ModelBundle:
    """Resolves `model` on first use. The resolved paths belong to this machine, so they are not pickled."""

    model: ModelSource
    revision: str | None = None

    def resolve(self) -> dict[str, Path]:
        """Return the checkpoint of each role, downloading the model if necessary.

        Raises:
            WeightsError: If the model is invalid or unreachable, or holds no network at all.
        """
        return self._paths

    def select(self, role: str) -> os.PathLike[str]:
        """Return the path of one checkpoint, which is resolved when it is first opened."""
        return _LazyPath(self, role)

    def __getstate__(self) -> dict[str, Any]:
        return vars(replace(self))

    @cached_property
    def _paths(self) -> dict[str, Path]:
        checkpoints = self._find_checkpoints()
        if not checkpoints:
            names = ", ".join(map(get_checkpoint_filename, ROLES))
            raise WeightsNotFoundError(f"There is no checkpoint in {self.model}. Expected one or more of {names}.")
        return {role: checkpoints.get(role, BUNDLED_DIRECTORY / get_checkpoint_filename(role)) for role in ROLES}

    def _find_checkpoints(self) -> dict[str, Path]:
        checkpoints: dict[str, Path] = {}
        for role in ROLES:
            try:
                path = find_checkpoint(self.model, role, self.revision)
            except WeightsError:
                if checkpoints and _is_hub_offline(self.model):  # the cached files are then the whole model
                    continue
                raise
            if path is not None:
                if path == expand_user(self.model):  # a single file, which holds any one of the networks
                    return {read_role(path, ROLES): path}
                checkpoints[role] = path
        return checkpoints


@dataclass(frozen=True)
class _LazyPath(os.PathLike[str]):
    bundle: ModelBundle
    role: str

    def __fspath__(self) -> str:
        return os.fspath(self.bundle.resolve()[self.role])

    __str__ = __fspath__


def _is_hub_offline(model: ModelSource) -> bool:
    if not is_hub_model(model):
        return False
    from huggingface_hub import constants

    return constants.HF_HUB_OFFLINE
