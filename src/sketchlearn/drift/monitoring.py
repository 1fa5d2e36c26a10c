"""`sketchlearn.monitor`: learn how much periods usually differ, and alert on the unusual ones."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from sketchlearn.base import limits
from sketchlearn.base.errors import InputError, counted
from sketchlearn.base.files import PathLike
from sketchlearn.base.threads import serial_blas
from sketchlearn.drift.comparison import LEVEL, THRESHOLD, check_threshold, corrected
from sketchlearn.drift.counts import normal_tail
from sketchlearn.drift.differences import Difference, differences
from sketchlearn.drift.findings import Finding, explained
from sketchlearn.execution.loading import as_sketch
from sketchlearn.sketching.profile import ContinuousProfile
from sketchlearn.sketching.sketch import Sketch

WINDOW = 28  # periods that each one is compared with: four weeks of days
LEAST_HISTORY = 7  # periods before the first that is judged
MARGIN = 1.35  # a limit is this many times the largest usual distance, plus the threshold
OUTLYING = 2.0  # an earlier period this far past the others' limit was bad, and not usual
MOST_BAD = 0.25  # of a window; a change that lasts longer has become the usual
ADVANCING = 0.9  # of the steps between periods, which a date or a counter takes upwards
ROW_SLACK = 0.1  # in the log of the row count, beside the margin
WEEK = 7  # periods; quiet ones that recur this often, as weekends do, are usual


@dataclass(frozen=True)
class Period:
    """One sketch of a series.

    Attributes
    ----------
    name : str
    rows : int
    alert : bool
    findings : list of Finding
        What is unusual, the most unusual first.
    judged : bool
        False while there is too little history.
    scores : dict
        For each column, its largest distance over the limit for it. Past 1 is unusual.
    """

    name: str
    rows: int
    alert: bool
    findings: list[Finding]
    judged: bool
    scores: Mapping[str, float] = field(default_factory=dict)

    @property
    def _is_bad(self) -> bool:
        """Whether it is so far from the usual that later periods should not be compared with it."""
        new_schema = any(finding.kind == "schema" for finding in self.findings)
        return new_schema or max(self.scores.values(), default=0) > OUTLYING


@dataclass(frozen=True, repr=False)
class Monitoring:
    """The result of `monitor`: its `periods`, and whether the last of them has an `alert`."""

    periods: list[Period]
    sketches: Sequence[Sketch]
    window: int

    @property
    def alert(self) -> bool:
        return self.periods[-1].alert

    def reference(self, index: int) -> Sketch | None:
        """The earlier periods that one was compared with, pooled; None if they hold no rows."""
        earlier = slice(max(index - self.window, 0), index)
        return _pooled(_without_bad(self.sketches[earlier], self.periods[earlier]))

    @property
    def headline(self) -> str:
        judged = [period for period in self.periods if period.judged]
        if not judged:
            return (
                f"Too little history: a period is judged once {_least_history(self.window)} "
                f"with rows come before it, and there are {len(self.periods)} in all"
            )
        alerts, last = sum(period.alert for period in judged), self.periods[-1]
        outcome = (
            "alerts" if last.alert else "is as usual" if last.judged else "has too little history"
        )
        return (
            f"{counted(alerts, 'alert')} in {counted(len(judged), 'period')}, after "
            f"{len(self.periods) - len(judged)} to learn from. The last, {last.name}, {outcome}"
        )

    def __repr__(self) -> str:
        return f"<{self.headline}>"


def monitor(
    sketches: "Iterable[Sketch | PathLike] | Mapping[str, Sketch | PathLike]",
    *,
    window: int = WINDOW,
    threshold: float = THRESHOLD,
) -> Monitoring:
    """Compare each period with those before it, and alert if it differs by more than is usual.

    Parameters
    ----------
    sketches : iterable or mapping
        Sketches that share a plan, or their paths, in time order. A mapping names them.
    window : int
        How many earlier periods each is compared with.
    threshold : float
        The Hellinger distance by which a change must pass the usual ones.

    Returns
    -------
    Monitoring

    Examples
    --------
    >>> import sketchlearn as sl
    >>> first = sl.sketch({"paid": [1.0, 2.0, 3.0] * 100})
    >>> days = [first] * 9 + [sl.sketch({"paid": [1.0, 2.0, None] * 100}, like=first)]
    >>> print(sl.monitor(days).periods[-1].findings[0])
    paid is missing in 33.3% of the rows, against 0% before
    """
    window = limits.check_count(window, "the window", 100_000, least=3)
    check_threshold(threshold)
    names, series = _named(sketches)
    history: list[dict[object, float]] = []  # each period's distances from those before it
    periods: list[Period] = []
    with serial_blas():
        for index, (name, sketch) in enumerate(zip(names, series, strict=True)):
            start = max(index - window, 0)
            earlier = series[start:index]
            sound = _without_bad(earlier, periods[start:])
            reference = _pooled(sound)
            measured = differences(reference, sketch) if reference and sketch.n_rows else []
            if reference and sum(own.n_rows > 0 for own in earlier) >= _least_history(window):
                if not any(period.judged for period in periods):  # the first have few before them
                    history[start:] = _each_against_the_rest(earlier)
                usual = history[start:]
                periods.append(
                    _judged(name, earlier, sound[-1], reference, sketch, measured, usual, threshold)
                )
            else:
                periods.append(Period(name, sketch.n_rows, alert=False, findings=[], judged=False))
            history.append({d.key: d.size for d in measured})
    return Monitoring(periods, series, window)


def _least_history(window: int) -> int:
    return min(LEAST_HISTORY, window // 2 + 1 if window > 3 else window)


def _named(
    sketches: "Iterable[Sketch | PathLike] | Mapping[str, Sketch | PathLike]",
) -> tuple[list[str], list[Sketch]]:
    if isinstance(sketches, Sketch | str | os.PathLike):
        raise InputError("monitor takes a list of sketches or of their paths, in time order")
    if isinstance(sketches, Mapping):
        names, items = [str(name) for name in sketches], list(sketches.values())
    else:
        items = list(sketches)
        names = [str(k) if isinstance(s, Sketch) else os.fspath(s) for k, s in enumerate(items, 1)]
        if len({Path(name).stem for name in names}) == len(names):
            names = [Path(name).name.removesuffix(".sketch") for name in names]
    if not items:
        raise InputError("there are no sketches to monitor")
    series = [as_sketch(items[0])]
    for name, item in zip(names[1:], items[1:], strict=True):
        try:
            series.append(series[0].matching(as_sketch(item), "monitor"))
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
    return names, series


def _without_bad(sketches: Sequence[Sketch], periods: Sequence[Period]) -> list[Sketch]:
    """The periods with rows. Bad ones are left out, or each clean one after them would differ."""
    filled = [(s, period) for s, period in zip(sketches, periods, strict=True) if s.n_rows]
    lasting = sum(period._is_bad for _, period in filled) > MOST_BAD * len(filled)
    return [sketch for sketch, period in filled if lasting or not period._is_bad]


def _pooled(sketches: Sequence[Sketch]) -> Sketch | None:
    filled = [sketch for sketch in sketches if sketch.n_rows]
    return filled[-1].pooled_with(filled[:-1]) if filled else None


def _each_against_the_rest(sketches: Sequence[Sketch]) -> list[dict[object, float]]:
    found: list[dict[object, float]] = []
    for index, sketch in enumerate(sketches):
        rest = _pooled([*sketches[:index], *sketches[index + 1 :]])
        found.append(
            {d.key: d.size for d in differences(rest, sketch)} if rest and sketch.n_rows else {}
        )
    return found


def _limit(distances: Iterable[float], slack: float) -> float:
    """Above the largest of the earlier distances, leaving out any that stand far from the rest."""
    ranked = sorted(distances, reverse=True) or [0.0]
    limits = [MARGIN * distance + slack for distance in ranked]
    candidates = range(1, min(math.ceil(MOST_BAD * len(ranked)), len(ranked) - 1) + 1)
    bad = max((k for k in candidates if ranked[k - 1] > OUTLYING * limits[k]), default=0)
    return limits[bad]


def _judged(
    name: str,
    earlier: Sequence[Sketch],
    last_sound: Sketch,
    reference: Sketch,
    sketch: Sketch,
    measured: Sequence[Difference],
    usual: Sequence[Mapping[object, float]],
    threshold: float,
) -> Period:
    findings = [finding for finding in [_row_count(earlier, sketch)] if finding]
    scores = dict.fromkeys(sketch.profile.columns, 0.0)
    if sketch.n_rows:
        time_columns, unusual = _time_columns([*earlier, sketch]), []
        excess: dict[str, float] = {}
        for change, p_value in zip(measured, corrected(measured), strict=True):
            if change.kind != "missing" and time_columns & set(change.columns):
                continue
            limit = _limit((own[change.key] for own in usual if change.key in own), threshold)
            score = change.size / (limit or 1e-9)
            if score > 1 and p_value < LEVEL:
                unusual.append(change)
                for column in change.columns:
                    excess[column] = max(excess.get(column, 0.0), change.size - limit)
            for column in change.columns:
                scores[column] = max(
                    scores.get(column, 0.0), score if p_value < LEVEL else min(score, 1)
                )
        found = explained(reference, sketch, unusual)
        # A change of schema is news on the first day only, and a return to the usual one is not.
        yesterday = next(own for own in reversed(earlier) if own.n_rows)
        news = explained(yesterday, sketch, []) if explained(last_sound, sketch, []) else []
        found = [f for f in found if f.kind != "schema"] + news
        findings += sorted(
            found, key=lambda f: -(1.0 if f.kind == "schema" else excess[f.columns[0]])
        )
    return Period(name, sketch.n_rows, bool(findings), findings, judged=True, scores=scores)


def _row_count(earlier: Sequence[Sketch], sketch: Sketch) -> Finding | None:
    """Rises and falls are judged apart, since quiet weekends say nothing about surges."""
    rows, before = sketch.n_rows, np.array([own.n_rows for own in earlier])
    typical = float(np.median(before[before > 0]))
    side = 1 if rows > typical else -1
    distances = np.maximum(side * np.log((np.r_[before, rows] + 1) / (typical + 1)), 0)
    # Quiet periods that recur are usual, however far they are from the rest.
    recurring = np.sort(distances[:-1])[-max(len(before) // WEEK - 1, 1)] * (
        len(before) >= 2 * WEEK
    )
    limit = max(_limit(distances[:-1], ROW_SLACK), MARGIN * recurring + ROW_SLACK)
    noise = math.sqrt(typical + sketch.count_noise * max(len(sketch.groups), 1))
    if distances[-1] <= limit or normal_tail((rows - typical) / noise) > LEVEL / 10:
        return None
    change = "rose" if side > 0 else "fell"
    text = f"The row count {change} to {rows:,}, against a usual {typical:,.0f}"
    size = 1 - min(rows, typical) / max(rows, typical)
    return Finding("rows", [], size, text, {"rows": typical}, {"rows": rows})


def _time_columns(series: Sequence[Sketch]) -> set[str]:
    """The dates and counters that advance with the periods, and did so again in the last."""
    filled, found = [sketch for sketch in series if sketch.n_rows], set()
    schema = filled[-1].plan.schema
    for name in schema.continuous:
        columns = [c for s in filled if isinstance(c := s.profile.columns[name], ContinuousProfile)]
        means = np.array([column.mean for column in columns])
        steps = np.diff(means)
        if np.mean(steps > 0) >= ADVANCING and steps[-1] > 0:
            found.add(name)
        # A part of a date, such as the month, has one value a period, and steps by one or wraps.
        one_each = all(column.whole and column.low == column.high for column in columns)
        wraps = (means[1:] <= 1) & (means[:-1] >= 4)
        if one_each and ((steps == 0) | (steps == 1) | wraps).all():
            found.add(name)
    return found
