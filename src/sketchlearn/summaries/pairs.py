"""Pair tables: for every two columns, the weight in each combination of their coarse bins."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sketchlearn.base import limits
from sketchlearn.base.archive import Arrays, require, shaped
from sketchlearn.base.arrays import Array, compilable
from sketchlearn.summaries.bins import ColumnBins
from sketchlearn.summaries.grid import Grid
from sketchlearn.summaries.protocol import PlanPart, remaining, restored_counts, stored_counts
from sketchlearn.tables.batch import Batch, Coded
from sketchlearn.tables.schema import Schema

MOST_BINS = 255  # for one column, so that an entry of a pair table has a 16-bit number


def paired_columns(schema: Schema) -> Sequence[str]:
    """Every column or, of a table too wide for that, the dates and categories."""
    if len(schema) <= limits.PAIRED_COLUMNS:
        return schema.names
    return [column.name for column in schema if column.kind != "number"][: limits.PAIRED_COLUMNS]


@dataclass(frozen=True, eq=False)
class Binning(PlanPart):
    """The coarse bins of each paired column."""

    in_header = True
    unlike = "their pair tables were calibrated on different rows"

    schema: Schema
    bins: Mapping[str, ColumnBins]

    def __getitem__(self, name: str) -> ColumnBins:
        return self.bins[name]

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The paired numbers, dates and categories, in that order."""
        return tuple(name for name in self.schema.by_kind if name in self.bins)

    @cached_property
    def sizes(self) -> Array:
        return np.array([len(self[name]) for name in self.columns], np.int64)

    @cached_property
    def spans(self) -> dict[str, slice]:
        """Each column's stretch, when the bins of all are laid end to end."""
        ends = itertools.pairwise(np.cumsum([0, *self.sizes]).tolist())
        return dict(zip(self.columns, itertools.starmap(slice, ends), strict=True))

    @cached_property
    def starts(self) -> dict[tuple[int, int], int]:
        """Where each pair's table begins. They follow the columns' own counts."""
        pairs = list(itertools.combinations(range(len(self.sizes)), 2))
        lengths = [self.sizes.sum(), *(self.sizes[j] * self.sizes[k] for j, k in pairs)]
        return dict(zip(pairs, np.cumsum(lengths).tolist(), strict=False))

    @cached_property
    def entries(self) -> int:
        """Of the columns' own counts and of all the tables."""
        return int(self.sizes.sum() + (self.sizes.sum() ** 2 - self.sizes @ self.sizes) // 2)

    @cached_property
    def _tables(self) -> Array:
        """Each column's own counts and then each pair's, as the counting loop takes them."""
        singles = [(span.start, k, 0, k) for k, span in enumerate(self.spans.values())]
        pairs = [(start, j, self.sizes[k], k) for (j, k), start in self.starts.items()]
        return np.array(singles + pairs)

    def count(self, bins: Array, weights: Array | None = None) -> "Pairs":
        """The tables of some rows, from their bins as uint16, `columns` × rows."""
        from sketchlearn.summaries.counting_loops import counted

        each = np.empty(0) if weights is None else compilable(weights)
        return Pairs(self, counted(bins, self._tables, self.entries, each))

    def fields(self) -> dict[str, Any]:
        bins = self.bins.items()
        return {
            "edges": {name: own.edges.tolist() for name, own in bins if not own.is_category},
            "levels": {name: list(own.levels) for name, own in bins if own.is_category},
        }

    @classmethod
    def from_file(cls, schema: Schema, fields: Any, arrays: Arrays) -> "Binning":
        edges, levels = fields["edges"], fields["levels"]
        require(set(edges) <= set(schema.continuous) and set(levels) <= set(schema.categories))
        bins = {name: ColumnBins(shaped(own, None)) for name, own in edges.items()}
        bins |= {name: ColumnBins.of_levels(tuple(map(str, own))) for name, own in levels.items()}
        require(all((np.diff(own.edges) > 0).all() for own in bins.values()))
        binning = cls(schema, bins)
        require(len(binning.sizes) <= limits.PAIRED_COLUMNS and binning.sizes.max() <= MOST_BINS)
        return binning


@dataclass(frozen=True, eq=False)
class Pairs:
    """Each column's weight by bin, and then the table of each pair, end to end."""

    binning: Binning
    counts: Array

    def __add__(self, other: "Pairs") -> "Pairs":
        return Pairs(self.binning, self.counts + other.counts)

    def __sub__(self, other: "Pairs") -> "Pairs":
        return Pairs(self.binning, remaining(self.counts, other.counts))

    def margin(self, name: str) -> Array:
        """The weight in each of one column's bins."""
        return self.counts[self.binning.spans[name]]

    def table(self, first: str, second: str) -> Array:
        """The first column's bins × the second's."""
        j, k = (self.binning.columns.index(name) for name in (first, second))
        if j == k:
            return np.diag(self.margin(first))
        if j > k:
            return self.table(second, first).T
        down, across = self.binning.sizes[[j, k]]
        return self.counts[self.binning.starts[j, k] :][: down * across].reshape(down, across)

    def upper_matrix(self) -> Array:
        """All the tables as the blocks above the diagonal of one matrix, bins × bins."""
        spans, matrix = self.binning.spans, np.zeros((self.binning.sizes.sum(),) * 2)
        for first, second in itertools.combinations(spans, 2):
            matrix[spans[first], spans[second]] = self.table(first, second)
        return matrix

    def arrays(self) -> dict[str, Array]:
        return {"counts": stored_counts(self.counts)}


def rank_correlation(table: Array) -> float:
    """Spearman's, from a table of ordered bins. It is 0 if either column has a single one."""
    shares = table / table.sum()
    down, across = shares.sum(axis=1), shares.sum(axis=0)
    a, b = (np.cumsum(own) - own / 2 - 0.5 for own in (down, across))
    variances = (down @ a**2) * (across @ b**2)
    return float(a @ shares @ b / np.sqrt(variances)) if variances > 1e-24 else 0.0


class PairCounter:
    """The summariser for `Pairs`. A bin is a run of the grid's buckets, so it needs no search."""

    def __init__(self, binning: Binning, grid: Grid | None) -> None:
        self.binning, self.grid, schema = binning, grid, binning.schema
        self._bin_of_bucket = {
            place: grid.bins_of_buckets(place, binning[name])
            for place, name in enumerate(schema.continuous)
            if grid and name in binning.bins
        }

    @property
    def summary_bytes(self) -> int:
        return 8 * self.binning.entries

    def bins(self, batch: Batch) -> Array:
        """Each cell's bin, as paired columns × rows."""
        from sketchlearn.summaries.counting_loops import look_up

        binning = self.binning
        bins = np.empty((len(binning.columns), len(batch)), np.uint16)
        columns = iter(bins)
        for place, table in self._bin_of_bucket.items():
            assert self.grid is not None
            look_up(table, self.grid.buckets(batch)[place], next(columns))
        for name, cells in zip(binning.schema.categories, batch.categories, strict=True):
            if name in binning.bins:
                each = Coded(np.arange(-1, len(cells.levels)), cells.levels)
                look_up(binning[name](each).astype(np.uint16), cells.slots, next(columns))
        return bins

    def summarise(self, batch: Batch) -> Pairs:
        return self.binning.count(self.bins(batch), batch.weights)

    def summarise_on_device(self, rows: Any, flags: Any) -> Pairs:
        from sketchlearn.summaries.cuda_loops import count_pairs, counted

        binning, starts = self.binning, np.cumsum([0, *self.binning.sizes])
        edges = np.concatenate([np.r_[-np.inf, binning[n].edges, np.inf] for n in binning.columns])
        return Pairs(binning, counted(count_pairs, rows, flags, edges, starts, binning.entries))

    def restore(self, arrays: Arrays) -> Pairs:
        return Pairs(self.binning, restored_counts(arrays["counts"], self.binning.entries))
