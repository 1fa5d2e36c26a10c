"""Basis pursuit denoising, as a sequence of LASSO problems."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from sketchlearn.base.arrays import Array, check_positive
from sketchlearn.sensing.penalised import Lasso
from sketchlearn.sensing.problem import Problem, Result, check_noise, least_squares, square

ROUNDS = 200
EXACT = 1e-10  # of ‖y‖: the residual that counts as none


def basis_pursuit(
    A: Any, y: Any, noise: float = 0.0, tol: float = 1e-6, *, max_iter: int = 100_000
) -> Result:
    """Minimise ‖x‖₁ subject to ‖y − Ax‖ ≤ noise.

    Parameters
    ----------
    A : matrix or linear operator of shape (m, d)
    y : array of shape (m,)
    noise : float
        The norm of the noise. With 0, a converged x meets y to within 1e-10·‖y‖.
    tol : float
        The solver stops when the duality gap is at most tol·‖x‖₁.
    max_iter : int

    Returns
    -------
    Result
        If no x meets the constraint, it is the least-squares solution, not converged, with an
        infinite gap.

    Examples
    --------
    >>> import numpy as np
    >>> from sketchlearn import sensing
    >>> A = np.random.default_rng(0).normal(size=(20, 50))
    >>> x = sensing.basis_pursuit(A, 3 * A[:, 7] - A[:, 30]).x
    >>> np.flatnonzero(x.round(2)).tolist(), x[[7, 30]].round(2)
    ([7, 30], array([ 3., -1.]))
    """
    problem, noise, tol = Problem(A, y), check_noise(noise), check_positive(tol, "tol")
    solver, length = Lasso(problem, max_iter=max_iter), float(np.linalg.norm(problem.y))
    if length <= noise:
        return Result(solver.x, True, 0, 0.0, method="basis pursuit")
    allowed, best = max(noise, EXACT * length), least_squares(A, y).x
    if np.linalg.norm(problem.y - problem.forward(best)) > allowed:
        return Result(best, False, 0, np.inf, method="basis pursuit")
    lower, gap = 0.0, 1.0
    rounds = (
        _to_the_boundary(solver, noise, tol)
        if noise > max(EXACT, tol / 10) * length
        else _bregman(solver, tol)
    )
    for _, (x, direction) in zip(range(ROUNDS), rounds, strict=False):
        lower = max(lower, np.vdot(problem.y, direction).real - noise * np.linalg.norm(direction))
        if (
            np.abs(x).sum() < np.abs(best).sum()
            and np.linalg.norm(problem.y - problem.forward(x)) <= allowed
        ):
            best = x
        gap = max(float(1 - lower / np.abs(best).sum()), 0)
        if gap <= tol or solver.steps >= max_iter:
            break
    return Result(best, gap <= tol, solver.steps, gap, method="basis pursuit")


def _to_the_boundary(solver: Lasso, noise: float, tol: float) -> Iterator[tuple[Array, Array]]:
    """Primal and dual points, from penalties whose residuals close in on the noise."""
    y, target = solver.problem.y, noise * (1 - 1e-9)
    penalty, share, reach = solver.largest, tol / 8, 1.4
    miss, slope = float(np.log(np.linalg.norm(y) / target)), 1.0
    while True:
        # The secant method on logarithms. The residual never grows faster than the penalty.
        move = float(np.clip(-miss / slope, -reach, reach))
        penalty *= np.exp(move)
        # A residual is within √(2·gap) of the solution's, and should be well within the miss.
        doubt = 0.2 * min(abs(miss), 1) * target * np.exp(miss + min(move, 0))
        size = penalty * solver.magnitude
        found = solver.step(penalty, min(max(doubt**2, share * size), max(1e-2, share) * size))
        yield _stretched(found.x, y - found.residual, found.residual, target), found.dual / penalty
        before, miss = miss, float(np.log(max(np.linalg.norm(found.residual) / target, 1e-9)))
        slope = float(np.clip((miss - before) / move, 0.05, 1)) if miss != before else 1.0
        reach = reach / 2 if miss * before < 0 else min(1.5 * reach, 1.4)  # less, after overshoot
        share = max(share / 4, 1e-13) if found.steps == 0 else share


def _stretched(x: Array, fit: Array, residual: Array, target: float) -> Array:
    """Scaling x trades its norm for residual at the best rate, so it can close a small miss."""
    excess, half = square(residual) - target**2, np.vdot(fit, residual).real
    room = half**2 - square(fit) * excess
    return x * (1 + excess / (half + np.sqrt(room))) if room > 0 < half else x


def _bregman(solver: Lasso, tol: float) -> Iterator[tuple[Array, Array]]:
    """With no noise: add the residual back to y and solve again, which ends at Ax = y."""
    problem, penalty, share = solver.problem, solver.largest / 10, 1e-2
    multiplier = np.zeros_like(problem.y)
    while True:
        found = solver.step(
            penalty, share * penalty * solver.magnitude, problem.y + penalty * multiplier
        )
        multiplier = found.residual / penalty
        left = problem.y - problem.forward(found.x)
        missed = np.sqrt(square(left) / square(problem.y))
        yield (
            _made_exact(problem, found.x, left) if missed < max(100 * tol, 1e-3) else found.x,
            found.dual / penalty,
        )
        share = max(min(share / 2, missed), tol / 8)
        penalty = max(penalty / 3, 1e-3 * solver.largest) if missed > tol else penalty


def _made_exact(problem: Problem, x: Array, left: Array) -> Array:
    """Remove the residual, within the support as far as that is possible."""
    x, support = x.copy(), np.flatnonzero(x)
    if len(support) <= problem.shape[0] // 2 or problem.matrix is not None:
        x[support] += least_squares(problem.restricted(columns=support), left).x
        left = problem.y - problem.forward(x)
    if square(left) > EXACT**2 * square(problem.y):
        x += least_squares(problem.restricted(), left).x
    return x
