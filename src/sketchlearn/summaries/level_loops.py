"""The loops behind `Subtotals`. Cells lie column by column, and the weights may be empty."""

from collections.abc import Sequence

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.base.jit import compiled
from sketchlearn.base.vectors import LANES, load, store
from sketchlearn.tables.batch import Coded

TILE = 256  # rows that are turned row by row at once, so that each is added as a vector


def sums_by_level(
    columns: Array, gappy: Array, categories: Sequence[Coded], weights: Array
) -> list[Array]:
    """For each category, its missing cells and its levels × 2 × numbers, as `LevelSums` has them.

    `gappy` lists the columns that have missing cells.
    """
    if not categories:
        return []
    width, starts = len(columns), np.cumsum([0, *(len(own.levels) + 1 for own in categories)])
    pitch = -(-(width + len(gappy)) // LANES) * LANES
    found, slots = np.zeros((starts[-1], pitch)), np.array([own.slots for own in categories])
    weights = weights if len(weights) else np.ones(columns.shape[1])
    _add_by_level(columns, gappy, weights, slots, starts, np.zeros((TILE, pitch)), found)
    sums = np.zeros((starts[-1], 2, width))
    sums[:, 0], sums[:, 1, gappy] = found[:, :width], found[:, width : width + len(gappy)]
    return np.split(sums, starts[1:-1])


@compiled
def _add_by_level(
    columns: Array,
    gappy: Array,
    weights: Array,
    slots: Array,
    starts: Array,
    tile: Array,
    out: Array,
) -> None:
    width, pitch = len(columns), tile.shape[1]
    for start in range(0, len(weights), TILE):
        count, each = min(TILE, len(weights) - start), weights[start:]
        for k in range(width):
            cells = columns[k, start:]
            for i in range(count):
                tile[i, k] = each[i] * cells[i] if cells[i] == cells[i] else 0.0
        for k in range(len(gappy)):
            cells = columns[gappy[k], start:]
            for i in range(count):
                tile[i, width + k] = 0.0 if cells[i] == cells[i] else each[i]
        for c in range(len(slots)):
            own = slots[c, start:]
            for first in range(0, pitch, LANES):
                offset = starts[c] * pitch + first
                for i in range(count):
                    place = offset + own[i] * pitch
                    store(out, place, load(out, place) + load(tile, i * pitch + first))


def gap_squares(columns: Array, gappy: Array, centre: Array, weights: Array) -> Array:
    """See `Subtotals`. Only the rows that have a missing cell are looked at."""
    squares = np.zeros((len(columns),) * 2)
    if len(gappy):
        missing = np.isnan(columns[gappy])
        rows = np.flatnonzero(missing.any(axis=0))
        own = columns.take(rows, axis=1)
        own -= centre[:, None]
        own = np.fmax(np.square(own, out=own), 0, out=own)
        marks = missing.take(rows, axis=1) * (weights[rows] if len(weights) else 1.0)
        squares[:, gappy] = np.dot(own, marks.T)
    return squares
