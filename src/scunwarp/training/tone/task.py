"""The tone estimator's loss."""

import torch
from torch import Tensor

from scunwarp.nn.tone import CELL_COUNT, ToneEstimator, apply_tone
from scunwarp.training.content_pool import ContentPool
from scunwarp.training.corpus import Corpus
from scunwarp.training.pair_task import ImagePairs, PairTask, compute_error, compute_mean_magnitude
from scunwarp.training.simulation.parameters import ParameterSampler
from scunwarp.training.tone.pairs import make_tone_pairs

LOSS_FLOOR = 0.04
MAX_DARK_LEVEL = 0.25
CELL_SIDE = 3  # pixels of a training thumbnail for each of the network's cells


class ToneTask(PairTask):
    reuse_count = 6

    def __init__(self, corpus: Corpus, device: torch.device) -> None:
        self.batch_size = 4 if device.type == "cpu" else 48
        super().__init__(corpus, device)

    def make_pairs(self, pool: ContentPool, sampler: ParameterSampler) -> ImagePairs:
        return make_tone_pairs(pool, CELL_SIDE * CELL_COUNT, sampler)

    def predict(self, network: ToneEstimator, photo: Tensor) -> Tensor:
        return apply_tone(photo, network(photo))

    def compute_loss(self, network: ToneEstimator, pairs: ImagePairs) -> Tensor:
        # The correction is smooth, so the centre pixel of each cell represents it.
        centers = slice(CELL_SIDE // 2, None, CELL_SIDE)
        photo, expected = (image[..., centers, centers].contiguous() for image in (pairs.photo, pairs.target))
        output = apply_tone(photo, network(pairs.photo))
        error, shown = compute_error(output, expected, overshoot_weight=0.25), output.clamp(0, 1)
        # Faint content covers few pixels, so clipping it away would cost little without a term for lost contrast.
        lost_contrast = sum(
            ((expected.diff(dim=axis).abs().clamp(max=0.08) - 1.5 * shown.diff(dim=axis).abs()).relu()).mean((1, 2, 3))
            for axis in (2, 3)
        )
        # A dark theme and an underexposed grey one look alike. Leaving both dark does less harm than lifting both.
        is_dark = expected.amax(1, keepdim=True) < MAX_DARK_LEVEL
        lifted = (is_dark * (shown - expected).relu()).mean((1, 2, 3))
        return 0.1 * (compute_mean_magnitude(error) + 3 * (lost_contrast + lifted) + LOSS_FLOOR).log().mean()
