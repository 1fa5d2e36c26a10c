"""The weight of each pair of values that two columns have, by name, however many rows there are."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from sketchlearn.base import limits
from sketchlearn.base.arrays import Array
from sketchlearn.summaries.protocol import (
    combined,
    remaining,
    stored_counts,
)
from sketchlearn.tables.batch import Coded
from sketchlearn.tables.dates import date_part
from sketchlearn.tables.schema import Schema

Value: TypeAlias = str | float
Table: TypeAlias = Mapping[tuple[Value, Value], float]  # the weight of each key and dependent
MOST_PAIRS = 2 * limits.LEVELS  # in one table; past that it is given up, so that memory stays flat
WAITING = 8  # times the pairs that have been joined, that may wait to be
SHORT_SPAN = 4096  # within which whole numbers serve as their own codes


def cells_of(
    columns: Mapping[str, Any], schema: Schema, name: str, part: str = ""
) -> Array | Coded:
    return date_part(columns[name], part, schema[name]) if part else columns[name]


def distinct(cells: Array | Coded) -> tuple[Array, Any]:
    """Each cell's code, which is −1 if it is missing, and the values that the codes stand for."""
    import pyarrow as pa

    if isinstance(cells, Coded):
        return cells.codes, cells.levels
    low, high = cells.min(initial=np.inf), cells.max(initial=-np.inf)
    if (
        0 <= high - low < SHORT_SPAN
        and ((codes := (cells - low).astype(np.int32)) + low == cells).all()
    ):
        return codes, low + np.arange(int(high - low) + 1)
    # This way in and out of Arrow copies nothing, and does not import pandas. −0 becomes 0.
    buffer = pa.py_buffer(np.ascontiguousarray(cells + 0.0))
    coded = pa.Array.from_buffers(pa.float64(), len(cells), [None, buffer]).dictionary_encode()
    values: Array = np.from_dlpack(coded.dictionary)
    places: Array = np.from_dlpack(coded.indices)
    if (missing := np.isnan(values)).any():
        places = np.where(missing, -1, np.cumsum(~missing) - 1).astype(np.int32).take(places)
    return places, values[~missing]


def as_coded(columns: Mapping[str, Any], schema: Schema, name: str, part: str = "") -> Coded:
    """A column, or a part of a date, by its distinct values. The levels of a number are floats."""
    codes, values = distinct(cells_of(columns, schema, name, part))
    return Coded(codes, values.tolist() if isinstance(values, np.ndarray) else values)


class Lot(NamedTuple):
    """Some weighted pairs of a key and its dependent."""

    keys: Array | Coded
    dependents: Array | Coded
    weights: Array

    @classmethod
    def counted(
        cls, keys: tuple[Array, Any], dependents: tuple[Array, Any], weights: Array | None
    ) -> "Lot":
        """Each pair once, from two columns as `distinct` gives them."""
        across = len(dependents[1]) + 1
        entries = keys[0] * np.intp(across) + (dependents[0] + (across + 1))
        if across * len(keys[1]) < 8 * len(entries):
            places = np.flatnonzero(sums := np.bincount(entries, weights))
            sums = sums[places]
        else:
            places, entries = np.unique(entries, return_inverse=True)
            sums = np.bincount(entries, weights)
        codes = np.array(np.divmod(places, across), np.int32) - 1
        kept = (codes >= 0).all(axis=0)
        first, second = (
            values[own] if isinstance(values, np.ndarray) else Coded(own, values)
            for own, (_, values) in zip(codes[:, kept], (keys, dependents), strict=True)
        )
        return cls(first, second, sums[kept].astype(np.float64))

    @classmethod
    def joined(cls, lots: Sequence["Lot"]) -> "Lot":
        keys, dependents, weights = zip(*lots, strict=True)
        first, second = (
            distinct(Coded.join(own) if isinstance(own[0], Coded) else np.concatenate(own))
            for own in (keys, dependents)
        )
        return cls.counted(first, second, np.concatenate(weights))

    @classmethod
    def of(cls, table: Table, are_levels: Sequence[bool]) -> "Lot":
        first, second = (
            Coded.of(str(pair[side]) for pair in table)
            if is_levels
            else np.array([pair[side] for pair in table], np.float64)
            for side, is_levels in enumerate(are_levels)
        )
        return cls(first, second, np.array(list(table.values()), np.float64))

    def table(self) -> Table:
        first, second = (
            (own.cells() if isinstance(own, Coded) else own).tolist() for own in self[:2]
        )
        return dict(zip(zip(first, second, strict=True), self.weights.tolist(), strict=True))


Lots: TypeAlias = tuple[Lot, ...] | None  # of one rule; None once it has too many pairs


def summed(lots: Lots, waiting: int = 0) -> Lots:
    """As one lot, unless the later ones are still small, since joining takes a while."""
    if lots is None:
        return None
    first, *others = (len(lot.weights) for lot in lots)
    if others and sum(others) >= waiting * (first + 1000):
        lots = (Lot.joined(lots),)
    return lots if len(lots[0].weights) <= MOST_PAIRS else None


@dataclass(frozen=True, eq=False)
class ValuePairs:
    """The pairs of each rule, over the rows that have both cells."""

    lots: tuple[Lots, ...]

    @cached_property
    def tables(self) -> list[Table | None]:
        return [own[0].table() if own else None for own in map(summed, self.lots)]

    def __add__(self, other: "ValuePairs") -> "ValuePairs":
        both = zip(self.lots, other.lots, strict=True)
        return ValuePairs(tuple(summed(a + b, WAITING) if a and b else None for a, b in both))

    def __sub__(self, other: "ValuePairs") -> "ValuePairs":
        rest: list[Lots] = []
        for lots, mine, theirs in zip(self.lots, self.tables, other.tables, strict=True):
            table = combined(mine, theirs, remaining, MOST_PAIRS)
            are_levels = [isinstance(own, Coded) for own in lots[0][:2]] if lots else []
            rest.append(None if table is None else (Lot.of(table, are_levels),))
        return ValuePairs(tuple(rest))

    def arrays(self) -> dict[str, Array]:
        pairs = [None if table is None else sorted(table) for table in self.tables]
        counts = [table[pair] for table in self.tables if table for pair in sorted(table)]
        return {
            "values": np.frombuffer(json.dumps(pairs).encode(), np.uint8),
            "counts": stored_counts(np.array(counts, np.float64)),
        }
