"""The dead leaves model: overlapping textured ellipses of all sizes, which have the statistics of photographs."""

from random import Random

import cv2
import numpy as np


def render_dead_leaves(side: int, random: Random) -> np.ndarray:
    """Return a side×side×3 uint8 image, rendered at twice the size, blurred and downsampled."""
    rng, canvas_side = np.random.default_rng(random.getrandbits(32)), 2 * side
    palette = rng.uniform(0, 1, (8, 1)) + rng.normal(0, rng.uniform(0.02, 0.15), (8, 3))
    canvas = np.full((canvas_side, canvas_side, 4), 128, np.uint8)  # RGB, then the noise amplitude
    min_radius, count = rng.uniform(3, 14), 1500
    for radius in np.minimum(min_radius / np.sqrt(1 - rng.random(count)) * np.geomspace(12, 1, count), side / 2):
        color = 255 * (palette[random.randrange(8)] + random.gauss(0, 0.06))
        axes = 2 * radius, 2 * radius * 0.03 ** (random.random() ** 2)
        shape = (random.uniform(0, canvas_side), random.uniform(0, canvas_side)), axes, random.uniform(0, 180)
        cv2.ellipse(canvas, shape, (*color, 255 * random.random() ** 2), cv2.FILLED)
    blurred = cv2.GaussianBlur(canvas, (0, 0), random.uniform(0.3, 3))
    image = cv2.resize(blurred, (side, side), interpolation=cv2.INTER_AREA).astype(np.float32)
    noise = sum(
        cv2.resize(rng.standard_normal((side // n, side // n), np.float32), (side, side), interpolation=cv2.INTER_CUBIC)
        * random.uniform(0, 6)
        * n**0.45
        for n in (1, 2, 3, 6, 16, 48)
    )
    return (image[..., :3] + (noise * (0.1 + image[..., 3] / 128))[..., None]).clip(0, 255).astype(np.uint8)
