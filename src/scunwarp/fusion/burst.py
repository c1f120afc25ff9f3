"""Several photos of one screen -> one photo, and the screen's position in it."""

import math
import warnings
from collections.abc import Iterable
from dataclasses import replace
from os import PathLike
from typing import NamedTuple

import cv2
import numpy as np
import torch

from scunwarp.errors import ImageError, InputError
from scunwarp.estimation import Estimate, HomographyEstimator
from scunwarp.fusion.features import MAX_SIDE, FeatureSet
from scunwarp.fusion.filters import downsample_image, get_resize_map, to_luma
from scunwarp.fusion.merging import fuse_pictures
from scunwarp.geometry import Size, compute_area, compute_overlap
from scunwarp.images import ImageLike, Picture, load

_MIN_OVERLAP = 0.5  # of the outlines before and after fusion, for them to be the same screen
_SUPERSAMPLED_STRETCHES = 0.8, 1.5  # photo pixels for each output pixel
_MAX_SUPERSAMPLED_AREA = 2.2e6  # of the screen in the photo; STEN takes several seconds for each megapixel


class FusedBurst(NamedTuple):
    """The result of `fuse_burst`."""

    picture: Picture  # converts to the first image's type
    estimate: Estimate
    is_fused: bool  # False if only one image contributed

    def compute_render_size(self, output_size: Size) -> Size:
        """Return the size at which to render the screen before it is downsampled to `output_size`.

        Blur is all that remains after fusion, and STEN removes it far better than the restorer, but runs only to
        enlarge. An output of about the photo's resolution is therefore rendered at twice its size.
        """
        area, (low, high) = compute_area(self.estimate.corners), _SUPERSAMPLED_STRETCHES
        is_eligible = self.is_fused and self.estimate.kind == "screen" and area <= _MAX_SUPERSAMPLED_AREA
        factor = 2 if is_eligible and low < math.sqrt(area / math.prod(output_size)) < high else 1
        return factor * output_size[0], factor * output_size[1]


def fuse_burst(images: Iterable[ImageLike], estimator: HomographyEstimator) -> FusedBurst:
    """Fuse the main screen of `images` on the pixel grid of the sharpest of them."""
    pictures = _load_burst(images)
    kind = "CHW" if pictures[0].kind == "NCHW" else pictures[0].kind
    lumas = [to_luma(picture.to_array()) for picture in pictures]
    features = [FeatureSet(luma) for luma in lumas]
    sharpness = [cv2.Laplacian(downsample_image(luma, MAX_SIDE)[0], cv2.CV_32F).std() for luma in lumas]
    order = sorted(range(len(pictures)), key=lambda index: -sharpness[index])

    def fuse_on_first(indices: list[int]) -> tuple[Picture, Estimate, list[int]]:
        base = pictures[indices[0]]
        estimate = estimator.estimate(base)
        motions = [
            features[indices[0]].find_homography(features[index]) or get_resize_map(base.size, pictures[index].size)
            for index in indices
        ]
        result = fuse_pictures([pictures[index] for index in indices], motions, estimate.outline())
        return result.picture, estimate, [indices[position] for position in result.rejected_indices]

    fused, estimate, rejected = fuse_on_first(order)
    if 2 * len(rejected) > len(pictures):  # the sharpest image is the outlier
        second_attempt = fuse_on_first(rejected + [index for index in order if index not in rejected])
        fused, estimate, rejected = min((fused, estimate, rejected), second_attempt, key=lambda item: len(item[2]))
    if rejected:
        message = f"The images at indices {sorted(rejected)} could not be registered to the others and are not used."
        warnings.warn(message, stacklevel=3)
    if is_fused := all(fused is not picture for picture in pictures):
        estimate = _refine_estimate(estimate, estimator.estimate_all(fused))
    return FusedBurst(replace(fused, kind=kind), estimate, is_fused)


def _refine_estimate(estimate: Estimate, candidates: list[Estimate]) -> Estimate:
    """Prefer the same screen as found in the fused photo, whose border is free of noise and occluders."""
    for candidate in candidates:
        is_same_screen = min(compute_overlap(candidate.corners, estimate.corners)) > _MIN_OVERLAP
        if is_same_screen and candidate.kind == "screen" and candidate.confidence > estimate.confidence**2:
            return candidate
    return estimate


def _load_burst(images: Iterable[ImageLike]) -> list[Picture]:
    """Load each image. A tensor or array with a leading batch axis counts as a sequence of images."""
    is_single_array = isinstance(images, np.ndarray | torch.Tensor) and images.ndim != 4
    if is_single_array or isinstance(images, str | bytes | PathLike) or not isinstance(images, Iterable):
        raise InputError(f"`images` must be a sequence of images; got a single {type(images).__name__}.")
    pictures = [load(image) for image in images]
    if not pictures:
        raise InputError("`images` is empty. Pass at least one image.")
    if (batch_size := max(len(picture.pixels) for picture in pictures)) > 1:
        raise ImageError(f"Each element of `images` must be one image; got a batch of {batch_size}.")
    return pictures
