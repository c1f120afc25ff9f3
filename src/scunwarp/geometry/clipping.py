"""Test whether a polygon or a warped image is visible in an image."""

import numpy as np

from scunwarp.errors import GeometryError
from scunwarp.geometry.arrays import Float64Array
from scunwarp.geometry.homography import Homography
from scunwarp.geometry.quadrilateral import get_image_corners
from scunwarp.geometry.size import Size


def check_corners_overlap_image(corners: Float64Array, image_size: Size) -> None:
    """Raise `GeometryError` if the convex quadrilateral `corners` and the image have no area in common."""
    if not _intersects_image(np.column_stack([corners, np.ones(len(corners))]), image_size):
        raise GeometryError(
            f"`corners` enclose no part of the {image_size[0]}×{image_size[1]} image; got {corners.round(2).tolist()}. "
            "Pass (x, y) points in pixels of this image."
        )


def is_source_visible(homography: Homography, source_size: Size, output_size: Size) -> bool:
    """Return whether `homography` maps any part of the source into the output."""
    vertices = np.column_stack([get_image_corners(source_size), np.ones(4)]) @ homography.matrix.T
    is_reflection = (vertices[:, 2] <= 0).all()
    return _intersects_image(-vertices if is_reflection else vertices, output_size)


def _intersects_image(vertices: Float64Array, size: Size) -> bool:
    """Clip a convex polygon of N×3 homogeneous vertices to each border in turn (Sutherland-Hodgman)."""
    width, height = size
    for border in np.array([[1, 0, 0.5], [-1, 0, width - 0.5], [0, 1, 0.5], [0, -1, height - 0.5]]):
        clipped = []
        for start, end in zip(vertices, np.roll(vertices, -1, 0), strict=True):
            start_distance, end_distance = start @ border, end @ border
            if start_distance > 0:
                clipped.append(start)
            if (start_distance > 0) != (end_distance > 0):
                clipped.append(start + (end - start) * start_distance / (start_distance - end_distance))
        if not clipped:
            return False
        vertices = np.array(clipped)
    return True
