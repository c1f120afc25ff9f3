"""A seeded random number generator for both Python scalars and device tensors."""

from random import Random

import torch
from torch import Tensor


def sample_log_uniform(r: Random, low: float, high: float) -> float:
    return float(low * (high / low) ** r.random())


class RandomSampler(Random):
    """`Random`, extended with `sample_*` methods that return tensors of a given shape on `device`."""

    def __new__(cls, seed: int, device: torch.device) -> "RandomSampler":
        return super().__new__(cls)  # in Python 3.10, `Random.__new__` rejects a second argument

    def __init__(self, seed: int, device: torch.device) -> None:
        super().__init__(seed)
        self.device = device
        self.generator = torch.Generator(device).manual_seed(seed)

    def sample_uniform(self, low: float, high: float, *shape: int) -> Tensor:
        return torch.rand(shape, generator=self.generator, device=self.device) * (high - low) + low

    def sample_normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self.generator, device=self.device)

    def sample_bernoulli(self, probability: float, *shape: int) -> Tensor:
        return self.sample_uniform(0, 1, *shape) < probability

    def log_uniform(self, low: float, high: float) -> float:
        return sample_log_uniform(self, low, high)
