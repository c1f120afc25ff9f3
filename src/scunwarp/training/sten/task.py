"""STEN's batches and validation."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice, repeat

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader

from scunwarp.nn.sten import STEN
from scunwarp.training.corpus import Corpus
from scunwarp.training.simulation.jpeg import RGB_TO_YCBCR
from scunwarp.training.simulation.rng import RandomSampler
from scunwarp.training.sten.atlas import ImageAtlas
from scunwarp.training.sten.content import ContentSampler, RenderedContent
from scunwarp.training.sten.loss import compute_loss, compute_squared_errors, predict_patches
from scunwarp.training.sten.pairs import TrainingPairs, concatenate_pairs, make_pairs
from scunwarp.training.sten.recipes import DegradationRecipe, sample_recipes

CPU_BATCH_SIZE, GPU_BATCH_SIZE = 4, 64  # samples
GROUPS_PER_POOL = 64  # a group is one batch of one recipe; the groups of a pool are shuffled together
VALIDATION_SAMPLE_COUNT = 8
SCREENS = ("screenshots", "pages")
BICUBIC_X2 = DegradationRecipe("bicubic", 2)
VALIDATION_CASES = {
    "x2": (BICUBIC_X2, SCREENS),
    "x4": (DegradationRecipe("bicubic", 4), SCREENS),
    "warp": (DegradationRecipe("bicubic", 2.4, warped=True), SCREENS),
    "box": (DegradationRecipe("box", 2, kernel="box"), SCREENS),
    "nearest": (DegradationRecipe("nearest", 2, kernel="nearest"), SCREENS),
    "native": (DegradationRecipe("native", 4), ("native pages",)),
    "jpeg": (replace(BICUBIC_X2, quality=(40, 80)), SCREENS),
    "camera": (DegradationRecipe("camera", 2, quality=(75, 95)), SCREENS),
    "video": (DegradationRecipe("camera", 2.5, quality=(65, 90), video=True, distant=True), SCREENS),
    "photos": (BICUBIC_X2, ("photos",)),
    "own x2": (BICUBIC_X2, ("own",)),
}


class STENTask:
    """Trains on a corpus, on a user's screenshots `own_images`, or on both."""

    def __init__(
        self,
        corpus: Corpus | None,
        device: torch.device,
        own_images: Sequence[np.ndarray] = (),
        own_validation_images: Sequence[np.ndarray] = (),
    ) -> None:
        self.corpus, self.device = corpus, device
        self.to_ycbcr = RGB_TO_YCBCR.to(device)
        self.batch_size = CPU_BATCH_SIZE if device.type == "cpu" else GPU_BATCH_SIZE
        self.content = ContentSampler(corpus, own_images, device)
        content = ContentSampler(replace(corpus, split="validation") if corpus else None, own_validation_images, device)
        rng = RandomSampler(0, device)
        self.validation_pairs = {
            name: concatenate_pairs(
                [_make_group(content, dict.fromkeys(kinds, 1), recipe, 1, rng) for _ in range(VALIDATION_SAMPLE_COUNT)]
            )
            for name, (recipe, kinds) in VALIDATION_CASES.items()
            if content.atlases.keys() >= set(kinds)
        }

    def iter_batches(self, seed: int) -> Iterator[TrainingPairs]:
        """Yield batches of mixed recipes indefinitely."""
        rng = RandomSampler(seed, self.device)
        groups = self._iter_groups(rng)
        pending = list(islice(groups, GROUPS_PER_POOL))
        while True:
            pool, pending = concatenate_pairs(pending), []
            for indices in rng.sample_uniform(0, 1, len(pool.tiles)).argsort().split(self.batch_size):
                yield TrainingPairs(*(field[indices] for field in pool))
                pending.append(next(groups))  # one group per step, which overlaps with the step on a GPU

    def compute_loss(self, network: STEN, pairs: TrainingPairs) -> Tensor:
        """Return the scalar training loss."""
        return compute_loss(network, pairs, self.to_ycbcr)

    def validate(self, network: STEN) -> dict[str, float]:
        """Return the mean luma gain over bicubic, in dB, on content that training never sees."""
        metrics = {}
        for name, pairs in self.validation_pairs.items():
            prediction = predict_patches(network, pairs, network.estimate_degradation(pairs.tiles))
            bicubic, blended = (
                compute_squared_errors(colors.clamp(0, 1), pairs, self.to_ycbcr)[..., 0].mean(1) + 1e-6
                for colors in (prediction.bicubic, prediction.blend())
            )
            metrics[name] = 10 * (bicubic / blended).log10().mean().item()
        return metrics

    def _iter_groups(self, rng: RandomSampler) -> Iterator[TrainingPairs]:
        size, worker_count = (1, 0) if self.device.type == "cpu" else (6, 3)
        renderings: Iterable[dict[str, ImageAtlas]] = repeat({})
        if self.corpus:
            dataset = RenderedContent(self.corpus, rng.getrandbits(32), size)
            renderings = DataLoader(dataset, None, num_workers=worker_count, generator=torch.Generator())
        for atlases in renderings:
            self.content.atlases |= {kind: atlas.to(self.device) for kind, atlas in atlases.items()}
            for recipe in sample_recipes(GROUPS_PER_POOL, rng):
                # Without a corpus there are no native pairs, and a box filter is the closest substitute.
                available = (
                    recipe
                    if self.content.get_weights(recipe)
                    else replace(recipe, degradation_type="box", kernel="box")
                )
                yield _make_group(self.content, self.content.get_weights(available), available, self.batch_size, rng)


def _make_group(
    content: ContentSampler, weights: Mapping[str, float], recipe: DegradationRecipe, count: int, rng: RandomSampler
) -> TrainingPairs:
    return make_pairs(lambda side: content.sample_crops(weights, count, side, rng), recipe, rng)
