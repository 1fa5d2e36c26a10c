"""Bins from a pool of the density's rows, reweighted until their pair tables are the sketch's.

Where the density is close to the truth, this keeps more of what three or more columns show together
than the product mixture does.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.decoding.corrections import Margin, pair_margin, rake
from sketchlearn.decoding.products.mixture import PairShares

ROUNDS = 3  # of raking over all the pairs; each one makes the weights less even
LEAST_EFFECTIVE = 0.15  # of the pool; less means that the density was too far off
MOST_ERROR = 0.04  # in the pair tables, past which the product mixture is the better


@dataclass(frozen=True, eq=False)
class Pool:
    bins: Array  # columns × rows
    weights: Array

    @classmethod
    def of(cls, bins: Sequence[Array], shares: PairShares) -> "Pool | None":
        """None if rows in these bins cannot be made to fit."""
        count = len(bins[0])
        places = [np.searchsorted(used, own) for used, own in zip(shares.bins, bins, strict=True)]
        columns, weights = list(zip(places, shares.spans, strict=True)), np.full(count, 1 / count)
        pairs = list(itertools.combinations(columns, 2))

        def tables() -> Iterator[Margin]:
            return (pair_margin(i, j, shares.matrix[a, b]) for (i, a), (j, b) in pairs)

        for _ in range(ROUNDS):
            weights = rake(weights, tables(), damping=0.5, prior=0.5 / count)
            if 1 / (weights @ weights) < LEAST_EFFECTIVE * count:
                return None
        margins = [(own, shares.matrix.diagonal()[span]) for own, span in columns]
        weights = rake(weights, 2 * margins)
        gaps = [np.abs(np.bincount(own, weights, len(t)) - t).sum() for own, t in tables()]
        return cls(np.array(bins, np.uint8), weights) if np.mean(gaps) / 2 <= MOST_ERROR else None

    def draw(self, counts: Array, rng: np.random.Generator) -> Array:
        return np.repeat(self.bins, counts, axis=1)
