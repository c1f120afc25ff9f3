"""Coarse registration by matched features, for displacements that direct alignment cannot reach."""

import cv2
import numpy as np

from scunwarp.errors import GeometryError
from scunwarp.fusion.filters import downsample_image, get_size
from scunwarp.geometry import Homography, get_image_corners
from scunwarp.images.conversion import Array

MAX_SIDE = 1024  # of the image on which features are detected
MAX_FEATURES = 1500
MIN_INLIERS = 10
_CONTRAST_THRESHOLD = 0.015  # below OpenCV's default, because projected text has little contrast
_MAX_DISTANCE_RATIO = 0.75  # Lowe's ratio test
_MAX_AREA_RATIO = 16
_INLIER_DISTANCE = 2.0  # pixels


class FeatureSet:
    """The SIFT features of one H×W uint8 image."""

    def __init__(self, luma: Array, max_side: int = MAX_SIDE) -> None:
        reduced, self._to_reduced = downsample_image(luma, max_side)
        self._size = get_size(reduced)
        detector = cv2.SIFT.create(MAX_FEATURES, contrastThreshold=_CONTRAST_THRESHOLD)
        keypoints, self._descriptors = detector.detectAndCompute(reduced, None)
        self._points = np.array([keypoint.pt for keypoint in keypoints], np.float32)

    def find_homography(self, other: "FeatureSet") -> Homography | None:
        """Return the map from this image to `other`, or None if too few features match."""
        if min(len(self._points), len(other._points)) < MIN_INLIERS:
            return None
        pairs = cv2.BFMatcher().knnMatch(self._descriptors, other._descriptors, k=2)
        matches = [best for best, second in pairs if best.distance < _MAX_DISTANCE_RATIO * second.distance]
        source = self._points[[match.queryIdx for match in matches]]
        target = other._points[[match.trainIdx for match in matches]]
        homography, _ = fit_homography(source, target, self._size)
        return homography and other._to_reduced.inverse @ homography @ self._to_reduced


def fit_homography(source: Array, target: Array, size: tuple[int, int]) -> tuple[Homography | None, int]:
    """Fit N×2 point pairs with RANSAC.

    Returns:
        The map and its inlier count; None and 0 if there are too few inliers, or if no camera movement could do
        this to an image of `size`.
    """
    if len(source) < MIN_INLIERS:
        return None, 0
    matrix, inliers = cv2.findHomography(source, target, cv2.RANSAC, _INLIER_DISTANCE)
    if matrix is None or inliers.sum() < MIN_INLIERS:
        return None, 0
    corners = cv2.perspectiveTransform(get_image_corners(size)[None], matrix)[0].astype(np.float32)
    area_ratio = cv2.contourArea(corners, oriented=True) / (size[0] * size[1])
    if not (1 / _MAX_AREA_RATIO < area_ratio < _MAX_AREA_RATIO and cv2.isContourConvex(corners)):
        return None, 0
    try:
        return Homography(matrix), int(inliers.sum())
    except GeometryError:
        return None, 0
