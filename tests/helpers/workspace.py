"""Create and inspect files in the working directory."""

from pathlib import Path

import pypdfium2
from PIL import Image


def create_files(*names, content=b"x"):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content)


def create_gray_image(path, *levels):
    """Write an 8×8 image with one frame for each gray level."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    first_frame, *other_frames = (Image.new("L", (8, 8), level) for level in levels)
    first_frame.save(path, append_images=other_frames)


def read_gray_levels(directory):
    """Map the name of each visible file in `directory` to the gray level of its first pixel."""
    levels = {}
    for path in Path(directory).glob("[!.]*"):
        with Image.open(path) as image:
            levels[path.name] = image.convert("L").getpixel((0, 0))
    return levels


def read_all_files():
    """Map the path of each file below the working directory, hidden or not, to its content."""
    return {path.as_posix(): path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def read_page_ratios(path):
    with pypdfium2.PdfDocument(path) as document:
        return [round(page.get_width() / page.get_height(), 2) for page in document]
