"""Shrinkage of the DCT of an image's 8 × 8 blocks, at every shift.

Images are contiguous float32, scaled so that the noise has deviation 1. A vector's lanes hold
neighbouring blocks, so a row is a whole number of vectors long, and no block starts in its last
SPARE columns. The kernel returns the noise that it finds, not the clean image, because single
precision then loses nothing of an image that has little noise.
"""

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.base.jit import compiled, inlined
from sketchlearn.base.vectors import LANES, load, maximum, splat, store

BLOCK = 8
AREA = BLOCK * BLOCK
SPARE = 16  # the widest vector, so that results do not depend on the CPU
GARROTE, FIRM, WIENER = range(3)  # rules of shrinkage

_COSINES = np.cos(np.outer(np.arange(BLOCK), np.arange(BLOCK) + 0.5) * np.pi / BLOCK) / 2
_COSINES[0] *= 0.5**0.5
_COSINES = _COSINES.astype(np.float32)
# A block's estimate is worse at its edges, which therefore count for less in the average.
_WINDOW = np.kaiser(BLOCK, 2.0).astype(np.float32)


@inlined
def _dct(source: Array, start: int, stride: int, target: Array, to: int, step: int) -> None:
    """Transform eight vectors. Even cosines are symmetric and odd ones antisymmetric."""
    a, h = load(source, start), load(source, start + 7 * stride)
    b, g = load(source, start + stride), load(source, start + 6 * stride)
    c, f = load(source, start + 2 * stride), load(source, start + 5 * stride)
    d, e = load(source, start + 3 * stride), load(source, start + 4 * stride)
    for k in range(0, BLOCK, 2):
        even = (a + h) * splat(_COSINES[k, 0]) + (b + g) * splat(_COSINES[k, 1])
        even = even + (c + f) * splat(_COSINES[k, 2]) + (d + e) * splat(_COSINES[k, 3])
        odd = (a - h) * splat(_COSINES[k + 1, 0]) + (b - g) * splat(_COSINES[k + 1, 1])
        odd = odd + (c - f) * splat(_COSINES[k + 1, 2]) + (d - e) * splat(_COSINES[k + 1, 3])
        store(target, to + k * step, even)
        store(target, to + (k + 1) * step, odd)


@inlined
def _inverse_dct(source: Array, start: int, stride: int, target: Array, to: int, step: int) -> None:
    a, b = load(source, start), load(source, start + stride)
    c, d = load(source, start + 2 * stride), load(source, start + 3 * stride)
    e, f = load(source, start + 4 * stride), load(source, start + 5 * stride)
    g, h = load(source, start + 6 * stride), load(source, start + 7 * stride)
    for i in range(BLOCK // 2):
        even = a * splat(_COSINES[0, i]) + c * splat(_COSINES[2, i])
        even = even + e * splat(_COSINES[4, i]) + g * splat(_COSINES[6, i])
        odd = b * splat(_COSINES[1, i]) + d * splat(_COSINES[3, i])
        odd = odd + f * splat(_COSINES[5, i]) + h * splat(_COSINES[7, i])
        store(target, to + i * step, even + odd)
        store(target, to + (BLOCK - 1 - i) * step, even - odd)


@compiled
def _analyse(image: Array, top: int, columns: Array, spectra: Array) -> None:
    """Fill spectra[k, x] with coefficient k of the block at (top, x). `columns` is scratch."""
    width, pitch = image.shape[1], spectra.shape[1]
    for x in range(0, width, LANES):
        _dct(image, top * width + x, width, columns, x, pitch)
    for u in range(BLOCK):
        for x in range(0, width - SPARE, LANES):
            _dct(columns, u * pitch + x, 1, spectra, u * BLOCK * pitch + x, pitch)


@compiled
def _synthesise(spectra: Array, weights: Array, top: int, sums: Array, totals: Array) -> None:
    """Add a row of weighted blocks to `sums`, and their weights to `totals`."""
    width, pitch = sums.shape[1], spectra.shape[1]
    # Column j of each block goes to row j of `shifted`, at its place in the image.
    shifted, columns = np.zeros((BLOCK, pitch), np.float32), np.empty((BLOCK, pitch), np.float32)
    for u in range(BLOCK):
        for x in range(0, width - SPARE, LANES):
            _inverse_dct(spectra, u * BLOCK * pitch + x, pitch, shifted, x, pitch + 1)
        _overlap(shifted, width, columns, u * pitch)
    for j in range(BLOCK):
        for x in range(0, width - SPARE, LANES):
            store(shifted, j * (pitch + 1) + x, load(weights, x))
    _overlap(shifted, width, shifted, 0)
    for x in range(0, width, LANES):
        _inverse_dct(columns, x, pitch, columns, x, pitch)
        for i in range(BLOCK):
            at, taper = (top + i) * width + x, splat(_WINDOW[i])
            store(sums, at, load(sums, at) + taper * load(columns, i * pitch + x))
            store(totals, at, load(totals, at) + taper * load(shifted, x))


@inlined
def _overlap(shifted: Array, width: int, target: Array, to: int) -> None:
    for x in range(0, width, LANES):
        total = splat(np.float32(0))
        for j in range(BLOCK):
            total = total + splat(_WINDOW[j]) * load(shifted, j * shifted.shape[1] + x)
        store(target, to + x, total)


@compiled
def sliding_noise(image: Array, pilot: Array, rule: int, level: float) -> Array:
    """The noise in an image, averaged over all the blocks that hold each pixel.

    With p the power of a coefficient over level², the share of it that is taken for noise is 1/p
    for the GARROTE and 1/p² for the FIRM rule, up to the whole. For WIENER it is 1/(1 + p), and the
    power is that in the `pilot`, which the other rules do not read.
    Blocks that keep few coefficients count for more in the average, as they hold less noise.
    """
    (height, width), wiener = image.shape, rule == WIENER
    pitch, one, scale = width + SPARE, splat(np.float32(1)), splat(np.float32(level**-2))
    columns, weights = np.empty((BLOCK, pitch), np.float32), np.empty(pitch, np.float32)
    spectra = np.empty((AREA, pitch), np.float32)
    guide = np.empty_like(spectra) if wiener else spectra
    sums, totals = np.zeros_like(image), np.zeros_like(image)
    for top in range(height - BLOCK + 1):
        _analyse(image, top, columns, spectra)
        if wiener:
            _analyse(pilot, top, columns, guide)
        for x in range(0, width - SPARE, LANES):
            kept = one  # the block's mean is never shrunk
            store(spectra, x, one - one)
            for k in range(1, AREA):
                at = k * pitch + x
                power = load(guide, at) * load(guide, at) * scale
                loss = one / (one + power if wiener else maximum(power, one))
                loss = loss * loss if rule == FIRM else loss
                kept = kept + (one - loss) * (one - loss)
                store(spectra, at, loss * load(spectra, at))
            weight = one / (kept if rule == GARROTE else kept * kept)
            store(weights, x, weight)
            for k in range(1, AREA):
                store(spectra, k * pitch + x, weight * load(spectra, k * pitch + x))
        _synthesise(spectra, weights, top, sums, totals)
    return sums / totals
