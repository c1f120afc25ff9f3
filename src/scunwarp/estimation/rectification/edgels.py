"""Points on the nearly level edges of a picture, and how well they agree with a vanishing point.

A candidate is a row (tilt, depth), for the homogeneous point (1, tilt, depth). Transposing the picture gives the same
for its nearly upright edges.
"""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from scunwarp.estimation.sampling import BoolArray, Float32Array, compute_gradients, compute_peak_offset
from scunwarp.geometry import Float64Array

_MAX_EDGELS = 2500
_MAX_SLOPE = 0.4


@dataclass(frozen=True)
class Edgels:
    """Positions about the image's center, each edge's slope there, and whether it brightens downward."""

    x: Float32Array
    y: Float32Array
    slope: Float32Array
    rising: BoolArray

    @classmethod
    def detect(cls, luma: Float32Array, inside: BoolArray, pixel_size: float) -> Edgels:
        """Detect edgels where the mask `inside` is set, which must be clear of the border."""
        gx, gy = (g[:, ::2] for g in compute_gradients(np.ascontiguousarray(luma), 1.6, 0.7))
        magnitude = np.abs(gy) * inside[:, ::2]
        noise = float(np.quantile(magnitude[::4, ::4], 1 - 0.7 * inside[::4, ::8].mean()))
        is_peak = (magnitude > max(1.5, 3 * noise)) & (magnitude >= cv2.dilate(magnitude, np.ones((3, 1))))
        is_ringing = magnitude < 0.2 * cv2.dilate(magnitude, np.ones((7, 1)))
        y, x = np.nonzero(is_peak & ~is_ringing & (np.abs(gx) < _MAX_SLOPE * magnitude))
        indices = np.linspace(0, len(x) - 1, min(len(x), _MAX_EDGELS)).astype(np.intp)
        y, x = y[indices], x[indices]
        peak_gradient = gy[y, x]
        fraction = compute_peak_offset(*(gy[y + i, x] * np.sign(peak_gradient) for i in (-1, 0, 1)))
        positions = (np.array([2 * x, y + fraction]) - (np.array(luma.shape)[::-1, None] - 1) / 2) * pixel_size
        return cls(
            positions[0].astype(np.float32),
            positions[1].astype(np.float32),
            -gx[y, x] / peak_gradient,
            peak_gradient > 0,
        )

    def __len__(self) -> int:
        return len(self.x)

    def score_parallelism(self, candidates: Float64Array) -> Float64Array:
        """Return the mean log-odds that the edges point at each candidate. Even small letters give this evidence."""
        residuals = (self.slope - self._compute_slopes(candidates)) / 0.08
        return np.asarray(np.log(0.3 + 1 / (1 + residuals**2)).mean(1), float)

    def score_alignment(self, candidates: Float64Array, tolerance: float) -> Float64Array:
        """Return how much the points cluster on lines through each candidate, such as baselines, in nats."""
        intercept = self.y + (self.x.mean() - self.x) * self._compute_slopes(candidates)
        bins = ((intercept - intercept.min()) * np.float32(2 / tolerance)).astype(np.intp) + 16
        count = int(bins.max()) + 17
        bins += count * (2 * np.arange(len(candidates))[:, None] + self.rising)
        histogram = np.bincount(bins.ravel(), minlength=2 * count * len(candidates)).reshape(-1, count)
        density = cv2.GaussianBlur(histogram.astype(np.float32), (5, 1), 0.7)
        background = cv2.blur(cv2.blur(density, (25, 1)), (25, 1))
        return np.asarray(np.log((density.take(bins) + 1.0) / (background.take(bins) + 1.0)).mean(1), float)

    def score_line_periodicity(self, depths: Float64Array, pixel_size: float) -> Float64Array:
        """Return how evenly the lines are spaced, for each depth of the vanishing point *across* them."""
        y = self.y - self.y.mean()
        rectified_y = y / np.maximum(1 - depths[:, None] * y, 0.2)
        rectified_y *= y.std() / (rectified_y.std(1, keepdims=True) + 1e-9)
        bins = ((rectified_y - rectified_y.min()) * 2 / pixel_size).astype(np.intp)
        count = cv2.getOptimalDFTSize(2 * int(bins.max()) + 2)
        profiles = np.array([np.bincount(row, 2.0 * self.rising - 1, count) for row in bins])
        power = np.abs(np.fft.rfft(cv2.GaussianBlur(profiles, (9, 1), 1.2))) ** 2 + 1e-9
        return np.asarray(np.log((power**2).sum(1) / power.sum(1) ** 2))

    def _compute_slopes(self, candidates: Float64Array) -> Float32Array:
        """Return candidates × points: the slope of the line from the point to the candidate."""
        tilt, depth = candidates.T[..., None].astype(np.float32)
        return np.asarray((tilt - depth * self.y) / np.maximum(1 - depth * self.x, 0.2))
