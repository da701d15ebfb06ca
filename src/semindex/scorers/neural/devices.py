"""A network's device, precision, memory and threads."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
import torch

from semindex.errors import SemindexError
from semindex.numeric.jit import IntArray
from semindex.utils.executors import POOL_THREAD_PREFIX
from semindex.utils.resources import get_memory_limit

_AVAILABILITY_CHECKS: dict[str, Callable[[], bool]] = {
    "cuda": torch.cuda.is_available,
    "mps": torch.backends.mps.is_available,
    "cpu": lambda: True,
}
_CPU_BATCH_SIZE = 32  # the activations stay in the CPU cache
_GPU_BATCH_SIZE = 512
_MEMORY_HINT = "use fewer documents or labels, another --device, or --preset default"


def resolve_device(name: str) -> torch.device:
    """Return the device `name`. "auto" selects the first available of cuda, mps and cpu."""
    if name == "auto":
        name = next(kind for kind, is_available in _AVAILABILITY_CHECKS.items() if is_available())
    elif name not in _AVAILABILITY_CHECKS:
        raise SemindexError(f"unknown device (--device) {name!r}; choose auto, cpu, cuda or mps")
    elif not _AVAILABILITY_CHECKS[name]():
        raise SemindexError(f"PyTorch finds no {name} device; use --device cpu")
    return torch.device(name)


@cache
def is_bfloat16_faster(device: torch.device) -> bool:
    """A CPU is measured, because bfloat16 is many times slower without native instructions."""
    if device.type != "cpu":
        return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return 1.5 * _measure_matmul_seconds(torch.bfloat16) < _measure_matmul_seconds(torch.float32)


def _measure_matmul_seconds(dtype: torch.dtype) -> float:
    matrix = torch.ones(256, 256, dtype=dtype)
    durations = []
    for _ in range(5):
        start_time = time.perf_counter()
        torch.nn.functional.linear(matrix, matrix)
        durations.append(time.perf_counter() - start_time)
    return min(durations)


def use_mixed_precision(device: torch.device) -> torch.autocast:
    """Return a context manager that computes in bfloat16 if that is faster on `device`."""
    return torch.autocast(device.type, torch.bfloat16, enabled=is_bfloat16_faster(device))


def check_device_memory(required_bytes: int, device: torch.device) -> None:
    """Raise if `required_bytes` exceeds the total memory of `device`."""
    is_cuda = device.type == "cuda"
    total_bytes = torch.cuda.mem_get_info(device)[1] if is_cuda else get_memory_limit()
    if required_bytes > total_bytes:
        raise SemindexError(
            f"the network requires about {required_bytes / 2**30:.1f} GB of memory, and the "
            f"{device.type} has {total_bytes / 2**30:.1f} GB; {_MEMORY_HINT}"
        )


@contextmanager
def translate_memory_errors() -> Iterator[None]:
    """Convert a failed allocation to a SemindexError."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and "memory" not in str(error):
            raise
        raise SemindexError(f"the network ran out of memory; {_MEMORY_HINT}") from error


@contextmanager
def limit_torch_threads() -> Iterator[None]:
    """Limit PyTorch to one thread inside a thread pool, which already occupies every core."""
    previous_count = torch.get_num_threads()
    if previous_count == 1 or not threading.current_thread().name.startswith(POOL_THREAD_PREFIX):
        yield
        return
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(previous_count)


def split_inference_batches(lengths: IntArray, device: torch.device) -> list[IntArray]:
    """Return batches of indices into `lengths`, with similar lengths in each."""
    batch_size = _CPU_BATCH_SIZE if device.type == "cpu" else _GPU_BATCH_SIZE
    order = np.argsort(lengths, kind="stable")
    return [order[start : start + batch_size] for start in range(0, len(order), batch_size)]
