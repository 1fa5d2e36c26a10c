"""Columns that another determines, as a city does its country, or a date its month.

The summary counts each pair of values by name. So it also knows the keys that the pilot lacked.
"""

import json
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from sketchlearn.base.archive import Arrays, require
from sketchlearn.summaries.protocol import (
    PlanPart,
    restored_counts,
)
from sketchlearn.summaries.rules.exceptions import allowed_share
from sketchlearn.summaries.rules.value_pairs import (
    Lot,
    Lots,
    Table,
    Value,
    ValuePairs,
    cells_of,
    distinct,
    summed,
)
from sketchlearn.tables.batch import Batch
from sketchlearn.tables.dates import PARTS
from sketchlearn.tables.schema import Schema


class Determination(NamedTuple):
    key: str
    part: str  # of the key, if that is a date: one of `PARTS`, or "" for all of it
    dependent: str

    def text(self) -> str:
        key = f"the {self.part} of {self.key}" if self.part else self.key
        return f"{key} determines {self.dependent}"


@dataclass(frozen=True)
class CountedDetermination:
    rule: Determination
    table: Table | None

    @cached_property
    def usual(self) -> dict[Value, tuple[Value, float]]:
        """For each key, its commonest dependent and the weight of that pair."""
        ranked = sorted((self.table or {}).items(), key=lambda item: (item[1], item[0]))
        return {key: (dependent, weight) for (key, dependent), weight in ranked}

    @cached_property
    def rows(self) -> float:
        return sum((self.table or {}).values())

    @cached_property
    def exceptions(self) -> float:
        usual = self.usual
        return sum(w for (key, own), w in (self.table or {}).items() if own != usual[key][0])

    @property
    def holds(self) -> bool:
        by_dependent = Counter[Value]()
        for (_, dependent), weight in (self.table or {}).items():
            by_dependent[dependent] += weight  # type: ignore[assignment]
        if not by_dependent:
            return False
        by_chance = 1 - max(by_dependent.values()) / self.rows
        return self.exceptions <= allowed_share(max(by_chance, 0)) * self.rows


@dataclass(frozen=True, eq=False)
class Determinations(PlanPart):
    """The summariser for `ValuePairs`. No rule's dependent is the key of an earlier one."""

    in_header = True
    unlike = "their rules were found in different rows"

    schema: Schema
    each: tuple[Determination, ...]

    @property
    def summary_bytes(self) -> int:
        return 4096 * len(self.each)

    def summarise(self, batch: Batch) -> ValuePairs:
        columns = batch.columns(self.schema)
        used = {own for key, part, name in self.each for own in ((key, part), (name, ""))}
        coded = {own: distinct(cells_of(columns, self.schema, *own)) for own in used}
        pairs = ((coded[key, part], coded[name, ""]) for key, part, name in self.each)
        return ValuePairs(tuple(summed((Lot.counted(*own, batch.weights),)) for own in pairs))

    def restore(self, arrays: Arrays) -> ValuePairs:
        stored = json.loads(arrays["values"].tobytes())
        weights = iter(
            restored_counts(arrays["counts"], sum(len(p or ()) for p in stored)).tolist()
        )
        lots: list[Lots] = []
        for rule, pairs in zip(self.each, stored, strict=True):
            names = rule.key, rule.dependent
            types = [str if self.schema[name].kind == "category" else float for name in names]
            require(all(list(map(type, pair)) == types for pair in pairs or ()))
            table = {(a, b): next(weights) for a, b in pairs or ()}
            lots.append(None if pairs is None else (Lot.of(table, [own is str for own in types]),))
        return ValuePairs(tuple(lots))

    def counted(self, pairs: ValuePairs) -> list[CountedDetermination]:
        return list(map(CountedDetermination, self.each, pairs.tables))

    def fields(self) -> list[list[str]]:
        return list(map(list, self.each))

    @classmethod
    def from_file(cls, schema: Schema, fields: Any, arrays: Arrays) -> "Determinations":
        each = tuple(Determination(*own) for own in fields)
        for key, part, dependent in each:
            require({key, dependent} <= set(schema.names))
            require(not part or (part in PARTS and key in schema.dates))
        return cls(schema, each)
