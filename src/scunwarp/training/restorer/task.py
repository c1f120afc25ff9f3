"""The restorer's loss and validation metrics."""

import torch
from torch import Tensor
from torch.nn import functional as F

from scunwarp.nn.restorer import Restorer
from scunwarp.training.content_pool import ContentPool
from scunwarp.training.corpus import Corpus
from scunwarp.training.pair_task import ImagePairs, PairTask, compute_error, compute_mean_magnitude
from scunwarp.training.restorer.pairs import DIGITAL_PROBABILITY, make_restorer_pairs
from scunwarp.training.simulation.parameters import ParameterSampler
from scunwarp.training.simulation.processing import compute_luma

LOSS_FLOOR = 0.02
CLASSIFIER_WEIGHT = 0.01
EDGE_WEIGHT = 0.3
MIN_EDGE_CONTRAST = 0.012  # a weaker step in the target is shading, not an edge


class RestorerTask(PairTask):
    reuse_count = 6

    def __init__(self, corpus: Corpus, device: torch.device) -> None:
        self.batch_size, self.side = (8, 128) if device.type == "cpu" else (24, 320)
        super().__init__(corpus, device)

    def make_pairs(self, pool: ContentPool, sampler: ParameterSampler) -> ImagePairs:
        return make_restorer_pairs(pool, self.side, sampler)

    def predict(self, network: Restorer, photo: Tensor) -> Tensor:
        return network(photo)

    def compute_loss(self, network: Restorer, pairs: ImagePairs) -> Tensor:
        error = compute_error(network(pairs.photo), pairs.target, overshoot_weight=0.1)
        # The root mean square stresses large errors. The pooled differences stress broad, faint bands.
        root_mean_square = (error.square().mean((1, 2, 3)) + 1e-6).sqrt()
        pooled = F.avg_pool2d(error, 8)
        bands = compute_mean_magnitude(pooled.diff(dim=2)) + compute_mean_magnitude(pooled.diff(dim=3))
        # The logarithm weighs light and heavy degradations alike.
        magnitude = compute_mean_magnitude(error) + 0.3 * root_mean_square + 0.7 * bands
        class_weights = 0.5 / torch.where(pairs.is_degraded > 0, 1 - DIGITAL_PROBABILITY, DIGITAL_PROBABILITY)
        classification = F.binary_cross_entropy_with_logits(
            network.classifier(pairs.photo), pairs.is_degraded, class_weights
        )
        edge_loss = EDGE_WEIGHT * _compute_relative_edge_error(error, pairs.target)
        return 0.1 * (magnitude + LOSS_FLOOR).log().mean() + edge_loss + CLASSIFIER_WEIGHT * classification

    def validate(self, network: Restorer) -> dict[str, float]:
        """Return the PSNRs, and the accuracy of telling photos from digital images."""
        correct = [(network.classifier(pairs.photo) > 0) == pairs.is_degraded.bool() for pairs in self.validation_pairs]
        return super().validate(network) | {"classifier %": 100 * torch.cat(correct).float().mean().item()}


def _compute_relative_edge_error(error: Tensor, target: Tensor) -> Tensor:
    """Return the mean error of the target's luma steps, as a fraction of each step.

    Faint text and thin rules cover few pixels and few levels, so erasing them would otherwise cost almost nothing.
    """
    error_luma, target_luma = compute_luma(error), compute_luma(target)
    total = error.new_zeros(())
    for axis in (2, 3):
        steps = target_luma.diff(dim=axis).abs()
        is_edge = steps > MIN_EDGE_CONTRAST
        relative_error = is_edge * error_luma.diff(dim=axis).abs() / (steps + 2 * MIN_EDGE_CONTRAST)
        edge_fraction = is_edge.float().mean((1, 2, 3))
        total = total + (relative_error.mean((1, 2, 3)) / (edge_fraction + 0.02)).mean() / 2
    return total
