"""Homographies, quadrilaterals, boxes and lens distortion, in OpenCV's coordinate conventions."""

from scunwarp.geometry.arrays import Float64Array, to_finite_array
from scunwarp.geometry.box import Box
from scunwarp.geometry.homography import Homography
from scunwarp.geometry.lens import Lens, distort_points, undistort_points
from scunwarp.geometry.quadrilateral import compute_area, compute_overlap, get_image_corners, order_corners
from scunwarp.geometry.size import Scale, Size, compute_output_size, validate_size

__all__ = [
    "Box",
    "Float64Array",
    "Homography",
    "Lens",
    "Scale",
    "Size",
    "compute_area",
    "compute_output_size",
    "compute_overlap",
    "distort_points",
    "get_image_corners",
    "order_corners",
    "to_finite_array",
    "undistort_points",
    "validate_size",
]
