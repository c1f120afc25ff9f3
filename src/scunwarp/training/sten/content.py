"""High-resolution content for STEN's training pairs, from the corpus and from renderers."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from random import Random

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import IterableDataset, get_worker_info

from scunwarp.training.corpus import NATIVE_SCALE, Corpus
from scunwarp.training.corpus.dead_leaves import render_dead_leaves
from scunwarp.training.corpus.text_renderer import TextRenderer
from scunwarp.training.simulation.parameters import ParameterSampler
from scunwarp.training.simulation.rng import RandomSampler
from scunwarp.training.sten.atlas import ATLAS_SIZE, ImageAtlas
from scunwarp.training.sten.pairs import TILES_PER_SAMPLE
from scunwarp.training.sten.recipes import DegradationRecipe
from scunwarp.training.sten.resampling import resample_images

# "own" is a user's screenshots, which make up half of the content when present.
RESIZED_WEIGHTS = {
    "screenshots": 0.28, "pages": 0.27, "native-high": 0.05, "text": 0.17, "photos": 0.2, "leaves": 0.03, "own": 1
}  # fmt: skip
CAMERA_WEIGHTS = RESIZED_WEIGHTS | {"text": 0.24, "photos": 0.06, "leaves": 0.01, "slides": 0.1}
# The degradation of a distant slide is also estimated on the room around it.
DISTANT_WEIGHTS = {
    "screenshots": 0.04,
    "pages": 0.2,
    "text": 0.05,
    "slides": 0.7,
    "photos": 0.1,
    "leaves": 0.03,
    "own": 1,
}
NATIVE_WEIGHTS = {"native pages": 0.6, "native text": 0.4}
NATURAL_KINDS = ("photos", "leaves")
DEFOCUS_PROBABILITY = 0.2  # of photographs that are out of focus at the high resolution too, and must stay so
# A preview or an embedded screenshot is resampled at the high resolution too, and its soft text must stay soft.
RESCALED_KINDS, RESCALE_PROBABILITY, RESCALE_RANGE = ("screenshots", "pages", "text"), 0.07, (1.2, 2.6)
INSET_PROBABILITY = 0.08  # of screen content with a photograph in it


class ContentSampler:
    """Samples crops from one atlas for each kind of content."""

    def __init__(self, corpus: Corpus | None, own_images: Sequence[np.ndarray], device: torch.device) -> None:
        images = {"own": list(own_images)}
        if corpus:
            images |= {
                kind: list(corpus.read_images(kind)) for kind in ("screenshots", "pages", "photos", "native-high")
            }
            images["native pages"] = list(
                map(stack_native_pair, corpus.read_images("native-low"), images["native-high"])
            )
        self.atlases = {kind: ImageAtlas(group, device) for kind, group in images.items() if group}

    def get_weights(self, recipe: DegradationRecipe) -> dict[str, float]:
        """Return the sampling weight of each kind of content that is available for `recipe`."""
        weights_by_type = {"native": NATIVE_WEIGHTS, "camera": DISTANT_WEIGHTS if recipe.distant else CAMERA_WEIGHTS}
        weights = weights_by_type.get(recipe.degradation_type, RESIZED_WEIGHTS)
        return {kind: weight for kind, weight in weights.items() if kind in self.atlases}

    def sample_crops(self, weights: Mapping[str, float], count: int, side: int, rng: RandomSampler) -> Tensor:
        """Return count×TILES_PER_SAMPLE×C×side×side crops in 0..1. The crops of a sample share an atlas page."""
        counts = Counter(rng.choices(list(weights), list(weights.values()), k=count))
        groups = []
        for kind, kind_count in counts.items():
            crops = self._crop_atlas(kind, kind_count, side, rng)
            if kind not in NATURAL_KINDS and "photos" in weights and rng.random() < INSET_PROBABILITY:
                mask = ParameterSampler(rng, kind_count * TILES_PER_SAMPLE).sample_rectangle_mask(side, 0.3, 1.2)
                crops = self._crop_atlas("photos", kind_count, side, rng).where(
                    mask.unflatten(0, crops.shape[:2]), crops
                )
            groups.append(crops)
        return torch.cat(groups)

    def _crop_atlas(self, kind: str, count: int, side: int, rng: RandomSampler) -> Tensor:
        if kind in RESCALED_KINDS and rng.random() < RESCALE_PROBABILITY:
            source_side = min(ATLAS_SIZE, round(side * rng.log_uniform(*RESCALE_RANGE)))
            crops = self.atlases[kind].sample_crops(count, TILES_PER_SAMPLE, source_side, rng)
            return resample_images(crops / 255, side, rng.choice(["bicubic", "bilinear", "box"]), rng)
        crops = self.atlases[kind].sample_crops(count, TILES_PER_SAMPLE, side, rng)
        if kind not in NATURAL_KINDS:
            return crops / 255
        crops = rng.choice([crops, crops.mT]).flip(rng.choice([[3], [4], [3, 4], []])) / 255
        return _apply_defocus(crops, rng) if rng.random() < DEFOCUS_PROBABILITY else crops


class RenderedContent(IterableDataset[dict[str, ImageAtlas]]):
    """Yields new atlases of the kinds that are rendered on the CPU. `size` scales the number of pages."""

    def __init__(self, corpus: Corpus, seed: int, size: int) -> None:
        self.corpus, self.seed, self.size = corpus, seed, size

    def __iter__(self) -> Iterator[dict[str, ImageAtlas]]:
        worker = get_worker_info()
        random = Random(f"{self.seed} {worker and worker.id}")
        renderer, side = TextRenderer(self.corpus, random), ATLAS_SIZE
        while True:
            images = {
                "text": [renderer.render_page(side, 3 * side) for _ in range(self.size)],
                "slides": [renderer.render_page(side, 3 * side, slide=True) for _ in range(self.size)],
                "leaves": [render_dead_leaves(side, random) for _ in range(1 + self.size // 3)],
                "native text": [
                    stack_native_pair(*renderer.render_native_pair(side, side)) for _ in range(1 + self.size // 3)
                ],
            }
            yield {kind: ImageAtlas(group, torch.device("cpu")) for kind, group in images.items()}


def stack_native_pair(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Return `low` with the pixels of `high` appended as channels, in the order that `pixel_shuffle` inverts."""
    height, width, _ = low.shape
    blocks = high.reshape(height, NATIVE_SCALE, width, NATIVE_SCALE, 3).transpose(0, 2, 4, 1, 3)
    return np.dstack([low, blocks.reshape(height, width, -1)])


def _apply_defocus(crops: Tensor, rng: RandomSampler) -> Tensor:
    """Enlarge a part of each of N×T×3×S×S crops with a Gaussian kernel, and add sensor noise."""
    count, tile_count, _, side, _ = crops.shape
    part_side = round(side / rng.log_uniform(1, 3))
    blurred = resample_images(crops[..., :part_side, :part_side], side, "gaussian", rng)
    noise = rng.sample_uniform(0, 1.5, count, 1, 1, 1, 1) * rng.sample_normal(count, tile_count, 1, side, side)
    return (blurred * 255 + noise).round().clamp(0, 255) / 255
