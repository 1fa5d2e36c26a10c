"""Parquet files, a few row groups to a piece."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from itertools import chain
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from sketchlearn.base.errors import InputError
from sketchlearn.tables import arrow_types
from sketchlearn.tables.batch import Batch, batch_rows
from sketchlearn.tables.columns import Converter
from sketchlearn.tables.locations.urls import REQUEST_BYTES, File, Url
from sketchlearn.tables.names import matching
from sketchlearn.tables.pieces import (
    OUTER_KEY,
    PARTITION_KEY,
    Columns,
    Header,
    Piece,
    ReadOptions,
    Selection,
)
from sketchlearn.tables.text.numbers import JUDGED_CELLS, Notation, notation_for

PREVIEW_ROWS = 10_000  # read at a time, while the columns' kinds are being settled
FETCHED_BYTES = 1 << 26  # of row groups, unpacked, that are asked for at once
MOST_PIECES = 32  # each piece reads the file's footer, which grows with the number of row groups


@contextmanager
def _opened(
    path: File, footer: pq.FileMetaData | None = None, coded: Collection[str] = ()
) -> Iterator[pq.ParquetFile]:
    """The `coded` columns come as dictionaries, which is how the file most likely holds them.

    Buffered reads keep memory flat, however large a row group is. But a request takes a round trip,
    so at a URL whole row groups are fetched at once, unless they are large.
    """
    buffer = REQUEST_BYTES if isinstance(path, Url) else 1 << 16  # for each column
    try:
        with (
            path.open() if isinstance(path, Url) else nullcontext(path) as source,
            pq.ParquetFile(
                source,
                metadata=footer,
                read_dictionary=list(coded),
                pre_buffer=footer is not None and _largest_group(footer) <= FETCHED_BYTES,
                buffer_size=buffer,
                coerce_int96_timestamp_unit="us",  # nanoseconds end in 2262
                page_checksum_verification=True,
            ) as file,
        ):
            yield file
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        reason = " ".join(str(error).split())
        raise InputError(f"{path} is damaged or cut short: {reason}") from None


def _largest_group(footer: pq.FileMetaData) -> int:
    return max(footer.row_group(k).total_byte_size for k in range(footer.num_row_groups))


def parquet_pieces(path: File, options: ReadOptions, depth: int = 0) -> list[Piece]:
    """The last `depth` folders of the path give partition columns."""
    with _opened(path) as file:
        meta = file.metadata
        starts = np.cumsum([0, *(meta.row_group(i).num_rows for i in range(meta.num_row_groups))])
    filled, footer = np.flatnonzero(np.diff(starts)), meta if isinstance(path, Url) else None
    return [
        ParquetPiece(path, footer, groups.tolist(), rows, options, depth, int(starts[groups[0]]))
        for groups in np.array_split(filled, MOST_PIECES)
        if len(groups) and (rows := int(starts[groups[-1] + 1] - starts[groups[0]]))
    ]


@dataclass
class ParquetPiece(Piece):
    path: File
    footer: pq.FileMetaData | None  # of a file at a URL, so that it is fetched once
    row_groups: list[int]
    rows: int
    options: ReadOptions
    depth: int
    first_row: int

    def __post_init__(self) -> None:
        self.name, self.extent = str(self.path), self.rows

    def header(self) -> Header:
        with _opened(self.path, self.footer) as file:
            return self._header(file, Notation(self.options.decimal))

    def preview(self, names: Sequence[str]) -> Iterator[Columns]:
        with _opened(self.path, self.footer) as file:
            found = matching(
                names, [*arrow_types.flat_schema(file.schema_arrow).names, *self._keys(file)]
            )
            if found:
                for cells in self._read(file, list(found.values()), PREVIEW_ROWS):
                    yield {name: cells[own] for name, own in found.items()}

    def batches(self, selection: Selection) -> Iterator[Batch]:
        with _opened(self.path, self.footer) as file:
            notation = notation_for(selection)
            header = self._header(file, notation, selection)
            convert = Converter(self, selection, header, notation)
            coded = convert.coded & set(file.schema_arrow.names)
        with _opened(self.path, self.footer, coded) as file:
            size, done = batch_rows(len(selection.schema)), 0
            for cells in self._read(file, convert.binding.names, size, coded):
                first = self.first_row + done + 1
                batch = convert(cells, lambda index: f"row {first + index:,}")  # noqa: B023
                done += len(batch)
                yield replace(batch, done=done / self.rows)

    def _read(
        self, file: pq.ParquetFile, names: list[str], size: int, coded: Collection[str] = ()
    ) -> Iterator[Columns]:
        keys = {key: value for key, value in self._keys(file).items() if key in names}
        needed = arrow_types.stored_names([n for n in names if n not in keys], file.schema_arrow)
        step = len(self.row_groups)
        step = max(FETCHED_BYTES // _largest_group(self.footer), 1) if self.footer else step
        runs = (self.row_groups[k : k + step] for k in range(0, len(self.row_groups), step))
        for rows in chain.from_iterable(
            file.iter_batches(size, run, needed, False) for run in runs
        ):
            cells = arrow_types.plain_columns(rows, self.options.na, coded)
            for key, value in keys.items():
                cells[key] = pa.repeat(pa.scalar(value, pa.string()), len(rows))
            yield cells

    def _header(
        self, file: pq.ParquetFile, notation: Notation, selection: Selection | None = None
    ) -> Header:
        schema = arrow_types.flat_schema(file.schema_arrow)
        if selection and selection.private:
            header = arrow_types.describe_privately(schema, selection.schema.names, self.name)
        else:
            known = selection.not_numbers if selection else set()
            head = self._head(file, schema, known)
            header = arrow_types.describe(schema, head, notation, self.name, known)
        inner = self._keys(file, self.depth)
        keys = {key: PARTITION_KEY if key in inner else OUTER_KEY for key in self._keys(file)}
        return replace(header, kinds=header.kinds | keys)

    def _head(self, file: pq.ParquetFile, schema: pa.Schema, known: set[str]) -> Columns:
        """The first values of the columns whose types do not say what they hold."""
        unsettled = [
            field.name
            for field in schema
            if not arrow_types.is_numeric(field.type) or arrow_types.period_frequency(field)
            if not (field.name in known and arrow_types.is_text(field.type))
            if not arrow_types.is_date(field.type)
        ]
        if not unsettled:
            return {}
        needed = arrow_types.stored_names(unsettled, file.schema_arrow)
        rows = next(file.iter_batches(JUDGED_CELLS, self._first_group(file), needed))
        return arrow_types.plain_columns(rows, self.options.na)

    @staticmethod
    def _first_group(file: pq.ParquetFile) -> list[int]:
        return [next(k for k in range(file.num_row_groups) if file.metadata.row_group(k).num_rows)]

    def _keys(self, file: pq.ParquetFile, depth: int | None = None) -> dict[str, str | None]:
        """Columns kept in the path, as in year=2026/: all, or those of the last `depth` folders."""
        folders = self.path.parent.parts
        folders = folders if depth is None else folders[len(folders) - depth :]
        return {
            unquote(key): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
            for key, equals, value in (folder.partition("=") for folder in folders)
            if key and equals and unquote(key) not in file.schema_arrow.names
        }
