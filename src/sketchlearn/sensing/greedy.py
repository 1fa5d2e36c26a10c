"""Solvers that choose a support: one column at a time, or by trying them all."""

import itertools
import math
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import aslinearoperator

from sketchlearn.base import limits
from sketchlearn.base.arrays import Array, or_one
from sketchlearn.base.errors import InputError
from sketchlearn.base.progress import progress_bar
from sketchlearn.sensing.problem import Problem, Result, check_noise, least_squares, square

MOST_SUPPORTS = 2_000_000
ROUNDING = 1e-12  # of ‖y‖
EXACT_ROWS = 2048  # up to which an operator's column lengths are exact, at one product a row
PROBES = 256  # random products that estimate them otherwise, to about 4%
NEGLIGIBLE = 1e-14  # of an operator's longest column; anything shorter is its rounding


def omp(
    A: Any, y: Any, sparsity: int | None = None, *, noise: float = 0.0, staged: bool = False
) -> Result:
    """Find a sparse x by orthogonal matching pursuit.

    Each step adds the column that best matches the residual, whatever its length, and updates a QR
    factorisation. The lengths are estimated for an operator of over 2,048 rows.

    Parameters
    ----------
    A : matrix or linear operator of shape (m, d)
    y : array of shape (m,)
    sparsity : int, optional
        The most columns to use.
    noise : float
        Stop sooner, once ‖y − Ax‖ is no more than this.
    staged : bool
        Grow the support by a tenth at a time, and solve by LSQR. This suits thousands of columns.

    Returns
    -------
    Result

    Examples
    --------
    >>> import numpy as np
    >>> from sketchlearn import sensing
    >>> A = np.random.default_rng(0).normal(size=(20, 50))
    >>> np.flatnonzero(sensing.omp(A, 3 * A[:, 7] - A[:, 30], sparsity=2).x).tolist()
    [7, 30]
    """
    problem = Problem(A, y)
    most = limits.check_count(
        min(problem.shape) if sparsity is None else sparsity, "the sparsity", min(problem.shape)
    )
    enough = max(check_noise(noise) ** 2, ROUNDING**2 * square(problem.y))
    weights = _inverse_lengths(problem)
    x, steps = (_staged if staged else _one_by_one)(problem, weights, most, enough)
    met = not noise or square(problem.y - problem.forward(x)) <= enough * (1 + 1e-9)
    return Result(x, met, steps, method="omp")


def _inverse_lengths(problem: Problem) -> Array:
    matrix = problem.matrix
    if matrix is None:
        squares = _operator_squares(problem)
    elif sparse.issparse(matrix):
        squares = abs(matrix).power(2).sum(axis=0)
    else:
        squares = np.einsum("ij,ij->j", matrix.conj(), matrix).real
    return np.where(squares > 0, squares, np.inf) ** -0.5


def _operator_squares(problem: Problem) -> Array:
    """Each column's squared length, summed over A's rows or over random signed sums of them."""
    rows, rng = problem.shape[0], np.random.default_rng(0)
    if rows <= EXACT_ROWS:
        probes = (np.eye(1, rows, row)[0] for row in range(rows))
    else:
        probes = (rng.choice([-1, 1], rows) / math.sqrt(PROBES) for _ in range(PROBES))
    squares = np.zeros(problem.shape[1])
    for probe in probes:
        squares += np.abs(problem.adjoint(probe.astype(problem.dtype))) ** 2
    return np.where(squares > NEGLIGIBLE**2 * squares.max(), squares, 0)


def _one_by_one(problem: Problem, weights: Array, most: int, enough: float) -> tuple[Array, int]:
    advice = "lower the sparsity, or pass staged=True"
    limits.check_bytes(most * problem.y.nbytes, "the factorisation", advice)
    frame, triangle = (
        np.empty((most, len(problem.y)), problem.dtype),
        np.zeros((most, most), problem.dtype),
    )
    support: list[int] = []
    residual = problem.y
    while len(support) < most and square(residual) > enough:
        scores, size = np.abs(problem.adjoint(residual)) * weights, len(support)
        column = problem.columns(scores.argmax(0, keepdims=True))[0]
        length = np.linalg.norm(column)
        for _ in range(2):  # a second pass of Gram–Schmidt removes the first one's rounding
            overlaps = (frame[:size] @ column.conj()).conj()
            triangle[:size, size] += overlaps
            column = column - overlaps @ frame[:size]
        if (left := np.linalg.norm(column)) <= 1e-10 * length or not scores.any():
            break  # the residual is orthogonal to every column
        triangle[size, size], frame[size] = left, column / left
        residual = residual - np.vdot(frame[size], residual) * frame[size]
        support.append(int(scores.argmax()))
    x, size = np.zeros(problem.shape[1], problem.dtype), len(support)
    x[support] = linalg.solve_triangular(triangle[:size, :size], frame[:size].conj() @ problem.y)
    return x, size


def _staged(problem: Problem, weights: Array, most: int, enough: float) -> tuple[Array, int]:
    x, residual = np.zeros(problem.shape[1], problem.dtype), problem.y
    support, steps = np.empty(0, int), 0
    with progress_bar("Pursuing") as advance:
        while len(support) < most and square(residual) > enough:
            scores = np.abs(problem.adjoint(residual)) * weights
            scores[support] = -1
            more = min(1 + len(support) // 10, most - len(support))
            support = np.r_[support, np.argpartition(-scores, more - 1)[:more]]
            tol = 1e-2 if len(support) < most else 1e-10
            # LSQR would stop before it had fitted the short columns, so give them all one length.
            scaling = aslinearoperator(sparse.diags_array(weights[support]))
            chosen = aslinearoperator(problem.restricted(columns=support)) @ scaling
            x[support] += weights[support] * least_squares(chosen, residual, tol=tol).x
            residual, steps = problem.y - problem.forward(x), steps + 1
            advance(len(support) / most, "")
    return x, steps


def exhaustive(A: Any, y: Any, sparsity: int) -> Result:
    """The sparse x that minimises ‖y − Ax‖, found by trying every support.

    Parameters
    ----------
    A : matrix or linear operator of shape (m, d)
    y : array of shape (m,)
    sparsity : int
        The most nonzeros in x. A problem with too many supports is refused.

    Returns
    -------
    Result

    Examples
    --------
    >>> import numpy as np
    >>> from sketchlearn import sensing
    >>> sensing.exhaustive(np.array([[1.0, 0.0, 1.0], [0.0, 1.0, 1.0]]), [2, 2], 1).x.round(2)
    array([0., 0., 2.])
    """
    problem = Problem(A, y)
    width, sparsity = (
        problem.shape[1],
        limits.check_count(sparsity, "the sparsity", min(problem.shape)),
    )
    if (count := math.comb(width, sparsity)) * max(
        1, problem.shape[0] * sparsity**2 // 500
    ) > MOST_SUPPORTS:
        raise InputError(
            f"{sparsity} of {width:,} columns can be chosen in about 10^{math.log10(count):.0f} "
            "ways, which is too many to try; use omp or basis_pursuit"
        )
    columns, best = problem.columns(np.arange(width)), (np.inf, np.arange(0), np.zeros(0))
    lengths = or_one(np.linalg.norm(columns, axis=1))
    columns = columns / lengths[:, None]
    supports = itertools.combinations(range(width), sparsity)
    while len(
        batch := np.array(list(itertools.islice(supports, 1 + 2**19 // columns[:sparsity].size)))
    ):
        matrices = columns[batch].transpose(0, 2, 1)
        values = np.linalg.pinv(matrices, 1e-13) @ problem.y
        misses = np.linalg.norm((matrices @ values[:, :, None])[:, :, 0] - problem.y, axis=1)
        if misses[winner := misses.argmin()] < best[0]:
            best = misses[winner], batch[winner], values[winner]
    x = np.zeros(width, problem.dtype)
    x[best[1]] = best[2] / lengths[best[1]]
    return Result(x, True, count, method="exhaustive search")
