"""Find the delimiter and the header in the first lines of a text table."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from sketchlearn.base.errors import InputError, listing
from sketchlearn.tables.missing import AMONG_LEVELS, is_missing
from sketchlearn.tables.names import check_width, default_names, matching
from sketchlearn.tables.pieces import ReadOptions
from sketchlearn.tables.text.chunks import Row, check_text, split_rows, standard
from sketchlearn.tables.text.date_parsing import Spelled
from sketchlearn.tables.text.numbers import is_number

DELIMITERS = "\t;|, "  # the first wins a tie; a space stands for any run of blanks
HEAD_LINES, HEAD_CELLS = 200, 20_000
JUDGED_ROWS = 12  # enough to tell which columns hold numbers
LONG_SERIES = 8  # so many numbers in order are no accident
_YEAR = re.compile(r"(19|20)\d\d")
_NO_NAMES = set(AMONG_LEVELS) - {""}  # no column has such a name, unlike "missing" or "%"


@dataclass(frozen=True)
class Layout:
    delimiter: str  # in a private run, several may be tried on each line
    names: list[str]  # one for each cell of a row; empty where the header has none
    skip: int  # lines above the first row
    named: bool = True
    titles: int = 0  # lines above the table, up to the last that is not empty
    sample: Sequence[Row] = ()  # the first rows


def public_layout(text: str, wanted: list[str], options: ReadOptions, where: str) -> Layout:
    """For a private run: the header is the first line that names each wanted column once."""
    if options.header is False or not text.strip():
        return Layout(options.delimiter or (DELIMITERS if wanted[1:] else ",\t"), wanted, 0)
    for number, line in enumerate(text.split("\n", HEAD_LINES)[:HEAD_LINES], 1):
        for mark in options.delimiter or "," + DELIMITERS:
            for row in split_rows(standard(line, mark), mark):
                cells = _names(row, mark)
                found = set(matching(wanted, cells).values())
                if len(found) == len(wanted) == sum(cell in found for cell in cells):
                    names = [c if c in found else f"\0{k}" for k, c in enumerate(cells)]
                    # With one column and a tab to try, the line 1,5 is one number.
                    return Layout(mark if names[1:] or options.delimiter else ",\t", names, number)
    check_text(text if "\0" in text.partition("\n")[0] else "", where)
    raise InputError(
        f"{where} has no header line that names each of {listing(wanted, 20)} once; "
        "if it holds just these columns, in this order, pass --no-header"
    )


def find_layout(text: str, options: ReadOptions, where: str) -> Layout | None:
    """The layout of the table that starts with `text`; None if it has no rows."""
    blank = len(text) - len(text.lstrip("\n"))
    text = "\n".join(text.split("\n", blank + 2 * HEAD_LINES)[:-1])
    hint = re.match(r"sep=([^\w\n\"])(?=\n)", text)  # a line that Excel understands
    text = text[hint.end() :] if hint else text
    if stated := options.delimiter or (hint and hint[1]):
        return _Head(text, stated, options, where).layout()
    heads = [_Head(text, mark, options, where) for mark in DELIMITERS[:-1] if mark in text]
    if not any(head.evenness == 1 for head in heads):
        heads.append(_Head(text, " ", options, where))
    if not (heads := [head for head in heads if head.splits()]):
        return _Head(text, ",", options, where).layout()
    head = max(heads, key=_Head.merit) if heads[1:] else heads[0]
    top, *rest = head.rows
    lines = (head.delimiter.join(row.cells) for row in rest)
    if len(top.cells) == 1 and all(is_number(line) or is_missing(line) for line in lines):
        if any(len(row.cells) != head.width for row in rest):  # one column, such as 1,5 and 2
            return _Head(text, ";", options, where).layout()
        raise InputError(
            f"{where}, line {head.even[0].line + (options.skip or 0)}: this can be read two ways, "
            "as one number or as two cells; for one column, pass --delimiter ';'"
        )
    return head.layout()


class _Head:
    """The first lines of a file, split at one delimiter. The table has the commonest width."""

    def __init__(self, text: str, delimiter: str, options: ReadOptions, where: str) -> None:
        self.delimiter, self.options, self.where = delimiter, options, where
        self.rows = _first_rows(standard(text, delimiter), delimiter, where)
        plain = [row for row in self.rows if not row.is_comment]
        numeric = [row for row in plain if any(map(is_number, row.cells))]
        widths = Counter(len(row.cells) for row in numeric or plain)
        self.width = max(widths, key=widths.__getitem__, default=1)
        self.even = [row for row in plain if len(row.cells) == self.width]
        self.evenness = len(self.even) / len(plain) if self.width > 1 else 0
        self.body = [row for row in numeric if len(row.cells) == self.width][:JUDGED_ROWS]
        columns = zip(*(row.cells for row in self.body[1:] or self.body), strict=True)
        self.numeric = [place for place, cells in enumerate(columns) if self._are_numbers(cells)]

    def splits(self) -> bool:
        """Whether this could be the delimiter. Blanks also split text such as 31 Jan 2026."""
        if self.width == 1 or self.delimiter != " ":
            return self.width > 1 and (bool(self.body) or self.evenness > 0.5)
        if not self.body or _are_dates([" ".join(row.cells) for row in self.body]).all():
            return False
        if len(self.rows[0].cells) == 1 and self.even[0].numbers:  # one name above "Room 12"
            return len(self.numeric) == self.width
        return self.evenness > 0.5 or not self.even[0].numbers

    def merit(self) -> tuple[bool, bool, int, float]:
        """First that all rows agree, then a header above numbers, then the most digits in those."""
        marked = self.delimiter != " "
        headed = bool(self.body) and not self.even[0].numbers and self.evenness > 0.2
        digits = sum(map(str.isdigit, "".join(n for row in self.body for n in row.numbers)))
        return marked and self.evenness == 1, marked and headed, digits, self.evenness

    def layout(self) -> Layout | None:
        if not self.rows:
            return None
        top = self._top()
        below = [row for row in self.rows if row.line > top.line and not row.is_comment]
        named = self._is_header(top) if self.options.header is None else self.options.header
        names = _names(top, self.delimiter) if named else default_names(self.width)
        skip = top.last_line if named else top.line - 1
        if named and below[1:] and (joined := self._with_years(top, below[0])):
            names, skip, below = joined, below[0].last_line, below[1:]
        if not any("".join(row.cells[len(names) :]).strip() for row in below):
            names += [""] * (self.width - len(names))  # rows may end in a delimiter
        elif len(names) == len(top.cells) == self.width - 1 and _have_row_names(below):
            names = ["", *names]
        else:
            names += [""] * (min(len(top.cells), self.width) - len(names))
        titles = max((row.last_line for row in self.rows if row.line < top.line), default=0)
        return Layout(self.delimiter, names, skip, named, titles, below)

    def _with_years(self, top: Row, second: Row) -> list[str] | None:
        """Names such as "Sales 2024", if each name of the header spans some years below it."""
        spans = [cell.strip() for cell in top.cells]
        for place in range(1, len(spans)):
            spans[place] = spans[place] or spans[place - 1]
        if len(set(spans)) == len(spans) or len(second.numbers) < 2 or not self._are_years(second):
            return None
        parts = itertools.zip_longest(spans, map(str.strip, second.cells), fillvalue=spans[-1])
        return [" ".join(dict.fromkeys(filter(None, own))) for own in parts]

    def _top(self) -> Row:
        """The first line that is not a title.

        A title is a comment or a lone cell of text. Above the last line that could be the header,
        it is also a line of another width, or of prose, or one set apart by an empty line.
        """
        above = list(itertools.takewhile(lambda row: not self._is_data(row), self.rows))
        data = self.rows[len(above)] if len(above) < len(self.rows) else None
        words = [row for row in above if not row.numbers and not row.is_comment]
        years = data and self._are_years(data) and _in_order(data)
        last = (
            data if data and years else words[-1] if data and words else (self.even or self.rows)[0]
        )
        gaps = [a.line for a, b in itertools.pairwise(above) if a.last_line + 1 < b.line]

        def is_title(row: Row) -> bool:
            if row.is_comment or (self.width > 1 and row.filled == 1 and not row.numbers):
                return True
            if row.line >= last.line:
                return False
            apart = not years and any(row.line <= gap < last.line for gap in gaps)
            prose = row.cells[-1].startswith(" ") and not last.cells[-1].startswith(" ")
            unlike = len(row.cells) > max(self.width, len(last.cells)) or row.filled < last.filled
            return apart or bool(data and (years or words) and (prose or unlike))

        top = next(itertools.filterfalse(is_title, above), data or self.rows[0])
        commented = top is data and above and above[-1].is_comment  # as NumPy's savetxt writes
        if commented and len(_names(above[-1], self.delimiter)) == self.width > 1:
            return top if self.options.header is False else above[-1]
        return top if self.options.skip is None else self.rows[0]

    def _is_header(self, top: Row) -> bool:
        """Words above numbers are names. Numbers that run in order may be, so the user is asked."""
        later = [row for row in self.even if row.line > top.line][:JUDGED_ROWS]
        if not self.body and later and len(top.cells) == self.width:
            return not (_are_dates(top.cells) & _are_dates(later[0].cells)).any()
        numbers, count = top.numbers, len(top.numbers)
        if self._is_data(top):
            years = self.width > 1 and self._are_years(top) and _in_order(top)
            counting = count > 1 and numbers == [str(k) for k in range(count)]
            if counting and later and (count >= LONG_SERIES or not top.cells[0]):
                return True  # as pandas names columns
            if years and 1 < count < top.filled:
                return True  # as in Country,2014,2015
            series = count >= LONG_SERIES and _in_order(top) and not any(map(_in_order, later))
            if not (later and (counting or years or series)):
                return False
        elif 2 * count < len(self.numeric) or "." not in "".join(numbers):
            return True  # and not a row of numbers with a slip in it
        raise InputError(
            f"{self.where}, line {top.line + (self.options.skip or 0)} is ambiguous: its numbers "
            "could be column names or data; say which with --header or --no-header"
        )

    def _absent(self, cell: str) -> bool:
        return is_missing(cell) or cell.strip() in self.options.na

    def _are_numbers(self, cells: Sequence[str]) -> bool:
        others = list(itertools.filterfalse(is_number, cells))
        return len(cells) - len(others) >= max(1, sum(not self._absent(cell) for cell in others))

    def _is_data(self, row: Row) -> bool:
        """Whether a row has no words where others have numbers, and something that they have."""
        if len(row.cells) != self.width or row.is_comment or not self.numeric:
            return False
        cells = [row.cells[place].strip() for place in self.numeric]
        return all(is_number(cell) or self._absent(cell) for cell in cells) and (
            bool(row.numbers or _NO_NAMES.union(self.options.na).intersection(cells))
            or any(row.cells[0] == other.cells[0] != "" for other in self.body)
        )

    def _are_years(self, row: Row) -> bool:
        """Whether a row's numbers are years, above numbers that are not."""
        if not row.numbers or not all(map(_YEAR.fullmatch, row.numbers)):
            return False
        later = [other for other in self.body if other.line > row.line]
        return 2 * sum(bool(_YEAR.fullmatch(n)) for r in later for n in r.numbers) < len(later)


def _first_rows(text: str, delimiter: str, where: str) -> list[Row]:
    """The rows that hold something, as far as they can tell more about the layout.

    Where every line has as many delimiters, a few full rows of numbers tell all there is.
    """
    is_even = len({line.count(delimiter) for line in text.split("\n") if line}) == 1
    rows, full = list[Row](), 0
    for row in split_rows(text, delimiter):
        if delimiter != " ":
            check_width(len(row.cells) - 1, where)
        if "".join(row.cells).strip():
            rows.append(row)
        full += is_even and bool(row.cells[-1].strip()) and any(map(is_number, row.cells))
        most = min(HEAD_LINES, max(JUDGED_ROWS, HEAD_CELLS // len(row.cells)))
        if len(rows) > most or full > JUDGED_ROWS:
            break
    return rows


def _names(header: Row, delimiter: str) -> list[str]:
    """A header's names, without NumPy's comment sign before them or empty cells after them."""
    names = [" ".join(cell.split()) for cell in header.cells]
    names = names[1:] if delimiter == " " and names[0] == "#" else names
    while names and not names[-1]:
        names.pop()
    return [name.removeprefix("# ") for name in names[:1]] + names[1:]


def _have_row_names(rows: list[Row]) -> bool:
    """R writes a distinct name before each row, and no heading above those."""
    return len({row.cells[0] for row in rows if "." not in row.cells[0]}) == len(rows)


def _are_dates(cells: Sequence[str]) -> np.ndarray:
    return np.isfinite(Spelled.of(pa.array(cells)).seconds(None))


def _in_order(row: Row) -> bool:
    values = [float(cell) for cell in row.numbers if re.fullmatch(r"-?\d+(\.\d+)?", cell)]
    return len(values) == len(row.numbers) and set(np.sign(np.diff(values))) in ({1}, {-1}, set())
