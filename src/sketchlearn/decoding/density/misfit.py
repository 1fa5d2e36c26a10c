"""A mixture's misfit to a sketch, and its gradient. This is the inner loop of decoding.

It is compiled as a whole, so that two decodings can run side by side without the GIL.

An atom's mean and its covariance's root lie together in one *block* of d × (1 + c) numbers: the
mean, and then the root's c columns. A Dirac has c = 0, a diagonal covariance has its standard
deviations in one column, and a full one has c = d.
"""

from typing import NamedTuple

import numpy as np
import scipy.linalg  # noqa: F401  # loads the BLAS behind `@` here, so that its threads can be limited

from sketchlearn.base.arrays import Array
from sketchlearn.base.jit import compiled_sums, inlined
from sketchlearn.base.vectors import LANES, Vector, fma, load, maximum, splat, store
from sketchlearn.features.fourier_kernel import aligned, doubled, wave

LEAST_EXPONENT = -16.0  # a wave that is damped further is lost in float32
LEAST_HEIGHT = 1e-3  # of a wave that is doubled, which keeps clear of slow subnormal numbers


class MisfitTerms(NamedTuple):
    """The constants of a misfit. What has an entry for each frequency is float32, in whole vectors.

    `target` and `emphasis` are octaves × 2 × frequencies, for the real part and minus the imaginary
    part. −½ ωᵀΣω is linear in the `entries` of Σ, and `products` holds the coefficients.
    """

    frequencies: Array  # d × frequencies
    dither: Array  # in turns
    target: Array
    emphasis: Array
    entries: Array  # the row and column of each entry of a covariance's triangle that is not zero
    products: Array  # entries × frequencies
    covariance: Array  # of the data, whose mean is zero
    moment_penalty: float


@compiled_sums
def mixture_misfit(
    terms: MisfitTerms, weights: Array, blocks: Array
) -> tuple[float, Array, Array, Array]:
    """The value, its gradients in the weights and in the blocks, and the model less the target."""
    count, width, depth = blocks.shape
    means, spreads = np.empty((count, width)), np.zeros((count, len(terms.entries)))
    for k in range(count):
        block = blocks[k]
        for column in range(width):
            means[k, column] = block[column, 0]
        for entry in range(len(terms.entries)):
            i, j = np.uintp(terms.entries[entry, 0]), np.uintp(terms.entries[entry, 1])
            total = 0.0
            for c in range(1, depth):
                total += block[i, c] * block[j, c]
            spreads[k, entry] = total

    phases = means.astype(np.float32) @ terms.frequencies
    exponents = spreads.astype(np.float32) @ terms.products
    value, by_weights, residual = _compare(terms, weights, phases, exponents)
    # `_compare` has left the gradients in `phases` and `exponents`.
    by_means = (phases @ terms.frequencies.T).astype(np.float64)
    by_spreads = (exponents @ terms.products.T).astype(np.float64)
    if terms.moment_penalty:
        value += _match_moments(terms, weights, means, spreads, by_weights, by_means, by_spreads)

    by_blocks = np.zeros(blocks.shape)
    for k in range(count):
        block, by_block = blocks[k], by_blocks[k]
        for column in range(width):
            by_block[column, 0] = by_means[k, column]
        for entry in range(len(terms.entries)):
            i, j = np.uintp(terms.entries[entry, 0]), np.uintp(terms.entries[entry, 1])
            slope = by_spreads[k, entry]
            for c in range(1, depth):
                by_block[i, c] += slope * block[j, c]
            for c in range(1, depth):
                by_block[j, c] += slope * block[i, c]
    return value, by_weights, by_blocks, residual


@inlined
def _exp(exponent: Vector) -> Vector:
    """Of a number that is at most 0: a series for exp(x/16) − 1, and then four squarings."""
    x = maximum(exponent, splat(LEAST_EXPONENT)) * splat(1 / 16)
    series = fma(fma(splat(1 / 720), x, splat(1 / 120)), x, splat(1 / 24))
    less_one = fma(fma(fma(series, x, splat(1 / 6)), x, splat(1 / 2)), x, splat(1)) * x
    for _ in range(4):
        less_one = less_one * (less_one + splat(2))
    return less_one + splat(1)


@compiled_sums
def _compare(
    terms: MisfitTerms, weights: Array, phases: Array, exponents: Array
) -> tuple[float, Array, Array]:
    """Compare Σ weight · exp(exponent − i·phase), and its octaves, with the target.

    Returns ½ Σ emphasis · residual², its gradient in the weights, and the residual. `phases` and
    `exponents` are atoms × frequencies, and each is overwritten with the gradient in it.
    """
    count, size = phases.shape
    octaves, residual = len(terms.target), np.empty_like(terms.target)
    waves, weighted = aligned(count * octaves * 2 * LANES), aligned(octaves * 2 * LANES)
    slopes, single = aligned(count * LANES), weights.astype(np.float32)
    for place in range(0, count * size, LANES):
        store(exponents, place, _exp(load(exponents, place)))
    for first in range(0, size, LANES):
        dither = load(terms.dither, first)
        for k in range(count):
            cos, sin = wave(fma(load(phases, k * size + first), splat(0.5 / np.pi), dither))
            height = load(exponents, k * size + first)
            for octave in range(octaves):
                place = (octave * count + k) * 2 * LANES
                store(waves, place, splat(0.5) * cos * height)
                store(waves, place + LANES, sin * height)
                cos, sin = doubled(cos, sin)
                height = maximum(height, splat(LEAST_HEIGHT))
                height = height * height
                height = height * height
        for octave in range(octaves):
            real = imag = splat(0)
            for k in range(count):
                place = (octave * count + k) * 2 * LANES
                real = fma(splat(single[k]), load(waves, place), real)
                imag = fma(splat(single[k]), load(waves, place + LANES), imag)
            for row, model in ((2 * octave, real), (2 * octave + 1, imag)):
                miss = model - load(terms.target, row * size + first)
                store(residual, row * size + first, miss)
                store(weighted, row * LANES, miss * load(terms.emphasis, row * size + first))
        for k in range(count):
            by_weight = by_phase = by_exponent = splat(0)
            factor = splat(1)
            for octave in range(octaves):
                place, row = (octave * count + k) * 2 * LANES, 2 * octave * LANES
                cos, sin = load(waves, place), load(waves, place + LANES)
                real, imag = load(weighted, row), load(weighted, row + LANES)
                along = fma(cos, real, sin * imag)
                by_weight = by_weight + along
                by_phase = fma(factor, cos * imag - sin * real, by_phase)
                by_exponent = fma(factor * factor, along, by_exponent)
                factor = factor + factor
            store(slopes, k * LANES, load(slopes, k * LANES) + by_weight)
            store(phases, k * size + first, by_phase * splat(single[k]))
            store(exponents, k * size + first, by_exponent * splat(single[k]))
    value, by_weights = 0.0, np.zeros(count)
    misses, emphasis = residual.ravel(), terms.emphasis.ravel()
    for place in range(len(misses)):
        value += 0.5 * np.float64(misses[place] * misses[place] * emphasis[place])
    for place in range(count * LANES):
        by_weights[place // LANES] += slopes[place]
    return value, by_weights, residual


@compiled_sums
def _match_moments(
    terms: MisfitTerms,
    weights: Array,
    means: Array,
    spreads: Array,
    by_weights: Array,
    by_means: Array,
    by_spreads: Array,
) -> float:
    """The penalty ½ (‖mean‖² + ¼ ‖excess second moment‖²). Its gradients are added to the three."""
    (count, width), penalty = means.shape, terms.moment_penalty
    mean, spread = np.zeros(width), np.zeros(len(terms.entries))
    excess = np.zeros((width, width))
    for k in range(count):
        for entry in range(len(spread)):
            spread[entry] += weights[k] * spreads[k, entry]
        for i in range(width):
            mean[i] += weights[k] * means[k, i]
            for j in range(width):
                excess[i, j] += weights[k] * means[k, i] * means[k, j]
    by_entry = np.empty(len(spread))
    for entry in range(len(spread)):
        i, j = terms.entries[entry, 0], terms.entries[entry, 1]
        excess[j, i] = excess[i, j] = excess[i, j] + spread[entry]
        by_entry[entry] = (excess[i, j] - terms.covariance[i, j]) * (0.25 if i == j else 0.5)
    value = 0.0
    for i in range(width):
        value += 0.5 * mean[i] ** 2
        for j in range(width):
            excess[i, j] -= terms.covariance[i, j]
            value += 0.125 * excess[i, j] ** 2
    for k in range(count):
        by_weight = 0.0
        for i in range(width):
            turned = 0.0
            for j in range(width):
                turned += excess[i, j] * means[k, j]
            by_means[k, i] += penalty * weights[k] * (mean[i] + 0.5 * turned)
            by_weight += means[k, i] * (mean[i] + 0.25 * turned)
        for entry in range(len(spread)):
            by_spreads[k, entry] += penalty * weights[k] * by_entry[entry]
            by_weight += spreads[k, entry] * by_entry[entry]
        by_weights[k] += penalty * by_weight
    return penalty * value
