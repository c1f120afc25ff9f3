"""Which slides `extract_slides` finds, with test doubles in place of the networks."""

import gc
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from PIL import Image

from scunwarp import ImageError, VideoError, extract_slides
from scunwarp.slides.frames import Frame
from tests.helpers.talks import BezelEstimator, BicubicUnwarper, Camera, identify_slide, render_slide, write_video

A, B, C = (render_slide(seed) for seed in range(3))


def extract_test_slides(source, estimator=None, **options):
    return list(extract_slides(source, unwarper=BicubicUnwarper(estimator=estimator or BezelEstimator()), **options))


def identify_all(slides, expected):
    return [identify_slide(slide.image, expected) for slide in slides]


def film_slides(camera, slides, frame_count=3, speaker_speed=None):
    """Yield `frame_count` frames of each slide, at two frames per second."""
    for index in range(len(slides) * frame_count):
        speaker_x = speaker_speed and 0.3 + speaker_speed * index
        yield camera.capture(slides[index // frame_count], index / 2, speaker_x=speaker_x)


@pytest.mark.parametrize("shake", [0, 1.5], ids=["tripod", "handheld"])
def test_extract_slides_yields_each_slide_once_in_its_last_state(tmp_path, shake):
    three, eight, dark = render_slide(3, number="432"), render_slide(3, number="482"), render_slide(4, dark=True)
    blank = np.full_like(A, 250)
    talk = [None, A, render_slide(1, bullet_count=1), B, three, eight, A, blank, dark, None, C]
    path = write_video(tmp_path / "talk.mp4", film_slides(Camera(shake=shake), talk))
    fractions = []
    slides = extract_test_slides(path, progress=fractions.append)
    assert identify_all(slides, [A, B, three, eight, dark, C]) == [0, 1, 2, 3, 4, 5]
    assert [slide.start_seconds for slide in slides] == [1.5, 3, 6, 7.5, 12, 15]
    assert len({slide.image.size for slide in slides}) == 1
    assert {slide.sources for slide in slides} == {(path,)}
    assert fractions == sorted(fractions)
    assert fractions[-1] == 1


def test_extract_slides_removes_a_passing_speaker(tmp_path):
    frames = film_slides(Camera(shake=1), [A, B], 6, speaker_speed=0.04)
    slides = extract_test_slides(write_video(tmp_path / "talk.mp4", frames))
    assert identify_all(slides, [A, B]) == [0, 1]
    for slide in slides:
        assert (np.asarray(slide.image.convert("L"))[500:-10, 10:-10] < 180).mean() < 0.002


@pytest.mark.parametrize("shake", [0, 1.5], ids=["tripod", "handheld"])
def test_extract_slides_keeps_a_brief_digit_change_that_a_speaker_crosses(tmp_path, shake):
    camera, (three, eight) = Camera(shake=shake), (render_slide(3, number=number) for number in ("432", "482"))
    steps = [(three, None)] * 4 + [(eight, 0.55), (eight, 0.38), (eight, 0.2)] + [(A, None)] * 3
    frames = [camera.capture(slide, index / 2, speaker_x=x) for index, (slide, x) in enumerate(steps)]
    slides = extract_test_slides(write_video(tmp_path / "talk.mp4", frames + frames[-1:] * 2))
    assert identify_all(slides, [three, eight, A]) == [0, 1, 2]
    assert [slide.start_seconds for slide in slides] == [0, 2, 3.5]


@pytest.mark.parametrize(("bullet_count", "expected_count"), [(1, 1), (2, 2)], ids=["build-up", "border only"])
def test_extract_slides_ignores_the_border_only_in_a_build_up(bullet_count, expected_count):
    first, last = render_slide(1, bullet_count=bullet_count), render_slide(1, bullet_count=2)
    first[400:460, 8:14] = 30
    slides = extract_test_slides([first, last])
    assert len(slides) == expected_count
    assert np.array_equal(slides[-1].image, last)


def test_extract_slides_keeps_screen_recordings_as_they_are(tmp_path):
    talk = [render_slide(0, number=number, font_size=20) for number in ("1", "10", "16", "18")]
    slides = extract_test_slides(write_video(tmp_path / "talk.mp4", [slide for slide in talk for _ in range(3)]))
    assert identify_all(slides, talk) == [0, 1, 2, 3]
    assert slides[0].image.size == (1280, 720)


def test_extract_slides_ignores_fades_and_a_webcam_overlay(tmp_path):
    small_a, small_b = (cv2.resize(slide, (640, 360), interpolation=cv2.INTER_AREA) for slide in (A, B))
    frames = [small_a.copy() for _ in range(10)] + [cv2.addWeighted(small_a, 0.5, small_b, 0.5, 0)]
    frames += [small_b.copy() for _ in range(10)]
    for index, frame in enumerate(frames):
        frame[260:350, 520:630] = 60
        cv2.circle(frame, (575 + 7 * (min(index, 17) % 4), 300), 20, (200, 150, 120), -1)
    slides = extract_test_slides(write_video(tmp_path / "talk.mp4", frames))
    assert [slide.start_seconds for slide in slides] == [0, 5]


def test_extract_slides_memory_does_not_grow_with_the_video(tmp_path):
    frame_counts = []

    def count_frames(_):
        frame_counts.append(sum(type(item) is Frame for item in gc.get_objects()) if len(frame_counts) == 78 else 0)

    path = write_video(tmp_path / "talk.mp4", film_slides(Camera((384, 216)), [A, B], 40))
    assert len(extract_test_slides(path, progress=count_frames)) == 2
    assert 0 < frame_counts[78] < 30


def test_extract_slides_raises_after_the_slides_of_a_truncated_video(tmp_path):
    path = write_video(tmp_path / "talk.mkv", film_slides(Camera(noise=6), [A, B, C], 8), crf=15)
    path.write_bytes(path.read_bytes()[: round(0.55 * path.stat().st_size)])
    slides = []
    with pytest.raises(VideoError, match="truncated"):
        for slide in extract_slides(path, unwarper=BicubicUnwarper(estimator=BezelEstimator())):
            slides.append(slide)
    assert identify_all(slides, [A, B, C]) == [0, 1]


def test_extract_slides_merges_photos_from_different_viewpoints():
    talk = [A, A, render_slide(1, bullet_count=2), B, None, A]
    photos = [Camera(seed=index, screen_fraction=0.6 + 0.03 * index).capture(slide) for index, slide in enumerate(talk)]
    slides = extract_test_slides(iter(photos))
    assert identify_all(slides, [A, B]) == [0, 1]
    assert [slide.sources for slide in slides] == [(0, 1, 5), (2, 3)]
    assert [slide.start_seconds for slide in slides] == [None, None]


def test_extract_slides_corrects_an_outline_from_other_frames_of_the_camera_position():
    class FirstCallWrongEstimator(BezelEstimator):
        def estimate_all(self, picture):
            (estimate,) = super().estimate_all(picture)
            corners = estimate.corners + np.array([[0, 40], [0, 40], [0, 0], [0, 0]]) * (self.call_count == 1)
            return [replace(estimate, corners=corners)]

    talk, estimator = [render_slide(seed) for seed in range(7)], FirstCallWrongEstimator()
    slides = extract_test_slides(list(film_slides(Camera(), talk, 1)), estimator)
    assert identify_all(slides, talk) == list(range(7))
    assert estimator.call_count == 5


@pytest.mark.parametrize(
    "convert",
    [Image.fromarray, lambda rgb: rgb[..., 2] * np.uint16(257), lambda rgb: torch.tensor(rgb).permute(2, 0, 1) / 255],
    ids=["pillow", "gray-uint16", "tensor"],
)
def test_extract_slides_returns_the_type_of_its_images(convert):
    photos = [convert(frame) for frame in film_slides(Camera(), [A], 2)]
    (slide,) = extract_test_slides(photos)
    assert type(slide.image) is type(photos[0])
    assert getattr(slide.image, "dtype", None) == getattr(photos[0], "dtype", None)


def test_extract_slides_continues_past_a_damaged_photo(tmp_path):
    (tmp_path / "1.jpg").write_bytes(b"not a JPEG")
    Image.fromarray(Camera().capture(A)).save(tmp_path / "2.jpg")
    slides = extract_slides(tmp_path, unwarper=BicubicUnwarper(estimator=BezelEstimator()))
    assert next(slides).sources == (tmp_path / "2.jpg",)
    with pytest.raises(ImageError, match=r"1\.jpg"):
        next(slides)


@pytest.mark.parametrize("contrast", [14, 20, 28])
def test_extract_slides_does_not_take_replaced_faint_text_for_a_build_up(contrast):
    camera = Camera(noise=1)
    slides = [200 + contrast * (render_slide(seed, bullet_count=6) / 255 - 1) for seed in (5, 6)]
    assert len(extract_test_slides([camera.capture(slide.round().astype(np.uint8)) for slide in slides])) == 2
