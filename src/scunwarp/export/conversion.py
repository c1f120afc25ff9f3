"""Conversion of a module to an ONNX model with dynamic sizes.

It uses torch's tracing exporter, which takes seconds where the one based on `torch.export` takes minutes.
"""

import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import onnx
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

OPSET_VERSION = 18  # the first with an antialiased Resize

DynamicAxes = Mapping[int, str]


def convert_module(
    module: nn.Module, inputs: Mapping[str, tuple[Tensor, DynamicAxes]], outputs: Mapping[str, DynamicAxes]
) -> onnx.ModelProto:
    """Trace `module`, which takes its inputs positionally.

    Args:
        module: The module to export.
        inputs: For each input's name, an example and the names of its dynamic axes.
        outputs: For each output's name, the names of its dynamic axes.
    """
    buffer: Any = io.BytesIO()
    with warnings.catch_warnings(), torch.no_grad(), _ExportableOperators():
        # The warnings are about constants and this exporter's deprecation. Tests check the models at other sizes.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            module.eval(),
            tuple(example for example, _ in inputs.values()),
            buffer,
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes={**{name: axes for name, (_, axes) in inputs.items()}, **outputs},
            opset_version=OPSET_VERSION,
            dynamo=False,
        )
    return onnx.load_from_string(buffer.getvalue())


def get_size_tensor(image: Tensor) -> Tensor:
    """Return the (width, height) of an N×C×H×W `image` as a tensor, which a trace keeps dynamic."""
    return torch.stack([torch.ones((), dtype=torch.int64) * image.shape[axis] for axis in (3, 2)])


def _compute_difference(tensor: Tensor, n: int = 1, dim: int = -1) -> Tensor:
    leading = (slice(None),) * (dim % tensor.ndim)
    for _ in range(n):
        tensor = tensor[(*leading, slice(1, None))] - tensor[(*leading, slice(None, -1))]
    return tensor


def _unflatten_axis(tensor: Tensor, dim: int, sizes: Sequence[int]) -> Tensor:
    dim %= tensor.ndim
    return tensor.reshape(*tensor.shape[:dim], *sizes, *tensor.shape[dim + 1 :])


def _compute_maximum(first: Tensor, second: Tensor) -> Tensor:
    return first | second if first.dtype == torch.bool else torch.maximum(first, second)


def _convert_tensor(tensor: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """Use int32 in place of uint8, for which many runtimes have no arithmetic."""
    converted_args: list[Any] = [torch.int32 if arg is torch.uint8 else arg for arg in args]
    return tensor.to(*converted_args, **kwargs)


class _ExportableOperators(TorchFunctionMode):
    """Replaces operators that the exporter or ONNX lacks with equivalent ones, in this thread."""

    replacements: Mapping[Any, Callable[..., Tensor]] = {
        torch.maximum: _compute_maximum,
        Tensor.to: _convert_tensor,
        Tensor.diff: _compute_difference,
        Tensor.unflatten: _unflatten_axis,
        Tensor.mT.__get__: lambda tensor: tensor.transpose(-2, -1),  # type: ignore[attr-defined]
    }

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None) -> Any:
        return self.replacements.get(func, func)(*args, **(kwargs or {}))
