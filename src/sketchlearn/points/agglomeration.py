"""K-means for few points to a cluster, where Lloyd's steps stall: Ward's merges, Hartigan's moves.

Points are rows here, and their weights are positive.
"""

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.base.jit import compiled_sums
from sketchlearn.points.nearest import cell_sums

MOST_SWEEPS = 30


class WardTree:
    """The merges that each raise the k-means cost least, from single points to one cluster."""

    def __init__(self, points: Array, weights: Array) -> None:
        pairs, rises = _merges(points.copy(), weights.copy())
        self._pairs = pairs[np.argsort(rises, kind="stable")]

    def labels(self, count: int) -> Array:
        """Each point's cluster, when `count` are left."""
        size = len(self._pairs) + 1
        parents, (kept, gone) = np.arange(size), self._pairs[: max(size - count, 0)].T
        parents[gone] = kept
        while (parents != parents[parents]).any():
            parents = parents[parents]
        return np.unique(parents, return_inverse=True)[1]


@compiled_sums
def _merges(points: Array, weights: Array) -> tuple[Array, Array]:
    """By the nearest-neighbour chain: follow nearest neighbours until two are each other's."""
    count = len(points)
    pairs, rises = np.empty((count - 1, 2), np.int64), np.empty(count - 1)
    chain, length = np.empty(count, np.int64), 0
    for merge in range(count - 1):
        if not length:
            chain[0], length = np.argmax(weights), 1
        while True:
            last, nearest, least = chain[length - 1], -1, np.inf
            for k in range(count):
                if weights[k] > 0 and k != last:
                    square = 0.0
                    for j in range(points.shape[1]):
                        square += (points[last, j] - points[k, j]) ** 2
                    rise = square * (weights[last] * weights[k] / (weights[last] + weights[k]))
                    if rise < least or nearest < 0:
                        nearest, least = k, rise
            # Only a tie or rounding leads further back than one link; the chain then ends there.
            earlier = np.flatnonzero(chain[: length - 1] == nearest)
            if len(earlier):
                length = earlier[0]
                break
            chain[length], length = nearest, length + 1
        share = weights[nearest] / (weights[last] + weights[nearest])
        points[last] += share * (points[nearest] - points[last])
        weights[last], weights[nearest] = weights[last] + weights[nearest], 0
        pairs[merge, 0], pairs[merge, 1], rises[merge] = last, nearest, least
    return pairs, rises


def cluster_means(points: Array, weights: Array, labels: Array) -> tuple[Array, Array]:
    """The mean and the weight of each label's points. Every label up to the largest must occur."""
    masses = np.bincount(labels, weights)
    return cell_sums(points, labels, weights, len(masses))[0] / masses[:, None], masses


def hartigan(points: Array, weights: Array, labels: Array) -> Array:
    """The centres, once no point can lower the cost by moving, with the shift of both means."""
    labels = np.unique(labels, return_inverse=True)[1]
    for _ in range(MOST_SWEEPS):
        if not _sweep(points, weights, labels, *cluster_means(points, weights, labels)):
            break
    return cluster_means(points, weights, labels)[0]


@compiled_sums
def _sweep(points: Array, weights: Array, labels: Array, centres: Array, masses: Array) -> int:
    moves = 0
    for i in range(len(points)):
        point, weight, own = points[i], weights[i], labels[i]
        if masses[own] <= weight * (1 + 1e-6):  # a cluster is never emptied
            continue
        best, least = own, np.inf
        for k in range(len(centres)):
            square = 0.0
            for j in range(len(point)):
                square += (point[j] - centres[k, j]) ** 2
            cost = square * masses[k] / (masses[k] + (-weight if k == own else weight))
            if cost < least:
                best, least = k, cost
        if best != own:
            masses[own], masses[best] = masses[own] - weight, masses[best] + weight
            centres[own] -= weight / masses[own] * (point - centres[own])
            centres[best] += weight / masses[best] * (point - centres[best])
            labels[i], moves = best, moves + 1
    return moves
