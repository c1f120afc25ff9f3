"""Build the corpus file from a seed."""

import io
import logging
import shutil
import zipfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from random import Random
from typing import Any

from PIL import Image

from scunwarp._runtime.extras import require_extra
from scunwarp._runtime.files import atomic_output
from scunwarp.errors import ExternalToolError
from scunwarp.training.corpus import Split, package_images, sources
from scunwarp.training.corpus.browser import PageRenderer
from scunwarp.training.corpus.text_renderer import LETTERS, SYMBOLS

PASSAGE_COUNT = 2000
FONT_CHARACTERS = "".join(map(chr, range(0x20, 0x180))) + SYMBOLS + LETTERS + "‘’“”—…"
LOSSLESS = {"lossless": True, "quality": 40, "method": 3}


def write_corpus(path: Path, package_directory: Path, seed: int, report: Callable[[str], None]) -> None:
    """Write the corpus to `path`. It takes about 38 MB.

    Args:
        path: The zip file to write.
        package_directory: Where Debian packages are unpacked. Packages that are already there are reused.
        seed: Seed for the selection of images and the generated pages.
        report: Called with one line for each kind of image that has been written.
    """
    require_extra("corpus")
    if missing := [program for program in ("apt-get", "dpkg-deb", "chromium") if not shutil.which(program)]:
        raise ExternalToolError(
            f"Building the corpus needs Debian with chromium, and {missing[0]} was not found. "
            "Install it, or build the corpus elsewhere and pass it with --corpus."
        )
    package_directory.mkdir(parents=True, exist_ok=True)
    package_directory, random = package_directory.resolve(), Random(seed)
    sources.fetch_packages(package_directory)
    passages = sources.extract_paragraphs(package_directory, "en-US") + sources.extract_listings(package_directory)
    random.shuffle(passages)
    with atomic_output(path) as partial_path, zipfile.ZipFile(partial_path, "w", zipfile.ZIP_DEFLATED) as archive:
        for split, split_sources in sources.SOURCES.items():
            passage_count = int(PASSAGE_COUNT * split_sources.size_fraction)
            archive.writestr(f"{split}/text/lines.txt", "\n".join(passages.pop() for _ in range(passage_count)))
            for font in sources.find_fonts(package_directory, split):
                archive.writestr(f"{split}/fonts/{font.name}", _subset_font(font))
            _write_images(archive, package_directory, split, random, report)


def _write_images(
    archive: zipfile.ZipFile, package_directory: Path, split: Split, random: Random, report: Callable[[str], None]
) -> None:
    split_sources = sources.SOURCES[split]

    def write_samples(
        kinds: list[str], samples: Iterable[tuple[Image.Image, ...]], megabytes: float, options: Mapping[str, Any]
    ) -> list[bytes]:
        """Write one image of each kind per sample until the budget is spent, and return the first kind's files."""
        remaining_bytes, written = megabytes * 1e6 * split_sources.size_fraction, list[bytes]()
        for sample in samples:
            files = [_encode_webp(image, options) for image in sample]
            remaining_bytes -= sum(map(len, files))
            if remaining_bytes < 0:
                break
            for kind, data in zip(kinds, files, strict=True):
                archive.writestr(f"{split}/{kind}/{len(written):04}.webp", data)
            written.append(files[0])
        report(f"{split}: {len(written)} {', '.join(kinds)}")
        return written

    arguments = package_directory, split_sources, random
    scenes = write_samples(["scenes"], zip(package_images.read_scenes(*arguments)), 6.5, {"quality": 68})
    write_samples(["photos"], zip(package_images.read_photos(*arguments)), 8, {"quality": 95})
    write_samples(["screenshots"], zip(package_images.read_screenshots(*arguments)), 8, LOSSLESS)
    renderer = PageRenderer(package_directory, split, scenes, random)
    write_samples(["pages"], zip(renderer.render_pages()), 9.5, LOSSLESS)
    write_samples(["native-low", "native-high"], renderer.render_native_pairs(), 4.5, LOSSLESS)


def _subset_font(path: Path) -> bytes:
    """Keep the glyphs of `FONT_CHARACTERS`, with their hinting and kerning."""
    from fontTools import subset  # type: ignore[import-untyped]

    options = subset.Options(layout_features=[], legacy_kern=True, notdef_outline=True)
    options.drop_tables += ["MATH"]
    logging.getLogger("fontTools").setLevel(logging.ERROR)  # it warns about every unknown table
    font, subsetter, file = subset.load_font(path, options), subset.Subsetter(options), io.BytesIO()
    subsetter.populate(text=FONT_CHARACTERS)
    subsetter.subset(font)
    subset.save_font(font, file, options)
    return file.getvalue()


def _encode_webp(image: Image.Image, options: Mapping[str, Any]) -> bytes:
    file = io.BytesIO()
    image.save(file, "WEBP", **options)
    return file.getvalue()
