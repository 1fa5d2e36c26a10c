"""Split a table by a date column into days, weeks or months."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from sketchlearn.base import limits
from sketchlearn.base.arrays import Array
from sketchlearn.base.errors import InputError, listing
from sketchlearn.sketching.sketch import MISSING_GROUP
from sketchlearn.tables.batch import Batch, Coded
from sketchlearn.tables.dates import date_part
from sketchlearn.tables.names import find
from sketchlearn.tables.schema import Column, Schema

Every = Literal["day", "week", "month"]
MONDAY = 4  # days from the start of 1970 to its first Monday
SEPARATOR = "\t"  # between a period and a group, in the key that their rows are summed under
LONG_GAP = 200  # periods; a seasonal business may well be shut for half a year


def key_of(period: str, group: str) -> str:
    return period + SEPARATOR + group


def by_period(keys: Iterable[str]) -> dict[str, dict[str, str]]:
    """For each period, in order, the key of each of its groups."""
    found: dict[str, dict[str, str]] = {}
    for key in sorted(keys):
        period, _, group = key.partition(SEPARATOR)
        found.setdefault(period, {})[group] = key
    return found


@dataclass(frozen=True)
class Periods:
    """A period is named by its first day, or as 2026-01 for a month. Weeks start on Monday.

    Days are those of the column's own time zone.
    """

    dates: Column
    place: int  # among the dates
    every: Every

    @classmethod
    def of(cls, schema: Schema, column: str, every: Every) -> "Periods":
        if every not in ("day", "week", "month"):
            raise InputError(f"a period is a day, a week or a month, not {every!r}")
        (name,) = find([column], schema.names, "the table")
        if schema[name].kind != "date" or schema[name].form == "time":
            dates = listing(n for n in schema.dates if schema[n].form != "time") or "none"
            raise InputError(
                f"periods need a column of dates, and {name} is not one; there are {dates}"
            )
        return cls(schema[name], schema.dates.index(name), every)

    @property
    def column(self) -> str:
        return self.dates.name

    def __call__(self, batch: Batch) -> Coded:
        """Each row's key, which is missing where its date is."""
        periods = self._of_dates(batch.dates[:, self.place])
        groups = batch.groups or Coded(np.zeros(len(batch), np.int32), [""])
        names = [MISSING_GROUP, *groups.levels]
        pairs, codes = np.unique(
            periods.codes * np.int64(len(names)) + groups.slots, return_inverse=True
        )
        places = zip(*np.divmod(pairs[pairs >= 0], len(names)), strict=True)
        keys = Coded.of(key_of(periods.levels[period], names[group]) for period, group in places)
        return Coded(np.r_[np.full(sum(pairs < 0), -1), keys.codes][codes], keys.levels)

    def between(self, low: float, high: float) -> list[str]:
        """Every period from that of one date to that of another."""
        first, last = np.array(self._of_dates(np.array([low, high])).cells(), self._unit)
        limits.check_count(
            int((last - first).astype(int)) // self._step + 1,
            f"the periods of {self.column}",
            limits.PERIODS,
        )
        return np.arange(first, last + 1, self._step).astype(str).tolist()

    def _of_dates(self, seconds: Array) -> Coded:
        present = ~np.isnan(seconds)
        days = date_part(seconds[present], "date", self.dates).astype(np.int64)
        days -= (days - MONDAY) % 7 * (self.every == "week")
        starts, places = np.unique(days.astype("M8[D]").astype(self._unit), return_inverse=True)
        codes = np.full(len(seconds), -1, np.int32)
        codes[present] = places
        return Coded(codes, starts.astype(str).tolist())

    @property
    def _unit(self) -> str:
        return "M8[M]" if self.every == "month" else "M8[D]"

    @property
    def _step(self) -> int:
        return 7 if self.every == "week" else 1

    def series(self, found: Sequence[str]) -> tuple[list[str], list[tuple[str, str]]]:
        """The periods that hold rows, in order, with the empty ones between them.

        A gap far longer than the series is the work of a stray date, and is not filled. The ends of
        such gaps come second.
        """
        names, gaps, step = list(found[:1]), [], self._step
        for first, last in itertools.pairwise(found):
            start, stop = np.array([first, last], self._unit)
            if (stop - start).astype(int) // step > max(LONG_GAP, len(found)):
                gaps.append((first, last))
                start = stop - step
            names += np.arange(start + step, stop + 1, step).astype(str).tolist()
        if len(names) > limits.PERIODS:
            raise InputError(
                f"{self.column} runs from {names[0]} to {names[-1]}, which is too many periods"
            )
        return names, gaps
