"""The search direction of L-BFGS."""

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.base.jit import compiled_sums


def lbfgs_direction(
    gradient: Array, steps: Array, changes: Array, curvatures: Array, taken: int
) -> Array:
    """The two-loop recursion, over ring buffers of steps and of the gradient's changes."""
    direction = gradient.copy()
    _two_loops(direction, steps, changes, curvatures, taken, np.empty(len(steps)))
    return direction


@compiled_sums
def _two_loops(
    direction: Array, steps: Array, changes: Array, curvatures: Array, taken: int, alphas: Array
) -> None:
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
