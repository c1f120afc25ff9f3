"""Resolution of a model's name to checkpoint files on this machine."""

from os import PathLike
from pathlib import Path

from scunwarp._runtime.paths import expand_user
from scunwarp.errors import WeightsError, WeightsNotFoundError
from scunwarp.weights.hub import download_checkpoint

ModelSource = str | PathLike[str]

BUNDLED_DIRECTORY = Path(__file__).parent
EXPECTED_MODEL = (
    '`model` must be "default", a directory, a .safetensors file, or a Hugging Face repo id such as "owner/name"'
)


def get_checkpoint_filename(role: str) -> str:
    return f"{role}.safetensors"


def resolve_checkpoint(model: ModelSource, role: str, revision: str | None = None) -> Path:
    """Return the checkpoint for `role`, downloading it if necessary.

    Raises:
        WeightsError: If `model` is invalid or unreachable, or has no such checkpoint.
    """
    if path := find_checkpoint(model, role, revision):
        return path
    raise WeightsNotFoundError(
        f"There is no checkpoint {get_checkpoint_filename(role)} in {model}. Write one with save_pretrained."
    )


def find_checkpoint(model: ModelSource, role: str, revision: str | None) -> Path | None:
    """As `resolve_checkpoint`, but return None if `model` is a directory or repository without that checkpoint."""
    if not isinstance(model, str | PathLike) or model == "":
        raise WeightsError(f"{EXPECTED_MODEL}; got {model!r}.")
    if is_hub_model(model):
        return download_checkpoint(str(model), get_checkpoint_filename(role), revision)
    if revision is not None:
        raise WeightsError(f"`revision` applies only to a Hugging Face repo id; got {revision!r} for model={model!r}.")
    path = _get_local_path(model)
    if path.is_dir():
        path /= get_checkpoint_filename(role)
        return path if path.is_file() else None
    if not path.is_file():
        raise WeightsNotFoundError(f"There is no checkpoint {path}: {EXPECTED_MODEL}.")
    return path


def is_hub_model(model: ModelSource) -> bool:
    """Return whether `model` is a string of the form "owner/name" that is not a local path."""
    if not isinstance(model, str) or model.count("/") != 1 or model.endswith(("/", ".safetensors")):
        return False
    return model[0].isalnum() and not _get_local_path(model).exists()


def _get_local_path(model: ModelSource) -> Path:
    return BUNDLED_DIRECTORY if model == "default" else expand_user(model)
