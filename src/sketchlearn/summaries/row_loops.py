"""The cheap passes over a batch, fused so that they stay cheap. Cells lie column by column."""

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.base.jit import compiled, compiled_sums, inlined

MISSING_BITS = np.uint64(0x7FF8000000000000)
INFINITY_BITS = 0x7FF0000000000000


def standardised(columns: Array, centre: Array, scale: Array) -> tuple[Array, Array]:
    """The z-scores, which are 0 for missing cells, and the largest magnitude in each row."""
    scores, largest = np.empty_like(columns), np.zeros(columns.shape[1])
    _standardise(columns, centre, scale, scores, largest)
    return scores, largest


@compiled
def _standardise(columns: Array, centre: Array, scale: Array, out: Array, largest: Array) -> None:
    for k in range(len(columns)):
        column, scores, shift, factor = columns[k], out[k], centre[k], 1 / scale[k]
        for i in range(len(column)):
            score = (column[i] - shift) * factor
            scores[i] = score if score == score else 0.0
            largest[i] = abs(score) if abs(score) > largest[i] else largest[i]


def take_rows(columns: Array, rows: Array) -> Array:
    """`columns[:, rows]`, without the checks that make NumPy's three times as slow."""
    taken = np.empty((len(columns), len(rows)))
    _take_rows(columns, rows, taken)
    return taken


@compiled
def _take_rows(columns: Array, rows: Array, out: Array) -> None:
    for k in range(len(columns)):
        for i in range(len(rows)):
            out[k, i] = columns[k, np.uintp(rows[i])]


def centred(columns: Array, weights: Array) -> tuple[Array, Array]:
    """Each cell less its column's mean, or 0 if it is missing, and six figures for each column.

    Those are the number of missing cells; and of the others, the weight, the mean, the least, the
    greatest, and how many are not whole. The weights may be empty.
    """
    deviations, figures = np.empty_like(columns), np.empty((6, len(columns)))
    _centre(columns, weights, deviations, figures)
    return deviations, figures


@inlined
def _ordered(bits: int) -> int:
    """A float's bits as an integer in the same order. The function is its own inverse."""
    return bits ^ ((bits >> 63) & 0x7FFFFFFFFFFFFFFF)


@compiled_sums
def _centre(columns: Array, weights: Array, deviations: Array, figures: Array) -> None:
    top, bottom = INFINITY_BITS, -INFINITY_BITS - 1
    for k in range(len(columns)):
        column, out = columns[k], deviations[k]
        missing, weight, total, fractions, least, most = 0, 0.0, 0.0, 0, top, bottom
        for i in range(len(column)):
            value, each = column[i], weights[i] if len(weights) else 1.0
            there = value == value
            missing += not there
            weight += each if there else 0.0
            total += each * value if there else 0.0
            fractions += there & (value != np.floor(value))
            key = _ordered(np.float64(value).view(np.int64))  # only integers' ranges vectorise
            least, most = min(least, key if there else top), max(most, key if there else bottom)
        low = np.int64(_ordered(least)).view(np.float64)
        high = np.int64(_ordered(most)).view(np.float64)
        # Clipping makes a constant column's mean exact, and so its variance zero.
        mean = min(max(total / weight, low), high) if weight > 0 else 0.0
        for i in range(len(column)):
            out[i] = column[i] - mean if column[i] == column[i] else 0.0
        figures[0, k], figures[1, k], figures[2, k] = missing, weight, mean
        figures[3, k], figures[4, k], figures[5, k] = low, high, fractions


@inlined
def _hashed(state: np.uint64, value: float) -> np.uint64:
    """With a value mixed in by the SplitMix64 finaliser. Every NaN counts as the same."""
    state ^= np.float64(value).view(np.uint64) if value == value else MISSING_BITS
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@compiled
def hash_values(columns: Array, states: Array) -> None:
    """Mix each row's cells into its state."""
    for k in range(len(columns)):
        for i in range(len(states)):
            states[i] = _hashed(states[i], columns[k, i])
