"""Write a table batch by batch, as CSV, TSV, Parquet or .npy, whichever its name says."""

import csv
import gzip
import io
import itertools
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from sketchlearn.base.arrays import Array
from sketchlearn.base.errors import InputError
from sketchlearn.base.files import PathLike, replacing
from sketchlearn.tables.arrow_types import floats, is_numeric
from sketchlearn.tables.batch import Batch
from sketchlearn.tables.dates import DAY, as_datetimes
from sketchlearn.tables.levels import levels_array
from sketchlearn.tables.locations.suffixes import PARQUET
from sketchlearn.tables.schema import Schema
from sketchlearn.tables.stored_types import as_stored, pandas_note
from sketchlearn.tables.text.formula_escaping import guarded

# The control characters, in UTF-8, other than the tab and the line feed.
_CONTROLS = re.compile(rb"[\x00-\x08\x0b-\x1f\x7f]|\xc2[\x80-\x9f]")


def record_batch(schema: Schema, batch: Batch) -> pa.RecordBatch:
    """The rows with each column in its own form, and nulls for missing cells."""
    arrays = {}
    for name, values in zip(schema.numbers, batch.numbers.T, strict=True):
        arrays[name] = _numbers_array(values, schema[name].form)
    for name, seconds in zip(schema.dates, batch.dates.T, strict=True):
        arrays[name] = _dates_array(seconds, schema[name].form)
    for name, category in zip(schema.categories, batch.categories, strict=True):
        arrays[name] = levels_array(category, schema[name].form)
    stored = {name: as_stored(arrays[name], schema[name]) for name in schema.names}
    return pa.RecordBatch.from_pydict(stored, metadata=pandas_note(schema))


def _numbers_array(values: Array, form: str) -> pa.Array:
    missing = np.isnan(values)
    if form == "boolean":
        return pa.array(values >= 0.5, mask=missing)
    if form == "integer" and not (np.abs(values) >= 2.0**63).any():
        return pa.array(np.rint(np.nan_to_num(values)).astype(np.int64), mask=missing)
    return pa.array(values, mask=missing)


def _dates_array(seconds: Array, form: str) -> pa.Array:
    if form == "time":
        ticks = as_datetimes(seconds, form).view(np.int64) % (DAY * 1_000_000)
        return pa.array(ticks, pa.time64("us"), mask=np.isnan(seconds))
    moments = pa.array(as_datetimes(seconds, form), from_pandas=True)
    return moments.cast(pa.timestamp("us", "UTC")) if form == "utc" else moments


def batch_of(names: Sequence[str], columns: Iterable[Array], absent: Array | None = None) -> Any:
    """Named columns, with nulls in the rows that are `absent`."""
    arrays = [
        pa.array(column, pa.string() if column.dtype.kind in "OU" else None, mask=absent)
        for column in columns
    ]
    return pa.RecordBatch.from_arrays(arrays, list(names))


def write_table(path: PathLike, batches: Iterator[pa.RecordBatch]) -> None:
    """Write atomically, or as CSV to standard output for "-"."""
    name = os.fspath(path).lower()
    first = next(batches, None)
    if first is None:
        raise InputError("the input holds no rows")
    batches = itertools.chain([first], batches)
    with nullcontext(sys.stdout.buffer) if name == "-" else replacing(path) as file:
        if name.endswith(".npy"):
            _write_npy(file, first.schema, batches)
        elif name.endswith(PARQUET):
            with pq.ParquetWriter(file, first.schema) as writer:
                for batch in batches:
                    writer.write_batch(batch)
        else:
            delimiter = "\t" if name.endswith((".tsv", ".tsv.gz")) else ","
            packed = name.endswith(".gz")
            with gzip.GzipFile("", "wb", 6, file, mtime=0) if packed else nullcontext(file) as sink:
                for lines in _csv_lines(first.schema, batches, delimiter):
                    sink.write(_harmless(lines) if name == "-" else lines)


def _harmless(lines: bytes) -> bytes:
    """Spell out escape codes. Standard output may reach a terminal, even through a pipe."""
    return _CONTROLS.sub(lambda found: repr(found[0].decode())[1:-1].encode(), lines)


def _csv_lines(
    schema: pa.Schema, batches: Iterator[pa.RecordBatch], delimiter: str
) -> Iterator[bytes]:
    header = io.StringIO()
    names = guarded(pa.array(schema.names)).to_pylist()
    csv.writer(header, delimiter=delimiter).writerow(names)
    yield header.getvalue()[:-2].encode() + b"\n"
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter=delimiter)
    for batch in batches:
        columns = [
            c.dictionary_decode() if pa.types.is_dictionary(c.type) else c for c in batch.columns
        ]
        columns = [guarded(c) if pa.types.is_string(c.type) else c for c in columns]
        text = io.BytesIO()
        pyarrow.csv.write_csv(pa.RecordBatch.from_arrays(columns, names), text, options)
        lines = text.getvalue()
        if len(columns) == 1 and columns[0].null_count:  # readers skip a blank line, but not ""
            lines = re.sub(rb'(?m)("[^"]*")|^(?=\n)', lambda found: found[1] or b'""', lines)
        yield lines


def _write_npy(file: BinaryIO, schema: pa.Schema, batches: Iterator[pa.RecordBatch]) -> None:
    if not all(is_numeric(field.type) for field in schema):
        raise InputError("an .npy file cannot hold labels or dates; write CSV or Parquet")
    header = {"descr": "<f8", "fortran_order": False, "shape": (0, len(schema))}
    np.lib.format.write_array_header_1_0(file, header)  # it leaves room for the count to grow
    rows = 0
    for batch in batches:
        columns = [floats(column) for column in batch.columns]
        file.write(np.column_stack(columns).astype("<f8").tobytes())
        rows += len(batch)
    file.seek(0)
    np.lib.format.write_array_header_1_0(file, header | {"shape": (rows, len(schema))})
