"""`sketchlearn.monitor`: learn how much periods usually differ, and alert on the unusual ones."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from sketchlearn.base import limits
from sketchlearn.base.errors import counted
from sketchlearn.base.threads import serial_blas
from sketchlearn.drift.comparison import THRESHOLD, check_threshold
from sketchlearn.drift.deliveries import Deliveries
from sketchlearn.drift.findings import Finding
from sketchlearn.drift.ranges import Ranges
from sketchlearn.drift.series import Series, Sketches
from sketchlearn.drift.shapes import Shapes
from sketchlearn.sketching.sketch import Sketch

WINDOW = 28  # periods that each one is compared with: four weeks of days
LEAST_HISTORY = 7  # periods with rows, before the first whose values are judged
FAR = 10.0  # the score of a column that has left its range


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
        False while there is too little history. A fault that takes none to see still alerts.
    scores : dict
        For each column, its largest distance over the limit for it. Past 1 is unusual.
    """

    name: str
    rows: int
    alert: bool
    findings: list[Finding]
    judged: bool
    scores: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True, repr=False)
class Monitoring:
    """The result of `monitor`: its `periods`, and whether the last of them has an `alert`."""

    periods: list[Period]
    sketches: list[Sketch]  # of those periods, under one plan
    window: int
    references: list[Sketch | None]  # for each alert, the earlier periods that it is set against

    @property
    def alert(self) -> bool:
        return self.periods[-1].alert

    @property
    def headline(self) -> str:
        judged, last = sum(period.judged for period in self.periods), self.periods[-1]
        alerts = sum(period.alert for period in self.periods)
        if not judged and not alerts:
            return (
                f"Too little history: a period is judged once {_least_history(self.window)} "
                f"with rows come before it, and {last.name} has fewer"
            )
        outcome = (
            "alerts" if last.alert else "is as usual" if last.judged else "has too little history"
        )
        if len(self.periods) == 1:
            return f"The last period, {last.name}, {outcome}"
        return (
            f"{counted(alerts, 'alert')} in {counted(judged, 'period')}, after "
            f"{len(self.periods) - judged} to learn from. The last, {last.name}, {outcome}"
        )

    def __repr__(self) -> str:
        return f"<{self.headline}>"


def monitor(
    sketches: Sketches,
    *,
    window: int = WINDOW,
    threshold: float = THRESHOLD,
    last: int | None = None,
) -> Monitoring:
    """Compare each period with those before it, and alert if it differs by more than is usual.

    Parameters
    ----------
    sketches : iterable or mapping
        Sketches or their paths, in time order. A mapping names them. Names that hold dates, such
        as 2026-01-31, tell of weekdays and of missing periods.
    window : int
        How many earlier periods each is compared with.
    threshold : float
        The Hellinger distance by which a change must pass the usual ones.
    last : int, optional
        Judge only so many of the latest periods. No more than two windows before those is opened.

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
    series = Series(sketches, window)
    count = len(series) if last is None else limits.check_count(last, "last", 10**9)
    indices, watcher = range(len(series))[-count:], Watcher(series, threshold)
    with serial_blas():
        periods, references = zip(*map(watcher.judge, indices), strict=True)
    return Monitoring([*periods], [*map(series.sketch, indices)], window, [*references])


def _least_history(window: int) -> int:
    return min(LEAST_HISTORY, window // 2 + 1 if window > 3 else window)


class Watcher:
    """Judges a period from the two windows before it alone, never from an earlier judgement."""

    def __init__(self, series: Series, threshold: float) -> None:
        self.series, self._least = series, _least_history(series.window)
        self._deliveries, self._ranges = Deliveries(series), Ranges(series)
        self._shapes = Shapes(series, threshold)

    def judge(self, index: int) -> tuple[Period, Sketch | None]:
        """The period and, if it alerts, the earlier ones that it is set against."""
        series, sketch = self.series, self.series.sketch(index)
        judged = len(series.filled(index)) >= self._least
        findings = self._deliveries.findings(index, judged)
        strays = {own.columns[0]: own for own in self._ranges.outside_period(index)}
        scores, reference, changes = dict[str, float](), None, list[Finding]()
        if judged and sketch.n_rows:
            courses = list(self._ranges.courses(index, self._least))
            found = (own.finding() for own in courses if own.column.name not in strays)
            strays |= {own.columns[0]: own for own in found if own}
            # What moves with time differs from the window in every period.
            timed = [own.column.name for own in courses if own.step or own.is_part_of_date]
            shapes = self._shapes.judge(index, {*timed, *self._ranges.labels(index), *strays})
            scores, changes = shapes.scores | dict.fromkeys(strays, FAR), shapes.findings
            reference = shapes.reference if changes else None
        findings += [*strays.values(), *changes]
        if findings and reference is None:
            reference = series.before(index) or sketch
        period = Period(
            series.names[index], sketch.n_rows, bool(findings), findings, judged, scores
        )
        return period, reference
