"""Measurement operators. Each follows from its name, shape and seed, the same on every machine."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import fft
from scipy.sparse.linalg import LinearOperator

from sketchlearn.base import limits, portable
from sketchlearn.base.arrays import Array, Seed
from sketchlearn.base.errors import InputError, listing

OPERATORS = ("fast", "gaussian", "bernoulli", "fourier", "mask")
Transform = Callable[[Array], Array]


def as_shape(shape: int | Sequence[int]) -> tuple[int, ...]:
    sides = tuple(shape) if isinstance(shape, Sequence) else (shape,)
    if len(sides) not in (1, 2):
        raise InputError(f"a signal has one or two dimensions, not the shape {sides}")
    sides = tuple(limits.check_count(side, "a signal's side", limits.SIGNAL) for side in sides)
    limits.check_count(math.prod(sides), "a signal's size", limits.SIGNAL)
    return sides


class Orthonormal(LinearOperator):
    """Some rows of an orthonormal transform of a signal, which comes and goes flattened."""

    orthonormal_rows = True

    def __init__(
        self,
        shape: tuple[int, ...],
        forward: Transform,
        backward: Transform,
        kept: Array | None = None,
        dtype: Any = float,
    ) -> None:
        size = math.prod(shape)
        super().__init__(np.dtype(dtype), (size if kept is None else len(kept), size))
        self.signal_shape, self.forward, self.backward, self.kept = shape, forward, backward, kept

    def _matvec(self, x: Array) -> Array:
        values = self.forward(
            x.astype(np.result_type(x, float), copy=False).reshape(self.signal_shape)
        ).ravel()
        return values if self.kept is None else values.take(self.kept)

    def _rmatvec(self, values: Array) -> Array:
        whole = values.astype(np.result_type(values, float), copy=False)
        if self.kept is not None:
            whole = np.zeros(self.shape[1], whole.dtype)
            whole[self.kept] = values.ravel()
        return self.backward(whole.reshape(self.signal_shape)).ravel()


class Matrix(LinearOperator):
    """A stored real matrix, which solvers use directly."""

    def __init__(self, matrix: Array) -> None:
        super().__init__(matrix.dtype, matrix.shape)
        self.matrix = matrix

    def _matmat(self, x: Array) -> Array:
        return self.matrix @ x

    def _rmatmat(self, values: Array) -> Array:
        return self.matrix.T @ values

    _matvec, _rmatvec = _matmat, _rmatmat


def operator(
    name: str, shape: int | Sequence[int], count: int, *, real: bool = False, random_state: Seed = 0
) -> LinearOperator:
    """A random linear operator that measures a flattened signal.

    Parameters
    ----------
    name : {"fast", "gaussian", "bernoulli", "fourier", "mask"}
        - "fast": random signs, a DCT, and a random choice of its outputs.
        - "gaussian", "bernoulli": a matrix with independent entries of variance 1/count.
        - "fourier": DFT coefficients, denser at low frequencies, as in MRI.
        - "mask": a random choice of the samples themselves.
    shape : int or sequence of int
        The signal's shape.
    count : int
        The number of measurements.
    real : bool
        For "fourier", give Hartley coefficients: two real numbers for each conjugate pair.
    random_state : int

    Returns
    -------
    LinearOperator
        All but the matrices have orthonormal rows, and list the outputs that they keep in `kept`.

    Examples
    --------
    >>> import numpy as np
    >>> from sketchlearn import sensing
    >>> A = sensing.operator("fast", (32, 32), 100)
    >>> A.shape, np.allclose(A @ (A.H @ np.ones(100)), 1)
    ((100, 1024), True)
    """
    shape, seed = as_shape(shape), portable.whole_seed(random_state)
    size = math.prod(shape)
    if name not in OPERATORS:
        raise InputError(f"the operator must be one of {listing(OPERATORS)}, not {name!r}")
    if name in ("gaussian", "bernoulli"):
        count = limits.check_count(count, "the number of measurements", limits.SIGNAL)
        limits.check_bytes(
            8 * count * size, f"a {count:,} × {size:,} matrix", "use the fast operator"
        )
        return Matrix(portable.matrix(seed, name, count, size))
    count = limits.check_count(count, "the number of measurements", size)
    if name == "fourier":
        kept = _variable_density(shape, count, real, seed)
        if real:
            return Orthonormal(shape, _hartley, _hartley, kept)
        return Orthonormal(
            shape,
            lambda x: fft.fftn(x, norm="ortho"),
            lambda c: fft.ifftn(c, norm="ortho"),
            kept,
            complex,
        )
    kept = np.sort(portable.permutation(seed, "kept", size)[:count])
    if name == "mask":
        return Orthonormal(shape, np.asarray, np.asarray, kept)
    signs = portable.signs(seed, "signs", *shape)

    # Each transform gets an array that was just made for it, and may work in place.
    def forward(x: Array) -> Array:
        return fft.dctn(signs * x, norm="ortho", overwrite_x=True)

    def backward(values: Array) -> Array:
        x = fft.idctn(values, norm="ortho", overwrite_x=True)
        x *= signs
        return x

    return Orthonormal(shape, forward, backward, kept)


def _hartley(x: Array) -> Array:
    if np.iscomplexobj(x):
        return _hartley(x.real) + 1j * _hartley(x.imag)
    spectrum = fft.fftn(x, norm="ortho")
    return spectrum.real - spectrum.imag


def _variable_density(shape: tuple[int, ...], count: int, paired: bool, seed: int) -> Array:
    """Those with the smallest product of a uniform number and the squared frequency."""
    indices, sides = np.indices(shape).reshape(len(shape), -1), np.array(shape)[:, None]
    frequencies = np.minimum(indices, sides - indices) / sides
    uniform = (portable.words(seed, "kept", indices.shape[1]) >> 11) + 1.0
    if paired:
        opposite = np.ravel_multi_index(tuple(-indices % sides), shape)
        uniform = uniform[np.minimum(opposite, np.arange(len(opposite)))]
    return np.sort(
        np.argsort(uniform * (frequencies * frequencies).sum(axis=0), kind="stable")[:count]
    )
