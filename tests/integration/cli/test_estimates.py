"""`scunwarp estimate` and `unwarp --estimates`."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import scunwarp
from scunwarp.images import load
from tests.helpers.cli import run_cli
from tests.helpers.scenes import make_camera_matrix, render_clutter, render_page, render_scene
from tests.helpers.workspace import read_gray_levels

CORNERS = [[60, 50], [250, 40], [260, 190], [50, 200]]


@pytest.fixture(scope="module")
def scene():
    rng, size = np.random.default_rng(0), (320, 240)
    matrix = make_camera_matrix((400, 300), size, (8, 20, 3), 0.5, 400)
    return render_scene(render_page(rng, (400, 300)), render_clutter(rng, size), matrix)


@pytest.fixture
def estimate_line(scene):
    """Save the scene as photo.png, and return what `estimate` prints for it."""
    Image.fromarray(scene.photo).save("photo.png")
    return json.loads(run_cli("estimate", "photo.png").out)


def run_unwarp_with(line, *arguments):
    Path("screens.jsonl").write_text(json.dumps(line))
    return run_cli("unwarp", *arguments, "--estimates", "screens.jsonl", "--size", "160x120")


def test_estimate_prints_the_screen_in_a_form_that_warp_accepts(scene, estimate_line):
    assert estimate_line["file"] == "photo.png"
    assert estimate_line["kind"] == "screen"
    np.testing.assert_allclose(estimate_line["corners"], scene.corners, atol=2)
    Path("line.json").write_text(json.dumps(estimate_line))
    assert run_cli("warp", "photo.png", "-o", "b.png", "--matrix", "line.json", "--size", "40x30").status == 0


def test_estimate_continues_after_a_bad_file_and_keeps_stdout_json():
    Path("bad.jpg").write_bytes(b"\xff\xd8\xff")
    Path("notes.txt").write_text("not an image")
    result = run_cli("estimate", "bad.jpg", "notes.txt", "a.png")
    assert result.status == 1
    assert json.loads(result.out)["file"] == "a.png"
    assert "bad.jpg" in result.err
    assert "notes.txt" in result.err


def test_unedited_line_reproduces_the_search_without_running_it(scene, estimate_line, monkeypatch):
    expected = scunwarp.Unwarper().unwarp(scene.photo, size=(160, 120))
    monkeypatch.delattr(scunwarp.HomographyEstimator, "estimate_all")
    assert run_unwarp_with(estimate_line, "photo.png", "-o", "b.png").status == 0
    np.testing.assert_allclose(load("b.png").to_array(), expected, atol=1)


def test_edited_corners_override_the_stale_fields(scene, estimate_line):
    line = {**estimate_line, "corners": CORNERS[::-1], "confidence": 0.1, "kind": "flat", "lens": None}
    assert run_unwarp_with(line, "photo.png", "-o", "b.png") == (0, "Wrote b.png.\n", "")
    expected = scunwarp.Unwarper().unwarp(scene.photo, CORNERS, size=(160, 120))
    np.testing.assert_array_equal(load("b.png").to_array(), expected)


def test_photo_without_a_line_is_searched_and_only_an_edited_one_conflicts(scene):
    Image.fromarray(scene.photo).save("photo.png")
    run_cli("unwarp", "photo.png", "a.png", "-o", "out", "--size", "160x120")
    line = {"file": "photo.png", "corners": CORNERS, "others": [{"corners": CORNERS}]}
    result = run_unwarp_with(line, "photo.png", "a.png", "-o", "out")
    assert "Skipped 1 input" in result.out
    assert "out/photo.png exists and was made with different options" in result.err
    assert run_unwarp_with(line, "photo.png", "a.png", "-o", "all", "--all").status == 0
    assert read_gray_levels("all").keys() == {"photo.png", "photo.part2.png", "a.png"}


def test_line_for_a_photo_of_another_size_is_rejected(scene, estimate_line):
    Image.fromarray(scene.photo[:200]).save("photo.png")
    result = run_unwarp_with(estimate_line, "photo.png", "-o", "b.png")
    assert result.status == 1
    assert "320" in result.err
