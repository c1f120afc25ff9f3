"""The stages of `unwarp` for one screen: prefilter, resample, restore, correct tone."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from scunwarp.estimation import Estimate
from scunwarp.estimation.screenshot import is_screenshot
from scunwarp.geometry import Box, Float64Array, Scale, Size, get_image_corners
from scunwarp.images import Picture
from scunwarp.nn.restorer import Restorer
from scunwarp.nn.sten import STEN
from scunwarp.nn.tone import ToneEstimator
from scunwarp.render import ProgressCallback, ProjectiveMap, Renderer, SourceImage, scale_progress
from scunwarp.render.prefilter import prefilter
from scunwarp.restoration.restorer import is_photographed, restore_image
from scunwarp.restoration.tone import correct_tone
from scunwarp.weights.lazy import LazyNetwork

# STEN runs if an output pixel spans fewer photo pixels than this, even at the corner nearest to the camera.
MAX_STEN_STRETCH = 0.87
# The fraction of the time that the restorer takes, for progress reports.
RESTORER_TIME_WITH_STEN, RESTORER_TIME_WITH_BICUBIC = 0.35, 0.8


class UnwarpOptions(NamedTuple):
    """The arguments of `Unwarper.unwarp` that have these names."""

    size: Size | None
    scale: Scale | None
    aspect: float | None
    restore: bool
    tone: bool


@dataclass(frozen=True)
class UnwarpPipeline:
    """Each network is loaded only when an image needs it."""

    sten: LazyNetwork[STEN]
    restorer: LazyNetwork[Restorer]
    tone_estimator: LazyNetwork[ToneEstimator]

    def run(
        self, pixels: Tensor, screen: Estimate, output: Tensor, options: UnwarpOptions, progress: ProgressCallback
    ) -> None:
        """Write the `screen` of the C×H×W photo `pixels` to the C×H×W `output`."""
        with torch.inference_mode(), torch.autocast("cpu", enabled=False), torch.autocast("cuda", enabled=False):
            if _is_neutral_rgb(pixels):  # processed as gray, so that no network can tint it
                self._run_stages(SourceImage(pixels[2:]), screen, output[2:], options, progress)
                output[:2] = output[2]
            else:
                self._run_stages(SourceImage(pixels), screen, output, options, progress)
        progress(1)

    def _run_stages(
        self, photo: SourceImage, screen: Estimate, output: Tensor, options: UnwarpOptions, progress: ProgressCallback
    ) -> None:
        size = output.shape[2], output.shape[1]
        outline, jacobians = screen.outline(), _compute_corner_jacobians(screen, size)
        crop = photo.crop_and_resize(Box.from_points(outline), np.ones(2))[0]
        is_digital = (options.restore or options.tone) and is_screenshot(Picture(crop.pixels[None]).to_rgb8())
        uses_restorer = options.restore and not is_digital and is_photographed(self.restorer.network, crop)
        uses_sten = np.abs(np.linalg.det(jacobians)).max() < MAX_STEN_STRETCH**2
        is_identity = screen.kind == "flat" and size == screen.size
        stretch = np.linalg.norm(jacobians, axis=2)
        region, scale, shift = prefilter(photo, outline, stretch, uses_restorer and not is_identity)
        # STEN is sharper on an unrestored photo, so it runs first. The bicubic filter runs last, because an oversampled
        # photo has fewer pixels to restore than its output.
        restores_first, restores_last = uses_restorer and not uses_sten, uses_restorer and uses_sten
        start, end = restores_first * RESTORER_TIME_WITH_BICUBIC, 0.99 - restores_last * RESTORER_TIME_WITH_STEN
        if restores_first:
            region = restore_image(self.restorer.network, region, scale_progress(progress, 0, start))
        if is_identity:
            output.copy_(region.pixels)
        else:
            to_region = ProjectiveMap(screen.get_undistorted_map(size).matrix, screen.lens, tuple(scale), tuple(shift))
            renderer = Renderer(self.sten.network if uses_sten else None, region)
            renderer.render(to_region, output, torch.zeros(len(output)), scale_progress(progress, start, end))
        if restores_last:
            restored = restore_image(self.restorer.network, SourceImage(output), scale_progress(progress, end, 0.99))
            output.copy_(restored.pixels)
        if options.tone and not (is_digital and screen.kind == "flat"):
            correct_tone(self.tone_estimator.network, output)


def _compute_corner_jacobians(screen: Estimate, size: Size) -> Float64Array:
    """Return 4×2×2 derivatives of the photo's coordinates by the output's, at the corners of an output of `size`."""
    to_photo, corners = screen.get_undistorted_map(size), get_image_corners(size)
    return np.stack([to_photo(corners + step) - to_photo(corners) for step in np.eye(2)], 2)


def _is_neutral_rgb(pixels: Tensor) -> bool:
    """Return whether C×H×W `pixels` has three colour channels that are all equal."""
    return len(pixels) in (3, 4) and torch.equal(pixels[0], pixels[1]) and torch.equal(pixels[1], pixels[2])
