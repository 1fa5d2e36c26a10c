"""The loops that draw bins, and a value within each from a Gaussian prior."""

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.base.jit import compiled, compiled_sums


@compiled
def choose(odds: Array, uniforms: Array) -> Array:
    """For each row of odds, one place in proportion to them."""
    chosen = np.zeros(len(odds), np.int64)
    for i in range(len(odds)):
        mark, running = uniforms[i] * odds[i].sum(), 0.0
        for place in range(odds.shape[1] - 1):
            running += odds[i, place]
            chosen[i] += running <= mark
    return chosen


@compiled_sums
def draw_posteriors(
    seen: Array, sharpness: Array, means: Array, precisions: Array, chosen: Array, normals: Array
) -> Array:
    """Row i has the prior `chosen[i]`, and was `seen` with the inverse variances `sharpness`.

    The posterior precision is factored as LLᵀ for each row. A draw is then L⁻ᵀ(L⁻¹b + normals),
    where b is the sharpness times the offset of what was seen from the prior's mean.
    """
    count, width = seen.shape
    drawn, root = np.empty((count, width)), np.empty((width, width))
    solved, inverse = np.empty(width), np.empty(width)
    for i in range(count):
        mean, precision = means[chosen[i]], precisions[chosen[i]]
        for j in range(width):
            diagonal = precision[j, j] + sharpness[i, j]
            right = sharpness[i, j] * (seen[i, j] - mean[j])
            for k in range(j):
                entry = precision[j, k]
                for m in range(k):
                    entry -= root[j, m] * root[k, m]
                root[j, k] = entry = entry * inverse[k]
                diagonal, right = diagonal - entry * entry, right - entry * solved[k]
            inverse[j] = 1 / np.sqrt(max(diagonal, 1e-12))
            solved[j] = right * inverse[j]
        for j in range(width):
            solved[j] += normals[i, j]
        for j in range(width - 1, -1, -1):
            step = solved[j] * inverse[j]
            drawn[i, j] = mean[j] + step
            for k in range(j):
                solved[k] -= root[j, k] * step
    return drawn


@compiled
def deal(counts: Array, bins: Array, uniforms: Array, out: Array) -> None:
    """For each row of `counts`, write so many of each bin, in a random order."""
    end = 0
    for own in counts:
        start = end
        for place in range(len(own)):
            for _ in range(own[place]):
                other = start + int(uniforms[end] * (end - start + 1))
                out[end] = out[other]
                out[other] = bins[place]
                end += 1
