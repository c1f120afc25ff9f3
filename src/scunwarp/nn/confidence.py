"""The per-pixel confidence and the bicubic fallback, which are not in the paper. Feature maps are N×H×W×C.

With t the offset from a pixel and a = t(1 − t)/2 on each axis, the Catmull-Rom interpolant of an image f is
bilinear(f) − aₓ·bilinear(fₓₓ) − aᵧ·bilinear(fᵧᵧ) + aₓaᵧ·bilinear(fₓₓᵧᵧ), where subscripts are second differences.
The fallback therefore needs only the four neighbors that the texture decoder already reads.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from scunwarp.nn.config import STENConfig
from scunwarp.nn.layers import make_mlp

HIDDEN_CHANNELS = 16
INITIAL_LOGIT = 4.0
HINT_EPSILON = 1e-4
RAMP_START, RAMP_END, RAMP_DEPTH = 0.2, 0.5, 0.6


class LearnedConfidence(nn.Module):
    """Predicts the weight of STEN's output against bicubic from each pixel's features and the image's hint."""

    def __init__(self, config: STENConfig) -> None:
        super().__init__()
        self.local = nn.Linear(config.channels, HIDDEN_CHANNELS, bias=False)
        self.hint = make_mlp(2 * config.hint_size, 2 * HIDDEN_CHANNELS, HIDDEN_CHANNELS + 1)
        self.output = nn.Linear(HIDDEN_CHANNELS, 1)
        nn.init.constant_(self.output.bias, INITIAL_LOGIT)

    def forward(self, features: Tensor, hint: Tensor) -> Tensor:
        """Map N×H×W×C encoder features and N×hint_size hints to N×H×W×1 float32 confidences in 0..1."""
        # The square root spreads out small probabilities, which already call for caution.
        bias = self.hint(torch.cat([hint, (hint + HINT_EPSILON).sqrt()], 1).to(features.dtype))[:, None, None]
        logits = self.output((self.local(features) + bias[..., 1:]).relu_())
        return (logits.float() + bias[..., :1].float()).sigmoid()


class RampConfidence(nn.Module):
    """The confidence of weights without a learned one: a fixed function of the "nearest" type's probability."""

    def __init__(self, config: STENConfig) -> None:
        super().__init__()
        self.index = config.degradation_types.index("nearest")

    def forward(self, features: Tensor, hint: Tensor) -> Tensor:
        """Return N×H×W×1 confidences, constant within each image."""
        ramp = ((hint[:, self.index].float() - RAMP_START) / (RAMP_END - RAMP_START)).clamp(0, 1)
        return (1 - RAMP_DEPTH * ramp)[:, None, None, None].expand_as(features[..., :1])


def build_fallback_table(image: Tensor, correction: Tensor, confidence: Tensor) -> Tensor:
    """Return the N×H×W×16 table for `evaluate_fallback`: four RGB terms, each followed by one more channel.

    Args:
        image: N×3×H×W.
        correction: N×H×W×3, the structure decoder's output, which the fallback subtracts again.
        confidence: N×H×W×1, stored after the first term.
    """
    padded = F.pad(image, (1, 1, 1, 1), "replicate")
    horizontal = padded[..., 2:] + padded[..., :-2] - 2 * padded[..., 1:-1]
    vertical, mixed = (x[:, :, 2:] + x[:, :, :-2] - 2 * x[:, :, 1:-1] for x in (padded[..., 1:-1], horizontal))
    zeros = torch.zeros_like(image[:, :1])
    first_term = [-correction.permute(0, 3, 1, 2), confidence.permute(0, 3, 1, 2)]
    planes = torch.cat([*first_term, horizontal[:, :, 1:-1], zeros, vertical, zeros, mixed, zeros], 1)
    return planes.permute(0, 2, 3, 1).contiguous()


def evaluate_fallback(rows: Tensor, weights: Tensor, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """Return bicubic's Q×3 difference from the bilinear skip connection, and the Q×1 confidence.

    Args:
        rows: 4×Q×16, the fallback table at each query's four neighbors.
        weights: 4×Q×1 bilinear weights.
        x: Q horizontal offsets from the top-left neighbor, in 0..1.
        y: Q vertical offsets.
    """
    terms = rows[0] * weights[0]
    for index in range(1, 4):
        terms = terms.addcmul_(rows[index], weights[index])
    terms = torch.addcmul(terms[:, :8], terms[:, 8:], (0.5 * y * (y - 1))[:, None])
    values = torch.addcmul(terms[:, :4], terms[:, 4:], (0.5 * x * (x - 1))[:, None])
    return values[:, :3], values[:, 3:]
