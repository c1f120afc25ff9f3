"""The example slide and its photo, and the metrics that image quality tests share."""

from pathlib import Path

import numpy as np
from PIL import Image

EXAMPLES_DIRECTORY = Path(__file__).parents[2] / "examples"
SLIDE = np.array(Image.open(EXAMPLES_DIRECTORY / "slide.png"))
PHOTO = np.array(Image.open(EXAMPLES_DIRECTORY / "photo.jpg"))
TEXT = SLIDE[144:336, 48:336]  # 288×192
CHART = SLIDE[480:672, 960:1248]


def resize_image(image, size, method=Image.Resampling.BICUBIC):
    return np.array(Image.fromarray(image).resize(size, method))


def compute_psnr(image, expected):
    return 10 * np.log10(255**2 / (np.mean((image.astype(float) - expected) ** 2) + 1e-9))


def compute_max_difference(a, b):
    return np.abs(a.astype(float) - b).max()
