import errno
import os
import stat

import pytest

from scunwarp import OutputError
from scunwarp._runtime.files import atomic_output, write_atomically


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_write_atomically_creates_directories_and_one_file(tmp_path):
    write_atomically(tmp_path / "new" / ("n" * 250 + ".png"), b"data")
    assert [path.read_bytes() for path in (tmp_path / "new").iterdir()] == [b"data"]


def test_write_atomically_gives_a_new_file_the_default_mode(tmp_path):
    (tmp_path / "reference").touch()
    write_atomically(tmp_path / "a.png", b"data")
    assert get_mode(tmp_path / "a.png") == get_mode(tmp_path / "reference")


@pytest.mark.parametrize(
    ("failure", "expected_error"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "No space left on device"), OutputError)],
)
def test_atomic_output_keeps_the_old_file_on_failure(failure, expected_error, tmp_path):
    path = tmp_path / "a.png"
    path.write_bytes(b"old")
    with pytest.raises(expected_error), atomic_output(path) as temporary_path:
        temporary_path.write_bytes(b"partial")
        raise failure
    assert [(file, file.read_bytes()) for file in tmp_path.iterdir()] == [(path, b"old")]


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o444, 0o666])
def test_atomic_output_keeps_the_mode_and_never_exposes_the_data(mode, tmp_path):
    path = tmp_path / "a.png"
    path.write_bytes(b"old")
    path.chmod(mode)
    os.utime(path, (0, 0))
    with atomic_output(path) as temporary_path:
        temporary_path.write_bytes(b"new")
        assert get_mode(temporary_path) == 0o600
    assert path.read_bytes() == b"new"
    assert get_mode(path) == mode
    assert path.stat().st_mtime > 0


@pytest.mark.skipif(os.geteuid() != 0, reason="needs permission to change a file's owner")
def test_write_atomically_keeps_the_owner_and_group(tmp_path):
    path = tmp_path / "a.png"
    path.touch()
    os.chown(path, 1234, 5678)
    write_atomically(path, b"new")
    assert (path.stat().st_uid, path.stat().st_gid) == (1234, 5678)


def test_write_atomically_follows_a_symbolic_link(tmp_path):
    (tmp_path / "target.png").write_bytes(b"old")
    (tmp_path / "link.png").symlink_to("target.png")
    write_atomically(tmp_path / "link.png", b"new")
    assert (tmp_path / "link.png").is_symlink()
    assert (tmp_path / "target.png").read_bytes() == b"new"


@pytest.mark.parametrize("create", [os.mkfifo, os.mkdir])
def test_write_atomically_rejects_a_special_file(create, tmp_path):
    create(tmp_path / "a.png")
    with pytest.raises(OutputError, match="not a regular file"):
        write_atomically(tmp_path / "a.png", b"new")
