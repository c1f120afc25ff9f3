"""Splitting an image into tiles that overlap by a halo."""

import math
from itertools import product
from typing import NamedTuple

from scunwarp.geometry import Box, Size


class Tile(NamedTuple):
    inner: Box  # the pixels that this tile is responsible for
    outer: Box  # `inner` with its halo, within the image

    @property
    def inner_slices(self) -> tuple[slice, slice]:
        """The rows and columns of `inner` in an array that covers `outer`."""
        return self.inner.relative_to(self.outer).slices


def split_into_tiles(size: Size, max_side: int, halo: int = 0, alignment: int = 1) -> list[Tile]:
    """Return tiles of about equal size that cover an image of `size`. Each starts at a multiple of `alignment`."""
    image = Box(0, 0, *size)
    width, height = (math.ceil(length / math.ceil(length / max_side) / alignment) * alignment for length in size)
    corners = product(range(0, image.bottom, height), range(0, image.right, width))
    boxes = (Box(left, top, left + width, top + height) for top, left in corners)
    return [Tile(box.intersect(image), box.expand(halo).intersect(image)) for box in boxes]
