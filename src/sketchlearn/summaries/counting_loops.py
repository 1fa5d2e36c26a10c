"""The loops behind histograms and pair tables. Cells lie column by column."""

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.base.jit import compiled

TILE = 2048  # rows, whose places in four tables stay in the nearest cache


@compiled
def look_up(table: Array, places: Array, out: Array) -> None:
    """`table[places]`, for which NumPy would first widen the places."""
    for i in range(len(places)):
        out[i] = table[places[i]]


def counted(cells: Array, tables: Array, entries: int, weights: Array) -> Array:
    """The weight in each entry of some tables, which lie end to end. The weights may be empty.

    `cells` is uint16, columns × rows. A row (start, j, across, k) of `tables` is a table in which
    each row counts at start + cells[j] · across + cells[k]. For one column, `across` is 0.
    """
    # Whole numbers are faster to add. Tables that only make up a four go past the end.
    weights = weights if len(weights) else np.ones(cells.shape[1], np.uint32)
    counts = np.zeros(entries + int(cells[0].max()) + 1, weights.dtype)
    tables = np.concatenate([tables, np.tile([entries, 0, 0, 0], (-len(tables) % 4, 1))])
    _add_to_tables(cells, tables, weights, np.empty((4, TILE), np.uint16), counts)
    return counts[:entries].astype(np.float64, copy=False)


def counted_singly(cells: Array, starts: Array, weights: Array) -> Array:
    """The same for each column by itself. `starts` ends with the number of entries."""
    places = np.arange(len(cells))
    return counted(cells, np.c_[starts[:-1], places, 0 * places, places], starts[-1], weights)


@compiled
def _add_to_tables(cells: Array, tables: Array, weights: Array, places: Array, out: Array) -> None:
    """Four tables at a time, since an addition to a common entry must wait for the one before."""
    for t in range(0, len(tables), 4):
        a, b = out[tables[t, 0] :], out[tables[t + 1, 0] :]
        c, d = out[tables[t + 2, 0] :], out[tables[t + 3, 0] :]
        for start in range(0, len(weights), TILE):
            count, own = min(TILE, len(weights) - start), weights[start:]
            for k in range(4):
                down, across = cells[tables[t + k, 1], start:], cells[tables[t + k, 3], start:]
                step, place = np.uint16(tables[t + k, 2]), places[k]
                for i in range(count):
                    place[i] = down[i] * step + across[i]
            for i in range(count):
                weight = own[i]
                a[places[0, i]] += weight
                b[places[1, i]] += weight
                c[places[2, i]] += weight
                d[places[3, i]] += weight


def count_breaks(columns: Array, steps: Array, orders: Array) -> Array:
    """How many rows break each of the `Rules`. A missing cell breaks none."""
    counts = np.zeros(len(steps) + len(orders))
    _count_breaks(columns, steps, orders, counts)
    return counts


@compiled
def _count_breaks(columns: Array, steps: Array, orders: Array, counts: Array) -> None:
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
