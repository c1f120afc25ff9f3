"""The ONNX models of the restorer and of tone correction. Each maps an N×3×H×W `image` in 0..1 to an `output`."""

from typing import Any

import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from scunwarp.export.conversion import convert_module, get_size_tensor
from scunwarp.nn.restorer import Restorer
from scunwarp.nn.tone import ToneEstimator, apply_tone

EXAMPLE_IMAGE_SHAPE = 2, 3, 45, 67
IMAGE_AXES = {0: "batch", 2: "height", 3: "width"}


def export_restorer(network: Restorer) -> onnx.ModelProto:
    """Return a model that removes moiré, the pixel grid, noise and blur."""
    return _convert_image_module(nn.Sequential(network, nn.Hardtanh(0, 1)))


def export_tone(network: ToneEstimator) -> onnx.ModelProto:
    """Return a model that estimates the tone correction and applies it."""
    return _convert_image_module(_ToneCorrection(network))


def _convert_image_module(module: nn.Module) -> onnx.ModelProto:
    return convert_module(module, {"image": (torch.zeros(EXAMPLE_IMAGE_SHAPE), IMAGE_AXES)}, {"output": IMAGE_AXES})


class _ToneCorrection(nn.Module):
    """`restoration.tone.correct_tone` without its tiling."""

    def __init__(self, network: ToneEstimator) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: Tensor) -> Tensor:
        side = self.network.thumbnail_side
        downsampled = _AntialiasedResize.apply(image, get_size_tensor(image).clamp(max=side).flip(0))
        thumbnail = F.interpolate(downsampled.clamp(0, 1), (side, side), mode="bilinear")
        return apply_tone(image, self.network(thumbnail)).clamp(0, 1)


class _AntialiasedResize(torch.autograd.Function):
    """An antialiased bicubic resize to a (height, width) tensor. ONNX has the operator, but the exporter lacks it."""

    @staticmethod
    def forward(context: Any, image: Tensor, shape: Tensor) -> Tensor:
        return F.interpolate(image, shape.tolist(), mode="bicubic", antialias=True)

    @staticmethod
    def symbolic(graph: Any, image: Any, shape: Any) -> Any:
        omitted = graph.op("Constant", value_t=torch.empty(0))
        options = {"mode_s": "cubic", "cubic_coeff_a_f": -0.5, "antialias_i": 1, "exclude_outside_i": 1}
        sizes = graph.op("Concat", graph.op("Shape", image, end_i=2), shape, axis_i=0)
        resized = graph.op("Resize", image, omitted, omitted, sizes, **options)
        return resized.setType(image.type().with_sizes([None, 3, None, None]))
