"""What every compiled kernel shares: the decorators, and a random stream cheap enough for inner loops."""

from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from numpy.typing import NDArray

Stream = NDArray[np.uint64]

_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_HELPER_OPTIONS: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}

_WEYL_STEP = np.uint64(0x9E3779B97F4A7C15)
_MIX_1 = np.uint64(0xBF58476D1CE4E5B9)
_MIX_2 = np.uint64(0x94D049BB133111EB)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile and cache a function. It cannot allocate: callers pass its outputs and scratch space.

    Turning numba's allocator off also drops the atomic reference count on every array argument.
    """
    return cast(Function, numba.njit(cache=True, nogil=True, **_OPTIONS)(function))


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a helper that only kernels call."""
    return cast(Function, numba.njit(forceinline=True, **_HELPER_OPTIONS)(function))


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a helper that only kernels call, and that is too large to copy into each."""
    return cast(Function, numba.njit(**_HELPER_OPTIONS)(function))


def new_stream(rng: np.random.Generator) -> Stream:
    """Seed a stream for `below` from a generator."""
    return rng.integers(2**64, size=1, dtype=np.uint64)


@inlined
def below(stream: Stream, bound: int) -> int:
    """Draw from 0..bound-1, for a bound under 2**18, with the SplitMix64 generator."""
    stream[0] += _WEYL_STEP
    bits = stream[0]
    bits = (bits ^ (bits >> np.uint64(30))) * _MIX_1
    bits = (bits ^ (bits >> np.uint64(27))) * _MIX_2
    return (np.int64(bits >> np.uint64(19)) * bound) >> 45  # type: ignore[return-value]
