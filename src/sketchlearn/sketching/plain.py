"""The plain sketch: exact sums, which add and subtract."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from sketchlearn.base.archive import Arrays, require, shaped, under
from sketchlearn.base.arrays import Array
from sketchlearn.base.files import PathLike
from sketchlearn.sketching import ledger
from sketchlearn.sketching.file import packed, unpacked, write_sketch
from sketchlearn.sketching.pair_counts import PairCounts
from sketchlearn.sketching.plan import PARTS, Plan
from sketchlearn.sketching.profile import (
    CategoryProfile,
    ColumnProfile,
    ContinuousProfile,
    Profile,
)
from sketchlearn.sketching.reordering import reordered_summaries
from sketchlearn.sketching.sketch import Sketch
from sketchlearn.summaries.counts import Counts
from sketchlearn.summaries.fourier import Part
from sketchlearn.summaries.histograms import Histogram
from sketchlearn.summaries.moments import Moments
from sketchlearn.summaries.protocol import Summaries, impossible, total
from sketchlearn.summaries.row_count import RowCount
from sketchlearn.tables.batch import Coded
from sketchlearn.tables.schema import FREE_TEXT, Column

MOST_NOTES = 100  # that a running total keeps; the latest win


@dataclass(frozen=True)
class Conventions:
    """The options that say what the cells mean. A sketch made `like` this one takes them over.

    Those about a file's layout are not among them. Each file may have its own, and one that is
    forgotten gives an error, where these would give wrong figures.
    """

    weights: str | None = None  # the column's name
    na: tuple[str, ...] = ()
    decimal: str | None = None
    missing: str = "keep"

    @classmethod
    def from_fields(cls, fields: Any) -> "Conventions":
        own = cls(**fields | {"na": _texts(fields.get("na", []))})
        require(isinstance(own.weights, str | None) and own.missing in ("keep", "drop"))
        require(own.decimal in (None, ".", ","))
        return own


@dataclass(frozen=True)
class Reading:
    """What a user should know about how the rows were read."""

    dropped_rows: int = 0
    left_out: Mapping[str, str] = field(default_factory=dict)  # the reason for each column
    identifiers: tuple[str, ...] = ()  # numbers that were kept although they only name the rows
    notes: tuple[str, ...] = ()
    absent: tuple[str, ...] = ()  # columns of the plan that no input had
    conventions: Conventions = Conventions()

    def __add__(self, other: "Reading") -> "Reading":
        return Reading(
            self.dropped_rows + other.dropped_rows,
            {**other.left_out, **self.left_out},
            tuple(dict.fromkeys(self.identifiers + other.identifiers)),
            tuple(dict.fromkeys(self.notes + other.notes))[-MOST_NOTES:],
            tuple(name for name in self.absent if name in other.absent),
            other.conventions if self.conventions == Conventions() else self.conventions,
        )

    def __sub__(self, other: "Reading") -> "Reading":
        return replace(self, dropped_rows=max(self.dropped_rows - other.dropped_rows, 0))


@dataclass(frozen=True, eq=False, repr=False)
class PlainSketch(Sketch):
    """A sketch that is not private. Only the groups that hold rows have summaries."""

    summaries: Mapping[str, Summaries]
    inputs: ledger.Ledger = ()
    reading: Reading = field(default_factory=Reading)

    @property
    def privacy(self) -> None:
        return None

    @property
    def privacy_statement(self) -> str:
        return "This sketch is not private: it holds exact counts and ranges, and can reveal rows."

    @cached_property
    def pooled(self) -> Summaries:
        """The summaries of all the groups together; none if there are no rows."""
        return total(self.summaries.values()) if self.summaries else Summaries({})

    @cached_property
    def count(self) -> RowCount:
        return sum((own["rows"] for own in self.summaries.values()), RowCount(0, 0.0, 0.0))

    @property
    def group_rows(self) -> Mapping[str, int]:
        return {name: self.summaries[name]["rows"].rows for name in sorted(self.summaries)}

    @property
    def parts(self) -> tuple[Part, ...]:
        return self.pooled["geometry"].parts if "geometry" in self.pooled else ()

    @property
    def dropped_rows(self) -> int:
        return self.reading.dropped_rows

    @property
    def left_out(self) -> Mapping[str, str]:
        overflowed = [name for name in self.plan.schema.names if name not in self.profile.columns]
        return {**self.reading.left_out, **dict.fromkeys(overflowed, FREE_TEXT)}

    @property
    def notes(self) -> tuple[str, ...]:
        return self.reading.notes

    @property
    def absent(self) -> tuple[str, ...]:
        return self.reading.absent

    @property
    def identifiers(self) -> tuple[str, ...]:
        return self.reading.identifiers

    @cached_property
    def profile(self) -> Profile:
        found = {column.name: column for column in (*self._continuous(), *self._categories())}
        in_order = {name: found[name] for name in self.plan.schema.names if name in found}
        rules, breaks = self.plan.rules, self.pooled.get("breaks")
        unbroken = rules.unbroken(breaks) if rules and breaks else None
        pairs, dates, trees = map(self.pooled.get, ("pairs", "dates", "trees"))
        counted = {
            name: part.counted(self.pooled[PARTS[name].summary])
            for name in ("formulas", "determinations")
            if self.summaries and (part := self.plan.parts.get(name))
        }
        subtotals = self.pooled.get("subtotals")
        by_level = zip(
            self.plan.schema.categories, subtotals.by_level if subtotals else (), strict=False
        )
        sums = {name: own for name, own in by_level if own}
        return Profile(in_order, pairs, unbroken, dates, trees=trees, level_sums=sums, **counted)

    @property
    def shared_squares(self) -> Array | None:
        if not (subtotals := self.pooled.get("subtotals")):
            return None
        moments = self.moments
        if moments.pattern is None:
            return np.outer(moments.squares, np.ones(len(moments.mean)))
        tilt, overlap = moments.pattern
        shift = (moments.mean - self.plan.parts["subtotaller"].centre)[:, None]
        # The rows that lack k have the rest of j's weight, and the opposite of its deviations.
        lacking = (moments.present[:, None] - overlap) * shift**2 - 2 * shift * tilt
        return moments.squares[:, None] - (subtotals.gap_squares - lacking)

    def bucket_counts(self, name: str) -> tuple[Counts, Array]:
        column, domain = self.profile[name], (self.plan.domains or {})[name]
        values: Any
        if isinstance(column, CategoryProfile):
            values, weights = Coded.of(column.levels), list(column.levels.values())
        else:
            histogram = self.profile.continuous(name).known_histogram()
            values, weights = histogram.lows, histogram.counts.tolist()
        buckets = np.r_[domain.buckets(values), domain.size - 1]
        exact = np.bincount(buckets, [*weights, column.missing])
        return Counts.of(exact), exact

    @property
    def pair_counts(self) -> PairCounts | None:
        return PairCounts.of(self.profile.pairs) if self.profile.pairs else None

    def _continuous(self) -> Iterator[ColumnProfile]:
        schema, histograms, place = self.plan.schema, self.pooled.get("histograms"), 0
        for names in (schema.numbers, schema.dates):
            for index, name in enumerate(names):
                if not self.summaries:
                    nothing = Histogram(np.empty(0), np.empty(0), np.empty(0), 0.0)
                    yield _unfilled(schema[name], self.count, nothing if self.plan.grid else None)
                    continue
                moments = self.moments if names is schema.numbers else self.pooled["dates"]
                histogram = histograms.column(place) if histograms else None
                yield continuous_profile(schema[name], moments, index, histogram)
                place += 1

    def _categories(self) -> Iterator[ColumnProfile]:
        schema, levels = self.plan.schema, self.pooled.get("levels")
        for index, name in enumerate(schema.categories):
            counts, missing = (levels.counts[index], levels.missing[index]) if levels else ({}, 0)
            if counts is not None:
                yield CategoryProfile(schema[name], self.count, float(missing), counts)

    def _group(self, name: str) -> "PlainSketch":
        inputs, reading = ledger.of_group(self.inputs, name), replace(self.reading, dropped_rows=0)
        return PlainSketch(self.plan, None, {"": self.summaries[name]}, inputs, reading)

    def _reordered(self, plan: Plan) -> "PlainSketch":
        summaries = {g: reordered_summaries(s, self.plan, plan) for g, s in self.summaries.items()}
        return replace(self, plan=plan, summaries=summaries)

    def merge(
        self, other: Sketch, *, allow_repeats: bool = False, disjoint: bool = False
    ) -> "PlainSketch":
        other = self.matching(other, "merge")
        inputs = ledger.merged(self.inputs, other.inputs, allow_repeats)
        self.plan.check_groups(len({*self.summaries, *other.summaries}), self.by)
        return replace(self.pooled_with([other]), inputs=inputs)

    def pooled_with(self, others: Sequence["PlainSketch"]) -> "PlainSketch":
        summaries, plan, reading = dict(self.summaries), self.plan, self.reading
        for other in others:
            plan, reading = plan.shared_with(other.plan), reading + other.reading
            for name, more in other.summaries.items():
                summaries[name] = summaries[name] + more if name in summaries else more
        return self._following(plan, summaries, (), reading)

    def subtract(self, other: Sketch, *, partial: bool = False) -> "PlainSketch":
        other = self.matching(other, "subtract")
        inputs, summaries = ledger.reduced(self.inputs, other.inputs, partial), dict(self.summaries)
        for name, taken in other.summaries.items():
            if name not in summaries:
                raise impossible("a negative number of rows, overall or in some group or region")
            rest = summaries.pop(name) - taken
            if rest["rows"].rows:
                summaries[name] = _narrowed(rest, len(self.columns))
        inputs = inputs if summaries else tuple((mark, 0) for mark, _ in inputs)
        plan, reading = self.plan.shared_with(other.plan), self.reading - other.reading
        return self._following(plan, summaries, inputs, reading)

    def _following(
        self,
        plan: Plan,
        summaries: Mapping[str, Summaries],
        inputs: ledger.Ledger,
        reading: Reading,
    ) -> "PlainSketch":
        """With only those summaries that the plan has."""
        if plan is self.plan:
            return PlainSketch(plan, self.by, summaries, inputs, reading)
        names = list(plan.summarisers())
        kept = {g: Summaries({name: own[name] for name in names}) for g, own in summaries.items()}
        return PlainSketch(plan, self.by, kept, inputs, reading)

    def save(self, path: PathLike) -> None:
        groups = sorted(self.summaries)
        lengths, arrays = packed([self.summaries[name].arrays() for name in groups])
        arrays["fingerprints"] = np.array([mark for mark, _ in self.inputs], np.uint64)
        arrays["multiplicities"] = np.array([times for _, times in self.inputs], np.float64)
        header = {"groups": groups, "lengths": lengths, **asdict(self.reading)}
        write_sketch(self, path, header, arrays)


def restore_plain(plan: Plan, header: Any, arrays: Arrays) -> PlainSketch:
    groups, summarisers = _texts(header["groups"]), plan.summarisers()
    require(len(set(groups)) == len(groups) and bool(groups) == bool(header["lengths"]))
    summaries = {
        group: Summaries({n: maker.restore(under(n, own)) for n, maker in summarisers.items()})
        for group, own in zip(groups, unpacked(header["lengths"], arrays, len(groups)), strict=True)
    }
    marks = shaped(arrays["fingerprints"], None, kinds="u").tolist()
    times = map(int, shaped(arrays["multiplicities"], len(marks)))
    dropped, left_out = header["dropped_rows"], header["left_out"]
    require(type(dropped) is int and dropped >= 0)
    _texts(list(left_out.values()))
    identifiers, notes, absent = (_texts(header[k]) for k in ("identifiers", "notes", "absent"))
    conventions = Conventions.from_fields(header.get("conventions", {}))
    reading = Reading(dropped, left_out, identifiers, notes, absent, conventions)
    return PlainSketch(
        plan, header["by"], summaries, tuple(zip(marks, times, strict=True)), reading
    )


def _texts(values: Any) -> tuple[str, ...]:
    require(isinstance(values, list) and all(isinstance(value, str) for value in values))
    return tuple(values)


def _narrowed(rest: Summaries, numbers: int) -> Summaries:
    """Ranges do not subtract, so take those of the rows that are left from their histograms."""
    if "histograms" not in rest:
        return rest
    low, high = rest["histograms"].ranges()
    spans = {"geometry": slice(numbers), "dates": slice(numbers, None)}
    narrowed = {n: rest[n].within(low[span], high[span]) for n, span in spans.items() if n in rest}
    return Summaries({**rest, **narrowed})


def _unfilled(column: Column, count: RowCount, histogram: Histogram | None) -> ContinuousProfile:
    nan = np.nan
    return ContinuousProfile(column, count, count.weight, nan, nan, nan, nan, True, histogram)


def continuous_profile(
    column: Column, moments: Moments, index: int, histogram: Histogram | None
) -> ContinuousProfile:
    present = float(moments.present[index])
    if not present:
        return _unfilled(column, moments.count, histogram)
    low, high = float(moments.low[index]), float(moments.high[index])
    whole = bool(moments.fractions[index] == 0)
    missing = moments.weight - present if present < moments.weight * (1 - 1e-13) else 0.0
    return ContinuousProfile(
        column,
        moments.count,
        histogram.missing if histogram else missing,
        mean=float(moments.mean[index]),
        deviation=float(np.sqrt(max(moments.squares[index], 0) / present)),
        low=low,
        high=high,
        whole=whole,
        histogram=histogram and histogram.within(low, high, whole),
    )
