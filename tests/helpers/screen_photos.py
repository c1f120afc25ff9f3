"""Photos of a screen's subpixels through a Bayer sensor, simulated independently of the training simulator."""

from typing import NamedTuple

import cv2
import numpy as np

from scunwarp.geometry import get_image_corners
from tests.helpers.scenes import compress_jpeg

SUBSAMPLES = 6  # along each axis of a screen pixel
BORDER = 12  # photo pixels around the screen


class ScreenPhoto(NamedTuple):
    photo: np.ndarray
    corners: np.ndarray
    target: np.ndarray  # the screen, with the photo's lighting


def photograph_screen(screen, zoom=1.3, blur=0.45, *, cast=(1, 1, 1), falloff=0.0, glare=0.0, seed=0):
    """Photograph H×W×3 `screen` with `zoom` photo pixels per screen pixel and a lens `blur` in photo pixels."""
    rng, (height, width) = np.random.default_rng(seed), screen.shape[:2]
    y, x = np.mgrid[0 : 1 : height * 1j, 0 : 1 : width * 1j][..., None]
    gain = 0.55 * np.array(cast) * (1 - falloff * ((x - 0.35) ** 2 + (y - 0.4) ** 2))
    light = ((screen / 255) ** 2.2 * gain + 0.002).astype(np.float32)
    ambient = (glare * np.exp(-((x - 0.7) ** 2 + (y - 0.3) ** 2) / 0.05) * np.ones(3)).astype(np.float32)

    subpixels = np.zeros((SUBSAMPLES, SUBSAMPLES, 3), np.float32)
    for channel in range(3):
        subpixels[:5, 2 * channel : 2 * channel + 2, channel] = 3.6
    panel = light[:, None, :, None] * subpixels[None, :, None] + ambient[:, None, :, None]
    panel = cv2.GaussianBlur(panel.reshape(height * SUBSAMPLES, -1, 3), (0, 0), blur * SUBSAMPLES / zoom)

    size = 2 * round(width * zoom / 2 + BORDER), 2 * round(height * zoom / 2 + BORDER)
    corners = get_image_corners((width * zoom, height * zoom)) + BORDER + rng.uniform(-7, 7, (4, 2))
    matrix = cv2.getPerspectiveTransform(np.float32(get_image_corners(panel.shape[1::-1])), np.float32(corners))
    sensed = cv2.warpPerspective(panel, matrix, size, borderValue=(0.004,) * 3)
    sensed += 0.01 * np.sqrt(sensed + 0.01) * rng.standard_normal(sensed.shape, np.float32)
    mosaic = sensed[..., 1].copy()
    mosaic[::2, ::2], mosaic[1::2, 1::2] = sensed[::2, ::2, 0], sensed[1::2, 1::2, 2]
    photo = cv2.cvtColor(_encode_gamma(mosaic), cv2.COLOR_BayerRGGB2RGB_EA).astype(np.float32)
    photo += 0.5 * (photo - cv2.GaussianBlur(photo, (0, 0), 1.2))
    photo = compress_jpeg(photo.clip(0, 255).round().astype(np.uint8), 92)
    return ScreenPhoto(photo, corners, _encode_gamma(light + ambient))


def _encode_gamma(light):
    return (255 * light.clip(0, 1) ** (1 / 2.2)).round().astype(np.uint8)
