"""Camera motion between frames, from features of the whole scene, so that a slide change does not interrupt it."""

import cv2
import numpy as np

from scunwarp.fusion.features import MIN_INLIERS, FeatureSet, fit_homography
from scunwarp.fusion.filters import get_size
from scunwarp.geometry import Homography
from scunwarp.images.conversion import Array
from scunwarp.slides.frames import Frame

IDENTITY = Homography(np.eye(3))
_MAX_POINTS = 200
_POINT_QUALITY = 0.01
_POINTS_PER_SIDE = 40  # sets their least spacing, so that text does not take all of them
_HIGH_PASS_WINDOW = (63, 63)  # removes changes of exposure
_WINDOW = (15, 15)
_PYRAMID_LEVELS = 3
_MAX_ROUND_TRIP_ERROR = 0.7  # pixels at tracking resolution, as is the next
_MAX_STATIC_DISPLACEMENT = 0.2
_MIN_STATIC_FRACTION = 0.5  # of the tracked points
_MIN_TRACKED_FRACTION = 0.15  # of the keyframe's points: with fewer inliers, features are matched instead
_KEYFRAME_FRACTION = 0.6  # with fewer, the frame becomes the keyframe


class CameraTracker:
    """Follows the camera from `frame`, whose pose is `pose`.

    Each frame is tracked against a keyframe, which limits drift. A static camera keeps exactly the same pose.
    """

    def __init__(self, frame: Frame, pose: Homography = IDENTITY) -> None:
        self._set_keyframe(frame, pose)

    def track(self, frame: Frame) -> Homography | None:
        """Return the map from the track's first frame to `frame`, or None if the scenes do not match."""
        luma, to_reduced = frame.reduced
        key_luma, key_to_reduced = self._keyframe.reduced
        motion, inlier_count = None, 0
        if frame.picture.size == self._keyframe.picture.size and len(self._points) >= MIN_INLIERS:
            motion, inlier_count = self._track_points(luma)
        if motion is None or (motion != IDENTITY and inlier_count < _MIN_TRACKED_FRACTION * len(self._points)):
            motion = FeatureSet(key_luma).find_homography(FeatureSet(luma))
        if motion is None:
            return None
        self._motion = motion
        pose = self._pose if motion == IDENTITY else to_reduced.inverse @ motion @ key_to_reduced @ self._pose
        if inlier_count <= _KEYFRAME_FRACTION * len(self._points):
            self._set_keyframe(frame, pose)
        return pose

    def _set_keyframe(self, frame: Frame, pose: Homography) -> None:
        self._keyframe, self._pose, self._motion = frame, pose, IDENTITY
        self._detail = _remove_shading(frame.reduced[0])
        spacing = max(self._detail.shape) / _POINTS_PER_SIDE
        points = cv2.goodFeaturesToTrack(self._detail, _MAX_POINTS, _POINT_QUALITY, spacing, blockSize=7)
        self._points: Array = np.empty((0, 2), np.float32) if points is None else points.reshape(-1, 2)

    def _track_points(self, luma: Array) -> tuple[Homography | None, int]:
        """Return the motion from the keyframe by Lucas-Kanade flow, and the number of points that agree with it."""
        detail, source = _remove_shading(luma), self._points
        predicted = self._motion(source).astype(np.float32)
        target, is_detected = _compute_flow(self._detail, detail, source, predicted)
        returned, is_returned = _compute_flow(detail, self._detail, target, target - predicted + source)
        is_tracked = is_detected & is_returned & (np.hypot(*(returned - source).T) < _MAX_ROUND_TRIP_ERROR)
        source, target = source[is_tracked], target[is_tracked]
        static_count = int((np.hypot(*(target - source).T) < _MAX_STATIC_DISPLACEMENT).sum())
        if static_count >= max(MIN_INLIERS, _MIN_STATIC_FRACTION * len(source)):
            return IDENTITY, static_count
        return fit_homography(source, target, get_size(luma))


def _remove_shading(luma: Array) -> Array:
    return cv2.addWeighted(luma, 1, cv2.blur(luma, _HIGH_PASS_WINDOW), -1, 128)


def _compute_flow(source: Array, target: Array, points: Array, initial: Array) -> tuple[Array, Array]:
    flags = cv2.OPTFLOW_USE_INITIAL_FLOW
    moved, status, _ = cv2.calcOpticalFlowPyrLK(
        source, target, points, initial.copy(), winSize=_WINDOW, maxLevel=_PYRAMID_LEVELS, flags=flags
    )
    return moved.reshape(-1, 2), status.ravel() > 0
