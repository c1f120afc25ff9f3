"""The command line's choice of weights and device."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from scunwarp._runtime.paths import expand_user
from scunwarp._runtime.startup import freeze_imported_objects
from scunwarp.batch.provenance import hash_file

if TYPE_CHECKING:
    from scunwarp.unwarper import Unwarper


@dataclass(frozen=True)
class ModelOptions:
    """The arguments of `Unwarper`. `finder` replaces the finder of `model`, and `revision` applies to `model` only."""

    model: str = "default"
    revision: str | None = None
    device: str = "auto"
    finder: str | None = None

    def build_unwarper(self) -> Unwarper:
        """Import torch and create the `Unwarper`. Its weights load on first use."""
        with freeze_imported_objects():
            from scunwarp._runtime.devices import resolve_device
            from scunwarp.estimation import HomographyEstimator
            from scunwarp.unwarper import Unwarper

        device = resolve_device(self.device)  # now, so that an invalid device is not reported once for each file
        estimator = HomographyEstimator(self.finder, device=device) if self.finder else None
        return Unwarper(self.model, device=device, revision=self.revision, estimator=estimator)

    def make_paths_absolute(self) -> ModelOptions:
        """Return a copy that is valid in another working directory."""
        return replace(self, model=_make_absolute(self.model), finder=self.finder and _make_absolute(self.finder))

    def identify_weights(self) -> list[object]:
        """Return JSON values that identify the weights: local checkpoints by content, and others by name."""
        return [_identify_model(self.model), self.revision, self.finder and _identify_model(self.finder)]


def _is_local(model: str) -> bool:
    return model not in ("", "default") and os.path.lexists(expand_user(model))


def _make_absolute(model: str) -> str:
    return str(expand_user(model).absolute()) if _is_local(model) else model


def _identify_model(model: str) -> object:
    if not _is_local(model):
        return model
    path = expand_user(model)
    return [hash_file(file) for file in (sorted(path.glob("*.safetensors")) if path.is_dir() else [path])]
