"""The loops of weighted k-means. Points lie column by column.

Distances are sums of squared differences. The usual ‖x‖² − 2x·c + ‖c‖² would lose every ordinary
cluster to rounding beside one sentinel of 1e30.
"""

import numpy as np

from sketchlearn.base.arrays import Array, compilable
from sketchlearn.base.jit import compiled
from sketchlearn.base.vectors import LANES, if_less, load, splat_double, store


def nearest(columns: Array, centres: Array) -> tuple[Array, Array, Array]:
    """Each point's nearest centre, and its squared distances to that one and to the next."""
    return _after_steps(columns, np.empty(0), centres, 0, 0.0)[1:]


def lloyd(columns: Array, weights: Array, centres: Array, steps: int, tolerance: float) -> Array:
    """Move centres to the means of their points, until no cluster gains `tolerance` of its cost."""
    return _after_steps(columns, weights, centres, steps, tolerance)[0] if steps else centres


def _after_steps(
    columns: Array, weights: Array, centres: Array, steps: int, tolerance: float
) -> tuple[Array, Array, Array, Array]:
    columns = compilable(columns.astype(np.float64, copy=False))
    centres, (width, size) = np.array(centres, np.float64, order="C"), columns.shape
    found, totals = np.empty((3, size + LANES)), np.empty((len(centres), width + 2))
    # The last few points are copied, so that they too fill a vector.
    last = np.zeros((width, LANES))
    last[:, : size % LANES] = columns[:, size - size % LANES :]
    _steps(columns, last, weights, centres, steps, float(tolerance), found, totals)
    return centres, found[0, :size].astype(np.int64), found[1, :size], found[2, :size]


@compiled
def _steps(
    columns: Array,
    last: Array,
    weights: Array,
    centres: Array,
    steps: int,
    tolerance: float,
    found: Array,
    totals: Array,
) -> None:
    """With no steps, it only assigns the points.

    `found` is for each point's label, and its squared distances to that centre and to the next.
    `totals` is for each cluster's summed offsets, its weight and its cost.
    """
    (width, size), pitch = columns.shape, found.shape[1]
    for _ in range(max(steps, 1)):
        totals[:] = 0
        for start in range(0, size, LANES):
            count = min(LANES, size - start)
            points, offset, step = (columns, start, size) if count == LANES else (last, 0, LANES)
            label, first, other = splat_double(0), splat_double(np.inf), splat_double(np.inf)
            for k in range(len(centres)):
                square = splat_double(0)
                for j in range(width):
                    gap = load(points, j * step + offset) - splat_double(centres[k, j])
                    square = square + gap * gap
                label = if_less(square, first, splat_double(k), label)
                other = if_less(square, first, first, if_less(square, other, square, other))
                first = if_less(square, first, square, first)
            store(found, start, label)
            store(found, pitch + start, first)
            store(found, 2 * pitch + start, other)
        for i in range(size if steps else 0):
            own, weight = np.uintp(found[0, i]), weights[i]
            for j in range(width):
                totals[own, j] += weight * (columns[j, i] - centres[own, j])
            totals[own, width] += weight
            totals[own, width + 1] += weight * found[1, i]
        moving = False
        for cluster in range(len(centres)):
            mass, gain = totals[cluster, width], 0.0
            for j in range(width if mass > 0 else 0):
                centres[cluster, j] += totals[cluster, j] / mass
                gain += totals[cluster, j] * (totals[cluster, j] / mass)
            moving |= gain > tolerance * totals[cluster, width + 1]
        if not moving:
            break


def add_centres(columns: Array, weights: Array, centres: Array, uniforms: Array) -> Array:
    """Greedy k-means++: for each row of `uniforms`, draw some points and add the best as a centre.

    It stops early once every point has its own.
    """
    best, chosen = nearest(columns, centres)[1], []
    for draws in uniforms:
        totals = np.cumsum(weights * best)
        if not totals[-1] > 0:
            break
        points = np.searchsorted(totals, (1 - draws) * totals[-1])
        trials = np.minimum([nearest(columns, columns.T[[point]])[1] for point in points], best)
        winner = ((best - trials) @ weights).argmax()
        best = trials[winner]
        chosen.append(points[winner])
    return np.concatenate([centres, columns.T[chosen]])
