"""GIF decoding."""

from typing import IO

from PIL.GifImagePlugin import GifImageFile

from scunwarp.images.decoders.frame import Frame
from scunwarp.images.decoders.pillow import list_frames
from scunwarp.images.metadata import Metadata


def read_frames(stream: IO[bytes]) -> list[Frame]:
    """Return each frame, composited on those before it."""
    return list_frames(GifImageFile(stream), Metadata())
