"""Pages rendered by Chromium, which provides hinting, subpixel text, form controls and high-density layouts."""

import base64
import os
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from random import Random
from typing import NamedTuple

from PIL import Image

from scunwarp.training.corpus import NATIVE_SCALE, Split, sources
from scunwarp.training.corpus.markup.layouts import generate_page
from scunwarp.training.corpus.markup.theme import PageAssets

PAGE_SIZE = (1024, 640)
NATIVE_SIZE = (288, 192)  # of a pair's 1× image: a viewport onto a page twice as large
COLUMN_COUNT, ROW_COUNT = 2, 4  # pages in one browser run
ZOOM_LEVELS = (1, 1, 1, 1, 1.25, 1.5, 2, 2, 2, 2.625, 3)
LANGUAGES = ("en-US", "ru-RU", "zh-CN", "ja-JP", "ko-KR", "de-DE", "el-GR", "ar-MA", "fa-IR", "cs-CZ", "vi-VN")
# The handbook has no text in Hebrew, Devanagari, Bengali or Thai, so words are random letters from these ranges.
LETTER_RANGES = ((0x5D0, 0x5EA), (0x915, 0x942), (0x995, 0x9A8), (0xE01, 0xE33))
FALLBACK_FONT_PACKAGES = (*sources.BROWSER_FONT_PACKAGES, "fonts-dejavu-core", "fonts-cmu", "fonts-noto-core")
# Baselines are rounded to device pixels, so they coincide at both scales only if every box has an integer height.
INTEGER_LAYOUT_STYLE = "<style>*{line-height:round(1.3em,1px)!important}math{height:48px}ul{margin:9px}</style>"
OFFLINE_FLAGS = (
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
)


class TextSettings(NamedTuple):
    """How the browser rasterizes glyphs."""

    hinting: str
    subpixel: bool


PAGE_TEXT_SETTINGS = (
    TextSettings("none", False),
    TextSettings("slight", True),
    TextSettings("full", False),
    TextSettings("none", False),
    TextSettings("slight", False),
    TextSettings("none", True),
)
NATIVE_TEXT_SETTINGS = (
    TextSettings("slight", True),
    TextSettings("slight", False),
    TextSettings("full", True),
    TextSettings("none", False),
    TextSettings("none", True),
    TextSettings("full", False),
)


class PageRenderer:
    """Renders random pages from the packages in `package_directory`. `photos` are WebP files to embed."""

    def __init__(self, package_directory: Path, split: Split, photos: list[bytes], random: Random) -> None:
        self.random = random
        self.fonts = {"f" + path.stem: path for path in sources.find_fonts(package_directory, split)}
        self.font_directories = [package_directory / package for package in FALLBACK_FONT_PACKAGES]
        self.font_cache = package_directory / "fontconfig-cache"
        self.assets = PageAssets(
            fonts=list(self.fonts),
            prose=[sources.extract_paragraphs(package_directory, language) for language in LANGUAGES]
            + [_generate_prose(letter_range, random) for letter_range in LETTER_RANGES],
            code=sources.extract_listings(package_directory),
            icons=[path.as_uri() for path in sources.find_files(package_directory / sources.ICON_PACKAGE, r".*\.png")],
            photos=["data:image/webp;base64," + base64.b64encode(photo).decode() for photo in photos],
        )

    def render_pages(self) -> Iterator[Image.Image]:
        """Yield pages of `PAGE_SIZE` indefinitely, at display densities from 1 to 3."""
        for settings in cycle(PAGE_TEXT_SETTINGS):
            zooms = self.random.choices(ZOOM_LEVELS, k=COLUMN_COUNT * ROW_COUNT)
            pages = [generate_page(self.assets, PAGE_SIZE, zoom, self.random) for zoom in zooms]
            yield from self._render_grid(pages, PAGE_SIZE, 1, settings)

    def render_native_pairs(self) -> Iterator[tuple[Image.Image, Image.Image]]:
        """Yield pages at 1× and at `NATIVE_SCALE` indefinitely.

        A CSS transform scales the 1× layout, so every glyph keeps its position.
        """
        width, height = NATIVE_SIZE
        vector_assets = replace(self.assets, icons=[], photos=[])  # raster images have no high-resolution version
        for settings in cycle(NATIVE_TEXT_SETTINGS):
            pages = [
                f'<div style="margin:-{self.random.randrange(height // 2)}px -{self.random.randrange(width // 2)}px">'
                f"{INTEGER_LAYOUT_STYLE}{generate_page(vector_assets, (2 * width, 2 * height), 1, self.random)}</div>"
                for _ in range(COLUMN_COUNT * ROW_COUNT)
            ]
            low = self._render_grid(pages, NATIVE_SIZE, 1, settings)
            high = self._render_grid(pages, NATIVE_SIZE, NATIVE_SCALE, settings._replace(subpixel=False))
            yield from zip(low, high, strict=True)

    def _render_grid(
        self, pages: list[str], size: tuple[int, int], scale: int, settings: TextSettings
    ) -> list[Image.Image]:
        font_faces = "".join(
            f"@font-face{{font-family:{name};src:url({path.as_uri()})}}" for name, path in self.fonts.items()
        )
        cells = "".join(
            f'<div style="float:left;overflow:hidden;width:{size[0]}px;height:{size[1]}px">{page}</div>'
            for page in pages
        )
        document = (
            f'<!doctype html><meta charset="utf-8"><style>{font_faces}</style><body style="margin:0">'
            f'<div style="width:{COLUMN_COUNT * size[0]}px;transform-origin:0 0;transform:scale({scale})">{cells}</div>'
        )
        width, height = size[0] * scale, size[1] * scale
        grid = self._take_screenshot(document, (COLUMN_COUNT * width, ROW_COUNT * height), settings)
        return [
            grid.crop((column * width, row * height, (column + 1) * width, (row + 1) * height))
            for row in range(ROW_COUNT)
            for column in range(COLUMN_COUNT)
        ]

    def _take_screenshot(self, document: str, size: tuple[int, int], settings: TextSettings) -> Image.Image:
        with tempfile.TemporaryDirectory() as name:
            directory = Path(name)
            (directory / "page.html").write_text(document, "utf-8")
            (directory / "fonts.conf").write_text(
                f"<fontconfig>{''.join(f'<dir>{path}</dir>' for path in self.font_directories)}"
                f"<cachedir>{self.font_cache}</cachedir>"
                f'<match><edit name="rgba"><const>{"rgb" if settings.subpixel else "none"}</const></edit>'
                f'<edit name="hintstyle"><const>hint{settings.hinting}</const></edit></match></fontconfig>'
            )
            subprocess.run(
                [
                    "chromium",
                    "--headless",
                    "--disable-gpu",
                    "--hide-scrollbars",
                    *OFFLINE_FLAGS,
                    f"--user-data-dir={directory}/user",
                    *(["--no-sandbox"] if os.geteuid() == 0 else []),  # Chromium's sandbox cannot run as root
                    f"--font-render-hinting={settings.hinting}",
                    *(["--enable-font-subpixel-positioning"] if settings.hinting == "none" else []),
                    "--enable-lcd-text" if settings.subpixel else "--disable-lcd-text",
                    f"--window-size={size[0]},{size[1] + 200}",  # the window includes the browser's toolbar
                    f"--screenshot={directory}/page.png",
                    (directory / "page.html").as_uri(),
                ],
                env={**os.environ, "FONTCONFIG_FILE": str(directory / "fonts.conf")},
                check=True,
                capture_output=True,
            )
            return Image.open(directory / "page.png").convert("RGB")


def _generate_prose(letter_range: tuple[int, int], random: Random) -> list[str]:
    def generate_word() -> str:
        return "".join(chr(random.randint(*letter_range)) for _ in range(random.randint(2, 7)))

    return [" ".join(generate_word() for _ in range(40)) for _ in range(50)]
