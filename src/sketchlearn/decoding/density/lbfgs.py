"""L-BFGS with backtracking.

SciPy's spends longer on its own bookkeeping than a decoder's objective takes to evaluate, and its
line search gives up on an objective that is computed in float32.
"""

from collections.abc import Callable

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.base.threads import stop_if_abandoned
from sketchlearn.decoding.density.quasi_newton import lbfgs_direction

Objective = Callable[[Array], tuple[float, Array]]
MEMORY = 10  # past steps that estimate the curvature
PATIENCE = 20  # steps over which progress is measured, since single steps vary widely
FIRST_STEP = 0.01  # a cautious length, taken while no curvature is known
ARMIJO = 1e-4  # the usual share of the predicted decrease that a step must achieve
SHRINK, BACKTRACKS = 0.35, 12  # a failed step shrinks until float32 could not show its gain
LEAST_CURVATURE = 1e-20  # a step with less would make the Hessian's estimate indefinite


def minimise(
    objective: Objective, x: Array, steps: int, tolerance: float = 0.0
) -> tuple[Array, float]:
    """Stop after `steps`, or when PATIENCE steps gain less than `tolerance` of the value."""
    value, gradient = objective(x)
    moves, changes = np.empty((2, MEMORY, len(x)))
    curvatures, taken, values = np.empty(MEMORY), 0, [value]
    while len(values) <= steps and gradient.any():
        stop_if_abandoned()
        if taken:
            direction = lbfgs_direction(gradient, moves, changes, curvatures, taken)
        else:
            direction = gradient * (FIRST_STEP / np.linalg.norm(gradient))
        slope = gradient @ direction
        for _ in range(BACKTRACKS):
            new_value, new_gradient = objective(x - direction)
            if new_value <= value - ARMIJO * slope:
                break
            direction, slope = SHRINK * direction, SHRINK * slope
        else:
            break
        change = new_gradient - gradient
        if (curvature := -direction @ change) > LEAST_CURVATURE:
            slot, taken = taken % MEMORY, taken + 1
            moves[slot], changes[slot], curvatures[slot] = -direction, change, curvature
        x, value, gradient = x - direction, new_value, new_gradient
        values.append(value)
        if len(values) > PATIENCE and values[-1 - PATIENCE] - value < tolerance * abs(value):
            break
    return x, value
