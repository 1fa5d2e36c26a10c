"""A sheet of an Excel or OpenDocument workbook, read as the CSV that it would be saved as.

Titles, empty rows, totals and footnotes are then found as they are in any text file.
"""

import csv
import io
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from sketchlearn.base.errors import InputError, listing, need
from sketchlearn.tables.formats.delimited import TextPiece
from sketchlearn.tables.judging import EXACT_INTEGERS
from sketchlearn.tables.locations.urls import File, explained, open_in_order
from sketchlearn.tables.missing import is_missing
from sketchlearn.tables.parcels import Parcel
from sketchlearn.tables.pieces import ReadOptions, Selection
from sketchlearn.tables.text.chunks import read_lines

ERROR = "#N/A"  # what any of a formula's errors is written as


class SheetPiece(TextPiece):
    path: File
    has_blank_lines = False  # those are left empty here, since a row of errors is still a row

    def __init__(self, path: File, options: ReadOptions) -> None:
        super().__init__(path, replace(options, delimiter=",", encoding=None))
        self._text: bytes | None = None  # a workbook is slow to parse, and is looked at often

    def lines(self) -> Iterator[str]:
        if self._text is None:
            self._text = self._as_csv()
        file: io.BufferedReader = io.BufferedReader(io.BytesIO(self._text))
        return read_lines(file, self.options, self.name, strict=True)

    def parcels(self, selection: Selection) -> Iterator[Parcel]:
        yield from super().parcels(selection)
        self._text = None

    def _as_csv(self) -> bytes:
        calamine = need("python_calamine", "excel", f"{self.name} is a workbook, which")
        with open_in_order(self.path) as file:
            contents = io.BytesIO(file.read())
        with explained(f"the workbook {self.name}"):
            sheet = self._sheet(calamine.load_workbook(contents))
            rows = _unmerged(sheet) if sheet else []
        text = io.StringIO()
        text.write("\n" * (sheet.start[0] if rows else 0))  # so that a line's number is its row's
        mark = self.options.decimal or "."
        writer = csv.writer(text, lineterminator="\n")
        for row in rows:
            cells = [_spelled(cell, mark) for cell in row]
            is_row = ERROR in cells or len(cells) == 1 or not all(map(is_missing, cells))
            writer.writerow(cells if is_row else [])
        return text.getvalue().encode()

    def _sheet(self, book: Any) -> Any:
        """The one that was named, or else the only visible one that is not empty."""
        if (wanted := self.options.sheet) is not None:
            if wanted not in book.sheet_names:
                raise InputError(
                    f"{self.name} has no sheet {wanted}; it has {listing(book.sheet_names, 20)}"
                )
            return book.get_sheet_by_name(wanted, load_merged_cells=True)
        from python_calamine import SheetTypeEnum, SheetVisibleEnum

        visible = (
            book.get_sheet_by_name(about.name, load_merged_cells=True)
            for about in book.sheets_metadata
            if about.visible == SheetVisibleEnum.Visible and about.typ == SheetTypeEnum.WorkSheet
        )
        filled = [sheet for sheet in visible if sheet.height]
        if len(filled) > 1:
            raise InputError(
                f"{self.name} has several sheets, {listing((s.name for s in filled), 20)}; "
                "choose one with --sheet NAME"
            )
        return filled[0] if filled else None


def _unmerged(sheet: Any) -> list[list[object]]:
    """A cell that is merged over several rows has its value in each of them."""
    rows, (above, before) = sheet.to_python(preserve_errors=True), sheet.start or (0, 0)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        if top >= above and 0 <= left - before < sheet.width:
            for row in rows[top - above : bottom - above + 1]:
                row[left - before] = rows[top - above][left - before]
    return rows


def _spelled(cell: object, decimal_mark: str) -> str:
    """A workbook keeps every number as a float, whole or not."""
    if isinstance(cell, float):
        is_whole = cell.is_integer() and abs(cell) < EXACT_INTEGERS
        return str(int(cell)) if is_whole else repr(cell).replace(".", decimal_mark)
    # Text mode would take a lone carriage return for the end of the row.
    is_error = type(cell).__name__ == "CellError"
    return ERROR if is_error else str(cell).replace("\r\n", "\n").replace("\r", "\n")
