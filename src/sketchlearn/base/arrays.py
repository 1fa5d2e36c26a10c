"""What every layer needs to say about arrays and random numbers."""

from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from sketchlearn.base.errors import InputError

Array: TypeAlias = NDArray[Any]
Seed: TypeAlias = "int | np.random.Generator | np.random.RandomState | None"


def generator(seed: Seed) -> np.random.Generator:
    """Turn anything that scikit-learn or NumPy takes as a seed into a generator."""
    if isinstance(seed, np.random.RandomState):
        seed = int(seed.randint(2**31 - 1))
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise InputError(f"the seed must be a whole number, 0 or more, not {seed!r}") from None


def frozen(values: Any, dtype: Any = np.float64) -> Array:
    """A read-only copy."""
    array = np.array(values, dtype=dtype, order="C")
    array.flags.writeable = False
    return array


def compilable(array: Array) -> Array:
    """Contiguous and writeable, since Numba compiles a loop again for each other kind of array."""
    return np.require(array, requirements=["C", "W"])


def principal_axes(covariance: Array) -> tuple[Array, Array]:
    """Variances, largest first and never negative, and their axes as columns with fixed signs."""
    variances, axes = np.linalg.eigh(covariance)
    return np.maximum(variances[::-1], 0), signed(axes[:, ::-1])


def signed(axes: Array) -> Array:
    """Flip each column so that its largest entry is positive, as scikit-learn's PCA does."""
    if axes.size == 0:
        return axes
    largest = axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])]
    return axes * np.where(largest < 0, -1, 1)


def or_one(scale: Array) -> Array:
    """Scales that are safe to divide by: 1 where there is no spread."""
    return np.where(scale > 0, scale, 1.0)


def on_gpu(data: Any) -> bool:
    return hasattr(data, "__cuda_array_interface__") or hasattr(data, "copy_to_host")


def on_host(data: Any) -> Any:
    """A copy of an array that is on a GPU. Anything else stays as it is."""
    if not on_gpu(data):
        return data
    if hasattr(data, "copy_to_host"):  # Numba's
        return data.copy_to_host()
    try:
        return np.from_dlpack(data, device="cpu")
    except (BufferError, RuntimeError, TypeError) as error:
        raise InputError(f"an array of {data.dtype} cannot be read from the GPU: {error}") from None


def as_rows(values: Any, what: str) -> Array:
    """A finite float64 matrix with at least one row. A vector is one column."""
    rows = np.asarray(values)
    if rows.dtype.kind not in "biuf" or rows.ndim not in (1, 2) or rows.size == 0:
        raise InputError(f"{what} must be a table of real numbers, not {rows.dtype} {rows.shape}")
    if not np.isfinite(rows).all():
        raise InputError(f"{what} must be finite, with no NaN")
    return rows.astype(np.float64, copy=False).reshape(len(rows), -1)


def check_not_negative(value: float, what: str) -> float:
    if not 0 <= value < np.inf:
        raise InputError(f"{what} must be 0 or more, not {value!r}")
    return float(value)


def check_positive(value: Any, what: str, below: float = np.inf) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < below:
        wanted = "a positive number" if below == np.inf else f"between 0 and {below:g}"
        raise InputError(f"{what} must be {wanted}, not {value!r}")
    return float(value)
