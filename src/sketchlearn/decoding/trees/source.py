"""Rows from the tree tables: one variable is drawn after another, with no optimisation."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.decoding.conditions import Conditions
from sketchlearn.decoding.corrections import apportioned
from sketchlearn.decoding.filling import rows_in_bins
from sketchlearn.decoding.source import Purpose, RowSource
from sketchlearn.decoding.subset import Subset
from sketchlearn.decoding.trees.chances import Chances
from sketchlearn.decoding.trees.dates import with_parts
from sketchlearn.decoding.trees.tilt import Tilt, to_histograms
from sketchlearn.summaries.bins import ColumnBins
from sketchlearn.summaries.pairs import MOST_BINS
from sketchlearn.tables.batch import Batch

MOST_NEGATIVE = 0.02  # of the tables' weight, from thinning, past which noise has swamped them
MOST_UNSEEN = 0.2  # of the rows, past which the pair tables and the density do better
FEWEST_POOLED = 2_000  # rows in any pool
SPARE = 2  # rows in a later pool, for each that is wanted
# A conditioned variable is drawn again for all the rows, until so many have met its conditions.
ENOUGH, MOST_TRIALS = 20_000, 10_000_000


def has_trees(subset: Subset, most_unseen: float = MOST_UNSEEN) -> bool:
    """Whether it has tree tables that still suit its rows, and that noise has not swamped."""
    profile = subset.sketches[0].profile
    if len(subset.sketches) > 1 or not profile.trees:
        return False
    _, weights = profile.trees.entries
    if -weights[weights < 0].sum() >= MOST_NEGATIVE * weights.sum():
        return False
    unseen = (
        _unseen(own.bins, profile.columns[own.column.name].by_bin(own.bins))
        for own in profile.trees.forest.variables
        if own.column.name in subset.schema.names and not own.part
    )
    return max(unseen) <= most_unseen * subset.weight


def _unseen(bins: ColumnBins, weights: Array) -> float:
    """The weight beyond the pilot's range, or in levels that it lacked, where trees see no detail.

    Of very many levels any pilot lacks some, and the pair tables know still fewer.
    """
    if bins.is_category:
        return float(weights[-2]) * (len(bins) <= MOST_BINS)
    return float(weights[0] + weights[-2]) * (len(bins) > 2)


class TreeSource(RowSource):
    """Draws a pool of rows in fine bins, and rakes it to the pair tables. Samples come from that.

    It has no random start, so its two replicates are the same.
    """

    name = "trees"

    def __init__(self, subset: Subset, purpose: Purpose, rng: np.random.Generator) -> None:
        super().__init__(subset, purpose, rng)
        (sketch,) = subset.sketches
        self._profile, tables = sketch.profile, sketch.profile.trees
        assert tables is not None
        self._variables, self._allowed = tables.forest.variables, dict[int, Array]()
        row_weight = max(tables.square_weight, sketch.count.square_weight) / sketch.weight
        self._chances = []
        self._bins = np.empty((len(self._variables), max(purpose.pool, FEWEST_POOLED)), np.uint16)
        for k, variable in enumerate(self._variables):
            column, bins = self._profile.columns.get(variable.column.name), variable.bins
            exact = column.by_bin(bins) if column and not variable.part else np.ones(len(bins))
            chances = Chances.of(tables, k, exact, row_weight, self._bins.shape[1])
            located = chances.locate(self._bins)
            self._chances.append(chances := chances.standardised(*located))
            self._bins[k] = chances.draw(*located, rng)
        rows = subset.effective_rows
        self._tilt, self._weights = Tilt.fitted(self._variables, self._bins, self._profile, rows)

    def given(self, conditions: Conditions, rng: np.random.Generator) -> RowSource:
        source = copy(self)
        source._allowed = {
            k: conditions.chances(self._profile, own.column.name, own.bins)
            for k, own in enumerate(self._variables)
            if own.column.name in conditions.names and not own.part
        }
        source._profile = conditions.narrowed(self._profile)
        source._bins, source.share = source._pool(self._bins.shape[1], rng)
        source._weights = self._tilt(source._bins)
        source.share *= float(source._weights.mean())
        return source

    def renewed(self, count: int, rng: np.random.Generator) -> RowSource:
        source = copy(self)
        source._bins, _ = self._pool(max(SPARE * count, FEWEST_POOLED), rng)
        source._weights = self._tilt(source._bins)
        if not self._allowed:  # under conditions, the exact counts are not known
            drawn = source._bins, self._profile, source._weights
            source._weights, _ = to_histograms(self._variables, *drawn)
        return source

    def _pool(self, count: int, rng: np.random.Generator) -> tuple[Array, float]:
        """Rows in the allowed bins, and the share of all rows that are."""
        bins, share = np.empty((len(self._variables), count), np.uint16), 1.0
        for k, chances in enumerate(self._chances):
            located = chances.locate(bins)
            if k not in self._allowed:
                bins[k] = chances.draw(*located, rng)
                continue
            rows, own, kept = self._survivors(k, located, rng)
            chosen = rng.permutation(len(rows))[np.arange(count) % len(rows)]
            bins[:k], bins[k] = bins[:k].take(rows[chosen], axis=1), own[chosen]
            share *= kept
        return bins, share

    def _survivors(
        self, k: int, located: tuple[Array, Array], rng: np.random.Generator
    ) -> tuple[Array, Array, float]:
        """The rows that drew an allowed bin of variable k, those bins, and their share of all.

        Only this variable is drawn again, so even a rare condition is quick to meet.
        """
        allowed, count = self._allowed[k], len(located[0])
        rows, bins = list[Array](), list[Array]()
        while sum(map(len, rows)) < min(ENOUGH, count) and len(rows) * count < MOST_TRIALS:
            drawn = self._chances[k].draw(*located, rng)
            some = np.flatnonzero((allowed > 0).take(drawn))
            rows.append(some[rng.random(len(some)) < allowed[drawn[some]]])
            bins.append(drawn[rows[-1]])
        if kept := sum(map(len, rows)):
            return np.concatenate(rows), np.concatenate(bins), kept / (len(rows) * count)
        return np.arange(count), np.full(count, allowed.argmax()), 0.0

    def sample(self, count: int, rng: np.random.Generator) -> Batch:
        order = self._order()
        chosen = order.repeat(apportioned(self._weights[order], count, rng))
        drawn = list(zip(self._variables, self._bins.take(chosen, axis=1), strict=True))
        binning = {own.column.name: own.bins for own, _ in drawn if not own.part}
        bins = {own.column.name: places for own, places in drawn if not own.part}
        schema = self.subset.schema
        rows = rows_in_bins(self._profile, schema, binning, bins, np.ones(count), rng)
        for seconds, name in zip(rows.dates.T, schema.dates, strict=True):
            parts: Mapping[str, Array] = {
                own.part: places for own, places in drawn if own.part and own.column.name == name
            }
            if parts:
                seconds[:] = with_parts(seconds, parts, self._profile.continuous(name), rng)
        return replace(rows, weights=None)

    def _order(self) -> Array:
        """The pool sorted by its first variables, so that evenly spaced rows are a fair share."""
        keys, size = np.zeros(self._bins.shape[1], np.uint64), 1
        for variable, bins in zip(self._variables, self._bins, strict=True):
            if (size := size * len(variable.bins)) >= 1 << 64:
                break
            keys = keys * np.uint64(len(variable.bins)) + bins
        return np.argsort(keys)

    def draw(self, count: int, rng: np.random.Generator, replicate: int) -> Batch:
        return self._evenly_weighted(count, rng)
