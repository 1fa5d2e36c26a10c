"""Conditions on the cells of a row, such as `distance > 1000`."""

import difflib
import itertools
import operator
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from sketchlearn.base.arrays import Array, or_one
from sketchlearn.base.errors import InputError, InputWarning
from sketchlearn.decoding.subset import find_columns
from sketchlearn.sketching.column_profiles import CategoryProfile, ColumnProfile, ContinuousProfile
from sketchlearn.sketching.profile import Profile
from sketchlearn.sketching.sketch import Sketch
from sketchlearn.summaries.bins import ColumnBins
from sketchlearn.summaries.histograms import Histogram
from sketchlearn.tables.batch import Batch, Coded
from sketchlearn.tables.dates import date_part, date_text, from_local
from sketchlearn.tables.schema import Column, Schema

Where: TypeAlias = Mapping[str, object] | Sequence[str] | str | None
Clause: TypeAlias = tuple[str, str, object]  # a column, a comparison and a value, as given

COMPARISONS = {
    "!=": operator.ne,
    "<=": operator.le,
    ">=": operator.ge,
    "=": operator.eq,
    "<": operator.lt,
    ">": operator.gt,
}
_SIGN = re.compile("|".join(["==", *COMPARISONS]))
_ENDS_IN_ZONE = re.compile(r"(Z|:\d\d.*[+-]\d\d:?\d*)$")
_BARE_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_PLAIN = re.compile(r"-?[0-9]{1,15}(\.[0-9]{1,20})?")


def clauses(where: Where, names: Sequence[str]) -> list[Clause]:
    """A text is cut at its first sign that follows one of the names, which may hold signs too."""
    if isinstance(where, Mapping):
        return [(name, "=", value) for name, value in where.items()]
    found: list[Clause] = []
    known = {name.casefold() for name in names}
    for text in [where] if isinstance(where, str) else where or ():
        if not isinstance(text, str) or not (signs := list(_SIGN.finditer(text))):
            raise InputError(f"a condition is COLUMN=VALUE, or has !=, <, <=, > or >=; not {text}")
        named = (sign for sign in signs if text[: sign.start()].strip().casefold() in known)
        sign = next(named, signs[0])
        name, value = text[: sign.start()].strip(), text[sign.end() :]
        found.append((name, sign[0].replace("==", "="), value))
    return found


@dataclass(frozen=True)
class Condition:
    """A missing cell meets no condition but `COLUMN=`, whose value is None."""

    column: Column
    comparison: str
    value: str | float | None

    @classmethod
    def of(cls, column: ColumnProfile, comparison: str, given: object) -> "Condition":
        is_order = comparison not in ("=", "!=")
        if is_order and column.kind == "category" and column.column.form == "text":
            raise InputError(f"{column.name} is a category, so it takes only = and !=")
        if (value := _value(column, given)) is None and is_order:
            raise InputError(f"{column.name} {comparison} needs a value")
        return cls(column.column, comparison, value)

    def __str__(self) -> str:
        value = "" if self.value is None else self.value
        if isinstance(value, float):
            is_date = self.column.kind == "date"
            value = date_text(value, self.column.form) if is_date else f"{value:.15g}"
        return f"{self.column.name} {self.comparison} {value}".strip()

    def holds(self, cells: Array | Coded) -> Array:
        present = cells.codes >= 0 if isinstance(cells, Coded) else ~np.isnan(cells)
        if self.value is None:
            return present == (self.comparison == "!=")
        compare = COMPARISONS[self.comparison]
        if not isinstance(cells, Coded):
            return present & compare(cells, self.value)
        if self.comparison in ("=", "!="):
            return cells.mapped([compare(level, self.value) for level in cells.levels], False)
        value = as_number(str(self.value))
        return cells.mapped([compare(as_number(level), value) for level in cells.levels], False)

    def narrowed(self, column: ColumnProfile) -> ColumnProfile:
        """The column as it is in the rows that meet the condition."""
        missing = column.missing * (self.value is None and self.comparison == "=")
        if isinstance(column, CategoryProfile):
            kept = itertools.compress(column.levels.items(), self.holds(Coded.of(column.levels)))
            return replace(column, missing=missing, levels=dict(kept))
        assert isinstance(column, ContinuousProfile)
        lows, highs, counts = self._cut(column.known_histogram(), column.whole)
        histogram = Histogram(lows[counts > 0], highs[counts > 0], counts[counts > 0], missing)
        return replace(column, missing=missing, histogram=histogram)

    def _cut(self, histogram: Histogram, whole: bool) -> tuple[Array, Array, Array]:
        """Each bucket cut down to what meets the condition. Rows are taken to fill it evenly."""
        lows, highs, counts = histogram.lows, histogram.highs, histogram.counts
        is_point = lows == highs
        if self.value is None or self.comparison == "!=":
            return lows, highs, counts * (self.holds(lows) | (~is_point & (self.value is not None)))
        value = float(self.value)
        least = {">": np.nextafter(value, np.inf), "<": -np.inf, "<=": -np.inf}
        most = {"<": np.nextafter(value, -np.inf), ">": np.inf, ">=": np.inf}
        low = np.maximum(lows, least.get(self.comparison, value))
        high = np.minimum(highs, most.get(self.comparison, value))
        low, high = (np.ceil(low), np.floor(high)) if whole else (low, high)
        # How many rows have just one value of a range is not known, so it stands for the range.
        share = (high - low + whole) / or_one(highs - lows + whole)
        share = np.where(is_point | (self.comparison == "=" and not whole), 1, share)
        return low, high, counts * share * (low <= high)


@dataclass(frozen=True)
class Conditions:
    """Conditions that must all be met."""

    each: tuple[Condition, ...] = ()

    @classmethod
    def of(cls, sketch: Sketch, given: Sequence[Clause]) -> "Conditions":
        names = [find_columns(sketch, [name])[0] for name, _, _ in given]
        own = zip(names, given, strict=True)
        each = (_meant(sketch.profile[name], sign, value) for name, (_, sign, value) in own)
        return cls(tuple(itertools.chain.from_iterable(each)))

    def __bool__(self) -> bool:
        return bool(self.each)

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(condition.column.name for condition in self.each))

    @property
    def fixed(self) -> dict[str, str | float]:
        """The value of each column that may have only one."""
        return {
            own.column.name: own.value
            for own in self.each
            if own.comparison == "=" and own.value is not None
        }

    def holds(self, rows: Batch, schema: Schema) -> Array:
        columns, met = rows.columns(schema), np.ones(len(rows), bool)
        for condition in self.each:
            met &= condition.holds(columns[condition.column.name])
        return met

    def narrowed(self, profile: Profile) -> Profile:
        """Each column as it is in the rows that meet the conditions on that column."""
        columns = dict(profile.columns)
        for condition in self.each:
            columns[condition.column.name] = condition.narrowed(columns[condition.column.name])
        return replace(profile, columns=columns)

    def chances(self, profile: Profile, name: str, bins: ColumnBins) -> Array:
        """For each of some bins of a column, the share of its rows that meet its conditions."""
        kept, whole = (own.columns[name].by_bin(bins) for own in (self.narrowed(profile), profile))
        return kept / or_one(whole)


def _meant(column: ColumnProfile, comparison: str, given: object) -> list[Condition]:
    """A bare date stands for the whole of its day, where the column has times as well."""
    condition, value = Condition.of(column, comparison, given), str(given).strip()
    if isinstance(column, CategoryProfile) and comparison in ("=", "!=") and not column.errors:
        _note_unknown_level(column, condition.value)
    has_times = column.kind == "date" and column.column.form in ("datetime", "utc")
    if not (has_times and _BARE_DATE.fullmatch(value)) or comparison in ("<", ">="):
        return [condition]
    assert isinstance(column, ContinuousProfile)
    if comparison == "!=":
        if not date_part(np.array([column.low, column.high]), "time", column.column).any():
            return [condition]  # its times seem all to be midnight
        raise InputError(f"{column.name} has times, so ask for those before or after {value}")
    next_day = str(np.datetime64(value) + 1)
    end = Condition.of(column, ">=" if comparison == ">" else "<", next_day)
    return [replace(condition, comparison=">="), end] if comparison == "=" else [end]


def _note_unknown_level(column: CategoryProfile, level: object) -> None:
    if level is not None and level not in column.levels:
        near = difflib.get_close_matches(str(level), list(column.levels), 1)
        hint = f"; it has {near[0]}" if near else ""
        warnings.warn(f"{column.name} has no level {level}{hint}", InputWarning, stacklevel=6)


def as_number(level: str) -> float:
    try:
        return float(level)
    except ValueError:
        return np.nan


def _value(column: ColumnProfile, given: object) -> str | float | None:
    """Read a value as a cell of its column would be read. Spaces and quotes may surround it.

    A date that names no zone is by the clocks of the column's own.
    """
    from sketchlearn.tables.table import Choice, Table

    if isinstance(given, str) and column.column.zone and not _ENDS_IN_ZONE.search(given):
        local = _value(replace(column, column=replace(column.column, zone=None)), given)
        return None if local is None else float(from_local(np.array([local]), column.column)[0])
    levels = column.levels if isinstance(column, CategoryProfile) else {}
    if isinstance(given, str) and given not in levels:
        given = given.strip()
        if given not in levels and (quoted := re.fullmatch(r"""(["'])(.*)\1""", given)):
            given = quoted[2]
    if str(given) in levels:
        return str(given)
    if given is None or given == "":
        return None
    if column.kind == "number" and isinstance(given, str) and _PLAIN.fullmatch(given):
        return _as_stored(float(given), column)  # a plain number need not wait for the reader
    name = column.name
    try:
        (batch,) = Table({name: [given]}, Choice(schema=Schema((column.column,)))).batches()
    except InputError:
        raise InputError(f"{given!r} is not a {column.kind}, as the cells of {name} are") from None
    if batch.categories:
        return batch.categories[0].cells()[0]
    return _as_stored(float(batch.continuous[0, 0]), column)


def _as_stored(cell: float, column: ColumnProfile) -> float | None:
    """The cells of a float32 column were rounded so when they were stored."""
    cell = float(np.float32(cell)) if column.column.stored in ("float", "float?") else cell
    return None if np.isnan(cell) else cell
