"""The probability that an outline is a whole screen: a logistic regression on features of the outline."""

from typing import NamedTuple

import cv2
import numpy as np

from scunwarp.estimation.polish import Outline
from scunwarp.estimation.proposals import ProposalGenerator
from scunwarp.estimation.sampling import (
    LUMA_WEIGHTS,
    Float32Array,
    UInt8Array,
    compute_bin_centers,
    compute_gradients,
    get_sides,
    sample_colors,
)
from scunwarp.estimation.search import Candidate
from scunwarp.geometry import Float64Array, Homography, get_image_corners

_MAX_PROBABILITY = 0.98  # the networks' outputs are clipped: on unfamiliar scenes they are certain even when wrong
_MIN_VISIBLE_FRACTION = 0.3  # a side with less of its length in the photo is out of view
_FULL_SUPPORT = 0.8  # a side with an edge along this much of it lacks nothing
_MIN_CONTENT_CONTRAST = 2.5  # 8-bit levels
_MAX_USUAL_ASPECT_RATIO = 2
# Beyond 21:9, an outline is as likely to hold two screens that touch as one.
_MAX_SINGLE_ASPECT_RATIO, _MAX_ELONGATED_CONFIDENCE = 2.45, 0.6
# A blank outline is more often a board than a screen, and holds nothing to keep. Too few arise to fit this.
_MAX_BLANKNESS, _MAX_BLANK_CONFIDENCE = 0.9, 0.2
_MAX_TEXT_SLANT = np.radians(3)
_RECTIFIED_SIZE, _RECTIFIED_MARGIN = 208, 8  # pixels; the margin lies outside the outline


class ConfidenceFeatures(NamedTuple):
    """The regression's inputs, or its coefficients. Features without a stated range lie in 0..1."""

    intercept: float
    screen_logit: float  # E's, that the outline is near a whole screen
    mask_logit: float  # the proposer's, that the outline's interior is a screen
    vote_agreement: float  # between the proposer's cells and the outline
    outer_coverage: float  # how far the proposer's mask of this screen continues beyond a side
    side_uncertainty: float  # the negative log-probability of the side that E is least certain of
    missing_edges: float  # 0..4: sides in view without an edge
    hidden_sides: float  # 0..4: sides out of view
    blankness: float
    elongation: float
    text_slant: float  # how far the rectified content is from level and upright
    cut_content: float  # how much detail lies just outside a side, relative to the content


# Fitted by `benchmarks/confidence.py` to 1,200 scenes.
CONFIDENCE_COEFFICIENTS = ConfidenceFeatures(
    intercept=-2.39,
    screen_logit=0.34,
    mask_logit=0.33,
    vote_agreement=4.89,
    outer_coverage=-1.58,
    side_uncertainty=-1.71,
    missing_edges=-0.36,
    hidden_sides=-0.83,
    blankness=-0.91,
    elongation=-0.43,
    text_slant=-0.62,
    cut_content=-0.60,
)


def compute_confidence(features: ConfidenceFeatures) -> float:
    """Return the probability that the outline with these `features` has an IoU of 0.85 with a screen."""
    confidence = float(1 / (1 + np.exp(-np.dot(features, CONFIDENCE_COEFFICIENTS))))
    if features.blankness > _MAX_BLANKNESS:
        return min(confidence, _MAX_BLANK_CONFIDENCE)
    may_be_two_screens = features.elongation > np.log(_MAX_SINGLE_ASPECT_RATIO / _MAX_USUAL_ASPECT_RATIO)
    return min(confidence, _MAX_ELONGATED_CONFIDENCE) if may_be_two_screens else confidence


def extract_features(
    photo: UInt8Array, outline: Outline, candidate: Candidate, proposer: ProposalGenerator
) -> ConfidenceFeatures:
    """Measure `outline`, which is the polished form of `candidate`."""
    corners, sides = outline.corners, get_sides(outline.corners)
    border = np.stack([side.get_points(compute_bin_centers(16), np.ones(1)) for side in sides])
    is_hidden = sample_colors(photo, border)[1].mean(1) < _MIN_VISIBLE_FRACTION
    top, right, bottom, left = (side.length for side in sides)
    luma = _rectify_luma(photo, corners)
    interior = luma[(slice(2 * _RECTIFIED_MARGIN + 4, -2 * _RECTIFIED_MARGIN - 4),) * 2]
    log_aspect_ratio = abs(np.log((top + bottom) / (left + right)))
    return ConfidenceFeatures(
        intercept=1,
        screen_logit=_compute_logit(candidate.probability),
        mask_logit=_compute_logit(proposer.compute_mask_coverage(corners)),
        vote_agreement=proposer.compute_vote_agreement(corners),
        outer_coverage=proposer.compute_outer_coverage(corners),
        side_uncertainty=-np.log(candidate.side_probabilities.min() + 0.05),
        missing_edges=(np.clip(1 - outline.support / _FULL_SUPPORT, 0, 1) * ~is_hidden).sum(),
        hidden_sides=is_hidden.sum(),
        blankness=np.clip(np.log(_MIN_CONTENT_CONTRAST / (_measure_content_contrast(interior) + 0.1)), 0, 1),
        elongation=np.clip(log_aspect_ratio - np.log(_MAX_USUAL_ASPECT_RATIO), 0, 1),
        text_slant=_measure_text_slant(interior),
        cut_content=_measure_cut_content(luma),
    )


def _compute_logit(probability: float) -> float:
    probability = min(max(probability, 1 - _MAX_PROBABILITY), _MAX_PROBABILITY)
    return float(np.log(probability / (1 - probability)))


def _rectify_luma(photo: UInt8Array, corners: Float64Array) -> Float32Array:
    span = _RECTIFIED_SIZE - 2 * _RECTIFIED_MARGIN
    steps = np.arange(_RECTIFIED_SIZE, dtype=float) - _RECTIFIED_MARGIN
    grid = np.stack(np.meshgrid(steps, steps), 2)
    points = Homography.from_point_pairs(get_image_corners((span, span)), corners)(grid.reshape(-1, 2))
    return sample_colors(photo, points.reshape(grid.shape))[0] @ LUMA_WEIGHTS


def _measure_content_contrast(luma: Float32Array) -> float:
    """Return how far, in 8-bit levels, the strongest details stand out from the noise."""
    detail = cv2.GaussianBlur(luma, (0, 0), 1) - cv2.GaussianBlur(luma, (0, 0), 2.5)
    noise, peak = np.quantile(np.abs(detail), [0.2, 0.997])
    return float(max(peak - 8 * noise, peak / 3))


def _measure_text_slant(luma: Float32Array) -> float:
    """Return the angle of the dominant edge direction from the axes, 0..1, discounted where none dominates."""
    gradient_x, gradient_y = compute_gradients(luma, 1.5, 1.5)
    gradient = gradient_x + 1j * gradient_y
    energy = np.abs(gradient) ** 2 + 1e-3
    direction = (gradient**4 / energy).sum() / energy.sum()  # the mean of exp(4iθ)
    return float(min(abs(np.angle(direction)) / 4 / _MAX_TEXT_SLANT, 1) * min(2 * abs(direction), 1))


def _measure_cut_content(luma: Float32Array) -> float:
    """Return the most variation along a side just outside it, over that of the content. A bezel has none."""
    margin, ratios = _RECTIFIED_MARGIN, []
    for image in (luma, luma.T):
        variation = np.abs(np.diff(cv2.blur(image[:, margin + 2 : -margin - 2], (2, 2)))).mean(1)
        content = np.quantile(variation[margin:-margin], 0.9) + 1
        ratios += [
            variation[margin - 4 : margin - 1].mean() / content,
            variation[2 - margin : 5 - margin].mean() / content,
        ]
    return float(min(max(ratios), 1))
