"""Opening of paths, bytes and file objects as seekable binary streams."""

import io
import os
from pathlib import Path
from typing import IO, Any

from scunwarp.errors import ImageError, NotFoundError

FileLike = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes]


def open_stream(image: Any) -> IO[bytes]:
    """Return a new stream of the contents of `image`. A file object is left open, and need not be seekable."""
    if isinstance(image, str | os.PathLike):
        try:
            # Path.expanduser raises RuntimeError for a name such as "~lock.png", which is no user's home directory.
            return Path(os.path.expanduser(image)).open("rb")  # noqa: PTH111
        except FileNotFoundError as error:
            raise NotFoundError(f"The image file {image} does not exist.") from error
        except (OSError, ValueError) as error:
            raise ImageError(f"Cannot read the image file {image}: {getattr(error, 'strerror', error)}.") from error
    if isinstance(image, bytes | bytearray | memoryview):
        return io.BytesIO(image)
    if isinstance(image, io.TextIOBase):
        raise ImageError('`image` is a file in text mode. Open it with mode="rb".')
    if not hasattr(image, "read"):
        raise ImageError(
            "`image` must be a path, bytes, a binary file, a Pillow image, a NumPy array or a tensor; "
            f"got {type(image).__name__}."
        )
    if getattr(image, "closed", False):
        raise ImageError("`image` is a closed file. Pass it while it is open, or pass its path.")
    if hasattr(image, "seekable") and image.seekable():
        image.seek(0)
    return io.BytesIO(image.read())


def read_range(stream: IO[bytes], start: int = 0, length: int = -1) -> bytes:
    """Return up to `length` bytes from the offset `start`; by default, the whole stream."""
    stream.seek(start)
    return stream.read(length)
