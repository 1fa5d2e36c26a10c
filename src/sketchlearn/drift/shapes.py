"""Changes of distribution that are larger than those between the earlier periods."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from sketchlearn.drift import counts, usual
from sketchlearn.drift.comparison import LEVEL, corrected
from sketchlearn.drift.differences import Difference, differences
from sketchlearn.drift.findings import Finding, explained
from sketchlearn.drift.series import Series
from sketchlearn.sketching.column_profiles import CategoryProfile
from sketchlearn.sketching.sketch import Sketch

RECENT = 7  # periods that give the second opinion
# Real rows come in clumps, such as the rooms of one booking. So a period of n rows may lie a
# further CLUMPS/√n from the others, whatever the window has happened to show.
CLUMPS = 1.0


@dataclass(frozen=True)
class Judgement:
    findings: list[Finding]  # the most unusual first
    scores: dict[str, float]  # for each column, its largest distance over the limit for that
    reference: Sketch  # what the findings quote as before


class Shapes:
    def __init__(self, series: Series, threshold: float) -> None:
        self.series, self.threshold = series, threshold
        self._measured = cache(lambda index: _measured(series.before(index), series.sketch(index)))

    def judge(self, index: int, ignored: Collection[str]) -> Judgement:
        """For a period with rows and a history. Of `ignored` columns only missing cells count."""
        series, sketch, earlier = self.series, self.series.sketch(index), self.series.filled(index)
        history = {k: self._measured(k) for k in earlier}
        scores, doubtful = dict.fromkeys(sketch.profile.columns, 0.0), dict[Difference, float]()
        clumps = CLUMPS / math.sqrt(sketch.count.effective_rows)
        for key, change in self._measured(index).items():
            if change.kind != "missing" and any(name in ignored for name in change.columns):
                continue
            slack = self.threshold + clumps * (change.kind != "missing")
            limit = usual.limit((own[key].size for own in history.values() if key in own), slack)
            if change.size > limit and change.p_value < LEVEL:
                doubtful[change] = limit
            for name in change.columns:
                scores[name] = max(scores.get(name, 0.0), min(change.size / (limit or 1e-9), 1))
        sound = {d: self._sound(earlier, d, limit) for d, limit in doubtful.items()}
        # The whole window lags behind a trend, and any bad period in it sets the good ones apart.
        # So a change must also set the period apart from the latest sound ones.
        again = cache(lambda recent: _measured(series.pooled(recent), sketch))
        unusual = {
            change: limit
            for change, limit in doubtful.items()
            if (second := again(sound[change][-RECENT:]).get(change.key)) and second.size > limit
        }
        excess = dict[str, float]()
        for change, limit in unusual.items():
            for name in change.columns:
                scores[name] = max(scores[name], change.size / (limit or 1e-9))
                excess[name] = max(excess.get(name, 0.0), change.size - limit)
        worst = max(unusual, key=lambda change: change.size - unusual[change], default=None)
        reference = series.pooled(sound[worst] if worst else earlier[-1:])
        assert reference is not None
        one_each = {(d.kind, d.columns): d for d in sorted(unusual, key=lambda d: d.size)}
        found = explained(reference, sketch, list(one_each.values()))
        return Judgement(sorted(found, key=lambda f: -excess[f.columns[0]]), scores, reference)

    def _sound(self, earlier: list[int], change: Difference, limit: float) -> tuple[int, ...]:
        """The earlier periods that had the columns of a change, and were within its limit."""
        return tuple(
            k
            for k in earlier
            if not set(self.series.sketch(k).absent).intersection(change.columns)
            if change.key not in self._measured(k) or self._measured(k)[change.key].size <= limit
        )


def _measured(reference: Sketch | None, sketch: Sketch) -> dict[object, Difference]:
    """Each difference by its key, with its p-value corrected for the number of tests."""
    if reference is None or not sketch.n_rows:
        return {}
    found = [*differences(reference, sketch), *_new_levels(reference, sketch)]
    return {d.key: replace(d, p_value=p) for d, p in zip(found, corrected(found), strict=True)}


def _new_levels(reference: Sketch, sketch: Sketch) -> Iterator[Difference]:
    """The mix of a category's levels may vary a great deal, and new ones still be rare."""
    for name in sketch.plan.schema.categories if not sketch.privacy else ():
        before, after = reference.profile.columns.get(name), sketch.profile.columns.get(name)
        if isinstance(before, CategoryProfile) and isinstance(after, CategoryProfile):
            new = sum(own for level, own in after.levels.items() if level not in before.levels)
            a = np.array([0, before.present]) * reference.count.effective_rows / reference.weight
            b = (
                np.array([new, after.present - new]).clip(0)
                * sketch.count.effective_rows
                / sketch.weight
            )
            size, p_value = (counts.distance(a, b), counts.p_value(a, b)) if new else (0.0, 1.0)
            yield Difference("levels", (name,), size, p_value, aspect="new")
