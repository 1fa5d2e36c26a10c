"""ISTA and FISTA for the LASSO, and the certificate that every LASSO solver stops on."""

from dataclasses import dataclass

import numpy as np

from sketchlearn.arrays import Array
from sketchlearn.sensing.problem import Problem, square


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


def shrink(values: Array, amount: float) -> Array:
    if not np.iscomplexobj(values):
        return values - np.clip(values, -amount, amount)
    return values * (1 - amount / np.maximum(np.abs(values), amount))


class Proximal:
    """Each step takes one product with A and one with Aᴴ, which also yield the gap.

    The step length follows the curvature along the steps themselves, which on a sparse support is
    well below ‖A‖². Momentum restarts whenever it points uphill.
    """

    def __init__(self, problem: Problem, momentum: bool = True) -> None:
        self.problem, self.momentum = problem, momentum
        self.curvature = square(problem.correlations) / (square(problem.y) or 1) or 1.0

    def solve(self, y: Array, penalty: float, x: Array, tolerance: float, most: int) -> Iterate:
        problem, age = self.problem, 0
        residual = y - problem.forward(x) if x.any() else y
        ahead, ahead_residual = x, residual
        for steps in range(most + 1):
            pull = problem.adjoint(ahead_residual)
            if steps % 3 == 0 or steps == most:
                found = certify(y, x, residual, ahead_residual, np.abs(pull).max(), penalty, steps)
                if found.gap <= tolerance or steps == most:
                    break
            while True:
                new = shrink(ahead + pull / self.curvature, penalty / self.curvature)
                new_residual, move = y - problem.forward(new), new - ahead
                length = square(move)
                met = (
                    square(new_residual - ahead_residual) / length
                    if length > 1e-28 * square(new)
                    else 0
                )
                if met <= self.curvature:
                    break
                self.curvature = 1.2 * met
            self.curvature = max(0.95 * self.curvature, 1.2 * met)
            step = new - x
            age = age + 1 if self.momentum and np.vdot(move, step).real > 0 else 0
            push = age / (age + 3)
            ahead, ahead_residual = (
                new + push * step,
                new_residual + push * (new_residual - residual),
            )
            x, residual = new, new_residual
        return found
