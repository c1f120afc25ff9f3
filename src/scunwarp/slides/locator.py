"""Where the screen is in each frame. Tracking answers most frames; the estimator runs only when it can add evidence."""

from dataclasses import replace

import cv2
import numpy as np

from scunwarp.constants import HIGH_CONFIDENCE_THRESHOLD
from scunwarp.estimation import Estimate, HomographyEstimator
from scunwarp.geometry import compute_area, compute_overlap
from scunwarp.slides.cues import count_missing_sides, has_uniform_margin, has_visible_border, is_filled_by_slide
from scunwarp.slides.frames import Frame, View
from scunwarp.slides.outline import AGREEMENT_DISTANCE, Outline, compute_distance, is_digital
from scunwarp.slides.thumbnail import ThumbnailGrid, is_blank
from scunwarp.slides.tracking import IDENTITY, CameraTracker

_SUFFICIENT_SUPPORT = 4  # agreeing estimates, after which a static camera's outline is not searched for again
_MIN_TRUSTED_SUPPORT = 2  # agreeing estimates that outvote one from a new camera position
_MIN_CONTENT_CONFIDENCE = 0.5
_MIN_OVERLAP = 0.5
_CONTAINED_OVERLAP = 0.95
_MAX_FROZEN_DIFFERENCE = 2  # 8-bit levels
_FROZEN_PERCENTILE = 99.5


class ScreenLocator:
    """Follows one screen through consecutive frames."""

    def __init__(self, estimator: HomographyEstimator) -> None:
        self._estimator = estimator
        self._view: View | None = None  # the last one
        self._tracker: CameraTracker | None = None
        self._track_count = 0

    def track(self, frame: Frame) -> View | None:
        """Carry the last known outline over to `frame`. Return None if there is none, or if the scene is another."""
        if self._view is None:
            return None
        last, estimate = self._view, self._view.get_estimate()
        has_same_size = frame.picture.size == estimate.photo_size
        if self._tracker is None:  # a screen recording
            pose = last.pose if has_same_size and frame.seconds is not None else None
        elif (pose := self._tracker.track(frame)) is None and has_same_size and has_visible_border(frame, estimate):
            pose, self._tracker = last.pose, CameraTracker(frame, last.pose)  # the slide held all the features
        if pose is None:
            return None
        view = replace(last, frame=frame, pose=pose)
        if not _is_in_view(view):
            return None
        self._view = view
        return view

    def search(self, frame: Frame, tracked: View | None, previous: Frame | None = None) -> View | None:
        """Locate the screen with the estimator, and weigh the result against the evidence so far.

        Args:
            frame: The frame to search.
            tracked: What `track` returned for it.
            previous: The video frame before it.

        Returns:
            None if `frame` shows no screen.
        """
        if tracked is None:
            return self._start_track(frame, self._find_screen(frame, None))
        predicted = tracked.get_estimate()
        is_visible = predicted.kind == "screen" and has_visible_border(frame, predicted)
        if is_visible and tracked.is_at_outline_pose and tracked.outline.support >= _SUFFICIENT_SUPPORT:
            return tracked
        detected = self._find_screen(frame, predicted)
        if is_digital(predicted):
            return tracked if _is_still_digital(frame, previous, detected) else self._start_track(frame, detected)
        if detected is not None and is_digital(detected) and not is_visible:
            return self._start_track(frame, detected)
        return self._update_outline(tracked, detected, is_visible=is_visible)

    def _find_screen(self, frame: Frame, predicted: Estimate | None) -> Estimate | None:
        return _choose_estimate(frame, self._estimator.estimate_all(frame.picture), predicted)

    def _update_outline(self, tracked: View, detected: Estimate | None, *, is_visible: bool) -> View | None:
        """Decide between the tracked outline, whose border may be visible in the frame, and the one just detected."""
        predicted, outline = tracked.get_estimate(), tracked.outline
        # On a dark slide the border is invisible, and the estimator finds nothing, or a picture on the slide.
        is_inside = detected is None or detected.kind != "screen" or _is_contained(detected, predicted)
        is_dark_slide = predicted.kind == "screen" and is_inside and has_uniform_margin(tracked.frame, predicted)
        is_plausible = is_visible or is_dark_slide
        if detected is None or (detected.kind != "screen" and is_plausible):
            return tracked if is_plausible else None
        agrees = detected.kind == predicted.kind and compute_distance(detected, predicted) < 2 * AGREEMENT_DISTANCE
        if tracked.is_at_outline_pose and (agrees or is_plausible):
            if agrees or is_visible:
                outline.add_observation(detected)
            return tracked
        is_trusted = outline.support >= _MIN_TRUSTED_SUPPORT or predicted.confidence > detected.confidence
        if tracked.frame.seconds is None:  # between photos, parallax makes tracking approximate
            is_trusted &= detected.confidence < HIGH_CONFIDENCE_THRESHOLD
        fits_as_well = count_missing_sides(tracked.frame, predicted) <= count_missing_sides(tracked.frame, detected)
        if is_trusted and not agrees and (is_dark_slide or (is_visible and fits_as_well)):
            outline.support -= is_visible
            return tracked
        support = min(outline.support, _MIN_TRUSTED_SUPPORT) if agrees else 0
        self._view = replace(tracked, outline=Outline(detected, tracked.pose, support))
        return self._view

    def _start_track(self, frame: Frame, estimate: Estimate | None) -> View | None:
        if estimate is None:
            return None
        self._track_count += 1
        self._tracker = None if is_digital(estimate) else CameraTracker(frame)
        self._view = View(frame, Outline(estimate, IDENTITY), IDENTITY, self._track_count)
        return self._view


def _choose_estimate(frame: Frame, estimates: list[Estimate], predicted: Estimate | None) -> Estimate | None:
    """Prefer a screen that shows something, then the one that is being followed. Return None if there is no screen."""
    best = estimates[0]
    if best.kind != "screen":
        is_straightened = best.kind == "content" and best.confidence >= _MIN_CONTENT_CONFIDENCE
        return best if is_digital(best) or is_straightened or is_filled_by_slide(frame) else None
    if len(estimates) == 1:
        return best

    def rank_estimate(estimate: Estimate) -> tuple[bool, bool]:
        grid = ThumbnailGrid.from_estimate(estimate)
        is_followed = predicted is not None and min(compute_overlap(estimate.corners, predicted.corners)) > _MIN_OVERLAP
        return not is_blank(grid.render(frame, grid.to_frame)), is_followed

    return max(estimates, key=rank_estimate)


def _is_contained(inner: Estimate, outer: Estimate) -> bool:
    is_smaller = compute_area(inner.corners) < compute_area(outer.corners)
    return is_smaller and compute_overlap(inner.corners, outer.corners)[1] > _CONTAINED_OVERLAP


def _is_in_view(view: View) -> bool:
    """Whether the tracked screen is still a convex quadrilateral with its center inside the frame."""
    motion = view.pose @ view.outline.pose.inverse
    corners = motion(view.outline.consensus.corners)
    is_inside = ((corners.mean(0) > 0) & (corners.mean(0) < view.frame.picture.size)).all()
    return bool(is_inside and cv2.isContourConvex(corners.astype(np.float32)))


def _is_still_digital(frame: Frame, previous: Frame | None, detected: Estimate | None) -> bool:
    """Whether a screen recording continues, although a photograph on a slide may hide that from the estimator."""
    if (detected is not None and is_digital(detected)) or is_filled_by_slide(frame):
        return True
    if previous is None or previous.picture.size != frame.picture.size:
        return False
    if detected is not None and detected.kind == "screen" and detected.confidence >= HIGH_CONFIDENCE_THRESHOLD:
        return False
    difference = cv2.absdiff(frame.reduced[0], previous.reduced[0])
    return bool(np.percentile(difference, _FROZEN_PERCENTILE) <= _MAX_FROZEN_DIFFERENCE)
