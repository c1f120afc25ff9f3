"""Path expansion, identity and directory listings."""

import os
from contextlib import suppress
from pathlib import Path

from scunwarp._runtime.ordering import sort_paths
from scunwarp.errors import InputError


def expand_user(path: str | os.PathLike[str]) -> Path:
    """Expand a leading `~` or `~user`. Unlike `Path.expanduser`, leave a name such as `~lock.png` unchanged."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def get_file_identity(path: Path) -> object:
    """Return a hashable value that is equal for all paths to one file or directory, including links."""
    with suppress(OSError):
        status = path.stat()
        if status.st_ino:  # some network file systems have no inode numbers
            return status.st_dev, status.st_ino
    return os.path.realpath(path)


def list_directory(directory: Path) -> list[Path]:
    """List `directory` in natural order, without hidden entries: sidecars, deleted photos and temporary files."""
    try:
        return sort_paths(path for path in directory.iterdir() if not path.name.startswith("."))
    except OSError as error:
        raise InputError(f"Cannot list {directory}: {error.strerror}.") from error


def is_directory(path: Path) -> bool:
    """Like `Path.is_dir`, but return False instead of raising if the name is too long or access is denied."""
    return os.path.isdir(path)  # noqa: PTH112
