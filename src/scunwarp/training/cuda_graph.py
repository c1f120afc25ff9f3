"""A training step as a CUDA graph. The networks are so small that a GPU would mostly wait for Python otherwise."""

import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

WARMUP_STEPS = 3  # steps that run eagerly, in which kernels are compiled and chosen


class CudaGraphStep:
    """Calls are asynchronous and use their own stream, so that the next batch can be made meanwhile.

    `step` takes a named tuple of tensors, always of the same shapes, and must not copy to or from the CPU.
    """

    def __init__(self, step: Callable[[Any], Tensor], device: torch.device) -> None:
        self.step, self.call_count = step, 0
        self.stream, self.graph = torch.cuda.Stream(device), torch.cuda.CUDAGraph()

    def __call__(self, batch: Any) -> Tensor:
        """The result is ready, and `batch` may be dropped, once the device has been synchronised."""
        self.call_count += 1
        self.stream.wait_stream(torch.cuda.current_stream(self.stream.device))
        with torch.cuda.stream(self.stream), torch.backends.cudnn.flags(enabled=True, benchmark=True):
            if self.call_count <= WARMUP_STEPS:
                with warnings.catch_warnings():
                    warnings.filterwarnings("ignore", ".*capturable=True")
                    return self.step(batch)
            if self.call_count == WARMUP_STEPS + 1:
                self.batch = batch._make(field.clone() for field in batch)
                with torch.cuda.graph(self.graph, stream=self.stream, capture_error_mode="thread_local"):
                    self.result = self.step(self.batch)
            for captured, field in zip(self.batch, batch, strict=True):
                captured.copy_(field)
            self.graph.replay()
        return self.result
