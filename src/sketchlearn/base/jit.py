"""How every loop is compiled: serial, without the GIL, and cached on disk where that is possible.

Threads come from a pool outside Numba, because two threads that enter a `parallel=True` kernel at
once can abort the process.

Every first run pays for compiling, so three habits keep that short. A loop allocates nothing, and
its Python caller does. Loops nest only one deep, since each caller optimises its callees again. And
an option is passed as None where it is off, so that Numba compiles only the branch in use.

Numba checks a cached kernel only against the file that defines it, but the machine code also holds
functions and constants from other files, and the vector width. Numba names a cache file after its
function, so each kernel's name gets the width, and a digest of its file and of all that this
imports. Such a file must import what its kernels use as `from sketchlearn.<module> import <name>`.
"""

import contextlib
import functools
import hashlib
import inspect
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba

from sketchlearn.base.vectors import LANES

# No fastmath: it would delete NaN checks, and could subtract a large centre after scaling.
_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract"},
    "no_cfunc_wrapper": True,
}
_REORDERING = {"contract", "reassoc"}


def compiled(function: Callable[..., Any], **overrides: Any) -> Callable[..., Any]:
    """Compile on first use."""
    options = _OPTIONS | overrides
    function.__qualname__ += f"_{_source_digest(function.__module__)}_{LANES}"
    try:
        kernel = numba.njit(cache=True, **options)(function)
    except RuntimeError:  # a read-only install with no home folder: nowhere to keep a cache
        return numba.njit(**options)(function)
    _remove_stale(kernel.stats.cache_path, function.__module__)
    return kernel


@functools.cache
def _source_digest(module: str) -> str:
    source = inspect.getsource(sys.modules[module])
    imported = re.findall(r"(?m)^from (sketchlearn[\w.]+) import", source)
    everything = "".join([source, *map(_source_digest, imported)])
    return hashlib.sha256(everything.encode()).hexdigest()[:12]


@functools.cache
def _remove_stale(cache_folder: str, module: str) -> None:
    """Delete the kernels of other sources. Those of other CPUs stay, for a shared install."""
    for path in Path(cache_folder).glob(f"{module.rpartition('.')[2]}.*.nb[ic]"):
        if _source_digest(module) not in path.name:
            with contextlib.suppress(OSError):  # another process was first, or owns the file
                path.unlink()


def compiled_sums(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile with leave to reorder sums, which dot products need in order to vectorise."""
    return compiled(function, fastmath=_REORDERING)


def inlined(function: Callable[..., Any], **overrides: Any) -> Callable[..., Any]:
    """Compile a helper into each of its callers. Python cannot call it."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS | overrides)(function)


def inlined_sums(function: Callable[..., Any]) -> Callable[..., Any]:
    return inlined(function, fastmath=_REORDERING)
