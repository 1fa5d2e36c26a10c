"""One sweep of coordinate descent for the LASSO, real or complex."""

from typing import Any

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.base.jit import compiled, compiled_sums, inlined


@inlined
def _minimiser(old: Any, correlation: Any, curvature: float, penalty: float) -> Any:
    pull = old * curvature + correlation
    return pull * ((1 - penalty / abs(pull)) / curvature) if abs(pull) > penalty else pull * 0


@compiled_sums
def gather(matrix: Array, chosen: Array, out: Array) -> Array:
    """Copy some columns into the rows of `out`, and return their squared lengths."""
    height, lengths = len(matrix), np.zeros(len(chosen))
    step = height if matrix.strides[0] < matrix.strides[1] else 16  # rows that stay in cache
    for start in range(0, height, step):
        for k, j in enumerate(chosen):
            source, target = matrix[:, j][start : start + step], out[k][start : start + step]
            length = 0.0
            for i in range(len(source)):
                target[i] = source[i]
                length += (np.conj(source[i]) * source[i]).real
            lengths[k] += length
    return lengths


@compiled
def combine(matrix: Array, support: Array, x: Array) -> Array:
    """`matrix @ x`, for an x that is zero outside the support."""
    total = np.zeros(len(matrix), x.dtype)
    for j in support:
        column, factor = matrix[:, j], x[j]
        for i in range(len(total)):
            total[i] += factor * column[i]
    return total


@compiled_sums
def _dot(a: Array, b: Array) -> Any:
    total = a.dtype.type(0)
    for i in range(len(a)):
        total += np.conj(a[i]) * b[i]
    return total


@compiled_sums
def sweep_dense(
    columns: Array, curvatures: Array, x: Array, residual: Array, penalty: float, zeros: bool
) -> None:
    """For a matrix whose columns are given as rows. `residual` is kept at y − Ax.

    Entries that are zero mostly stay so, and are visited only with `zeros`.
    """
    # One column's change to the residual is made in the loop that reads the next column, so that
    # the arithmetic overlaps the wait for memory.
    last, step = 0, residual.dtype.type(0)
    for j in range(len(x)):
        if x[j] == 0 and not zeros:
            continue
        column, previous, correlation = columns[j], columns[last], residual.dtype.type(0)
        if step == 0:
            correlation = _dot(column, residual)
        else:
            for i in range(len(residual)):
                residual[i] -= step * previous[i]
                correlation += np.conj(column[i]) * residual[i]
        new = _minimiser(x[j], correlation, curvatures[j], penalty)
        last, step, x[j] = j, residual.dtype.type(new - x[j]), new
    if step != 0:
        for i in range(len(residual)):
            residual[i] -= step * columns[last, i]


@compiled
def sweep_sparse(
    values: Array, rows: Array, starts: Array, x: Array, residual: Array, penalty: float
) -> None:
    """For a matrix stored by columns. `residual` is kept at y − Ax."""
    for j in range(len(x)):
        correlation, curvature = x[j] * 0, 0.0
        for k in range(starts[j], starts[j + 1]):
            correlation += np.conj(values[k]) * residual[rows[k]]
            curvature += (np.conj(values[k]) * values[k]).real
        new = _minimiser(x[j], correlation, curvature, penalty)
        if new != x[j]:
            step, x[j] = new - x[j], new
            for k in range(starts[j], starts[j + 1]):
                residual[rows[k]] -= step * values[k]
