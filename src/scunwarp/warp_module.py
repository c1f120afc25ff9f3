"""STEN's warp as a differentiable PyTorch module."""

import torch
from torch import Tensor, nn

from scunwarp.encoded_image import Fill, parse_fill
from scunwarp.errors import GeometryError, ImageError
from scunwarp.geometry import Size, validate_size
from scunwarp.nn.sten import STEN
from scunwarp.render import ProjectiveMap, Renderer, SourceImage
from scunwarp.render.matrices import parse_matrices
from scunwarp.render.source import BATCH_NDIM
from scunwarp.weights import ModelSource, load_network

MAX_CHANNEL_COUNT = 4
AFFINE_ROW_COUNT = 2


class WarpModule(nn.Module):
    """`Unwarper.warp` as an `nn.Module`, with gradients for the images and the matrices.

    STEN is the submodule `network`. It loads on the CPU in float32 with frozen parameters, so an optimizer over a model
    that contains this module leaves it unchanged. Call `requires_grad_(True)` to fine-tune it.

    Args:
        model: STEN's weights: "default", a directory, a .safetensors file, or a Hugging Face repository id.
        revision: A branch, tag or commit of that repository.

    Raises:
        WeightsError: If the weights cannot be found or loaded.

    Examples:
        >>> import torch
        >>> from scunwarp import WarpModule
        >>> images = torch.rand(2, 3, 16, 24, requires_grad=True)
        >>> matrices = torch.tensor([[2.0, 0.0, 0.5], [0.0, 2.0, 0.5]]).repeat(2, 1, 1).requires_grad_()
        >>> WarpModule()(images, matrices, (48, 32)).mean().backward()
        >>> images.grad.shape, matrices.grad.shape
        (torch.Size([2, 3, 16, 24]), torch.Size([2, 2, 3]))
    """

    def __init__(self, model: ModelSource = "default", *, revision: str | None = None) -> None:
        super().__init__()
        self.network = load_network(STEN, model, revision).requires_grad_(False)
        self.network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, images: Tensor, matrices: Tensor, size: Size, *, fill: Fill = 0) -> Tensor:
        """Warp each image by its matrix.

        Args:
            images: N×C×H×W floats in 0..1. C is 1 or 3, plus one for straight alpha.
            matrices: N×3×3 or N×2×3, from source to output pixels, or one matrix for all images.
            size: The output's (width, height). Note that kornia's `dsize` is (height, width).
            fill: The value in 0..1 of pixels that map outside the source: one, or one per channel.

        Returns:
            N×C×height×width in 0..1, with the dtype and device of `images`.

        Raises:
            ImageError: If `images` has another shape or is not floating-point.
            GeometryError: If a matrix is singular or not finite, or `matrices` or `size` has another shape.

        Examples:
            >>> import torch
            >>> from scunwarp import WarpModule
            >>> WarpModule()(torch.rand(2, 1, 16, 24), torch.diag(torch.tensor([2.0, 2.0, 1.0])), (48, 32)).shape
            torch.Size([2, 1, 32, 48])
        """
        _validate_images(images)
        width, height = validate_size(size)
        matrices = _to_matrix_batch(matrices, len(images))
        source = SourceImage(images)
        to_source = ProjectiveMap.from_forward_matrices(matrices, source.box.size)
        output = images.new_empty(len(images), height, width, source.channel_count).permute(0, 3, 1, 2)
        Renderer(self.network, source, differentiable=True).render(to_source, output, parse_fill(fill, images))
        if not output.requires_grad:  # an output of `fill` alone must still have gradients, which are zero
            output = output + 0 * (images[0, 0, 0, 0] + matrices[0, 0, 0].sign()).to(output)
        return output.contiguous()

    def train(self, mode: bool = True) -> "WarpModule":
        """Set the training flag. STEN's batch normalization keeps its stored statistics in both modes.

        Args:
            mode: True for training, False for evaluation.

        Returns:
            This module.

        Examples:
            >>> from scunwarp import WarpModule
            >>> WarpModule().train().network.training
            False
        """
        super().train(mode)
        self.network.eval()
        return self


def _validate_images(images: Tensor) -> None:
    if not torch.is_tensor(images):
        raise ImageError(f"`images` must be an N×C×H×W tensor; got {type(images).__name__}.")
    if images.ndim != BATCH_NDIM or images.shape[1] > MAX_CHANNEL_COUNT or images.numel() == 0:
        raise ImageError(f"`images` must be a non-empty N×C×H×W with 1 to 4 channels; got shape {tuple(images.shape)}.")
    if not images.is_floating_point():
        raise ImageError(f"`images` must be floating-point in 0..1; got dtype {images.dtype}.")


def _to_matrix_batch(matrices: Tensor, image_count: int) -> Tensor:
    """Validate `matrices`, and return them as N×3×3 or 1×3×3 float64 on the CPU, with their gradient."""
    if not torch.is_tensor(matrices):
        raise GeometryError(f"`matrices` must be an N×3×3 or N×2×3 tensor; got {type(matrices).__name__}.")
    matrices = matrices.cpu().double()
    parse_matrices(matrices, image_count, "matrices")
    matrices = matrices.reshape(-1, *matrices.shape[-2:])
    if matrices.shape[1] == AFFINE_ROW_COUNT:
        matrices = torch.cat([matrices, matrices.new_tensor([0, 0, 1]).expand(len(matrices), 1, 3)], 1)
    return matrices
