"""The loops behind histograms and pair tables. Cells lie column by column."""

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.base.jit import compiled


@compiled
def look_up(table: Array, places: Array, out: Array) -> None:
    """`table[places]`, for which NumPy would first widen the places."""
    for i in range(len(places)):
        out[i] = table[places[i]]


@compiled
def count_buckets(buckets: Array, starts: Array, weights: Array) -> Array:
    """The weight in each bucket, with the columns end to end. The weights may be empty."""
    counts = np.zeros(starts[-1])
    for k in range(len(buckets)):
        column, own = buckets[k], counts[starts[k] :]
        for i in range(len(column)):
            own[column[i]] += weights[i] if len(weights) else 1.0
    return counts


@compiled
def count_pairs(bins: Array, sizes: Array, weights: Array, counts: Array) -> None:
    """Add the rows to the table of each pair of columns. The tables lie end to end in `counts`.

    The weights may be empty, and `counts` can then be of integers, which are faster to add.
    """
    start, cells = 0, np.empty(bins.shape[1], np.uint16)
    for j in range(len(bins)):
        for k in range(j + 1, len(bins)):
            first, second, table, across = bins[j], bins[k], counts[start:], np.uint16(sizes[k])
            for i in range(len(cells)):
                cells[i] = first[i] * across + second[i]
            if len(weights):
                for i in range(len(cells)):
                    table[cells[i]] += weights[i]
            else:
                for i in range(len(cells)):
                    table[cells[i]] += 1
            start += sizes[j] * sizes[k]


@compiled
def count_breaks(columns: Array, steps: Array, orders: Array) -> Array:
    """How many rows break each of the `Rules`. A missing cell breaks none."""
    counts = np.zeros(len(steps) + len(orders))
    for rule in range(len(steps)):
        column, step, power = columns[steps[rule, 0]], float(steps[rule, 1]), 10.0 ** steps[rule, 2]
        factor, broken = power / step, 0
        for i in range(len(column)):
            value = column[i]
            rounded = np.rint(value * factor) * step / power
            # A decimal that was stored as float32 still counts as that decimal.
            broken += (rounded != value) & (np.float32(rounded) != value) & (value == value)
        counts[rule] = broken
    for rule in range(len(orders)):
        lower, upper, broken = columns[orders[rule, 0]], columns[orders[rule, 1]], 0
        for i in range(len(lower)):
            broken += lower[i] > upper[i]
        counts[len(steps) + rule] = broken
    return counts
