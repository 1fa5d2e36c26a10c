"""Columns and rows of Python objects, as Arrow columns.

Arrow infers one type from all of a column's values, so one value can change how the others are
read. A private sketch therefore turns each object into text by itself, and reads that text as a
number or a level.
"""

import datetime
from collections.abc import Iterable, Iterator, Sequence, Sized
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa

from sketchlearn.base.errors import InputError
from sketchlearn.tables.missing import AMONG_OBJECTS
from sketchlearn.tables.names import default_names
from sketchlearn.tables.pieces import Selection

_PLAIN_FLOATS = (1e-4, 1e9)  # between these, Python and Arrow spell a float alike


def cell_text(value: object) -> str | None:
    """One value as a typed column of such values spells it. None if missing or unspellable."""
    try:
        text = _spelled(value)
        if text in AMONG_OBJECTS and not isinstance(value, str | bytes):
            return None
        return text if text.isascii() else text.encode(errors="backslashreplace").decode()
    except Exception:  # an object's own `__str__` may raise anything
        return None


def _spelled(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, float | np.floating):
        if value.is_integer():
            return str(int(value))
        number = float(value) if isinstance(value, float) else float(str(value))
        if _PLAIN_FLOATS[0] <= abs(number) < _PLAIN_FLOATS[1]:
            return repr(number)
        return str(pa.scalar(number).cast(pa.string()))
    if isinstance(value, datetime.datetime | np.datetime64) and value == value:
        return str(pa.array(_in_arrow_units(np.array([value]))).cast(pa.string())[0])
    return str.__str__(value) if isinstance(value, str) else str(value)


def as_text(values: Iterable[object]) -> pa.Array:
    return pa.array([cell_text(value) for value in values], pa.large_string())


def _in_arrow_units(values: Any) -> Any:
    if isinstance(values, np.ndarray) and values.dtype.kind == "M":
        coarse = np.datetime_data(values.dtype)[0] in ("Y", "M", "W", "h", "m")
        return values.astype("datetime64[s]") if coarse else values
    return values


def holds_objects(values: Any) -> bool:
    """Whether a column has no type of its own, so that Arrow would infer one."""
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return False
    kind = getattr(values, "dtype", None)
    kind = kind.categories.dtype if hasattr(kind, "categories") else kind  # type: ignore[union-attr]
    return kind is None or (isinstance(kind, np.dtype) and kind.kind in "OUST")


def arrow_column(values: Any, cellwise: bool = False) -> pa.Array:
    """With `cellwise`, no value has a say in how another is read."""
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise InputError(f"a column must be a sequence of values, not {type(values).__name__}")
    values = values if isinstance(values, Sized) else list(values)
    if cellwise and holds_objects(values):
        return as_text(values)
    try:
        cells = pa.array(_in_arrow_units(values), from_pandas=True)
    except Exception:  # Arrow raises many kinds for mixed or odd objects
        return as_text(values)
    if holds_objects(values) and _is_coerced(values, cells.type):
        return as_text(values)
    of_objects = isinstance(getattr(cells.type, "value_type", None), pa.ExtensionType)
    if of_objects and hasattr(getattr(values, "dtype", None), "categories"):
        return as_text(values.dtype.categories).take(cells.indices)  # such as pandas.cut's bins
    return cells


def _is_coerced(values: Iterable[object], kind: pa.DataType) -> bool:
    """Whether Arrow took numbers for dates, or text for bytes, because of the values beside."""
    if pa.types.is_temporal(kind):
        return any(
            isinstance(v, Real) and not isinstance(v, np.timedelta64) and v == v for v in values
        )
    return pa.types.is_binary(kind) and any(isinstance(value, str) for value in values)


def is_sequence(value: object) -> bool:
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0


def elements(rows: Iterable[Any], place: int) -> list[object]:
    """One element of each row, and None where a row has no such element."""
    return [
        getattr(row, "iloc", row)[place] if is_sequence(row) and place < len(row) else None
        for row in rows
    ]


def private_columns(rows: Sequence[Any], public: Selection) -> Iterator[tuple[str, list[object]]]:
    """The columns of a list of rows, whose width comes from the public names and not from a row."""
    names = list(dict.fromkeys([*public.schema.names, *filter(None, [public.by])]))
    rows = [row if is_sequence(row) else (row,) for row in rows]
    if not all(name[:1] == "x" and name[1:].isdecimal() for name in names):
        rows = [row if len(row) == len(names) else () for row in rows]
        names = default_names(len(names))
    return ((name, elements(rows, int(name[1:]))) for name in names)
