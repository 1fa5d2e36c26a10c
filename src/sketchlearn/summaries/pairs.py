"""Pair tables: for every two columns, the weight in each combination of their coarse bins."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sketchlearn.base import limits
from sketchlearn.base.archive import Arrays, require, shaped
from sketchlearn.base.arrays import Array
from sketchlearn.summaries.grid import Grid
from sketchlearn.summaries.protocol import remaining, restored_counts, stored_counts
from sketchlearn.tables.batch import Batch
from sketchlearn.tables.schema import Schema

MOST_BINS = 255  # for one column, so that a cell of a pair table has a 16-bit number


@dataclass(frozen=True, eq=False)
class Binning:
    """The coarse bins of the paired columns.

    A number or date has a bin below its first edge, and one from each edge up. A category has a bin
    for each listed level, and then one for all the others. Each column's last bin is for its
    missing cells.
    """

    schema: Schema
    edges: Mapping[str, Array]
    levels: Mapping[str, tuple[str, ...]]

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The paired numbers, dates and categories, in that order."""
        ordered = self.schema.numbers + self.schema.dates + self.schema.categories
        return tuple(name for name in ordered if name in self.edges or name in self.levels)

    @cached_property
    def sizes(self) -> Array:
        listed = (self.edges[n] if n in self.edges else self.levels[n] for n in self.columns)
        return np.array([len(own) + 2 for own in listed], np.int64)

    @cached_property
    def starts(self) -> dict[tuple[int, int], int]:
        """Where each pair's table begins. They follow the columns' own counts."""
        pairs = list(itertools.combinations(range(len(self.sizes)), 2))
        cells = [self.sizes.sum(), *(self.sizes[j] * self.sizes[k] for j, k in pairs)]
        return dict(zip(pairs, np.cumsum(cells).tolist(), strict=False))

    @property
    def cells(self) -> int:
        return int(self.sizes.sum() + (self.sizes.sum() ** 2 - self.sizes @ self.sizes) // 2)

    def fields(self) -> dict[str, Any]:
        """As a file holds it."""
        edges = {name: own.tolist() for name, own in self.edges.items()}
        return {"edges": edges, "levels": {name: list(own) for name, own in self.levels.items()}}

    @classmethod
    def from_fields(cls, schema: Schema, fields: Any) -> "Binning":
        edges = {name: shaped(own, None) for name, own in fields["edges"].items()}
        levels = {name: tuple(map(str, own)) for name, own in fields["levels"].items()}
        require(set(edges) <= {*schema.numbers, *schema.dates})
        require(set(levels) <= set(schema.categories))
        require(all((np.diff(own) > 0).all() for own in edges.values()))
        binning = cls(schema, edges, levels)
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
        index, sizes = self.binning.columns.index(name), self.binning.sizes
        return self.counts[sizes[:index].sum() :][: sizes[index]]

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
        sizes = self.binning.sizes
        ends, matrix = np.cumsum(sizes), np.zeros((sizes.sum(), sizes.sum()))
        for (j, k), start in self.binning.starts.items():
            table = self.counts[start : start + sizes[j] * sizes[k]].reshape(sizes[j], -1)
            matrix[ends[j] - sizes[j] : ends[j], ends[k] - sizes[k] : ends[k]] = table
        return matrix

    def arrays(self) -> dict[str, Array]:
        return {"counts": stored_counts(self.counts)}


class PairCounter:
    """The summariser for `Pairs`. A bin is a run of the grid's buckets, so it needs no search."""

    def __init__(self, binning: Binning, grid: Grid | None) -> None:
        self.binning, self.grid, schema = binning, grid, binning.schema
        self._bin_of_bucket = {}
        for place, name in enumerate(schema.numbers + schema.dates):
            if grid and name in binning.edges:
                edges, lows = np.r_[binning.edges[name], np.inf], grid.edges[grid.span(place)]
                self._bin_of_bucket[place] = np.searchsorted(edges, lows, "right").astype(np.uint16)

    @property
    def summary_bytes(self) -> int:
        return 8 * self.binning.cells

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
            if name in binning.levels:
                known = {level: place for place, level in enumerate(binning.levels[name])}
                next(columns)[:] = cells.places(known, len(known), len(known) + 1)
        return bins

    def summarise(self, batch: Batch) -> Pairs:
        from sketchlearn.summaries.counting_loops import count_buckets, count_pairs

        bins, weights, sizes = self.bins(batch), batch.weights_or_empty, self.binning.sizes
        margins = count_buckets(bins, np.cumsum([0, *sizes]), weights)
        kind = np.float64 if len(weights) else np.uint32
        tables = np.zeros(self.binning.cells - len(margins), kind)
        count_pairs(bins, sizes, weights, tables)
        return Pairs(self.binning, np.concatenate([margins, tables]))

    def restore(self, arrays: Arrays) -> Pairs:
        return Pairs(self.binning, restored_counts(arrays["counts"], self.binning.cells))
