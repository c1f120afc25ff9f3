"""Run a batch on a real Ray instance, which the command starts on loopback."""

from contextlib import suppress
from importlib.util import find_spec

import psutil
import pytest
from PIL import Image

from tests.helpers.cli import get_listening_addresses, start_cli, wait_for_exit, wait_until
from tests.helpers.image_fixtures import make_noise

pytestmark = [pytest.mark.ray, pytest.mark.skipif(find_spec("ray") is None, reason="needs the ray extra")]

IMAGE_COUNT = 12


def read_outputs(directory):
    return {path.name: path.read_bytes() for path in directory.glob("[!.]*")}


def is_worker(process):
    with suppress(psutil.Error):
        return "MapWorker" in " ".join(process.cmdline())


def test_ray_matches_local_run_despite_bad_files_and_dead_workers(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/0.jpg").write_bytes(b"\xff\xd8\xff")
    for number in range(1, IMAGE_COUNT + 1):
        Image.fromarray(make_noise((160, 160, 3), seed=number)).save(tmp_path / f"in/{number}.png")
    command = ("upscale", "in", "--scale", 2, "--device", "cpu", "-o")
    with start_cli(*command, "local", cwd=tmp_path) as process:
        local = wait_for_exit(process)

    (tmp_path / "in/lethal.png").touch()
    ray_command = (*command, "ray", "--ray", "--workers", 2)
    with start_cli(*ray_command, cwd=tmp_path) as process:
        wait_until(lambda: read_outputs(tmp_path / "ray"), process)
        descendants = psutil.Process(process.pid).children(recursive=True)
        for worker in (workers := list(filter(is_worker, descendants))):
            worker.kill()
        assert workers
        assert len(read_outputs(tmp_path / "ray")) < IMAGE_COUNT
        others = [child for child in descendants if child not in workers and child.is_running()]
        assert get_listening_addresses([psutil.Process(process.pid), *others]) == {"127.0.0.1"}
        result = wait_for_exit(process)
    assert result.status == 1, result
    assert result.out == local.out.replace("local", "ray")
    *failure_lines, count_line = (line for line in result.err.splitlines() if line.startswith("scunwarp:"))
    assert sorted(line.split(": ")[1] for line in failure_lines) == ["in/0.jpg", "in/lethal.png"]
    assert f"2 of {IMAGE_COUNT + 2} inputs failed" in count_line
    assert read_outputs(tmp_path / "ray") == read_outputs(tmp_path / "local")

    for name in ("0.jpg", "lethal.png"):
        (tmp_path / "in" / name).unlink()
    with start_cli(*ray_command, cwd=tmp_path) as process:
        assert wait_for_exit(process).out.startswith(f"Skipped {IMAGE_COUNT} inputs")
