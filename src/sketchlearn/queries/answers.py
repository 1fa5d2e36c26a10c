"""`sketchlearn.query`, and the answers that it gives."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sketchlearn.base import limits
from sketchlearn.base.display import aligned, html_table, number
from sketchlearn.base.errors import InputError, need
from sketchlearn.decoding.conditions import Conditions, Where
from sketchlearn.decoding.groups import is_group_column, read_where
from sketchlearn.decoding.subset import find_columns
from sketchlearn.queries.averaging import Averages
from sketchlearn.queries.counting import Z, counts
from sketchlearn.queries.facets import UNITS, Facet
from sketchlearn.queries.strata import Strata
from sketchlearn.sketching.sketch import MISSING_GROUP, Sketch
from sketchlearn.tables.names import as_names

Names = Sequence[str | int] | str | None
SHOWN_GROUPS = 60


@dataclass(frozen=True, repr=False)
class Answers:
    """What `query` found. It prints as a table, in which an answer with no ± is exact.

    Attributes
    ----------
    answers : list of dict
        Each has its `group` (the values of `by`, by column), `statistic`, `column`, `value` and
        `error`. That is half the width of a 95% interval, and 0 if the answer is exact.
    """

    answers: list[dict[str, Any]]

    def to_frame(self) -> Any:
        """A pandas frame with a row for each answer, and a column for each of `by`."""
        pd = need("pandas", "pandas", "to_frame")
        groups = pd.DataFrame([own["group"] for own in self.answers])
        figures = pd.DataFrame(self.answers, columns=["statistic", "column", "value", "error"])
        return pd.concat([groups, figures], axis=1)

    def table(self) -> tuple[list[str], list[list[str]]]:
        """A header, and a row of texts for each group."""
        header, rows = [], []
        for group, own in itertools.groupby(self.answers, lambda answer: answer["group"]):
            answers = list(own)
            asked = (" of ".join(filter(None, (a["statistic"], a["column"]))) for a in answers)
            header = [*group, *asked]
            names = (MISSING_GROUP if name is None else str(name) for name in group.values())
            rows.append([*names, *map(_text, answers)])
        return header, rows

    def lines(self, most: int = SHOWN_GROUPS) -> list[str]:
        header, rows = self.table()
        if not rows:
            return ["No rows meet the conditions."]
        more = [f"… and {len(rows) - most:,} more groups"] * (len(rows) > most)
        return [*aligned([header, *rows[:most]]), *more, "", self._legend()]

    def _legend(self) -> str:
        if not any(answer["error"] for answer in self.answers):
            return "These answers are exact."
        return "Each ± gives a 95% interval for the true value. An answer without one is exact."

    def __repr__(self) -> str:
        return "\n".join(self.lines())

    def _repr_html_(self) -> str:
        header, rows = self.table()
        return f"{html_table(header, rows[:SHOWN_GROUPS])}<p>{self._legend()}</p>"


def _text(answer: dict[str, Any]) -> str:
    value, error = answer["value"], answer["error"]
    if value is None:
        return ""
    if not error:
        return (
            f"{value:,.0f}"
            if value % 1 == 0 and abs(value) < 1e15
            else number(value, abs(value) / 1e3)
        )
    if answer["statistic"] == "count" and error >= 1:
        return f"{value:,.0f} ±{error:,.0f}"
    return f"{number(value, 10 * error)} ±{number(error, 10 * error)}"


def query(
    sketch: Sketch,
    where: Where = None,
    by: Names = None,
    *,
    every: str | None = None,
    mean: Names = None,
    sum: Names = None,
    median: Names = None,
) -> Answers:
    """Count the rows that meet some conditions, by group, with their means, sums or medians.

    What the sketch has counted is exact. Anything else comes with a 95% interval. Missing cells are
    left out of a mean, a sum or a median, and make a group of their own.

    Parameters
    ----------
    sketch : Sketch
    where : list of str, or mapping, optional
        Conditions such as `["origin = JFK", "distance > 1000"]`.
    by : list of str, optional
        Categories, numbers with few values, or dates.
    every : {"day", "week", "month", "year"}, optional
        The period by which to group a date.
    mean, sum, median : list of str, optional
        Numbers.

    Returns
    -------
    Answers
        It has `answers` and `to_frame()`, and prints as a table.

    Examples
    --------
    >>> import sketchlearn as sl
    >>> sketch = sl.sketch({"team": ["a", "b", "a", "b"], "pay": [10, 20, 30, 60]})
    >>> sl.query(sketch, by=["team"], mean=["pay"])
    team  count  mean of pay
    a         2           20
    b         2           40
    <BLANKLINE>
    These answers are exact.
    """
    sketch.check_has_rows()
    conditions, groups = read_where(sketch, where)
    by_names = [
        str(sketch.by) if is_group_column(sketch, name) else find_columns(sketch, [name])[0]
        for name in as_names(by or ())
    ]
    _check_period(sketch, by_names, every)
    asked = [
        (statistic, name)
        for statistic, names in (("mean", mean), ("sum", sum), ("median", median))
        for name in find_columns(sketch, as_names(names or ()))
    ]
    if others := [name for _, name in asked if name not in sketch.columns]:
        raise InputError(f"{others[0]} is not a number, so it has no mean, sum or median")
    answers, own_names = [], [name for name in dict.fromkeys(by_names) if name != sketch.by]
    for named, part in _parts(sketch, groups, sketch.by in by_names):
        share = part.weight / sketch.weight
        for own in _answers(part, share, conditions, own_names, every, asked):
            group = named | own["group"]
            answers.append(own | {"group": {name: group[name] for name in by_names}})
    if not answers and not by_names:
        answers = [
            _answer({}, *own, 0 if own[0] in ("count", "sum") else np.nan, 0)
            for own in [("count", None), *asked]
        ]
    return Answers(answers)


def _check_period(sketch: Sketch, by: Sequence[str], every: str | None) -> None:
    if every is not None and every not in UNITS:
        raise InputError(f"a period is a day, a week, a month or a year, not {every!r}")
    if every and not any(_has_periods(sketch, name) for name in by):
        raise InputError("a period needs a date among the columns to group by")


def _has_periods(sketch: Sketch, name: str) -> bool:
    schema = sketch.plan.schema
    return name in schema.dates and schema[name].form != "time" and name != sketch.by


def _parts(
    sketch: Sketch, groups: list[str] | None, apart: bool
) -> Iterator[tuple[dict[str, Any], Sketch]]:
    """Each of the chosen groups with its name, or all of them together. They keep their pools."""
    if groups is None and not apart:
        yield {}, sketch
        return
    chosen = sketch.groups if groups is None else groups
    for names in [(name,) for name in chosen] if apart else filter(None, [tuple(chosen)]):
        if (key := ("groups", names)) not in sketch.decoded:
            first, *others = map(sketch.group, names)
            sketch.decoded[key] = first.pooled_with(others) if others else first
        yield {str(sketch.by): None if names[0] == MISSING_GROUP else names[0]}, sketch.decoded[key]


def _answers(
    sketch: Sketch,
    share: float,
    conditions: Conditions,
    by: Sequence[str],
    every: str | None,
    asked: Sequence[tuple[str, str]],
) -> Iterator[dict[str, Any]]:
    facets = [
        Facet(
            sketch.profile[name],
            [own for own in conditions.each if own.column.name == name],
            name in by,
            every if name in by and _has_periods(sketch, name) else None,
        )
        for name in dict.fromkeys([*by, *conditions.names])
    ]
    strata = Strata.of(sketch, share, facets)
    limits.check_count(strata.group_count, "the number of possible groups", limits.QUERY_GROUPS)
    rows = counts(strata)
    averages = {name: Averages(strata, rows, sketch.profile.continuous(name)) for _, name in asked}
    found = [("count", None, rows)] + [
        (statistic, name, getattr(averages[name], f"{statistic}s")()) for statistic, name in asked
    ]
    shape = [len(own.names) for own in facets[: len(by)]]
    for k in np.flatnonzero(rows.values > 0).tolist() if by else [0]:
        places = zip(facets, np.unravel_index(k, shape), strict=False)
        group = {own.column.name: own.names[place] for own, place in places}
        for statistic, name, (values, errors) in found:
            yield _answer(group, statistic, name, values[k], Z * errors[k])


def _answer(
    group: dict[str, Any], statistic: str, column: str | None, value: float, error: float
) -> dict[str, Any]:
    value, error = float(value), float(error)
    is_whole = statistic == "count" and not error and value % 1 == 0
    return {
        "group": group,
        "statistic": statistic,
        "column": column,
        "value": None if np.isnan(value) else int(value) if is_whole else value,
        "error": 0.0 if np.isnan(value) else error,
    }
