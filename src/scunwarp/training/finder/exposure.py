"""From a simulated scene's linear light to an 8-bit photo: bloom, exposure and tone mapping."""

from random import Random

import cv2
import numpy as np

from scunwarp.training.simulation.rng import sample_log_uniform

_AUTOMATIC_PROBABILITY = 0.6
_METER_SIZE = 24, 24
_SHOULDER_LEVELS = 64  # of the 256 entries of a tone curve, for radiance above the metered white


def expose_radiance(radiance: np.ndarray, white_level: float, r: Random) -> np.ndarray:
    """Return H×W×3 float32 `radiance` as uint8. A manual exposure maps about `white_level` to white."""
    size = radiance.shape[1], radiance.shape[0]
    small = cv2.resize(radiance, (size[0] // 4, size[1] // 4))
    bloom = cv2.resize(cv2.GaussianBlur(small, (0, 0), sample_log_uniform(r, 0.7, 7)), size)
    linear = cv2.addWeighted(radiance, 1, bloom, r.choice([0, 0.02, 0.06, 0.2]), 1e-5)
    if r.random() < _AUTOMATIC_PROBABILITY:
        return _expose_automatically(linear, r)
    exposure = r.choice([sample_log_uniform(r, 0.25, 1), r.uniform(0.7, 1.3), r.uniform(0.9, 2)]) / white_level
    return cv2.convertScaleAbs(cv2.sqrt(linear), alpha=255 * exposure**0.5)


def _expose_automatically(linear: np.ndarray, r: Random) -> np.ndarray:
    """As a phone does: lift dark regions, meter for the highlights, and apply a contrast curve with a shoulder."""
    encoded = cv2.sqrt(linear)
    meter = cv2.resize(cv2.blur(encoded, (9, 9)), _METER_SIZE).max(2) + np.float32(0.02)
    gain = cv2.GaussianBlur(meter, (0, 0), r.uniform(1, 5)) ** np.float32(-r.choice([0, r.uniform(0, 0.55)]))
    gain *= np.float32(r.uniform(0.6, 1.15) / np.quantile(meter * gain, 0.97))
    gains = cv2.resize(cv2.merge([gain] * 3), (linear.shape[1], linear.shape[0]))
    levels = np.arange(256) / (256 - _SHOULDER_LEVELS)
    sharpness = r.uniform(3, 12)
    curve = levels ** r.uniform(0.85, 1.45)
    curve = curve / (1 + curve**sharpness) ** (1 / sharpness)
    indices = cv2.convertScaleAbs(encoded * gains, alpha=256 - _SHOULDER_LEVELS)
    return np.asarray(cv2.LUT(indices, np.round(255 * curve / curve[-1]).astype(np.uint8)))
