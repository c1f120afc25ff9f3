"""Lossy WebP compression. Like video and HEIF it has prediction and a deblocking filter, so it substitutes for them."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import torch
from torch import Tensor


def compress_webp(images: Tensor, qualities: Sequence[int]) -> Tensor:
    """N×3×H×W in 0..1, with a quality for each image."""
    pixels = (images.flip(1).permute(0, 2, 3, 1) * 255).round().to(torch.uint8).contiguous().cpu().numpy()
    with ThreadPoolExecutor() as pool:
        decoded = torch.from_numpy(np.stack(list(pool.map(_encode_and_decode, pixels, qualities)))).to(images.device)
    return decoded.permute(0, 3, 1, 2).flip(1).contiguous() / 255


def _encode_and_decode(bgr: np.ndarray, quality: int) -> np.ndarray:
    _, file = cv2.imencode(".webp", bgr, [cv2.IMWRITE_WEBP_QUALITY, quality])
    return np.asarray(cv2.imdecode(file, cv2.IMREAD_COLOR))
