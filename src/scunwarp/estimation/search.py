"""Algorithm 1 of the paper: the best of several starts by E, then gradient descent on E + α·‖m‖₁."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from scunwarp.estimation.sampling import UInt8Array, resize_area
from scunwarp.geometry import Box, Float64Array, compute_area, get_image_corners
from scunwarp.geometry.projection import project_unit_square
from scunwarp.nn.finder import ErrorPrediction, Finder

BATCH_SIZE = 8  # views that are rendered and evaluated at once
LOG_AREA_WEIGHT = 0.15  # subtracted from E for each factor of e in a start's area
MAX_STEP = 0.1  # of the candidate's side, for any coordinate
CONVERGED_ERROR = 0.003  # `refine` stops below this E
_CROP_OVERSAMPLING = 1.4  # the crop's pixels for each pixel of a view
_CROP_MARGIN = 1.25  # the crop's extent over that of the starts' views, which leaves room to move


class Candidate(NamedTuple):
    """A quadrilateral, and what the error estimator E predicts for it.

    Attributes:
        corners: 4×2 photo pixels.
        error: E: the norm of the eight corner offsets in units of the sides, raised where there may be no screen.
        probability: That the quadrilateral is near a whole screen.
        predicted_corners: 4×2 photo pixels: that screen's corners, according to E.
        side_probabilities: For the top, right, bottom and left, that the side lies where E predicts.
    """

    corners: Float64Array
    error: float
    probability: float
    predicted_corners: Float64Array
    side_probabilities: Float64Array


class HomographySearch:
    """Evaluates quadrilaterals near N×4×2 `starts`, on a crop of `photo` at about the resolution that E sees.

    Views are rendered on the CPU, since they are small and not every device can differentiate `grid_sample`.
    """

    def __init__(self, photo: UInt8Array, starts: Float64Array, finder: Finder) -> None:
        self.finder, self.device, config = finder, next(finder.parameters()).device, finder.config
        photo_box, centers = Box(0, 0, photo.shape[1], photo.shape[0]), starts.mean(1, keepdims=True)
        box = Box.from_points(centers + (starts - centers) * _CROP_MARGIN * config.view_size / config.view_span)
        box = box.intersect(photo_box)
        if min(box.size) < 1:
            box = photo_box
        factors = _CROP_OVERSAMPLING * config.view_span / np.median(np.ptp(starts, axis=1), axis=0)
        width, height = np.ceil(box.size * np.minimum(factors, 1)).astype(int).tolist()
        self.crop = torch.tensor(resize_area(photo[box.slices], (width, height))).permute(2, 0, 1)[None] / 255
        # `grid_sample`'s coordinates: the crop's outer corners are at -1 and 1.
        self.scale = 2 / np.array(box.size)
        self.shift = (0.5 - np.array(box[:2])) * self.scale - 1
        self.photo_limits = self._normalize_points(get_image_corners(photo_box.size)[::2])
        steps = (torch.arange(config.view_size, device="cpu") + 0.5 - config.view_margin) / config.view_span
        self.grid = torch.cartesian_prod(steps, steps).flip(1).float()
        self.unit_square = self.grid.new_tensor(get_image_corners((1, 1)) + 0.5)

    def select_best(self, starts: Float64Array) -> Candidate:
        """The first loop: return the start with the least E. A near tie goes to the larger one, which cuts less."""
        batches = self._normalize_points(starts).split(BATCH_SIZE)
        return min(
            (candidate for batch in batches for candidate in self._to_candidates(batch, self._predict_error(batch))),
            key=lambda candidate: candidate.error - LOG_AREA_WEIGHT * np.log(compute_area(candidate.corners) + 1),
        )

    def refine(self, best: Candidate, steps: int, alpha: float) -> Candidate:
        """Descend from the corners that E predicts for `best`, and return the candidate with the least E."""
        candidates = []
        for candidate in self.descend(best.predicted_corners, steps, alpha):
            candidates.append(candidate)
            if candidate.error < CONVERGED_ERROR:
                break
        return min(candidates, key=lambda candidate: candidate.error)

    def descend(self, start: Float64Array, steps: int, alpha: float) -> Iterator[Candidate]:
        """The second loop: yield `start`, then the candidate after each of `steps` proximal gradient steps.

        m holds the corners' offsets from `start`, in units of its sides: the norm of the matrix itself would pull it
        to zero. Each step has the length at which a linear E would vanish, and is halved when the loss rises.
        """
        quad = self._normalize_points(start)[None]
        m = best_m = gradient = torch.zeros_like(self.unit_square)
        best_loss, step_size = np.inf, 0.0
        for step in range(steps + 1):
            with torch.set_grad_enabled(step < steps):
                m = m.detach().requires_grad_(step < steps)
                moved = project_unit_square(quad, self.unit_square + m)
                prediction = self._predict_error(moved)
                corner_error = prediction.corner_error[0]
            (candidate,) = self._to_candidates(moved, prediction)
            yield candidate
            if step == steps:
                break
            loss = candidate.error + alpha * m.detach().abs().sum().item()
            if loss < best_loss:
                # The other term of E is left out: following it would raise the confidence without finding a screen.
                gradient = torch.autograd.grad(corner_error, m)[0].nan_to_num(0, 0, 0)
                best_loss, best_m = loss, m.detach()
                step_size = corner_error.item() / (gradient.square().sum().item() + 1e-9)
                step_size = min(step_size, MAX_STEP / (gradient.abs().max().item() + 1e-9))
            else:
                step_size /= 2
            m = F.softshrink(best_m - step_size * gradient, min(step_size * alpha, 1))

    def _predict_error(self, quads: Tensor) -> ErrorPrediction:
        """Render and evaluate N×4×2 quadrilaterals in the crop's normalized coordinates."""
        points = project_unit_square(quads, self.grid).unflatten(1, (self.finder.config.view_size, -1))
        inside = ((points >= self.photo_limits[0]) & (points <= self.photo_limits[1])).all(3)[:, None]
        crops = self.crop.expand(len(quads), -1, -1, -1)
        colors = F.grid_sample(crops, points.nan_to_num(), padding_mode="border", align_corners=False)
        prediction = self.finder(torch.cat([colors * inside, inside], 1).to(self.device))
        return ErrorPrediction(*(field.cpu() for field in prediction))

    def _to_candidates(self, quads: Tensor, prediction: ErrorPrediction) -> list[Candidate]:
        predicted = project_unit_square(quads, self.unit_square + prediction.offsets)
        corners, predicted_corners = (
            (q.detach().double().numpy() - self.shift) / self.scale for q in (quads, predicted)
        )
        errors, probabilities = prediction.error.nan_to_num(1).tolist(), prediction.logit.sigmoid().tolist()
        side_probabilities = prediction.side_probabilities.detach().double().numpy()
        return list(map(Candidate, corners, errors, probabilities, predicted_corners, side_probabilities))

    def _normalize_points(self, points: Float64Array) -> Tensor:
        return torch.from_numpy(points * self.scale + self.shift).float()
