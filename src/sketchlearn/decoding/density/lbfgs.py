"""L-BFGS with backtracking.

SciPy's spends longer on its own bookkeeping than a decoder's objective takes to evaluate, and its
line search gives up on an objective that is computed in float32.
"""

from collections.abc import Callable

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.base.jit import compiled_sums
from sketchlearn.base.threads import stop_if_abandoned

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
            direction = gradient.copy()
            _two_loops(direction, moves, changes, curvatures, taken, np.empty(MEMORY))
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


@compiled_sums
def _two_loops(
    direction: Array, steps: Array, changes: Array, curvatures: Array, taken: int, alphas: Array
) -> None:
    """Turn a gradient into the search direction, from ring buffers of steps and their changes."""
    memory, size = steps.shape
    for age in range(min(taken, memory)):
        k = (taken - 1 - age) % memory
        alpha = 0.0
        for i in range(size):
            alpha += steps[k, i] * direction[i]
        alphas[k] = alpha = alpha / curvatures[k]
        for i in range(size):
            direction[i] -= alpha * changes[k, i]
    newest, norm = (taken - 1) % memory, 0.0
    for i in range(size):
        norm += changes[newest, i] * changes[newest, i]
    for i in range(size):
        direction[i] *= curvatures[newest] / norm
    for age in range(min(taken, memory) - 1, -1, -1):
        k = (taken - 1 - age) % memory
        beta = 0.0
        for i in range(size):
            beta += changes[k, i] * direction[i]
        alpha = alphas[k] - beta / curvatures[k]
        for i in range(size):
            direction[i] += alpha * steps[k, i]
