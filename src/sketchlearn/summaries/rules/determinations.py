"""Columns that another determines, as a city does its country, or a date its month.

The summary counts each pair of values by name. So it also knows the keys that the pilot lacked.
"""

import json
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from sketchlearn.base import limits
from sketchlearn.base.archive import Arrays, require
from sketchlearn.base.arrays import Array
from sketchlearn.summaries.protocol import (
    PlanPart,
    combined,
    remaining,
    restored_counts,
    stored_counts,
)
from sketchlearn.summaries.rules.exceptions import allowed_share
from sketchlearn.tables.batch import Batch, Coded
from sketchlearn.tables.dates import PARTS, date_part
from sketchlearn.tables.schema import Schema

Value: TypeAlias = str | float
Table: TypeAlias = Mapping[tuple[Value, Value], float]  # the weight of each key and dependent
MOST_PAIRS = 2 * limits.LEVELS  # in one table; past that it is given up, so that memory stays flat


class Determination(NamedTuple):
    key: str
    part: str  # of the key, if that is a date: one of `PARTS`, or "" for all of it
    dependent: str

    def text(self) -> str:
        key = f"the {self.part} of {self.key}" if self.part else self.key
        return f"{key} determines {self.dependent}"


def as_coded(columns: Mapping[str, Any], schema: Schema, name: str, part: str = "") -> Coded:
    """A column, or a part of a date, by its distinct values. The levels of a number are floats."""
    import pyarrow as pa

    cells = date_part(columns[name], part, schema[name]) if part else columns[name]
    if isinstance(cells, Coded):
        return cells
    cells = np.ascontiguousarray(cells + 0.0)  # −0 is 0
    # This way in and out of Arrow copies nothing, and does not import pandas.
    coded = pa.Array.from_buffers(pa.float64(), len(cells), [None, pa.py_buffer(cells)])
    coded = coded.dictionary_encode()
    values: Array = np.from_dlpack(coded.dictionary)
    codes: Array = np.from_dlpack(coded.indices)
    if (missing := np.isnan(values)).any():
        codes = np.where(missing, -1, np.cumsum(~missing) - 1).astype(np.int32).take(codes)
    return Coded(codes, values[~missing].tolist())


@dataclass(frozen=True, eq=False)
class ValuePairs:
    """A table for each determination, over the rows that have both cells; None if given up."""

    tables: tuple[Table | None, ...]

    def __add__(self, other: "ValuePairs") -> "ValuePairs":
        return self._combined(other, np.add)

    def __sub__(self, other: "ValuePairs") -> "ValuePairs":
        return self._combined(other, remaining)

    def _combined(
        self, other: "ValuePairs", operation: Callable[[Array, Array], Array]
    ) -> "ValuePairs":
        both = zip(self.tables, other.tables, strict=True)
        return ValuePairs(tuple(combined(*own, operation, MOST_PAIRS) for own in both))

    def arrays(self) -> dict[str, Array]:
        pairs = [None if table is None else sorted(table) for table in self.tables]
        counts = [table[pair] for table in self.tables if table for pair in sorted(table)]
        return {
            "values": np.frombuffer(json.dumps(pairs).encode(), np.uint8),
            "counts": stored_counts(np.array(counts, np.float64)),
        }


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
        coded = {own: as_coded(columns, self.schema, *own) for own in used}
        pairs = ((coded[key, part], coded[name, ""]) for key, part, name in self.each)
        return ValuePairs(tuple(_table(*own, batch.weights) for own in pairs))

    def restore(self, arrays: Arrays) -> ValuePairs:
        stored = json.loads(arrays["values"].tobytes())
        weights = iter(
            restored_counts(arrays["counts"], sum(len(p or ()) for p in stored)).tolist()
        )
        tables = []
        for rule, pairs in zip(self.each, stored, strict=True):
            names = rule.key, rule.dependent
            types = [str if self.schema[name].kind == "category" else float for name in names]
            require(all(list(map(type, pair)) == types for pair in pairs or ()))
            tables.append(None if pairs is None else {(a, b): next(weights) for a, b in pairs})
        return ValuePairs(tuple(tables))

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


def _table(keys: Coded, dependents: Coded, weights: Array | None) -> Table | None:
    across = len(dependents.levels) + 1
    entries, size = (
        keys.slots.astype(np.intp) * across + dependents.slots,
        across * (len(keys.levels) + 1),
    )
    if size < 8 * len(entries):
        places = np.flatnonzero(sums := np.bincount(entries, weights))
        sums = sums[places]
    else:
        places, entries = np.unique(entries, return_inverse=True)
        sums = np.bincount(entries, weights)
    down, along = np.divmod(places, across)
    if len(kept := np.flatnonzero((down > 0) & (along > 0))) > MOST_PAIRS:
        return None
    names = (
        [cells.levels[place] for place in (own[kept] - 1).tolist()]
        for cells, own in ((keys, down), (dependents, along))
    )
    return dict(zip(zip(*names, strict=True), sums[kept].astype(float).tolist(), strict=True))
