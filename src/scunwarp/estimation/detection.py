"""From a photo to the outlines of its screens: proposals, Algorithm 1, the polish, and suppression of overlaps."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

import numpy as np
import torch

from scunwarp.constants import HIGH_CONFIDENCE_THRESHOLD
from scunwarp.errors import GeometryError
from scunwarp.estimation.confidence import ConfidenceFeatures, compute_confidence, extract_features
from scunwarp.estimation.edges.cut_text import extend_over_cut_text
from scunwarp.estimation.edges.dark_bands import extend_over_dark_bands
from scunwarp.estimation.polish import Outline, polish
from scunwarp.estimation.proposals import ProposalGenerator, group_quadrilaterals, jitter_quadrilaterals
from scunwarp.estimation.sampling import UInt8Array
from scunwarp.estimation.search import HomographySearch
from scunwarp.geometry import Float64Array, compute_area, compute_overlap, order_corners
from scunwarp.nn.finder import Finder

DETECTION_THRESHOLD = 0.5  # if no outline has this confidence, the whole photo is kept
SECONDARY_THRESHOLD = 0.3  # for further screens, which would be lost altogether if they were left out
MAX_GEOMETRIC_GROUPS = 3  # regions that are searched although the proposer has no proposal there
MIN_MASK_COVERAGE = 0.25  # of a region that is searched
MIN_NEW_MASK_COVERAGE = 0.08  # of that region, outside the outlines that are settled
SETTLED_CONFIDENCE = 0.9
MIN_CANDIDATE_PROBABILITY = 0.05  # below this, a region's best start is not refined
POLISH_REACH = 0.03
# An outer outline replaces those within it that fill these fractions of it: its windows, or itself without a title
# bar. Halves of it are two screens side by side.
_MAX_WINDOW_FRACTION = 0.45
_CROPPED_SCREEN_FRACTIONS = 0.62, 0.98
_MIN_ENCLOSED_FRACTION, _MAX_PART_IOU = 0.95, 0.75
_MIN_CONFLICT_OVERLAP = 0.3  # of the smaller of two outlines


class SearchOptions(NamedTuple):
    """The parameters of Algorithm 1. `HomographyEstimator` describes them."""

    starts: int
    steps: int
    alpha: float
    seed: int


class Detection(NamedTuple):
    """An outline that may be a screen."""

    outline: Outline
    features: ConfidenceFeatures
    confidence: float


class SearchResult(NamedTuple):
    """The outlines in a photo, and the probability that it shows a screen's border, even if no outline matches it."""

    detections: list[Detection]
    screen_probability: float


def detect_screens(photo: UInt8Array, finder: Finder, options: SearchOptions) -> SearchResult:
    """Find one detection for each region that may hold a screen and that no confident detection explains."""
    detections: list[Detection] = []
    with override_autograd_modes(finder):
        proposer, rng = ProposalGenerator(photo, finder), np.random.default_rng(options.seed)
        learned = proposer.propose_learned()
        geometric = sorted(
            proposer.propose_geometric(),
            key=lambda quad: -proposer.compute_mask_coverage(quad) * compute_area(quad) ** 0.5,
        )
        for group in group_quadrilaterals(learned + geometric)[: len(learned) + MAX_GEOMETRIC_GROUPS]:
            settled = [other.outline.corners for other in detections if other.confidence > SETTLED_CONFIDENCE]
            if (
                proposer.compute_mask_coverage(group[0]) >= MIN_MASK_COVERAGE
                and proposer.compute_mask_coverage(group[0], settled) >= MIN_NEW_MASK_COVERAGE
            ):
                starts = jitter_quadrilaterals(group, options.starts, rng)
                with suppress(GeometryError):  # E's corners are not convex
                    detections.extend(_search_region(photo, starts, finder, proposer, options))
    confidences = [detection.confidence for detection in detections]
    return SearchResult(detections, max([proposer.compute_screen_probability(), *confidences]))


def _search_region(
    photo: UInt8Array, starts: Float64Array, finder: Finder, proposer: ProposalGenerator, options: SearchOptions
) -> Iterator[Detection]:
    search = HomographySearch(photo, starts, finder)
    best = search.select_best(starts)
    if best.probability > MIN_CANDIDATE_PROBABILITY:
        best = search.refine(best, options.steps, options.alpha)
        outline = polish(photo, order_corners(best.predicted_corners), POLISH_REACH)
        outline = extend_over_cut_text(photo, extend_over_dark_bands(photo, outline))
        features = extract_features(photo, outline, best, proposer)
        yield Detection(outline, features, compute_confidence(features))


def suppress_overlapping_detections(detections: list[Detection]) -> list[Detection]:
    """Return the probable detections that do not overlap, the main one first. Of two confident ones, the outer wins."""
    selected: list[Detection] = []
    for detection in sorted(detections, key=lambda detection: -detection.confidence):
        quad = detection.outline.corners
        conflicts = [
            other for other in selected if compute_overlap(quad, other.outline.corners)[1] > _MIN_CONFLICT_OVERLAP
        ]
        filled = sum(compute_area(other.outline.corners) for other in conflicts) / compute_area(quad)
        low, high = _CROPPED_SCREEN_FRACTIONS
        are_parts = filled < _MAX_WINDOW_FRACTION or (len(conflicts) == 1 and low < filled < high)
        threshold = HIGH_CONFIDENCE_THRESHOLD if conflicts else SECONDARY_THRESHOLD if selected else DETECTION_THRESHOLD
        if (are_parts and detection.confidence >= threshold) or _is_safer_outline(detection, conflicts):
            selected = [other for other in selected if all(other is not conflict for conflict in conflicts)]
            selected.append(detection)
    return sorted(
        selected, key=lambda detection: -detection.confidence * compute_area(detection.outline.corners) ** 0.25
    )


def _is_safer_outline(outer: Detection, conflicts: list[Detection]) -> bool:
    """Return whether `outer` is plausible, and encloses a much smaller outline whose confidence is low too."""
    if len(conflicts) != 1 or outer.confidence < SECONDARY_THRESHOLD or outer.features.elongation > 0:
        return False
    iou, enclosed = compute_overlap(outer.outline.corners, conflicts[0].outline.corners)
    is_larger = compute_area(outer.outline.corners) > compute_area(conflicts[0].outline.corners)
    is_part = is_larger and enclosed > _MIN_ENCLOSED_FRACTION and iou < _MAX_PART_IOU
    return is_part and conflicts[0].confidence < HIGH_CONFIDENCE_THRESHOLD


@contextmanager
def override_autograd_modes(finder: Finder) -> Iterator[None]:
    """Let the search take gradients in float32, whatever inference mode or autocast its caller has enabled."""
    with (
        torch.inference_mode(False),
        torch.no_grad(),
        torch.autocast("cpu", enabled=False),
        torch.autocast(next(finder.parameters()).device.type, enabled=False),
    ):
        yield
