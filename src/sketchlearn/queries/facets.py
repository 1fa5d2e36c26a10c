"""What a question asks of one column: which of its cells count, and in which group each is."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sketchlearn.base import limits
from sketchlearn.base.arrays import Array
from sketchlearn.base.errors import InputError
from sketchlearn.decoding.conditions import Condition
from sketchlearn.sketching.column_profiles import CategoryProfile, ColumnProfile, ContinuousProfile
from sketchlearn.summaries.bins import ColumnBins
from sketchlearn.tables.batch import Coded
from sketchlearn.tables.dates import date_part

OUT, MIXED = -1, -2  # in place of a group: for cells that do not count, and for a mixture
UNITS = {"day": "D", "week": "D", "month": "M", "year": "Y"}


@dataclass(frozen=True, eq=False)
class Facet:
    """A column's *pieces* are its levels or its histogram's buckets, and then its missing cells."""

    column: ColumnProfile
    conditions: Sequence[Condition] = ()
    groups: bool = False  # whether the question is by this column
    every: str | None = None  # the period, if it is by a date's

    @cached_property
    def _keys(self) -> Array:
        """A number for each group of a number or date, rising."""
        column = self.column
        assert isinstance(column, ContinuousProfile)
        histogram = column.known_histogram()
        if self.every and len(histogram.lows):
            first, last = self._key_of(np.r_[histogram.lows[0], histogram.highs[-1]])
            if (histogram.lows < histogram.highs).any():
                limits.check_count(
                    int(last - first) + 1, f"the periods of {column.name}", limits.LEVELS
                )
                return np.arange(first, last + 1)
        elif (histogram.lows < histogram.highs).any():
            if column.whole and histogram.highs[-1] - histogram.lows[0] < limits.LEVELS:
                return np.arange(histogram.lows[0], histogram.highs[-1] + 1)
            advice = "give a period, such as a month" if column.kind == "date" else "ask for ranges"
            raise InputError(f"{column.name} has too many values to group by; {advice}")
        return np.unique(self._key_of(histogram.lows))

    def _key_of(self, cells: Array) -> Array:
        """A period is counted from 1970. Weeks start on Monday."""
        column = self.column.column
        if self.every in ("day", "week"):
            days = date_part(cells, "date", column)
            return days if self.every == "day" else (days + 3) // 7
        if not self.every:
            return cells
        years = date_part(cells, "year", column) - 1970
        return years if self.every == "year" else 12 * years + date_part(cells, "month", column) - 1

    @cached_property
    def names(self) -> list[Any]:
        """Of its groups. The last, None, is that of the missing cells."""
        column = self.column
        if not self.groups:
            return [None]
        if isinstance(column, CategoryProfile):
            return [*sorted(column.levels), None]
        assert isinstance(column, ContinuousProfile)
        if self.every:
            starts = 7 * self._keys - 3 if self.every == "week" else self._keys
            return [
                *starts.astype(int).astype(f"M8[{UNITS[self.every]}]").astype(str).tolist(),
                None,
            ]
        return [*map(column.key, self._keys.tolist()), None]

    def labels(self, cells: Array | Coded) -> Array:
        """The group of each cell, or OUT."""
        last = len(self.names) - 1
        if isinstance(cells, Coded) and len(cells) > len(cells.levels) + 1:
            return self.labels(Coded(np.r_[: len(cells.levels), -1], cells.levels)).take(
                cells.codes
            )
        if not self.groups:
            found = np.zeros(len(cells), np.intp)
        elif isinstance(cells, Coded):
            found = cells.places({name: k for k, name in enumerate(self.names)}, OUT, last)
        else:
            places = np.searchsorted(self._keys[:-1], self._key_of(cells))
            found = np.where(np.isnan(cells), last, places)
        for condition in self.conditions:
            found[~condition.holds(cells)] = OUT
        return found

    @property
    def is_by_value(self) -> bool:
        """Whether each piece holds one value."""
        histogram = getattr(self.column, "histogram", None)
        return histogram is None or bool((histogram.lows == histogram.highs).all())

    @cached_property
    def weights(self) -> Array:
        """Of each piece."""
        column = self.column
        if isinstance(column, CategoryProfile):
            return np.array([*column.levels.values(), column.missing])
        assert isinstance(column, ContinuousProfile)
        return np.r_[column.known_histogram().counts, column.missing]

    @cached_property
    def lows(self) -> Array | Coded:
        """The least cell of each piece."""
        if isinstance(column := self.column, CategoryProfile):
            return Coded.of([*column.levels, None])
        assert isinstance(column, ContinuousProfile)
        return np.r_[column.known_histogram().lows, np.nan]

    @cached_property
    def of_pieces(self) -> Array:
        """The label of all of each piece's cells, or MIXED."""
        labels, lows = self.labels(self.lows), self.lows
        if isinstance(lows, Coded):
            return labels
        assert isinstance(self.column, ContinuousProfile)
        highs = np.r_[self.column.known_histogram().highs, np.nan]
        mixed = labels != self.labels(highs)
        for value in (float(own.value) for own in self.conditions if own.value is not None):
            mixed |= (lows < value) & (value < highs)
        return np.where(mixed, MIXED, labels)

    def piece_of(self, cells: Array | Coded) -> Array:
        last = len(self.weights) - 1
        if isinstance(cells, Coded):
            assert isinstance(self.lows, Coded)
            return cells.places({level: k for k, level in enumerate(self.lows.levels)}, last, last)
        assert not isinstance(self.lows, Coded)
        return np.where(np.isnan(cells), last, np.searchsorted(self.lows[1:-1], cells, "right"))

    def of_bins(self, bins: ColumnBins) -> Array:
        """The same for each of some bins. One without rows is OUT."""
        used = self.weights > 0
        places, labels = bins(self.lows)[used], self.of_pieces[used]
        found = np.full(len(bins), OUT)
        found[places] = labels
        found[places[found[places] != labels]] = MIXED
        return found

    @property
    def share(self) -> float:
        """About that of the rows which one of its groups holds."""
        kept = self.weights * (self.of_pieces != OUT)
        return float(kept.sum() / self.weights.sum() / max(len(self.names) - 1, 1))
