"""Screenshots and photographs extracted from Debian packages."""

import io
import re
from collections.abc import Iterator
from itertools import chain, zip_longest
from pathlib import Path
from random import Random

import numpy as np
from PIL import Image

from scunwarp.images import load
from scunwarp.training.corpus.sources import SplitSources, find_files

MIN_SCREENSHOT_SIDE = 128
MAX_SCREENSHOT_SIZE = (1024, 720)
MIN_EDGE_STEP = 24  # in 8-bit levels
MIN_EDGE_FRACTION = 0.01
MIN_ISOLATED_EDGE_FRACTION = 0.4
MIN_SCENE_SIDE = 200
SCENE_SIDE = 448
PHOTO_SIDE_RANGE = (480, 720)
MIN_PHOTO_DOWNSAMPLING = 2  # removes the source file's own blur and compression artifacts


def read_screenshots(package_directory: Path, sources: SplitSources, random: Random) -> Iterator[Image.Image]:
    """Yield screenshots from each manual in turn, so that no package fills the byte budget alone."""
    groups = []
    for package in sources.manuals:
        paths = list({path.name: path for path in find_files(package_directory / package, r".*\.png")}.values())
        groups.append(_filter_screenshots(random.sample(paths, len(paths))))
    return filter(None, chain.from_iterable(zip_longest(*groups)))


def has_sharp_edges(pixels: np.ndarray) -> bool:
    """Return whether edges between flat colors are one pixel wide, which they are not in a resized screenshot."""
    step = np.abs(np.diff(pixels[..., 1].astype(np.int16), axis=0))
    edges = step[1:-1] > MIN_EDGE_STEP
    isolated = edges & ((step[:-2] == 0) | (step[2:] == 0))
    return bool(edges.mean() > MIN_EDGE_FRACTION and isolated.sum() > MIN_ISOLATED_EDGE_FRACTION * edges.sum())


def read_scenes(package_directory: Path, sources: SplitSources, random: Random) -> Iterator[Image.Image]:
    """Yield photographs of varied subjects, at most `SCENE_SIDE` pixels long."""
    scenes = _open_scenes(package_directory, sources)
    return (_downsample_image(scene, SCENE_SIDE) for scene in random.sample(scenes, len(scenes)))


def read_photos(package_directory: Path, sources: SplitSources, random: Random) -> Iterator[Image.Image]:
    """Yield wallpapers and large scenes, downsampled by at least `MIN_PHOTO_DOWNSAMPLING`."""
    wallpapers = [
        Image.open(io.BytesIO(path.read_bytes()))
        for package in sources.wallpapers
        for path in find_files(package_directory / package, r"(?!screenshot)[^/]*\.jpg")
    ]
    photos = [photo for photo in wallpapers if photo.width > photo.height] + _open_scenes(package_directory, sources)
    for photo in random.sample(photos, len(photos)):
        side = min(random.randint(*PHOTO_SIDE_RANGE), max(photo.size) // MIN_PHOTO_DOWNSAMPLING)
        if side >= PHOTO_SIDE_RANGE[0]:
            yield _downsample_image(photo, side)


def _filter_screenshots(paths: list[Path]) -> Iterator[Image.Image]:
    width, height = MAX_SCREENSHOT_SIZE
    for path in paths:
        pixels = load(path).to_rgb8()[:height, :width]
        if min(pixels.shape[:2]) >= MIN_SCREENSHOT_SIDE and has_sharp_edges(pixels):
            yield Image.fromarray(pixels)


def _open_scenes(package_directory: Path, sources: SplitSources) -> list[Image.Image]:
    paths = {
        path.name: path
        for package, pattern in sources.scenes.items()
        for path in find_files(package_directory / package, pattern)
    }
    images = (Image.open(io.BytesIO(data)) for path in paths.values() for data in _read_image_files(path))
    return [image for image in images if image.mode == "RGB" and min(image.size) >= MIN_SCENE_SIDE]


def _read_image_files(path: Path) -> list[bytes]:
    """Return the file's contents or, for a Qt resource bundle, the WebP files that it stores uncompressed."""
    data = path.read_bytes()
    if path.suffix != ".rcc":
        return [data]
    headers = re.finditer(rb"RIFF(....)WEBP", data, re.DOTALL)
    return [data[header.start() : header.end(1) + int.from_bytes(header[1], "little")] for header in headers]


def _downsample_image(image: Image.Image, max_side: int) -> Image.Image:
    image.thumbnail((max_side, max_side), Image.Resampling.LANCZOS)
    return image.convert("RGB")
