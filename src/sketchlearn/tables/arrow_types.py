"""Arrow columns as their sources store them: what each type holds, and its plain values."""

import json
import re
from collections.abc import Container, Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sketchlearn.base.arrays import Array
from sketchlearn.base.errors import InputError
from sketchlearn.tables.dates import DAY
from sketchlearn.tables.names import check_unique, check_width
from sketchlearn.tables.pieces import DATE, INDEX, NUMBER, TEXT, Columns, Header
from sketchlearn.tables.schema import DURATION, EMPTY
from sketchlearn.tables.stored_types import stored_types
from sketchlearn.tables.text.numbers import Notation, missing_cells

_TICKS = {"s": 1, "ms": 1_000, "us": 1_000_000, "ns": 1_000_000_000}  # in a second
_types = pa.types
UNTYPED = {b"sketchlearn": b"objects"}  # marks text that stands for Python objects of any type


def is_text(kind: pa.DataType) -> bool:
    return _types.is_string(kind) or _types.is_large_string(kind) or _types.is_string_view(kind)


def is_numeric(kind: pa.DataType) -> bool:
    tests = (_types.is_integer, _types.is_floating, _types.is_decimal, _types.is_boolean)
    return any(test(kind) for test in tests)


def is_date(kind: pa.DataType) -> bool:
    return _types.is_timestamp(kind) or _types.is_date(kind) or _types.is_time(kind)


def _is_list(kind: pa.DataType) -> bool:
    tests = (_types.is_list, _types.is_large_list, _types.is_fixed_size_list)
    return any(test(kind) for test in tests) and is_numeric(kind.value_type)


def form_of(kind: pa.DataType) -> str:
    """The form of a type of numbers or dates."""
    if _types.is_timestamp(kind):
        return "utc" if kind.tz else "datetime"
    if is_date(kind):
        return "time" if _types.is_time(kind) else "date"
    if _types.is_boolean(kind):
        return "boolean"
    return "integer" if _types.is_integer(kind) else "float"


def _is_record(field: pa.Field) -> bool:
    return _types.is_struct(field.type) and b"ARROW:extension:name" not in (field.metadata or {})


def _leaves(field: pa.Field) -> list[pa.Field]:
    if not _is_record(field):
        return [field]
    return [leaf for child in field.flatten() for leaf in _leaves(child)]


def flat_schema(schema: pa.Schema) -> pa.Schema:
    """With a column for each field of a struct, such as pos.x and pos.y for pos."""
    return pa.schema([leaf for field in schema for leaf in _leaves(field)], schema.metadata)


def _flat_columns(
    fields: Iterable[pa.Field], columns: Iterable[pa.Array]
) -> Iterator[tuple[pa.Field, pa.Array]]:
    for field, column in zip(fields, columns, strict=True):
        if _is_record(field):
            yield from _flat_columns(field.flatten(), column.flatten())
        else:
            yield field, column


def plain_columns(
    table: pa.Table | pa.RecordBatch, na: Sequence[str] = (), coded: Container[str] = ()
) -> dict[str, pa.Array]:
    """Each column as one array, with no struct or extension type around it.

    Only the `coded` ones may still be dictionaries, and only of text.
    """
    return {
        field.name: _plain(field, column, na, field.name in coded)
        for field, column in _flat_columns(table.schema, table.columns)
    }


def _plain(field: pa.Field, column: pa.Array, na: Sequence[str], coded: bool) -> pa.Array:
    if _types.is_dictionary(column.type):
        values = column.type.value_type
        if _types.is_string_view(values):
            values = pa.large_string()
            column = column.cast(pa.dictionary(column.type.index_type, values))
        if coded and is_text(values) and len((column := _whole(column)).dictionary) <= len(column):
            levels = _cleared(column.dictionary, na) if na else column.dictionary
            return pa.DictionaryArray.from_arrays(column.indices, levels, safe=False)
        column = column.cast(values)
    column = _whole(column)
    if isinstance(column, pa.ExtensionArray):
        column = column.storage
    if _types.is_string_view(column.type):  # few of Arrow's functions take views
        column = column.cast(pa.large_string())
    if frequency := period_frequency(field):
        column = _period_starts(column, frequency, field.name)
    return _cleared(column, na) if na and is_text(column.type) else column


def _whole(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if not isinstance(column, pa.ChunkedArray):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _cleared(cells: pa.Array, na: Sequence[str]) -> pa.Array:
    """Text with the cells in `na` made empty. -999 is also written -999.0 and -999,00."""
    forms = (re.escape(text) + r"([.,]0+)?" * text.lstrip("-").isdigit() for text in na)
    return pc.if_else(pc.match_substring_regex(cells, rf"^\s*({'|'.join(forms)})\s*$"), "", cells)


def period_frequency(field: pa.Field) -> str | None:
    """For pandas' periods. Until pandas is imported, Arrow shows them as integers with a note."""
    if getattr(field.type, "extension_name", None) == "pandas.period":
        return str(field.type.freq)
    notes = field.metadata or {}
    if notes.get(b"ARROW:extension:name") == b"pandas.period":
        return str(json.loads(notes[b"ARROW:extension:metadata"])["freq"])
    return None


def _period_starts(ordinals: pa.Array, frequency: str, name: str) -> pa.Array:
    try:
        import pandas as pd
    except ImportError:
        raise InputError(f"column {name} holds pandas periods; install pandas to read it") from None
    numbers = pc.fill_null(ordinals, np.iinfo(np.int64).min).to_numpy()  # which stands for NaT
    periods = pd.arrays.PeriodArray(numbers, dtype=pd.PeriodDtype(frequency))
    return pa.array(np.asarray(periods.start_time), from_pandas=True)


def describe(
    schema: pa.Schema, head: Columns, notation: Notation, where: str, known: Container[str] = ()
) -> Header:
    """What each column holds, from its type or, where that does not settle it, its first values.

    Text that is `known` not to be read as numbers is not judged again.
    """
    check_unique(schema.names, where)
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    kinds, forms = {}, {}
    for field in schema:
        name, cells = field.name, head.get(field.name)
        kind = field.type if cells is None else cells.type
        if is_numeric(kind) or is_date(kind):
            kinds[name], forms[name] = NUMBER if is_numeric(kind) else DATE, form_of(kind)
        elif is_text(kind):
            kinds[name] = TEXT if name in known else notation.kind(name, cells)
        elif _is_list(kind) and name not in index and (length := _common_length(cells)):
            check_width(length, where)
            elements = [f"{name}[{element}]" for element in range(length)]
            kinds |= dict.fromkeys(elements, NUMBER)
            forms |= dict.fromkeys(elements, form_of(kind.value_type))
        elif _types.is_null(kind):
            kinds[name] = EMPTY
        else:
            kinds[name] = DURATION if _types.is_duration(kind) else str(kind)
        if name in index:
            kinds[name] = INDEX
    return Header(kinds, forms=forms, types=stored_types(schema))


def describe_privately(schema: pa.Schema, wanted: Sequence[str], where: str) -> Header:
    """What each column holds, from its type alone. A list has the elements that are `wanted`."""
    check_unique(schema.names, where)
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    kinds: dict[str, str] = {}
    for field in schema:
        if _is_list(field.type):
            kinds |= dict.fromkeys(element_places(field.name, wanted), NUMBER)
        elif field.name in index:
            kinds[field.name] = INDEX
        else:
            kind = field.type.value_type if _types.is_dictionary(field.type) else field.type
            text = is_text(kind) and field.metadata != UNTYPED
            kinds[field.name] = TEXT if text else DATE if is_date(kind) else NUMBER
    return Header(kinds)


def element_places(column: str, names: Iterable[str]) -> dict[str, int]:
    """Those of the names that are elements of a list column, such as v[2], with their places."""
    pattern = re.compile(rf"{re.escape(column)}\[([0-9]+)\]")
    return {name: int(found[1]) for name in names if (found := pattern.fullmatch(name))}


def valid_text(cells: pa.Array) -> pa.Array:
    """Text or bytes as text, with an escape for each byte that is not UTF-8."""
    raw = cells.cast(pa.large_binary())
    try:
        return raw.cast(pa.large_string())
    except pa.ArrowInvalid:
        texts = [cell and cell.decode(errors="backslashreplace") for cell in raw.to_pylist()]
        return pa.array(texts, pa.large_string())


def _common_length(lists: pa.Array) -> int:
    """An empty list is a missing one."""
    lengths = set(pc.unique(pc.list_value_length(lists)).to_pylist()) - {None, 0}
    return lengths.pop() if len(lengths) == 1 else 0


def stored_names(names: Iterable[str], schema: pa.Schema) -> list[str]:
    """The stored columns that hold these names, which may be fields or elements of a list."""
    roots = {leaf.name: field.name for field in schema for leaf in _leaves(field)}
    return list(dict.fromkeys(roots[n if n in roots else n.rpartition("[")[0]] for n in names))


def without_value(cells: pa.Array) -> Array:
    """Which cells are null or NaN, or text that spells a missing number."""
    if is_text(cells.type):
        return missing_cells(cells)
    return pc.is_null(cells, nan_is_null=True).to_numpy(zero_copy_only=False)


def stored_numbers(cells: pa.Array) -> Array:
    """Numbers in their own type, with no copy, where NumPy can take them so. Else as `floats`."""
    is_plain = _types.is_integer(cells.type) or _types.is_floating(cells.type)
    return (
        np.from_dlpack(cells) if is_plain and len(cells) and not cells.null_count else floats(cells)
    )


def as_printed(cells: pa.Array) -> Array:
    """Float32 cells as the decimals that they print as, so that 0.1 is 0.1 at any precision."""
    coded = cells.dictionary_encode()
    return floats(coded.dictionary.cast(pa.string()).cast(pa.float64()).take(coded.indices))


def floats(cells: pa.Array) -> Array:
    """Numbers as float64, with NaN for a null.

    This avoids the array's own `to_numpy`, which spends half a second importing pandas.
    """
    if _types.is_decimal(cells.type):
        cells = cells.cast(pa.string())  # the direct cast is not correctly rounded
    if not _types.is_float64(cells.type):
        cells = cells.cast(pa.float64(), safe=False)
    if len(cells) == 0:
        return np.empty(0)
    if not cells.null_count:
        return np.from_dlpack(cells)  # a view, with no copy
    return pa.record_batch([cells], ["cells"]).to_tensor(null_to_nan=True).to_numpy()[:, 0]


def seconds_of(cells: pa.Array) -> Array:
    """Dates and timestamps as seconds since 1970, and times as seconds since midnight."""
    kind = cells.type
    ticks = cells.view(pa.int32() if kind.bit_width == 32 else pa.int64())
    per_second = 1 / DAY if kind == pa.date32() else _TICKS[getattr(kind, "unit", "ms")]
    if _types.is_date(kind):
        seconds = floats(ticks) * DAY if kind.bit_width == 32 else floats(ticks) / per_second
    else:  # Nanoseconds overflow a float's 53 bits, so whole seconds are split off first.
        whole = pc.divide(ticks, per_second)
        rest = pc.subtract(ticks, pc.multiply(whole, per_second))
        seconds = floats(whole) + floats(rest) / per_second
    # Databases store an infinite date as the largest number, and such a cell is missing.
    seconds[np.abs(seconds) * per_second >= 0.999999 * 2.0 ** (kind.bit_width - 1)] = np.nan
    return seconds
