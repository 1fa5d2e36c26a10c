"""Faults in how a period's rows arrived: twice, again, too few, too many, or not at all."""

import math
from collections import Counter
from collections.abc import Iterator
from functools import cache

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.base.errors import counted
from sketchlearn.drift import usual
from sketchlearn.drift.comparison import LEVEL
from sketchlearn.drift.counts import normal_tail
from sketchlearn.drift.findings import Finding, column_names, schema_changes
from sketchlearn.drift.series import Series
from sketchlearn.sketching.column_profiles import CategoryProfile, ContinuousProfile
from sketchlearn.sketching.plain import PlainSketch

RECENT = 7  # periods that give the present level of the row count
ROW_MARGIN, ROW_SLACK = 1.75, 0.1  # in the log of the row count
# Chance may make the counts of a period equal another's, or all even, unless there are so many.
ENOUGH_COUNTS = 12


class Deliveries:
    def __init__(self, series: Series) -> None:
        self.series = series
        self._contents, self._copies = cache(self._find_contents), cache(self._find_copies)
        self._surprise = cache(self._find_surprise)

    def findings(self, index: int, has_history: bool) -> list[Finding]:
        """Only the row count takes a history to judge. A cause that explains it comes instead."""
        repeats = [*self._again(index), *self._twice(index)]
        count = self._row_count(index) if has_history and not repeats else ()
        return [*repeats, *count, *self._gap(index), *self._schema(index)]

    def _schema(self, index: int) -> Iterator[Finding]:
        """A change is news in its first period only, and a return to the usual columns is not."""
        sketch, earlier = (
            self.series.sketch(index),
            map(self.series.sketch, self.series.filled(index)),
        )
        if sketch.n_rows and (before := list(earlier)):
            ((commonest, _),) = Counter(map(column_names, before)).most_common(1)
            if column_names(sketch) != commonest:
                yield from schema_changes(before[-1], sketch)

    def _gap(self, index: int) -> Iterator[Finding]:
        """Periods that have no sketch, where those at the same point of earlier cycles had."""
        timing, earlier = self.series.timing, self.series.earlier(index)
        known = set(timing.places[earlier.start : index].tolist())
        if not known:
            return

        def is_expected(place: int) -> bool:
            alike = [p in known for p in range(place, min(known) - 1, -timing.cycle) if p <= last]
            return 2 * sum(alike) > len(alike)

        last = max(known)
        if missing := list(filter(is_expected, range(last + 1, timing.places[index]))):
            span = " to ".join(dict.fromkeys(map(timing.name, (missing[0], missing[-1]))))
            verb = "is" if len(missing) == 1 else "are"
            text = f"{counted(len(missing), 'period')} {verb} missing before this one: {span}"
            yield Finding("gap", [], 1.0, text, after={"periods": len(missing)})

    def _find_contents(self, index: int) -> dict[str, Array]:
        """The counts of each column's values or levels; none for a private or an empty sketch."""
        sketch, found = self.series.as_made(index), {}
        for name, column in sketch.profile.columns.items() if not sketch.privacy else ():
            if isinstance(column, CategoryProfile):
                found[name] = np.array([column.levels[level] for level in sorted(column.levels)])
            elif isinstance(column, ContinuousProfile) and column.histogram is not None:
                found[name] = column.histogram.counts
        return found

    def _share_rows(self, first: int, second: int) -> bool:
        a, b = self.series.as_made(first), self.series.as_made(second)
        if not (isinstance(a, PlainSketch) and isinstance(b, PlainSketch)):
            return False
        contents = self._contents(second)
        if sum(map(len, contents.values())) < ENOUGH_COUNTS:
            return False
        if {mark for mark, n in a.inputs if n > 0} & {mark for mark, n in b.inputs if n > 0}:
            return True
        if a.n_rows != b.n_rows or column_names(a) != column_names(b):
            return False
        # A job may stamp stale rows with new dates, so those and other constants are left out.
        varied = [n for n, own in contents.items() if len(own) > 1 and n not in b.plan.schema.dates]
        return sum(len(contents[name]) for name in varied) >= ENOUGH_COUNTS and all(
            _are_equal(a.profile.columns.get(name), b.profile.columns[name]) for name in varied
        )

    def _again(self, index: int) -> Iterator[Finding]:
        """A table of reference data, say, is the same every day, and then that is no news."""
        series, earlier = self.series, self.series.filled(index)
        if not (copied := [k for k in earlier if self._share_rows(k, index)]):
            return
        repeats = (any(self._share_rows(k, own) for k in earlier if k < own) for own in earlier)
        if usual.is_rare(repeats):
            name = series.names[copied[-1]]
            text = f"The rows of {name} were delivered again: this period repeats them"
            yield Finding("repeat", [], 1.0, text, {"period": name})

    def _find_copies(self, index: int) -> tuple[int, str]:
        """How many times the period holds the same rows, and which rows those are."""
        sketch = self.series.as_made(index)
        counts = np.concatenate([np.empty(0), *self._contents(index).values()])
        if len(counts) < ENOUGH_COUNTS or not isinstance(sketch, PlainSketch):
            return 1, ""
        # Copies that came in one file show only in the counts, which all have a common factor.
        pairs = sketch.profile.pairs
        exact = np.r_[
            sketch.n_rows, counts, pairs.counts if pairs and not sketch.rebuilt.rows else ()
        ]
        if not (exact % 1).any() and (factor := int(np.gcd.reduce(exact.astype(np.int64)))) > 1:
            return factor, "Every row"
        return max([1, *(times for _, times in sketch.inputs)]), "One of the files"

    def _twice(self, index: int) -> Iterator[Finding]:
        copies, what = self._copies(index)
        earlier = self.series.filled(index)
        if copies > 1 and earlier and usual.is_rare(self._copies(k)[0] > 1 for k in earlier):
            times = "twice" if copies == 2 else f"{copies} times"
            text = f"{what} was loaded {times}, so the period holds duplicates"
            yield Finding("repeat", [], 1 - 1 / copies, text, after={"copies": copies})

    def _find_surprise(self, index: int) -> tuple[float, float]:
        """The log of the row count over the one to expect, and that one.

        It is the present level or that of the same weekday, whichever is nearer.
        """
        series, timing = self.series, self.series.timing
        rows, filled = series.sketch(index).n_rows, series.filled(index)
        phases = (timing.places[index] - timing.places[series.earlier(index)]) % timing.cycle
        alike = [k for k, phase in zip(series.earlier(index), phases, strict=True) if not phase]
        levels = [
            float(np.median([series.sketch(k).n_rows for k in own]))
            for own in (filled[-RECENT:], alike)
            if own
        ]
        expected = min(levels or [rows], key=lambda level: abs(math.log((rows + 1) / (level + 1))))
        is_lost = expected and not rows
        return -math.inf if is_lost else math.log((rows + 1) / (expected + 1)), expected

    def _row_count(self, index: int) -> Iterator[Finding]:
        """Rises and falls are judged apart, since quiet holidays say nothing about surges."""
        sketch, (surprise, expected) = self.series.sketch(index), self._surprise(index)
        rows, side = sketch.n_rows, math.copysign(1, surprise)
        earlier = (max(side * self._surprise(k)[0], 0) for k in self.series.earlier(index))
        if abs(surprise) <= usual.limit(earlier, ROW_SLACK, ROW_MARGIN):
            return
        # The root of a Poisson count has a deviation of one half, even if the count is small.
        privacy = sketch.count_noise * max(len(sketch.groups), 1) / max(expected, 1)
        if normal_tail(2 * (rows**0.5 - expected**0.5) / math.sqrt(1 + privacy)) < LEVEL / 10:
            text = f"The row count {'rose' if side > 0 else 'fell'} to {rows:,}"
            text = (
                f"{text if rows else 'The period is empty'}, against a usual {expected:,.0f} rows"
            )
            size = 1 - min(rows, expected) / max(rows, expected)
            yield Finding("rows", [], size, text, {"rows": expected}, {"rows": rows})


def _are_equal(first: object, second: object) -> bool:
    """Whether two columns have the same levels, or the same mean and spread to nine digits."""
    if isinstance(first, CategoryProfile) and isinstance(second, CategoryProfile):
        return first.levels == second.levels
    if isinstance(first, ContinuousProfile) and isinstance(second, ContinuousProfile):
        gap = abs(first.mean - second.mean) + abs(first.deviation - second.deviation)
        return gap <= 1e-9 * second.deviation
    return False
