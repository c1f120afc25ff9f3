"""Runners for the `scunwarp` command: in this process, which is fast, or as a subprocess."""

import io
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import NamedTuple
from unittest import mock

import pytest

from scunwarp.cli import main

TIMEOUT_SECONDS = 600  # a subprocess that takes longer fails its test


class Result(NamedTuple):
    status: int
    out: str
    err: str


def run_cli(*arguments):
    with (
        mock.patch.object(sys, "argv", ["scunwarp", *map(str, arguments)]),
        mock.patch("signal.signal"),
        redirect_stdout(io.StringIO()) as out,
        redirect_stderr(io.StringIO()) as err,
        pytest.raises(SystemExit) as exit_info,
    ):
        main()
    return Result(exit_info.value.code or 0, out.getvalue(), err.getvalue())


@contextmanager
def start_cli(*arguments, env=None, **options):
    """Yield the command as a subprocess. The test fails if it, or a descendant, tries to connect to a remote host."""
    with NamedTemporaryFile("r") as refused:
        guard = {"PYTHONPATH": str(Path(__file__).with_name("guard")), "REFUSED_HOSTS_LOG": refused.name}
        with subprocess.Popen(
            [sys.executable, "-m", "scunwarp", *map(str, arguments)],
            env={**os.environ, **guard, **(env or {})},
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options},
        ) as process:
            try:
                yield process
            finally:
                process.send_signal(signal.SIGTERM)
        assert refused.read() == ""


def wait_for_exit(process):
    out, err = process.communicate(timeout=TIMEOUT_SECONDS)
    return Result(process.returncode, out, err)


def wait_until(condition, process):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (value := condition()):
        assert process.poll() is None, wait_for_exit(process)
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return value


def get_listening_addresses(processes):
    """Return the IP addresses on which the psutil `processes` listen."""
    sockets = (socket for process in processes for socket in process.net_connections())
    return {socket.laddr.ip.removeprefix("::ffff:") for socket in sockets if socket.status == "LISTEN"}
