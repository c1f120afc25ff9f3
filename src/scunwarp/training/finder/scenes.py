"""Simulated photos of screens, with their true corners.

A scene is composed in linear light: lit surfaces, then what projectors and panels add, then reflections, occluders and
the camera. Rooms are varied rather than realistic, so that nothing but the screen itself is a useful cue.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from random import Random
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageDraw

from scunwarp.geometry import Float64Array, Lens, Size, compute_area, distort_points, get_image_corners
from scunwarp.training.finder.canvas import (
    UNIT_SQUARE,
    Camera,
    blend_masked,
    fill_polygon,
    get_texture_size,
    to_linear,
    warp_texture,
)
from scunwarp.training.finder.displays import Display, ScreenType, make_display
from scunwarp.training.finder.exposure import expose_radiance
from scunwarp.training.finder.room import Room
from scunwarp.training.finder.textures import TextureGenerator, resize_texture
from scunwarp.training.simulation.rng import sample_log_uniform

_SCREEN_TYPE_WEIGHTS: dict[ScreenType, float] = {"projection": 0.44, "monitor": 0.46, "phone": 0.1}
_COMMON_ASPECT_RATIOS = (4 / 3, 4 / 3, 16 / 9, 16 / 9, 16 / 9, 1.6, 1.5, 1.25)
_CLOSE_UP_PROBABILITY = 0.08
_NEW_DISPLAY_PROBABILITY = 0.4
# A screen counts if this much of it is in view. Between the two fractions it is neither a screen nor background.
_MIN_VISIBLE_FRACTION, _MAX_BACKGROUND_FRACTION = 0.6, 0.35
_MIN_CONTENT_CONTRAST = 4  # 8-bit levels
_MAX_PHOTO_FRACTION = 0.985  # a screen that fills more of the photo shows no border


class Scene(NamedTuple):
    """A photo and its 4×2 quadrilaterals."""

    photo: np.ndarray  # H×W×3 uint8
    screens: list[Float64Array]  # those that are mostly in view
    distractors: list[Float64Array]  # what is no screen, but could be mistaken for one
    marginal_screens: list[Float64Array]  # half in view, or barely visible: finding them is neither right nor wrong


def generate_scenes(textures: TextureGenerator, long_side: int = 448) -> Iterator[Scene]:
    """Yield endless scenes whose longer side has `long_side` pixels. Each display is used in several of them."""
    r = textures.random
    pools = {name: deque([make_display(textures, name)], maxlen=400) for name in _SCREEN_TYPE_WEIGHTS}
    while True:
        screen_type = r.choices(list(_SCREEN_TYPE_WEIGHTS), list(_SCREEN_TYPE_WEIGHTS.values()))[0]
        pool = pools[screen_type]
        is_new = r.random() < _NEW_DISPLAY_PROBABILITY or len(pool) < 20
        if is_new:
            pool.append(make_display(textures, screen_type))
        first = pool[-1] if is_new else r.choice(pool)
        yield _SceneBuilder(textures, screen_type, long_side).build([first, r.choice([first, r.choice(pool)])])


def _sample_camera(r: Random, screen_type: ScreenType, long_side: int, screen_height: float, aim: float) -> Camera:
    """Return a camera that frames the main screen and, if `aim` is not 0, another one at x = 2·`aim`."""
    is_projection = screen_type == "projection"
    short_side = round(long_side * r.choice([0.75, 0.75, 0.75, 0.5625, 0.5625, 0.667, 0.8, 1]))
    size = (long_side, short_side) if r.random() < (0.92 if is_projection else 0.72) else (short_side, long_side)
    # The fraction of the photo's side that the screen would fill square-on. Past 1, it is a close-up.
    fill = r.choices(
        [r.uniform(0.14, 0.35), r.uniform(0.3, 0.6), r.uniform(0.6, 1.08), r.uniform(1.3, 2.6)],
        [2, 6, 3, 0.3] if is_projection else [1, 4, 5.5, 0.6],
    )[0]
    width = 1 + 2 * abs(aim)
    zoom = (r.uniform(0.5, 1.1) if aim else fill) * min(size[0] / width, size[1] / screen_height)
    focal = max(long_side * r.uniform(0.7, 1.9), zoom * 1.3 * max(width, screen_height))
    roll = r.gauss(0, r.choice([0.02, 0.05, 0.1, 0.35 if screen_type == "phone" else 0.18]))
    rotation = np.clip([r.gauss(0, 0.25), r.gauss(0, 0.36), roll], -0.9, 0.9) * r.choice([0.1, 0.6, 1, 1])
    slack = np.maximum(np.array(size) - zoom * np.array([width, screen_height]), 0) / 2 + 0.03 * long_side
    center = np.array(size) / 2 + slack * [r.uniform(-1, 1), r.uniform(-1, 0.6)]
    intrinsics = np.array([[focal, 0, center[0]], [0, focal, center[1]], [0, 0, 1]])
    matrix = cv2.Rodrigues(rotation)[0]
    return Camera(intrinsics @ np.column_stack([matrix, [0, 0, focal / zoom] - aim * matrix[:, 0]]), size, zoom)


class _SceneBuilder:
    def __init__(self, textures: TextureGenerator, screen_type: ScreenType, long_side: int) -> None:
        r = self.random = textures.random
        self.textures, self.screen_type = textures, screen_type
        self.is_projection = screen_type == "projection"
        unusual_ratio = r.uniform(0.9, 1.3) if self.is_projection else sample_log_uniform(r, 0.8, 3.4)
        ratio = r.uniform(0.44, 0.75) if screen_type == "phone" else r.choice([*_COMMON_ASPECT_RATIOS, unusual_ratio])
        gap = r.choice([r.uniform(0, 0.015), r.uniform(0.01, 0.08), r.uniform(0.04, 0.3), r.uniform(0.1, 0.9)])
        has_neighbor = self.is_projection and r.random() < 0.55
        self.projection_centers = [0.0, (1 + gap) * r.choice([-1, 1])][: 1 + has_neighbor]
        aim = self.projection_centers[-1] / 2 * (r.random() < 0.7)
        self.camera = _sample_camera(r, screen_type, long_side, 1 / ratio, aim)
        self.size = self.camera.size
        self.room = Room(textures, self.camera, 1 / ratio, 0.35 if self.is_projection else 0.6)
        self.radiance = np.zeros((self.size[1], self.size[0], 3), np.float32)
        # The room's light, where 1 is the white of the main screen.
        self.ambient = sample_log_uniform(r, *((0.02, 3.5) if self.is_projection else (0.012, 1.6)))
        if r.random() < 0.6:
            self.ambient = sample_log_uniform(r, 0.25, 1.6 if self.is_projection else 2.5)

    def build(self, displays: Sequence[Display]) -> Scene:
        r, room = self.random, self.room
        if r.random() < _CLOSE_UP_PROBABILITY:
            return self._build_close_up(displays[0])
        room.draw_furniture()
        if self.is_projection:
            quads = room.draw_projection_walls(self.projection_centers)
        else:
            quads = room.draw_devices(self.screen_type == "phone")
        albedo = to_linear(room.albedo)
        self.radiance = albedo * self._sample_illumination()
        room.shade_surfaces(self.radiance)
        screens = []
        for index, (quad, display) in enumerate(zip(quads, displays, strict=False)):
            if r.random() < (0.22 if index else 0.05):  # switched off
                room.distractors += [quad] * 4
                continue
            gain = sample_log_uniform(r, max(0.15, min(1, self.ambient / 3.5)), 1.3) if index else 1
            if self.is_projection:
                self._add_projection(display, quad, gain, albedo)
            else:
                self._add_panel(display, quad, gain)
            screens.append(quad)
        for glass in room.glass:
            self._add_reflection(glass)
        self._add_occluders()
        return self._simulate_exposure(screens)

    def _build_close_up(self, display: Display) -> Scene:
        """No border is in view, so every rectangle on the screen is a distractor."""
        r = self.random
        if r.random() < 0.6:
            kind = r.choice(["details", "details", "screenshots"])
            display = Display(self.textures.sample_crop(kind, self.size, r.choice([0.4, 0.8])), [])
        outward = np.array([[r.uniform(0.01, 0.3), r.uniform(0.01, 0.3)] for _ in range(4)])
        self._add_panel(display, get_image_corners(self.size) + 2 * UNIT_SQUARE * outward * self.size, 1)
        return self._simulate_exposure([])

    def _sample_field(self, low: float, high: float, size: Size, tint: float = 0) -> np.ndarray:
        """Return a smooth H×W×3 float32 field whose channels differ by the fraction `tint`."""
        r, count = self.random, self.random.randint(2, 5)
        knots = np.array([r.uniform(low, high) for _ in range(count**2)]).reshape(count, count, 1)
        knots = knots * self._sample_tint(tint)
        return cv2.resize(cv2.resize(knots.astype(np.float32), (16, 16), interpolation=cv2.INTER_CUBIC).clip(0), size)

    def _sample_tint(self, sigma: float) -> np.ndarray:
        warmth = self.random.gauss(0, sigma)
        return np.exp(np.array([warmth, self.random.gauss(0, sigma / 3), -warmth], np.float32))

    def _sample_illumination(self) -> np.ndarray:
        """Smooth light, with the soft borders of shadows and spotlights."""
        r, size = self.random, (112, 112)
        pattern = np.full(size, 128, np.uint8)
        for _ in range(r.choice([0, 0, 1, 3])):
            points = np.array([[r.uniform(-50, 160), r.uniform(-50, 160)] for _ in range(3)])
            fill_polygon(pattern, points, (r.randint(50, 255), 0, 0))
        kernel = r.choice([3, 9, 25])
        shadows = cv2.blur(cv2.blur(pattern.astype(np.float32), (kernel, kernel)), (kernel, kernel))[..., None] / 128
        field = self._sample_field(r.uniform(0.2, 1), 1.1, size, r.choice([0.03, 0.15, 0.3]))
        return cv2.resize(field * shadows * np.float32(self.ambient), self.size)

    def _render_emission(self, display: Display, quad: Float64Array, gain: float, black_level: float) -> np.ndarray:
        """Return the light that `display` emits, as a float32 texture for `quad`, and register its distractors."""
        r, size = self.random, get_texture_size(quad)
        if display.has_empty_bars:
            black_level = max(black_level, 0.006 + self.ambient * (0.2 if self.is_projection else 0.01))
        levels = (np.arange(256, dtype=np.float32) / 255) ** r.uniform(1.3, 2.6)
        emission = cv2.LUT(resize_texture(display.pixels, size), np.float32(gain) * (levels + np.float32(black_level)))
        emission *= self._sample_field(r.choice([0.45, 0.75, 0.95]), 1.05, size, r.choice([0.03, 0.12, 0.3]))
        source = get_image_corners(display.pixels.shape[1::-1]).astype(np.float32)
        matrix = cv2.getPerspectiveTransform(source, quad.astype(np.float32))
        for left, top, right, bottom in display.distractors:
            rectangle = np.array([[[left, top], [right, top], [right, bottom], [left, bottom]]], float)
            self.room.distractors.append(cv2.perspectiveTransform(rectangle, matrix)[0].astype(float))
        return np.asarray(emission)

    def _add_projection(self, display: Display, quad: Float64Array, gain: float, albedo: np.ndarray) -> None:
        """A projector only adds light, to whatever surface lies in its beam."""
        r = self.random
        black_level = r.choice([sample_log_uniform(r, 0.003, 0.05), sample_log_uniform(r, 0.02, 0.5)])
        slices, beam = warp_texture(self._render_emission(display, quad, gain, black_level), quad, self.size)
        self.radiance[slices] += beam * albedo[slices]

    def _add_panel(self, display: Display, quad: Float64Array, gain: float) -> None:
        r = self.random
        black_level = 0 if r.random() < 0.12 else sample_log_uniform(r, 0.001, 0.07)  # 0: an OLED
        emission = self._render_emission(display, quad, gain, black_level)
        height, width = emission.shape[:2]
        if r.random() < 0.3:  # moiré, or the bands of a rolling shutter
            x, y = (
                r.gauss(0, sample_log_uniform(r, 0.02, 1)) * np.arange(n) * np.linspace(r.random(), 1, n)
                for n in (width, height)
            )
            wave = np.sin(x.astype(np.float32) + y.astype(np.float32)[:, None])
            amplitudes = r.uniform(0.03, 0.3) * np.array(r.choice([[1, 1, 1], [1, -1, 0.5], [1, 0, -1]]))
            emission *= cv2.merge([1 + np.float32(amplitude) * wave for amplitude in amplitudes])
        is_phone = self.screen_type == "phone"
        if r.random() < (0.45 if is_phone else 0.08):  # rounded corners, and a notch
            mask = Image.new("L", (width, height))
            radius, draw = round(width * r.uniform(0.02, 0.13 if is_phone else 0.05)), ImageDraw.Draw(mask)
            draw.rounded_rectangle((0, 0, width - 1, height - 1), radius, 1)
            draw.rectangle((0.4 * width, 0, 0.6 * width, r.choice([0, 0.03]) * height), 0)
            emission *= np.asarray(mask)[..., None]
        slices, light = warp_texture(emission, quad, self.size)
        self.radiance[slices] += light

    def _add_reflection(self, quad: Float64Array) -> None:
        r, size = self.random, get_texture_size(quad)
        if r.random() < 0.55:
            detail = r.choice([4, 12, 96])
            mirrored = to_linear(self.textures.sample_crop("photos", (detail, detail), 0.3))
            strength = sample_log_uniform(r, 0.01, 0.25) * self.ambient**0.5
            slices, light = warp_texture(cv2.resize(mirrored**2 * np.float32(strength), size), quad, self.size)
            self.radiance[slices] += light
        if r.random() < 0.2:  # the glare of a lamp or a window
            glare: np.ndarray = np.zeros((64, 64, 3), np.float32)
            kernel = r.choice([3, 9, 21])
            axes = r.randint(1, 20), r.randint(1, 8)
            color = (sample_log_uniform(r, 0.1, 2) * self._sample_tint(0.1)).tolist()
            cv2.ellipse(glare, (r.randrange(64), r.randrange(64)), axes, r.uniform(0, 180), 0, 360, color, -1)
            glare = cv2.GaussianBlur(glare, (kernel, kernel), 0)
            slices, light = warp_texture(cv2.resize(glare, size), quad, self.size)
            self.radiance[slices] += light

    def _add_occluders(self) -> None:
        """Add people in front of a projection, or fingers and cables in front of a device."""
        r, camera = self.random, self.camera
        count = r.choice([0, 0, 1, 1, 2, 5] if self.is_projection else [0, 0, 0, 0, 1, 2])
        if not count:
            return
        mask = np.zeros(self.radiance.shape[:2], np.uint8)
        for _ in range(count):
            position = r.uniform(-1.2, 1.2), self.room.screen_height * r.uniform(0.15, 0.9)
            x, y = camera.project_rectangle(*position, 0, 0)[0].astype(int).tolist()
            head = max(2, round(camera.zoom * r.uniform(0.025, 0.07)))
            angle = r.gauss(0, 6) if self.is_projection else r.uniform(0, 180)
            cv2.ellipse(mask, (x, y + 6 * head), (2 * head, 5 * head), angle, 0, 360, (255,), -1, cv2.LINE_AA)
            cv2.ellipse(mask, (x, y), (head, head * 5 // 4), 0, 0, 360, (255,), -1, cv2.LINE_AA)
            hand = x + round(r.gauss(0, 4) * head), y + round(r.gauss(3, 3) * head)
            cv2.line(mask, (x, y + 2 * head), hand, (255,), max(1, round(0.7 * head)), cv2.LINE_AA)
        clothes = to_linear(self.textures.sample_crop("photos", (64, 64), 0.2))
        light = np.float32(self.ambient * r.uniform(0.1, 1))
        blend_masked(self.radiance, cv2.resize(clothes * light, self.size), mask)

    def _simulate_exposure(self, screens: list[Float64Array]) -> Scene:
        """Apply bloom, exposure, lens distortion, defocus, sharpening and compression."""
        r, size, distractors = self.random, self.size, self.room.distractors
        # Between an exposure for the screen and one for the room, which washes the screen out.
        white_level = (1 + self.ambient) * 0.7 if self.is_projection else max(1, 0.6 * self.ambient)
        photo = expose_radiance(self.radiance, white_level, r)
        if r.random() < 0.2:
            lens = Lens((size[0] / 2, size[1] / 2), float(np.hypot(*size)) / 2, r.uniform(-0.12, 0.02))
            x, y = lens.undistort(*np.meshgrid(*(np.arange(n, dtype=np.float32) for n in size)))
            photo = cv2.remap(photo, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
            screens, distractors = ([distort_points(quad, lens) for quad in quads] for quads in (screens, distractors))
        if r.random() < (0.3 if self.is_projection else 0.06):  # a video's black margins resemble a bezel
            left, top, right, bottom = (round(r.choice([0, 0.01, 0.025]) * r.uniform(0.5, 2) * n) for n in size * 2)
            inner = photo[top : size[1] - bottom, left : size[0] - right]
            photo = cv2.copyMakeBorder(inner, top, bottom, left, right, cv2.BORDER_CONSTANT)
        photo = cv2.GaussianBlur(photo, (0, 0), r.choice([0.3, r.uniform(0.3, 0.7), r.uniform(0.5, 1.2)]))
        if r.random() < 0.35:
            amount = r.uniform(0.2, 1.2)
            photo = cv2.addWeighted(photo, 1 + amount, cv2.GaussianBlur(photo, (5, 5), 0), -amount, 0)
        if r.random() < 0.35:
            encoded = cv2.imencode(".jpg", photo, [cv2.IMWRITE_JPEG_QUALITY, r.randint(35, 90)])[1]
            photo = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))
        scene = Scene(photo, [], distractors, [])
        for quad in screens:
            fraction = _compute_visible_fraction(quad, size)
            if fraction >= _MIN_VISIBLE_FRACTION and _has_visible_content(photo, quad):
                scene.screens.append(quad)
            elif fraction > _MAX_BACKGROUND_FRACTION:
                scene.marginal_screens.append(quad)
        return scene


def _has_visible_content(photo: np.ndarray, quad: Float64Array) -> bool:
    """Return False for a screen that is too dim or too overexposed to differ from a blank board."""
    matrix = cv2.getPerspectiveTransform(quad.astype(np.float32), get_image_corners((70, 70)).astype(np.float32) - 3)
    inner = cv2.warpPerspective(photo, matrix, (64, 64), borderMode=cv2.BORDER_REPLICATE)
    return bool((cv2.absdiff(inner, cv2.blur(inner, (7, 7))) >= _MIN_CONTENT_CONTRAST).mean() > 0.015)


def _compute_visible_fraction(quad: Float64Array, size: Size) -> float:
    """Return the fraction of `quad` within a photo of `size`, or 0 if it covers the whole photo."""
    visible = cv2.intersectConvexConvex(quad.astype(np.float32), get_image_corners(size).astype(np.float32))[0]
    return 0 if visible > _MAX_PHOTO_FRACTION * size[0] * size[1] else visible / (compute_area(quad) + 1e-9)
