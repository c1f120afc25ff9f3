"""Each command gives what the library gives, and rejects invalid options before it changes anything."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pypdfium2
import pytest
import typer
from PIL import Image, ImageDraw

import scunwarp
from scunwarp.cli import app
from scunwarp.images import load
from scunwarp.weights import networks, read_checkpoint, write_checkpoint
from tests.helpers.cli import run_cli
from tests.helpers.image_fixtures import build_16bit_png, make_color_blocks
from tests.helpers.workspace import create_gray_image, read_all_files, read_gray_levels, read_page_ratios

CORNERS = [[4, 3], [43, 5], [41, 29], [5, 27]]
CORNERS_OPTION = "--corners 41,29,4,3,5,27,43,5"


def list_command_paths(command, path=()):
    yield path
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from list_command_paths(subcommand, (*path, name))


@pytest.mark.parametrize("path", list(list_command_paths(typer.main.get_command(app))), ids=" ".join)
def test_help_shows_no_python_types(path):
    result = run_cli(*path, "--help")
    assert result.status == 0
    assert not re.findall(r"<\w[^<>]*>", result.out)


@pytest.mark.parametrize("command", ["unwarp", "upscale", "warp", "estimate", "web"])
def test_help_shows_examples(command):
    assert f"scunwarp {command} " in run_cli(command, "--help").out.split("Example")[1]


def test_help_does_not_import_torch():
    command = [sys.executable, "-Ximporttime", "-m", "scunwarp", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported_modules = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported_modules
    assert not imported_modules & {"torch", "cv2"}


def test_version_is_printed():
    assert run_cli("--version") == (0, f"scunwarp {scunwarp.__version__}\n", "")


@pytest.mark.parametrize(
    ("arguments", "method", "options"),
    [
        ("upscale --scale 1.5", "upscale", {"scale": 1.5}),
        ("upscale --size 60x50", "upscale", {"size": (60, 50)}),
        ("warp --matrix 2,0.1,0,0,2,0", "warp", {"matrix": [[2, 0.1, 0], [0, 2, 0]]}),
        ("warp --matrix -1,0,47,0,1,0,0,0,1 --size 48x32", "warp", {"matrix": [[-1, 0, 47], [0, 1, 0]]}),
        (
            f"unwarp {CORNERS_OPTION} --scale 0.2 --no-restore",
            "unwarp",
            {"screen": CORNERS, "scale": 0.2, "restore": False},
        ),
        (
            f"unwarp {CORNERS_OPTION} --size 60x40 --tone",
            "unwarp",
            {"screen": CORNERS, "size": (60, 40), "tone": True},
        ),
    ],
)
def test_command_matches_the_library(arguments, method, options):
    assert run_cli(*arguments.split(), "a.png", "-o", "new/b.png") == (0, "Wrote new/b.png.\n", "")
    expected = getattr(scunwarp.Unwarper(), method)(make_color_blocks(), **options)
    np.testing.assert_array_equal(load("new/b.png").to_array(), expected)
    assert list(Path("new").iterdir()) == [Path("new/b.png")]


@pytest.mark.parametrize(("degrees", "upright_size"), [(90, (40, 60)), (180, (60, 40)), (-90, (40, 60))])
def test_unwarp_rotates_clockwise_to_the_given_size(degrees, upright_size):
    run_cli("unwarp", "a.png", "-o", "b.png", *CORNERS_OPTION.split(), "--size", "60x40", "--rotate", degrees)
    upright = scunwarp.Unwarper().unwarp(make_color_blocks(), CORNERS, size=upright_size)
    np.testing.assert_array_equal(load("b.png").to_array(), np.rot90(upright, -degrees // 90))


@pytest.mark.parametrize("degrees", [0, 90])
def test_unwarp_gives_the_output_the_given_aspect(degrees):
    run_cli("unwarp", "a.png", "-o", "b.png", *CORNERS_OPTION.split(), "--aspect", "2:1", "--rotate", degrees)
    width, height = load("b.png").size
    assert width == pytest.approx(2 * height, abs=1)


@pytest.mark.parametrize("arguments", ["estimate", "unwarp -o b.png"])
def test_model_option_selects_the_finder_unless_finder_overrides_it(arguments):
    config, tensors = read_checkpoint("default", "finder")
    write_checkpoint("model/finder.safetensors", "finder", config, {name: t * np.nan for name, t in tensors.items()})
    for model in ("model", "model/finder.safetensors"):
        assert "NaN" in run_cli(*arguments.split(), "in/IMG_1.png", "--model", model).err
    assert run_cli(*arguments.split(), "in/IMG_1.png", "--model", "model", "--finder", "default").status == 0


@pytest.mark.skipif(not shutil.which("tesseract"), reason="needs Tesseract")
def test_unwarp_adds_a_text_layer_with_ocr():
    page = Image.new("RGB", (480, 160), "white")
    ImageDraw.Draw(page).text((30, 50), "Quarterly results", "black", font_size=48)
    page.save("slide.png")
    corners = "-0.5,-0.5,479.5,-0.5,479.5,159.5,-0.5,159.5"
    result = run_cli("unwarp", "slide.png", "-o", "b.pdf", "--corners", corners, "--size", "480x160", "--ocr", "eng")
    assert result == (0, "Wrote 1 page to b.pdf.\n", "")
    with pypdfium2.PdfDocument("b.pdf") as document:
        assert document[0].get_textpage().get_text_range().split() == ["Quarterly", "results"]


def test_directory_becomes_a_pdf_in_natural_order_with_the_weights_read_once(monkeypatch):
    roles = []
    monkeypatch.setattr(networks, "read_checkpoint", lambda *args: roles.append(args[1]) or read_checkpoint(*args))
    files_before = read_all_files()
    assert run_cli("upscale", "in", "-o", "talk.PDF", "--scale", 2) == (0, "Wrote 3 pages to talk.PDF.\n", "")
    assert read_page_ratios("talk.PDF") == [1, 1.5, 2]
    assert roles == ["sten"]
    assert read_all_files().keys() - files_before.keys() == {"talk.PDF"}


def test_unusual_file_names_are_accepted():
    names = ["-dash.png", "~lock.png", "slide 1 (copy) 漢字.PNG", os.fsdecode(b"caf\xe9.png"), "$(x); 'y' %d {z}.png"]
    for name in names:
        Path(name).write_bytes(Path("a.png").read_bytes())
    result = run_cli("upscale", "-o", "~out", "--scale", 1.5, "--format", "JPG", "--", *names)
    assert result.status == 0, result
    assert read_gray_levels("~out").keys() == {name[:-4] + ".jpg" for name in names}


def test_16_bit_values_and_every_frame_reach_the_output():
    Path("16bit.png").write_bytes(build_16bit_png(np.full((8, 8, 3), (1000, 30001, 65000))))
    create_gray_image("pages.tif", 10, 200)
    assert run_cli("upscale", "16bit.png", "pages.tif", "-o", "out", "--scale", 2).status == 0
    np.testing.assert_allclose(load("out/16bit.png").to_array()[8, 8], (1000, 30001, 65000), atol=1)
    assert read_gray_levels("out").items() >= {("pages.png", 10), ("pages.part2.png", 200)}


@pytest.mark.parametrize(
    "arguments",
    [
        "upscale --size 16400x16",
        "upscale --scale 350",
        "warp --matrix 350,0,0,0,1,0",
        f"unwarp {CORNERS_OPTION} --aspect 100:1 --scale 20",
    ],
)
def test_format_size_limit_is_checked_before_rendering(arguments, monkeypatch):
    monkeypatch.delattr(scunwarp.Unwarper, arguments.split()[0])
    result = run_cli(*arguments.split(), "a.png", "-o", "b.webp")
    assert result.status == 1
    assert re.search("16,?383", result.err)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("unwarp absent.jpg -o b.png", "absent.jpg"),
        ("unwarp bad.jpg -o b.png", "not an image"),
        ("unwarp bad.jpg -o b.pdf", "not an image"),
        ("unwarp a.png -o a.png --overwrite", "overwrite the input"),
        ("unwarp a.png -o bad.jpg", "--overwrite"),
        ("unwarp in -o old.pdf", "--overwrite"),
        ("unwarp in -o b.png", "directory or a .pdf"),
        ("unwarp a.png -o b.docx", ".png"),
        ("unwarp in -o out --format gif", ".png"),
        ("unwarp a.png -o b.png --format jpg", "--format"),
        ("unwarp a.png -o b.png --corners 0,0,5,5,9,9,0,9", "collinear"),
        ("unwarp a.png -o b.png --corners 800,600,900,600,900,700,800,700", "no part of the 48×32 image"),
        (f"unwarp a.png -o b.png {CORNERS_OPTION} --all", "mutually exclusive"),
        (f"unwarp a.png -o b.png {CORNERS_OPTION} --estimates bad.jpg", "mutually exclusive"),
        ("unwarp a.png -o b.png --size 9x9 --scale 2", "got --size 9x9 --scale 2"),
        ("unwarp a.png -o b.png --size 9x9 --aspect 4:3", "must agree"),
        ("unwarp a.png -o b.png --rotate 45", "multiple of 90"),
        ("unwarp a.png -o b.png --estimates absent.jsonl", "absent.jsonl"),
        ("unwarp in -o out --ocr eng", ".pdf"),
        ("unwarp in -o b.pdf --ocr zzz", "nstall"),
        ("upscale a.png -o b.png", "--scale"),
        ("upscale in -o out --scale 0", "above zero"),
        ("upscale in -o out --size 99999x99999", "limit"),
        ("upscale in -o out --size 16400x16 --format webp", "16400"),
        ("upscale a.png -o b.png --scale 9999", "limit"),
        ("upscale a.png -o a.png/b.png --scale 2", "a.png is not a directory"),
        ("upscale in -o old.pdf/ --scale 2", "old.pdf is not a directory"),
        ("upscale in -o out --scale 2 --model absent", "absent"),
        ("upscale in -o out --scale 2 --device abacus", "abacus"),
        ("upscale in -o out --scale 2 --workers 2", "--ray"),
        ("warp a.png -o b.png --matrix 1,2,3,2,4,6,0,0,1", "singular"),
        ("warp a.png -o b.png --matrix 1,0,500,0,1,0 --size 48x32", "outside the 48×32 output"),
        ("estimate in --model absent", "absent"),
        ("unwarp in -o out --finder absent", "absent"),
    ],
)
def test_invalid_input_prints_one_line_and_changes_nothing(arguments, cause):
    Path("bad.jpg").write_text("<html>")
    Path("old.pdf").write_text("user data")
    files_before = read_all_files()
    result = run_cli(*arguments.split())
    assert result.status == 1, result
    assert result.out == ""
    assert len(result.err.splitlines()) == 1, result.err
    assert cause in result.err
    assert read_all_files() == files_before


@pytest.mark.parametrize(
    ("arguments", "module", "extra"), [("web", "fastapi", "web"), ("unwarp in -o out --ray", "ray", "ray")]
)
def test_missing_extra_names_the_install_command(arguments, module, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    result = run_cli(*arguments.split())
    assert result.status == 1
    assert f'pip install "scunwarp[{extra}]"' in result.err
