"""How every loop is compiled: serial, without the GIL, and cached on disk where that is possible.

Threads come from a pool outside Numba, because two threads that enter a `parallel=True` kernel at
once can abort the process.
"""

from collections.abc import Callable
from typing import Any

import numba

# Sums may be reordered so that they vectorise. Full fastmath would also delete NaN checks.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use."""
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # a read-only install with no home folder: nowhere to keep a cache
        return numba.njit(**_OPTIONS)(function)


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a helper into each of its callers."""
    return numba.njit(forceinline=True, **_OPTIONS)(function)
