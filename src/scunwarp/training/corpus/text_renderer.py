"""Text and simple shapes, rendered during training so that they never repeat."""

import io
import string
from functools import lru_cache
from random import Random

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from scunwarp.training.corpus import NATIVE_SCALE, Corpus

Color = tuple[int, int, int]
# Random strings are sampled from these, so that no digit, symbol or accent is rare.
SYMBOLS = string.ascii_letters + 4 * string.digits + 2 * string.punctuation + "====+-×÷±°§•–€£≤≥≠→√∑∞          "
LETTERS = 2 * string.ascii_lowercase + "áàâäãåçčéèêěíîłñňóöøőřšşßúüůýžαβγδελμπστφωΔΩбвгджзийклмнпфцчшыюя" + 20 * " "
DIGITS = 4 * string.digits + "  ..,:-"
RANDOM_STRING_PROBABILITY = 0.45
MAX_BITMAP_SIZE = 15  # larger text is always antialiased
BITMAP_PROBABILITY = 0.15


class TextRenderer:
    """Renders bands of text, each with its own font, size and colors."""

    def __init__(self, corpus: Corpus, random: Random) -> None:
        self.random, self.fonts, self.lines = random, list(corpus.read_files("fonts")), corpus.read_lines()

    def render_page(self, width: int, height: int, slide: bool = False) -> np.ndarray:
        """Return a height×width×3 uint8 page. With `slide`, text is larger and lines are further apart."""
        random = self.random
        page = Image.new("RGB", (width, height))
        draw, top = ImageDraw.Draw(page), 0
        while top < height:
            background, foreground = self._sample_colors(0.9 if slide else 0.6)
            size = round(17 * 2.8 ** random.random() ** 1.4 if slide else 10 * 5 ** random.random() ** 1.2)
            line_height = round(size * random.uniform(1.1, 2.4 if slide else 1.6))
            font, line_count = self.sample_font(size), random.randint(2, 7)
            draw.rectangle((0, top, width, height), background)
            draw.fontmode = self._sample_font_mode(size)
            for _ in range(line_count):
                draw.text((random.uniform(0, 20), top), self.sample_text(round(2.2 * width / size)), foreground, font)
                top += line_height
            for _ in range(random.choice([0, 0, 1, 4])):
                x, y = random.randrange(width), top - random.randrange(line_count * line_height)
                box = (
                    x,
                    y,
                    x + random.choice([0, random.randrange(200)]),
                    y + random.choice([0, random.randrange(80)]),
                )
                draw.rounded_rectangle(box, random.choice([0, 0, 6]), outline=foreground, width=random.randint(1, 3))
        return np.asarray(page)

    def render_native_pair(self, width: int, height: int) -> tuple[np.ndarray, np.ndarray]:
        """Return a page of hinted text, and the same glyphs at the same positions at `NATIVE_SCALE`.

        Text without antialiasing stands for a bitmap font, whose high-resolution version has square pixels.
        """
        pages = [Image.new("RGB", (scale * width, scale * height)) for scale in (1, NATIVE_SCALE)]
        top = 0
        while top < height:
            size = round(9 * 2.6 ** self.random.random())
            masks = self._render_native_masks(width, size)
            background, foreground = self._sample_colors(0.6)
            for page, mask, scale in zip(pages, masks, (1, NATIVE_SCALE), strict=True):
                page.paste(background, (0, scale * top, page.width, scale * top + mask.height))
                page.paste(foreground, (0, scale * top), mask)
            top += masks[0].height
        return np.asarray(pages[0]), np.asarray(pages[1])

    def sample_font(self, size: int) -> ImageFont.FreeTypeFont:
        """Return a random font of `size` pixels."""
        return _load_font(self.random.choice(self.fonts), size)

    def sample_text(self, length: int) -> str:
        """Return up to `length` characters of prose, code or random symbols."""
        if self.random.random() < RANDOM_STRING_PROBABILITY:
            return "".join(
                self.random.choices(self.random.choice([SYMBOLS, SYMBOLS, DIGITS, DIGITS, LETTERS]), k=length)
            )
        text = " ".join(self.random.choices(self.lines, k=4))
        start = self.random.randint(0, max(0, len(text) - length))
        return text[start : start + length]

    def _render_native_masks(self, width: int, size: int) -> tuple[Image.Image, Image.Image]:
        font_data, mode = self.random.choice(self.fonts), self._sample_font_mode(size)
        low_font, high_font = (_load_font(font_data, scale * size) for scale in (1, NATIVE_SCALE))
        line_height, line_count = round(size * self.random.uniform(1.25, 1.7)), self.random.randint(3, 8)
        low = Image.new("L", (width, line_count * line_height))
        high = Image.new("L", (NATIVE_SCALE * low.width, NATIVE_SCALE * low.height))
        low_draw, high_draw = ImageDraw.Draw(low), ImageDraw.Draw(high)
        low_draw.fontmode = mode
        for y in range(size, low.height, line_height):
            x = self.random.randrange(12)
            for character in self.sample_text(round(2.2 * width / size)):
                low_draw.text((x, y), character, 255, low_font, "ls")
                if mode == "L":
                    high_draw.text((NATIVE_SCALE * x, NATIVE_SCALE * y), character, 255, high_font, "ls")
                x += round(low_font.getlength(character, mode))
        return low, high if mode == "L" else low.resize(high.size, Image.Resampling.NEAREST)

    def _sample_font_mode(self, size: int) -> str:
        return "1" if size <= MAX_BITMAP_SIZE and self.random.random() < BITMAP_PROBABILITY else "L"

    def _sample_colors(self, light_mode_probability: float) -> tuple[Color, Color]:
        """Return a background and a foreground with readable contrast."""
        if self.random.random() < light_mode_probability:
            return self._sample_light_color(60), self._sample_dark_color(200)
        return self._sample_dark_color(90), self._sample_light_color(170)

    def _sample_dark_color(self, max_level: int) -> Color:
        randint = self.random.randint
        gray = randint(0, 60)
        tinted = randint(0, max_level), randint(0, max_level * 2 // 3), randint(0, max_level)
        return self.random.choice([(0, 0, 0), (gray, gray, gray), tinted])

    def _sample_light_color(self, max_distance: int) -> Color:
        red, green, blue = self._sample_dark_color(max_distance)
        return 255 - red, 255 - green, 255 - blue


@lru_cache(maxsize=256)
def _load_font(data: bytes, size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(io.BytesIO(data), size, layout_engine=ImageFont.Layout.BASIC)
