"""The misfit as a function of the flat vector that L-BFGS moves.

The vector holds the square root of each atom's weight, which keeps the weights positive. Then it
holds a step for each atom, which the atom's preconditioner turns into a change of its block.
"""

import math
from typing import NamedTuple

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.base.jit import compiled, inlined
from sketchlearn.decoding.density.misfit import (
    MisfitTerms,
    Workspace,
    compare,
    fill_by_blocks,
    fill_moments,
    penalise_moments,
)

SOFTENING = 1e-8  # added inside a log-determinant, which keeps it finite


class Start(NamedTuple):
    """Where the atoms start, and how they may move. Full roots must be lower triangular."""

    blocks: Array
    preconditioners: Array  # atoms × d × d and lower triangular, or their diagonals, atoms × d × 1
    rewards: Array  # for each atom's log-determinant; empty unless the covariances are full
    normalised: bool  # whether the weights must sum to 1

    def at(self, weights: Array) -> Array:
        """The vector that stands for these weights and the start's own blocks."""
        return np.r_[np.sqrt(weights), np.zeros(self.blocks.size)]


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


@compiled
def objective(
    terms: MisfitTerms, start: Start, work: Workspace, x: Array, gradient: Array
) -> float:
    """The misfit less the rewards. It fills in the workspace, and the gradient in `x`.

    The workspace's blocks must start as the start's, and `by_blocks` and the gradient at zero.
    """
    weights, blocks, by_blocks = work.weights, work.blocks, work.by_blocks
    (count, width, _), total = blocks.shape, 0.0
    for k in range(count):
        total += x[k] * x[k]
    total = total if start.normalised else 1.0
    for k in range(count):
        weights[k] = x[k] * x[k] / total
    _add_products(start.preconditioners, x[count:].reshape(blocks.shape), blocks, np.bool_(False))

    fill_moments(blocks, terms.entries, work.means, work.spreads)
    np.dot(work.means, terms.frequencies, work.phases)
    np.dot(work.spreads, terms.products, work.exponents)
    value = compare(terms, work)
    np.dot(work.phases, terms.frequencies.T, work.by_means)
    np.dot(work.exponents, terms.products.T, work.by_spreads)
    if terms.moment_penalty:
        value += penalise_moments(terms, work)
    fill_by_blocks(blocks, terms.entries, work.by_means, work.by_spreads, by_blocks)

    for k in range(len(start.rewards)):
        for i in range(width):
            pivot = blocks[k, i, 1 + i]
            value -= 0.5 * start.rewards[k] * math.log(pivot * pivot + SOFTENING)
            by_blocks[k, i, 1 + i] -= start.rewards[k] * pivot / (pivot * pivot + SOFTENING)
    mean_slope = 0.0
    for k in range(count if start.normalised else 0):
        mean_slope += weights[k] * work.by_weights[k]
    for k in range(count):
        gradient[k] = 2 * x[k] * (work.by_weights[k] - mean_slope) / total
    _add_products(
        start.preconditioners, by_blocks, gradient[count:].reshape(blocks.shape), np.bool_(True)
    )
    return value


def evaluated(terms: MisfitTerms, start: Start, work: Workspace, x: Array) -> tuple[float, Array]:
    """The objective and its gradient."""
    gradient = np.zeros(len(x))
    work.blocks[:], work.by_blocks[:] = start.blocks, 0
    return objective(terms, start, work, x, gradient), gradient
