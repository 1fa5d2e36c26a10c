"""Parse JSON objects with DuckDB, into a flat Arrow table.

Its structure is found from every object. DuckDB's `read_json` goes by a sample, and then rounds a
1.5 that comes after whole numbers.
"""

import contextlib
import json
import re
from collections.abc import Iterator
from functools import cache
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sketchlearn.base.arrays import Array
from sketchlearn.base.errors import InputError

Leaf = tuple[tuple[str, ...], Any]  # the keys that lead to a value, and DuckDB's type for it
MIXED, NULL = "JSON", "NULL"  # its types for a key that holds several kinds of value, and none
_MALFORMED = re.compile(r"Malformed JSON at byte (\d+) of input: (.*?)\.\s")


@cache
def _database() -> Any:
    """Each query runs on the thread that asks, and can reach no file."""
    return duckdb.connect(config={"threads": 1, "enable_external_access": False})


def parse_records(text: str, where: str, line: int, is_array: bool) -> pa.Table:
    """An array of objects, or one to a line. Nested objects give columns such as pos.x.

    `line` is the first of the text.
    """
    data, columns = text.encode(errors="replace"), dict[tuple[str, ...], pa.Array]()
    document = data if is_array else _as_array(data)
    with _database().cursor() as cursor:
        cursor.register("document", pa.table({"text": _texts(document, [0, len(document)])}))

        def query(expression: str, **parameters: str) -> pa.Array:
            found = cursor.sql(f"SELECT {expression} FROM document", params=parameters or None)
            return found.to_arrow_table().column(0).chunk(0)

        try:
            (structure,) = json.loads(query("json_structure(text)")[0].as_py())
            if not isinstance(structure, dict):
                cells = query("from_json(text, $shape)", shape='["VARCHAR"]').flatten()
                if set(cells.drop_null().to_pylist()) - {"{}"}:
                    raise InputError(f"{where}, from line {line}: each row must be a JSON object")
                return pa.table({"": pa.nulls(len(cells))}).select([])
            leaves = list(_leaves(structure))
            for shape, own in _shapes(leaves):
                rows = query("from_json(text, $shape)", shape=json.dumps([shape])).flatten()
                columns |= {keys: _tidied(pc.struct_field(rows, keys), kind) for keys, kind in own}
        except duckdb.Error as error:
            problem = " ".join(str(error).split())
            place = f"from line {line}: {problem[:200]}"
            if found := _MALFORMED.search(problem):
                above = data.rstrip().count(b"\n", 0, int(found[1]) - (not is_array))
                place = f"line {line + above}: this is not valid JSON ({found[2]})"
            raise InputError(f"{where}, {place}") from None
    return pa.table([columns[keys] for keys, _ in leaves], [".".join(keys) for keys, _ in leaves])


def _texts(data: Any, offsets: Any) -> pa.Array:
    """The stretches of some UTF-8 between these offsets, without a copy."""
    buffers = [None, pa.py_buffer(np.asarray(offsets, np.int32)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers)


def _as_array(lines: bytes) -> Array:
    """In brackets, with a comma for each line break after an object. A regex takes far longer."""
    document = np.frombuffer(bytearray().join([b"[", lines, b"]"]), np.uint8)
    breaks = np.flatnonzero(document == ord("\n"))
    trimmed = pc.ascii_rtrim_whitespace(_texts(document, np.r_[0, breaks]))
    ends_object = np.from_dlpack(pc.ends_with(trimmed, "}").cast(pa.uint8())) > 0
    document[breaks[ends_object]] = ord(",")
    return document


def _leaves(structure: dict[str, Any], above: tuple[str, ...] = ()) -> Iterator[Leaf]:
    """A key without a name is a row index, as pandas and R write one."""
    for key, kind in structure.items():
        if key and isinstance(kind, dict):
            yield from _leaves(kind, (*above, key))
        elif key:
            yield (*above, key), kind


def _shapes(leaves: list[Leaf]) -> list[tuple[dict[str, Any], list[Leaf]]]:
    """Structures to ask for, with their leaves. One cannot have keys that differ only in case."""
    shapes: list[tuple[dict[str, Any], list[Leaf], dict[str, str]]] = []
    for keys, kind in leaves:
        paths = {(path := "\0".join(keys[: k + 1])).lower(): path for k in range(len(keys))}
        fitting = (
            s for s in shapes if all(s[2].get(low, own) == own for low, own in paths.items())
        )
        if (chosen := next(fitting, None)) is None:
            shapes.append(chosen := ({}, [], {}))
        level, own, spellings = chosen
        for key in keys[:-1]:
            level = level.setdefault(key, {})
        # What a list holds matters only if it is numbers.
        is_plain = kind not in (MIXED, NULL) and (isinstance(kind, str) or isinstance(kind[0], str))
        level[keys[-1]] = kind if is_plain else "VARCHAR" if isinstance(kind, str) else [MIXED]
        own.append((keys, kind))
        spellings |= paths
    return [(shape, own) for shape, own, _ in shapes]


def _tidied(cells: pa.Array, kind: Any) -> pa.Array:
    """An empty object or list is missing. Integers of both signs come as slow decimals."""
    if kind == MIXED:
        cells = pc.if_else(pc.equal(cells, "{}"), None, cells)
    if kind == [NULL] or cells.null_count == len(cells):
        return pa.nulls(len(cells))
    if kind == "HUGEINT":
        with contextlib.suppress(pa.ArrowInvalid):
            return cells.cast(pa.int64())
    return cells
