"""Validation of the matrices that users pass for a batch."""

from typing import Any

import numpy as np

from scunwarp.errors import GeometryError
from scunwarp.geometry import Homography, Size, get_image_corners, to_finite_array, validate_size

MATRIX_BATCH_NDIM = 3
SIZE_TOLERANCE = 1e-6  # pixels of rounding error that do not enlarge a bounding box


def parse_matrices(matrices: Any, image_count: int, name: str) -> list[Homography]:
    """Return one homography for all images, or one for each. `name` is the parameter's name in error messages."""
    values = to_finite_array(matrices, name)
    if values.ndim != MATRIX_BATCH_NDIM:
        return [Homography(values)]
    if len(values) not in (1, image_count):
        raise GeometryError(
            f"`{name}` must hold one matrix, or one for each image; got shape {values.shape} for {image_count} images."
        )
    homographies = []
    for index, matrix in enumerate(values):
        try:
            homographies.append(Homography(matrix))
        except GeometryError as error:
            raise GeometryError(f"`{name}[{index}]` is invalid. {error}") from error
    return homographies


def fit_bounding_boxes(homographies: list[Homography], source_size: Size) -> tuple[list[Homography], Size]:
    """Translate each warped image to the origin. Return the new maps and the size that holds the largest image."""
    corners = get_image_corners(source_size)
    translated, extents = [], []
    for homography in homographies:
        depths = corners @ homography.matrix[2, :2] + homography.matrix[2, 2]
        if not ((depths > 0).all() or (depths < 0).all()):
            raise GeometryError(
                f"`size` is required: the horizon of {homography} crosses the image, so it has no bounding box."
            )
        warped_corners = homography(corners)
        left, top = warped_corners.min(0)
        translated.append(Homography([[1, 0, -0.5 - left], [0, 1, -0.5 - top]]) @ homography)
        extents.append(np.ptp(warped_corners, axis=0))
    return translated, validate_size(np.ceil(np.max(extents, 0) - SIZE_TOLERANCE).clip(min=1))
