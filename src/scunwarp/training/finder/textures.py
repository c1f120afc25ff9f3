"""Flat textures for simulated scenes: crops of the corpus, walls, boards, keyboards and lines of text."""

from collections import deque
from random import Random

import cv2
import numpy as np
from PIL import Image, ImageDraw

from scunwarp.training.corpus import Corpus
from scunwarp.training.corpus.text_renderer import TextRenderer

Color = tuple[int, int, int]
_STORED_SIDE = 560  # about the longer side at which the corpus's images are kept
_DETAIL_SIDE = 480  # of a crop that is kept at full resolution
_FONT_SIZE = 24


class TextureGenerator:
    """Makes H×W×3 uint8 textures from one split of a corpus. All randomness comes from `random`."""

    def __init__(self, corpus: Corpus, random: Random) -> None:
        self.random, self.text_renderer = random, TextRenderer(corpus, random)
        self.images: dict[str, list[np.ndarray]] = {"screenshots": [], "pages": [], "photos": [], "details": []}
        for source in ("screenshots", "pages", "photos", "scenes"):
            kind = "photos" if source == "scenes" else source
            for image in corpus.read_images(source):
                factor = max(1, round(max(image.shape) / _STORED_SIDE))
                self.images[kind].append(np.asarray(Image.fromarray(image).reduce(factor)))
                if kind != "photos" and min(image.shape[:2]) > 320:
                    y, x = (random.randint(0, max(0, n - _DETAIL_SIDE)) for n in image.shape[:2])
                    self.images["details"].append(image[y : y + _DETAIL_SIDE, x : x + _DETAIL_SIDE].copy())
        self._text_masks = deque((self._render_text_mask() for _ in range(60)), maxlen=600)

    def sample_color(self, low: float = 0, high: float = 255, tint: float | None = None) -> Color:
        """Return a gray between `low` and `high` whose channels vary by the fraction `tint`, mostly a small one."""
        r = self.random
        level, tint = r.uniform(low, high), r.choice([0, 0.05, 0.15, 0.3, 0.6]) if tint is None else tint
        red, green, blue = (round(min(255, level * r.lognormvariate(0, tint))) for _ in range(3))
        return red, green, blue

    def sample_crop(self, kind: str, size: tuple[int, int], min_fraction: float = 0.5) -> np.ndarray:
        """Return at least `min_fraction` of each side of one of the corpus's images, resized to `size`."""
        r = self.random
        image = r.choice(self.images[kind] or self.images["pages"])
        height, width = (max(1, round(n * r.choice([1, r.uniform(min_fraction, 1)]))) for n in image.shape[:2])
        y, x = r.randint(0, image.shape[0] - height), r.randint(0, image.shape[1] - width)
        crop = resize_texture(image[y : y + height, x : x + width], size)
        if kind == "photos" and r.random() < 0.5:
            crop = cv2.flip(crop, r.choice([1, 1, 1, 0]))
        if r.random() < 0.25:
            crop = cv2.transform(crop, np.eye(3)[r.sample(range(3), 3)])
        if kind != "photos" and r.random() < 0.3:  # a dark theme
            crop = cv2.convertScaleAbs(255 - crop, alpha=0.87, beta=r.choice([0, 0, 15, 30]))
        return crop

    def draw_text(self, image: Image.Image, x: float, y: float, width: float, size: float, color: Color) -> None:
        """Draw a line of text, `size` pixels high and at most `width` long."""
        r = self.random
        if r.random() < 0.04:  # rendering a font costs far more than pasting its mask
            self._text_masks.append(self._render_text_mask())
        mask, scale = r.choice(self._text_masks), size / _FONT_SIZE
        length = int(np.clip(width / scale, 1, mask.shape[1]))
        start = r.randint(0, mask.shape[1] - length)
        mask = resize_texture(mask[:, start : start + length], (round(length * scale), round(len(mask) * scale)))
        image.paste(color, (round(x), round(y)), Image.fromarray(mask))

    def make_surface(self) -> np.ndarray:
        """Return a wall, desk, carpet, blind or shelf: a faded photograph, noise with a grain, or tiles."""
        r, size = self.random, (192, 192)
        color = np.array(self.sample_color(30), np.float32)
        if r.random() < 0.35:
            contrast = r.choice([0.15, 0.4, 1])
            crop = self.sample_crop("photos", size, 0.1)
            return cv2.transform(crop, np.column_stack([np.eye(3) * contrast, color * (1 - contrast)]))
        width, height = (round(2 * 90 ** r.random()) for _ in range(2))
        noise = np.frombuffer(r.randbytes(width * height), np.uint8).reshape(height, width, 1) / np.float32(255)
        pixels: np.ndarray = ((1 - r.choice([0.03, 0.08, 0.15, 0.3, 0.6]) * noise) * color).astype(np.uint8)
        pixels = cv2.resize(pixels, size, interpolation=r.choice([0, 1, 1]))
        if r.random() < 0.25:  # the joints of panels, bricks or slats
            joint = (color * r.uniform(0.3, 0.85)).astype(np.uint8)
            pixels[r.randrange(8) :: r.randint(4, 100)] = pixels[:, r.randrange(8) :: r.randint(4, 100)] = joint
        return pixels

    def make_keyboard(self) -> np.ndarray:
        """Return rows of keys, with or without a palm rest."""
        r = self.random
        keys = self.sample_color(*r.choice([(10, 70), (10, 70), (150, 250)]), r.choice([0.03, 0.03, 0.3]))
        case = r.choice([self.sample_color(0, 40), self.sample_color(0, 220, 0.05)])
        pixels = np.full((r.choice([112, 180, 180]), 256, 3), case, np.uint8)
        pitch, gap, legend = r.randint(14, 24), r.randint(1, 5), (255, 255, 255) if keys[1] < 110 else (0, 0, 0)
        for y in range(r.randint(4, 24), 104, row_pitch := r.choice([16, 18, 24])):
            for x in range(r.randint(3, 12), 250 - pitch, pitch):
                cv2.rectangle(pixels, (x, y), (x + pitch - gap, y + row_pitch - 1 - gap), keys, -1)
                cv2.putText(pixels, chr(r.randint(48, 90)), (x + 3, y + 9), 0, 0.25, legend, 1, cv2.LINE_AA)
        cv2.rectangle(pixels, (90, 126), (166, 172), self.sample_color(0, 160, 0), r.choice([1, -1]))
        return pixels

    def make_board(self) -> np.ndarray:
        """Return a whiteboard or a blackboard, with handwriting, wiped areas and seams."""
        r, size = self.random, (240, 150)
        is_white = r.random() < 0.55
        color = self.sample_color(170, 255, 0.03) if is_white else self.sample_color(15, 100, r.choice([0.05, 0.3]))
        contrast = r.choice([0, 0.05, 0.15])
        smears = self.sample_crop("photos", size, 0.2)
        pixels = cv2.transform(smears, np.column_stack([np.full((3, 3), contrast / 3), np.array(color) * 0.9]))
        pen = self.sample_color(20, 150) if is_white else self.sample_color(110, 230, 0)
        for _ in range(r.choice([0, 0, 4, 12, 24])):
            stroke = np.frombuffer(r.randbytes(2 * r.randint(6, 36)), np.int8).reshape(-1, 2) / r.choice([30, 45])
            stroke[:, 0] += 1.6 * np.arange(len(stroke))
            stroke += r.uniform(0, size[0]), r.uniform(0, size[1])
            cv2.polylines(pixels, [stroke.astype(np.int32)], False, pen, 1, cv2.LINE_AA)
        if r.random() < 0.3:
            pixels[:, :: r.choice([60, 80, 120])] = pixels[:: r.choice([75, 149])] = self.sample_color()
        return pixels

    def make_window(self) -> np.ndarray:
        """Return a bright view out of a window, behind bars or a blind."""
        r = self.random
        view = self.sample_crop("photos", (128, 128), 0.2)
        pixels = cv2.convertScaleAbs(view, alpha=r.uniform(0.3, 1.5), beta=r.uniform(90, 220))
        color = self.sample_color(0, 160, 0.05)
        for offset in range(r.randint(1, 3)):
            pixels[:, offset :: r.choice([42, 63])] = pixels[offset :: r.choice([5, 8, 42, 125])] = color
        return pixels

    def make_circuit_board(self) -> np.ndarray:
        """Return a panel covered in small parts and labels, such as a circuit board or an instrument's front."""
        r = self.random
        pixels = np.full((160, 160, 3), self.sample_color(15, 120, 0.6), np.uint8)
        for _ in range(r.randint(10, 40)):
            x, y, color = r.randrange(160), r.randrange(160), self.sample_color(0, 240, r.choice([0, 0, 0.4]))
            cv2.rectangle(pixels, (x, y), (x + round(30 ** r.random()), y + round(30 ** r.random())), color, -1)
            cv2.circle(pixels, (y, x), r.randint(1, 4), color, r.choice([-1, 1]))
        return pixels

    def _render_text_mask(self) -> np.ndarray:
        mask = Image.new("L", (1400, round(1.3 * _FONT_SIZE)))
        ImageDraw.Draw(mask).text(
            (0, 0), self.text_renderer.sample_text(110), 255, self.text_renderer.sample_font(_FONT_SIZE)
        )
        return np.asarray(mask)[:, : (mask.getbbox() or (0, 0, 1, 1))[2]]


def resize_texture(pixels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Resize to `size`, at least 1×1, with a box filter against aliasing."""
    width, height = max(1, size[0]), max(1, size[1])
    kernel = max(1, round(pixels.shape[1] / width)), max(1, round(pixels.shape[0] / height))
    return cv2.resize(cv2.blur(pixels, kernel) if max(kernel) > 1 else pixels, (width, height))
