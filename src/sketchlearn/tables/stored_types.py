"""The very type that a source stores a column in, so that synthetic rows can have it too.

It is kept as Arrow's name for the type, with "?" after it for one of pandas' nullable types.
"""

import json
import re
from collections.abc import Iterable

import pyarrow as pa

from sketchlearn.tables.schema import Column

NULLABLE = {b"sketchlearn": b"nullable"}  # marks the field of a frame's column that has such a type
_PLAIN = re.compile(r"u?int(8|16|32|64)|bool|float|double|(timestamp|time32|time64)\[[mun]?s\]")
_DECIMAL = re.compile(r"decimal\d+\((\d+), (-?\d+)\)")
_IN_PANDAS = {"bool": "boolean", "float": "Float32", "double": "Float64"} | {
    f"{sign.lower()}int{bits}": f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)
}


def is_nullable(dtype: object) -> bool:
    return str(dtype) in _IN_PANDAS.values()


def stored_types(schema: pa.Schema) -> dict[str, tuple[str | None, str | None]]:
    """The time zone and the stored type of each column, where it has them."""
    noted = (schema.pandas_metadata or {}).get("columns", [])
    nullable = {own.get("field_name") for own in noted if is_nullable(own.get("numpy_type"))}
    found: dict[str, tuple[str | None, str | None]] = {}
    for field in schema:
        kind, zone = field.type, getattr(field.type, "tz", None)
        name = str(pa.timestamp(kind.unit) if zone else kind)
        if pa.types.is_dictionary(kind):
            found[field.name] = None, "dictionary"
        elif _PLAIN.fullmatch(name) or _DECIMAL.fullmatch(name):
            mark = "?" * (field.name in nullable or field.metadata == NULLABLE)
            found[field.name] = None if zone == "UTC" else zone, name + mark
    return found


def arrow_type(column: Column) -> pa.DataType | None:
    """None if its form says all that is known."""
    name = (column.stored or "").removesuffix("?")
    if decimal := _DECIMAL.fullmatch(name):
        digits, scale = map(int, decimal.groups())
        return (pa.decimal128 if digits <= 38 else pa.decimal256)(digits, scale)
    if not _PLAIN.fullmatch(name):
        return None
    kind = pa.type_for_alias(name)
    is_zoned = pa.types.is_timestamp(kind) and column.form == "utc"
    return pa.timestamp(kind.unit, column.zone or "UTC") if is_zoned else kind


def as_stored(cells: pa.Array, column: Column) -> pa.Array:
    """Cells in the column's own type. `can_hold` tells beforehand whether they fit."""
    if column.stored == "dictionary":
        return cells.dictionary_encode()
    if (kind := arrow_type(column)) is None or pa.types.is_string(cells.type):
        return cells
    return cells.cast(kind, safe=False)


def can_hold(column: Column, low: float, high: float, whole: bool) -> bool:
    """Whether values like these fit the type. It is the first input's, and others may be wider."""
    if (kind := arrow_type(column)) is None or column.kind == "date":
        return True
    if pa.types.is_floating(kind):
        return kind == pa.float64() or not max(-low, high) > 3e38
    if pa.types.is_decimal(kind):
        return not max(-low, high) >= 10.0 ** (kind.precision - kind.scale)
    signed = pa.types.is_signed_integer(kind)
    end = 2.0 ** (kind.bit_width - signed)
    return whole and not (low < -end * signed or high >= end)


def pandas_note(columns: Iterable[Column]) -> dict[str, str] | None:
    """The metadata from which pandas, and not only our own frames, restores the nullable types."""
    nullable = [
        {
            "name": column.name,
            "field_name": column.name,
            "pandas_type": stored,
            "numpy_type": _IN_PANDAS[stored],
            "metadata": None,
        }
        for column in columns
        if (stored := (column.stored or "")[:-1]) in _IN_PANDAS and column.stored == f"{stored}?"
    ]
    note = {"index_columns": [], "column_indexes": [], "columns": nullable}
    return {"pandas": json.dumps(note)} if nullable else None
