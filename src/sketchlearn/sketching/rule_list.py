"""The rules between a sketch's columns, as `info` lists them."""

from typing import NamedTuple

from sketchlearn.sketching.sketch import Sketch


class ListedRule(NamedTuple):
    kind: str  # "determines", "date part", "sum" or "product"
    rule: str
    columns: list[str]  # the last follows from the others
    exceptions: float | None  # None if there were too many to count
    holds: bool  # whether synthetic rows keep it


def list_rules(sketch: Sketch) -> list[ListedRule]:
    profile, schema, rules = sketch.profile, sketch.plan.schema, []
    for own in profile.determinations:
        kind, columns = (
            "date part" if own.rule.part else "determines",
            [own.rule.key, own.rule.dependent],
        )
        exceptions = None if own.table is None else own.exceptions
        rules.append(ListedRule(kind, own.rule.text(), columns, exceptions, own.holds))
    for counted in profile.formulas:
        formula = counted.formula
        columns = [schema.continuous[k] for k in (*formula.inputs, formula.target)]
        kind = "product" if formula.is_product else "sum"
        rules.append(
            ListedRule(kind, formula.text(schema), columns, counted.exceptions, counted.holds)
        )
    return rules
