"""The loops of weighted k-means. Points lie column by column.

Distances are sums of squared differences. The usual ‖x‖² − 2x·c + ‖c‖² would lose every ordinary
cluster to rounding beside one sentinel of 1e30.
"""

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.base.jit import compiled, compiled_sums

TILE = 256


@compiled
def nearest(columns: Array, centres: Array) -> tuple[Array, Array, Array]:
    """Each point's nearest centre, and its squared distances to that one and to the next."""
    count = columns.shape[1]
    labels, squares = np.zeros(count, np.int64), np.empty(TILE)
    best, second = np.full(count, np.inf), np.full(count, np.inf)
    for start in range(0, count, TILE):
        size = min(TILE, count - start)
        label, first, other = labels[start:], best[start:], second[start:]
        for k in range(len(centres)):
            squares[:] = 0
            for j in range(len(columns)):
                column, centre = columns[j, start:], centres[k, j]
                for i in range(size):
                    squares[i] += (column[i] - centre) ** 2
            for i in range(size):
                square, held = squares[i], first[i]
                label[i] = k if square < held else label[i]
                other[i] = min(other[i], max(square, held))
                first[i] = min(square, held)
    return labels, best, second


@compiled_sums
def add_centres(columns: Array, weights: Array, centres: Array, uniforms: Array) -> Array:
    """Greedy k-means++: for each row of `uniforms`, draw some points and add the best as a centre.

    It stops early once every point has its own.
    """
    (width, size), count = columns.shape, len(centres)
    chosen, trial = np.empty((count + len(uniforms), width)), np.empty((1, width))
    for k in range(count):
        for j in range(width):
            chosen[k, j] = centres[k, j]
    best, totals = nearest(columns, centres)[1], np.empty(size)
    for draws in uniforms:
        total = 0.0
        for i in range(size):
            totals[i] = total = total + weights[i] * best[i]
        if not total > 0:
            break
        most, winner = -1.0, best
        for draw in draws:
            point, last = 0, size - 1  # bisect for the point at this share of the cost
            while point < last:
                middle = (point + last) // 2
                below = totals[middle] < (1 - draw) * total
                point, last = (middle + 1, last) if below else (point, middle)
            for j in range(width):
                trial[0, j] = columns[j, point]
            squares, gain = nearest(columns, trial)[1], 0.0
            for i in range(size):
                squares[i] = squares[i] if squares[i] < best[i] else best[i]
                gain += weights[i] * (best[i] - squares[i])
            if gain > most:
                most, winner = gain, squares
                for j in range(width):
                    chosen[count, j] = trial[0, j]
        best, count = winner, count + 1
    return chosen[:count]


@compiled
def lloyd(columns: Array, weights: Array, centres: Array, steps: int, tolerance: float) -> Array:
    """Move centres to the means of their points, until no cluster gains `tolerance` of its cost."""
    centres = centres.copy()
    count, width = centres.shape
    for _ in range(steps):
        labels, best, _ = nearest(columns, centres)
        shifts, masses, costs = np.zeros((count, width)), np.zeros(count), np.zeros(count)
        for i in range(len(labels)):
            k, weight = labels[i], weights[i]
            masses[k] += weight
            costs[k] += weight * best[i]
            for j in range(width):
                shifts[k, j] += weight * (columns[j, i] - centres[k, j])
        moving = False
        for k in range(count):
            gain = 0.0
            for j in range(width if masses[k] > 0 else 0):
                centres[k, j] += shifts[k, j] / masses[k]
                gain += shifts[k, j] * (shifts[k, j] / masses[k])
            moving |= gain > tolerance * costs[k]
        if not moving:
            break
    return centres
