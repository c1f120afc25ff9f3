"""What the restorer's and the tone estimator's tasks share: a replay buffer of simulated pairs, and validation."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple

import torch
from torch import Tensor

from scunwarp.training.content_pool import GPU_WORKER_COUNT, ContentPool
from scunwarp.training.corpus import Corpus
from scunwarp.training.simulation.parameters import ParameterSampler
from scunwarp.training.simulation.rng import RandomSampler

BUFFER_GROUP_COUNT = 64  # groups of pairs that batches are drawn from
VALIDATION_GROUP_COUNT = 8
MIN_SQUARED_ERROR = 1e-5  # caps a validation PSNR at 50 dB


class ImagePairs(NamedTuple):
    photo: Tensor  # N×3×S×S in 0..1
    target: Tensor  # N×3×S×S in 0..1
    is_degraded: Tensor  # N: 1 where `photo` went through the simulator, and 0 where it is digital


class PairTask(ABC):
    """Simulating a pair costs more than a training step on it, so each is used `reuse_count` times, flipped at random.

    Pairs are made in groups of `batch_size`, which share some of the simulator's choices. A batch mixes many groups.
    """

    batch_size: int
    reuse_count: int

    def __init__(self, corpus: Corpus, device: torch.device) -> None:
        self.corpus, self.device = corpus, device
        pool = ContentPool(Corpus(corpus.path, "validation"), device, seed=0)
        sampler = ParameterSampler(RandomSampler(0, device), self.batch_size)
        self.validation_pairs = [self.make_pairs(pool, sampler) for _ in range(VALIDATION_GROUP_COUNT)]

    @abstractmethod
    def make_pairs(self, pool: ContentPool, sampler: ParameterSampler) -> ImagePairs: ...

    @abstractmethod
    def predict(self, network: Any, photo: Tensor) -> Tensor: ...

    def iter_batches(self, seed: int) -> Iterator[ImagePairs]:
        rng = RandomSampler(seed, self.device)
        pool = ContentPool(self.corpus, self.device, seed, 0 if self.device.type == "cpu" else GPU_WORKER_COUNT)
        sampler, buffer = ParameterSampler(rng, self.batch_size), list[Tensor]()
        for group_index in count():
            group = self.make_pairs(pool, sampler)
            buffer = buffer or [field.new_empty(BUFFER_GROUP_COUNT, *field.shape, dtype=torch.half) for field in group]
            for stored, field in zip(buffer, group, strict=True):
                stored[group_index % BUFFER_GROUP_COUNT] = field
            stored_count = min(group_index + 1, BUFFER_GROUP_COUNT) * self.batch_size
            for _ in range(self.reuse_count):
                indices = torch.randint(stored_count, (self.batch_size,), generator=rng.generator, device=self.device)
                photo, target, is_degraded = (stored.flatten(0, 1)[indices] for stored in buffer)
                axes, transpose = rng.choice([[], [], [2], [3], [2, 3]]), rng.random() < 0.15
                photo, target = (
                    (image.mT if transpose else image).flip(axes).contiguous() for image in (photo, target)
                )
                yield ImagePairs(photo.float(), target.float(), is_degraded.float())

    def validate(self, network: Any) -> dict[str, float]:
        """Return the mean RGB PSNR before and after, on content that training never sees."""
        before = [_compute_psnr(pairs.photo, pairs.target) for pairs in self.validation_pairs]
        after = [_compute_psnr(self.predict(network, pairs.photo), pairs.target) for pairs in self.validation_pairs]
        return {"input dB": torch.cat(before).mean().item(), "output dB": torch.cat(after).mean().item()}


def compute_error(output: Tensor, target: Tensor, overshoot_weight: float) -> Tensor:
    """Return output - target, where values beyond 0..1, which get clamped in the end, count by `overshoot_weight`."""
    return torch.lerp(output.clamp(0, 1), output, overshoot_weight) - target


def compute_mean_magnitude(error: Tensor) -> Tensor:
    """Return each image's mean absolute value, smoothed around zero."""
    return (error.square() + 1e-6).sqrt().mean((1, 2, 3))


def _compute_psnr(images: Tensor, target: Tensor) -> Tensor:
    return -10 * ((images.clamp(0, 1) - target).square().mean((1, 2, 3)) + MIN_SQUARED_ERROR).log10()
