"""Decode pair tables: a mixture of product distributions over the bins, whose pairs match them."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.decoding.corrections import apportioned
from sketchlearn.summaries.pairs import Pairs

MOMENTUM = 0.9  # the share of the last step that is kept, since EM's own steps are short
SETTLING = 0.25  # the last share of the steps, which shorten so that the tables stop swinging
RAKING_ROUNDS = 5  # at the end, which match each column's own shares
TINY = 1e-9  # the least probability, so that a bin can always come back
LONGEST_STEP = 3  # in the logarithm of a probability, so that momentum cannot overshoot far


@dataclass(frozen=True, eq=False)
class PairShares:
    """The pair tables of some columns as one symmetric matrix of shares, over the bins in use.

    Its diagonal holds each bin's own share. `bins[k]` lists the bins that column k uses.
    """

    matrix: Array
    bins: Sequence[Array]

    @classmethod
    def of(cls, pairs: Pairs, names: Sequence[str]) -> "PairShares":
        bins = [np.flatnonzero(pairs.margin(name)) for name in names]
        columns = list(zip(names, bins, strict=True))
        blocks = [[pairs.table(a, b)[np.ix_(i, j)] for b, j in columns] for a, i in columns]
        return cls(np.block(blocks) / pairs.margin(names[0]).sum(), bins)

    @cached_property
    def spans(self) -> list[slice]:
        """Each column's stretch of the matrix."""
        ends = np.cumsum([0, *map(len, self.bins)]).tolist()
        return list(itertools.starmap(slice, itertools.pairwise(ends)))


@dataclass(frozen=True, eq=False)
class Products:
    """A mixture in each of whose components the columns are independent."""

    weights: Array
    chances: Array  # bins × components
    shares: PairShares

    def draw(self, counts: Array, rng: np.random.Generator) -> Array:
        """The bins of so many rows from each component in turn, as columns × rows."""
        from sketchlearn.decoding.products.loops import deal

        used = np.flatnonzero(counts)
        drawn = np.empty((len(self.shares.bins), counts.sum()), np.uint8)
        for out, span, bins in zip(drawn, self.shares.spans, self.shares.bins, strict=True):
            dealt = apportioned(self.chances[span].T[used], counts[used, None], rng)
            deal(dealt, bins, rng.random(len(out)), out)
        return drawn

    def given(self, column: int, allowed: Array) -> tuple["Products", float]:
        """The mixture of the rows that are kept, and their share, if each bin keeps so many."""
        span, chances = self.shares.spans[column], self.chances.copy()
        chances[span] *= allowed[self.shares.bins[column], None]
        kept = chances[span].sum(axis=0)
        weights = self.weights * kept
        chances[span] /= np.where(kept > 0, kept, 1)
        return Products(weights / (weights.sum() or 1), chances, self.shares), float(weights.sum())


def fit_products(
    shares: PairShares,
    rng: np.random.Generator,
    *,
    weights: Array,
    steps: int,
    start: Array | None = None,
) -> Products:
    """Maximise the sum over the pairs of their log-likelihoods, by EM's update with momentum.

    The components start with these `weights`. `start`, bins × components, tilts their first guess.
    """
    sizes = [len(bins) for bins in shares.bins]
    starts, column = np.cumsum([0, *sizes[:-1]]), np.repeat(np.arange(len(sizes)), sizes)
    target = (shares.matrix * (column[:, None] != column)).astype(np.float32)
    margins = shares.matrix.diagonal().astype(np.float32)[:, None]
    if len(sizes) == 1:
        return Products(weights, margins.repeat(len(weights), axis=1), shares)

    def normalised(chances: Array) -> Array:
        chances += TINY
        chances /= np.add.reduceat(chances, starts)[column]
        return chances

    tilt = np.exp(rng.standard_normal((len(column), len(weights)), np.float32))
    chances = normalised(margins * (tilt if start is None else tilt * start.astype(np.float32)))
    velocity, roots = np.zeros_like(chances), np.sqrt(weights, dtype=np.float32)
    for step in range(steps):
        scaled = chances * roots
        gains = (target / (scaled @ scaled.T + TINY**2)) @ chances
        by_column = np.add.reduceat(chances * gains, starts)
        gains /= by_column[column]
        if step > steps // 2:  # by now the components are sharp, and weight moves more easily
            weights = weights * by_column.sum(axis=0)
            weights /= weights.sum()
            roots = np.sqrt(weights, dtype=np.float32)
        pace = min(1, (1 - step / steps) / SETTLING)
        velocity *= MOMENTUM * pace
        velocity += np.log(gains.clip(1 / np.e, np.e, out=gains), out=gains)
        chances = normalised(
            chances * np.exp(velocity.clip(-LONGEST_STEP, LONGEST_STEP) * (1 + pace) / 2)
        )
    for _ in range(RAKING_ROUNDS):
        chances = normalised(chances * (margins / (chances @ roots**2)[:, None]))
    return Products(weights, chances, shares)
