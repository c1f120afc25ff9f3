"""Registration and fusion, against frames rendered without noise."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scunwarp.fusion.filters import to_luma
from scunwarp.fusion.merging import fuse_pictures
from scunwarp.fusion.registration import Template
from scunwarp.geometry import Box, Homography
from scunwarp.images import load
from tests.helpers.example_images import SLIDE as EXAMPLE_SLIDE
from tests.helpers.example_images import compute_psnr
from tests.helpers.talks import Camera, render_slide

SLIDE = render_slide(0, bullet_count=6)


def fuse_frames(frame_options, slides=None, **camera_options):
    """Return the PSNR of the fusion, the best PSNR of a frame against its own clean version, and the result."""
    camera, clean_camera = Camera(shake=1, **camera_options), Camera(shake=1, noise=0)
    frames, corners, scores = [], [], []
    for index, options in reversed(list(enumerate(frame_options))):
        frames.insert(0, camera.capture(slides[index] if slides else SLIDE, index, **options))
        corners.insert(0, camera.corners)
        clean, box = clean_camera.capture(SLIDE, index), Box.from_points(camera.corners).expand(-25)
        scores.append(compute_psnr(frames[0][box.slices], clean[box.slices]))
    motions = [Homography.from_point_pairs(corners[0], points + 1.5) for points in corners]
    result = fuse_pictures([load(frame) for frame in frames], motions, corners[0])
    return compute_psnr(result.picture.to_array()[box.slices], clean[box.slices]), max(scores), result


@settings(max_examples=8)
@given(st.floats(0.1, 20), st.floats(-3, 3), st.floats(0.7, 1.05), st.sampled_from([0, 6]))
def test_template_aligns_to_a_tenth_of_a_pixel(seconds, offset, exposure, bullet_count):
    camera, slide = Camera(shake=1.5), render_slide(0, bullet_count=bullet_count)
    template, first_corners = Template(to_luma(camera.capture(slide))), camera.corners
    image = to_luma(camera.capture(slide, seconds, exposure=exposure))
    alignment = template.align(image, Homography.from_point_pairs(first_corners, camera.corners + offset))
    assert np.abs(alignment.homography(first_corners) - camera.corners).max() < 0.1


def test_template_follows_a_rolling_shutter():
    luma = to_luma(Camera(noise=0).capture(SLIDE))
    x, y = np.meshgrid(np.arange(640, dtype=np.float32), np.arange(360, dtype=np.float32))
    sheared = cv2.remap(luma, x + 1.5 * np.sin(y / 70), y, cv2.INTER_CUBIC)
    template, identity = Template(luma), Homography(np.eye(3))
    rigid, flexible = (
        compute_psnr(
            template.align(sheared, identity, with_flow=with_flow).warp(sheared, (640, 360))[:, 9:-9], luma[:, 9:-9]
        )
        for with_flow in (False, True)
    )
    assert flexible > rigid + 4


@pytest.mark.parametrize("camera_options", [{"noise": 8}, {"noise": 2, "moire": 20}], ids=["noise", "moire"])
def test_fuse_pictures_beats_the_best_of_eight_frames(camera_options):
    fused, best, _ = fuse_frames([{}] * 8, **camera_options)
    assert fused > best + 5


def test_fuse_pictures_is_not_worse_than_one_sharp_frame_among_blurred_ones():
    fused, best, _ = fuse_frames([{}] + [{"blur": 1.5}] * 7, noise=2)
    assert fused >= best


@pytest.mark.parametrize(
    "positions", [np.linspace(0.3, 0.7, 8), [0.4] * 5 + [0.7] * 3, [0.35, 0.65]], ids=["walking", "standing", "two"]
)
def test_fuse_pictures_removes_a_speaker(positions):
    fused, best, _ = fuse_frames([{"speaker_x": x} for x in positions], noise=2)
    assert best < 20
    assert fused > 36


def test_fuse_pictures_does_not_prefer_a_plain_speaker_to_a_detailed_chart():
    camera, clean = Camera(noise=2), Camera(noise=0).capture(EXAMPLE_SLIDE)
    pictures = [load(camera.capture(EXAMPLE_SLIDE, speaker_x=x)) for x in np.linspace(0.5, 0.85, 6)]
    fused = fuse_pictures(pictures, [Homography(np.eye(3))] * 6, camera.corners).picture.to_array()
    box = Box.from_points(camera.corners).expand(-25)
    assert compute_psnr(fused[box.slices], clean[box.slices]) > 36


def test_fuse_pictures_leaves_no_ghost_of_another_slide():
    fused, best, _ = fuse_frames([{}] * 5, [SLIDE, render_slide(9), SLIDE, SLIDE, SLIDE], noise=4)
    assert fused > best + 1


def test_fuse_pictures_returns_identical_frames_unchanged():
    camera = Camera()
    picture = load(camera.capture(SLIDE))
    result = fuse_pictures([picture] * 3, [Homography(np.eye(3))] * 3, camera.corners)
    assert np.array_equal(result.picture.to_array(), picture.to_array())
