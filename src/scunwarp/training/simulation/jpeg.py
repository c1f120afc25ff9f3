"""Lossy JPEG compression in torch, so that it runs on the training device."""

import io
import math
from collections.abc import Sequence
from functools import cache

import torch
from PIL import Image, JpegImagePlugin
from torch import Tensor
from torch.nn import functional as F

from scunwarp.constants import LUMA_WEIGHTS

RGB_TO_YCBCR = torch.tensor([LUMA_WEIGHTS, [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]])
DCT = torch.cos(math.pi / 8 * torch.arange(8)[:, None] * (torch.arange(8) + 0.5))
DCT = DCT / DCT.norm(dim=1, keepdim=True)


def compress_jpeg(images: Tensor, qualities: Sequence[int], subsample: bool = True) -> Tensor:
    """N×3×H×W in 0..1, with H and W multiples of 16, and a quality for each image."""
    tables = torch.stack([_get_quantization_tables(quality) for quality in qualities]).to(images.device)
    planes = torch.einsum("dc,nchw->ndhw", RGB_TO_YCBCR.to(images.device), images * 255 - 128)
    luma, chroma = _quantize_planes(planes[:, :1], tables[:, 0]), planes[:, 1:]
    if subsample:
        chroma = F.interpolate(_quantize_planes(F.avg_pool2d(chroma, 2), tables[:, 1]), scale_factor=2, mode="bilinear")
    else:
        chroma = _quantize_planes(chroma, tables[:, 1])
    rgb = torch.einsum("dc,nchw->ndhw", RGB_TO_YCBCR.inverse().to(images.device), torch.cat([luma, chroma], 1))
    return (rgb + 128).round().clamp(0, 255) / 255


def _quantize_planes(planes: Tensor, table: Tensor) -> Tensor:
    count, channels, height, width = planes.shape
    blocks, dct = (
        planes.round().reshape(count, channels, height // 8, 8, width // 8, 8).transpose(3, 4),
        DCT.to(planes.device),
    )
    table = table.view(count, 1, 1, 1, 8, 8)
    blocks = dct.T @ ((dct @ blocks @ dct.T / table).round() * table) @ dct
    return blocks.transpose(3, 4).reshape(planes.shape).round().clamp(-128, 127)


@cache
def _get_quantization_tables(quality: int) -> Tensor:
    """Return the 2×64 quantisation steps that libjpeg uses for luma and chroma."""
    file = io.BytesIO()
    Image.new("RGB", (8, 8)).save(file, "JPEG", quality=quality)
    file.seek(0)
    return torch.tensor(list(JpegImagePlugin.JpegImageFile(file).quantization.values()), dtype=torch.float32)
