"""What the compiled kernels compute, in float64 NumPy."""

import numpy as np

from sketchlearn.base.arrays import Array


def with_octaves(frequencies: Array, octaves: int) -> Array:
    """All the frequencies, then all of them doubled, and so on."""
    return np.concatenate([frequencies * 2**octave for octave in range(octaves)])


def fourier_sums(
    rows: Array, frequencies: Array, weights: Array | None = None, octaves: int = 1
) -> Array:
    """Σ weight · exp(−i ω·row) for each frequency ω and its octaves."""
    frequencies = with_octaves(np.asarray(frequencies, np.float64), octaves)
    weights = np.ones(len(rows)) if weights is None else weights
    total = np.zeros(len(frequencies), complex)
    for start in range(0, len(rows), 256):
        tile = slice(start, start + 256)
        total += weights[tile] @ np.exp(-1j * (rows[tile] @ frequencies.T))
    return total
