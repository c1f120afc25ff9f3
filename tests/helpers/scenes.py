"""Simulated screens and photos of them, with exact geometry."""

from __future__ import annotations

import io
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from scunwarp.geometry import Lens, get_image_corners

UInt8Array = NDArray[np.uint8]
Float64Array = NDArray[np.float64]
Size = tuple[int, int]

WORDS = (
    "the of and window file settings picture straight line measure with from this that number table report small "
    "between different public library edge light kind build help 2048 (draft) Monday Open Save View quickly example"
)


@dataclass(frozen=True)
class Scene:
    photo: UInt8Array
    corners: Float64Array


def render_page(
    rng: np.random.Generator, size: Size = (640, 400), *, dark: bool = False, panels: bool = True
) -> UInt8Array:
    """Render a screenshot: lines of text, with a toolbar, a sidebar and buttons unless `panels` is off."""
    background, panel_level, foreground = (14, 52, 225) if dark else (250, 205, 25)
    image = Image.new("RGB", size, (background,) * 3)
    draw, font_size = ImageDraw.Draw(image), int(rng.integers(12, 18))
    left, top = (size[0] // 6, int(rng.integers(12, 24))) if panels else (0, 0)
    if panels:
        draw.rectangle((0, 0, left, size[1]), (panel_level,) * 3)
        draw.rectangle((0, 0, size[0], top), (60, 100, 170))
        for y in range(top + 16, size[1] - 30, 44):
            draw.rectangle((12, y, left - 12, y + 24), (background,) * 3, (128,) * 3)
    font = ImageFont.load_default(font_size)
    for y in range(top + 12, size[1] - 24, round(1.5 * font_size)):
        words = rng.choice(WORDS.split(), int(rng.uniform(0.5, 1) * size[0] / font_size / 3))
        draw.text((left + 14, y), " ".join(words), (foreground,) * 3, font)
    return np.array(image)


def render_clutter(rng: np.random.Generator, size: Size) -> UInt8Array:
    """Render a substitute for a natural photo: overlapping discs of all sizes under uneven illumination."""
    image = np.full((size[1], size[0], 3), 110, np.uint8)
    for radius in np.geomspace(max(size) / 4, 2, 300):
        center = (int(rng.integers(size[0])), int(rng.integers(size[1])))
        cv2.circle(image, center, int(radius), rng.integers(40, 220, 3).tolist(), -1, cv2.LINE_AA)
    light = cv2.resize(rng.uniform(0.6, 1.1, (6, 8)), size, interpolation=cv2.INTER_CUBIC)
    return np.clip(image * light[..., None], 0, 255).astype(np.uint8)


def make_camera_matrix(
    screen: Size, photo: Size, angles: tuple[float, float, float], zoom: float, focal: float
) -> Float64Array:
    """Return the screen-to-photo matrix of a camera aimed at the screen. `angles` is pitch, yaw and roll in degrees."""
    rotation = cv2.Rodrigues(np.radians(angles))[0]
    centering = np.array([[1, 0, (1 - screen[0]) / 2], [0, 1, (1 - screen[1]) / 2], [0, 0, 1]])
    camera = np.array([[focal, 0, (photo[0] - 1) / 2], [0, focal, (photo[1] - 1) / 2], [0, 0, 1]])
    return np.asarray(camera @ np.column_stack([rotation[:, :2], [0, 0, focal / zoom]]) @ centering)


def project_points(matrix: Float64Array, points: Float64Array) -> Float64Array:
    return np.asarray(cv2.perspectiveTransform(np.asarray(points, float)[None], matrix)[0], float)


def render_view(
    image: UInt8Array, matrix: Float64Array, size: Size, lens: Lens | None = None, over: int = 3
) -> UInt8Array:
    """Warp `image` with antialiasing. An RGB image is reflected at its borders; an RGBA one is transparent there."""
    x, y = np.meshgrid(*((np.arange(n * over, dtype=np.float32) + 0.5) / over - 0.5 for n in size))
    rays = np.dstack(lens.undistort(x, y) if lens else (x, y))
    source = cv2.perspectiveTransform(rays, np.linalg.inv(matrix))
    border = cv2.BORDER_CONSTANT if image.shape[2] == 4 else cv2.BORDER_REFLECT
    supersampled = cv2.remap(image, source[..., 0], source[..., 1], cv2.INTER_LINEAR, borderMode=border)
    return np.dstack([Image.fromarray(band).resize(size, Image.Resampling.BICUBIC) for band in cv2.split(supersampled)])


def render_scene(
    screen: UInt8Array,
    room: UInt8Array,
    matrix: Float64Array,
    *,
    bezel: int = 20,
    shade: int = 6,
    rounding: int = 0,
    lens: Lens | None = None,
) -> Scene:
    """Render a backlit screen in front of `room`, in a bezel of width `bezel` and gray level `shade`."""
    height, width = screen.shape[:2]
    mask = Image.new("L", (width, height))
    ImageDraw.Draw(mask).rounded_rectangle((0, 0, width - 1, height - 1), rounding, 255)
    displayed = np.where(np.array(mask)[..., None], 22 + 0.88 * screen, shade).astype(np.uint8)
    device = cv2.cvtColor(
        np.pad(displayed, ((bezel,) * 2, (bezel,) * 2, (0, 0)), constant_values=shade), cv2.COLOR_RGB2RGBA
    )
    shift = np.array([[1, 0, -bezel], [0, 1, -bezel], [0, 0, 1]])
    layer = render_view(np.asarray(device, np.uint8), matrix @ shift, (room.shape[1], room.shape[0]), lens)
    photo = np.clip(layer[..., :3] + room * (1 - layer[..., 3:] / 255), 0, 255).round().astype(np.uint8)
    corners = project_points(matrix, get_image_corners((width, height)))
    return Scene(photo, np.column_stack(lens.distort(*corners.T)) if lens else corners)


def compress_jpeg(image: UInt8Array, quality: int) -> UInt8Array:
    data = io.BytesIO()
    Image.fromarray(image).save(data, "JPEG", quality=quality)
    return np.array(Image.open(data))


def apply_camera_degradation(
    image: UInt8Array, rng: np.random.Generator, blur: float = 0.7, noise: float = 3, quality: int = 85
) -> UInt8Array:
    """Apply uneven illumination, defocus, noise, sharpening and compression."""
    light = cv2.resize(rng.uniform(0.85, 1, (3, 3)).astype(np.float32), image.shape[1::-1])
    blurred = cv2.GaussianBlur(image * light[..., None], (0, 0), blur)
    blurred = blurred + noise * rng.standard_normal(image.shape, np.float32)
    sharpened = blurred + 0.4 * (blurred - cv2.GaussianBlur(blurred, (0, 0), 1.3))
    return compress_jpeg(np.clip(sharpened, 0, 255).round().astype(np.uint8), quality)


def compute_residual_distortion(correction: Float64Array, matrix: Float64Array, size: Size) -> float:
    """Return the mean error of `correction` on a photo taken through `matrix`, as a fraction of the width.

    The scale and offset of each axis cannot be known without a border, so they are factored out.
    """
    points = np.mgrid[0.1:0.9:7j, 0.1:0.9:7j].reshape(2, -1).T * size
    actual, expected = project_points(correction, points), project_points(np.linalg.inv(matrix), points)
    actual, expected = actual - actual.mean(0), expected - expected.mean(0)
    residual = actual * (actual * expected).sum(0) / (actual**2).sum(0) - expected
    return float(np.hypot(*residual.T).mean() / np.ptp(expected[:, 0]))
