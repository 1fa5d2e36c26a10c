"""The current version of a Delta table, as `deltalake` reads it."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.dataset as ds
from pyarrow.fs import LocalFileSystem, SubTreeFileSystem

from sketchlearn.base.errors import need
from sketchlearn.tables.batch import batch_rows
from sketchlearn.tables.formats.streams import ScannedPiece, blocks_of
from sketchlearn.tables.locations.urls import REQUEST_BYTES, ArrowStore, File, Url, explained
from sketchlearn.tables.pieces import Piece, ReadOptions

_ELSEWHERE = re.compile(r"/|[a-zA-Z][\w+.-]*:")  # how an absolute path or a URL starts


def delta_pieces(folder: File, options: ReadOptions) -> list[Piece]:
    """A piece for each file in use. A later commit to the table changes none of them."""
    deltalake = need("deltalake", "delta", f"{folder} is a Delta table, which")
    with _explained(folder):
        table = _load(folder)
        files = None
        with suppress(deltalake.exceptions.DeltaProtocolError):
            spark_dates = ds.ParquetReadOptions(
                coerce_int96_timestamp_unit="us"
            )  # not only to 2262
            dataset = table.to_pyarrow_dataset(
                filesystem=_file_system(folder), parquet_read_options=spark_dates
            )
            files = sorted(dataset.get_fragments(), key=lambda file: file.path)
        if files is None or any(_ELSEWHERE.match(file.path) for file in files):
            # Deletion vectors, renamed columns and files outside the folder need the library's own
            # engine, which reads the table as a whole. It refuses a feature that it does not know.
            scan = partial(_scan_table, folder, table.version())
            return [DeltaPiece(folder, str(folder), scan, options.na)]
        return [
            DeltaPiece(
                folder,
                str(folder / file.path),
                partial(_scan_file, file, dataset.schema),
                options.na,
            )
            for file in files
        ]


@dataclass
class DeltaPiece(ScannedPiece):
    folder: File
    name: str
    scan: Callable[[], Iterable[pa.RecordBatch]]
    na: Sequence[str] = ()

    def blocks(self) -> Iterator[tuple[pa.Table, None]]:
        with _explained(self.folder):
            yield from ((block, None) for block in blocks_of(self.scan()))


def _scan_file(file: ds.Fragment, schema: pa.Schema) -> Iterable[pa.RecordBatch]:
    """The table's schema adds the partition columns, and those that came after this file."""
    buffered = ds.ParquetFragmentScanOptions(
        pre_buffer=False, use_buffered_stream=True, buffer_size=REQUEST_BYTES
    )
    return file.to_batches(
        schema,
        batch_size=batch_rows(len(schema)),
        batch_readahead=0,
        fragment_scan_options=buffered,
        use_threads=False,
    )


def _scan_table(folder: File, version: int) -> Iterable[pa.RecordBatch]:
    return pa.RecordBatchReader.from_stream(_load(folder, version).scan())


def _load(folder: File, version: int | None = None) -> Any:
    from deltalake import DeltaTable

    if not isinstance(folder, Url):
        return DeltaTable(folder, version)
    container = f"{folder.login}@" if folder.scheme.startswith("abfs") and folder.login else ""
    address = f"{folder.scheme}://{container}{folder.host}{folder.path}"
    return DeltaTable(address, version, _s3_options(folder) if folder.scheme == "s3" else None)


def _s3_options(url: Url) -> dict[str, str]:
    """What Arrow takes from the URL, in the words of the library that reads the log."""
    key, _, secret = url.login.partition(":")
    assert isinstance(url.store, ArrowStore)
    scheme = url.options.get("scheme", "https")
    options = {
        "AWS_ACCESS_KEY_ID": unquote(key),
        "AWS_SECRET_ACCESS_KEY": unquote(secret),
        "AWS_REGION": url.store.system.region,
        "AWS_ENDPOINT_URL": url.endpoint and f"{scheme}://{url.endpoint}",
        "AWS_ALLOW_HTTP": "true" if scheme == "http" else None,
    }
    return {name: value for name, value in options.items() if value}


def _file_system(folder: File) -> SubTreeFileSystem | None:
    """Arrow's own is faster than the library's, which it would call through Python."""
    if not isinstance(folder, Url):
        return SubTreeFileSystem(str(folder.absolute()), LocalFileSystem())
    if isinstance(folder.store, ArrowStore):
        return SubTreeFileSystem(folder.key, folder.store.system)
    return None


def _explained(folder: File) -> AbstractContextManager[None]:
    secrets = (folder.login, folder.query) if isinstance(folder, Url) else ()
    return explained(f"the Delta table {folder}", *secrets)
