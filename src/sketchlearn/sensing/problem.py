"""y = Ax + noise, for a dense, sparse or matrix-free A, and what a solver returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, aslinearoperator, lsqr

from sketchlearn.base.arrays import Array, check_not_negative
from sketchlearn.base.errors import InputError, counted


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """What a solver returns.

    Attributes
    ----------
    x : ndarray
        The solution.
    converged : bool
    n_iter : int
    gap : float or None
        A convex solver's duality gap, on the same relative scale as its `tol`.
    penalty : float or None
        The LASSO's penalty, whether it was given or chosen.
    method : str

    Examples
    --------
    >>> import numpy as np
    >>> from sketchlearn import sensing
    >>> result = sensing.lasso(np.eye(2), [3.0, 0.5], penalty=1.0)
    >>> result.x.round(2), bool(result.converged), bool(result.gap <= 1e-6)
    (array([2., 0.]), True, True)
    """

    x: Array
    converged: bool
    n_iter: int
    gap: float | None = None
    penalty: float | None = None
    method: str = ""

    def __repr__(self) -> str:
        state = "converged" if self.converged else "not converged"
        gap = "" if self.gap is None else f", gap {self.gap:.1e}"
        return (
            f"<{self.method}: {state} after {counted(self.n_iter, 'iteration')}{gap}; "
            f"{np.count_nonzero(self.x):,} of {self.x.size:,} entries are nonzero>"
        )


def square(vector: Array) -> float:
    return float(np.vdot(vector, vector).real)


def check_noise(noise: float) -> float:
    return check_not_negative(noise, "the noise")


class Problem:
    """Checked input. `matrix` is None if A is matrix-free. A float64 matrix is never copied.

    `nonnegative` says that x has no entry below zero.
    """

    def __init__(self, A: Any, y: Any, nonnegative: bool = False) -> None:
        A, y = getattr(A, "matrix", A), np.asarray(y)
        free = hasattr(A, "matvec")
        A = A if free or sparse.issparse(A) else np.asarray(A)
        if (
            len(A.shape) != 2
            or 0 in A.shape
            or np.dtype(A.dtype).kind not in "biufc"
            or y.dtype.kind not in "biufc"
        ):
            raise InputError("A must be a matrix or a linear operator, and y a vector of numbers")
        if y.shape != (A.shape[0],):
            raise InputError(
                f"A has shape {A.shape}, so y must have shape ({A.shape[0]},), not {y.shape}"
            )
        if not np.isfinite(y).all():
            raise InputError("y holds NaN or infinity")
        self.shape: tuple[int, int] = A.shape
        self.complex = "c" in (np.dtype(A.dtype).kind, y.dtype.kind)
        if nonnegative and self.complex:
            raise InputError("only a real signal can be nonnegative, and A or y is complex")
        self.nonnegative = nonnegative
        self.dtype = np.complex128 if self.complex else np.float64
        self.y = y.astype(self.dtype)
        self.orthonormal_rows = getattr(A, "orthonormal_rows", False)
        self.matrix: Any = (
            None
            if free
            else (sparse.csc_array(A) if sparse.issparse(A) else A).astype(self.dtype, copy=False)
        )
        self._free = aslinearoperator(A) if free else None
        with np.errstate(invalid="ignore"):
            self.correlations = self.adjoint(self.y)  # any NaN in A shows here, at no extra cost
        if not np.isfinite(self.correlations).all():
            raise InputError("A holds NaN or infinity")

    def forward(self, x: Array) -> Array:
        return self.matrix @ x if self._free is None else self._free.matvec(x)

    def adjoint(self, values: Array) -> Array:
        if self._free is not None:
            return self._free.rmatvec(values)
        return (values.conj() @ self.matrix).conj() if self.complex else values @ self.matrix

    def sizes(self, pull: Array) -> Array:
        """How hard each entry of x is pulled away from zero, in a direction that it may take."""
        return np.maximum(pull, 0) if self.nonnegative else np.abs(pull)

    def as_operator(self) -> LinearOperator:
        operator = LinearOperator(self.shape, self.forward, self.adjoint, dtype=self.dtype)
        operator.orthonormal_rows = self.orthonormal_rows
        return operator

    def columns(self, chosen: Array) -> Array:
        """Some of A's columns, as the rows of a dense array."""
        if isinstance(self.matrix, np.ndarray):
            return (
                self.matrix.T[chosen]
                if self.matrix.flags.f_contiguous
                else self.matrix.take(chosen, axis=1).T
            )
        if self.matrix is not None:
            return self.matrix[:, chosen].T.toarray()
        return np.array([self.forward(np.eye(1, self.shape[1], j, self.dtype)[0]) for j in chosen])

    def restricted(self, rows: Any = slice(None), columns: Any = slice(None)) -> Any:
        """A with only some of its rows and columns, in the form that it came in."""
        if self.matrix is not None:
            return self.matrix[rows][:, columns]

        def spread(values: Array, places: Any, length: int) -> Array:
            whole = np.zeros(length, self.dtype)
            whole[places] = values.ravel()
            return whole

        return LinearOperator(
            (len(self.y[rows]), len(self.correlations[columns])),
            lambda x: self.forward(spread(x, columns, self.shape[1]))[rows],
            lambda values: self.adjoint(spread(values, rows, self.shape[0]))[columns],
            dtype=self.dtype,
        )


def flat_fit(problem: Problem) -> Array:
    """The constant signal that best fits y, or zeros if A does not measure the mean."""
    ones = np.ones(problem.shape[1], problem.dtype)
    response = problem.forward(ones)
    # A response that is only rounding would make a huge constant.
    usual = square(problem.correlations) / (square(problem.y) or 1)
    if square(response) <= 1e-10 * usual * len(ones):
        return 0 * ones
    return ones * (np.vdot(response, problem.y) / square(response))


def least_squares(A: Any, y: Any, *, tol: float = 1e-12) -> Result:
    """The x that minimises ‖y − Ax‖ and, where several do, the shortest of them.

    Parameters
    ----------
    A : matrix or linear operator of shape (m, d)
        m may be above, at or below d.
    y : array of shape (m,)
    tol : float
        The tolerance of LSQR, which solves the problems that are not small dense matrices.

    Returns
    -------
    Result

    Examples
    --------
    >>> import numpy as np
    >>> from sketchlearn import sensing
    >>> sensing.least_squares(np.array([[1.0, 1.0]]), [4.0]).x.round(2)
    array([2., 2.])
    """
    problem = Problem(A, y)
    if problem.orthonormal_rows:
        return Result(problem.correlations, True, 1, method="least squares")
    if isinstance(problem.matrix, np.ndarray) and min(problem.shape) <= 1500:
        cutoff = np.finfo(float).eps * max(problem.shape)
        x = linalg.lstsq(
            problem.matrix, problem.y, cutoff, check_finite=False, lapack_driver="gelsy"
        )[0]
        return Result(x, True, 1, method="least squares")
    operator = problem.as_operator()
    x, stop, steps = lsqr(operator, problem.y, atol=tol, btol=tol, conlim=0, iter_lim=5000)[:3]
    return Result(x, stop != 7, steps, method="least squares")
