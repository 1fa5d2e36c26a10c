"""From measurements of a signal to the signal, with the solver and the basis chosen to suit."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse.linalg import aslinearoperator

from sketchlearn.arrays import Array
from sketchlearn.errors import InputError, listing
from sketchlearn.sensing import bases
from sketchlearn.sensing.constrained import basis_pursuit
from sketchlearn.sensing.greedy import omp
from sketchlearn.sensing.messages import amp
from sketchlearn.sensing.operators import as_shape
from sketchlearn.sensing.penalised import held_out, lasso
from sketchlearn.sensing.problem import Problem, Result, least_squares

SOLVERS = ("amp", "lasso", "bpdn", "omp", "least-squares")
SMALL = 1 << 14  # signals up to this size are solved tightly, and try each basis
SMALL_MATRIX = 1 << 24  # entries, up to which A times the basis is worked out


def recover(
    A: Any,
    y: Any,
    shape: int | Sequence[int] | None = None,
    *,
    solver: str | None = None,
    basis: str | None = None,
    noise: float | None = None,
) -> Result:
    """The signal behind y = A @ signal.ravel() + noise, in its own shape.

    By default an image goes to AMP if A is random. Otherwise, or if AMP diverges, the LASSO takes
    over, in the basis that best predicts held-out measurements. These also set its penalty, unless
    the `noise` is given.
    """
    problem = Problem(A, y)
    shape = as_shape(problem.shape[1] if shape is None else shape)
    if math.prod(shape) != problem.shape[1]:
        raise InputError(f"A has {problem.shape[1]:,} columns, which do not make the shape {shape}")
    if solver not in (None, *SOLVERS):
        raise InputError(f"the solver must be one of {listing(SOLVERS)}, not {solver!r}")
    if basis and solver in ("amp", "least-squares"):
        raise InputError(f"{solver} uses no basis; choose lasso, bpdn or omp")
    complete = problem.shape[0] >= problem.shape[1] and problem.orthonormal_rows and not noise
    if solver == "least-squares" or (complete and not solver):
        found = least_squares(A, y)
        return replace(found, x=found.x.reshape(shape))
    image = len(shape) == 2 and min(shape) >= 8 and not problem.complex
    if solver == "amp" or (image and not solver and not basis and _is_random(problem, shape)):
        found = amp(A, y, shape, noise=noise or 0.0)
        if not solver and (spikes := _as_spikes(problem, found.x, noise)):
            return replace(spikes, x=spikes.x.reshape(shape), method="lasso, identity basis")
        if found.converged or solver:
            return replace(found, x=found.x.reshape(shape))
    basis = basis or _best_basis(problem, shape)
    synthesis, product = bases.basis(basis, shape), _in_basis(problem, basis, shape)
    tol = 1e-6 if problem.shape[1] <= SMALL // 8 else 1e-3
    if solver == "bpdn":
        found = basis_pursuit(product, y, noise or 0.0, tol)
    elif solver == "omp":
        most = max(min(problem.shape[0] // (2 if noise else 4), problem.shape[1]), 1)
        found = omp(product, y, most, noise=noise or 0.0, staged=most > 500)
    else:
        close = tol * np.linalg.norm(y)  # enough, where there is no noise
        found = lasso(product, y, noise=None if noise is None else max(noise, close))
    signal = synthesis @ found.x
    signal = signal if problem.complex else signal.real
    return replace(found, x=signal.reshape(shape), method=f"{found.method}, {basis} basis")


def _as_spikes(problem: Problem, estimate: Array, noise: float | None) -> Result | None:
    """An image of a few separate pixels is no photograph, and the LASSO does far better on it."""
    energies = np.sort(estimate**2)
    if not energies[-len(energies) // 10 :].sum() > 0.7 * energies.sum():
        return None
    found = lasso(
        problem.restricted(),
        problem.y,
        noise=max(noise or 0, 1e-5 * np.linalg.norm(problem.y)),
        max_iter=300,
    )
    return found if found.converged and np.count_nonzero(found.x) < problem.shape[0] / 2 else None


def _is_random(problem: Problem, shape: tuple[int, ...]) -> bool:
    """Whether AᴴA − I scatters an image like white noise, as it must for message passing."""
    flat = np.ones(shape).ravel()
    spread = problem.adjoint(problem.forward(flat))
    error = spread - spread.mean()
    deviation, expected = (
        error.std(),
        np.sqrt(max(problem.shape[1] / problem.shape[0] - problem.orthonormal_rows, 0)),
    )
    gaussian = np.mean(error**4) > 2.2 * deviation**4 and np.mean(np.abs(error)) > 0.72 * deviation
    return bool(
        gaussian and 0.6 * expected * spread.mean() < deviation < 1.6 * expected * spread.mean()
    )


def _in_basis(problem: Problem, basis: str, shape: tuple[int, ...]) -> Any:
    A, synthesis = problem.restricted(), bases.basis(basis, shape)
    if basis == "identity":
        return A
    if isinstance(A, np.ndarray) and A.size <= SMALL_MATRIX:
        return np.array([synthesis.rmatvec(row.conj()).conj() for row in A])
    product = aslinearoperator(A) @ synthesis
    product.orthonormal_rows = problem.orthonormal_rows
    return product


def _best_basis(problem: Problem, shape: tuple[int, ...]) -> str:
    """The usual one for such a signal, unless another predicts held-out measurements far better."""
    samples = np.count_nonzero(problem.adjoint(np.eye(1, problem.shape[0])[0])) == 1
    usual = (
        "wavelet" if not samples else "mdct" if len(shape) == 2 else "dct"
    )  # samples miss wavelets
    if problem.shape[0] < 10 or (problem.shape[1] > SMALL and len(shape) == 2):
        return usual
    errors = {
        name: held_out(Problem(_in_basis(problem, name, shape), problem.y))[0]
        * (0.8 if name == usual else 1)
        for name in dict.fromkeys([usual, "dct", "identity"])
    }
    errors["identity"] *= 2 if len(shape) == 2 else 1
    return min(errors, key=errors.__getitem__)
