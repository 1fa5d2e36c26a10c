"""Weights and group names that are passed beside a table, and not as columns of it."""

import contextlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from sketchlearn.base.arrays import Array, on_host
from sketchlearn.base.errors import InputError
from sketchlearn.tables.arrow_types import plain_columns
from sketchlearn.tables.batch import Batch, Coded
from sketchlearn.tables.columns import check_weights
from sketchlearn.tables.formats import objects
from sketchlearn.tables.levels import read_groups
from sketchlearn.tables.pieces import Choice
from sketchlearn.tables.text.numbers import CellError


@dataclass(frozen=True)
class Beside:
    """One value for each row of the table. It is true if it holds any."""

    weights: Array | None
    groups: Coded | None

    @classmethod
    def of(cls, choice: Choice, rows: int | None) -> "Beside":
        """`rows` is the table's, or None if they cannot be counted before they are read."""
        weights, by = (
            None if isinstance(x, str) else on_host(x) for x in (choice.weights, choice.by)
        )
        for name, given in (("sample_weight", weights), ("by", by)):
            if given is not None:
                _check_length(name, given, rows, choice.private)
        try:
            return cls(
                None if weights is None else _weights(weights),
                None if by is None else _groups(by, choice.private),
            )
        except CellError as error:
            raise InputError(f"{error.column}, row {error.index + 1:,}: {error.problem}") from None

    def __bool__(self) -> bool:
        return self.weights is not None or self.groups is not None

    def added_to(self, batch: Batch, first_row: int) -> Batch:
        span = slice(first_row, first_row + len(batch))
        if self.weights is not None:
            batch = replace(batch, weights=self.weights[span])
        return batch if self.groups is None else replace(batch, groups=self.groups[span])


def _check_length(name: str, given: Any, rows: int | None, private: bool) -> None:
    if rows is None:
        raise InputError(f"for files and streams, {name} must name a column")
    shape = (len(given),) if isinstance(given, list | tuple) else np.shape(given)
    if shape != (rows,):
        sizes = "" if private else f": it has shape {shape}, but there are {rows:,} rows"
        raise InputError(f"{name} must have one value for each row{sizes}")


def _weights(values: object) -> Array:
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        if (weights := np.asarray(values, np.float64)).ndim == 1:
            check_weights(weights, "sample_weight")
            return weights
    raise InputError("sample_weight must be one number for each row")


def _groups(values: object, cellwise: bool) -> Coded:
    column = objects.arrow_column(values, cellwise)
    if pa.types.is_nested(column.type):
        raise InputError("by must have one name or number for each row")
    cells = plain_columns(pa.table({"by": column}))["by"]
    return read_groups("by", cells, strict=False)


def level_names(values: Iterable[object]) -> list[str]:
    """The distinct groups among some values, spelled as `by` spells them."""
    try:
        return list(_groups(list(values), cellwise=True).levels)
    except CellError as error:
        raise InputError(error.problem) from None
