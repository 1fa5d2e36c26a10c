"""Split a table by a date column into days, weeks or months."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from sketchlearn.base import limits
from sketchlearn.base.errors import InputError, listing
from sketchlearn.tables.batch import Batch, Coded
from sketchlearn.tables.dates import DAY
from sketchlearn.tables.names import find
from sketchlearn.tables.schema import Schema

Every = Literal["day", "week", "month"]
MONDAY = 4  # days from the start of 1970 to its first Monday
LONG_GAP = 200  # periods; a seasonal business may well be shut for half a year


@dataclass(frozen=True)
class Periods:
    """A period is named by its first day, or as 2026-01 for a month. Weeks start on Monday."""

    column: str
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
        return cls(name, schema.dates.index(name), every)

    def __call__(self, batch: Batch) -> Coded:
        """Each row's period, which is missing where its date is."""
        seconds = batch.dates[:, self.place]
        present = ~np.isnan(seconds)
        days = (seconds[present] // DAY).astype(np.int64)
        days -= (days - MONDAY) % 7 * (self.every == "week")
        starts, places = np.unique(days.astype("M8[D]").astype(self._unit), return_inverse=True)
        codes = np.full(len(batch), -1, np.int32)
        codes[present] = places
        return Coded(codes, starts.astype(str).tolist())

    @property
    def _unit(self) -> str:
        return "M8[M]" if self.every == "month" else "M8[D]"

    def series(self, found: Sequence[str]) -> tuple[list[str], list[tuple[str, str]]]:
        """The periods that hold rows, in order, with the empty ones between them.

        A gap far longer than the series is the work of a stray date, and is not filled. The ends of
        such gaps come second.
        """
        names, gaps, step = list(found[:1]), [], 7 if self.every == "week" else 1
        for first, last in itertools.pairwise(found):
            start, stop = np.array([first, last], self._unit)
            if (stop - start).astype(int) // step > max(LONG_GAP, len(found)):
                gaps.append((first, last))
                start = stop - step
            names += np.arange(start + step, stop + 1, step).astype(str).tolist()
        if len(names) > 10 * limits.GROUPS:
            raise InputError(
                f"{self.column} runs from {names[0]} to {names[-1]}, which is too many periods"
            )
        return names, gaps
