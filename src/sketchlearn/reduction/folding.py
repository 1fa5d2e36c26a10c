"""The loop of the Hadamard projection."""

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.base.fast_walsh import transform
from sketchlearn.base.jit import compiled
from sketchlearn.base.vectors import LANES


@compiled
def fold_rows(rows: Array, signs: Array, buckets: Array, gains: Array, out: Array) -> None:
    """Flip signs, pad, transform, and add each entry times its gain to its bucket of `out`."""
    # Padding past the length of `gains` only repeats the transform, so short rows can use it too.
    width, size = rows.shape[1], max(len(gains), LANES)
    padded_signs, values = np.zeros(size, out.dtype), np.empty(size, out.dtype)
    padded_signs[:width] = signs
    for n in range(len(rows)):
        row, sums = rows[n], out[n]
        for i in range(width):
            values[i] = row[i]
        values[width:] = 0
        transform(values, padded_signs, values)
        for i in range(len(gains)):
            sums[buckets[i]] += gains[i] * values[i]
