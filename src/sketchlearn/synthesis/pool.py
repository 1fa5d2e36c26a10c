"""Bins from a pool of the density's rows, reweighted until their pair tables are the sketch's.

Where the density is close to the truth, this keeps more of what three or more columns show together
than the product mixture does.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.decoding.products.mixture import PairShares

ROUNDS = 3  # of raking over all the pairs; each one makes the weights less even
DAMPING = 0.5  # each table's update overlaps the others', and a full one would overshoot
LEAST_EFFECTIVE = 0.15  # of the pool; less means that the density was too far off
MOST_ERROR = 0.04  # in the pair tables, past which the product mixture is the better


def ranked_bins(rows: Array, gappy: Sequence[bool], shares: PairShares) -> Array:
    """Each cell's place among its column's used bins, going by its rank. NaN is a missing cell."""
    margins, places = shares.matrix.diagonal(), np.empty(rows.T.shape, np.intp)
    for out, cells, has_gaps, span in zip(places, rows.T, gappy, shares.spans, strict=False):
        own = margins[span][: span.stop - span.start - has_gaps]
        present = int((~np.isnan(cells)).sum())
        ends = np.cumsum(own) / (own.sum() or 1) * present
        by_rank = np.searchsorted(ends, np.arange(len(cells)) + 0.5)
        out[cells.argsort()] = np.minimum(by_rank, span.stop - span.start - 1)
    return places


@dataclass(frozen=True, eq=False)
class Pool:
    bins: Array  # columns × rows
    weights: Array
    error: float  # the mean total variation between its pair tables and the sketch's

    @classmethod
    def of(cls, places: Array, shares: PairShares) -> "Pool | None":
        """None if these rows cannot be made to fit."""
        count, columns = places.shape[1], list(zip(places, shares.spans, strict=True))
        weights, errors = np.full(count, 1 / count), [0.0]
        for _ in range(ROUNDS):
            errors = []
            for (first, a), (second, b) in itertools.combinations(columns, 2):
                cells, wanted = first * (b.stop - b.start) + second, shares.matrix[a, b].ravel()
                found = np.bincount(cells, weights, len(wanted))
                errors.append(np.abs(found / found.sum() - wanted).sum() / 2)
                weights *= (((wanted + 0.5 / count) / (found + 0.5 / count)) ** DAMPING).take(cells)
            if weights.sum() ** 2 < LEAST_EFFECTIVE * count * (weights @ weights):
                return None
        for own, span in columns * 2:
            wanted = shares.matrix.diagonal()[span]
            weights *= wanted[own] / np.bincount(own, weights, len(wanted))[own]
        error = float(np.mean(errors))
        bins = np.array(
            [used[own] for used, own in zip(shares.bins, places, strict=True)], np.uint8
        )
        return cls(bins, weights, error) if error <= MOST_ERROR else None

    def pair_error(self) -> float:
        return self.error

    def draw(self, counts: Array, rng: np.random.Generator) -> Array:
        return np.repeat(self.bins, counts, axis=1)
