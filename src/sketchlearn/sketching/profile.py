"""What a sketch knows of all its columns, and of each pair."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from sketchlearn.base import limits
from sketchlearn.base.errors import InputError
from sketchlearn.sketching.column_profiles import (
    CategoryProfile,
    ColumnProfile,
    ContinuousProfile,
    tidy_count,
)
from sketchlearn.summaries.bins import ColumnBins
from sketchlearn.summaries.histograms import Histogram
from sketchlearn.summaries.moments import Moments
from sketchlearn.summaries.pairs import Pairs, rank_correlation
from sketchlearn.summaries.rules.determinations import CountedDetermination
from sketchlearn.summaries.rules.formulas import CountedFormula
from sketchlearn.summaries.rules.steps import Rules
from sketchlearn.summaries.subtotals import LevelSums
from sketchlearn.summaries.trees.tables import TreeTables
from sketchlearn.tables.names import as_names, find

# A bin is crowded if it holds so large a share of the rows, and hides so much of the variance. So
# is the bin of other levels if two of them each hold a sizeable share.
CROWDED_SHARE, CROWDED_VARIANCE, SIZEABLE_LEVEL = 0.2, 0.3, 0.05


def unpaired(names: Sequence[str]) -> InputError:
    return InputError(
        f"this needs pair tables for {', '.join(names[:3])}, which a sketch does not have past "
        f"{limits.PAIRED_COLUMNS} columns, with very many groups, or if it has given features or "
        "began in format 1"
    )


@dataclass(frozen=True, eq=False)
class Profile:
    columns: Mapping[str, ColumnProfile]  # in the table's order
    pairs: Pairs | None = None
    rules: Rules | None = None  # those that no row has broken
    date_moments: Moments | None = None
    pair_noise: float = 0.0  # the total variation that privacy noise adds to a small pair table
    trees: TreeTables | None = None
    level_sums: Mapping[str, LevelSums] = field(default_factory=dict)  # by category
    formulas: Sequence[CountedFormula] = ()
    determinations: Sequence[CountedDetermination] = ()

    def __getitem__(self, name: str | int) -> ColumnProfile:
        return self.columns[find(as_names([name]), self.columns, "the sketch")[0]]

    def continuous(self, name: str) -> ContinuousProfile:
        """A column that is known to be a number or a date."""
        column = self.columns[name]
        assert isinstance(column, ContinuousProfile)
        return column

    def bin_histograms(self, name: str) -> list[Histogram]:
        """The fine histogram within each of a column's bins, but for that of missing cells."""
        return self.continuous(name).bin_histograms(self.pairs_of(name))

    def nearest_bins(self, name: str) -> ColumnBins:
        """A column's bins, such that a blurred value between two real ones goes with the nearer."""
        histogram = self.continuous(name).known_histogram()
        above = np.searchsorted(histogram.lows, self.pairs_of(name).binning[name].edges)
        lower, upper = np.r_[-np.inf, histogram.highs][above], np.r_[histogram.lows, np.inf][above]
        # Where two buckets touch, their midpoint may round down to a value of the lower one.
        return ColumnBins(np.maximum((lower + upper) / 2, np.nextafter(lower, np.inf)))

    def is_paired(self, name: str) -> bool:
        return self.pairs is not None and name in self.pairs.binning.bins

    @property
    def has_histograms(self) -> bool:
        """Whether every number and date has one."""
        own = (c for c in self.columns.values() if isinstance(c, ContinuousProfile))
        return all(column.histogram is not None for column in own)

    def pairs_of(self, *names: str) -> Pairs:
        """The pair tables, which must hold these columns."""
        lacking = [name for name in names if not self.is_paired(name)]
        if lacking or self.pairs is None:
            raise unpaired(lacking)
        return self.pairs

    def association(self, first: str, second: str) -> tuple[str, float]:
        """How strongly two columns go together where both are present, and the measure's name.

        That is Spearman's correlation of the bins or, with a category, Cramér's V from 0 to 1.
        """
        table = self.pairs_of(first, second).table(first, second)[:-1, :-1]
        ordered = self[first].kind != "category" != self[second].kind
        name = "rank correlation" if ordered else "association"
        table = table[table.any(axis=1)][:, table.any(axis=0)]
        if min(table.shape) < 2:
            return name, 0.0
        if ordered:
            return name, rank_correlation(table)
        count, shares = self[first].count, table / table.sum()
        down, across = shares.sum(axis=1), shares.sum(axis=0)
        rows = table.sum() * count.effective_rows / count.weight
        noise = (len(down) - 1) * (len(across) - 1) / rows
        square = np.sum(shares**2 / np.outer(down, across)) - 1 - noise
        return name, float(np.sqrt(max(square, 0) / (min(table.shape) - 1)))

    @cached_property
    def crowded(self) -> frozenset[str]:
        """All the paired columns that are crowded."""
        return frozenset(filter(self.is_crowded, filter(self.is_paired, self.columns)))

    def is_crowded(self, name: str) -> bool:
        """Whether later rows have piled into one of a column's bins, which hides their variety."""
        column, pairs = self[name], self.pairs_of(name)
        if column.errors:  # a private sketch chooses its bins after the pass
            return False
        if isinstance(column, CategoryProfile):
            others = sorted([0, 0, *column.others(pairs.binning[name]).values()])
            return others[-2] > SIZEABLE_LEVEL * column.count.weight
        assert isinstance(column, ContinuousProfile)
        bins = column.bin_histograms(pairs)  # a column that grows both ways fills both end bins
        shares = np.array([own.counts.sum() for own in bins]) / (column.present or 1)
        hidden = shares * (shares > CROWDED_SHARE) @ [own.moments()[1] for own in bins]
        return bool(hidden > CROWDED_VARIANCE * column.deviation**2 > 0)

    def cross_table(self, first: str | int, second: str | int) -> dict[Any, dict[Any, int | float]]:
        down, across = self[first], self[second]
        pairs = self.pairs_of(down.name, across.name)
        table = pairs.table(down.name, across.name)[:-1, :-1]
        labels, other_labels = down.bin_labels(pairs), across.bin_labels(pairs)
        used = np.flatnonzero(table.any(axis=0))
        return {
            labels[j]: {other_labels[k]: tidy_count(table[j, k]) for k in used}
            for j in np.flatnonzero(table.any(axis=1))
        }
