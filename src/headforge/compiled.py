"""How headforge compiles its kernels."""

from collections.abc import Callable
from typing import Any

import numba

# Everything but "no NaNs" and "no infinities": kernels use both as markers.
_FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}
_OPTIONS: dict[str, Any] = {"nogil": True, "fastmath": _FAST_MATH, "error_model": "numpy"}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `function`, cached on disk and free of the interpreter lock."""
    return numba.njit(function, cache=True, **_OPTIONS)


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """A helper that is compiled into each kernel that calls it, so that its values stay in registers."""
    return numba.njit(function, forceinline=True, **_OPTIONS)
