"""Simulated talks with known slides: decks, a camera in a room, and video files."""

from dataclasses import dataclass, field
from fractions import Fraction

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from scunwarp import Estimate, Homography, Unwarper
from scunwarp.estimation.content import is_screenshot
from scunwarp.estimation.polish import polish
from scunwarp.geometry import get_image_corners, order_corners
from scunwarp.images import load
from tests.helpers.scenes import WORDS, make_camera_matrix, project_points, render_clutter

SLIDE_SIZE = (1280, 720)


def render_slide(seed, *, bullet_count=4, number="", dark=False, font_size=36):
    """A slide whose text depends only on `seed`. `number` follows a label below the bullets."""
    rng = np.random.default_rng(seed)
    background, foreground = ((16, 20, 34), (235, 235, 235)) if dark else ((250, 250, 250), (25, 25, 25))
    image = Image.new("RGB", SLIDE_SIZE, background)
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(font_size)
    lines = [" ".join(rng.choice(WORDS.split(), rng.integers(3, 7))) for _ in range(7)]
    draw.rectangle((0, 0, SLIDE_SIZE[0], 110), (50, 100, 180))
    draw.text((60, 26), " ".join(lines[0].split()[:4]).capitalize(), "white", ImageFont.load_default(52))
    for index, line in enumerate(lines[1 : 1 + bullet_count]):
        draw.ellipse((70, 175 + 75 * index, 84, 189 + 75 * index), foreground)
        draw.text((105, 160 + 75 * index), line, foreground, font)
    if number:
        draw.text((105, 625), f"Measured total: {number}", foreground, font)
    return np.array(image)


@dataclass
class Camera:
    """Films a screen in a cluttered room.

    Attributes:
        size: The frame's (width, height).
        seed: For the room, the viewpoint and the noise.
        shake: The amplitude of handheld rotation in degrees; 0 is a tripod.
        noise: The sensor's standard deviation in 8-bit levels.
        moire: The amplitude of colored bands that differ from frame to frame.
        screen_fraction: The screen's width over the frame's.
        corners: The screen's true corners in the last frame captured.
    """

    size: tuple = (640, 360)
    seed: int = 0
    shake: float = 0.0
    noise: float = 3.0
    moire: float = 0.0
    screen_fraction: float = 0.68
    corners: np.ndarray = field(init=False, default=None)

    def __post_init__(self):
        self._rng = np.random.default_rng(self.seed)
        self._angles = self._rng.uniform(-1, 1, 3) * (8, 16, 2)
        self._phases = self._rng.uniform(0, 2 * np.pi, (3, 3))
        # The room is drawn in the screen's plane, at about twice the frame's resolution.
        self._screen_size = tuple(round(side * self.size[0] * 1.25 / SLIDE_SIZE[0]) for side in SLIDE_SIZE)
        width, height = self._screen_size
        self._room = cv2.resize(render_clutter(self._rng, (960, 540)) // 2, (2 * width, 2 * height))
        self._offset = np.array([width // 2, height // 2])
        self._noise = self._rng.standard_normal((self.size[1] + 64, self.size[0] + 64, 3), np.float32)
        self._slide = self._canvas = None

    def capture(self, slide, seconds=0.0, *, speaker_x=None, blur=0.0, exposure=1.0):
        """Return a frame of `slide`, or of the room alone for None.

        `speaker_x` is the speaker's position as a fraction of the frame's width. `blur` is a defocus in pixels.
        """
        if self._canvas is None or slide is not self._slide:
            self._slide, self._canvas = slide, self._draw_canvas(slide)
        focal, zoom = 0.9 * self.size[0], self.screen_fraction * self.size[0] / self._screen_size[0]
        intrinsics = np.array([[focal, 0, self.size[0] / 2], [0, focal, self.size[1] / 2], [0, 0, 1]])
        tremor = np.sin(seconds * np.array([0.4, 1.7, 4.3]) + self._phases) @ (0.6, 0.3, 0.1)
        rotation = intrinsics @ cv2.Rodrigues(np.radians(self.shake * tremor))[0] @ np.linalg.inv(intrinsics)
        matrix = rotation @ make_camera_matrix(self._screen_size, self.size, self._angles, zoom, focal)
        self.corners = project_points(matrix, get_image_corners(self._screen_size))
        from_canvas = matrix @ np.array([[1, 0, -self._offset[0]], [0, 1, -self._offset[1]], [0, 0, 1]])
        frame = cv2.warpPerspective(self._canvas, from_canvas, self.size, borderMode=cv2.BORDER_REFLECT)
        if speaker_x is not None:
            self._draw_speaker(frame, speaker_x)
        if blur:
            frame = cv2.GaussianBlur(frame, (0, 0), blur)
        top, left = self._rng.integers(64, size=2)
        noise = self._noise[top : top + self.size[1], left : left + self.size[0]]
        if self.moire:
            frame = frame * (1 + self.moire / 255 * self._make_bands())
        return cv2.addWeighted(frame, exposure, noise, self.noise, 0, dtype=cv2.CV_8U)

    def _draw_canvas(self, slide):
        canvas = self._room.copy()
        if slide is not None:
            (left, top), (width, height), bezel = self._offset, self._screen_size, self._screen_size[0] // 50
            canvas[top - bezel : top + height + bezel, left - bezel : left + width + bezel] = 8
            displayed = 22 + 0.85 * cv2.resize(slide, self._screen_size, interpolation=cv2.INTER_AREA)
            canvas[top : top + height, left : left + width] = displayed
        return cv2.GaussianBlur(canvas, (0, 0), 0.9)

    def _draw_speaker(self, frame, speaker_x):
        x, unit = round(speaker_x * self.size[0]), self.size[1] / 100
        cv2.ellipse(frame, (x, round(95 * unit)), (round(13 * unit), round(45 * unit)), 0, 0, 360, (50, 45, 70), -1)
        cv2.circle(frame, (x, round(45 * unit)), round(7 * unit), (170, 125, 100), -1)

    def _make_bands(self):
        x, y = (np.linspace(0, 1, side, dtype=np.float32) for side in self.size)
        x_rate, y_rate, curvature, offset = self._rng.uniform(-120, 120, 4).tolist()
        phase = x_rate * x + y_rate * y[:, None] + curvature * x * y[:, None] + offset
        return np.sin(phase[..., None] + np.float32([0, 2.1, 4.2]))


class BezelEstimator:
    """A fast test double for `HomographyEstimator`, which finds the black bezel that `Camera` draws."""

    def __init__(self):
        self.call_count = 0

    def estimate(self, picture):
        return self.estimate_all(picture)[0]

    def estimate_all(self, picture):
        self.call_count += 1
        rgb, size = load(picture).to_rgb8(), load(picture).size
        if is_screenshot(rgb):
            return [Estimate.create_identity(size, 0.97)]
        is_bright = cv2.blur(rgb, (3, 3))[..., 2] > 135
        if is_bright.mean() < 0.1:
            return [Estimate.create_identity(size, 0.3)]
        hull = cv2.convexHull(
            cv2.findNonZero(cv2.morphologyEx(is_bright.view(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5))))
        )
        corners = polish(rgb, order_corners(cv2.approxPolyN(hull, 4).reshape(4, 2).astype(float))).corners
        return [Estimate.from_corners(corners, size, None, 0.95)]


class BicubicUnwarper(Unwarper):
    """Skips the networks that render a slide, which do not affect which slides are found."""

    def unwarp(self, image, screen, *, size, **_):
        picture, matrix = load(image), Homography.from_corners(screen.corners, size).matrix
        pixels = cv2.warpPerspective(picture.to_array(), matrix, size, flags=cv2.INTER_CUBIC)
        return picture.to_input_type(load(pixels.clip(0, 1) if pixels.dtype.kind == "f" else pixels).pixels)


def identify_slide(image, slides):
    """Return the index of the slide that `image` shows, or None if it lacks a part of it, such as the last bullet."""

    def compute_detail(pixels):
        luma = cv2.resize(cv2.cvtColor(np.asarray(pixels), cv2.COLOR_RGB2GRAY), SLIDE_SIZE).astype(np.float32)
        detail = (cv2.GaussianBlur(luma, (0, 0), 1.5) - cv2.blur(luma, (31, 31)))[130:-25, 25:-25]
        return detail / (np.linalg.norm(detail) + 1e-6)

    detail, candidates = compute_detail(image), [compute_detail(slide) for slide in slides]
    nearest = np.argsort([-np.vdot(detail, candidate) for candidate in candidates])[:3]
    scores = np.zeros(len(slides))
    for index in nearest:  # allows for an outline that is a few pixels off
        scores[index] = cv2.matchTemplate(candidates[index], detail[4:-4, 4:-4], cv2.TM_CCORR).max()
    return int(np.argmax(scores)) if max(scores) > 0.85 else None


def write_video(path, frames, frame_rate=2, *, rotation=0, pixel_aspect=1, times=None, crf=23, options=None):
    """Encode RGB frames as H.264. `times` gives each frame's start in frame periods, for a variable frame rate."""
    import av

    with av.open(str(path), "w", options=options or {}) as container:
        stream = container.add_stream("libx264", frame_rate, {"preset": "veryfast", "crf": str(crf), "threads": "1"})
        stream.codec_context.sample_aspect_ratio = Fraction(pixel_aspect)
        if rotation:
            if not hasattr(stream, "set_display_rotation"):
                pytest.skip("This version of PyAV cannot write a rotation tag.")
            stream.set_display_rotation(rotation)
        for index, pixels in enumerate(frames):
            if index == 0:
                stream.codec_context.height, stream.codec_context.width = pixels.shape[:2]
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
            frame.pts = index if times is None else times[index]
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path
