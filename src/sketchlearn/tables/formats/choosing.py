"""Choose the reader for a file, by its first bytes and its name."""

from sketchlearn.base.errors import InputError
from sketchlearn.tables.formats.npy import npy_pieces
from sketchlearn.tables.locations.paths import Found
from sketchlearn.tables.locations.suffixes import (
    JSON_LINES,
    PARQUET,
    WORKBOOKS,
    without_compression,
)
from sketchlearn.tables.locations.urls import open_in_order
from sketchlearn.tables.pieces import Piece, ReadOptions, Selection


def file_pieces(found: Found, options: ReadOptions, private: Selection | None) -> list[Piece]:
    """Each reader is imported when it is needed, since Arrow's take a while to load."""
    path = found.path
    if path is not None and found.is_delta:
        from sketchlearn.tables.formats.delta import delta_pieces

        return delta_pieces(path, options)
    if path is not None and path.is_file():
        name = path.name.lower()
        is_json = without_compression(name).endswith(JSON_LINES)
        if private and (is_json or name.endswith(WORKBOOKS)):
            raise InputError(
                f"a private sketch cannot read {path}, since one row of JSON or of a workbook can "
                "change how the others are read; save it as CSV or Parquet"
            )
        if is_json:
            from sketchlearn.tables.formats.json_lines import JsonPiece

            return [JsonPiece(path, options)]
        if name.endswith(WORKBOOKS):
            from sketchlearn.tables.formats.workbooks import SheetPiece

            return [SheetPiece(path, options)]
        with open_in_order(path) as file:
            magic = file.read(6)
        if magic.startswith(b"PAR1") or name.endswith(PARQUET):
            from sketchlearn.tables.formats.parquet import parquet_pieces

            return parquet_pieces(path, options, found.depth)
        if magic == b"\x93NUMPY" or name.endswith(".npy"):
            return npy_pieces(path, private)
    from sketchlearn.tables.formats.delimited import TextPiece

    return [TextPiece(path, options, private is not None)]
