"""How headforge compiles its kernels."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.extending import register_jitable

from headforge.kernel_cache import KernelCache

# Everything but "no NaNs" and "no infinities": kernels use both as markers.
_FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}
_OPTIONS: dict[str, Any] = {"fastmath": _FAST_MATH, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `function`, cached on disk and free of the interpreter lock."""
    compiled: Any = numba.njit(function, nogil=True, **_OPTIONS)
    with suppress(RuntimeError):  # numba finds no folder that it may write to, so each process compiles anew
        compiled._cache = KernelCache(function)
    return compiled


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """A helper that is compiled into each kernel that calls it, so that its values stay in registers.

    From Python it stays the plain function, which spares compiling a way in for it.
    """
    return register_jitable(forceinline=True, **_OPTIONS)(function)
