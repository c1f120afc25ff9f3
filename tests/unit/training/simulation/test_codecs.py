"""Simulated compression."""

import io

import numpy as np
import pytest
import torch
from PIL import Image

from scunwarp.training.simulation import jpeg, webp
from tests.helpers import scenes
from tests.helpers.example_images import CHART, compute_psnr


@pytest.mark.parametrize("quality", [30, 75, 95])
def test_compress_jpeg_matches_libjpeg(quality):
    actual = 255 * jpeg.compress_jpeg(torch.from_numpy(CHART).permute(2, 0, 1)[None] / 255, [quality])[0].permute(
        1, 2, 0
    )
    expected = scenes.compress_jpeg(CHART, quality)
    assert compute_psnr(actual.numpy(), expected) > compute_psnr(CHART, expected) + 8


def test_compress_webp_uses_the_quality_of_each_image():
    tiles = webp.compress_webp(torch.from_numpy(CHART).permute(2, 0, 1).expand(2, -1, -1, -1) / 255, [30, 90])
    for tile, quality in zip(tiles, (30, 90), strict=True):
        Image.fromarray(CHART).save(file := io.BytesIO(), "WEBP", quality=quality)
        expected = np.array(Image.open(file))
        assert compute_psnr(255 * tile.permute(1, 2, 0).numpy(), expected) > compute_psnr(CHART, expected) + 8
