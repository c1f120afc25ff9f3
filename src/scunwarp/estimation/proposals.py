"""The starts of Algorithm 1: quadrilaterals from the learned proposer and from the photo's contours."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import cv2
import numpy as np
import torch
from torch.nn import functional as F

from scunwarp.errors import GeometryError
from scunwarp.estimation.sampling import BoolArray, UInt8Array, resize_area
from scunwarp.geometry import (
    Float64Array,
    Homography,
    Size,
    compute_area,
    compute_overlap,
    get_image_corners,
    order_corners,
)
from scunwarp.nn.finder import GRID_SIZE, Finder

MIN_AREA_FRACTION = 0.004  # of the photo
MAX_PROPOSALS = 8
MIN_VOTE_COUNT = 6
MIN_VOTER_PROBABILITY = 0.3
# Distances between quadrilaterals are the mean difference of their coordinates, in units of the sides.
CLUSTER_DISTANCE = 0.07  # votes within this are averaged
SUPPRESSION_DISTANCE = 0.12  # votes within this start no other proposal
AGREEMENT_DISTANCE = 0.04  # the scale at which a vote stops supporting an outline
GROUP_IOU, DUPLICATE_IOU = 0.75, 0.96
JITTER_SIGMA = 0.02  # of a start's sides
_CONTOUR_IMAGE_SIZE = 320
_CONTOUR_THRESHOLDS = (0.04, 0.1, 0.2, 0.35, 0.5, 0.7)  # fractions of the photo's range
_MAX_CONTOUR_FRACTION = 0.95  # of the photo
_MIN_CONTOUR_SOLIDITY = 0.8  # its area over that of its quadrilateral
_CORNER_COUNT = 4
_UNIT_SQUARE = get_image_corners((1, 1))
_OUTER_STRIP = np.array([[-0.5, -0.7], [0.5, -0.7], [0.5, -0.55], [-0.5, -0.55]])  # beyond that square's top side
_MIN_SCREEN_CELLS = 16  # a hundredth of the photo
_MIRRORED_ORDER = [1, 0, 3, 2]


class ProposalGenerator:
    """Runs the proposer on a photo and on its mirror image.

    Quadrilaterals are passed in photo pixels, ordered from the top-left clockwise.
    """

    def __init__(self, photo: UInt8Array, finder: Finder) -> None:
        self.size: Size = photo.shape[1], photo.shape[0]
        self.thumbnail = resize_area(photo, (_CONTOUR_IMAGE_SIZE, _CONTOUR_IMAGE_SIZE))
        overview = torch.tensor(resize_area(self.thumbnail, (finder.config.overview_size,) * 2))
        overview = F.pad(overview.to(next(finder.parameters()).device) / 255, (0, 1), value=1).permute(2, 0, 1)
        proposals = finder.propose(torch.stack([overview, overview.flip(2)]))
        probabilities = proposals.logits.sigmoid().cpu().double().numpy().reshape(2, GRID_SIZE, GRID_SIZE)
        votes, log_scales = (field.cpu().double().numpy() for field in proposals[1:])
        votes[1], log_scales[1] = (votes[1] * [-1, 1] + [1, 0])[:, _MIRRORED_ORDER], log_scales[1][:, _MIRRORED_ORDER]
        votes, log_scales = (x.reshape(*probabilities.shape, *x.shape[2:]) for x in (votes, log_scales))
        for field in (probabilities, votes, log_scales):
            field[1] = field[1, :, ::-1].copy()
        self.probabilities = probabilities  # 2×rows×columns
        self.votes = votes  # 2×rows×columns×4×2, as fractions of the photo's sides
        self.weights = np.exp(-2 * log_scales) * probabilities[..., None]  # 2×rows×columns×4

    def propose_learned(self) -> list[Float64Array]:
        """Cluster the cells' votes for their screens' corners, starting from the most certain cell."""
        quads: list[Float64Array] = []
        is_voter = self.probabilities > min(MIN_VOTER_PROBABILITY, 0.5 * self.probabilities.max())
        votes, weights = self.votes[is_voter], self.weights[is_voter]
        for _ in range(4 * MAX_PROPOSALS):
            if len(votes) < MIN_VOTE_COUNT or len(quads) == MAX_PROPOSALS:
                break
            quad = votes[weights.prod(1).argmax()]
            for _ in range(2):
                distances = _compute_distances(votes, quad)
                is_member = distances <= max(CLUSTER_DISTANCE, distances.min())
                quad = (votes[is_member] * weights[is_member, :, None]).sum(0) / weights[is_member].sum(0)[:, None]
            if is_member.sum() >= MIN_VOTE_COUNT:
                quads.append(quad)
            is_remaining = ~is_member & (distances > SUPPRESSION_DISTANCE)
            votes, weights = votes[is_remaining], weights[is_remaining]
        return list(self._to_photo_pixels(quads))

    def propose_geometric(self) -> list[Float64Array]:
        """Return four-sided regions that are bright, at several thresholds, or are enclosed by edges."""
        gray = cv2.GaussianBlur(np.maximum.reduce(cv2.split(self.thumbnail)), (3, 3), 0)
        low, high = np.percentile(gray, [2, 99.5])
        masks = [gray > low + fraction * (high - low) for fraction in _CONTOUR_THRESHOLDS]
        masks.append(cv2.dilate(cv2.Canny(gray, 15, 45), np.ones((2, 2))) == 0)
        quads = []
        for mask in masks:
            for contour in cv2.findContours(mask.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
                area = cv2.contourArea(contour)
                if not MIN_AREA_FRACTION < area / gray.size < _MAX_CONTOUR_FRACTION:
                    continue
                if len(hull := cv2.convexHull(contour)) >= _CORNER_COUNT:
                    quad = cv2.approxPolyN(hull.astype(np.float32), _CORNER_COUNT).reshape(-1, 2).astype(float)
                    if len(quad) == _CORNER_COUNT and area > _MIN_CONTOUR_SOLIDITY * compute_area(quad):
                        quads.append((quad + 0.5) / len(gray))
        return list(self._to_photo_pixels(quads))

    def compute_mask_coverage(self, quad: Float64Array, excluded: Sequence[Float64Array] = ()) -> float:
        """Return the fraction of `quad` that the proposer takes for a screen, outside the `excluded` outlines."""
        cells = self._get_inner_cells(quad)
        return float(self.probabilities.mean(0)[cells & ~self._rasterize_quads(excluded)].sum() / max(1, cells.sum()))

    def compute_vote_agreement(self, quad: Float64Array) -> float:
        """Return how well the cells within `quad` vote for its corners, 0..1."""
        cells = self._get_inner_cells(quad)
        distances = _compute_distances(self.votes[:, cells], self._to_fractions(quad))
        return float((1 / (1 + (distances / AGREEMENT_DISTANCE) ** 2)).sum() / max(1, distances.size))

    def compute_outer_coverage(self, quad: Float64Array) -> float:
        """Return how much of a strip beyond a side of `quad` votes for the same screen: the most of any side, 0..1."""
        fractions = self._to_fractions(quad)
        is_same_screen = (np.abs(self.votes.mean(3) - fractions.mean(0)) < _get_extent(fractions) / 2).all(3)
        coverage = (self.probabilities * is_same_screen).mean(0)
        strips = (Homography.from_point_pairs(_UNIT_SQUARE, np.roll(quad, n, 0))(_OUTER_STRIP) for n in range(4))
        masks = (self._rasterize_quads([strip]) for strip in strips)
        return max(float(coverage[mask].sum() / max(1, mask.sum())) for mask in masks)

    def compute_screen_probability(self) -> float:
        """Return the probability that the photo shows a screen with its border, wherever that is."""
        return float(np.sort(self.probabilities.mean(0), axis=None)[-_MIN_SCREEN_CELLS])

    def _get_inner_cells(self, quad: Float64Array) -> BoolArray:
        return self._rasterize_quads([quad.mean(0) + 0.85 * (quad - quad.mean(0))])

    def _rasterize_quads(self, quads: Sequence[Float64Array]) -> BoolArray:
        mask = np.zeros((GRID_SIZE, GRID_SIZE), np.uint8)
        for quad in quads:
            points = (self._to_fractions(quad) * GRID_SIZE - 0.5) * 16
            cv2.fillConvexPoly(mask, points.astype(np.int32), (1,), shift=4)
        return mask > 0

    def _to_fractions(self, quad: Float64Array) -> Float64Array:
        return (quad + 0.5) / self.size

    def _to_photo_pixels(self, quads: list[Float64Array]) -> Iterator[Float64Array]:
        for quad in quads:
            with suppress(GeometryError):  # not convex
                if compute_area(quad) > MIN_AREA_FRACTION:
                    yield order_corners(quad * self.size - 0.5)


def _get_extent(quad: Float64Array) -> Float64Array:
    """Return the width and height of `quad`, which is in fractions of the photo's sides, kept away from zero."""
    return np.asarray(np.ptp(quad, axis=0) + 0.02)


def _compute_distances(quads: Float64Array, reference: Float64Array) -> Float64Array:
    return np.asarray((np.abs(quads - reference) / _get_extent(reference)).mean((-2, -1)))


def group_quadrilaterals(quads: list[Float64Array]) -> list[list[Float64Array]]:
    """Add each quadrilateral to the first group whose first member it mostly overlaps, unless it is a duplicate."""
    groups: list[list[Float64Array]] = []
    for quad in quads:
        group = next((group for group in groups if compute_overlap(quad, group[0])[0] > GROUP_IOU), None)
        if group is None:
            groups.append([quad])
        elif all(compute_overlap(quad, member)[0] < DUPLICATE_IOU for member in group):
            group.append(quad)
    return groups


def jitter_quadrilaterals(quads: list[Float64Array], count: int, rng: np.random.Generator) -> Float64Array:
    """Return count×4×2 starts: `quads` themselves, then randomly perturbed copies of them."""
    starts = np.array([quads[index % len(quads)] for index in range(count)])
    jitter = rng.normal(0, JITTER_SIGMA, starts.shape) * np.ptp(starts, axis=1, keepdims=True)
    return np.asarray(starts + jitter * (np.arange(count) >= len(quads))[:, None, None])
