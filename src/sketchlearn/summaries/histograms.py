"""A fine histogram of each number and date, which is exact while a column has few values."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from sketchlearn.base import limits
from sketchlearn.base.archive import Arrays, require, shaped
from sketchlearn.base.arrays import Array
from sketchlearn.summaries.grid import Grid
from sketchlearn.summaries.protocol import remaining, restored_counts, stored_counts
from sketchlearn.tables.batch import Batch

ValueCounts: TypeAlias = tuple[Array, Array]  # distinct values, rising, and the weight of each
_NO_VALUES: ValueCounts = np.empty(0), np.empty(0)
PILE = 0.1  # of a column's cells; a value with as many is a pile, whatever its neighbours hold
SMALL_PILE, STANDS_OUT = 0.04, 4  # so is one with this share, and this many times theirs


@dataclass(frozen=True, eq=False)
class Histogram:
    """The buckets of one column that hold any rows, in order. An exact value has low = high."""

    lows: Array
    highs: Array
    counts: Array
    missing: float

    def within(self, low: float, high: float, whole: bool) -> "Histogram":
        """Narrow the buckets to the column's range, and to whole numbers if it has no others."""
        lows, highs = np.clip(self.lows, low, high), np.clip(self.highs, low, high)
        if whole:
            lows, highs = np.ceil(lows), np.floor(highs)
        return Histogram(lows, np.maximum(lows, highs), self.counts, self.missing)

    def split(self, edges: Array) -> list["Histogram"]:
        """The buckets below the first of these edges, and those from each edge up."""
        cuts = np.searchsorted(self.lows, edges)
        pieces = (np.split(array, cuts) for array in (self.lows, self.highs, self.counts))
        return [
            Histogram(low, high, counts, 0.0) for low, high, counts in zip(*pieces, strict=True)
        ]

    @property
    def has_pile(self) -> bool:
        """Whether one value is common enough for a component of a mixture to close in on it."""
        shares = self.counts / self.counts.sum()
        beside = np.maximum(np.r_[0, shares[:-1]], np.r_[shares[1:], 0])
        heavy = shares >= np.clip(STANDS_OUT * beside, SMALL_PILE, PILE)
        return bool((heavy & (self.lows == self.highs)).any())

    def moments(self) -> tuple[float, float]:
        """The mean and the variance; zeros if it holds no rows."""
        if not len(self.counts):
            return 0.0, 0.0
        middles, shares = (self.lows + self.highs) / 2, self.counts / self.counts.sum()
        mean = shares @ middles
        return mean, shares @ ((middles - mean) ** 2 + (self.highs - self.lows) ** 2 / 12)

    def at(self, shares: Array, whole: bool) -> Array:
        """The inverse of the distribution function. Rows are taken to fill a bucket evenly."""
        ends = np.cumsum(self.counts)
        bucket = np.minimum(np.searchsorted(ends, shares * ends[-1], "right"), len(ends) - 1)
        inside = np.clip(1 - (ends[bucket] - shares * ends[-1]) / self.counts[bucket], 0, 1)
        low, high = self.lows[bucket], self.highs[bucket]
        values = low + inside * (high - low + whole)
        return np.minimum(np.floor(values) if whole else values, high)

    def quantile(self, shares: Array, rows: float, whole: bool) -> Array:
        """Interpolated between the sorted values of so many rows, as NumPy does by default."""
        if not len(self.counts):
            return np.full(shares.shape, np.nan)
        place = shares * max(rows - 1, 0)
        below, above = (self.at((np.floor(place) + k + 0.5) / rows, whole) for k in (0, 1))
        between = below + place % 1 * (above - below)
        return np.select([shares == 0, shares == 1], [self.lows[0], self.highs[-1]], between)


@dataclass(frozen=True, eq=False)
class Histograms:
    """The weight in each bucket of a grid.

    For the columns that are still `exact`, `strays` counts by value whatever fell between the
    grid's points. A column stops being exact when it has more than `limits.EXACT_VALUES` of those.
    """

    grid: Grid
    counts: Array
    exact: Array
    strays: Mapping[int, ValueCounts]

    def __add__(self, other: "Histograms") -> "Histograms":
        return self._combined(other, np.add)

    def __sub__(self, other: "Histograms") -> "Histograms":
        return self._combined(other, remaining)

    def _combined(
        self, other: "Histograms", operation: Callable[[Array, Array], Array]
    ) -> "Histograms":
        exact, strays = self.exact & other.exact, {}
        for column in self.strays.keys() | other.strays.keys():
            if exact[column]:
                sides = [side.strays.get(column, _NO_VALUES) for side in (self, other)]
                values = np.union1d(sides[0][0], sides[1][0])
                mine, theirs = (
                    np.bincount(np.searchsorted(values, own), weights, len(values))
                    for own, weights in sides
                )
                weights = operation(mine, theirs)
                strays[column] = values[weights > 0], weights[weights > 0]
        return _limited(self.grid, operation(self.counts, other.counts), exact, strays)

    def column(self, index: int) -> Histogram:
        span = self.grid.span(index)
        edges, counts = self.grid.edges[span], self.counts[span]
        lows, highs, weights = edges[:-1], np.nextafter(edges[1:], -np.inf), counts[:-1]
        if self.exact[index]:
            values, stray_weights = self.strays.get(index, _NO_VALUES)
            is_point = ~self.grid.is_range[span][:-1]
            lows, weights = np.r_[lows[is_point], values], np.r_[weights[is_point], stray_weights]
            highs = lows
        kept = np.flatnonzero(weights)
        kept = kept[np.argsort(lows[kept])]
        return Histogram(lows[kept], highs[kept], weights[kept], float(counts[-1]))

    def ranges(self) -> tuple[Array, Array]:
        """Bounds on each column's values, from its first and last buckets that hold any."""
        columns = [self.column(index) for index in range(len(self.exact))]
        lows = [column.lows.min(initial=np.inf) for column in columns]
        return np.array(lows), np.array([column.highs.max(initial=-np.inf) for column in columns])

    def arrays(self) -> dict[str, Array]:
        strays = [self.strays.get(column, _NO_VALUES) for column in range(len(self.exact))]
        lengths = np.where(self.exact, [len(values) for values, _ in strays], -1)
        return {
            "counts": stored_counts(self.counts),
            "strays": lengths.astype(np.int16),
            "stray_values": np.concatenate([values for values, _ in strays]),
            "stray_counts": stored_counts(np.concatenate([weights for _, weights in strays])),
        }


def _limited(
    grid: Grid, counts: Array, exact: Array, strays: Mapping[int, ValueCounts]
) -> Histograms:
    kept = {c: tally for c, tally in strays.items() if len(tally[0]) <= limits.EXACT_VALUES}
    exact = exact.copy()
    exact[list(strays.keys() - kept.keys())] = False
    return Histograms(grid, counts, exact, kept)


@dataclass(frozen=True)
class HistogramSummariser:
    """The summariser for the `Histograms` of the numbers and then the dates."""

    grid: Grid

    @property
    def summary_bytes(self) -> int:
        return 8 * len(self.grid.edges)

    def summarise(self, batch: Batch) -> Histograms:
        from sketchlearn.summaries.counting_loops import counted_singly

        grid, columns = self.grid, batch.continuous
        buckets = grid.buckets(batch)
        counts = counted_singly(buckets, grid.starts, batch.weights_or_empty)
        has_strays = np.add.reduceat(counts * grid.is_range, grid.starts[:-1]) > 0
        strays = {}
        for column in np.flatnonzero(grid.by_value & has_strays).tolist():
            rows = np.flatnonzero(grid.is_range[grid.span(column)].take(buckets[column]))
            # The first few usually show that there are too many, which saves sorting them all.
            first = rows[: 2 * limits.EXACT_VALUES]
            rows = first if len(np.unique(columns[column, first])) > limits.EXACT_VALUES else rows
            values, places = np.unique(columns[column, rows], return_inverse=True)
            weights = None if batch.weights is None else batch.weights[rows]
            strays[column] = values, np.bincount(places, weights).astype(np.float64)
        return _limited(grid, counts, grid.by_value, strays)

    def summarise_on_device(self, rows: Any, flags: Any) -> Histograms:
        """The driver flags no row that has a stray value, so there are none to count here."""
        from sketchlearn.summaries.cuda_loops import count_buckets, counted

        grid = self.grid
        counts = counted(count_buckets, rows, flags, grid.edges, grid.starts, len(grid.edges))
        return Histograms(grid, counts, grid.by_value, {})

    def restore(self, arrays: Arrays) -> Histograms:
        lengths = shaped(arrays["strays"], len(self.grid.scales), kinds="i").astype(int)
        ends = np.cumsum(np.maximum(lengths, 0))
        values = np.split(shaped(arrays["stray_values"], ends[-1]), ends[:-1])
        weights = np.split(restored_counts(arrays["stray_counts"], ends[-1]), ends[:-1])
        strays = {c: (values[c], weights[c]) for c in np.flatnonzero(lengths > 0).tolist()}
        require(all((np.diff(own) > 0).all() for own, _ in strays.values()))
        counts = restored_counts(arrays["counts"], len(self.grid.edges))
        return Histograms(self.grid, counts, lengths >= 0, strays)
