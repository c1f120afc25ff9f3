"""Splits a video into the intervals during which the screen shows one picture."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import cv2
import numpy as np

from scunwarp.fusion.filters import dilate_image, get_size
from scunwarp.geometry import compute_overlap
from scunwarp.images.conversion import Array
from scunwarp.slides.comparison import Difference, compare_thumbnails
from scunwarp.slides.frames import Frame, View
from scunwarp.slides.group import MAX_FUSED_FRAMES, FrameGroup, Sample
from scunwarp.slides.locator import ScreenLocator
from scunwarp.slides.thumbnail import is_blank

_MOTION_RADIUS = 0.03  # of the thumbnail's width: a change this near to motion is not final yet
_VOLATILITY_RATE = 0.1  # per sample
_MIN_VOLATILITY = 0.25
_MAX_VOLATILE_FRACTION = 0.45  # more is a run of slide changes or a full-screen video, and is not ignored
_MAX_TRANSIENT_FRACTION = 0.01  # of cells: a sample with a smaller transient change, such as a pointer, is fused
_MAX_CONFIRMING_FRACTION = 0.25
_MAX_TRANSITION_SAMPLES = 4
_MIN_SAME_SCREEN_OVERLAP = 0.9

# While no slide is in view, the estimator runs after a cut, and otherwise at an interval if the scene has changed.
_SCENE_SIZE = (32, 18)
_MIN_CUT_DIFFERENCE = 8.0  # mean, in 8-bit levels
_SETTLED_RATIO = 0.35
_MIN_SCENE_DIFFERENCE = 30  # maximum, in 8-bit levels
_SEARCH_INTERVAL_SECONDS = 5.0
_RECHECK_INTERVAL_SECONDS = 45.0  # while one is in view, in case it is a poster and the real screen has lit up


def segment_video(frames: Iterable[Frame], locator: ScreenLocator) -> Iterator[FrameGroup]:
    """Yield a group for each picture that stays on the screen for two samples or more.

    Splitting too often is harmless, because groups that show the same slide are merged afterwards.
    """
    segmenter, postponed = _Segmenter(locator), None
    for frame in frames:
        # While nothing changes, every other sample is analyzed only if the one after it differs.
        if postponed is None and segmenter.is_idle:
            postponed = frame
            continue
        if postponed is None:
            yield from segmenter.add_frame(frame)
        elif not segmenter.add_if_unchanged(frame):
            yield from segmenter.add_frame(postponed)
            yield from segmenter.add_frame(frame)
        postponed = None
    yield from segmenter.finish()


class _Segmenter:
    """Opens and closes segments, and runs the estimator between them."""

    def __init__(self, locator: ScreenLocator) -> None:
        self._locator, self._schedule = locator, _SearchSchedule()
        self._segment: _Segment | None = None
        self._previous: Frame | None = None
        self._lost_count = self._frame_count = 0

    @property
    def is_idle(self) -> bool:
        """Whether a slide is in view, has enough frames, and did not change in the last sample."""
        if self._segment is None or self._lost_count:
            return False
        return self._segment.is_idle and not self._schedule.is_due(_RECHECK_INTERVAL_SECONDS, ignore_cuts=True)

    def add_if_unchanged(self, frame: Frame) -> bool:
        """Add `frame` only if it shows the current picture. Return whether it did."""
        view = self._locator.track(frame)
        if not (self._segment and view and self._segment.add_if_unchanged(view)):
            return False
        self._schedule.observe(frame)
        self._previous = frame
        return True

    def add_frame(self, frame: Frame) -> Iterator[FrameGroup]:
        """Add `frame`, and yield the group that it ends, if any."""
        segment, previous, self._previous = self._segment, self._previous, frame
        self._frame_count += 1
        self._schedule.observe(frame)
        view = self._locator.track(frame) if segment or self._schedule.is_due(_SEARCH_INTERVAL_SECONDS) else None
        self._lost_count = self._lost_count + 1 if segment and not view else 0
        if (start_seconds := self._find_new_start(frame, view)) is None:
            return
        self._schedule.record_search()
        self._lost_count = 0
        detected = self._locator.search(frame, view, previous)
        has_changed = bool(segment and segment.has_changed)
        if has_changed or not (segment and view and detected and _is_same_screen(view, detected)):
            if segment and segment.is_confirmed:
                yield segment.finish()
            self._segment = _Segment(detected, start_seconds, segment, is_confirmed=has_changed) if detected else None

    def finish(self) -> Iterator[FrameGroup]:
        """Yield the last group, if any."""
        if self._segment and (self._segment.is_confirmed or self._frame_count == 1):
            yield self._segment.finish()

    def _find_new_start(self, frame: Frame, view: View | None) -> float | None:
        """Return the time at which a new picture may have appeared, or None if `frame` needs no search."""
        segment, schedule = self._segment, self._schedule
        if self._lost_count:  # one blurred or covered frame does not end a segment
            return schedule.previous_seconds if self._lost_count > 1 else None
        if segment and view and segment.observe(view):
            return segment.change_seconds
        is_showing = segment is not None and not segment.is_blank
        if not schedule.is_due(_RECHECK_INTERVAL_SECONDS if is_showing else _SEARCH_INTERVAL_SECONDS, is_showing):
            return None
        return schedule.previous_seconds if schedule.follows_cut else frame.seconds


class _Transient(NamedTuple):
    """A sample that differs from its segment's picture, in `changed_fraction` of the cells."""

    view: View
    sample: Sample
    changed_fraction: float


class _Segment:
    """A growing group, and the detection of its end.

    Attributes:
        is_confirmed: Whether two samples have shown its picture.
        is_blank: Whether that picture is empty.
        has_changed: Whether two samples have shown another, with no sample of the first picture between them.
        change_seconds: The time at which that change began.
    """

    def __init__(self, view: View, start_seconds: float, previous: "_Segment | None", *, is_confirmed: bool) -> None:
        self._group = FrameGroup(view, start_seconds)
        self.is_confirmed, self.has_changed, self.change_seconds = is_confirmed, False, start_seconds
        self.is_blank = is_blank(self._group.average)
        self._last_pose, self._last_sample = view.pose, self._group.base_sample
        cells = self._group.is_volatile
        self._last_changed, self._last_motion = np.zeros_like(cells), np.zeros_like(cells)
        self._volatility: Array = np.zeros(cells.shape, np.float32)
        if previous is not None:
            self._volatility = cv2.resize(previous._volatility, get_size(cells))
        self._volatile_counts, self._observed_count = np.zeros(cells.shape, np.int32), 0
        self._transients: deque[_Transient] = deque()
        if previous is not None and previous.has_changed:
            self._add_earlier_views(transient.view for transient in previous._transients)

    @property
    def is_idle(self) -> bool:
        """Whether the group has enough frames to fuse, and the last sample matched it."""
        has_frames = self._group.sample_count >= MAX_FUSED_FRAMES
        return has_frames and not (self.is_blank or self._last_changed.any())

    def add_if_unchanged(self, view: View) -> bool:
        """Add `view` to an idle segment only if it matches. Return whether it did."""
        sample, difference = self._compare_with_average(view)
        if difference.is_changed.any():
            return False
        self._update_volatility(difference.is_changed)
        self._last_pose, self._last_sample = view.pose, sample
        self._group.add_sample(sample)
        return True

    def observe(self, view: View) -> bool:
        """Add `view` to the group, or return True if the picture has changed and is still again."""
        group, last = self._group, self._last_sample
        sample, difference = self._compare_with_average(view)
        is_changed, motion = difference.is_changed, np.zeros_like(difference.is_changed)
        if is_changed.any() or self._last_changed.any():
            radius = round(_MOTION_RADIUS * motion.shape[1])
            motion = dilate_image(compare_thumbnails(last.thumbnail, sample.thumbnail).is_changed, radius)
        is_volatile = self._update_volatility(motion)
        is_persistent = is_changed & self._last_changed & ~motion & ~is_volatile
        # A change that a speaker covers stays pending until its cells are visible again.
        self._last_changed = is_changed | (self._last_changed & ~difference.is_compared)
        self._last_pose, self._last_sample = view.pose, sample
        changed_fraction = float((self._last_changed & ~is_volatile).mean())
        if is_persistent.any():
            transition = (item.sample for item in self._transients if 3 * item.changed_fraction > changed_fraction)
            self.has_changed, self.change_seconds = True, next(transition, last).frame.seconds or 0.0
            return True
        self._transients.append(_Transient(view, sample, changed_fraction))
        while len(self._transients) > (_MAX_TRANSITION_SAMPLES if changed_fraction else 0):
            _, transient, fraction = self._transients.popleft()
            if fraction < _MAX_TRANSIENT_FRACTION:
                group.add_sample(transient)
            self.is_confirmed |= fraction < _MAX_CONFIRMING_FRACTION
        return False

    def finish(self) -> FrameGroup:
        """Return the completed group."""
        self._group.is_volatile = 3 * self._volatile_counts > self._observed_count
        self._group.update_average()
        return self._group

    def _add_earlier_views(self, views: Iterable[View]) -> None:
        """Add the views that showed this picture before its change was confirmed, which a brief slide depends on."""
        for view in views:
            if view.track_id == self._group.base.track_id:
                sample, difference = self._compare_with_average(view)
                if not difference.is_changed.any():
                    self._group.add_sample(sample)

    def _compare_with_average(self, view: View) -> tuple[Sample, Difference]:
        """Return `view` on the group's grid, and its difference from the group's average."""
        group, to_frame = self._group, view.pose @ self._last_pose.inverse @ self._last_sample.to_frame
        if view.pose == self._last_pose:  # a static camera needs alignment only to tell a vibration from a change
            sample = Sample(view.frame, to_frame, group.grid.render(view.frame, to_frame))
            difference = compare_thumbnails(group.average, sample.thumbnail)
            if group.is_digital or not difference.is_changed.any():
                return sample, difference
        sample = group.render_aligned_sample(view.frame, to_frame)
        return sample, compare_thumbnails(group.average, sample.thumbnail)

    def _update_volatility(self, motion: Array) -> Array:
        """Return the cells that move in sample after sample. A slide change moves them once."""
        self._volatility += _VOLATILITY_RATE * ((motion & self._last_motion) - self._volatility)
        self._last_motion = motion
        is_volatile = self._volatility > _MIN_VOLATILITY
        if is_volatile.mean() > _MAX_VOLATILE_FRACTION:
            is_volatile[:] = False
        self._volatile_counts += is_volatile & motion
        self._observed_count += 1
        return is_volatile


class _SearchSchedule:
    """Decides when a frame is worth a run of the estimator, from tiny versions of the last three frames."""

    def __init__(self) -> None:
        self._history: deque[tuple[float, Array]] = deque(maxlen=3)
        self._searched: tuple[float, Array] | None = None
        self.follows_cut = False

    @property
    def previous_seconds(self) -> float:
        return self._history[max(-2, -len(self._history))][0]

    def observe(self, frame: Frame) -> None:
        scene = cv2.resize(frame.reduced[0], _SCENE_SIZE, interpolation=cv2.INTER_AREA)
        self._history.append((frame.seconds or 0.0, scene))
        if len(self._history) == self._history.maxlen:
            (_, first), (_, second), _ = self._history
            cut, step = cv2.absdiff(first, second).mean(), cv2.absdiff(second, scene).mean()
            self.follows_cut = bool(cut > _MIN_CUT_DIFFERENCE and step < _SETTLED_RATIO * cut)

    def is_due(self, interval_seconds: float, ignore_cuts: bool = False) -> bool:
        if self._searched is None:
            return True
        (seconds, scene), (searched_seconds, searched_scene) = self._history[-1], self._searched
        has_changed = cv2.absdiff(scene, searched_scene).max() > _MIN_SCENE_DIFFERENCE
        return has_changed and (
            (self.follows_cut and not ignore_cuts) or seconds - searched_seconds >= interval_seconds
        )

    def record_search(self) -> None:
        self._searched = self._history[-1]


def _is_same_screen(tracked: View, detected: View) -> bool:
    overlap = min(compute_overlap(tracked.get_estimate().corners, detected.get_estimate().corners))
    return tracked.track_id == detected.track_id and overlap > _MIN_SAME_SCREEN_OVERLAP
