"""Faults in where a number or a date lies, measured in its own units.

A distance between distributions stops at 1, which a column that drifts reaches on ordinary days.
Figures such as the median have no such ceiling, so a change of unit still stands out in them.
"""

import calendar
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.drift import usual
from sketchlearn.drift.findings import Finding
from sketchlearn.drift.series import Series
from sketchlearn.sketching.column_profiles import CategoryProfile, ContinuousProfile
from sketchlearn.tables.dates import zone_offsets

ADVANCING = 0.9  # of the steps between periods, which a date or a counter takes upwards
CENTRE_MARGIN = 3  # on how far the median, or the log of the magnitude, has strayed before
LEAST_FACTOR = 3  # by which the magnitude may always change
# The ends of a long tail jump about, so it takes far more to call one impossible.
END_MARGIN, END_SPANS = 30, 10
UNKNOWN_SPAN = 50  # times its value, for a column that has had only one, and so no span to go by
DATE_STEPS, COUNTER_STEPS = 0.5, 3  # by which one that advances may always be off its course
NAMES = {name[:3].casefold() for name in (*calendar.month_name[1:], *calendar.day_name)}


@dataclass(frozen=True)
class Course:
    """One column's figures in the earlier periods that have it, and then in the one to judge."""

    column: ContinuousProfile  # in the last
    places: Array  # of the periods, in time
    medians: Array
    magnitudes: Array  # the further of the two quartiles from zero
    lows: Array
    highs: Array

    @cached_property
    def step(self) -> float:
        """How far it advances in a period, as a date or a counter does. Of others it is 0."""
        medians, places, half = self.medians[:-1], self.places[:-1], len(self.places) // 2
        if len(medians) < 3 or np.mean(np.diff(medians) > 0) < ADVANCING:
            return 0.0
        slopes = (medians[half:] - medians[:-half]) / (places[half:] - places[:-half])
        return max(float(np.median(slopes)), 0.0)

    @cached_property
    def is_part_of_date(self) -> bool:
        """A month, say, has one whole value a period, which steps up by one or starts again.

        It has two where periods begin at another hour than days do.
        """
        values, steps, lows, highs = self.medians, np.diff(self.medians), self.lows, self.highs
        # A day of the month leaps over the weekends that a series may leave out.
        most = np.diff(self.places) + 2 * (np.median(steps[:-1]) == 1)
        walks = ((steps >= 0) & (steps <= most)) | ((values[1:] <= most) & (values[:-1] >= 4))
        narrow = highs - lows <= (highs.max() > 1)  # but a flag with both its values is no date
        straddles = (lows <= 1) & (highs >= 4) & (highs <= 366)
        one_each = usual.is_rare(~narrow) and (narrow | straddles).all() and lows.max() > 0
        return bool(self.column.kind == "number" and self.column.whole and one_each and walks.all())

    def finding(self) -> Finding | None:
        """The broadest fault first, since a change of unit also moves the median and the ends."""
        if self.is_part_of_date:
            return None
        step, is_date = self.step, self.column.kind == "date"
        behind = step * (self.places[-1] - self.places)
        medians, lows, highs = (own + behind for own in (self.medians, self.lows, self.highs))
        span = float(np.quantile((highs - lows)[:-1], 1 - usual.MOST_BAD)) or step
        span = span or UNKNOWN_SPAN * (abs(np.median(medians[:-1])) or 1)
        if not is_date and (self.magnitudes > 0).all():
            logs = np.log(self.magnitudes)
            if (known := _strayed_from(logs, math.log(LEAST_FACTOR), CENTRE_MARGIN)) is not None:
                return self._rescaled(math.exp(logs[-1] - logs[-2]), math.exp(logs[-1] - known))
        slack = step * (DATE_STEPS if is_date else COUNTER_STEPS) or END_SPANS * span
        if (known := _strayed_from(medians, slack, CENTRE_MARGIN)) is not None:
            # After a jump forward, as past a gap that no name shows, it goes on from there.
            if not (step and known < medians[-1] and abs(medians[-1] - medians[-2]) <= slack):
                return self._moved(known, step)
            return None
        for name, ends, side in (("maximum", highs, 1), ("minimum", lows, -1)):
            known = _strayed_from(ends, END_SPANS * span, END_MARGIN)
            if known is not None and side * (ends[-1] - known) > 0:
                return self._impossible(name, known, ends[-1])
        return None

    def _rescaled(self, since_last: float, factor: float) -> Finding:
        # The last period is the better measure of a column that rises, unless it was bad too.
        factor = since_last if abs(math.log(since_last)) > abs(math.log(factor)) / 2 else factor
        times = f"{float(f'{max(factor, 1 / factor):.2g}'):,g}"
        text = (
            f"{self.column.name} is about {times} times {'larger' if factor > 1 else 'smaller'} "
            f"than usual, as after a change of unit: its median is {self._text(self.medians[-1])}"
        )
        return self._found(text, "median", self.medians[-1] / factor, self.medians[-1])

    def _moved(self, known: float, step: float) -> Finding:
        median = self.medians[-1]
        what = "is far from its usual values"
        if step:
            ahead = "has jumped ahead, as if periods were missing"
            what = ahead if median > known else "is behind its usual course"
        text = (
            f"{self.column.name} {what}: its median is {self._text(median)}, where about "
            f"{self._text(known)} was to be expected"
        )
        return self._found(text, "median", known, median)

    def _impossible(self, figure: str, known: float, value: float) -> Finding:
        text = (
            f"{self.column.name} has an impossible value: its {figure} is {self._text(value)}, "
            f"against a usual {self._text(known)}"
        )
        return self._found(text, figure, known, value)

    def _text(self, value: float) -> str:
        return self.column.text(round(value) if self.column.whole else value)

    def _found(self, text: str, figure: str, before: float, after: float) -> Finding:
        figures = ({figure: self.column.value(value)} for value in (before, after))
        return Finding("distribution", [self.column.name], 1.0, text, *figures)


def _strayed_from(values: Array, slack: float, margin: float) -> float | None:
    """The median of the earlier values, if the last is unusually far from it."""
    centre = float(np.median(values[:-1]))
    distances = np.abs(values - centre)
    return centre if distances[-1] > usual.limit(distances[:-1].tolist(), slack, margin) else None


class Ranges:
    def __init__(self, series: Series) -> None:
        self.series, self._figures = series, cache(self._find_figures)

    def _find_figures(self, index: int) -> dict[str, tuple[float, ...]]:
        found, place = dict[str, tuple[float, ...]](), self.series.timing.places[index]
        for name, own in self.series.sketch(index).profile.columns.items():
            if isinstance(own, ContinuousProfile) and own.present > 0 and not np.isnan(own.mean):
                quartiles = own.mean + own.deviation * np.array([-0.67, 0, 0.67])  # a Gaussian's
                if own.histogram is not None:
                    quartiles = own.histogram.at(np.array([0.25, 0.5, 0.75]), own.whole)
                found[name] = place, quartiles[1], np.abs(quartiles).max(), own.low, own.high
        return found

    def courses(self, index: int, least_history: int) -> Iterator[Course]:
        periods = [self._figures(k) for k in (*self.series.filled(index), index)]
        for name in periods[-1]:
            if len(figures := [own[name] for own in periods if name in own]) > least_history:
                column = self.series.sketch(index).profile.continuous(name)
                yield Course(column, *np.transpose(figures))

    def outside_period(self, index: int) -> Iterator[Finding]:
        """Dates that have kept within the periods that their sketches are named for, until now."""
        series, earlier = self.series, self.series.filled(index)
        if series.timing.first is None or not earlier or series.sketch(index).privacy:
            return
        for name in series.sketch(index).plan.schema.dates:
            if name not in self._figures(index) or not self._is_outside(name, index):
                continue
            marks = [self._is_outside(name, k) for k in earlier if name in self._figures(k)]
            if not all(marks) and usual.is_rare(marks):
                own = series.sketch(index).profile.continuous(name)
                span = " to ".join(dict.fromkeys(map(own.text, (own.low, own.high))))
                text = f"{name} has dates that are wrong for the period: {span}"
                ends = {"minimum": own.value(own.low), "maximum": own.value(own.high)}
                yield Finding("distribution", [name], 1.0, text, after=ends)

    def _is_outside(self, name: str, index: int) -> bool:
        ends, period = np.array(self._figures(index)[name][-2:]), self.series.timing.seconds(index)
        low, high = ends + zone_offsets(ends, self.series.sketch(index).plan.schema[name])
        return period is not None and bool(low < period[0] or high >= period[1])

    def labels(self, index: int) -> Iterator[str]:
        """The categories that name a period, as "March" and "2026-Q1" do. Each has one a period."""
        profiles = [self.series.sketch(k).profile for k in (*self.series.filled(index), index)]
        for name in self.series.sketch(index).plan.schema.categories:
            columns = (own.columns.get(name) for own in profiles)
            if all(isinstance(own, CategoryProfile) and _is_label(own) for own in columns):
                yield name


def _is_label(column: CategoryProfile) -> bool:
    level = next(iter(column.levels), "")
    is_dated = level[:3].casefold() in NAMES or any(map(str.isdigit, level))
    return len(column.levels) == 1 and is_dated
