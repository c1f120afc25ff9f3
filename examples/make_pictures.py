"""Render the example slide, a simulated photo of it, and the README's before-and-after picture.

usage: python -m examples.make_pictures
"""

import io
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from scunwarp import Homography, Unwarper
from scunwarp.geometry import get_image_corners
from tests.helpers.screen_photos import photograph_screen

EXAMPLES_DIRECTORY = Path(__file__).parent
SLIDE_SIZE, PHOTO_SIZE = (1280, 720), (960, 640)
NAVY, TEAL, GRAY = "#16324f", "#1b8a8f", "#5b6570"


def draw_text(draw, position, text, size, color, anchor="la"):
    draw.text(position, text, color, ImageFont.load_default(size), anchor)


def render_slide():
    image = Image.new("RGB", SLIDE_SIZE, "#fbfbf8")
    draw = ImageDraw.Draw(image)
    draw.rectangle((0, 0, 1280, 110), NAVY)
    draw_text(draw, (60, 55), "Where a web request spends its time", 48, "white", "lm")
    points = [
        "The handshake costs two round trips",
        "A warm cache answers 93% of lookups",
        "Slow queries make most of the tail",
        "Budget: p99 < 250 ms at 4,800 req/s",
    ]
    for row, point in enumerate(points):
        draw.ellipse((62, 168 + 52 * row, 74, 180 + 52 * row), TEAL)
        draw_text(draw, (92, 174 + 52 * row), point, 30, "#111", "lm")
    table = [
        ("Stage", "Median", "p99", "Share"),
        ("DNS lookup", "4.1 ms", "38 ms", "6%"),
        ("TLS handshake", "21.7 ms", "64 ms", "31%"),
        ("Database", "27.5 ms", "190 ms", "40%"),
        ("Rendering", "15.9 ms", "52 ms", "23%"),
    ]
    for row, cells in enumerate(table):
        y = 410 + 50 * row
        draw.line((60, y + 42, 660, y + 42), NAVY if row == 0 else "#c8ccd0", 2)
        for x, cell in zip((64, 400, 530, 650), cells, strict=True):
            draw_text(draw, (x, y + 4), cell, 26, "#111" if row else TEAL, "ra" if x > 64 else "la")
    for bar, value in enumerate((182, 164, 171, 128, 96, 69)):
        x, top = 760 + 78 * bar, 610 - 2.2 * value
        draw.rectangle((x, top, x + 52, 610), "#e07a1f" if bar == 5 else TEAL)
        draw_text(draw, (x + 26, top - 6), str(value), 24, "#111", "md")
        draw_text(draw, (x + 26, 620), f"v2.{bar}", 22, GRAY, "ma")
    draw_text(draw, (980, 140), "Median latency by release (ms)", 24, GRAY, "ma")
    return image


def simulate_photo(screen):
    """Return a JPEG of a monitor that shows `screen`: rendered at 4× resolution, blurred, downsampled and noised."""
    rng, (width, height) = np.random.default_rng(0), (4 * n for n in PHOTO_SIZE)
    rotation = cv2.Rodrigues(np.radians([-8.0, 27.0, 2.5]))[0]
    camera = np.array([[3600, 0, width / 2], [0, 3600, height / 2], [0, 0, 1]])
    screen_to_photo = Homography(camera @ np.column_stack([rotation[:, :2], rotation @ [-680, -440, 0] + [0, 0, 2150]]))
    background = Image.new("RGB", (width, height), "#8d8578")
    draw = ImageDraw.Draw(background)
    for box, color in (
        ((-900, 880, 4000, 2000), "#6b4a30"),
        ((570, 700, 710, 930), "#26282b"),
        ((430, 915, 850, 945), "#1d1f22"),
        ((-24, -24, 1304, 756), "#131416"),
    ):
        draw.polygon(
            screen_to_photo(get_image_corners(np.subtract(box[2:], box[:2])) + box[:2]).flatten().tolist(), color
        )
    scene = (np.array(background) * np.linspace(1.1, 0.6, width)[:, None]).astype(np.uint8)
    displayed = (18 + 0.86 * np.array(screen)).astype(np.uint8)
    cv2.warpPerspective(
        displayed, screen_to_photo.matrix, (width, height), scene, cv2.INTER_CUBIC, cv2.BORDER_TRANSPARENT
    )
    downsampled = cv2.resize(cv2.GaussianBlur(scene, (0, 0), 2.6), PHOTO_SIZE, interpolation=cv2.INTER_AREA)
    file = io.BytesIO()
    Image.fromarray((downsampled + rng.normal(0, 2, downsampled.shape)).clip(0, 255).astype(np.uint8)).save(
        file, "JPEG", quality=90
    )
    return file.getvalue()


def render_comparison(slide):
    """Return one detail of a simulated photo with moiré, from OpenCV and from scunwarp."""
    photo, corners, _ = photograph_screen(np.array(slide), 1.92, 0.7, cast=(1.2, 1.15, 1), falloff=0.7)
    matrix = Homography.from_corners(corners, SLIDE_SIZE).matrix
    bicubic = cv2.warpPerspective(photo, matrix, SLIDE_SIZE, flags=cv2.INTER_CUBIC)
    canvas = Image.new("RGB", (1360, 380), "white")
    draw = ImageDraw.Draw(canvas)
    for x, name, image in (
        (0, "A simulated photo, rectified by OpenCV", bicubic),
        (
            690,
            "The same photo through scunwarp, with tone=True",
            Unwarper().unwarp(photo, corners, size=SLIDE_SIZE, tone=True),
        ),
    ):
        canvas.paste(Image.fromarray(image).crop((30, 255, 700, 605)), (x, 30))
        draw_text(draw, (x, 4), name, 18, "#111")
    return canvas


if __name__ == "__main__":
    render_slide().save(EXAMPLES_DIRECTORY / "slide.png", optimize=True)
    (EXAMPLES_DIRECTORY / "photo.jpg").write_bytes(simulate_photo(render_slide()))
    render_comparison(render_slide()).save(EXAMPLES_DIRECTORY.parent / "docs" / "before-after.png", optimize=True)
