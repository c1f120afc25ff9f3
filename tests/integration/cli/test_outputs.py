"""No output is lost, stale or misreported, across reruns, failures and interrupts."""

import errno
import os
import pty
import shutil
import signal
from dataclasses import replace
from pathlib import Path

import pytest
from PIL import Image

import scunwarp
from scunwarp.geometry import get_image_corners
from scunwarp.images import load
from scunwarp.weights import read_checkpoint, write_checkpoint
from tests.helpers.cli import run_cli, start_cli, wait_for_exit, wait_until
from tests.helpers.image_fixtures import encode_with_pillow, make_color_blocks, make_noise
from tests.helpers.workspace import create_gray_image, read_all_files, read_gray_levels, read_page_ratios


def run_upscale(source, output, *options):
    return run_cli("upscale", source, "-o", output, "--scale", 2, *options)


def count_outputs(output):
    return len(read_page_ratios(output) if output.endswith(".pdf") else read_gray_levels(output))


@pytest.fixture
def on_render(monkeypatch):
    """Return a dict that maps a call number of `Unwarper.upscale`, from 1, to a function that runs before that call."""
    upscale, hooks = scunwarp.Unwarper.upscale, {"call_count": 0}

    def upscale_with_hook(*args, **kwargs):
        hooks["call_count"] += 1
        hooks.get(hooks["call_count"], lambda: None)()
        return upscale(*args, **kwargs)

    monkeypatch.setattr(scunwarp.Unwarper, "upscale", upscale_with_hook)
    return hooks


@pytest.fixture
def two_screens(monkeypatch):
    """Make the estimator find two screens in every photo. The second one of IMG_2 has a low confidence."""

    def estimate_all(self, image):
        screen = scunwarp.Estimate.from_corners(get_image_corners(image.size) / 2, image.size, None)
        return [screen, replace(screen, confidence=0.5 if image.size[0] == 24 else 0.8)]

    monkeypatch.setattr(scunwarp.HomographyEstimator, "estimate_all", estimate_all)


def raise_interrupt():
    raise KeyboardInterrupt


def test_rerun_skips_the_same_input_and_options_even_after_a_move():
    run_upscale("in", "out")
    Path("in").rename("moved_in")
    shutil.copytree("out", "copied_out")
    files_before = read_all_files()
    result = run_upscale("moved_in", "copied_out", "--device", "cpu")
    assert result == (0, "Skipped 3 inputs already processed with these options.\n", "")
    assert read_all_files() == files_before


def test_rerun_reports_a_conflict_with_another_input_and_processes_the_rest():
    create_gray_image("day1/a.png", 10)
    create_gray_image("day2/a.png", 20)
    create_gray_image("day2/b.png", 30)
    run_upscale("day1", "out")
    result = run_upscale("day2", "out")
    assert result.status == 1
    assert "day2/a.png: Conflict: out/a.png exists and was made from a different input" in result.err
    assert result.out == "Wrote out/b.png.\n"
    assert read_gray_levels("out") == {"a.png": 10, "b.png": 30}
    assert run_upscale("day2", "out", "--overwrite").status == 0
    assert read_gray_levels("out") == {"a.png": 20, "b.png": 30}


@pytest.mark.parametrize(
    ("change", "arguments", "reason"),
    [
        (lambda: None, "upscale --scale 4", "different options"),
        (lambda: None, "unwarp --scale 2", "different options"),
        (lambda: create_gray_image("a.png", 9), "upscale --scale 2", "different input"),
        (lambda: Path("out/a.png").write_bytes(b""), "upscale --scale 2", "modified"),
        (lambda: shutil.rmtree("out/.scunwarp"), "upscale --scale 2", "no record"),
        (lambda: next(Path("out/.scunwarp").iterdir()).write_text("[1"), "upscale --scale 2", "no record"),
    ],
)
def test_rerun_reports_a_conflict_after_any_change(change, arguments, reason):
    run_upscale("a.png", "out")
    change()
    files_before = read_all_files()
    result = run_cli(*arguments.split(), "a.png", "-o", "out")
    assert result.status == 1
    assert reason in result.err
    assert read_all_files() == files_before


def test_rerun_reports_a_conflict_after_local_weights_change():
    config, tensors = read_checkpoint("default", "sten")
    write_checkpoint("model/sten.safetensors", "sten", config, tensors)
    assert [run_upscale("a.png", "out", "--model", "model").status for _ in range(2)] == [0, 0]
    write_checkpoint("model/sten.safetensors", "sten", config, {name: t * 0.5 for name, t in tensors.items()})
    assert "different options" in run_upscale("a.png", "out", "--model", "model").err


@pytest.mark.parametrize("deleted_name", ["pages.png", "pages.part2.png"])
def test_rerun_restores_a_missing_output(deleted_name):
    create_gray_image("pages.tif", 10, 20, 30)
    run_upscale("pages.tif", "out")
    Path("out", deleted_name).unlink()
    assert run_upscale("pages.tif", "out") == (0, "Wrote 3 images to out.\n", "")
    assert read_gray_levels("out") == {"pages.png": 10, "pages.part2.png": 20, "pages.part3.png": 30}


def test_existing_part_is_a_conflict_and_nothing_is_written():
    create_gray_image("pages.tif", 10, 20)
    create_gray_image("b.part2.png", 99)
    files_before = read_all_files()
    result = run_upscale("pages.tif", "b.png")
    assert result.status == 1
    assert result.out == ""
    assert "Conflict: b.part2.png" in result.err
    assert read_all_files() == files_before


@pytest.mark.parametrize("output", ["out", "out/pages.png"])
def test_overwrite_removes_its_own_surplus_parts_and_names_others(output):
    create_gray_image("pages.tif", 10, 20, 30)
    run_upscale("pages.tif", output)
    create_gray_image("out/pages.part3.png", 99)
    create_gray_image("pages.tif", 40)
    result = run_upscale("pages.tif", output, "--overwrite")
    assert read_gray_levels("out") == {"pages.png": 40, "pages.part3.png": 99}
    assert "Removed out/pages.part2.png" in result.out
    assert "Left out/pages.part3.png unchanged" in result.out


@pytest.mark.parametrize("output", ["b.png", "b.pdf"])
def test_output_that_appears_during_the_run_is_not_replaced(output, on_render):
    on_render[1] = lambda: Path(output).write_bytes(b"from another process")
    assert run_upscale("a.png", output).status == 1
    assert Path(output).read_bytes() == b"from another process"


@pytest.mark.parametrize("output", ["out", "talk.pdf"])
def test_run_continues_after_a_corrupt_file(output):
    Path("in/IMG_3 [red]\x1b[2J.png").write_bytes(encode_with_pillow(make_noise(), "PNG")[:200])
    Path("in/notes.txt").write_text("not an image")
    result = run_upscale("in", output)
    assert result.status == 1
    assert r"scunwarp: in/IMG_3 [red]\x1b[2J.png: " in result.err
    assert "1 of 4 inputs failed" in result.err
    assert "Ignored files that are not images: notes.txt" in result.out
    assert count_outputs(output) == 3


@pytest.mark.parametrize("output", ["out", "talk.pdf"])
def test_input_that_fails_on_a_later_frame_leaves_no_output(output, on_render):
    create_gray_image("pages.tif", 10, 20, 30)
    files_before = read_all_files()
    on_render[3] = lambda: 1 / 0
    result = run_upscale("pages.tif", output)
    assert result == (1, "", "scunwarp: pages.tif: ZeroDivisionError: division by zero\n")
    assert read_all_files() == files_before


def test_overwrite_keeps_a_pdf_until_every_input_succeeds(on_render):
    run_upscale("in", "talk.pdf")
    old_pdf = Path("talk.pdf").read_bytes()
    Path("in/IMG_2.JPG").write_bytes(b"")
    result = run_upscale("in", "talk.pdf", "--overwrite")
    assert result.status == 1
    assert result.out == ""
    assert "talk.pdf was not replaced" in result.err
    assert Path("talk.pdf").read_bytes() == old_pdf
    Image.fromarray(make_color_blocks()[:16]).save("in/IMG_2.JPG")
    assert run_upscale("in", "talk.pdf", "--overwrite").status == 0
    assert read_page_ratios("talk.pdf") == [1, 3, 2]
    assert on_render["call_count"] == 3 + 2 + 1


def test_pdf_is_not_written_if_a_cached_page_disappears(on_render):
    on_render[2] = raise_interrupt
    run_upscale("in", "talk.pdf")
    on_render[3] = lambda: shutil.rmtree(".talk.pdf.scunwarp-pages")
    assert run_upscale("in", "talk.pdf").status == 1
    assert not Path("talk.pdf").exists()


def test_cached_page_is_not_reused_after_its_input_changes(on_render):
    on_render[2] = raise_interrupt
    run_upscale("in", "talk.pdf")
    Image.fromarray(make_color_blocks()[:16]).save("in/IMG_1.png")
    run_upscale("in", "talk.pdf")
    assert read_page_ratios("talk.pdf") == [3, 1.5, 2]


@pytest.mark.parametrize(("output", "expected_summary"), [("out", "Wrote out/IMG_1.png.\n"), ("talk.pdf", "")])
def test_interrupted_run_reports_what_it_wrote_and_resumes(output, expected_summary, on_render):
    on_render[2] = raise_interrupt
    result = run_upscale("in", output)
    assert result.status == 130
    assert result.out == expected_summary
    assert "after 1 of 3" in result.err
    assert run_upscale("in", output).status == 0
    assert on_render["call_count"] == 4
    assert count_outputs(output) == 3


def test_interrupt_between_frames_leaves_no_file(on_render):
    create_gray_image("pages.tif", 10, 20, 30)
    files_before = read_all_files()
    on_render[3] = raise_interrupt
    assert run_upscale("pages.tif", "out").status == 130
    assert read_all_files() == files_before


def test_full_disk_stops_the_run_without_a_partial_file(monkeypatch):
    write_bytes = Path.write_bytes

    def write_until_full(path, data):
        if Path("out/IMG_1.png").exists():
            write_bytes(path, data[: len(data) // 2])
            raise OSError(errno.ENOSPC, "No space left on device")
        write_bytes(path, data)

    monkeypatch.setattr(Path, "write_bytes", write_until_full)
    result = run_upscale("in", "out")
    assert result == (1, "Wrote out/IMG_1.png.\n", "scunwarp: Cannot write out/IMG_2.png: No space left on device.\n")
    assert {path.name for path in Path("out").iterdir()} == {"IMG_1.png", ".scunwarp"}


@pytest.mark.usefixtures("two_screens")
@pytest.mark.parametrize(("output", "label"), [("out", "out/IMG_2.part2.png"), ("talk.pdf", "page 4")])
def test_low_confidence_is_reported_after_a_resume(output, label, monkeypatch):
    unwarp, arguments = scunwarp.Unwarper.unwarp, ("unwarp", "in", "-o", output, "--all", "--size", "16x12")

    def unwarp_until_last_photo(self, image, *args, **kwargs):
        return raise_interrupt() if image.size[0] == 32 else unwarp(self, image, *args, **kwargs)

    with monkeypatch.context() as patch:
        patch.setattr(scunwarp.Unwarper, "unwarp", unwarp_until_last_photo)
        assert run_cli(*arguments).status == 130
    result = run_cli(*arguments)
    assert result.status == 0
    assert count_outputs(output) == 6
    assert [line for line in result.out.splitlines() if "->" in line] == [f"  in/IMG_2.JPG -> {label}"]
    assert "--estimates screens.jsonl --overwrite" in result.out


def test_terminal_shows_progress_and_a_hangup_stops_cleanly():
    for number in range(20, 220):
        Image.fromarray(make_noise((64, 64, 3))).save(f"in/IMG_{number}.png")
    primary_fd, terminal_fd = pty.openpty()
    with start_cli("upscale", "in", "-o", "out", "--scale", 2, stderr=terminal_fd, env={"TERM": "xterm"}) as process:
        terminal_output = bytearray()
        os.close(terminal_fd)  # if the process dies, reading then fails instead of blocking
        wait_until(lambda: terminal_output.extend(os.read(primary_fd, 4096)) or Path("out/IMG_2.png").exists(), process)
        process.send_signal(signal.SIGHUP if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN else signal.SIGTERM)
        result = wait_for_exit(process)
    os.close(primary_fd)
    assert result.status == 130
    assert b"/203" in terminal_output
    output_paths = [path for path in Path("out").iterdir() if path.is_file()]
    assert result.out == f"Wrote {len(output_paths)} images to out.\n"
    assert all(load(path).size for path in output_paths)
