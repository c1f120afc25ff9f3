"""The colors, fonts and language of one random page."""

import colorsys
import html
import re
from collections.abc import Callable
from dataclasses import dataclass
from random import Random

ENGLISH_PROBABILITY = 0.72
DARK_MODE_PROBABILITY = 0.42
TINTED_BACKGROUND_PROBABILITY = 0.55
UPPERCASE_PROBABILITY = 0.04


@dataclass(frozen=True)
class PageAssets:
    """The content that pages are generated from."""

    fonts: list[str]  # family names
    prose: list[list[str]]  # paragraphs by language, English first
    code: list[str]
    icons: list[str]  # URLs; may be empty
    photos: list[str]  # URLs; may be empty


class Theme:
    """Samples CSS values and HTML-escaped text that are consistent within one page."""

    def __init__(self, assets: PageAssets, random: Random) -> None:
        self.assets, self.random = assets, random
        self.prose = assets.prose[0] if random.random() < ENGLISH_PROBABILITY else random.choice(assets.prose)
        self.is_dark = random.random() < DARK_MODE_PROBABILITY
        self.hue = random.random()

    def make_color(self, lightness: float, saturation: float, hue: float | None = None) -> str:
        """Return a CSS color. `lightness` is that of light mode; dark mode inverts it."""
        level = 1 - lightness if self.is_dark else lightness
        rgb = colorsys.hls_to_rgb(self.hue if hue is None else hue, level, saturation)
        return "#" + "".join(f"{round(255 * value):02x}" for value in rgb)

    def sample_background(self) -> str:
        is_tinted = self.is_dark or self.random.random() < TINTED_BACKGROUND_PROBABILITY
        return self.make_color(self.random.uniform(0.78, 1) if is_tinted else 1, self.random.choice([0, 0, 0.15, 0.5]))

    def sample_foreground(self) -> str:
        return self.make_color(self.random.choice([0, self.random.uniform(0, 0.3)]), self.random.choice([0, 0, 0.15]))

    def sample_accent(self) -> str:
        return self.make_color(self.random.uniform(0.3, 0.55), self.random.uniform(0.4, 1), self.random.random())

    def sample_font(self) -> str:
        return self.random.choice(self.assets.fonts)

    def sample_monospace_font(self) -> str:
        return self.random.choice([name for name in self.assets.fonts if re.search("Mono|Code|Hack|PTM", name)])

    def sample_words(self, min_count: int, max_count: int) -> str:
        words, count = self.random.choice(self.prose).split(), self.random.randint(min_count, max_count)
        start = self.random.randint(0, max(0, len(words) - count))
        text = " ".join(words[start : start + count])[: 12 * count]
        is_uppercase = self.random.random() < UPPERCASE_PROBABILITY
        return html.escape(text.upper() if is_uppercase else text[:1].upper() + text[1:])

    def sample_number(self) -> str:
        random = self.random
        return random.choice(
            [
                f"{random.uniform(-99, 999):.2f}",
                f"{random.randrange(24)}:{random.randrange(60):02}",
                f"{random.random():.1%}",
                f"${random.randrange(10**6):,}",
                f"0x{random.getrandbits(24):06X}",
                str(random.randrange(3000)),
            ]
        )

    def repeat(self, min_count: int, max_count: int, *components: Callable[["Theme"], str]) -> str:
        """Concatenate a random number of components, each chosen uniformly from `components`."""
        return "".join(self.random.choice(components)(self) for _ in range(self.random.randint(min_count, max_count)))
