"""Detection of photos that have more pixels than their content needs."""

import numpy as np
import pytest
import torch

from scunwarp.render import SourceImage
from scunwarp.render.prefilter import estimate_oversampling
from tests.helpers.example_images import SLIDE, resize_image


@pytest.mark.parametrize(("zoom", "factor"), [(0.4, 1), (3, 2)])
def test_estimate_oversampling_ignores_pixel_grid_and_preserves_small_text(zoom, factor):
    slide = resize_image(SLIDE, (round(1280 * zoom), round(720 * zoom)))
    page = np.pad(slide, ((0, 2160), (0, 3840), (0, 0)), "wrap")[:2160, :3840]
    photo = page * (0.92 + 0.08 * np.cos(2.1 * np.arange(3840, dtype=np.float32)))[:, None]
    assert estimate_oversampling(SourceImage(torch.from_numpy(photo.astype(np.uint8)).permute(2, 0, 1))) == factor
