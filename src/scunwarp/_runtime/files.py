"""Atomic writes: a file is either replaced whole or left unchanged."""

import errno
import os
import secrets
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from scunwarp.errors import OutputError, ScunwarpError

_DEFAULT_MODE = 0o666  # the umask narrows it
_PRIVATE_MODE = 0o600


class StagedFile:
    """A hidden temporary file that replaces `path` on `commit`.

    A replaced file keeps its permissions and, where the process may set them, its owner and group. If `path` is a
    symbolic link, the file that it points to is replaced.
    """

    def __init__(self, path: str | os.PathLike[str], temporary_suffix: str = ".tmp") -> None:
        self.path = Path(path)
        self._target = Path(os.path.realpath(path))
        self.temporary_path = self._target.with_name(f".scunwarp-{secrets.token_hex(6)}{temporary_suffix}")

    def create(self) -> None:
        """Create the empty temporary file and any missing directories."""
        with translate_write_errors(self.path):
            self._target.parent.mkdir(parents=True, exist_ok=True)
            is_replacement = self._target.exists()
            if is_replacement and not self._target.is_file():
                raise OutputError(f"Cannot write {self.path}: it is not a regular file.")
            self.temporary_path.touch(_PRIVATE_MODE if is_replacement else _DEFAULT_MODE, exist_ok=False)

    def write(self, data: bytes) -> None:
        """Create the temporary file with the content `data`."""
        self.create()
        with translate_write_errors(self.path):
            self.temporary_path.write_bytes(data)

    def commit(self) -> None:
        """Rename the temporary file to `path`."""
        with translate_write_errors(self.path):
            if self._target.exists():
                _copy_permissions(self._target, self.temporary_path)
            self.temporary_path.replace(self._target)

    def discard(self) -> None:
        """Delete the temporary file, unless it was committed."""
        with suppress(OSError):
            self.temporary_path.unlink()


@contextmanager
def atomic_output(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield an empty temporary file with the suffix of `path`, and rename it to `path` if the block succeeds."""
    staged_file = StagedFile(path, Path(path).suffix)
    try:
        staged_file.create()
        with translate_write_errors(staged_file.path):
            yield staged_file.temporary_path
        staged_file.commit()
    finally:
        staged_file.discard()


def write_atomically(path: str | os.PathLike[str], data: bytes) -> None:
    """Replace the content of `path` with `data`, creating missing directories."""
    with atomic_output(path) as temporary_path:
        temporary_path.write_bytes(data)


@contextmanager
def translate_write_errors(path: Path) -> Iterator[None]:
    """Convert an `OSError` in the block to an `OutputError` that names `path`."""
    try:
        yield
    except ScunwarpError:
        raise
    except OSError as error:
        # mkdir reports EEXIST when a component of the path is a file.
        reason = os.strerror(errno.ENOTDIR) if isinstance(error, FileExistsError) else error.strerror or error
        raise OutputError(f"Cannot write {path}: {reason}.") from error


def _copy_permissions(source: Path, destination: Path) -> None:
    status = source.stat()
    mode = stat.S_IMODE(status.st_mode)
    if hasattr(os, "chown"):
        try:
            os.chown(destination, status.st_uid if os.geteuid() == 0 else -1, status.st_gid)
        except OSError:
            mode &= ~stat.S_IRWXG  # these bits would apply to a different group
    with suppress(OSError):  # FAT and some network file systems have no permissions
        shutil.copystat(source, destination)  # for access control lists, which are extended attributes
        os.utime(destination)
        destination.chmod(mode)
