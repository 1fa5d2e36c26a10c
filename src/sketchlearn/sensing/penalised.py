"""The LASSO: one penalty, a path of them, or the one that the measurements call for."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from sketchlearn.base import limits
from sketchlearn.base.arrays import Array, check_positive
from sketchlearn.base.errors import InputError
from sketchlearn.base.progress import progress_bar
from sketchlearn.sensing.problem import Problem, Result, check_noise, square
from sketchlearn.sensing.proximal import Iterate, Proximal
from sketchlearn.sensing.working_sets import WorkingSets

STRIDE = 4.0  # between the penalties on the way down to a small one
DEPTH = 1e-7  # the smallest penalty that is tried, as a share of the largest useful one


class Lasso:
    """A solver that remembers its last solution, and starts from it."""

    def __init__(self, problem: Problem, method: str = "auto", max_iter: int = 10_000) -> None:
        if method not in ("auto", "cd", "fista", "ista"):
            raise InputError(f'the method must be "auto", "cd", "fista" or "ista", not {method!r}')
        suits_cd = problem.matrix is not None and not problem.nonnegative
        if method == "cd" and not suits_cd:
            raise InputError('coordinate descent needs a matrix, and x of any sign; use "fista"')
        self.method = method if method != "auto" else "cd" if suits_cd else "fista"
        self.solver = (
            WorkingSets(problem)
            if self.method == "cd"
            else Proximal(problem, self.method == "fista")
        )
        self.problem, self.most = problem, limits.check_count(max_iter, "max_iter", 10**9)
        self.largest = float(problem.sizes(problem.correlations).max())  # from here up, x is zero
        self.x: Array = np.zeros(problem.shape[1], problem.dtype)
        self.penalty, self.energy, self.steps = self.largest, square(problem.y) / 2, 0

    @property
    def magnitude(self) -> float:
        """The solution's L1 norm, or a lower bound on any exact fit's while that is larger."""
        return max(np.abs(self.x).sum(), self.energy / self.largest)

    def step(self, penalty: float, tolerance: float, y: Array | None = None) -> Iterate:
        """Solve to an absolute gap, with what is left of the iterations."""
        y = self.problem.y if y is None else y
        found = self.solver.solve(y, penalty, self.x, tolerance, max(self.most - self.steps, 0))
        self.x, self.penalty, self.steps = found.x, penalty, self.steps + found.steps
        return found

    def roughly(self, penalty: float, share: float = 1e-2) -> Iterate:
        """Solve to a share of the objective, which is small when the penalty is."""
        return self.step(penalty, share * penalty * self.magnitude)

    def result(self, penalty: float, tol: float) -> Result:
        """A crowded support is quicker to reach by stages. Working sets have their own."""
        penalty, self.steps = check_positive(penalty, "the penalty"), 0
        if isinstance(self.solver, Proximal):
            self.x, self.penalty, self.steps = self.solver.approach(
                penalty, self.penalty, self.x, self.most
            )
            while self.penalty > 1.5 * STRIDE * penalty:
                self.roughly(self.penalty / STRIDE, 0.2)
        found = self.step(penalty, check_positive(tol, "tol") * self.energy)
        gap = found.gap / (self.energy or 1)
        return Result(found.x, gap <= tol, self.steps, gap, penalty, f"lasso ({self.method})")

    def descending(self) -> Iterator[Iterate]:
        """Rough solutions at ever smaller penalties."""
        while self.penalty > DEPTH * self.largest and self.steps < self.most:
            yield self.roughly(self.penalty / 2)


def lasso(
    A: Any,
    y: Any,
    penalty: float | None = None,
    tol: float = 1e-6,
    *,
    noise: float | None = None,
    nonnegative: bool = False,
    method: str = "auto",
    max_iter: int = 10_000,
) -> Result:
    """Minimise ½‖y − Ax‖² + penalty·‖x‖₁.

    Parameters
    ----------
    A : matrix or linear operator of shape (m, d)
    y : array of shape (m,)
    penalty : float, optional
        By default, the one that best predicts a held-out tenth of y.
    tol : float
        The solver stops when the duality gap is at most tol·½‖y‖².
    noise : float, optional
        In place of a penalty: use the one whose residual has this norm.
    nonnegative : bool, default=False
        Keep every entry of x at or above zero.
    method : {"auto", "cd", "fista", "ista"}
        "auto" is coordinate descent ("cd") for a matrix, and "fista" for an operator or a
        nonnegative x.
    max_iter : int

    Returns
    -------
    Result

    Examples
    --------
    >>> import numpy as np
    >>> from sketchlearn import sensing
    >>> sensing.lasso(np.eye(3), [3.0, 0.5, -2.0], penalty=1.0).x.round(2)
    array([ 2.,  0., -1.])
    """
    solver = Lasso(Problem(A, y, nonnegative), method, max_iter)
    if penalty is not None and noise is not None:
        raise InputError("the noise only serves to choose a penalty; give one or the other")
    if penalty is not None or solver.largest == 0:
        return solver.result(1.0 if penalty is None else penalty, tol)
    if noise is None:
        _, solver.penalty, solver.x = held_out(solver.problem, method)
        penalty = solver.penalty
    else:
        penalty = _for_noise(solver, check_noise(noise))
    # At a tiny penalty, a gap that is small beside ‖y‖² can still be large beside the objective.
    solver.steps = 0
    steps = solver.roughly(penalty, 1e-3).steps
    found = solver.result(penalty, tol)
    return replace(found, n_iter=found.n_iter + steps)


def lasso_path(
    A: Any,
    y: Any,
    penalties: Iterable[float] | None = None,
    tol: float = 1e-6,
    *,
    method: str = "auto",
) -> list[Result]:
    """Solve `lasso` at several penalties, starting each from the solution before it.

    Parameters
    ----------
    A, y, tol, method
        As for `lasso`.
    penalties : iterable of float, optional
        By default, 30 that fall by a factor of 1,000 from the least one that gives x = 0.

    Returns
    -------
    list of Result

    Examples
    --------
    >>> import numpy as np
    >>> from sketchlearn import sensing
    >>> path = sensing.lasso_path(np.eye(3), [3.0, 0.5, -2.0], penalties=[2.5, 1.0, 0.1])
    >>> [int(np.count_nonzero(result.x)) for result in path]
    [1, 2, 3]
    """
    solver = Lasso(Problem(A, y), method)
    if penalties is None:
        penalties = (solver.largest or 1) * np.geomspace(1, 1e-3, 30)
    return [solver.result(penalty, tol) for penalty in penalties]


def _for_noise(solver: Lasso, noise: float) -> float:
    above = solver.largest, np.sqrt(2 * solver.energy)
    if above[1] <= noise:
        return solver.largest
    for found in solver.descending():
        if (left := np.linalg.norm(found.residual)) <= noise:
            return float(np.interp(noise, [left, above[1]], [solver.penalty, above[0]]))
        above = solver.penalty, left
    return solver.penalty


def held_out(
    problem: Problem, method: str = "auto", max_iter: int = 3000
) -> tuple[float, float, Array]:
    """The least absolute error on a tenth of y, and the penalty and x that gave it."""
    count = problem.shape[0]
    if count < 10:
        raise InputError(f"{count} measurements are too few to hold some out; give a penalty")
    held = np.random.default_rng(0).permutation(count) < max(count // 10, min(count // 4, 10))
    rest = Problem(problem.restricted(~held), problem.y[~held], problem.nonnegative)
    solver = Lasso(rest, method, max_iter)
    trials = [(np.abs(problem.y[held]).sum(), solver.largest or 1.0, solver.x)]
    with progress_bar("Choosing a penalty") as advance:
        for found in solver.descending():
            error = np.abs(problem.y - problem.forward(found.x))[held].sum()
            trials.append((error, solver.penalty, found.x))
            advance(None, f"{solver.penalty:.1e}")
            crowded = np.count_nonzero(found.x) > 0.4 * count
            if crowded and len(trials) > 3 and error > 0.99 * trials[-3][0]:
                break
    return min(trials, key=lambda trial: trial[0])
