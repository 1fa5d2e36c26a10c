"""The plain sketch: exact sums, which add and subtract."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from sketchlearn.base.archive import Arrays, require, shaped, texts, under
from sketchlearn.base.arrays import Array
from sketchlearn.base.files import PathLike
from sketchlearn.sketching import ledger
from sketchlearn.sketching.column_profiles import CategoryProfile, ColumnProfile, ContinuousProfile
from sketchlearn.sketching.file import packed, unpacked, write_sketch
from sketchlearn.sketching.pair_counts import PairCounts
from sketchlearn.sketching.plan import PARTS, Plan
from sketchlearn.sketching.profile import Profile
from sketchlearn.sketching.reading import Conventions, Reading
from sketchlearn.sketching.rebuilt import Rebuilt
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
    def conventions(self) -> Conventions:
        return self.reading.conventions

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
        offsets = self.plan.parts["subtotaller"].gap_offsets(moments)
        return moments.squares[:, None] - (subtotals.gap_squares - offsets)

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
        own = self.summaries[name]
        rebuilt = self.rebuilt.of_part(own["rows"].rows / self.n_rows)
        return PlainSketch(self.plan, None, {"": own}, inputs, reading, rebuilt=rebuilt)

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

    def holds(self, other: "PlainSketch") -> bool:
        """Whether each of the other sketch's inputs has been added to this one."""
        return ledger.contains(self.inputs, other.inputs)

    def pooled_with(self, others: Sequence["PlainSketch"]) -> "PlainSketch":
        summaries, plan, reading = dict(self.summaries), self.plan, self.reading
        for other in others:
            plan, reading = plan.shared_with(other.plan), reading + other.reading
            for name, more in other.summaries.items():
                summaries[name] = summaries[name] + more if name in summaries else more
        rebuilt = sum((other.rebuilt for other in others), self.rebuilt)
        both = replace(self, summaries=summaries, inputs=(), reading=reading, rebuilt=rebuilt)
        return both.with_only(plan)

    def subtract(self, other: Sketch, *, partial: bool = False) -> "PlainSketch":
        other = self.matching(other, "subtract")
        inputs, summaries = ledger.reduced(self.inputs, other.inputs, partial), dict(self.summaries)
        rebuilt = self.rebuilt.without(other.rebuilt, other.inputs)
        for name, taken in other.summaries.items():
            if name not in summaries:
                raise impossible("a negative number of rows, overall or in some group or region")
            rest = summaries.pop(name) - taken
            if rest["rows"].rows:
                summaries[name] = _narrowed(rest, len(self.columns))
        inputs = inputs if summaries else tuple((mark, 0) for mark, _ in inputs)
        reading = self.reading - other.reading
        left = replace(self, summaries=summaries, inputs=inputs, reading=reading, rebuilt=rebuilt)
        return left.with_only(self.plan.shared_with(other.plan))

    def with_only(self, plan: Plan) -> "PlainSketch":
        """With only the summaries of a plan that has some of its own plan's parts."""
        if plan is self.plan:
            return self
        wanted = list(plan.summarisers())
        kept = {g: Summaries({n: own[n] for n in wanted}) for g, own in self.summaries.items()}
        return replace(self, plan=plan, summaries=kept)

    def save(self, path: PathLike) -> None:
        groups = sorted(self.summaries)
        lengths, arrays = packed([self.summaries[name].arrays() for name in groups])
        arrays["fingerprints"] = np.array([mark for mark, _ in self.inputs], np.uint64)
        arrays["multiplicities"] = np.array([times for _, times in self.inputs], np.float64)
        header = {"groups": groups, "lengths": lengths, **asdict(self.reading)}
        write_sketch(self, path, header, arrays)


def restore_plain(plan: Plan, header: Any, arrays: Arrays) -> PlainSketch:
    groups, summarisers = texts(header["groups"]), plan.summarisers()
    require(len(set(groups)) == len(groups) and bool(groups) == bool(header["lengths"]))
    summaries = {
        group: Summaries({n: maker.restore(under(n, own)) for n, maker in summarisers.items()})
        for group, own in zip(groups, unpacked(header["lengths"], arrays, len(groups)), strict=True)
    }
    marks = shaped(arrays["fingerprints"], None, kinds="u").tolist()
    times = map(int, shaped(arrays["multiplicities"], len(marks)))
    inputs, reading = tuple(zip(marks, times, strict=True)), Reading.from_fields(header)
    return PlainSketch(
        plan, header["by"], summaries, inputs, reading, rebuilt=Rebuilt.from_fields(header)
    )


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
