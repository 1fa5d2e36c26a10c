"""Arrow columns, of whatever type and from whatever source, to batches."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sketchlearn.base import limits
from sketchlearn.base.arrays import Array
from sketchlearn.base.errors import InputError
from sketchlearn.tables.arrow_types import (
    as_printed,
    floats,
    is_date,
    is_numeric,
    is_text,
    seconds_of,
    stored_numbers,
    valid_text,
    without_value,
)
from sketchlearn.tables.batch import Batch, Coded
from sketchlearn.tables.levels import GARBLED, Names, read_groups, read_levels
from sketchlearn.tables.names import bind
from sketchlearn.tables.pieces import TEXT, Columns, Header, Piece, Selection
from sketchlearn.tables.schema import Column
from sketchlearn.tables.text.date_parsing import read_dates, read_dates_apart
from sketchlearn.tables.text.numbers import CellError, Notation

_SENTINEL = re.compile(r"-?[0-9]+(\.[0-9]+)?")  # a missing cell that a column of numbers can hold


def check_weights(weights: Array, column: str) -> None:
    if (bad := np.flatnonzero((weights < 0) | (weights > limits.MAGNITUDE))).size:
        problem = f"a weight cannot be negative or infinite, and this one is {weights[bad[0]]:g}"
        raise CellError(column, bad[0], problem)


def _clear_infinite(values: Array) -> None:
    """Make infinite values NaN, in place. Two quick passes show that most batches have none."""
    if (
        values.size
        and max(np.fmax.reduce(values, None), -np.fmin.reduce(values, None)) > limits.MAGNITUDE
    ):
        values[np.abs(values) > limits.MAGNITUDE] = np.nan


class Converter:
    """Turns the stored columns of one piece into batches, and tells the piece what it found."""

    def __init__(
        self, piece: Piece, selection: Selection, header: Header, notation: Notation
    ) -> None:
        self.piece, self.schema, self.header = piece, selection.schema, header
        self.notation, self.strict = notation, not selection.private
        self._keep_na = selection.options.keep_na
        self._sentinels = [
            float(text) for text in selection.options.na if _SENTINEL.fullmatch(text)
        ]
        self._names: dict[str, Names] = {name: {} for name in self.schema.categories}
        self.binding = bind(selection, header, piece.name)
        piece.absent, piece.unexpected = self.binding.absent, self.binding.unexpected
        for name in self.schema.numbers if selection.private else ():
            if header.kinds.get(self.binding.stored[name]) == TEXT:
                raise InputError(
                    f"{piece.name}: column {name} holds text, and its bounds are those of a "
                    'number; list its levels, as in {"levels": ["a", "b"]}, or store it as numbers'
                )

    @cached_property
    def coded(self) -> set[str]:
        """The stored columns that are read only as levels, and so may come as dictionaries."""
        binding, stored = self.binding, self.binding.stored.get
        levels = {binding.by, *map(stored, self.schema.categories)}
        others = {binding.weights, *binding.carried, *map(stored, self.schema.continuous)}
        return {name for name in levels - others if name}

    @cached_property
    def keeping_na(self) -> list[str]:
        """The stored columns in which NA is a level."""
        return [own for name, own in self.binding.stored.items() if self.schema[name].keeps_na]

    def __call__(
        self, columns: Columns, locate: Callable[[int], str], numbers: Array | None = None
    ) -> Batch:
        """`locate` names a row for a message. A source that is a matrix brings its `numbers`."""
        binding, schema = self.binding, self.schema
        rows = len(next(iter(columns.values())) if numbers is None else numbers)
        lists: dict[str, Array] = {}

        def cells(name: str) -> pa.Array:
            stored = binding.stored.get(name)
            return pa.nulls(rows) if stored is None else self._cells(stored, columns, lists)

        try:
            if numbers is None:
                numbers = np.empty((len(schema.numbers), rows)).T
                for out, name in zip(numbers.T, schema.numbers, strict=True):
                    stored = binding.stored.get(name)
                    tidy = schema[name].tidy
                    out[:] = (
                        np.nan if stored is None else self._numbers(stored, columns, lists, tidy)
                    )
            for sentinel in self._sentinels:
                numbers[numbers == sentinel] = np.nan
            dates = np.empty((len(schema.dates), rows)).T
            for out, name in zip(dates.T, schema.dates, strict=True):
                out[:] = (_dates if self.strict else _dates_apart)(schema[name], cells(name))
            categories = tuple(self._category(schema[n], cells(n)) for n in schema.categories)
            weights = groups = None
            if binding.weights:
                weights = self._numbers(binding.weights, columns, lists).astype(np.float64)
                check_weights(weights, binding.weights)
            if binding.by:
                by = self._cells(binding.by, columns, lists)
                groups = read_groups(binding.by, by, self.strict, self.piece.typed, self._keep_na)
        except CellError as error:
            place = f"{self.piece.name}, {locate(error.index)}, column {error.column}"
            raise InputError(f"{place}: {error.problem}") from None
        _clear_infinite(numbers)
        carried = tuple(self._cells(name, columns, lists) for name in binding.carried)
        return Batch(numbers, dates, categories, weights, groups, carried=carried)

    def _cells(self, name: str, columns: Columns, lists: dict[str, Array]) -> pa.Array:
        return columns[name] if name in columns else pa.array(self._numbers(name, columns, lists))

    def _category(self, column: Column, cells: pa.Array) -> Coded:
        piece, kind = self.piece, cells.type
        if not self.strict and (pa.types.is_nested(kind) or pa.types.is_temporal(kind)):
            raise CellError(column.name, 0, f"it holds {kind}, not levels")
        column = replace(column, keeps_na=True) if self._keep_na else column
        coded = read_levels(column, cells, piece.typed, self._names[column.name])
        if self.strict and not piece.typed and GARBLED in "".join(coded.levels):
            note = (
                f"{piece.name} has bytes that are not UTF-8 in column {column.name}, and levels "
                "that differ only in those are counted as one; see --encoding"
            )
            piece.notes = list(dict.fromkeys([*piece.notes, note]))
        return coded

    def _numbers(
        self, name: str, columns: Columns, lists: dict[str, Array], tidy: bool = False
    ) -> Array:
        if name not in columns:
            stem, _, element = name.rpartition("[")
            if not self.strict:
                return _element(columns[stem], int(element[:-1]))
            if stem not in lists:
                lists[stem] = self._elements(stem, columns[stem])
            return lists[stem][:, int(element[:-1])]
        cells = columns[name]
        if is_text(cells.type):
            return self.notation.read(name, valid_text(cells) if self.piece.typed else cells)
        if tidy and pa.types.is_float32(cells.type):
            return as_printed(cells)
        if is_numeric(cells.type) or pa.types.is_null(cells.type):
            return stored_numbers(cells)
        if self.strict and cells.null_count == len(cells):
            return np.full(len(cells), np.nan)
        raise CellError(name, 0, f"it holds {cells.type}, not numbers")

    def _elements(self, name: str, lists: pa.Array) -> Array:
        length = sum(column.startswith(f"{name}[") for column in self.header.kinds)
        lengths = floats(pc.list_value_length(lists))
        present = lengths > 0
        if (bad := np.flatnonzero(present & (lengths != length))).size:
            problem = f"the list has {lengths[bad[0]]:.0f} values, and the first has {length}"
            raise CellError(name, bad[0], problem)
        elements = np.full((len(lists), length), np.nan)
        elements[present] = floats(
            (lists if present.all() else lists.filter(present)).flatten()
        ).reshape(-1, length)
        return elements


def _element(lists: pa.Array, place: int) -> Array:
    """One element of each list, whatever the lengths of the others. NaN where it is too short."""
    values, long_enough = np.full(len(lists), np.nan), floats(pc.list_value_length(lists)) > place
    if long_enough.any():
        values[long_enough] = floats(pc.list_element(lists.filter(long_enough), place))
    return values


def _dates(column: Column, cells: pa.Array) -> Array:
    if is_text(cells.type):
        return read_dates(column, cells)
    if is_date(cells.type) and pa.types.is_time(cells.type) == (column.form == "time"):
        return seconds_of(cells)
    if (missing := without_value(cells)).all():
        return np.full(len(cells), np.nan)
    wanted = "times of day" if column.form == "time" else "dates"
    raise CellError(column.name, missing.argmin(), f"it holds {cells.type}, not {wanted}")


def _dates_apart(column: Column, cells: pa.Array) -> Array:
    """For a private sketch, which may refuse a column's type but none of its values."""
    if is_text(cells.type):
        return read_dates_apart(valid_text(cells), column)
    if is_date(cells.type) and not pa.types.is_time(cells.type):
        return seconds_of(cells)
    if pa.types.is_null(cells.type):
        return np.full(len(cells), np.nan)
    raise CellError(column.name, 0, f"it holds {cells.type}, not dates")
