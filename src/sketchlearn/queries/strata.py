"""Split a question's rows by what the sketch has counted, so that only the rest is estimated.

A *stratum* is an entry of one pair table, or a piece of one column. If all its rows are in one
group, or none counts, it is certain. The others are shared out as the pool's rows in them are.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sketchlearn.base.arrays import Array, or_one
from sketchlearn.queries.facets import MIXED, OUT, Facet
from sketchlearn.queries.pool import QueryPool
from sketchlearn.sketching.sketch import Sketch


class Hits(NamedTuple):
    """The pool's rows that count, each with its group, its stratum, and a weight that makes the
    strata's counts right."""

    rows: Array
    groups: Array
    strata: Array
    weights: Array


@dataclass(frozen=True, eq=False)
class Strata:
    sketch: Sketch
    share: float  # see `QueryPool.of`
    facets: Sequence[Facet]
    names: tuple[str, ...]  # the columns that make the strata
    counts: Array
    labels: Array  # the group of all of each one's rows, or OUT, or MIXED
    of_rows: Callable[[QueryPool], Array]

    @classmethod
    def of(cls, sketch: Sketch, share: float, facets: Sequence[Facet]) -> "Strata":
        """By the one facet, or by the two that narrow the rows most."""
        profile, steps = sketch.profile, dict(zip(facets, _steps(facets), strict=True))
        counted = [own for own in facets if getattr(own.column, "histogram", ()) is not None]
        paired = [own for own in counted if profile.is_paired(own.column.name)]
        chosen = sorted(paired if len(paired) > 1 else counted, key=lambda own: own.share)
        chosen = chosen[: 2 if len(paired) > 1 else 1]
        names = tuple(own.column.name for own in chosen)
        if len(chosen) == 2:
            pairs = profile.pairs_of(*names)
            table = pairs.table(*names)
            down, across = (own.of_bins(pairs.binning[own.column.name]) for own in chosen)
            labels = _joined([down[:, None], across], [steps[own] for own in chosen]).ravel()

            def of_rows(pool: QueryPool) -> Array:
                return pool.bins(names[0]) * len(across) + pool.bins(names[1])

            counts = table.ravel()
        else:
            counts = chosen[0].weights if chosen else np.array([sketch.weight])
            labels = _joined([own.of_pieces for own in chosen], [steps[own] for own in chosen])

            def of_rows(pool: QueryPool) -> Array:
                if not chosen:
                    return np.zeros(pool.count, np.intp)
                return chosen[0].piece_of(pool.columns[names[0]])

        if any(own.conditions or own.groups for own in facets if own not in chosen):
            labels = np.where(labels == OUT, OUT, MIXED)
        return cls(sketch, share, facets, names, counts, np.where(counts > 0, labels, OUT), of_rows)

    @property
    def group_count(self) -> int:
        return math.prod(len(own.names) for own in self.facets)

    @property
    def rebuilt_share(self) -> float:
        """The share of the counts that are estimates, since a conversion could not carry them."""
        by_value = (own.is_by_value for own in self.facets if own.column.name in self.names)
        return 0.0 if len(self.names) < 2 and all(by_value) else self.sketch.rebuilt_share

    @cached_property
    def is_mixed(self) -> Array:
        return self.labels == MIXED

    @cached_property
    def pool(self) -> QueryPool:
        return QueryPool.of(self.sketch, self.share)

    @cached_property
    def _pooled(self) -> tuple[Array, Array]:
        """Each row's stratum, and the rows in each stratum."""
        strata = self.of_rows(self.pool)
        return strata, np.bincount(strata, minlength=len(self.counts))

    @cached_property
    def hits(self) -> Hits:
        strata, found = self._pooled
        rows = np.flatnonzero((self.labels != OUT).take(strata))
        groups = self.labels.take(strata[rows])
        mixed = np.flatnonzero(groups == MIXED)
        labels = [
            own.labels(self.pool.columns[own.column.name][rows[mixed]]) for own in self.facets
        ]
        groups[mixed] = _joined(labels, _steps(self.facets))
        rows, groups = rows[groups != OUT], groups[groups != OUT]
        return Hits(rows, groups, strata[rows], (self.counts / or_one(found)).take(strata[rows]))

    @property
    def unpooled(self) -> float:
        """The weight of the mixed strata that the pool has no row in."""
        return float(self.counts @ (self.is_mixed & (self._pooled[1] == 0)))

    def summed(self, values: Array) -> Array:
        """A value of each certain stratum, summed by group."""
        certain = self.labels >= 0
        return np.bincount(self.labels[certain], values[certain], self.group_count)


def _steps(facets: Sequence[Facet]) -> list[int]:
    """Groups are numbered through the last facet's first."""
    sizes = [len(own.names) for own in facets]
    return [math.prod(sizes[k + 1 :]) for k in range(len(sizes))]


def _joined(labels: Sequence[Array], steps: Sequence[int]) -> Array:
    groups, is_out, is_mixed = np.zeros(1, np.intp), np.zeros(1, bool), np.zeros(1, bool)
    for own, step in zip(labels, steps, strict=True):
        groups, is_out, is_mixed = (
            groups + own * step,
            is_out | (own == OUT),
            is_mixed | (own == MIXED),
        )
    return np.where(is_out, OUT, np.where(is_mixed, MIXED, groups))
