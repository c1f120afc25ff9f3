"""A new finder whose backbone starts from MobileNetV3's ImageNet weights."""

from collections.abc import Mapping

import torch
from safetensors.torch import load_file
from torch import Tensor

from scunwarp.errors import NetworkError
from scunwarp.nn.finder import EXPOSURE_OFFSET, MOBILENET_CONFIG, Finder
from scunwarp.nn.mobilenet import InvertedResidual, ScaledConv2d

BACKBONE_REPOSITORY = "timm/mobilenetv3_large_100.ra_in1k"
_BLOCK_COUNTS = (1, 2, 3, 4, 2, 1)  # the blocks that are used of each of timm's stages
_BATCH_NORM_EPSILON = 1e-5
_IMAGENET_MEAN, _IMAGENET_STD = 0.45, 0.226
_FILTER_RMS = 0.5  # over ten times that of a new layer, so the backbone learns that much more slowly


def create_pretrained_finder() -> Finder:
    """Return a finder with an ImageNet backbone and a random decoder."""
    finder = Finder(MOBILENET_CONFIG)
    load_backbone(finder, download_backbone())
    return finder


def download_backbone() -> dict[str, Tensor]:
    """Return timm's tensors from the Hugging Face Hub or its cache.

    Raises:
        NetworkError: If they are not cached and the Hub cannot be reached.
    """
    from huggingface_hub import hf_hub_download

    try:
        return load_file(hf_hub_download(BACKBONE_REPOSITORY, "model.safetensors"))
    except OSError as error:
        raise NetworkError(
            f"Cannot download the pretrained backbone {BACKBONE_REPOSITORY} ({type(error).__name__}). "
            "Check the network, or fine-tune the bundled finder with --init default."
        ) from error


@torch.no_grad()
def load_backbone(finder: Finder, tensors: Mapping[str, Tensor]) -> None:
    """Copy timm's `tensors` into `finder`, rescaled so that every block's output has about unit variance."""
    stem, *_ = (module for module in finder.down.modules() if isinstance(module, ScaledConv2d))
    weight, bias = _fold_batch_norm(tensors, "conv_stem", "bn1")
    weight = weight * (_IMAGENET_MEAN + EXPOSURE_OFFSET) / _IMAGENET_STD
    _assign_weights(stem, torch.cat([weight, torch.zeros_like(stem.weight[:, 3:])], 1), bias)

    blocks = [module for module in finder.down.modules() if isinstance(module, InvertedResidual)]
    prefixes = [f"blocks.{stage}.{index}" for stage, count in enumerate(_BLOCK_COUNTS) for index in range(count)]
    scale = 1.0
    for block, prefix in zip(blocks, prefixes, strict=False):
        depthwise_norm, project_conv, project_norm = "bn1", "conv_pw", "bn2"
        if block.expand:
            weight, bias = _fold_batch_norm(tensors, f"{prefix}.conv_pw", f"{prefix}.bn1")
            _assign_weights(block.expand, weight * scale, bias)
            depthwise_norm, project_conv, project_norm = "bn2", "conv_pwl", "bn3"
        _assign_weights(block.depthwise, *_fold_batch_norm(tensors, f"{prefix}.conv_dw", f"{prefix}.{depthwise_norm}"))
        for conv, name in ((block.squeeze, "conv_reduce"), (block.excite, "conv_expand")):
            if conv:
                _assign_weights(conv, tensors[f"{prefix}.se.{name}.weight"], tensors[f"{prefix}.se.{name}.bias"])
        if not block.has_skip:
            scale = tensors[f"{prefix}.{project_norm}.weight"].square().mean().sqrt().item()
        weight, bias = _fold_batch_norm(tensors, f"{prefix}.{project_conv}", f"{prefix}.{project_norm}")
        _assign_weights(block.project, weight / scale, bias / scale)


def _fold_batch_norm(tensors: Mapping[str, Tensor], conv: str, norm: str) -> tuple[Tensor, Tensor]:
    factor = tensors[f"{norm}.weight"] * (tensors[f"{norm}.running_var"] + _BATCH_NORM_EPSILON).rsqrt()
    bias = tensors[f"{norm}.bias"] - factor * tensors[f"{norm}.running_mean"]
    return tensors[f"{conv}.weight"] * factor[:, None, None, None], bias


def _assign_weights(conv: ScaledConv2d, weight: Tensor, bias: Tensor) -> None:
    gain = weight.square().mean((1, 2, 3)).sqrt().clamp(min=1e-4) / _FILTER_RMS
    conv.load_state_dict({"weight": weight / gain[:, None, None, None], "bias": bias, "gain": gain})
