"""Dates and times as people write them, read with Arrow's regular expressions.

Arrow's `strptime` is not used, because it needs the format beforehand and accepts 31 February.
"""

import contextlib
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sketchlearn.base.arrays import Array
from sketchlearn.tables.arrow_types import floats, seconds_of
from sketchlearn.tables.dates import DAY
from sketchlearn.tables.missing import ALSO_AMONG_DATES
from sketchlearn.tables.schema import Column
from sketchlearn.tables.text.numbers import MEND_ADVICE, CellError, matches, missing_cells

FIRST_YEAR = 1969  # as in POSIX, the year 68 is 2068 and 69 is 1969
DOUBTFUL_YEAR = 2040  # from here, a two-digit year may as well be a birth as a loan's end

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_NAME = (
    "(?P<name>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_YEAR, _LONG_YEAR = r"(?P<year>\d{4}|\d\d)", r"(?P<year>(?:1[5-9]|2[01])\d\d)"
_SECOND = r"(?::(?P<second>\d\d(?:[.,]\d+)?))?"
_CLOCK = rf"(?P<hour>\d\d?):(?P<minute>\d\d){_SECOND}(?: ?(?P<half>[ap])\.?m\.?)?"
_ZONE = (
    r"(?: ?(?P<utc>z|utc|gmt))?"
    r"(?: ?(?P<zone_sign>[+-])(?P<zone_hour>\d\d)(?::?(?P<zone_minute>\d\d))?)?"
)
_TIME = rf"(?:(?:t|,? +| at |:){_CLOCK}{_ZONE})?"

# `first` and `next` are a day and a month in an order that the column must settle. With points or
# dashes and a short year, each part needs two digits, so that the version 1.2.13 is not a date.
_PATTERNS = [
    rf"(?P<year>\d{{4}})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?){_TIME}",
    rf"(?P<first>\d\d?)/(?P<next>\d\d?)/{_YEAR}{_TIME}",
    rf"(?P<first>\d\d?)(?:-|\. ?)(?P<next>\d\d?)(?:-|\. ?){_LONG_YEAR}{_TIME}",
    rf"(?P<first>\d\d)[-.](?P<next>\d\d)[-.](?P<year>\d\d){_TIME}",
    _CLOCK,
    rf"{_DAY}[-/ ]?{_NAME},?[-/ ]?{_YEAR}{_TIME}",
    rf"{_NAME}[-/ ]+{_DAY}(?:, ?|[-/ ]){_YEAR}{_TIME}",
    rf"{_LONG_YEAR}[-/ ]{_NAME}[-/ ]{_DAY}{_TIME}",
    rf"{_NAME} +{_DAY} {_CLOCK}{_ZONE} {_LONG_YEAR}",
    rf"{_LONG_YEAR}[-/](?P<month>\d\d)",
    rf"(?P<month>\d\d?)/{_LONG_YEAR}",
]
_PARTS = [
    *("year", "month", "day", "first", "next", "hour", "minute", "second", "half"),
    *("utc", "zone_sign", "zone_hour", "zone_minute"),
]
_WORDS = {"half": ["a", "p"], "utc": ["z", "utc", "gmt"], "zone_sign": ["+", "-"]}


@dataclass(frozen=True)
class Spelled:
    """Text split into the parts of a date. A part that a cell lacks is NaN."""

    cells: pa.Array
    missing: Array
    parts: dict[str, Array]
    doubtful_century: Array

    @classmethod
    def of(cls, cells: pa.Array, first_year: int | None = None) -> "Spelled":
        text = pc.utf8_lower(pc.utf8_trim_whitespace(pc.fill_null(cells.cast(pa.string()), "")))
        text = pc.replace_substring(text, "\u202f", " ")  # which some systems put before PM
        missing = missing_cells(text) | matches(text, ALSO_AMONG_DATES)
        parts = {part: np.full(len(text), np.nan) for part in _PARTS}
        unread = np.flatnonzero(~missing)
        for pattern in _PATTERNS:
            if len(unread) == 0:
                break
            found = pc.extract_regex(text.take(unread), f"^{_WEEKDAY}{pattern}$")
            matched = found.is_valid().to_numpy(zero_copy_only=False)
            found = found.filter(matched)
            for group in found.type:
                part = "month" if group.name == "name" else group.name
                parts[part][unread[matched]] = _value(group.name, found.field(group.name))
            unread = unread[~matched]
        short, first = parts["year"] < 0, first_year or FIRST_YEAR
        parts["year"][short] = first + (parts["year"][short] - first) % 100
        doubtful = short & (parts["year"] >= DOUBTFUL_YEAR) & (first_year is None)
        return cls(cells, missing, parts, doubtful)

    def has(self, part: str) -> Array:
        return ~np.isnan(self.parts[part])

    @property
    def form(self) -> str:
        if self.has("year").sum() < self.has("hour").sum() / 2:
            return "time"
        if (self.has("utc") | self.has("zone_sign")).any():
            return "utc"
        return "datetime" if self.has("hour").any() else "date"

    @property
    def day_first(self) -> bool | None:
        """The order under which more of the cells are dates, if there is one."""
        days, months = (np.isfinite(self.seconds(order)).sum() for order in (True, False))
        return None if days == months else bool(days > months)

    @property
    def offsets(self) -> Array:
        """The seconds by which each cell's clock is ahead of UTC."""
        sign, hours, minutes = (np.nan_to_num(self.parts[part]) for part in _PARTS[-3:])
        return np.where(sign == 2, -1, 1) * (hours * 3600 + minutes * 60)

    @property
    def two_ways(self) -> Array:
        """The cells that are one date if the day is first, and another if the month is."""
        first, second = self.parts["first"], self.parts["next"]
        return (first != second) & (np.maximum(first, second) <= 12) & (first * second > 0)

    @property
    def are_seasons(self) -> bool:
        """Whether every cell is like 2009-10, which then names two years and not a month."""
        follows = self.parts["month"] == (self.parts["year"] + 1) % 100
        return bool((follows & ~self.has("day"))[~self.missing].all())

    def seconds(self, day_first: bool | None) -> Array:
        """NaN where there is no such date. With no order, a number over 12 is the day."""
        if self.form != "time":
            return self.moments(day_first)
        clock = self._clock()
        return np.where(self.has("hour") & ~self.has("year") & (clock < DAY), clock, np.nan)

    def moments(self, day_first: bool | None) -> Array:
        """Seconds since 1970, whatever the other cells hold. A bare time of day is NaN."""
        parts = self.parts
        first_is_day = parts["first"] > 12 if day_first is None else day_first
        day = np.fmax(parts["day"], np.where(first_is_day, parts["first"], parts["next"]))
        month = np.fmax(parts["month"], np.where(first_is_day, parts["next"], parts["first"]))
        return _days(parts["year"], month, np.nan_to_num(day, nan=1)) * DAY + self._clock()

    def _clock(self) -> Array:
        """Seconds since midnight in UTC; NaN where there is no such time."""
        hour, minute, second, half = (
            np.nan_to_num(self.parts[part]) for part in ("hour", "minute", "second", "half")
        )
        possible = (minute < 60) & (second < 61) & ((hour <= 12) | (half != 1))
        hour = np.where(self.has("half"), hour % 12 + 12 * (half == 2), hour)
        clock = hour * 3600 + minute * 60 + second
        return np.where(possible & (clock <= DAY), clock - self.offsets, np.nan)


def _value(group: str, text: pa.Array) -> Array:
    """One group of a pattern as a number. A word is its place in a list, counted from 1."""
    if group == "name":
        return floats(pc.index_in(pc.utf8_slice_codeunits(text, 0, 3), pa.array(_MONTHS))) + 1
    if group in _WORDS:
        return floats(pc.index_in(text, pa.array(_WORDS[group]))) + 1
    text = pc.replace_substring(text, ",", ".") if group == "second" else text
    values = floats(pc.if_else(pc.equal(text, ""), None, text))
    # A year of two digits is left below zero, until its century is settled.
    return values - 100 * (floats(pc.binary_length(text)) == 2) if group == "year" else values


def _days(year: Array, month: Array, day: Array) -> Array:
    """Days since 1970; NaN where the calendar has no such day."""
    months = np.nan_to_num((year - 1970) * 12 + month - 1).astype(np.int64).view("datetime64[M]")
    start, end = (first.astype("datetime64[D]").view(np.int64) for first in (months, months + 1))
    possible = (year > 0) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= end - start)
    return np.where(possible, start + day - 1, np.nan)


def two_ways_problem(cell: str) -> str:
    return (
        f"{cell!r} can be read two ways, with the day or the month first; "
        "say which with --date-order dmy or --date-order mdy"
    )


def read_dates(column: Column, cells: pa.Array) -> Array:
    """Seconds, with NaN for missing cells. Each distinct cell is read once."""
    coded = pc.fill_null(cells.cast(pa.string()), "").dictionary_encode()
    distinct, codes = coded.dictionary, coded.indices.to_numpy()
    name, form, day_first = column.name, column.form, column.day_first
    if form != "time":
        with contextlib.suppress(pa.ArrowInvalid):  # Arrow reads ISO 8601 many times faster
            filled = pc.if_else(pc.equal(distinct, ""), None, distinct)
            zone = "UTC" if form == "utc" else None
            return seconds_of(filled.cast(pa.timestamp("us", zone)))[codes]
    spelled = Spelled.of(distinct, column.first_year)
    seconds = spelled.seconds(day_first)
    if day_first is None and (unsettled := spelled.two_ways[codes]).any():
        row = unsettled.argmax()
        raise CellError(name, row, two_ways_problem(cells[row].as_py()))
    if (doubtful := spelled.doubtful_century[codes]).any():
        row = doubtful.argmax()
        problem = "could be in either century; give the earliest year, as in --first-year 1930"
        raise CellError(name, row, f"{cells[row].as_py()!r} {problem}")
    wrong = np.isnan(seconds) | (spelled.has("year") == (form == "time"))
    if (bad := (wrong & ~spelled.missing)[codes]).any():
        row = bad.argmax()
        what = "a time of day" if form == "time" else "a date"
        advice = MEND_ADVICE
        if day_first is not None and np.isfinite(spelled.seconds(not day_first)[codes[row]]):
            what += f" with the {'day' if day_first else 'month'} first"
            advice = "mend it, or state the order with --date-order"
        raise CellError(name, row, f"{cells[row].as_py()[:60]!r} is not {what}; {advice}")
    return seconds[codes]


def read_dates_apart(cells: pa.Array, column: Column) -> Array:
    """Each cell by itself, and NaN for what is not a date.

    Without an order, that includes 31/01/2026, or else only the first twelve days of each month
    would go missing, which is harder to notice.
    """
    coded = pc.fill_null(cells.cast(pa.string()), "").dictionary_encode()
    spelled, day_first = Spelled.of(coded.dictionary, column.first_year), column.day_first
    unordered = spelled.has("first") & (day_first is None)
    return np.where(unordered, np.nan, spelled.moments(day_first))[coded.indices.to_numpy()]
