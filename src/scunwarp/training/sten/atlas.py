"""Images of any size, packed into equal square pages on the training device for fast cropping."""

from collections.abc import Iterable, Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from scunwarp.training.simulation.rng import RandomSampler

ATLAS_SIZE = 512
CELL_SIZE = 32
CELLS_PER_SIDE = ATLAS_SIZE // CELL_SIZE


class ImageAtlas:
    """Packs H×W×C uint8 images into `pixels`, N×C×ATLAS_SIZE×ATLAS_SIZE. The first three channels are RGB."""

    def __init__(self, images: Iterable[np.ndarray], device: torch.device) -> None:
        pages = [torch.from_numpy(page).permute(2, 0, 1).contiguous() for page in _pack_pages(images)]
        self.pixels = torch.stack(pages).to(device)
        self.detail = torch.stack([_measure_detail(page) for page in pages]).to(device)

    def to(self, device: torch.device) -> "ImageAtlas":
        """Move the atlas to `device`, in place."""
        self.pixels, self.detail = self.pixels.to(device), self.detail.to(device)
        return self

    def sample_crops(self, count: int, crops_per_page: int, side: int, rng: RandomSampler) -> Tensor:
        """Return count×crops_per_page×C×side×side uint8 crops, centered in proportion to the local detail."""
        pages = torch.multinomial(self.detail.sum(1), count, True, generator=rng.generator)
        cells = torch.multinomial(self.detail[pages], crops_per_page, True, generator=rng.generator)
        centers = torch.stack([cells // CELLS_PER_SIDE, cells % CELLS_PER_SIDE]) + rng.sample_uniform(
            0, 1, 2, *cells.shape
        )
        top, left = ((centers * CELL_SIZE).long() - side // 2).clamp(0, ATLAS_SIZE - side)
        windows = self.pixels.unfold(2, side, 1).unfold(3, side, 1).permute(0, 2, 3, 1, 4, 5)
        return windows[pages[:, None], top, left].contiguous()


def _measure_detail(page: Tensor) -> Tensor:
    """Return a sampling weight for each cell. Rules and borders vary along one axis only, and count less."""
    green = page[None, 1].float()
    dx, dy = (F.avg_pool2d((green - green.roll(1, axis)).abs().clamp(max=32), CELL_SIZE) for axis in (2, 1))
    return (torch.minimum(dx, dy) + 0.1 * (dx + dy) + 1e-3).clamp(max=3).flatten()


def _pack_pages(images: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Pack images in rows, tallest first. The part that overflows a row or a page continues in the next."""
    pieces = [image[y : y + ATLAS_SIZE] for image in images for y in range(0, len(image), ATLAS_SIZE)]
    pieces.sort(key=len)
    rows: list[np.ndarray] = []
    while pieces:
        row = [pieces.pop()]
        while pieces and sum(piece.shape[1] for piece in row) < ATLAS_SIZE:
            row.append(pieces.pop())
        strip = np.hstack(
            [np.pad(piece, ((0, len(row[0]) - len(piece)), (0, 0), (0, 0)), "symmetric") for piece in row]
        )
        if strip.shape[1] > ATLAS_SIZE:
            pieces.append(strip[: len(row[-1]), ATLAS_SIZE:])
        rows.append(np.pad(strip[:, :ATLAS_SIZE], ((0, 0), (0, max(0, ATLAS_SIZE - strip.shape[1])), (0, 0)), "wrap"))
    column = np.vstack(rows)
    for y in range(0, len(column), ATLAS_SIZE):
        yield np.pad(column[y : y + ATLAS_SIZE], ((0, max(0, y + ATLAS_SIZE - len(column))), (0, 0), (0, 0)), "wrap")
