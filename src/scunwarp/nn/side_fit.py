"""From the error estimator's edge distributions to corner offsets, differentiably.

A view shows a candidate as a square of `span` pixels inside a margin of `margin` pixels. For each of the four sides
(top, right, bottom, left) and each of C columns along it, the network gives a distribution over D depths, which run
inward from the view's border in steps of one pixel.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from scunwarp.nn.layers import make_constant

VOTE_SIGMA = 2.0  # pixels: the tolerance of a line's vote
INLIER_RADIUS = 3.5  # pixels: probability further from the selected line is left out of the fit
TILT_STEP = 2  # pixels at the end of a side
MIN_RIVAL_RATIO = 0.5  # an outer line with this fraction of the best line's votes is selected instead


def get_column_positions(column_count: int, device: torch.device) -> Tensor:
    """Return where along a side each column lies, from -0.5 to 0.5."""
    return (torch.arange(column_count, device=device) + 0.5) / column_count - 0.5


def get_corner_signs(like: Tensor) -> Tensor:
    """Return the 4×2 directions from a candidate's center to its corners."""
    return make_constant(like, -1, -1, 1, -1, 1, 1, -1, 1).view(4, 2)


def fit_sides(probabilities: Tensor, column_weights: Tensor, margin: int, span: int) -> tuple[Tensor, Tensor]:
    """Select one line for each side by a Hough vote, and refine it by weighted least squares.

    A plain expectation would lie between two plausible edges, or run diagonally from one to the other.

    Args:
        probabilities: N×4×D×C, summing to 1 over D.
        column_weights: N×4×C, summing to 1 over C.
        margin: The view's margin in pixels.
        span: The candidate's side in pixels.

    Returns:
        The N×4×2 corner offsets in units of `span`, and the N×4 probability mass on each selected line.
    """
    depths = torch.arange(probabilities.shape[2], device=probabilities.device)[:, None]
    line = _select_lines((probabilities * column_weights[:, :, None]).detach(), margin // 2)
    distances = depths - line[:, :, None]
    inliers = probabilities * (-(distances / INLIER_RADIUS).square().square()).exp()
    mass = inliers.sum(2) + 1e-4
    inward = (line + (inliers * distances).sum(2) / mass + 0.5 - margin) / span
    weights = column_weights * mass
    side_probabilities = weights.sum(2)
    return _intersect_sides(inward, weights / side_probabilities[..., None]), side_probabilities


def _select_lines(mass: Tensor, max_tilt: int) -> Tensor:
    """Return the N×4×C depths of the outermost plausible line through N×4×D×C probability mass."""
    batch_size, _, depth_count, column_count = mass.shape
    positions = 2 * get_column_positions(column_count, mass.device)
    tilts = torch.arange(-max_tilt, max_tilt + 1, TILT_STEP, device=mass.device)
    radius = max_tilt + round(2 * VOTE_SIGMA)
    distances = torch.arange(-radius, radius + 1, device=mass.device) - (tilts[:, None] * positions)[..., None]
    kernel = (-0.5 * (distances / VOTE_SIGMA).square()).exp()
    votes = F.conv1d(mass.flatten(0, 1).mT, kernel, padding=radius)[:, None]  # 4N×1×tilts×D
    is_peak = votes >= F.max_pool2d(votes, (5, 9), 1, (2, 4))
    is_plausible = is_peak & (votes >= MIN_RIVAL_RATIO * votes.amax((2, 3), keepdim=True))
    scores = (votes - torch.arange(depth_count, device=mass.device)).masked_fill(~is_plausible, -1e9)
    index = scores.view(batch_size, 4, -1).argmax(2, keepdim=True)
    return index % depth_count + (index // depth_count * TILT_STEP - max_tilt) * positions


def _intersect_sides(inward: Tensor, weights: Tensor) -> Tensor:
    """Fit a line to each side's N×4×C inward distances, and return the N×4×2 offsets of their intersections."""
    positions = get_column_positions(inward.shape[2], inward.device)
    center = (weights * positions).sum(2, keepdim=True)
    centered = positions - center
    slope = (weights * centered * inward).sum(2) / ((weights * centered**2).sum(2) + 1e-4)
    depth = (weights * inward).sum(2) - slope * center[..., 0]
    signs = get_corner_signs(inward)
    # A corner is where x = a + b·y, its left or right side, meets y = c + d·x, its top or bottom.
    side_indices = make_constant(inward, 3, 1, 1, 3, 0, 0, 2, 2).long().view(2, 4)
    (a, b), (c, d) = (
        (sign * (0.5 - depth.index_select(1, sides)), -sign * slope.index_select(1, sides).clamp(-0.7, 0.7))
        for sign, sides in zip(signs.T, side_indices, strict=True)
    )
    x = (a + b * c) / (1 - b * d)
    return torch.stack([x, c + d * x], 2) - 0.5 * signs
