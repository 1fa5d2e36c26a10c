"""A mixture's misfit to a sketch, and its gradient. This is the inner loop of decoding.

`refinement.objective` runs these steps in one call, so that two decodings can run side by side.

An atom's mean and its covariance's root lie together in one *block* of d × (1 + c) numbers: the
mean, and then the root's c columns. A Dirac has c = 0, a diagonal covariance has its standard
deviations in one column, and a full one has c = d.
"""

from typing import NamedTuple

import numpy as np
import scipy.linalg  # noqa: F401  # loads the BLAS behind `@` here, so that its threads can be limited

from sketchlearn.base.arrays import Array
from sketchlearn.base.jit import inlined, inlined_sums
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


class Workspace(NamedTuple):
    """What one evaluation fills in. A name that starts with `by_` is the gradient in the rest."""

    weights: Array
    blocks: Array
    by_weights: Array
    by_blocks: Array
    residual: Array  # the model less the target, in the target's shape
    means: Array  # atoms × d
    spreads: Array  # atoms × entries
    by_means: Array
    by_spreads: Array
    phases: Array  # atoms × frequencies
    exponents: Array
    scratch: Array
    excess: Array  # the mixture's second moments less the data's, and below those its mean


def workspace(terms: MisfitTerms, blocks: Array) -> Workspace:
    (count, width, _), size, entries = blocks.shape, len(terms.dither), len(terms.entries)

    def singles(length: int) -> Array:
        return np.empty((count, length), np.float32)

    return Workspace(
        weights=np.empty(count),
        blocks=np.empty(blocks.shape),
        by_weights=np.empty(count),
        by_blocks=np.empty(blocks.shape),
        residual=np.empty_like(terms.target),
        means=singles(width),
        spreads=singles(entries),
        by_means=singles(width),
        by_spreads=singles(entries),
        phases=singles(size),
        exponents=singles(size),
        scratch=aligned((count + 1) * (2 * len(terms.target) + 1) * LANES),
        excess=np.empty((width + 1, width)),
    )


@inlined_sums
def fill_moments(blocks: Array, entries: Array, means: Array, spreads: Array) -> None:
    """Each atom's mean, and the `entries` of its covariance."""
    for k in range(len(blocks)):
        for column in range(blocks.shape[1]):
            means[k, column] = blocks[k, column, 0]
        for entry in range(len(entries)):
            i, j, total = np.uintp(entries[entry, 0]), np.uintp(entries[entry, 1]), 0.0
            for c in range(1, blocks.shape[2]):
                total += blocks[k, i, c] * blocks[k, j, c]
            spreads[k, entry] = total


@inlined_sums
def fill_by_blocks(
    blocks: Array, entries: Array, by_means: Array, by_spreads: Array, out: Array
) -> None:
    """Carry the gradient back through `fill_moments`. `out` starts at zero."""
    for k in range(len(blocks)):
        for column in range(blocks.shape[1]):
            out[k, column, 0] = by_means[k, column]
        for entry in range(len(entries)):
            for side in range(2):
                i, j = np.uintp(entries[entry, side]), np.uintp(entries[entry, 1 - side])
                for c in range(1, blocks.shape[2]):
                    out[k, i, c] += by_spreads[k, entry] * blocks[k, j, c]


@inlined
def _exp(exponent: Vector) -> Vector:
    """Of a number that is at most 0: a series for exp(x/16) − 1, and then four squarings."""
    x = maximum(exponent, splat(LEAST_EXPONENT)) * splat(1 / 16)
    series = fma(fma(splat(1 / 720), x, splat(1 / 120)), x, splat(1 / 24))
    less_one = fma(fma(fma(series, x, splat(1 / 6)), x, splat(1 / 2)), x, splat(1)) * x
    for _ in range(4):
        less_one = less_one * (less_one + splat(2))
    return less_one + splat(1)


@inlined
def compare(terms: MisfitTerms, work: Workspace) -> float:
    """Compare Σ weight · exp(exponent − i·phase), and its octaves, with the target.

    Returns ½ Σ emphasis · residual², and fills in the residual and the gradient in the weights. The
    phases and the exponents are each overwritten with the gradient in them.
    """
    weights, phases, exponents = work.weights, work.phases, work.exponents
    (count, size), octaves = phases.shape, len(terms.target)
    # The scratch holds each atom's slope, the weighted residual, a sum of squares, and the waves.
    slopes, weighted = work.scratch, work.scratch[count * LANES :]
    squares, waves = weighted[2 * octaves * LANES :], weighted[(2 * octaves + 1) * LANES :]
    value = 0.0
    for k in range(count):
        store(slopes, k * LANES, splat(0))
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
        square = splat(0)
        for octave in range(octaves):
            real = imag = splat(0)
            for k in range(count):
                place = (octave * count + k) * 2 * LANES
                real = fma(splat(weights[k]), load(waves, place), real)
                imag = fma(splat(weights[k]), load(waves, place + LANES), imag)
            for row, model in ((2 * octave, real), (2 * octave + 1, imag)):
                miss = model - load(terms.target, row * size + first)
                stressed = miss * load(terms.emphasis, row * size + first)
                store(work.residual, row * size + first, miss)
                store(weighted, row * LANES, stressed)
                square = fma(miss, stressed, square)
        store(squares, 0, square)
        for lane in range(LANES):
            value += 0.5 * squares[lane]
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
            store(phases, k * size + first, by_phase * splat(weights[k]))
            store(exponents, k * size + first, by_exponent * splat(weights[k]))
    for k in range(count):
        total = 0.0
        for lane in range(LANES):
            total += slopes[k * LANES + lane]
        work.by_weights[k] = total
    return value


@inlined
def penalise_moments(terms: MisfitTerms, work: Workspace) -> float:
    """The penalty ½ (‖mean‖² + ¼ ‖excess second moment‖²). It adds to the gradients too."""
    weights, means, spreads, excess = work.weights, work.means, work.spreads, work.excess
    (count, width), penalty, value = means.shape, terms.moment_penalty, 0.0
    for i in range(width + 1):
        for j in range(width):
            total = -terms.covariance[i, j] if i < width else 0.0
            for k in range(count):
                total += weights[k] * means[k, j] * (means[k, i] if i < width else 1.0)
            excess[i, j] = total
    for entry in range(len(terms.entries)):
        i, j = terms.entries[entry, 0], terms.entries[entry, 1]
        total = excess[i, j]
        for k in range(count):
            total += weights[k] * spreads[k, entry]
        excess[i, j] = excess[j, i] = total
        slope = penalty * total * (0.25 if i == j else 0.5)
        for k in range(count):
            work.by_spreads[k, entry] += slope * weights[k]
            work.by_weights[k] += slope * spreads[k, entry]
    for i in range(width):
        mean = excess[width, i]
        value += 0.5 * mean**2
        for j in range(width):
            value += 0.125 * excess[i, j] ** 2
        for k in range(count):
            turned = 0.0
            for j in range(width):
                turned += excess[i, j] * means[k, j]
            work.by_means[k, i] += penalty * weights[k] * (mean + 0.5 * turned)
            work.by_weights[k] += penalty * means[k, i] * (mean + 0.25 * turned)
    return penalty * value
