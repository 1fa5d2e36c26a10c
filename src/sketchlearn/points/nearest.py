"""Give each row to its nearest anchor, and sum the rows of each anchor's cell."""

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.base.jit import compiled, compiled_sums

FARTHEST = 1e100  # that an offset counts as, so that sums of squares never overflow
FARTHEST_SINGLE = 1e15  # the same in float32, where it only decides the nearest anchor
UNDERFLOW = 1e-36  # float32 scores that are closer than this cannot be told apart
SCORES = 1 << 20  # rows × anchors in one matrix product, which bounds its memory
FEWEST_ROWS = 256  # in that product, below which it is slow
TILE = 8  # columns that are turned into rows together: one cache line of a row


@compiled
def offsets(columns: Array, centre: Array, scale: Array) -> Array:
    """(x − centre)/scale as rows × columns, from columns × rows. A missing cell gives 0."""
    width, count = columns.shape
    rows, factors = np.empty((count, width)), 1 / scale
    for start in range(0, width, TILE):
        for i in range(count):
            for k in range(start, min(start + TILE, width)):
                value = (columns[k, i] - centre[k]) * factors[k]
                rows[i, k] = min(max(value, -FARTHEST), FARTHEST) if value == value else 0.0
    return rows


def rows_at_once(anchors: int) -> int:
    """How many rows to score against so many anchors in one matrix product."""
    return max(SCORES // anchors, FEWEST_ROWS)


class NearestAnchor:
    """Finds each row's nearest anchor by a float32 matrix product.

    The product's rounding depends on the batch and on the BLAS, and a row must fall in the same
    cell wherever it is summed. So the anchors that rounding could confuse are compared in float64.
    """

    def __init__(self, anchors: Array) -> None:
        self._anchors = np.ascontiguousarray(anchors, np.float64)
        self._squares = np.sum(self._anchors**2, axis=1)
        # A score is off by at most about this share of ‖row‖² + ‖anchor‖².
        self._rounding = (4 + np.sqrt(anchors.shape[1])) * 2.0**-23
        lowered = self._squares * (0.5 - self._rounding)
        self._matrix = np.ascontiguousarray(np.c_[-self._anchors, lowered].T, np.float32)

    def __call__(self, rows: Array) -> Array:
        step, labels = rows_at_once(len(self._anchors)), np.empty(len(rows), np.int64)
        for start in range(0, len(rows), step):
            some, out = rows[start : start + step], labels[start : start + step]
            singles, lengths = _singles(some)
            scores = singles @ self._matrix
            scores.argmin(axis=1, out=out)
            slack = 2 * self._rounding * (lengths + self._squares[out]) + UNDERFLOW
            _settle_ties(some, self._anchors, scores, slack, out)
        return labels


@compiled_sums
def _singles(rows: Array) -> tuple[Array, Array]:
    """The rows in float32, each with a 1 added for the anchors' lengths; and their own squares."""
    count, width = rows.shape
    singles, lengths = np.empty((count, width + 1), np.float32), np.empty(count)
    for i in range(count):
        length = 0.0
        for k in range(width):
            singles[i, k] = min(max(rows[i, k], -FARTHEST_SINGLE), FARTHEST_SINGLE)
            length += rows[i, k] ** 2
        singles[i, width], lengths[i] = 1, length
    return singles, lengths


@compiled
def _settle_ties(rows: Array, anchors: Array, scores: Array, slack: Array, labels: Array) -> None:
    for i in range(len(rows)):
        own = scores[i]
        limit, close = np.float32(own[labels[i]] + slack[i]), 0
        for k in range(len(own)):
            close += own[k] <= limit
        best = np.inf
        for k in range(len(own) if close > 1 else 0):
            if own[k] <= limit:
                square = 0.0
                for j in range(rows.shape[1]):
                    square += (rows[i, j] - anchors[k, j]) ** 2
                if square < best:
                    best, labels[i] = square, k


@compiled_sums
def cell_sums(rows: Array, labels: Array, weights: Array, count: int) -> tuple[Array, Array]:
    """For each label, the weighted sum of its rows and of their squared lengths.

    The weights may be empty.
    """
    sums, squares = np.zeros((count, rows.shape[1])), np.zeros(count)
    for i in range(len(rows)):
        row, out, weight, length = rows[i], sums[labels[i]], 1.0, 0.0
        if len(weights):
            weight = weights[i]
        for k in range(len(row)):
            out[k] += weight * row[k]
            length += row[k] ** 2
        squares[labels[i]] += weight * length
    return sums, squares


@compiled_sums
def squared_distances(rows: Array, anchors: Array, labels: Array) -> Array:
    """From each row to the anchor that its label names."""
    squares = np.empty(len(rows))
    for i in range(len(rows)):
        row, anchor, square = rows[i], anchors[labels[i]], 0.0
        for k in range(len(row)):
            square += (row[k] - anchor[k]) ** 2
        squares[i] = square
    return squares


def seeded_anchors(rows: Array, weights: Array, count: int, rng: np.random.Generator) -> Array:
    """At most `count` distinct rows, by k-means++ in rounds that each add a quarter more."""
    chosen = np.array([rng.choice(len(rows), p=weights / weights.sum())])
    squares = squared_distances(rows, rows[chosen], np.zeros(len(rows), np.int64))
    while len(chosen) < count and len(left := np.flatnonzero(weights * squares)):
        keys = np.log(rng.exponential(size=len(left))) - np.log(weights[left] * squares[left])
        new = left[np.argsort(keys)[: min(count - len(chosen), max(len(chosen) // 4, 8))]]
        labels = NearestAnchor(rows[new])(rows)
        squares = np.minimum(squares, squared_distances(rows, rows[new], labels))
        chosen = np.r_[chosen, new[np.unique(labels[new])]]  # repeats share a label
    return rows[chosen]


def lloyd_step(rows: Array, weights: Array, anchors: Array) -> tuple[Array, Array]:
    """Each anchor at the mean of its rows, or in place if it has none; and each row's anchor."""
    labels = NearestAnchor(anchors)(rows)
    masses = np.bincount(labels, weights, len(anchors))[:, None]
    sums = cell_sums(rows, labels, weights, len(anchors))[0]
    return np.divide(sums, masses, out=anchors.astype(np.float64), where=masses > 0), labels
