"""The texture estimation branch (section 3.3)."""

import math

import torch
from torch import Tensor, nn

from scunwarp.nn.config import STENConfig

PIXEL_SHAPE_SIZE = 10  # 4 values of the Jacobian and 6 of the Hessian (equation 9)


class TextureBranch(nn.Module):
    """Predicts coefficients and knots for each source pixel, and evaluates the basis at offsets from it."""

    def __init__(self, config: STENConfig) -> None:
        super().__init__()
        self.basis, self.splines, self.width = config.basis, config.splines, config.splines**2
        # The Fourier basis has a frequency for each axis and a phase, where the splines have knots and dilations.
        knots, dilations = {"bspline": (2 * self.splines,) * 2, "fourier": (self.width, self.width // 2)}[self.basis]
        self.coefficients = nn.Conv2d(config.channels, self.width, 3, padding=1)
        self.knots = nn.Conv2d(config.channels, knots, 3, padding=1)
        self.dilations = nn.Linear(PIXEL_SHAPE_SIZE, dilations)
        if self.basis == "bspline":  # initialize to a uniform grid that covers the four neighbors
            self.knots.bias = nn.Parameter(torch.linspace(-2, 2, self.splines).repeat(2))
            self.dilations.bias = nn.Parameter(torch.ones(dilations))

    def encode(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Map N×C×H×W features to coefficients and knots, each N×H×W×channels."""
        return self.coefficients(features).permute(0, 2, 3, 1), self.knots(features).permute(0, 2, 3, 1)

    def forward(
        self, coefficients: Tensor, knots: Tensor, offsets: Tensor, weights: Tensor, dilations: Tensor
    ) -> Tensor:
        """Evaluate equation 10 at each of Q queries' four neighbors, and sum with the `weights` of equation 7.

        The offset is δ, as in the paper's prose, not the Jacobian times δ, as in its equation.
        The first four arguments are 4×Q×channels, with 2 for `offsets` (δ, two units to a source pixel) and 1 for
        `weights`. `dilations` is Q×channels, or has one row for all. Returns Q×width.
        """
        if self.basis == "fourier":
            angles = math.pi * ((knots.unflatten(2, (2, -1)) * offsets[..., None]).sum(2) + dilations)
            return (coefficients * torch.cat([angles.cos(), angles.sin()], 2) * weights).sum(0)
        # Products with 0/1 matrices repeat columns several times faster than broadcasting over so short an axis.
        n, eye = self.splines, torch.eye(self.splines, dtype=knots.dtype, device=knots.device)
        outer = (2 - (offsets @ eye[:2, :2].repeat_interleave(n, 1)).sub_(knots).mul_(dilations).abs_()).relu_()
        values = (outer**3).sub_((outer - 1).relu_() ** 3, alpha=4)  # six times the cubic B-spline
        x_selector, y_selector = eye.repeat(1, n), eye.repeat_interleave(n, 1)
        # One neighbor at a time stays in the CPU cache.
        terms = (
            ((x @ x_selector).mul_(c), y @ y_selector)
            for c, x, y in zip(coefficients, values[..., :n], values[..., n:] * (weights / 36), strict=True)
        )
        total = torch.mul(*next(terms))
        for term in terms:
            total.addcmul_(*term)
        return total
