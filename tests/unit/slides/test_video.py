"""Sampling, orientation and damage of video files."""

from fractions import Fraction
from unittest import mock

import numpy as np
import pytest

from scunwarp import MissingExtraError, VideoError
from scunwarp.slides.video import VideoReader, format_timestamp
from tests.helpers.talks import write_video


def make_gray_frames(levels):
    return [np.full((48, 64, 3), level, np.uint8) for level in levels]


def make_noise_frames(frame_count):
    return np.random.default_rng(0).integers(0, 255, (frame_count, 48, 64, 3), np.uint8)


def read_samples(path):
    return list(VideoReader(path).read_samples())


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".ts"])
def test_read_samples_yields_the_frame_on_display_twice_a_second(tmp_path, suffix):
    samples = read_samples(write_video(tmp_path / f"a{suffix}", make_gray_frames(range(0, 240, 3)), 10, crf=5))
    assert [seconds for seconds, _ in samples][:16] == pytest.approx(np.arange(16) / 2)
    assert [pixels.mean() for _, pixels in samples][:16] == pytest.approx(np.arange(16) * 15, abs=2)


def test_read_samples_repeats_frames_that_a_variable_frame_rate_holds(tmp_path):
    times = [0, 1, 2, 3, 300, 301, 302, 600, 601, 602, 900]
    levels = [0, 10, 20, 60, 70, 80, 120, 130, 140, 180, 240]
    samples = read_samples(write_video(tmp_path / "a.mp4", make_gray_frames(levels), 30, times=times, crf=5))
    for level in (60, 120, 180):
        assert 2 <= sum(abs(pixels.mean() - level) < 3 for _, pixels in samples) <= 4


@pytest.mark.parametrize("rotation", [90, 180, -90])
def test_read_samples_applies_the_rotation_tag(tmp_path, rotation):
    upright = np.zeros((48, 64, 3), np.uint8)
    upright[:16, :16] = 255
    path = write_video(tmp_path / "a.mov", [np.rot90(upright, -rotation // 90)] * 2, rotation=rotation)
    assert np.abs(read_samples(path)[0][1].astype(int) - upright).mean() < 3


@pytest.mark.parametrize(
    ("pixel_aspect", "rotation", "expected_shape"),
    [(Fraction(3, 2), 0, (48, 96)), (Fraction(3, 4), 0, (64, 64)), (Fraction(3, 2), 90, (96, 48))],
)
def test_read_samples_stretches_non_square_pixels(tmp_path, pixel_aspect, rotation, expected_shape):
    path = write_video(tmp_path / "a.mp4", make_gray_frames([9, 9]), pixel_aspect=pixel_aspect, rotation=rotation)
    assert read_samples(path)[0][1].shape[:2] == expected_shape


@pytest.mark.parametrize(("suffix", "options"), [(".mp4", {"movflags": "faststart"}), (".mkv", {}), (".avi", {})])
def test_read_samples_raises_after_the_frames_of_a_truncated_file(tmp_path, suffix, options):
    path = write_video(tmp_path / f"a{suffix}", make_noise_frames(100), 10, options=options)
    complete_count, samples = len(read_samples(path)), []
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(VideoError, match=r"truncated: it ends at 0:0[45] of 0:10"):
        for sample in VideoReader(path).read_samples():
            samples.append(sample)
    assert 0.35 * complete_count < len(samples) < 0.6 * complete_count


def test_video_reader_rejects_a_file_without_its_index(tmp_path):
    path = write_video(tmp_path / "a.mp4", make_noise_frames(10))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(VideoError, match="truncated before its index"):
        VideoReader(path)


def test_video_reader_opens_a_relative_name_with_a_colon(tmp_path, monkeypatch):
    path = write_video(tmp_path / "talk:1.mp4", make_gray_frames([9, 9]))
    monkeypatch.chdir(tmp_path)
    assert VideoReader(path.relative_to(tmp_path)).duration_seconds == pytest.approx(1)


def test_video_reader_opens_a_file_whose_tags_are_not_utf8(tmp_path):
    path = write_video(tmp_path / "a.avi", make_gray_frames([9, 9]))
    path.write_bytes(path.read_bytes().replace(b"Lavf", "Café".encode("latin-1")))
    assert len(read_samples(path)) >= 2


def test_video_reader_names_the_missing_extra(tmp_path):
    with (
        mock.patch("scunwarp._runtime.extras.find_spec", return_value=None),
        pytest.raises(MissingExtraError, match=r"scunwarp\[video\]"),
    ):
        VideoReader(tmp_path / "a.mp4")


@pytest.mark.parametrize(("seconds", "expected"), [(0, "0:00"), (65.9, "1:05"), (3725, "1:02:05")])
def test_format_timestamp(seconds, expected):
    assert format_timestamp(seconds) == expected
