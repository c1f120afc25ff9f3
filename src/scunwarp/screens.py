"""The `screen` argument of `unwarp`, as one estimate for each image."""

from dataclasses import replace

import torch
from numpy.typing import ArrayLike

from scunwarp.errors import GeometryError
from scunwarp.estimation import Estimate, HomographyEstimator
from scunwarp.geometry import order_corners, to_finite_array
from scunwarp.geometry.clipping import check_corners_overlap_image
from scunwarp.images import Picture

Screen = Estimate | ArrayLike | torch.Tensor | None

CORNER_BATCH_NDIM = 3


def resolve_screens(picture: Picture, screen: Screen, estimator: HomographyEstimator) -> list[Estimate]:
    """Return an estimate for each image of `picture`, searching with `estimator` if `screen` is None.

    Raises:
        GeometryError: If `screen` is for a photo of another size, lies outside the photo, or is neither
            4×2 nor N×4×2 valid corners.
    """
    image_count = len(picture.pixels)
    if screen is None:
        return [estimator.estimate(replace(picture, pixels=pixels[None])) for pixels in picture.pixels]
    if isinstance(screen, Estimate):
        if screen.photo_size != picture.size:
            raise GeometryError(
                f"`screen` is an estimate for a photo of size {screen.photo_size}, and this one has {picture.size}. "
                "Estimate on this photo, or give corners in its pixels."
            )
        check_corners_overlap_image(screen.corners, picture.size)
        return [screen] * image_count
    corners = to_finite_array(screen, "screen")
    is_batch = corners.ndim == CORNER_BATCH_NDIM and corners.shape[1:] == (4, 2)
    if is_batch and len(corners) not in (1, image_count):
        raise GeometryError(f"`screen` must be 4×2 or {image_count}×4×2 corners; got shape {corners.shape}.")
    quadrilaterals = corners if is_batch else [corners]
    estimates = [Estimate.from_corners(order_corners(points), picture.size, picture.focal) for points in quadrilaterals]
    for estimate in estimates:
        check_corners_overlap_image(estimate.corners, picture.size)
    return estimates * (image_count // len(estimates))
