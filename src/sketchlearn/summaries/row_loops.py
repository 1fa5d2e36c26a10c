"""The cheap passes over a batch, fused so that they stay cheap. Cells lie column by column."""

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.base.jit import compiled, compiled_sums, inlined

MISSING_BITS = np.uint64(0x7FF8000000000000)


@compiled
def largest_scores(columns: Array, centre: Array, scale: Array) -> Array:
    """The largest magnitude among each row's z-scores. A missing cell does not count."""
    largest = np.zeros(columns.shape[1])
    for k in range(len(columns)):
        column, shift, factor = columns[k], centre[k], 1 / scale[k]
        for i in range(len(largest)):
            score = abs((column[i] - shift) * factor)
            largest[i] = score if score > largest[i] else largest[i]
    return largest


@compiled
def take_rows(columns: Array, rows: Array) -> Array:
    """`columns[:, rows]`, without the checks that make NumPy's three times as slow."""
    taken = np.empty((len(columns), len(rows)))
    for k in range(len(columns)):
        for i in range(len(rows)):
            taken[k, i] = columns[k, np.uintp(rows[i])]
    return taken


@compiled
def standardise(columns: Array, centre: Array, scale: Array) -> Array:
    """The z-scores, which are 0 for missing cells."""
    scores = np.empty_like(columns)
    for k in range(len(columns)):
        column, out, shift, factor = columns[k], scores[k], centre[k], 1 / scale[k]
        for i in range(len(column)):
            score = (column[i] - shift) * factor
            out[i] = score if score == score else 0.0
    return scores


@compiled_sums
def _sums(column: Array, weights: Array) -> tuple[int, float, float, int]:
    """The number of missing cells; and of the others, the weight, the sum and the fractions."""
    missing, weight, total, fractions = 0, 0.0, 0.0, 0
    for i in range(len(column)):
        value, each = column[i], weights[i] if len(weights) else 1.0
        there = value == value
        missing += not there
        weight += each if there else 0.0
        total += each * value if there else 0.0
        fractions += there & (value != np.floor(value))
    return missing, weight, total, fractions


@inlined
def _ordered(bits: np.int64) -> np.int64:
    """A float's bits as an integer in the same order. The function is its own inverse."""
    return bits ^ ((bits >> 63) & 0x7FFFFFFFFFFFFFFF)


@compiled
def _range(column: Array) -> Array:
    """The least and the greatest value. Integers are compared, since only that vectorises."""
    ends, bits = np.array([np.inf, -np.inf]).view(np.int64), column.view(np.int64)
    low, high = top, bottom = _ordered(ends[0]), _ordered(ends[1])
    for i in range(len(column)):
        key, there = _ordered(bits[i]), column[i] == column[i]
        low, high = min(low, key if there else top), max(high, key if there else bottom)
    ends[0], ends[1] = _ordered(low), _ordered(high)
    return ends.view(np.float64)


@compiled
def centred(columns: Array, weights: Array) -> tuple[Array, Array]:
    """Each cell less its column's mean, or 0 if it is missing, and six figures for each column.

    Those are the number of missing cells; and of the others, the weight, the mean, the least, the
    greatest, and how many are not whole. The weights may be empty.
    """
    deviations, figures = np.empty_like(columns), np.empty((6, len(columns)))
    for k in range(len(columns)):
        column, out = columns[k], deviations[k]
        missing, weight, total, fractions = _sums(column, weights)
        low, high = _range(column)
        # Clipping makes a constant column's mean exact, and so its variance zero.
        mean = min(max(total / weight, low), high) if weight > 0 else 0.0
        for i in range(len(column)):
            out[i] = column[i] - mean if column[i] == column[i] else 0.0
        for place, figure in enumerate((float(missing), weight, mean, low, high, float(fractions))):
            figures[place, k] = figure
    return deviations, figures


@inlined
def _mixed(state: np.uint64) -> np.uint64:
    """The SplitMix64 finaliser."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@compiled
def summed_hashes(columns: Array, starts: Array) -> np.uint64:
    """The sum of the rows' hashes, which depends neither on their order nor on their batches.

    `starts` holds each row's first state, and is used up. Every NaN counts as the same value.
    """
    bits = columns.view(np.uint64)
    for k in range(len(columns)):
        for i in range(len(starts)):
            there = columns[k, i] == columns[k, i]
            starts[i] = _mixed(starts[i] ^ (bits[k, i] if there else MISSING_BITS))
    return starts.sum()
