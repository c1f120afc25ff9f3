"""Screen content that restoration or tone correction could mistake for a fault, and measures of what remains of it."""

import cv2
import numpy as np
from matplotlib.cbook import get_sample_data
from PIL import Image, ImageDraw, ImageFont

from tests.helpers.screen_photos import photograph_screen

SIZE = WIDTH, HEIGHT = 384, 256
STRONG_MOIRE = {"zoom": 1.95, "blur": 0.6}
ROOM_LIGHT = {"cast": (1, 0.9, 0.72), "falloff": 0.6}
PORTRAIT = np.array(Image.open(get_sample_data("grace_hopper.jpg", asfileobj=False)))
DARK_THEME = (30, 30, 34), "#e0e0e0"
COLOR_SCHEMES = [
    ((20, 40, 130), "white"),
    ((250, 220, 60), "black"),
    ((30, 110, 60), "white"),
    ((150, 30, 40), "white"),
]


def render_slide(draw_feature=None, background="white", foreground="black"):
    image = Image.new("RGB", SIZE, background)
    draw = ImageDraw.Draw(image)
    if draw_feature:
        draw_feature(draw)
    draw.text((16, 8), "Harbour traffic", foreground, ImageFont.load_default(28))
    for row in range(6):
        draw.text(
            (16, 60 + 32 * row), f"Pier {row + 1}: {37 * row + 14} ferries", foreground, ImageFont.load_default(16)
        )
    return np.array(image)


def _draw_table_stripes(draw):
    for top in range(54, HEIGHT, 64):
        draw.rectangle((10, top, WIDTH - 10, top + 31), "#eeeeee")


def _draw_hatching(draw):
    for offset in range(-140, 140, 8):
        start, end = max(0, -offset), min(140, 140 - offset)
        draw.line((220 + offset + start, 80 + start, 220 + offset + end, 80 + end), "#606060")


def _draw_graph_paper(draw):
    for position in range(0, WIDTH, 16):
        draw.line((position, 0, position, HEIGHT), "#b8d0e8")
        draw.line((0, position, WIDTH, position), "#b8d0e8")


def _draw_highlights(draw):
    draw.rectangle((12, 90, 160, 113), "#fff8c0")
    draw.rectangle((12, 186, 160, 209), "#dcf0ff")


def _draw_thin_rules(draw):
    for y in range(52, HEIGHT, 32):
        draw.line((10, y, WIDTH - 10, y), "#cccccc")


def _draw_faint_text(draw):
    for row in range(6):
        draw.text((200, 60 + 32 * row), "delayed until 17:45", "#d0d0d0", ImageFont.load_default(16))


FEATURES = {
    "table stripes": _draw_table_stripes,
    "hatching": _draw_hatching,
    "graph paper": _draw_graph_paper,
    "pale highlights": _draw_highlights,
    "thin rules": _draw_thin_rules,
    "faint text": _draw_faint_text,
}


def unwarp_photograph(unwarper, screen, camera=None, **options):
    """Return the float output of `unwarp` for a photo of `screen`, and the screen under the photo's lighting."""
    photo, corners, target = photograph_screen(screen, **({"zoom": 1.5, "blur": 0.7} | (camera or {})))
    return unwarper.unwarp(photo, corners, size=screen.shape[1::-1], **options).astype(float), target.astype(float)


def measure_feature_contrast(unwarper, name, camera=None, **options):
    """Return the fraction of a feature's contrast that is in the output, from photos with and without the feature."""
    screens = render_slide(FEATURES[name]), render_slide()
    outputs, targets = zip(*(unwarp_photograph(unwarper, screen, camera, **options) for screen in screens), strict=True)
    expected = np.subtract(*(screens if options.get("tone") else targets), dtype=float)
    return _compute_gain(np.subtract(*outputs), expected)


def measure_texture_contrast(unwarper, camera=None, **options):
    """Return the fraction of the fine detail of a photograph on a slide that is in the output."""
    screen = render_slide()
    screen[50:240, 190:370] = cv2.resize(PORTRAIT, None, None, 0.6, 0.6, cv2.INTER_AREA)[70:260, 60:240]
    output, target = unwarp_photograph(unwarper, screen, camera, **options)
    lumas = (image[54:236, 194:366].mean(2) for image in (output, screen if options.get("tone") else target))
    return _compute_gain(*(luma - cv2.GaussianBlur(luma, (0, 0), 2) for luma in lumas))


def measure_background_color(unwarper, background, foreground):
    """Return the median colour of a slide after tone correction, under falloff and a mild cast."""
    lighting = {"cast": (1, 0.96, 0.9), "falloff": 0.6}
    return np.median(
        unwarp_photograph(unwarper, render_slide(None, background, foreground), lighting, tone=True)[0], (0, 1)
    )


def measure_photograph_brightness(unwarper):
    """Return the mean level and the clipped fraction of a screen that shows only a photograph, and the true ones."""
    screen = cv2.resize(PORTRAIT[:342], SIZE, interpolation=cv2.INTER_AREA)
    output = unwarp_photograph(unwarper, screen, {"cast": (1.6, 1.6, 1.6)}, tone=True)[0]
    return [(image.mean(), (image.min(2) >= 250).mean()) for image in (output, screen)]


def compute_hue(color):
    """Return the hue of an RGB colour in degrees."""
    return float(cv2.cvtColor(np.float32([[color]]) / 255, cv2.COLOR_RGB2HSV)[0, 0, 0])


def _compute_gain(actual, expected):
    return float((actual * expected).sum() / (expected**2).sum())
