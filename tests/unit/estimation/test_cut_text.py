"""Sides that run through text are moved outward."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from scunwarp import HomographyEstimator
from scunwarp.estimation.edges.cut_text import extend_over_cut_text
from scunwarp.estimation.polish import Outline
from scunwarp.geometry import Homography, get_image_corners
from tests.helpers.scenes import apply_camera_degradation, make_camera_matrix, render_clutter, render_scene

SCREEN_SIZE, PHOTO_SIZE = (800, 480), (720, 540)


def make_editor_scene(background, foreground, angles=(6, -14, 2), **options):
    """Return a photo of an editor whose text touches both sides, and the screen's corners."""
    editor = Image.new("RGB", SCREEN_SIZE, background)
    draw, font = ImageDraw.Draw(editor), ImageFont.load_default(20)
    for row in range(20):
        draw.text((1, 24 * row), f"{row + 1:02} def parse_header(path, encoding): return payload", foreground, font)
        draw.text((SCREEN_SIZE[0] - 1, 24 * row), f"# {7 * row}", foreground, font, anchor="ra")
    rng, matrix = np.random.default_rng(0), make_camera_matrix(SCREEN_SIZE, PHOTO_SIZE, angles, 0.7, 800)
    scene = render_scene(np.array(editor), render_clutter(rng, PHOTO_SIZE), matrix, **options)
    return apply_camera_degradation(scene.photo, rng, noise=2), scene.corners


def compute_cropped_pixels(corners, true_corners):
    """Return the most screen pixels that any side of `corners` cuts off."""
    points = Homography.from_corners(true_corners, SCREEN_SIZE)(corners)
    return ((points - get_image_corners(SCREEN_SIZE)) * [[1, 1], [-1, 1], [-1, -1], [1, -1]]).max()


@pytest.mark.parametrize(("background", "foreground"), [("#181818", "#dddddd"), ("white", "black")])
def test_extend_over_cut_text_recovers_the_first_column(background, foreground):
    photo, corners = make_editor_scene(background, foreground)
    cropped = corners + np.array([[8, 0], [0, 0], [0, 0], [8, 0]])
    outline = extend_over_cut_text(photo, Outline(cropped, None, np.ones(4)))
    assert compute_cropped_pixels(outline.corners, corners) < 3
    assert np.abs(outline.corners - corners).max() < 5


@pytest.mark.parametrize(("text", "is_kept"), [("and that is how the tide table is read", True), ("BRAND", False)])
def test_extend_over_cut_text_keeps_a_subtitle_but_not_a_brand_name(text, is_kept):
    video = Image.new("RGB", SCREEN_SIZE)
    video.paste("#b0c0d0", (0, 0, 800, 400))
    ImageDraw.Draw(video).text((400, 430), text, "white", ImageFont.load_default(24), anchor="mt")
    matrix = make_camera_matrix(SCREEN_SIZE, PHOTO_SIZE, (6, -14, 2), 0.7, 800)
    photo = render_scene(np.array(video), np.full((540, 720, 3), 130, np.uint8), matrix, shade=22).photo
    outline = extend_over_cut_text(photo, Outline(Homography(matrix)(get_image_corners((800, 400))), None, np.ones(4)))
    bottom = Homography(matrix).inverse(outline.corners[2:])[:, 1].mean()
    assert 452 < bottom < 485 if is_kept else bottom < 401


@pytest.mark.parametrize("bezel", [4, 20])
def test_extend_over_cut_text_keeps_a_true_outline(bezel):
    photo, corners = make_editor_scene("white", "black", bezel=bezel)
    outline = Outline(corners, None, np.ones(4))
    assert extend_over_cut_text(photo, outline) is outline


@pytest.mark.parametrize("angles", [(6, -14, 2), (-9, 18, -3)])
def test_estimate_keeps_the_line_numbers_of_a_dark_editor(angles):
    photo, corners = make_editor_scene("#141414", "#dddddd", angles, shade=24)
    estimate = HomographyEstimator(device="cpu").estimate(photo)
    assert estimate.kind == "screen"
    assert compute_cropped_pixels(estimate.corners, corners) < 5


def test_extend_over_cut_text_does_not_take_a_dark_room_for_a_subtitle():
    room = np.full((540, 720, 3), 10, np.uint8)
    room[:, 250:470][:, np.arange(220) % 10 < 4] = 200  # bars that continue downwards
    matrix = make_camera_matrix(SCREEN_SIZE, PHOTO_SIZE, (0, 0, 0), 0.6, 800)
    room[470:] = 10 + 190 * (np.arange(720) // 40 % 2)[:, None]
    scene = render_scene(np.full((480, 800, 3), 240, np.uint8), room, matrix)
    outline = Outline(scene.corners, None, np.ones(4))
    assert extend_over_cut_text(scene.photo, outline) is outline


@pytest.mark.parametrize(("columns", "top"), [((230, 390, 550), 436), ((20, 60, 100, 680, 720, 760), 20)], ids=str)
def test_extend_over_cut_text_keeps_the_icons_of_a_black_bar(columns, top):
    screen = Image.new("RGB", SCREEN_SIZE)
    screen.paste("#b0c0d0", (0, 50, 800, 420))
    for left in columns:
        ImageDraw.Draw(screen).ellipse((left, top, left + 18, top + 18), outline="white", width=3)
    matrix = Homography(make_camera_matrix(SCREEN_SIZE, PHOTO_SIZE, (6, -14, 2), 0.7, 800))
    photo = render_scene(np.array(screen), np.full((540, 720, 3), 130, np.uint8), matrix.matrix, shade=22).photo
    corners = matrix(get_image_corners((800, 370)) + np.array([0, 50]))
    rows = matrix.inverse(extend_over_cut_text(photo, Outline(corners, None, np.ones(4))).corners)[:, 1]
    assert -5 < rows[:2].min() <= rows[:2].max() < min(top, 51)
    assert max(top + 18, 419) < rows[2:].min() <= rows[2:].max() < 485
