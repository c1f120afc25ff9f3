"""A screen's true proportions, and the size to render it at, from its corners in a photo."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.typing import ArrayLike

from scunwarp.estimation.sampling import compute_weighted_median
from scunwarp.geometry import Float64Array, Size

# Long side over short side, and each ratio's prior probability. The remainder has any ratio.
_LANDSCAPE_PRIORS = {16 / 9: 0.34, 16 / 10: 0.15, 4 / 3: 0.17, 3 / 2: 0.04, 5 / 4: 0.025, 5 / 3: 0.02, 64 / 27: 0.015}
_PORTRAIT_PRIORS = {16 / 9: 0.025, 16 / 10: 0.01, 4 / 3: 0.015, 5 / 3: 0.01, 2.0: 0.005, 19.5 / 9: 0.02, 20 / 9: 0.015}
_COMMON_RATIOS = np.array([*_LANDSCAPE_PRIORS, *(1 / ratio for ratio in _PORTRAIT_PRIORS)])
_COMMON_PRIORS = np.array([*_LANDSCAPE_PRIORS.values(), *_PORTRAIT_PRIORS.values()])

# How far the optical axis lies from the photo's center, in diagonals, with its prior: whole, trimmed, cropped.
_PRINCIPAL_POINT_OFFSETS = ((0.01, 0.6), (0.05, 0.25), (0.25, 0.15))

# Log-normal mixtures over the focal length, as (weight, median in diagonals, sigma): a phone's main camera, or a zoom.
_FocalPrior = tuple[tuple[float, float, float], ...]
_FOCAL_PRIOR: _FocalPrior = ((0.7, 0.7, 0.3), (0.3, 1.2, 0.7))
_WIDE_FOCAL_PRIOR: _FocalPrior = ((0.35, 0.7, 0.3), (0.65, 1.7, 0.6))

_CREDIBLE_INTERVAL = 0.85  # a common ratio counts only within this central fraction of what the geometry allows
_MAX_STRETCH = 0.08  # and only this near its median
_ASPECT_TOLERANCE = 0.08

_TARGET_LONG_SIDE = 1280
_MAX_ENLARGEMENT = 4.0
_MAX_AREA_GAIN = 8.0
_MAX_OUTPUT_PIXELS = 2.5e8


def aspect_ratio(corners: ArrayLike, photo_size: Size, focal: float | None = None, *, whole: bool = True) -> float:
    """Estimate the proportions of the rectangle that a pinhole camera sees at `corners`.

    Zhang and He solve for the one focal length that makes the corners right angles, which is unstable when two sides
    are nearly parallel. Here every plausible camera is weighted by how nearly it makes them so. A common ratio is
    returned exactly when the geometry allows it and it is more likely than all others together.

    Args:
        corners: Top-left, top-right, bottom-right and bottom-left, free of lens distortion.
        photo_size: The photo's (width, height).
        focal: The focal length in photo pixels, if known.
        whole: Whether the rectangle is a whole screen. A part of one has no common ratio.

    Returns:
        Width over height.
    """
    log_ratios, deviations, weights = _compute_camera_posterior(corners, photo_size, focal, _FOCAL_PRIOR)
    common, other = _apply_ratio_prior(log_ratios, deviations, weights)
    quantiles = np.tanh((np.log(_COMMON_RATIOS)[:, None] - log_ratios) / deviations) @ weights / weights.sum()
    stretch = np.abs(np.log(_COMMON_RATIOS) - compute_weighted_median(log_ratios, weights))
    common *= whole * (np.abs(quantiles) < _CREDIBLE_INTERVAL) * (stretch < _MAX_STRETCH)
    if common.max() > (common.sum() + other.sum()) / 2:
        return float(_COMMON_RATIOS[common.argmax()])
    values = np.append(log_ratios, np.log(_COMMON_RATIOS))
    return float(np.exp(compute_weighted_median(values, np.append(other, common))))


def compute_aspect_probability(aspect: float, corners: ArrayLike, photo_size: Size, focal: float | None) -> float:
    """Return the probability that a screen's true ratio is within 8 % of `aspect`, for any kind of lens.

    It is low where two sides are parallel and the others converge strongly, since the ratio then depends on a guess
    at the focal length.
    """
    log_ratios, deviations, weights = _compute_camera_posterior(corners, photo_size, focal, _WIDE_FOCAL_PRIOR)
    posterior = np.concatenate(_apply_ratio_prior(log_ratios, deviations, weights))
    errors = np.abs(np.append(np.log(_COMMON_RATIOS), log_ratios) - np.log(aspect))
    return float(posterior @ (errors < _ASPECT_TOLERANCE) / posterior.sum())


def _apply_ratio_prior(
    log_ratios: Float64Array, deviations: Float64Array, weights: Float64Array
) -> tuple[Float64Array, Float64Array]:
    """Return the unnormalized posteriors of each common ratio, and of each camera with an uncommon ratio."""
    likelihoods = _evaluate_gaussian(np.log(_COMMON_RATIOS)[:, None] - log_ratios, deviations) @ weights
    other = weights * (1 - _COMMON_PRIORS.sum()) * _evaluate_gaussian(log_ratios - 0.25, 0.7)
    return _COMMON_PRIORS * likelihoods, other


def _compute_camera_posterior(
    corners: ArrayLike, photo_size: Size, focal: float | None, focal_prior: _FocalPrior
) -> tuple[Float64Array, Float64Array, Float64Array]:
    """Return, for each camera, the log aspect ratio that it implies, that value's deviation, and its weight."""
    diagonal = float(np.hypot(*photo_size))
    quad = (np.asarray(corners, float) - (np.array(photo_size) - 1) / 2) / diagonal
    focals, centers, weights = _enumerate_cameras(None if focal is None else focal / diagonal, focal_prior)
    noise = 0.15 / diagonal + 0.001 * _compute_side_lengths(quad).mean()
    perturbed = quad + np.vstack([np.zeros(8), noise * np.eye(8)]).reshape(9, 4, 2)
    cosines, log_ratios, slants = _back_project(perturbed, focals, centers)
    cosine, log_ratio = cosines[0], log_ratios[0]
    variance = ((cosines - cosine) ** 2).sum(0) + np.gradient(cosine, axis=0) ** 2 / 4 + 0.002**2
    weights = weights * (1 + cosine**2 / (4 * variance)) ** -2.5 / np.sqrt(variance)  # Student's t, for outliers
    weights *= (focals[:, None] / (1 + slants[0] / 0.6**2)) ** 2  # the prior of the pose that this camera needs
    deviations = np.sqrt(((log_ratios - log_ratio) ** 2).sum(0) + 0.004**2)
    return log_ratio.flatten(), deviations.flatten(), weights.flatten()


def natural_size(corners: ArrayLike, aspect: float) -> Size:
    """Choose the default output size, which downsamples no side of the screen.

    A small screen is enlarged towards 1280 pixels on its long side, four times at most. At a grazing angle the output
    is held to eight times the screen's area in the photo, before that enlargement.

    Args:
        corners: Top-left, top-right, bottom-right and bottom-left, in photo pixels.
        aspect: The output's width over its height.

    Returns:
        The output's (width, height).
    """
    quad = np.asarray(corners, float)
    top, right, bottom, left = _compute_side_lengths(quad)
    area = cv2.contourArea(quad.astype(np.float32))
    height = min(max(left, right, top / aspect, bottom / aspect), np.sqrt(_MAX_AREA_GAIN * area / aspect))
    height = np.clip(_TARGET_LONG_SIDE / max(aspect, 1), height, _MAX_ENLARGEMENT * height)
    height = min(height, np.sqrt(_MAX_OUTPUT_PIXELS / aspect))
    return max(1, round(height * aspect)), max(1, round(height))


def _compute_side_lengths(quad: Float64Array) -> Float64Array:
    return np.hypot(*(np.roll(quad, -1, axis=0) - quad).T)


def _evaluate_gaussian(x: Float64Array, sigma: Float64Array | float) -> Float64Array:
    return np.exp(-0.5 * (x / sigma) ** 2) / sigma


def _enumerate_cameras(
    focal: float | None, focal_prior: _FocalPrior
) -> tuple[Float64Array, Float64Array, Float64Array]:
    """Return F focal lengths and C principal points, in diagonals from the photo's center, with their F×C prior."""
    log_focals = np.linspace(np.log(0.25), np.log(6), 80)
    if focal is not None:
        log_focals = np.sort(np.append(log_focals, np.log(focal) + np.linspace(-0.1, 0.1, 15)))
    prior = sum(
        weight * _evaluate_gaussian(log_focals - np.log(median), sigma) for weight, median, sigma in focal_prior
    )
    if focal is not None:  # a cropped photo often keeps the focal length of the whole
        prior = 0.02 * prior + 0.98 * _evaluate_gaussian(log_focals - np.log(focal), 0.04)

    index = np.arange(16)
    radii = np.sqrt(-2 * np.log((index + 0.5) / len(index)))
    spiral = radii * np.exp(1j * index * np.pi * (3 - np.sqrt(5)))  # covers a unit normal distribution evenly
    centers = np.concatenate([spiral * sigma for sigma, _ in _PRINCIPAL_POINT_OFFSETS])
    offset_priors = np.repeat([weight for _, weight in _PRINCIPAL_POINT_OFFSETS], len(index))
    return (
        np.exp(log_focals),
        np.column_stack([centers.real, centers.imag]),
        np.outer(prior * np.gradient(log_focals), offset_priors),
    )


def _back_project(
    quads: Float64Array, focals: Float64Array, centers: Float64Array
) -> tuple[Float64Array, Float64Array, Float64Array]:
    """Return, for Q×F×C quadrilaterals and cameras, the corner angle's cosine, the log aspect and tan² slant."""
    rays = np.concatenate([quads, np.ones((len(quads), 4, 1))], axis=2)
    # In space, top-left + bottom-right = top-right + bottom-left. That fixes the depths of the corners.
    others = np.stack([rays[:, 1], -rays[:, 2], rays[:, 3]], axis=2)
    depths = (np.linalg.pinv(others) @ rays[:, 0, :, None])[..., 0]
    across, down = depths[:, :1] * rays[:, 1] - rays[:, 0], depths[:, 2:] * rays[:, 3] - rays[:, 0]

    def compute_inner_product(a: Float64Array, b: Float64Array) -> Float64Array:
        lateral = ((a[:, None, :2] - a[:, None, 2:] * centers) * (b[:, None, :2] - b[:, None, 2:] * centers)).sum(2)
        return np.asarray(lateral[:, None] + np.outer(a[:, 2] * b[:, 2], focals**2)[..., None])

    width2, height2 = compute_inner_product(across, across) + 1e-18, compute_inner_product(down, down) + 1e-18
    normal = np.cross(across, down)[:, None]
    facing = normal[..., 2] + (normal[..., :2] * centers).sum(2)
    slant = (focals**2)[:, None] * ((normal[..., :2] ** 2).sum(2) / (facing**2 + 1e-18))[:, None]
    return compute_inner_product(across, down) / np.sqrt(width2 * height2), np.log(width2 / height2) / 2, slant
