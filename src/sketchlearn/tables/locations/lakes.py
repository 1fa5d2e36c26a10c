"""Recognise Delta, Iceberg and Hudi tables, whose logs say which of their files are in use."""

import contextlib
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from sketchlearn.base.errors import InputError
from sketchlearn.tables.locations.urls import File

_ICEBERG_METADATA = re.compile(r"(v\d+|\d+-[0-9a-f-]{36})(\.gz)?\.metadata\.json(\.gz)?")
_EXPORT = "export its current rows to Parquet or, in Python, pass"
_ADVICE = {
    "a Delta": "give that folder itself, and its current rows are read",
    "an Iceberg": f"{_EXPORT} pyiceberg's table.scan().to_arrow_batch_reader()",
    "a Hudi": f"{_EXPORT} the batches that Hudi's own reader gives",
}


def is_delta(folder: File) -> bool:
    return _is_folder(folder / "_delta_log")


def _is_folder(path: File) -> bool:
    with contextlib.suppress(OSError, InputError):  # it is not ours to look at
        return path.is_dir()
    return False


def _format_of(folder: File) -> str | None:
    if is_delta(folder):
        return "a Delta"
    if _is_folder(folder / ".hoodie"):
        return "a Hudi"
    if _is_folder(metadata := folder / "metadata"):
        with contextlib.suppress(OSError, InputError):
            files = metadata.iterdir() if isinstance(metadata, Path) else metadata.files_below()
            if any(_ICEBERG_METADATA.fullmatch(file.name) for file in files):
                return "an Iceberg"
    return None


def folders_above(path: File) -> Iterator[File]:
    while path.name:
        yield (path := path.parent)


def folders_with_logs(files: Iterable[File]) -> set[File]:
    """Those of the files' folders that may be such a table, going by names alone."""
    folders = {
        above
        for folder in {file.parent for file in files}
        for above in (folder, *folders_above(folder))
    }
    return {f.parent for f in folders if f.name in ("_delta_log", ".hoodie", "metadata")}


def refuse_logged_tables(folders: Iterable[File]) -> None:
    """Refuse folders that are such a table, or lie anywhere inside one."""
    real = {folder.resolve() if isinstance(folder, Path) else folder for folder in set(folders)}
    roots = real.union(*map(folders_above, real))
    for root in sorted(roots, key=str):
        if kind := _format_of(root):
            raise InputError(
                f"{root} is {kind} table, whose files also hold deleted and replaced rows; "
                f"{_ADVICE[kind]}"
            )
