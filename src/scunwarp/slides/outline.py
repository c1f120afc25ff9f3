"""Evidence that slides share: the screen's outline for one camera position, and the page size for one talk."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from scunwarp.constants import HIGH_CONFIDENCE_THRESHOLD
from scunwarp.estimation import Estimate
from scunwarp.geometry import Float64Array, Homography, Size, get_image_corners

AGREEMENT_DISTANCE = 0.015  # of the screen's diagonal
_MAX_OBSERVATIONS = 32
_MAX_LOG_ASPECT_DIFFERENCE = 0.2  # 4:3 and 16:9 differ by 0.29, and stay different shapes
_MAX_HEIGHT_RATIO = 1.5  # of the shared page height to the median one


class Outline:
    """The estimates of one screen from one camera position, which vote on its outline.

    Args:
        estimate: The first of them.
        pose: The camera pose of the frames that they are for.
        inherited_support: The number of agreeing estimates from earlier positions of a moving camera.
    """

    def __init__(self, estimate: Estimate, pose: Homography, inherited_support: int = 0) -> None:
        self.pose = pose
        self.consensus = estimate
        self.support = inherited_support + 1
        self._observations = [estimate]

    def add_observation(self, estimate: Estimate) -> None:
        """Update the consensus: the median of the group of agreeing estimates that has the most confidence."""
        if len(self._observations) == _MAX_OBSERVATIONS:
            return
        self._observations.append(estimate)
        groups = [
            [other for other in self._observations if compute_distance(one, other) < AGREEMENT_DISTANCE]
            for one in self._observations
        ]
        group = max(groups, key=lambda group: sum(member.confidence for member in group))
        corners = np.median([member.corners for member in group], axis=0)
        medoid = min(group, key=lambda member: np.abs(member.corners - corners).sum())
        has_majority = 2 * len(group) > len(self._observations)
        confidence = max(member.confidence for member in group) * (1 if has_majority else HIGH_CONFIDENCE_THRESHOLD)
        self.consensus = replace(_move_estimate(medoid, corners), confidence=confidence)
        self.support = len(group)

    def get_estimate(self, pose: Homography, photo_size: Size) -> Estimate:
        """Return the consensus as it lies in a frame of `photo_size` at `pose`."""
        if pose == self.pose and photo_size == self.consensus.photo_size:
            return self.consensus
        moved = _move_estimate(self.consensus, (pose @ self.pose.inverse)(self.consensus.corners))
        return replace(moved, photo_size=photo_size, kind="screen" if moved.kind == "screen" else "content")


def is_digital(estimate: Estimate) -> bool:
    """Whether the image is a screenshot or a frame of a screen recording, with no camera involved."""
    return estimate.kind == "flat" and estimate.confidence >= HIGH_CONFIDENCE_THRESHOLD


def compute_distance(a: Estimate, b: Estimate) -> float:
    """Return the largest distance between corresponding corners, as a fraction of the diagonal of `a`."""
    return float(np.hypot(*(a.corners - b.corners).T).max() / np.hypot(*(a.corners[2] - a.corners[0])))


def compute_page_sizes(estimates: Sequence[Estimate]) -> list[Size]:
    """Give screens of similar proportions the same output size, or a whole multiple of it for a close-up.

    An image without a screen border keeps its own size, because its proportions are not an estimate.
    """
    sizes = [estimate.size for estimate in estimates]
    log_aspects = np.log([width / height for width, height in sizes])
    remaining = [index for index, estimate in enumerate(estimates) if estimate.kind == "screen"]
    while remaining:
        differences = np.abs(log_aspects[remaining, None] - log_aspects[remaining])
        confidences = np.array([estimates[index].confidence for index in remaining])
        # The kernel's peak favours the mode, which is exactly a common ratio where most estimates are.
        scores = np.clip(1 - differences / _MAX_LOG_ASPECT_DIFFERENCE, 0, 1) ** 2 @ confidences
        aspect = math.exp(log_aspects[remaining[int(scores.argmax())]])
        group = [remaining[n] for n in np.flatnonzero(differences[scores.argmax()] < _MAX_LOG_ASPECT_DIFFERENCE)]
        heights = {index: sizes[index][1] for index in group}
        limit = _MAX_HEIGHT_RATIO * np.median(list(heights.values()))
        shared_height = max(height for height in heights.values() if height <= limit)
        for index, height in heights.items():
            factor = math.ceil(height / shared_height)
            sizes[index] = factor * round(shared_height * aspect), factor * shared_height
        remaining = [index for index in remaining if index not in heights]
    return sizes


def _move_estimate(estimate: Estimate, corners: Float64Array) -> Estimate:
    homography = Homography.from_point_pairs(corners, get_image_corners(estimate.size))
    return replace(estimate, corners=corners, homography=homography)
