"""The misfit as a function of the flat vector that L-BFGS moves.

The vector holds the square root of each atom's weight, which keeps the weights positive. Then it
holds a step for each atom, which the atom's preconditioner turns into a change of its block.
"""

from typing import NamedTuple

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.base.jit import compiled_sums, inlined
from sketchlearn.decoding.density.misfit import MisfitTerms, mixture_misfit

SOFTENING = 1e-8  # added inside a log-determinant, which keeps it finite


class Start(NamedTuple):
    """Where the atoms start, and how they may move. Full roots must be lower triangular."""

    blocks: Array
    preconditioners: Array  # atoms × d × d and lower triangular, or their diagonals, atoms × d × 1
    rewards: Array  # for each atom's log-determinant; empty unless the covariances are full
    normalised: bool  # whether the weights must sum to 1


@inlined
def _add_products(preconditioners: Array, blocks: Array, out: Array, transposed: bool) -> None:
    """Add each preconditioner, or its transpose, times its block. Roots stay lower triangular."""
    (count, width, depth), diagonal = blocks.shape, preconditioners.shape[2] == 1
    for k in range(count):
        for i in range(width):
            for j in range(i if diagonal else 0, i + 1):
                factor = preconditioners[k, i, np.uintp(0 if diagonal else j)]
                source, target = np.uintp(i if transposed else j), np.uintp(j if transposed else i)
                for c in range(min(depth, j + 2)):
                    out[k, target, c] += factor * blocks[k, source, c]


@compiled_sums
def moved(start: Start, x: Array) -> tuple[Array, Array]:
    """The weights and the blocks that `x` stands for."""
    count = len(start.blocks)
    weights, total = np.empty(count), 0.0
    for k in range(count):
        total += x[k] ** 2
    for k in range(count):
        weights[k] = x[k] ** 2 / (total if start.normalised else 1.0)
    blocks = start.blocks.copy()
    _add_products(start.preconditioners, x[count:].reshape(blocks.shape), blocks, False)
    return weights, blocks


@compiled_sums
def objective(terms: MisfitTerms, start: Start, x: Array) -> tuple[float, Array]:
    """The misfit less the rewards, and its gradient in `x`."""
    count, width, _ = start.blocks.shape
    weights, blocks = moved(start, x)
    value, by_weights, by_blocks, _ = mixture_misfit(terms, weights, blocks)
    for k in range(len(start.rewards)):
        for i in range(width):
            pivot = blocks[k, i, 1 + i]
            value -= 0.5 * start.rewards[k] * np.log(pivot**2 + SOFTENING)
            by_blocks[k, i, 1 + i] -= start.rewards[k] * pivot / (pivot**2 + SOFTENING)

    gradient, total, mean_slope = np.zeros(len(x)), 0.0, 0.0
    for k in range(count):
        total += x[k] ** 2
        mean_slope += weights[k] * by_weights[k]
    for k in range(count):
        slope = (by_weights[k] - mean_slope) / total if start.normalised else by_weights[k]
        gradient[k] = 2 * x[k] * slope
    _add_products(start.preconditioners, by_blocks, gradient[count:].reshape(blocks.shape), True)
    return value, gradient
