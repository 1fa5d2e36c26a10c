"""Bring weighted rows from a density into line with the sketch's histograms and pair tables.

The features blur a pile of equal values, and misjudge the weight of a region by a little. The
counts know both exactly.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.decoding.subset import Subset
from sketchlearn.sketching.profile import ContinuousProfile
from sketchlearn.summaries.histograms import Histogram
from sketchlearn.summaries.pairs import Pairs

RAKING_ROUNDS = 3  # each update is taken to the power ½, which keeps the weights from collapsing
MOST_PAIRS = 500  # to rake to; a wider table uses those that its rows match worst
PILE = 0.1  # of a column's cells; a value with as many is a pile, whatever its neighbours hold
SMALL_PILE, STANDS_OUT = 0.04, 4  # so is one with this share, and this many times theirs


@dataclass(frozen=True)
class ExactCounts:
    """The histogram of each chosen number, and the pair tables if they hold all the rows."""

    names: tuple[str, ...]
    histograms: tuple[Histogram, ...]
    whole: tuple[bool, ...]
    pairs: Pairs | None
    rows: float

    @classmethod
    def of(cls, subset: Subset) -> "ExactCounts | None":
        """None if a sketch has no histograms, or only noisy ones."""
        if any(sketch.privacy for sketch in subset.sketches):
            return None
        names, histograms, whole = subset.schema.numbers, [], []
        for name in names:
            columns = [sketch.profile.columns[name] for sketch in subset.sketches]
            numbers = [column for column in columns if isinstance(column, ContinuousProfile)]
            own = [column.histogram for column in numbers if column.histogram is not None]
            if len(own) < len(columns):
                return None
            histograms.append(_pooled(own))
            whole.append(all(column.whole for column in numbers))
        profile = subset.sketches[0].profile
        paired = len(subset.sketches) == 1 and all(map(profile.is_paired, names))
        rows = sum(sketch.count.effective_rows for sketch in subset.sketches)
        return cls(names, tuple(histograms), tuple(whole), profile.pairs if paired else None, rows)

    def select(self, indices: Array) -> "ExactCounts":
        """The counts of some of the columns."""
        fields = {"names": self.names, "histograms": self.histograms, "whole": self.whole}
        chosen: Any = {name: tuple(own[k] for k in indices) for name, own in fields.items()}
        return replace(self, **chosen)

    def mapped(
        self, rows: Array, weights: Array, rng: np.random.Generator, *, piles_only: bool
    ) -> Array:
        """Each cell moved to the value of the same rank in its column's histogram.

        That makes piles exact, but blurs a tight relation between columns.
        """
        rows = rows.copy()
        for cells, histogram, whole in zip(rows.T, self.histograms, self.whole, strict=True):
            if not len(histogram.counts) or (piles_only and not _has_pile(histogram)):
                continue
            present = rng.permutation(np.flatnonzero(~np.isnan(cells)))  # to break ties
            order = present[np.argsort(cells[present], kind="stable")]
            own = weights[order]
            ranks = (np.cumsum(own) - own / 2) / (own.sum() or 1)
            old, new = cells[order], histogram.at(ranks, whole)
            # Within a bucket, the density knows more than the histogram does.
            bucket = np.searchsorted(
                np.cumsum(histogram.counts)[:-1], ranks * histogram.counts.sum()
            )
            stays = (histogram.lows[bucket] <= old) & (old <= histogram.highs[bucket])
            cells[order] = np.where(stays, old, new)
        return rows

    def reweighted(self, rows: Array, weights: Array) -> Array:
        """Weights of the same total, under which the rows come nearer to the pair tables."""
        if self.pairs is None:
            return weights
        bins = [self._bins(self.pairs, place, cells) for place, cells in enumerate(rows.T)]
        shares, tables = weights / weights.sum(), list(self._tables(self.pairs, bins))
        # Both sides get one row more in each cell, so that chance empties no cell.
        prior = 1 / min(len(rows), self.rows)
        if len(tables) > MOST_PAIRS:
            tables.sort(key=lambda t: -np.abs(np.bincount(t[0], shares, len(t[1])) - t[1]).sum())
        # Sparse cells lose more weight than they gain, so the columns' own counts come last.
        margins = [
            (own, self.pairs.margin(name) / self.pairs.margin(name).sum())
            for name, own in zip(self.names, bins, strict=True)
        ]
        for cells, wanted in tables[:MOST_PAIRS] * RAKING_ROUNDS + margins * 2 * RAKING_ROUNDS:
            found = np.bincount(cells, shares, len(wanted))
            factors = np.sqrt((wanted + prior) / (found + prior))
            shares *= (factors / (factors @ found))[cells]
        return shares * weights.sum()

    def misfit(self, rows: Array, weights: Array) -> float:
        """How far the rows are from the pair tables, beyond what chance would give.

        It is the mean squared Hellinger distance, from 0 to 1.
        """
        if self.pairs is None:
            return 0.0
        shares, distances = weights / weights.sum(), []
        chance = (shares @ shares + 1 / self.rows) / 8  # for each cell that is in use
        bins = [self._bins(self.pairs, place, cells) for place, cells in enumerate(rows.T)]
        for cells, wanted in self._tables(self.pairs, bins):
            found = np.bincount(cells, shares, len(wanted))
            distances.append(1 - np.sqrt(found) @ np.sqrt(wanted) - chance * np.sum(wanted > 0))
        return max(float(np.mean(distances)), 0) if distances else 0.0

    def _tables(self, pairs: Pairs, bins: list[Array]) -> Iterator[tuple[Array, Array]]:
        """For each two columns, the cell of each row and the share that each cell should have."""
        for j, k in itertools.combinations(range(len(bins)), 2):
            table = pairs.table(self.names[j], self.names[k])
            yield bins[j] * np.uint16(table.shape[1]) + bins[k], table.ravel() / table.sum()

    def _bins(self, pairs: Pairs, place: int, cells: Array) -> Array:
        """Each cell's bin. A blurred value between two of the column's goes with the nearer."""
        edges, histogram = pairs.binning[self.names[place]].edges, self.histograms[place]
        above = np.searchsorted(histogram.lows, edges)
        lower, upper = np.r_[-np.inf, histogram.highs][above], np.r_[histogram.lows, np.inf][above]
        # Where two buckets touch, their midpoint may round up to a value of the upper one.
        cuts = np.minimum((lower + upper) / 2, np.nextafter(upper, -np.inf))
        return (np.searchsorted(cuts, cells) + np.isnan(cells)).astype(np.uint16)


def _pooled(histograms: list[Histogram]) -> Histogram:
    """The buckets of several sketches in one order. They may overlap."""
    buckets = np.concatenate([np.c_[own.lows, own.highs, own.counts] for own in histograms])
    lows, highs, counts = buckets[np.argsort(buckets[:, 0] + buckets[:, 1], kind="stable")].T
    return Histogram(lows, highs, counts, sum(own.missing for own in histograms))


def _has_pile(histogram: Histogram) -> bool:
    """Whether one value is common enough for a component of a mixture to close in on it."""
    shares = histogram.counts / histogram.counts.sum()
    beside = np.maximum(np.r_[0, shares[:-1]], np.r_[shares[1:], 0])
    heavy = shares >= np.clip(STANDS_OUT * beside, SMALL_PILE, PILE)
    return bool((heavy & (histogram.lows == histogram.highs)).any())
