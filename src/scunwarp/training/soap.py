"""SOAP (Vyas et al., 2024): Adam in the eigenbasis of each layer's gradient covariances."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn

MAX_ROTATED_SIDE = 600  # a longer side of a weight matrix keeps the identity basis
FREQUENT_UPDATE_STEPS = 4000  # after these, the bases have converged and are updated less often


class SOAP(torch.optim.Optimizer):
    """For weights of two or more dimensions, each taken as a matrix with a row for each output.

    Every `step` runs the same kernels, so a CUDA graph can capture it. Call `update_bases` after each.
    """

    def __init__(self, weights: Iterable[nn.Parameter], lr: float | Tensor, weight_decay: float) -> None:
        super().__init__(weights, {"lr": lr, "weight_decay": weight_decay, "betas": (0.95, 0.99), "capturable": True})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            weights, (beta1, beta2) = [weight for weight in group["params"] if weight.grad is not None], group["betas"]
            directions = [
                _compute_direction(weight.grad.flatten(1), self.state[weight], beta1, beta2) for weight in weights
            ]
            steps = [self.state[weight]["step"] for weight in weights]
            torch._foreach_add_(steps, 1)
            mean_correction, square_correction = (1 - (steps[0] * math.log(beta)).exp() for beta in (beta1, beta2))
            rate = -group["lr"] * square_correction.sqrt() / mean_correction
            torch._foreach_mul_(weights, 1 - group["lr"] * group["weight_decay"])
            for weight, direction in zip(weights, directions, strict=True):
                weight.addcmul_(direction.view(weight.shape), rate)

    def update_bases(self, step: int) -> None:
        """Update the eigenbases, if `step` is one at which they are due."""
        if step in (1, 2, 4, 8, 16) or step % (40 if step < FREQUENT_UPDATE_STEPS else 200) == 0:
            for state in self.state.values():
                for axis in _get_rotated_axes(state["mean"]):
                    _update_basis(state, axis)


def _get_rotated_axes(matrix: Tensor) -> list[int]:
    return [axis for axis in (0, 1) if matrix.shape[axis] <= MAX_ROTATED_SIDE]


def _compute_direction(gradient: Tensor, state: dict[str, Tensor], beta1: float, beta2: float) -> Tensor:
    axes, is_first_step = _get_rotated_axes(gradient), not state
    if is_first_step:
        state.update(step=gradient.new_zeros(()), mean=torch.zeros_like(gradient), square=torch.zeros_like(gradient))
        for axis in axes:
            state[f"basis{axis}"] = torch.eye(gradient.shape[axis], device=gradient.device)
            state[f"covariance{axis}"] = torch.zeros_like(state[f"basis{axis}"])
    rotated = gradient
    for axis in axes:
        side = gradient.T if axis else gradient
        state[f"covariance{axis}"].addmm_(side, side.T, beta=beta2, alpha=1 - beta2)
        if is_first_step:
            _update_basis(state, axis)
        rotated = _rotate_matrix(rotated, state[f"basis{axis}"], axis)
    state["mean"].lerp_(rotated, 1 - beta1)
    state["square"].lerp_(rotated * rotated, 1 - beta2)
    direction = state["mean"] * (state["square"] + 1e-20).rsqrt_()
    for axis in axes:
        direction = _rotate_matrix(direction, state[f"basis{axis}"].T, axis)
    return direction.contiguous()


def _update_basis(state: dict[str, Tensor], axis: int) -> None:
    """One step of subspace iteration. Adam's moments move with the basis."""
    old, covariance = state[f"basis{axis}"], state[f"covariance{axis}"]
    product = (covariance / (covariance.trace() + 1e-30)) @ old + 1e-7 * old
    new = torch.linalg.qr(product[:, (old * product).sum(0).argsort(descending=True)]).Q
    change = old.T @ new
    state["mean"].copy_(_rotate_matrix(state["mean"], change, axis))
    state["square"].copy_(_rotate_matrix(state["square"], change**2, axis))
    old.copy_(new)


def _rotate_matrix(matrix: Tensor, basis: Tensor, axis: int) -> Tensor:
    return matrix @ basis if axis else basis.T @ matrix
