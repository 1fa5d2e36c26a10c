"""Conditions on the column that a sketch is grouped by."""

from collections.abc import Sequence

from sketchlearn.decoding.conditions import Clause, Condition, Conditions, Where, clauses
from sketchlearn.sketching.column_profiles import CategoryProfile
from sketchlearn.sketching.sketch import MISSING_GROUP, Sketch
from sketchlearn.tables.batch import Coded
from sketchlearn.tables.schema import Column, form_of_levels


def group_column(sketch: Sketch) -> Column:
    assert sketch.by is not None
    return Column(sketch.by, "category", form_of_levels(set(sketch.groups) - {MISSING_GROUP}))


def coded_groups(names: Sequence[str]) -> Coded:
    return Coded.of(None if name == MISSING_GROUP else name for name in names)


def is_group_column(sketch: Sketch, name: object) -> bool:
    return bool(sketch.by) and str(name).casefold() == str(sketch.by).casefold()


def read_where(sketch: Sketch, where: Where) -> tuple[Conditions, list[str] | None]:
    """The conditions on a sketch's columns, and the groups that meet any on its groups."""
    given = clauses(where, [*sketch.profile.columns, sketch.by or ""])
    on_groups = [own for own in given if is_group_column(sketch, own[0])]
    on_columns = [own for own in given if not is_group_column(sketch, own[0])]
    conditions = Conditions.of(sketch, on_columns)
    return conditions, _groups_that_meet(sketch, on_groups) if on_groups else None


def _groups_that_meet(sketch: Sketch, given: Sequence[Clause]) -> list[str]:
    names, levels = sketch.groups, dict.fromkeys(sketch.groups, 1.0)
    column = CategoryProfile(group_column(sketch), sketch.count, 0.0, levels)
    for _, comparison, value in given:
        if comparison == "=":
            value = value.strip().strip("\"'") if isinstance(value, str) else value
            chosen = sketch.group_name(None if value == "" else value)
            names = [name for name in names if name == chosen]
        elif names:
            met = Condition.of(column, comparison, value).holds(coded_groups(names))
            names = [name for name, holds in zip(names, met, strict=True) if holds]
    return names
