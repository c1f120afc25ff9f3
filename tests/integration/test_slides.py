"""`scunwarp slides` and `Unwarper.unwarp_burst`."""

import subprocess
from pathlib import Path

import cv2
import numpy as np
import pypdfium2
import pytest
import torch
from PIL import Image

from scunwarp import InputError, Unwarper
from scunwarp.batch.model_options import ModelOptions
from tests.helpers.cli import run_cli
from tests.helpers.example_images import compute_psnr
from tests.helpers.talks import BezelEstimator, BicubicUnwarper, Camera, identify_slide, render_slide, write_video

SLIDES = [render_slide(seed) for seed in range(3)]


@pytest.fixture(scope="module")
def video_bytes(tmp_path_factory):
    camera = Camera(noise=6)
    frames = (camera.capture(slide) for slide in SLIDES for _ in range(6))
    return write_video(tmp_path_factory.mktemp("video") / "talk.mkv", frames, crf=15).read_bytes()


@pytest.fixture
def talk_directory(tmp_path, monkeypatch, video_bytes):
    """A working directory with a complete and a truncated video, in which the command runs without networks."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(ModelOptions, "build_unwarper", lambda _: BicubicUnwarper(estimator=BezelEstimator()))
    Path("talk.mkv").write_bytes(video_bytes)
    Path("cut.mkv").write_bytes(video_bytes[: round(0.55 * len(video_bytes))])


def read_bookmarks(path):
    return [bookmark.get_title() for bookmark in pypdfium2.PdfDocument(path).get_toc()]


def test_slides_writes_a_searchable_pdf_with_the_bundled_networks(tmp_path):
    camera = Camera((1600, 900), shake=1, screen_fraction=0.8)
    frames = (camera.capture(SLIDES[index // 2], index / 2) for index in range(4))
    video = write_video(tmp_path / "talk.mp4", frames, frame_rate=1)
    result = run_cli("slides", video, "-o", tmp_path / "talk.pdf", "--ocr", "eng")
    assert result.status == 0, result.err
    assert read_bookmarks(tmp_path / "talk.pdf") == ["0:00", "0:02"]
    pages = subprocess.check_output(["pdftotext", tmp_path / "talk.pdf", "-"], text=True).split("\f")
    assert "small library quickly build" in pages[0]
    assert "number edge different window" in pages[1]


@pytest.mark.usefixtures("talk_directory")
def test_slides_writes_the_slides_of_a_truncated_video_and_fails():
    result = run_cli("slides", "cut.mkv", "-o", "talk.pdf")
    assert result.status == 1
    assert "cut.mkv is truncated" in result.err
    assert read_bookmarks("talk.pdf") == ["0:00", "0:03"]


@pytest.mark.usefixtures("talk_directory")
def test_slides_keeps_an_existing_pdf_unless_the_new_one_is_complete():
    Path("talk.pdf").write_bytes(b"earlier")
    assert "--overwrite" in run_cli("slides", "talk.mkv", "-o", "talk.pdf").err
    assert "talk-2.pdf" in run_cli("slides", "cut.mkv", "-o", "talk.pdf", "--overwrite").out
    assert Path("talk.pdf").read_bytes() == b"earlier"
    assert len(read_bookmarks("talk-2.pdf")) == 2


@pytest.mark.usefixtures("talk_directory")
def test_slides_combines_a_video_and_photos_in_a_directory():
    extra_slide = render_slide(7)
    Image.fromarray(Camera(seed=5).capture(extra_slide)).save("extra.png")
    Image.fromarray(Camera(seed=6).capture(None)).save("room.png")
    result = run_cli("slides", "talk.mkv", "extra.png", "room.png", "-o", "out")
    assert result.status == 0, result.err
    assert "No slide was found in room.png" in result.out
    images = [Image.open(path) for path in sorted(Path("out").glob("slide-*.png"))]
    assert [identify_slide(image, [*SLIDES, extra_slide]) for image in images] == [0, 1, 2, 3]
    assert "--overwrite" in run_cli("slides", "extra.png", "-o", "out").err
    assert "earlier run: slide-002.png" in run_cli("slides", "extra.png", "-o", "out", "--overwrite").out


@pytest.mark.usefixtures("talk_directory")
@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["-o", "talk.png"], "must be a .pdf or a directory"),
        (["-o", "out", "--ocr", "eng"], "--ocr requires a .pdf"),
        (["-o", "talk.pdf", "--ocr", "xyz"], "xyz"),
        (["missing.mp4", "-o", "talk.pdf"], "missing.mp4"),
    ],
)
def test_slides_rejects_invalid_arguments_before_any_work(arguments, expected_message, monkeypatch):
    monkeypatch.delattr(BezelEstimator, "estimate_all")
    result = run_cli("slides", "talk.mkv", *arguments)
    assert result.status == 1
    assert expected_message in result.err


@pytest.mark.parametrize("size", [(320, 180), (432, 243)])
def test_unwarp_burst_beats_every_single_frame_by_3_db(size):
    camera, interior = Camera(shake=1, noise=4, moire=20), np.s_[3:-3, 3:-3]
    frames, unwarper = [camera.capture(SLIDES[0], index) for index in range(8)], Unwarper(estimator=BezelEstimator())
    truth = (22 + 0.85 * cv2.resize(SLIDES[0], size, interpolation=cv2.INTER_AREA))[interior]
    best = max(compute_psnr(unwarper.unwarp(frame, size=size)[interior], truth) for frame in frames)
    assert compute_psnr(unwarper.unwarp_burst(frames, size=size)[interior], truth) > best + 3


def test_unwarp_burst_takes_a_batch_and_names_an_unrelated_image():
    camera = Camera(shake=1)
    frames = [camera.capture(SLIDES[0], 0), Camera(seed=3, noise=30).capture(None), camera.capture(SLIDES[0], 1)]
    batch = torch.from_numpy(np.stack(frames)).permute(0, 3, 1, 2) / 255
    with pytest.warns(UserWarning, match=r"indices \[1\]"):
        result = BicubicUnwarper(estimator=BezelEstimator()).unwarp_burst(batch, size=(320, 180))
    assert result.shape == (3, 180, 320)
    assert result.dtype == torch.float32


@pytest.mark.parametrize("images", [[], "photo.jpg", np.zeros((8, 8, 3), np.uint8)], ids=["empty", "path", "array"])
def test_unwarp_burst_rejects_anything_but_several_images(images):
    with pytest.raises(InputError, match="`images`"):
        Unwarper().unwarp_burst(images)
