"""The finder's training task: its batches, augmentation, loss and validation metrics."""

from collections.abc import Iterable, Iterator
from itertools import islice
from random import Random

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.utils.data import DataLoader

from scunwarp.nn.finder import ErrorPrediction, Finder, FinderConfig, Proposals
from scunwarp.nn.side_fit import get_column_positions, get_corner_signs
from scunwarp.training.corpus import Corpus
from scunwarp.training.finder.samples import Batch, BatchDataset
from scunwarp.training.finder.textures import TextureGenerator

# A candidate is near a screen if no corner is off by more than the first fraction of a side, and far from the second.
NEAR_DISTANCE, FAR_DISTANCE = 0.2, 0.3
_MAX_REGRESSION_ERROR = 0.04  # beyond this another line was selected, which only the edge loss can correct
_CPU_BATCH_SIZE, _GPU_BATCH_SIZE = 4, 32
_CPU_VALIDATION_BATCHES, _GPU_VALIDATION_BATCHES = 4, 6

Measurements = tuple[Tensor, dict[str, Tensor]]


class FinderTask:
    """Trains a finder of `config` on scenes made of `corpus`, and validates it on the corpus's validation split."""

    def __init__(self, corpus: Corpus, device: torch.device, config: FinderConfig) -> None:
        self.config, self.device = config, device
        self.textures = TextureGenerator(corpus, Random(0))
        is_cpu = device.type == "cpu"
        self.batch_size = _CPU_BATCH_SIZE if is_cpu else _GPU_BATCH_SIZE
        held_out = TextureGenerator(Corpus(corpus.path, "validation"), Random(0))
        batches = BatchDataset(held_out, config, 0, self.batch_size)
        batch_count = _CPU_VALIDATION_BATCHES if is_cpu else _GPU_VALIDATION_BATCHES
        self.validation_batches = list(self._augment_batches(islice(batches, batch_count), 0))

    def iter_batches(self, seed: int) -> Iterator[Batch]:
        """Yield endless batches on the device. Scenes are drawn with OpenCV, so a GPU needs every core to feed it."""
        worker_count = 0 if self.device.type == "cpu" else torch.get_num_threads()
        dataset = BatchDataset(self.textures, self.config, seed, self.batch_size)
        return self._augment_batches(DataLoader(dataset, None, num_workers=worker_count), seed)

    def compute_loss(self, network: Finder, batch: Batch) -> Tensor:
        """Return the sum of the proposer's and E's losses."""
        proposer_loss, _ = _evaluate_proposals(network.propose(batch.overviews), batch)
        estimator_loss, _ = _evaluate_prediction(network(batch.views), batch, self.config)
        return proposer_loss + estimator_loss

    def validate(self, network: Finder) -> dict[str, float]:
        """Return metrics in percent."""
        metrics = [
            _evaluate_proposals(network.propose(batch.overviews), batch)[1]
            | _evaluate_prediction(network(batch.views), batch, self.config)[1]
            for batch in self.validation_batches
        ]
        return {name: 100 * torch.stack([row[name] for row in metrics]).mean().item() for name in metrics[0]}

    def _augment_batches(self, batches: Iterable[Batch], seed: int) -> Iterator[Batch]:
        generator = torch.Generator(self.device).manual_seed(seed)
        for fields in batches:
            batch = Batch(*(torch.as_tensor(field, device=self.device) for field in fields))
            yield batch._replace(
                overviews=_augment_images(batch.overviews, 0, generator),
                views=_augment_images(batch.views, len(batch.overviews), generator),
            )


def _evaluate_proposals(proposals: Proposals, batch: Batch) -> Measurements:
    on_screen, is_labeled = batch.on_screen.clamp(min=0), batch.on_screen >= 0
    weights = on_screen / (on_screen.sum(1, keepdim=True) + 1).sqrt()  # small screens count nearly as much as large
    distances = (proposals.corners - batch.corners).abs().sum(3)
    laplace_nll = (distances * (-proposals.log_scales).exp() / 2 + proposals.log_scales).mean(2)
    mask_loss = F.binary_cross_entropy_with_logits(proposals.logits, on_screen, reduction="none")
    predicted = (proposals.logits > 0) * is_labeled.float()
    return 6 * _compute_mean(mask_loss, is_labeled) + 0.8 * _compute_mean(laplace_nll, weights), {
        "mask IoU %": (predicted * on_screen).sum() / (torch.maximum(predicted, on_screen).sum() + 1e-6),
        "proposal error %": _compute_mean(distances.mean(2), weights),
    }


def _evaluate_prediction(prediction: ErrorPrediction, batch: Batch, config: FinderConfig) -> Measurements:
    """The twin loss is a finite difference of E's residual: it makes E's gradient point at the screen."""
    distance, twin_count = batch.offsets.abs().amax((1, 2)), len(batch.overviews)
    is_near = distance < NEAR_DISTANCE
    is_labeled, is_in_range = is_near | (distance > FAR_DISTANCE), distance < FAR_DISTANCE
    residuals = prediction.offsets - batch.offsets
    errors = torch.linalg.vector_norm(residuals, dim=2)
    twin_errors = (residuals[:twin_count] - residuals[-twin_count:]).abs().mean(2)
    targets = _compute_edge_targets(batch.offsets.clamp(-FAR_DISTANCE, FAR_DISTANCE), config)
    edge_loss = -(targets * prediction.edge_logits.log_softmax(2)).sum(2).mean((1, 2))
    near_loss = F.binary_cross_entropy_with_logits(prediction.logit, is_near.float(), reduction="none")
    loss = (
        1.5 * _compute_mean(near_loss, is_labeled)
        + _compute_mean(edge_loss + 15 * errors.clamp(max=_MAX_REGRESSION_ERROR).mean(1), is_in_range)
        + 40 * _compute_mean(twin_errors.clamp(max=_MAX_REGRESSION_ERROR / 4).mean(1), is_near[:twin_count])
    )
    return loss, {
        "E accuracy %": _compute_mean((prediction.logit > 0) == is_near, is_labeled),
        "E mean error %": _compute_mean(errors.mean(1), is_near),
        "E corners within 0.005 %": _compute_mean((errors < 0.005).float().mean(1), is_near),
        "E twin error %": _compute_mean(twin_errors.mean(1), is_near[:twin_count]),
    }


def _compute_mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / (weights.sum() + 1e-6)


def _compute_edge_targets(offsets: Tensor, config: FinderConfig) -> Tensor:
    """Return the true edges in the layout of `ErrorPrediction.edge_logits`, split between the two nearest depths."""
    corners, depth_count = offsets + get_corner_signs(offsets) / 2, 3 * config.view_margin
    columns = get_column_positions(config.view_span // 2, offsets.device)
    depths = []
    for first, second, axis, sign in ((0, 1, 0, -1), (1, 2, 1, 1), (3, 2, 0, 1), (0, 3, 1, -1)):
        a, b = corners[:, first, :, None], corners[:, second, :, None]
        position = torch.lerp(a[:, 1 - axis], b[:, 1 - axis], (columns - a[:, axis]) / (b[:, axis] - a[:, axis]))
        depths.append(((0.5 - sign * position) * config.view_span + config.view_margin - 0.5).clamp(0, depth_count - 1))
    distances = torch.stack(depths, 1)[:, :, None] - torch.arange(depth_count, device=offsets.device)[:, None]
    return (1 - distances.abs()).relu()


def _augment_images(images: Tensor, twin_count: int, generator: torch.Generator) -> Tensor:
    """Return N×H×W×4 uint8 images as N×4×H×W floats, each with its own tone curve, color and noise.

    The last `twin_count` images get the same treatment as the first.
    """

    def sample_uniform(*shape: int) -> Tensor:
        values = torch.rand(len(images) - twin_count, *shape, generator=generator, device=images.device) * 2 - 1
        return torch.cat([values, values[:twin_count]])

    planes = images.permute(0, 3, 1, 2).contiguous() / 255
    inside = (planes[:, 3:] > 0.99).float()
    rgb = (planes[:, :3] + 1e-3) ** (0.4 * sample_uniform(1, 1, 1)).exp()
    rgb = torch.lerp(rgb.mean(1, keepdim=True), rgb, 1 + sample_uniform(1, 1, 1) ** 3)
    rgb = rgb * (1 + 0.2 * sample_uniform(3, 1, 1) * sample_uniform(1, 1, 1) + 0.15 * sample_uniform(1, 1, 1))
    rgb = rgb + 0.08 * sample_uniform(1, 1, 1) ** 3  # crushed or lifted blacks
    rgb = rgb + 0.025 * sample_uniform(1, 1, 1) ** 3 * sample_uniform(1, *rgb.shape[2:])
    return torch.cat([rgb.clamp_(0, 1) * inside, inside], 1)
