"""ISTA and FISTA for the LASSO, and the certificate that every LASSO solver stops on."""

from dataclasses import dataclass

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.sensing.problem import Problem, square

WINDOW, RATE = 6, 0.6  # spectral steps go on while so many of them cut the gap to this share
# On the way down to a penalty, shares of the number of measurements: the columns that a step may
# add to the support, and the support past which single steps no longer keep up.
NEWCOMERS, CROWDED = 0.04, 0.4
FALL = 0.6  # and each such step's penalty is at most this share of the one before


@dataclass(frozen=True)
class Iterate:
    """`dual` has ‖Aᴴ dual‖∞ ≤ penalty, and proves that x is within `gap` of the best objective."""

    x: Array
    residual: Array
    dual: Array
    gap: float
    steps: int


def dual_value(
    overlap: float, energy: float, largest: float, penalty: float
) -> tuple[float, float]:
    """The best dual objective among the feasible multiples of some r, and that multiple.

    `overlap` is Re⟨y, r⟩, `energy` is ‖r‖², and `largest` is ‖Aᴴr‖∞.
    """
    if energy <= 0:
        return 0.0, 0.0
    factor = max(min(overlap / energy, penalty / largest if largest else np.inf), 0)
    return factor * overlap - factor**2 * energy / 2, factor


def certify(
    y: Array, x: Array, residual: Array, r: Array, largest: float, penalty: float, steps: int
) -> Iterate:
    lower, factor = dual_value(float(np.vdot(y, r).real), square(r), largest, penalty)
    upper = square(residual) / 2 + penalty * np.abs(x).sum()
    return Iterate(x, residual, factor * r, max(float(upper - lower), 0), steps)


def shrink(values: Array, amount: float, nonnegative: bool) -> None:
    """Soft thresholding, in place."""
    if nonnegative:
        np.maximum(values - amount, 0, out=values)
    elif np.iscomplexobj(values):
        values *= 1 - amount / np.maximum(np.abs(values), amount)
    else:
        values -= np.clip(values, -amount, amount)


class Proximal:
    """Each step takes one product with A and one with Aᴴ, which also yield the gap.

    The step length follows the curvature along the steps themselves, which on a sparse support is
    well below ‖A‖². With `momentum`, plain steps of that length (Barzilai and Borwein's) come
    first, for as long as they close the gap quickly. Then FISTA takes over, and restarts whenever
    its momentum points uphill.
    """

    def __init__(self, problem: Problem, momentum: bool = True) -> None:
        self.problem, self.momentum, self.spectral = problem, momentum, momentum
        self.curvature = square(problem.correlations) / (square(problem.y) or 1) or 1.0
        self._last = problem.y, np.zeros_like(problem.correlations), problem.y, problem.correlations

    def approach(
        self, penalty: float, level: float, x: Array, most: int
    ) -> tuple[Array, float, int]:
        """From x, which suits the penalty `level`, lower the penalty a little with every step.

        A first step at a small penalty would let in a crowd of false columns, which take many more
        steps to drive out. Returns the new x, the penalty that it suits, and the steps taken.
        """
        problem, y, steps = self.problem, self.problem.y, 0
        residual, pull = self._state(y, x)
        while level > penalty and steps < most and (size := np.count_nonzero(x)) < CROWDED * len(y):
            sizes, room = (
                problem.sizes(pull + self.curvature * x),
                size + int(NEWCOMERS * len(y)) + 1,
            )
            sizes = sizes[sizes > penalty]
            cut = np.partition(sizes, -room)[-room] if len(sizes) > room else penalty
            level = max(penalty, min(float(cut), FALL * level))
            x, residual = self._step(y, level, x, residual, pull)
            pull, steps = problem.adjoint(residual), steps + 1
        self._last = y, x, residual, pull
        return x, level, steps

    def _state(self, y: Array, x: Array) -> tuple[Array, Array]:
        """The residual at x and its product with Aᴴ, which the last call may have left."""
        known_y, known_x, residual, pull = self._last
        if y is not known_y or (x is not known_x and (x.any() or known_x.any())):
            pull = self.problem.adjoint(residual := y - self.problem.forward(x))
        return residual, pull

    def solve(self, y: Array, penalty: float, x: Array, tolerance: float, most: int) -> Iterate:
        problem, age = self.problem, 0
        gaps: list[float] = []
        residual, pull = self._state(y, x)
        ahead, ahead_residual = x, residual
        while True:
            if self.spectral or len(gaps) % 3 == 0 or len(gaps) >= most:
                found = certify(
                    y, x, residual, ahead_residual, problem.sizes(pull).max(), penalty, len(gaps)
                )
                if found.gap <= tolerance or len(gaps) >= most:
                    if ahead is x:
                        self._last = y, x, residual, pull
                    return found
            gaps.append(found.gap)
            if self.spectral and len(gaps) > WINDOW:
                self.spectral = min(gaps[-WINDOW:]) < RATE * min(gaps[:-WINDOW])
            new, new_residual = self._step(y, penalty, ahead, ahead_residual, pull)
            if self.momentum and not self.spectral:
                step = new - x
                age = age + 1 if np.vdot(new - ahead, step).real > 0 else 0
                ahead = new + age / (age + 3) * step
                ahead_residual = new_residual + age / (age + 3) * (new_residual - residual)
            else:
                ahead, ahead_residual = new, new_residual
            x, residual, pull = new, new_residual, problem.adjoint(ahead_residual)

    def _step(
        self, y: Array, penalty: float, x: Array, residual: Array, pull: Array
    ) -> tuple[Array, Array]:
        """A proximal gradient step, retaken shorter if it met more curvature than it assumed."""
        while True:
            new = pull * (1 / self.curvature)
            new += x
            shrink(new, penalty / self.curvature, self.problem.nonnegative)
            new_residual, length = y - self.problem.forward(new), square(new - x)
            met = square(new_residual - residual) / length if length > 1e-28 * square(new) else 0
            if self.spectral and met <= 4 * self.curvature:
                self.curvature = max(met, self.curvature / 4)
                return new, new_residual
            fits = met <= self.curvature
            self.curvature = max(0.95 * self.curvature, 1.2 * met)
            if fits:
                return new, new_residual


def refit_nonnegative(problem: Problem, x: Array, most: int) -> Array:
    """Clip x at zero, and take projected gradient steps until it fits y as well as it did."""
    if x.min() >= 0:
        return x
    misfit = square(problem.y - problem.forward(x)) / 2
    # With no penalty, the duality gap is the objective itself.
    return Proximal(problem).solve(problem.y, 0.0, np.maximum(x, 0), misfit, most).x
