"""The result type of all decoders."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from scunwarp.images.metadata import Metadata

Samples = NDArray[Any]


@dataclass(frozen=True)
class Frame:
    """One frame or page of a file, before its pixels are decoded.

    Attributes:
        size: The stored (width, height).
        metadata: What is needed to display the decoded pixels.
        decode: Returns H×W or H×W×C gray or RGB samples with optional straight alpha, as uint8, uint16 or float32.
    """

    size: tuple[int, int]
    metadata: Metadata
    decode: Callable[[], Samples]
