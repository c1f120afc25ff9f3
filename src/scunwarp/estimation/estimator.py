"""The public estimator: from a photo to an `Estimate` for each of its screens."""

from os import PathLike

import numpy as np
import torch
from numpy.typing import ArrayLike

from scunwarp.errors import ImageError, InputError
from scunwarp.estimation.content import is_screenshot, straighten
from scunwarp.estimation.detection import (
    DETECTION_THRESHOLD,
    SearchOptions,
    detect_screens,
    override_autograd_modes,
    suppress_overlapping_detections,
)
from scunwarp.estimation.estimate import Estimate
from scunwarp.estimation.search import Candidate, HomographySearch
from scunwarp.geometry import get_image_corners, order_corners
from scunwarp.images import ImageLike, load
from scunwarp.nn.finder import Finder
from scunwarp.weights import ModelSource
from scunwarp.weights.lazy import LazyNetwork

MIN_PHOTO_SIDE = 32  # a smaller photo is not searched
SCREENSHOT_CONFIDENCE = 0.97  # `is_screenshot` is a yes-or-no test, so this is a fixed value


class HomographyEstimator:
    """Finds the screens in a photo. Weights load on first use. It can be shared by threads, and pickled.

    Args:
        model: The finder's weights: "default", a directory, a .safetensors file, or a Hugging Face repo id.
        device: "auto", or a torch device.
        revision: A branch, tag or commit of that repo.
        starts: The number of starts that E evaluates for each region where a screen may be.
        steps: The most steps of gradient descent from the best start.
        alpha: The weight of the L1 norm that holds the descent near its start.
        seed: The seed of the starts' jitter. The same seed gives the same result.

    Raises:
        InputError: If `starts` is below 1, or `steps`, `alpha` or `seed` is negative.

    Examples:
        >>> estimate = HomographyEstimator().estimate("photo.jpg")
        >>> estimate.kind, estimate.corners.shape
        ('screen', (4, 2))
    """

    def __init__(
        self,
        model: ModelSource = "default",
        *,
        device: str | torch.device = "auto",
        revision: str | None = None,
        starts: int = 3,
        steps: int = 2,
        alpha: float = 0.05,
        seed: int = 0,
    ) -> None:
        for name, value, minimum in (("starts", starts, 1), ("steps", steps, 0), ("seed", seed, 0)):
            if not isinstance(value, int | np.integer) or value < minimum:
                raise InputError(f"`{name}` must be an integer of at least {minimum}; got {value!r}.")
        if not isinstance(alpha, int | float | np.number) or not 0 <= alpha < np.inf:
            raise InputError(f"`alpha` must be a finite number of at least 0; got {alpha!r}.")
        self.starts, self.steps, self.alpha, self.seed = starts, steps, alpha, seed
        self._finder = LazyNetwork(Finder, model, revision, device, exact=True)

    def estimate(self, image: ImageLike) -> Estimate:
        """Find the main screen.

        Args:
            image: One photo: a path, bytes, an open file, a Pillow image, an array or a tensor.

        Returns:
            The first result of `estimate_all`.

        Raises:
            ImageError: If `image` cannot be decoded, or is a batch of several images.
            WeightsError: If `model` cannot be loaded.

        Examples:
            >>> HomographyEstimator().estimate("photo.jpg").size
            (1280, 720)
        """
        return self.estimate_all(image)[0]

    def estimate_all(self, image: ImageLike) -> list[Estimate]:
        """Find every screen.

        Args:
            image: One photo: a path, bytes, an open file, a Pillow image, an array or a tensor.

        Returns:
            One estimate for each screen, best first. If there is none, one estimate that keeps the whole photo.

        Raises:
            ImageError: If `image` cannot be decoded, or is a batch of several images.
            WeightsError: If `model` cannot be loaded.

        Examples:
            >>> [estimate.kind for estimate in HomographyEstimator().estimate_all("slide.png")]
            ['flat']
        """
        picture = load(image)
        if len(picture.pixels) > 1:
            raise ImageError(f"`image` must be one image; got a batch of {len(picture.pixels)}.")
        finder = self._finder.network  # invalid weights are an error even for an image that needs no search
        photo, size = picture.to_rgb8(), picture.size
        if min(size) < MIN_PHOTO_SIDE:
            return [Estimate.create_identity(size, DETECTION_THRESHOLD)]
        if is_screenshot(photo):
            return [Estimate.create_identity(size, SCREENSHOT_CONFIDENCE)]
        options = SearchOptions(self.starts, self.steps, self.alpha, self.seed)
        detections, screen_probability = detect_screens(photo, finder, options)
        if screens := suppress_overlapping_detections(detections):
            return [
                Estimate.from_corners(outline.corners, size, picture.focal, confidence, outline.lens)
                for outline, _, confidence in screens
            ]
        borderless_probability = 1 - screen_probability
        if straightening := straighten(photo, picture.focal):
            homography, output_size = straightening.homography, straightening.size
            corners = homography.inverse(get_image_corners(output_size))
            confidence = straightening.confidence * borderless_probability
            return [Estimate(homography, output_size, corners, confidence, "content", size)]
        return [Estimate.create_identity(size, DETECTION_THRESHOLD * borderless_probability)]

    def trace(self, image: ImageLike, corners: ArrayLike) -> list[Candidate]:
        """Run the gradient descent from corners of your own, to watch it.

        Args:
            image: One photo.
            corners: The four (x, y) points to start from, in any order.

        Returns:
            `steps` + 1 candidates: the start, then the result of each step. Each has `.corners` and `.error`.

        Raises:
            GeometryError: If `corners` are not four points of a convex quadrilateral.

        Examples:
            >>> start = [[262, 160], [730, 135], [745, 470], [255, 410]]
            >>> steps = HomographyEstimator(steps=4).trace("photo.jpg", start)
            >>> steps[-1].error < steps[0].error
            True
        """
        start, finder = order_corners(corners), self._finder.network
        with override_autograd_modes(finder):
            search = HomographySearch(load(image).to_rgb8(), start[None], finder)
            return list(search.descend(start, self.steps, self.alpha))

    def save_pretrained(self, folder: str | PathLike[str]) -> None:
        """Write the finder's weights and a model card to a directory that `hf upload` can publish.

        Args:
            folder: The directory. It is created if it is missing.

        Raises:
            OutputError: If the directory cannot be written.

        Examples:
            >>> HomographyEstimator().save_pretrained("my-finder")
        """
        self._finder.save(folder)
