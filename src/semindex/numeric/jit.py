"""Numba decorators for hot loops, and the array types that kernels take."""

from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from numpy.typing import NDArray

IntArray = NDArray[np.integer[Any]]
Float32Array = NDArray[np.float32]
HashArray = NDArray[np.uint64]
BoolArray = NDArray[np.bool_]

# Fused multiply-add is allowed, but sums are not reordered: a document's score must not depend on
# its index in the batch.
_NUMBA_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract"},
    "no_cfunc_wrapper": True,
}


def compile_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` on first use, and cache it on disk. A kernel releases the GIL."""
    try:
        return cast(Function, numba.njit(cache=True, **_NUMBA_OPTIONS)(function))
    except RuntimeError:  # neither the package directory nor the user's cache is writable
        return cast(Function, numba.njit(**_NUMBA_OPTIONS)(function))


def compile_inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only kernels call. It is inlined in, and cached with, each caller."""
    decorator = numba.njit(no_cpython_wrapper=True, forceinline=True, **_NUMBA_OPTIONS)
    return cast(Function, decorator(function))
