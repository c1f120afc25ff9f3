"""Device and precision selection."""

import os
import warnings

import numpy as np
import torch

from scunwarp.errors import InputError

_MIN_BFLOAT16_CAPABILITY = (8, 0)  # Ampere
_MMAP_THRESHOLD_BYTES = 31 * 2**20  # glibc adapts its threshold only up to 32 MiB
_MAX_REASON_LENGTH = 200
_DEVICE_ERRORS = (RuntimeError, AssertionError, TypeError, ImportError, torch.cuda.DeferredCudaCallError)

# OpenMP's threads do not survive a fork, and the child's first parallel region would wait for them forever. torch's
# DataLoader limits its workers in the same way. The parent process is unaffected.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))


def resolve_device(device: str | torch.device) -> torch.device:
    """Return a device that can run the networks. `"auto"` is the first usable one of CUDA, MPS and the CPU.

    Raises:
        InputError: `device` is not "auto", and it is unknown or cannot run a kernel.
    """
    if device != "auto":
        try:
            return _probe_device(device)
        except _DEVICE_ERRORS as error:
            raise InputError(
                f"Cannot use device={device!r}: {_summarize_error(error)}. Use auto or cpu, or install a build of "
                "torch that supports the device."
            ) from error
    for name, backend in (("cuda", torch.cuda), ("mps", torch.mps)):
        if backend.is_available():
            try:
                return _probe_device(name)
            except _DEVICE_ERRORS as error:
                warnings.warn(f"device='auto' skips {name}: {_summarize_error(error)}.", stacklevel=1)
    return torch.device("cpu")


def get_fastest_dtype(device: torch.device) -> torch.dtype:
    """Return bfloat16 if `device` supports it natively, else float32. float16 is never used, as it can overflow."""
    if device.type == "cuda":
        is_native = torch.cuda.get_device_capability(device) >= _MIN_BFLOAT16_CAPABILITY
    else:
        is_native = device.type == "cpu" and _has_cpu_bfloat16()
    return torch.bfloat16 if is_native else torch.float32


def create_autocast(device: torch.device) -> torch.autocast:
    """Return the mixed-precision context for training, whose weights stay in float32."""
    return torch.autocast(device.type, torch.bfloat16, enabled=get_fastest_dtype(device) == torch.bfloat16)


def raise_mmap_threshold() -> None:
    """Make glibc reuse freed blocks instead of unmapping them, by freeing one large block.

    Otherwise each layer's output is paged in again, which can triple the time of a render.
    """
    np.empty(_MMAP_THRESHOLD_BYTES, np.uint8)


def get_free_bytes(device: torch.device) -> int:
    """Return the GPU memory that is available to torch, including its own unused cache."""
    if device.type == "mps":
        return torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory()
    return torch.cuda.mem_get_info(device)[0] + torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)


def _probe_device(device: str | torch.device) -> torch.device:
    """Run a convolution on `device`. Allocation alone succeeds on a GPU for which torch or cuDNN has no kernels."""
    sample = torch.ones(1, 1, 2, 2, device=device, dtype=torch.float32)
    if sample.device.type != "cpu":
        torch.nn.functional.conv2d(sample, sample).item()
    return sample.device


def _has_cpu_bfloat16() -> bool:
    if hasattr(torch.cpu, "get_capabilities"):
        return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.cpu._is_avx512_bf16_supported()  # releases before the public function


def _summarize_error(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:_MAX_REASON_LENGTH].rstrip(".")
