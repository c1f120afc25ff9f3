"""The part of the restorer that tells a photo from a digital image."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from scunwarp.nn.residual import NEGATIVE_SLOPE


class PhotoClassifier(nn.Module):
    """Maps N×3×H×W images in 0..1 to N logits that each went through a camera."""

    def __init__(self, width: int = 32) -> None:
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv2d(6, width // 2, 3, 2, 1),
            nn.LeakyReLU(NEGATIVE_SLOPE),
            nn.Conv2d(width // 2, width, 3, 2, 1),
            nn.LeakyReLU(NEGATIVE_SLOPE),
            nn.Conv2d(width, width, 3, 2, 1),
        )
        self.head = nn.Sequential(
            nn.LayerNorm(2 * width), nn.Linear(2 * width, width), nn.LeakyReLU(NEGATIVE_SLOPE), nn.Linear(width, 1)
        )

    def forward(self, image: Tensor) -> Tensor:
        detail = image - F.avg_pool2d(image, 3, 1, 1, count_include_pad=False)
        # Blur shows in the strongest detail, and noise in the faintest.
        inputs = torch.cat([8 * detail, torch.tanh(128 * detail)], 1).contiguous(memory_format=torch.channels_last)
        magnitudes = self.features(inputs.to(next(self.parameters()).dtype)).abs() + 1e-3
        statistics = torch.cat([magnitudes.mean((2, 3)).log(), magnitudes.log().mean((2, 3))], 1)
        return self.head(statistics)[:, 0].float()
