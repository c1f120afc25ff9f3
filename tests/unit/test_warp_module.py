"""WarpModule: the output of `Unwarper.warp`, with correct gradients."""

import copy
import pickle

import pytest
import torch

from scunwarp import GeometryError, ImageError, Unwarper, WarpModule
from tests.helpers.example_images import CHART, TEXT, resize_image

MODULE = WarpModule()
IMAGES = (
    torch.stack([torch.from_numpy(resize_image(image, (48, 32))).permute(2, 0, 1) for image in (TEXT, CHART)]) / 255
)
SIZE = 40, 28


def make_matrices(scale):
    """Return two perspective matrices whose outputs of SIZE lie inside the source for a scale of 1 or more."""
    return torch.tensor(
        [[[scale, 0.05, -3.3], [-0.03, scale, -1.2], [4e-4, 0, 1]], [[scale, 0, -2.1], [0, scale, -1.4], [0, -3e-4, 1]]]
    )


@pytest.mark.parametrize("channels", [[0], [0, 1, 2], [0, 1, 2, 1]])
@pytest.mark.parametrize("scale", [0.3, 0.8, 1.1, 2.5])
def test_warp_module_matches_unwarper(scale, channels):
    images, matrices = IMAGES[:, channels].clamp(min=0.3), make_matrices(scale).requires_grad_()
    output = MODULE(images, matrices, SIZE, fill=0.5)
    expected = Unwarper(device="cpu", exact=True).warp(images, matrices, SIZE, fill=0.5)
    assert (output - expected).abs().mean() < 0.5 / 255
    output.sum().backward()
    assert matrices.grad.isfinite().all()


@pytest.mark.parametrize("scale", [0.7, 1.1, 2.5])
def test_warp_module_matrix_gradient_matches_finite_differences(scale):
    images, matrices, size = 0.25 + IMAGES / 2, make_matrices(scale).double().requires_grad_(), (24, 16)
    target = MODULE(images, make_matrices(1.04 * scale), size)

    def compute_loss(values):
        return (MODULE(images, values, size) - target).double().square().sum()

    (gradient,) = torch.autograd.grad(compute_loss(matrices), matrices)
    for index, step in (((0, 0, 2), 2e-2), ((1, 1, 1), 1e-3), ((0, 2, 0), 4e-5)):
        delta = torch.zeros_like(matrices).index_put_(tuple(torch.tensor(index)), torch.tensor(step).double())
        expected = (compute_loss(matrices + delta) - compute_loss(matrices - delta)).item() / (2 * step)
        assert gradient[index].item() == pytest.approx(expected, rel=0.15)  # the steps cross ReLU kinks


@pytest.mark.parametrize("scale", [0.7, 2.5])
def test_warp_module_image_gradient_matches_finite_differences(scale):
    noise = torch.rand(IMAGES.shape, generator=torch.Generator().manual_seed(0))
    images = (0.25 + IMAGES / 2 + 0.02 * noise).requires_grad_()

    def compute_loss(values):
        return (MODULE(values, make_matrices(scale), SIZE).double() - 0.5).square().sum()

    (gradient,) = torch.autograd.grad(compute_loss(images), images)
    delta = 1e-2 * gradient / gradient.norm()
    expected = (compute_loss(images + delta) - compute_loss(images - delta)).item() / 2
    assert (gradient * delta).sum().item() == pytest.approx(expected, rel=0.05)


def test_warp_module_recovers_translation_by_gradient_descent():
    images, linear_part = IMAGES[:1, :, :16, :16], 2 * torch.eye(2)
    true_shift, shift = torch.tensor([[-3.6], [-2.5]]), torch.full((2, 1), -3.0, requires_grad=True)
    target = MODULE(images, torch.cat([linear_part, true_shift], 1), (20, 20))
    optimizer = torch.optim.Rprop([shift], lr=0.2)
    for _ in range(20):
        optimizer.zero_grad()
        (MODULE(images, torch.cat([linear_part, shift], 1), (20, 20)) - target).square().mean().backward()
        optimizer.step()
    assert (shift - true_shift).abs().max() < 0.05


@pytest.mark.parametrize(
    "matrix",
    [[[1, 0, 0], [0, 1, 0], [0, 0, 1]], [[2, 0, 900], [0, 2, 0], [0, 0, 1]], [[2, 0, 0], [0, 2, 0], [0.1, 0, 1]]],
    ids=["identity", "outside", "horizon"],
)
def test_warp_module_gradients_are_finite_for_degenerate_maps(matrix):
    images, matrices = IMAGES.clone().requires_grad_(), torch.tensor(matrix, dtype=torch.float32, requires_grad=True)
    gradients = torch.autograd.grad(MODULE(images, matrices, SIZE).square().sum(), (images, matrices))
    assert all(gradient.isfinite().all() for gradient in gradients)


def test_warp_module_is_frozen_until_gradients_are_enabled():
    module = copy.deepcopy(MODULE).train()
    assert torch.equal(module(IMAGES, make_matrices(2), SIZE), MODULE.eval()(IMAGES, make_matrices(2), SIZE))
    assert not module(IMAGES, make_matrices(2), SIZE).requires_grad
    module.requires_grad_(True)(IMAGES, make_matrices(2), SIZE).square().sum().backward()
    assert module.network.encoder.stem.weight.grad.abs().max() > 0


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float64])
def test_warp_module_follows_dtype_after_pickling(dtype):
    module = pickle.loads(pickle.dumps(MODULE)).to(dtype)
    output = module(IMAGES.to(dtype), make_matrices(2), SIZE)
    assert output.dtype == dtype
    assert (output - MODULE(IMAGES, make_matrices(2), SIZE)).abs().mean() < 1 / 255


@pytest.mark.parametrize(
    ("images", "matrices", "error_type", "message"),
    [
        (IMAGES[0], torch.eye(3), ImageError, r"`images` .* shape \(3, 32, 48\)"),
        (IMAGES.numpy(), torch.eye(3), ImageError, "`images` .* ndarray"),
        (IMAGES.byte(), torch.eye(3), ImageError, "`images` .* torch.uint8"),
        (IMAGES, torch.eye(3).numpy(), GeometryError, "`matrices` .* ndarray"),
        (IMAGES, torch.eye(3).expand(3, 3, 3), GeometryError, "for 2 images"),
        (IMAGES, torch.stack([torch.eye(3), torch.ones(3, 3)]), GeometryError, r"`matrices\[1\]`.*singular"),
    ],
)
def test_warp_module_rejects_invalid_input(images, matrices, error_type, message):
    with pytest.raises(error_type, match=message):
        MODULE(images, matrices, SIZE)
