"""What a sketch knows of one column, in the terms that a user asks in."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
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
from sketchlearn.summaries.pairs import Pairs
from sketchlearn.summaries.row_count import RowCount
from sketchlearn.tables.batch import Coded
from sketchlearn.tables.dates import DAY, as_datetimes, date_text
from sketchlearn.tables.schema import Column

YEARS = (1500, 2200)  # a column of whole numbers in this range is taken for years
QUANTILES = (0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99)  # that `info` gives
OTHER = "(other)"


def tidy_count(weight: float) -> int | float:
    return int(weight) if weight % 1 == 0 else float(weight)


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
        fields = {"name": self.name, "kind": self.kind, "missing": tidy_count(self.missing)}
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
        return {level: tidy_count(weight) for level, weight in ranked}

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
        return self.value(value) if self.kind == "date" else tidy_count(value)

    def counts(self) -> dict[Any, int | float]:
        histogram = self.known_histogram()
        if (histogram.lows < histogram.highs).any():
            raise InputError(
                f"{self.name} has over {limits.EXACT_VALUES} values, so they were not counted one "
                "by one; ask for its quantiles, or sketch it with --categories"
            )
        order = np.argsort(-histogram.counts, kind="stable")
        return {self.key(histogram.lows[k]): tidy_count(histogram.counts[k]) for k in order}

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
