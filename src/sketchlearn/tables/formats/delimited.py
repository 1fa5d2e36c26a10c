"""CSV and its relatives, from a file or a stream.

Arrow parses one chunk at a time, straight to float64. A chunk that it cannot read that way is
parsed again as text and goes through `Notation`, which either reads it or names the cell.
"""

import contextlib
import csv
import functools
import io
import itertools
import re
import sys
from collections import Counter
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from sketchlearn.base.arrays import Array
from sketchlearn.base.errors import InputError, counted
from sketchlearn.tables.batch import Batch
from sketchlearn.tables.columns import Converter
from sketchlearn.tables.locations.urls import File, open_in_order, size_of
from sketchlearn.tables.names import EXCLUDED, matching
from sketchlearn.tables.parcels import Parcel, Relay, opened, ready
from sketchlearn.tables.pieces import (
    INDEX,
    NUMBER,
    TEXT,
    Columns,
    Header,
    Piece,
    ReadOptions,
    Rewindable,
    Selection,
    flag_last,
)
from sketchlearn.tables.text.chunks import (
    Row,
    check_quotes,
    first_lines,
    line_count,
    parse,
    parse_apart,
    read_lines,
    split_rows,
    whole_rows,
)
from sketchlearn.tables.text.layout import JUDGED_ROWS, Layout, find_layout, public_layout
from sketchlearn.tables.text.numbers import (
    Notation,
    matches,
    missing_cells,
    notation_for,
    shows_point,
)
from sketchlearn.tables.text.totals import (
    first_subtotal,
    footnote_line,
    is_total_label,
    summary_rows,
)

ROUNDING = 1e-3  # how far a printed total may be from the sum of the printed rows
_CODED = pa.dictionary(pa.int32(), pa.string())
_NO_MARK = "\x01"  # a decimal mark that no number has
_Types = dict[str, pa.DataType]
_JSON = re.compile(r'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:')


class TextPiece(Piece):
    """A whole text file, or standard input if there is no path.

    If it is `private`, no choice may depend on its rows, so it shows none before they are read.
    """

    typed = False
    has_blank_lines = True  # whether a line that holds no value is no row
    done: float | None = None  # the share of the file that has been read

    def __init__(self, path: File | None, options: ReadOptions, private: bool = False) -> None:
        self.path, self.options, self.private = path, options, private
        self.name = "standard input" if path is None else str(path)
        self.once = path is None or not path.is_file()
        self.extent = None if path is None or self.once else size_of(path)
        self._stream: _Reader | None = None  # a stream cannot be opened a second time

    def header(self) -> Header | None:
        return None if self.private else self._reader().header()

    def preview(self, names: Sequence[str]) -> Iterator[Columns]:
        if not self.private and (found := matching(names, (reader := self._reader()).names)):
            for chunk, line in reader.chunks.ahead() if self.once else reader.chunks:
                if cells := reader.as_text(chunk, line, list(found.values())):
                    yield {name: cells[own] for name, own in found.items()}

    def batches(self, selection: Selection) -> Iterator[Batch]:
        return opened(self.parcels(selection))

    def parcels(self, selection: Selection) -> Iterator[Parcel]:
        if self.private:
            yield from ready(self._private_batches(selection))
        else:
            yield from self._reader().parcels(selection)

    def lines(self) -> Iterator[str]:
        if self.path is None and sys.stdin is None:
            raise InputError("standard input is closed")
        with (
            open_in_order(self.path) if self.path else open(sys.stdin.fileno(), "rb", closefd=False)
        ) as file:
            for chunk in read_lines(file, self.options, self.name, strict=not self.private):
                self.done = file.tell() / self.extent if self.extent else None
                yield chunk

    def note(self, remark: str) -> None:
        self.notes = list(dict.fromkeys([*self.notes, f"{self.name} {remark}"]))

    def _reader(self) -> "_Reader":
        reader = self._stream or _Reader(self)
        self._stream = reader if self.once else None
        return reader

    def _private_batches(self, selection: Selection) -> Iterator[Batch]:
        """The layout comes from the header alone, a row is one line, and a bad cell is missing."""
        wanted = list(dict.fromkeys([*selection.schema.names, *filter(None, [selection.by])]))
        chunks, options = self.lines(), self.options
        head = next(chunks, "")
        layout = public_layout(head, wanted, options, self.name)
        if layout.delimiter == ";" and not options.decimal:
            raise InputError(
                f"{self.name} has semicolons, so 1.234 could be read two ways, and a private "
                "sketch may not guess from the rows; pass --decimal , or --decimal ."
            )
        if selection.in_order and head.strip() and len(layout.delimiter) > 1:
            raise InputError(f"{self.name} has no header to show its delimiter; pass --delimiter")
        header = Header(dict.fromkeys(layout.names, NUMBER))
        convert = Converter(self, selection, header, notation_for(selection))
        stored = convert.binding.names
        for chunk in itertools.chain(head.split("\n", layout.skip)[layout.skip :], chunks):
            parts = parse_apart(chunk, layout.delimiter, layout.names, stored, options.na)
            # Mended lines come after the rest of their chunk, whose extent other lines decide.
            parts = itertools.islice(parts, 1 if selection.in_order else None)
            yield from (convert(cells, str) for cells in parts if cells)


class _Chunk(NamedTuple):
    text: str
    line: int  # its first, counted from 1
    number: int  # of the chunks before it
    last: bool
    done: float | None


class _Reader:
    """One pass over a text table that is not private."""

    def __init__(self, piece: TextPiece) -> None:
        self.piece, self.options, self.where = piece, piece.options, piece.name
        self.chunks: Rewindable[tuple[str, int]] = Rewindable(())
        self.names: list[str] = []
        chunks = piece.lines()
        head = next(chunks, "")
        if _JSON.match(head):
            raise InputError(
                f"{self.where} looks like JSON, which is read only from a .json or .jsonl file"
            )
        if not (layout := find_layout(head, self.options, self.where)):
            return
        self.layout, self.delimiter = layout, layout.delimiter
        self.above = layout.skip + (self.options.skip or 0)  # lines above the first row
        self.names = [name or f"(column {place})" for place, name in enumerate(layout.names, 1)]
        self.notation = Notation(self.options.decimal, layout.delimiter)
        piece.quotes_text = '"NA"' in head
        if layout.titles:
            piece.note(f"starts with {counted(layout.titles, 'line')} of titles; skipped")
        if not layout.named:
            piece.note("has no header, so its columns are x0, x1, …")
        if any("\ufffd" in name for name in self.names):
            piece.note("has column names that are not UTF-8; see --encoding")
        below = itertools.chain(head.split("\n", layout.skip)[layout.skip :], chunks)
        rows = whole_rows(below, self.above + 1, self.delimiter, self.where)
        if self.options.skip_footer is None:
            rows = _above_footnotes(rows, layout, piece)
        self.chunks = Rewindable(rows)

    def header(self, known: Container[str] = ()) -> Header | None:
        """Columns that are `known` are not judged again, unless they must show the decimal mark."""
        for chunk, line in self.chunks.ahead():
            sample = (cell for row in self.layout.sample[:JUDGED_ROWS] for cell in row.cells)
            point = self.delimiter != ";" and any(map(shows_point, sample))
            self.notation.all_marks |= {"."} if point else set()
            whole = self.delimiter == "," and "." not in chunk and '"' not in chunk
            settled = self.layout.named and (point or whole)
            judged = [name for name in self.names if not (settled and name in known)]
            cells = self.as_text(chunk, line, judged) if judged else {}
            if cells or not judged:
                kinds = dict.fromkeys(self.names, TEXT)
                kinds |= {name: self.notation.kind(name, cells[name]) for name in judged}
                if len(kinds) > 1 and self.layout.names[0] in ("", "Unnamed: 0", "#"):
                    kinds[self.names[0]] = INDEX
                return Header(kinds, self.layout.named)
        return None

    def parcels(self, selection: Selection) -> Iterator[Parcel]:
        if not (header := self.header({*selection.schema.names, *selection.left_out})):
            return
        convert = Converter(self.piece, selection, header, self.notation)
        for name, count in Counter(filter(None, self.layout.names)).items():
            unchosen = selection.automatic and selection.left_out.get(name) != EXCLUDED
            if count > 1 and (unchosen or name in convert.binding.names):
                raise InputError(
                    f"{self.where}, line {self.above}: column "
                    f"{name} appears {'twice' if count == 2 else f'{count} times'}; rename it, "
                    "or choose other columns with --columns or --exclude"
                )
        relay, mark = Relay[Array](), self._mark(convert)
        for number, ((chunk, line), last) in enumerate(flag_last(self.chunks)):
            own = _Chunk(chunk, line, number, last, self.piece.done)
            yield relay.parcel(functools.partial(self._read, own, convert, mark))

    def _read(
        self,
        chunk: _Chunk,
        convert: Converter,
        mark: str | None,
        earlier: Callable[[], list[Array]],
    ) -> tuple[list[Batch], Array]:
        """A chunk's rows, and the sums of its numbers, against which a row of totals is held."""
        judged = chunk.last and self.options.skip_footer is None
        foot = summary_rows(chunk.text, self.delimiter) if judged else []
        above = first_lines(chunk.text, foot[0].line - 1) if foot else chunk.text
        batches, sums = [], np.zeros(len(convert.schema.numbers))
        if batch := self._batch(above, chunk.line, convert, mark, earlier):
            batches.append(replace(batch, before=chunk.number * len(batch), done=chunk.done))
            with np.errstate(all="ignore"):
                sums = np.nansum(batch.numbers, axis=0)
        if foot:
            text, line = chunk.text[len(above) :], chunk.line + foot[0].line - 1
            batches.append(self._foot(text, line, foot, sum(earlier(), sums), convert))
        return batches, sums

    def _foot(
        self, chunk: str, line: int, rows: list[Row], sums: Array, convert: Converter
    ) -> Batch:
        """A last row with both a label and the sums is skipped. With only one, it is refused."""
        label = next(filter(is_total_label, rows[0].cells), "")
        if len(rows) == 1 and (batch := self._batch(chunk.replace(label, "", 1), line, convert)):
            numbers = batch.numbers[0]
            equal = np.isclose(numbers, sums, rtol=ROUNDING if label else 1e-9, atol=0)
            equal = equal[np.isfinite(numbers) & (numbers != 0)]
            holds_sums = equal.size and equal.all()
            if label and holds_sums:
                self.piece.note("ends with a row of totals, which was skipped")
                return replace(batch, blank=np.ones(len(batch), bool))
            if not label and not holds_sums:
                return batch
        raise InputError(
            f"{self.where}, line {line}: this could be a row of data or of totals; leave it "
            f"out with --skip-footer {sum(map(bool, map(str.strip, chunk.splitlines())))}, "
            "or keep it with --skip-footer 0"
        )

    def _floats(self, convert: Converter) -> set[str]:
        """The columns that Arrow may parse as numbers. Those that are carried keep their text."""
        binding = convert.binding
        numbers = {binding.weights, *map(binding.stored.get, convert.schema.numbers)}
        return {name for name in numbers - {binding.by, *binding.carried} if name}

    def _mark(self, convert: Converter) -> str | None:
        """The decimal mark of all those columns, if the chunks so far have shown one."""
        marks = {self.notation.mark(name) for name in self._floats(convert)}
        return marks.pop() if len(marks) == 1 else None

    def _batch(
        self,
        chunk: str,
        line: int,
        convert: Converter,
        mark: str | None = None,
        wait: Callable[[], object] = tuple,
    ) -> Batch | None:
        """`Notation` learns as it reads, so a chunk that needs it must `wait` for the earlier."""
        binding, floats = convert.binding, self._floats(convert)
        texts = dict.fromkeys(binding.names, pa.string()) | dict.fromkeys(convert.coded, _CODED)
        cells = self._plainly(chunk, line, texts, floats, mark)
        if not cells:
            wait()
            if (learned := self._mark(convert)) != mark:
                cells = self._plainly(chunk, line, texts, floats, learned)
        elif {binding.weights, *map(binding.stored.get, convert.schema.numbers)} - floats - {None}:
            wait()
        if not (cells := cells or self.as_text(chunk, line, binding.names)):
            return None
        if self.piece.quotes_text and (own := convert.keeping_na):
            cells = {**cells, **self.as_text(chunk, line, own)}
        batch = convert(cells, locate := functools.partial(self._locate, chunk, line))
        if self.options.skip_footer != 0 and (row := first_subtotal(batch)) is not None:
            raise InputError(
                f"{self.where}, {locate(row)}: this looks like a subtotal of other rows; remove "
                "the subtotals, or keep every row with --skip-footer 0"
            )
        return replace(batch, blank=self._blank_lines(chunk, line, batch))

    def _plainly(
        self, chunk: str, line: int, texts: _Types, floats: set[str], mark: str | None
    ) -> Columns:
        """The columns, if Arrow can read their numbers. With no mark, those must all be whole."""
        if floats and self.options.na:
            return {}
        with contextlib.suppress(pa.ArrowInvalid):
            return self._parse(chunk, line, texts | dict.fromkeys(floats, pa.float64()), mark)
        return {}

    def _parse(self, chunk: str, line: int, types: _Types, mark: str | None = ".") -> Columns:
        cells: Columns = {}
        try:
            arguments = self.names, types, self._is_filler, self.options.na, mark or _NO_MARK
            bare_na = self.piece.quotes_text and set(types.values()) == {pa.string()}
            return (cells := parse(chunk, self.delimiter, *arguments, bare_na))
        finally:
            # A quote that is left open swallows lines, so if each line is a row, none is.
            if '"' in chunk and line_count(chunk) != max(map(len, cells.values()), default=0):
                check_quotes(chunk, line, self.delimiter, self.where)

    def as_text(self, chunk: str, line: int, names: Sequence[str], pad: bool = True) -> Columns:
        """Some columns of a chunk; nothing if it holds no rows."""
        try:
            return self._parse(chunk, line, dict.fromkeys(names, pa.string()))
        except pa.ArrowInvalid as error:
            if pad and (padded := self._padded(chunk, line)):
                return self.as_text(padded, line, names, pad=False)
            problem = " ".join(str(error).split())[:200]
            raise InputError(f"{self.where}, below line {line}: {problem}") from None

    def _padded(self, chunk: str, line: int) -> str:
        """The chunk with every row at full width. A row that may lack a value is refused."""
        width, padded, end = len(self.names), io.StringIO(), 0
        sample = (enumerate(row.cells, 1) for row in self.layout.sample)
        shortest = max((k for row in sample for k, cell in row if cell.strip()), default=1)
        shortest = min(shortest, width)  # the later columns start empty
        writer = csv.writer(padded, delimiter=self.delimiter, lineterminator="\n")
        for row in self._rows(chunk):
            if not shortest <= len(row.cells) <= width:
                raise InputError(
                    f"{self.where}, line {line + row.line - 1}: this row has "
                    f"{counted(len(row.cells), 'cell')}, and the table has "
                    f"{counted(width, 'column')}; mend it, or leave out lines above or below the "
                    "table with --skip or --skip-footer"
                )
            writer.writerow(row.cells + [""] * (width - len(row.cells)))
            end = row.last_line
        return padded.getvalue() + chunk[len(first_lines(chunk, end)) :]

    def _blank_lines(self, chunk: str, line: int, batch: Batch) -> Array | None:
        """Which lines hold no value at all. With one column, such a line is a missing cell."""
        blank = np.full(len(batch), self.piece.has_blank_lines)
        absent = itertools.chain(
            map(np.isnan, [*batch.numbers.T, *batch.dates.T]),
            (category.codes < 0 for category in batch.categories),
        )
        for missing in absent:
            if not (blank := blank & missing).any():
                return None
        for cells in self.as_text(chunk, line, self.names).values():
            blank &= missing_cells(cells) if len(self.names) > 1 else matches(cells, r"^[\s\x1a]+$")
        return blank if blank.any() else None

    def _is_filler(self, text: str) -> bool:
        """Whether a line of the wrong width is only blanks, delimiters or a comment."""
        is_comment = text.startswith("# ") and (self.delimiter == " " or self.delimiter not in text)
        return is_comment or not text.strip(f' \t\x1a"{self.delimiter}')

    def _rows(self, chunk: str) -> Iterator[Row]:
        width = len(self.names)
        for row in split_rows(chunk, self.delimiter):
            if len(row.cells) == width or not self._is_filler(self.delimiter.join(row.cells)):
                yield row

    def _locate(self, chunk: str, line: int, index: int) -> str:
        row = next(itertools.islice(self._rows(chunk), index, None), None)
        return f"line {line + row.line - 1}" if row else f"below line {line}"


def _above_footnotes(
    chunks: Iterator[tuple[str, int]], layout: Layout, piece: TextPiece
) -> Iterator[tuple[str, int]]:
    for (chunk, line), last in flag_last(chunks):
        if last and (start := footnote_line(chunk, layout.delimiter, len(layout.names))):
            piece.note(f"has footnotes from line {line + start - 1} on; skipped")
            chunk = first_lines(chunk, start - 1)
        yield chunk, line
