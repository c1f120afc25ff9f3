"""Format-specific decoders. Each module has a `read_frames(stream)` that parses headers and defers the pixels.

Metadata is parsed apart from the pixel data, so that damaged or oversized metadata cannot make a decoder fail. No
module in this package imports torch.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import IO

from PIL import Image

from scunwarp._runtime.limits import check_input_size
from scunwarp.errors import ImageError, LimitError, ScunwarpError
from scunwarp.images.decoders.frame import Frame
from scunwarp.images.formats import SIGNATURE_LENGTH, SUPPORTED_FORMATS_MESSAGE, detect_format
from scunwarp.images.streams import read_range

__all__ = ["Frame", "read_frames", "translate_decode_errors"]

# These libraries log warnings about valid files. Without a handler, `logging` would print them to stderr.
for _logger_name in ("imagecodecs", "tifffile"):
    logging.getLogger(_logger_name).addHandler(logging.NullHandler())


@contextmanager
def translate_decode_errors() -> Iterator[None]:
    """Convert the exceptions of decoding libraries, which share no base class, to `ImageError` or `LimitError`."""
    try:
        yield
    except (ScunwarpError, MemoryError):
        raise
    except Image.DecompressionBombError as error:
        raise LimitError(f"The image exceeds its decoder's size limit: {error} Save it as PNG.") from error
    except Exception as error:
        reason = " ".join(str(error).split())
        raise ImageError(f"The image is truncated or damaged ({reason}). Copy or export it again.") from error


@translate_decode_errors()
def read_frames(stream: IO[bytes]) -> list[Frame]:
    """Return the frames or pages of an image file, at least one. They are valid while `stream` is open."""
    prefix = read_range(stream, 0, SIGNATURE_LENGTH)
    format_name = detect_format(prefix)
    if format_name is None:
        cause = "is not an image in a known format" if prefix else "is empty"
        raise ImageError(f"The file {cause}. {SUPPORTED_FORMATS_MESSAGE}")
    stream.seek(0)
    frames: list[Frame] = import_module(f"{__name__}.{format_name.lower()}").read_frames(stream)
    if not frames or any(0 in frame.size for frame in frames):
        raise ValueError("no pixels")
    for frame in frames:
        check_input_size(*frame.size)
    return frames
