"""Low-rank matrices from linear measurements, by descent on a thin factor."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import minimize

from sketchlearn.base import limits
from sketchlearn.base.arrays import Array, Seed, generator
from sketchlearn.base.errors import InputError
from sketchlearn.sensing.problem import Problem, Result

# From a factor to its residual, and to the gradient of half the residual's squared norm.
Misfit = Callable[[Array], tuple[Array, Array]]


def fit_factor(misfit: Misfit, shape: tuple[int, int], rng: np.random.Generator) -> Result:
    """L-BFGS from a small random start, for a factor whose entries are of the order of 1.

    While the factor is small, its steps act as a power iteration, so no spectral start is needed.
    """
    start = 1e-2 * rng.normal(size=shape)
    unit = float(np.sum(misfit(0 * start)[0] ** 2)) or 1.0

    def objective(flat: Array) -> tuple[float, Array]:
        residual, gradient = misfit(flat.reshape(shape))
        return 0.5 * float(residual @ residual) / unit, gradient.ravel() / unit

    options = {"maxiter": 1000, "ftol": 1e-15, "gtol": 1e-10}

    def settled(intermediate_result: Any) -> None:
        values.append(intermediate_result.fun)
        if len(values) > 40 and values[-1] > (1 - 1e-3) * values[-21]:
            raise StopIteration

    values: list[float] = []
    found = minimize(
        objective, start.ravel(), jac=True, method="L-BFGS-B", callback=settled, options=options
    )
    return Result(found.x.reshape(shape), found.nit < options["maxiter"], found.nit)


def low_rank(
    A: Any, y: Any, shape: tuple[int, int], rank: int, *, random_state: Seed = 0
) -> Result:
    """Find the real matrix X of low rank for which `A @ X.ravel()` is nearest to y.

    Parameters
    ----------
    A : real matrix or linear operator
        It has a column for each entry of X.
    y : array of shape (m,)
    shape : (int, int)
    rank : int
        X has rank · (rows + columns − rank) unknowns, and m must be at least that.
    random_state : int or Generator
        Seeds the starting point.

    Returns
    -------
    Result

    Examples
    --------
    >>> import numpy as np
    >>> from sketchlearn import sensing
    >>> X = np.outer(np.arange(10.0), np.ones(10))
    >>> A = np.random.default_rng(0).normal(size=(70, 100))
    >>> np.allclose(sensing.low_rank(A, A @ X.ravel(), (10, 10), rank=1).x, X, atol=0.01)
    True
    """
    problem, (rows, columns) = Problem(A, y), shape
    rank = limits.check_count(rank, "the rank", min(shape))
    if problem.shape[1] != rows * columns or problem.complex:
        raise InputError(
            f"A must be real, with a column for each of the {rows * columns:,} entries"
        )
    if (freedom := rank * (rows + columns - rank)) > problem.shape[0]:
        raise InputError(
            f"rank {rank} has {freedom:,} unknowns, and y has only {problem.shape[0]:,} entries"
        )
    rng = generator(random_state)
    unit = np.linalg.norm(problem.y) / np.linalg.norm(
        problem.forward(rng.normal(size=rows * columns))
    )

    def misfit(factor: Array) -> tuple[Array, Array]:
        left, right = factor[:rows], factor[rows:]
        residual = problem.forward((left @ right.T).ravel()) - problem.y / (unit or 1)
        slope = problem.adjoint(residual).reshape(shape)
        return residual, np.r_[slope @ right, slope.T @ left]

    found = fit_factor(misfit, (rows + columns, rank), rng)
    return Result(
        unit * found.x[:rows] @ found.x[rows:].T, found.converged, found.n_iter, method="low rank"
    )
