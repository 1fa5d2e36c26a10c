"""What a sketch knows of each column, and of each pair, in the terms that a user asks in."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from sketchlearn.base import limits
from sketchlearn.base.arrays import Array
from sketchlearn.base.display import number, share, shortened
from sketchlearn.base.errors import InputError, counted
from sketchlearn.summaries.bins import ColumnBins
from sketchlearn.summaries.histograms import Histogram
from sketchlearn.summaries.moments import Moments
from sketchlearn.summaries.pairs import Pairs, rank_correlation
from sketchlearn.summaries.row_count import RowCount
from sketchlearn.summaries.rules.determinations import CountedDetermination
from sketchlearn.summaries.rules.formulas import CountedFormula
from sketchlearn.summaries.rules.steps import Rules
from sketchlearn.summaries.subtotals import LevelSums
from sketchlearn.summaries.trees.tables import TreeTables
from sketchlearn.tables.batch import Coded
from sketchlearn.tables.dates import DAY, as_datetimes, date_text
from sketchlearn.tables.names import as_names, find
from sketchlearn.tables.schema import Column

YEARS = (1500, 2200)  # a column of whole numbers in this range is taken for years
QUANTILES = (0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99)  # that `info` gives
OTHER = "(other)"
# A bin is crowded if it holds so large a share of the rows, and hides so much of the variance. So
# is the bin of other levels if two of them each hold a sizeable share.
CROWDED_SHARE, CROWDED_VARIANCE, SIZEABLE_LEVEL = 0.2, 0.3, 0.05


def _tidy(weight: float) -> int | float:
    return int(weight) if weight % 1 == 0 else float(weight)


def unpaired(names: Sequence[str]) -> InputError:
    return InputError(
        f"this needs pair tables for {', '.join(names[:3])}, which a sketch does not have past "
        f"{limits.PAIRED_COLUMNS} columns, with very many groups, or if it has given features or "
        "began in format 1"
    )


@dataclass(frozen=True)
class Errors:
    """The standard errors that privacy noise leaves in one column's figures."""

    count: float  # of the missing cells, and of each level
    mean: float = np.nan
    deviation: float = np.nan
    quantiles: Mapping[float, float] = field(default_factory=dict)  # at `QUANTILES`
    rank: float = 0.0  # the most that the share of the rows below any value is likely to be off
    # How far rows that the noise may hide in a thin tail would move the mean, and the variance.
    hidden: tuple[float, float] = (0.0, 0.0)

    def fields(self) -> dict[str, Any]:
        if np.isnan(self.mean):
            return {"missing": self.count, "counts": self.count}
        quantiles = {str(q): error for q, error in self.quantiles.items()} or None
        return {
            "missing": self.count,
            "mean": self.mean,
            "std": self.deviation,
            "quantiles": quantiles,
        }


@dataclass(frozen=True, eq=False)
class ColumnProfile(ABC):
    column: Column
    count: RowCount  # of all the rows
    missing: float  # the weight of the missing cells
    errors: Errors | None = field(default=None, kw_only=True)  # in a private sketch

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def kind(self) -> str:
        return self.column.kind

    @property
    def present(self) -> float:
        return self.count.weight - self.missing

    @property
    def count_variance(self) -> float:
        """Of the noise in each of its counts, which is 0 if they are exact."""
        return self.errors.count**2 if self.errors else 0.0

    def missing_text(self) -> str:
        return share(self.missing / self.count.weight) if self.missing else ""

    def fields(self) -> dict[str, Any]:
        fields = {"name": self.name, "kind": self.kind, "missing": _tidy(self.missing)}
        return fields | ({"errors": self.errors.fields()} if self.errors else {})

    def typed_quantiles(self, q: Any) -> Array:
        raise InputError(f"{self.name} is a category, so it has counts and no quantiles")

    @abstractmethod
    def counts(self) -> dict[Any, int | float]: ...

    @abstractmethod
    def by_bin(self, bins: ColumnBins) -> Array:
        """The weight in each of some bins. A number's must be runs of its buckets."""

    @abstractmethod
    def overview(self) -> str:
        """The column's values in a few words."""

    @abstractmethod
    def bin_labels(self, pairs: Pairs) -> list[Any]:
        """What each of its bins in the pair tables holds, but for the bin of missing cells."""


@dataclass(frozen=True, eq=False)
class CategoryProfile(ColumnProfile):
    levels: Mapping[str, float]

    def counts(self) -> dict[Any, int | float]:
        ranked = sorted(self.levels.items(), key=lambda item: (-item[1], item[0]))
        return {level: _tidy(weight) for level, weight in ranked}

    def fields(self) -> dict[str, Any]:
        return super().fields() | {"counts": self.counts()}

    def by_bin(self, bins: ColumnBins) -> Array:
        places = np.r_[bins(Coded.of(self.levels)), bins.missing]
        return np.bincount(places, [*self.levels.values(), self.missing])

    def commonest(self, most: int = 3) -> str:
        ranked = list(self.counts().items())[:most]
        return ", ".join(f"{shortened(k)} {share(n / self.count.weight)}" for k, n in ranked)

    def overview(self) -> str:
        return f"{counted(len(self.levels), 'level')}: {self.commonest()}" if self.levels else ""

    def others(self, bins: ColumnBins) -> dict[str, float]:
        """The levels that share one bin."""
        own = set(bins.levels)
        return {level: weight for level, weight in self.levels.items() if level not in own}

    def bin_labels(self, pairs: Pairs) -> list[Any]:
        others = list(self.others(pairs.binning[self.name]))
        return [*pairs.binning[self.name].levels, others[0] if len(others) == 1 else OTHER]


@dataclass(frozen=True, eq=False)
class ContinuousProfile(ColumnProfile):
    """A number or a date. Its figures are over the cells present, and NaN if there are none."""

    mean: float
    deviation: float
    low: float
    high: float
    whole: bool
    histogram: Histogram | None

    def known_histogram(self) -> Histogram:
        if self.histogram is None:
            raise InputError(
                f"this needs the histogram of {self.name}, which a sketch does not have if it "
                "has given features or began in format 1"
            )
        return self.histogram

    def by_bin(self, bins: ColumnBins) -> Array:
        histogram = self.known_histogram()
        return np.bincount(
            bins(np.r_[histogram.lows, np.nan]), np.r_[histogram.counts, self.missing]
        )

    def quantiles(self, shares: Array) -> Array:
        # Weights stand for repeated rows, unless they are too small to.
        rows = self.present * max(1, self.count.rows / (self.count.weight or 1))
        return self.known_histogram().quantile(shares, rows, self.whole)

    def typed_quantiles(self, q: Any) -> Array:
        shares = np.asarray(q)
        if shares.dtype.kind not in "iuf" or not ((shares >= 0) & (shares <= 1)).all():
            raise InputError(f"a quantile is a share from 0 to 1, not {q!r}")
        values = self.quantiles(shares.astype(np.float64))
        return as_datetimes(values, self.column.form) if self.kind == "date" else values

    def value(self, value: float) -> float | str | None:
        """As JSON holds it."""
        if np.isnan(value):
            return None
        return date_text(value, self.column.form) if self.kind == "date" else float(value)

    def text(self, value: float) -> str:
        if np.isnan(value):
            return ""
        if self.kind == "date":
            days = self.column.form == "datetime" and self.low % DAY == self.high % DAY == 0
            return date_text(round(value), "date" if days else self.column.form)
        if self.whole and value % 1 == 0 and abs(value) < 1e15:
            return f"{value:.0f}" if self._holds_years else f"{value:,.0f}"
        return self.mean_text(value, self._spread)

    def mean_text(self, value: float, spread: float) -> str:
        """A mean of some of its numbers, with the digits to show differences of `spread`."""
        text = number(value, spread)
        return text.replace(",", "") if self._holds_years else text

    @property
    def _holds_years(self) -> bool:
        """Years are written without a thousands separator."""
        return self.whole and self.low >= YEARS[0] and self.high <= YEARS[1]

    @cached_property
    def _spread(self) -> float:
        """The scale of the differences to show. A sentinel such as -999 inflates the deviation."""
        if self.histogram is None or not self.present:
            return self.deviation
        between = float(np.ptp(self.quantiles(np.array([0.25, 0.75]))))
        return min(self.deviation, 2 * between or self.deviation)

    def fields(self) -> dict[str, Any]:
        quantiles = None
        if self.histogram is not None:
            values = map(self.value, self.quantiles(np.array(QUANTILES)))
            quantiles = dict(zip(map(str, QUANTILES), values, strict=True))
        return super().fields() | {
            "mean": self.value(self.mean),
            "min": self.value(self.low),
            "max": self.value(self.high),
            "quantiles": quantiles,
        }

    def key(self, value: float) -> Any:
        return self.value(value) if self.kind == "date" else _tidy(value)

    def counts(self) -> dict[Any, int | float]:
        histogram = self.known_histogram()
        if (histogram.lows < histogram.highs).any():
            raise InputError(
                f"{self.name} has over {limits.EXACT_VALUES} values, so they were not counted one "
                "by one; ask for its quantiles, or sketch it with --categories"
            )
        order = np.argsort(-histogram.counts, kind="stable")
        return {self.key(histogram.lows[k]): _tidy(histogram.counts[k]) for k in order}

    def overview(self) -> str:
        if np.isnan(self.mean):
            return ""
        return f"{self.text(self.low)} to {self.text(self.high)}, mean {self.text(self.mean)}"

    def bin_histograms(self, pairs: Pairs) -> list[Histogram]:
        """The fine histogram within each bin, but for the bin of missing cells."""
        return self.known_histogram().split(pairs.binning[self.name].edges)

    def bin_labels(self, pairs: Pairs) -> list[Any]:
        labels = []
        for own in self.bin_histograms(pairs):
            low, high = own.lows.min(initial=np.inf), own.highs.max(initial=-np.inf)
            ends = [self.key(end) for end in (low, high)] if low <= high else [None, None]
            labels.append(ends[0] if low == high else f"{ends[0]} to {ends[1]}")
        return labels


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
            labels[j]: {other_labels[k]: _tidy(table[j, k]) for k in used}
            for j in np.flatnonzero(table.any(axis=1))
        }
