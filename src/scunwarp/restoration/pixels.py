"""Moving tiles of any channel layout and dtype through a stage that works on RGB floats."""

import torch
from torch import Tensor

from scunwarp.geometry import Box
from scunwarp.render import SourceImage
from scunwarp.render.output import store_colors

BACKDROP = 0.5  # the gray that a network sees in place of transparent pixels
MIN_VISIBLE_ALPHA = 0.1  # below this, a pixel's colour is unreliable and fades to BACKDROP


def read_rgb(image: SourceImage, box: Box, device: torch.device) -> Tensor:
    """Return the straight colours in `box` of `image`, as 1×3×H×W floats in 0..1."""
    values = image.read(box, device)
    if image.has_alpha:
        colors, alpha = values[:-1], values[-1:]
        values = BACKDROP + (colors - BACKDROP * alpha) / alpha.clamp(min=MIN_VISIBLE_ALPHA)
    return values.clamp(0, 1).expand(3, -1, -1)[None]


def write_rgb(image: SourceImage, box: Box, rgb: Tensor, output: Tensor) -> None:
    """Store the 3×H×W `rgb`, which is `read_rgb(image, box)` after processing, in `box` of `output`.

    `output` has the shape and dtype of `image.pixels`, may be the same tensor, and gets straight alpha.
    """
    region, color_count = (..., *box.slices), image.channel_count - image.has_alpha
    colors = rgb.mean(0, keepdim=True) if color_count == 1 else rgb
    if image.has_alpha:
        alpha = image.read(box, rgb.device)[-1:]
        colors = BACKDROP + (colors - BACKDROP) * (MIN_VISIBLE_ALPHA / alpha.clamp(1e-6, MIN_VISIBLE_ALPHA))
        colors *= alpha > 0
        output[-1][region] = image.pixels[-1][region]
    store_colors(colors, output[:color_count][region])
