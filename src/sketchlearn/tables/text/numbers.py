"""Numbers as people write them: 1,5 and 1,234.50 and (12) and 7%, and the many spellings of NA."""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import SupportsInt

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sketchlearn.base.arrays import Array
from sketchlearn.tables.missing import AMONG_NUMBERS, is_missing
from sketchlearn.tables.pieces import NUMBER, TEXT, Selection
from sketchlearn.tables.schema import EMPTY

JUDGED_CELLS = 2_000  # how many of a column's values decide whether it holds numbers
FIRST_CELLS = 20  # so many can be looked at one by one, for a quick answer
FEW_CODES = 20  # so few distinct values, with a recurring word such as 4+ among them, are levels
RECURRING = 3  # cells; fewer may be slips of the hand
MANY_WORDS, WORD_SHARE = 5, 0.1  # so many distinct words, in this share of cells, make it text
MEND_ADVICE = (
    "mend it, count it as missing with --na, read the column as a category with --categories, "
    "or leave it out with --exclude"
)

# These patterns mean the same to Python's engine and to Arrow's.
_CURRENCY = "[$€£¥₹]"
_CLEANING = [
    ("^'", ""),
    ("−", "-"),
    (r"^\((.*)\)$", r"-\1"),
    (rf"^([+-]?){_CURRENCY} ?", r"\1"),
    (f"[ \u00a0]?({_CURRENCY}|%)$", ""),
    (r"^([0-9.,]+)-$", r"-\1"),
    ("^true$", "1"),
    ("^false$", "0"),
]
_COMPILED = [(re.compile(pattern), replacement) for pattern, replacement in _CLEANING]
_GAP = "[ \u00a0\u202f\u2009'’]"


def _pattern(decimal: str, grouped: str) -> str:
    whole = rf"([0-9]+|{grouped}|[1-9][0-9]{{0,2}}({_GAP}[0-9]{{3}})+)"
    return rf"^[+-]?(({whole}({decimal}[0-9]*)?|{decimal}[0-9]+)(e[+-]?[0-9]+)?|inf|infinity|nan)$"


_WITH_POINT = _pattern(r"\.", "[1-9][0-9]{0,2}(,[0-9]{2,3})*,[0-9]{3}")
_WITH_COMMA = _pattern(",", r"[1-9][0-9]{0,2}(\.[0-9]{3})+")
_EITHER = re.compile(f"{_WITH_POINT}|{_WITH_COMMA}")
_PLAIN = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_ONLY_POINT = re.compile(r" *-?(?![1-9][0-9]{0,2}\.[0-9]{3} *$)[0-9]*\.[0-9]+([eE][+-]?[0-9]+)? *")
_MAY_BE_NUMBER = re.compile("^[^a-df-z]+$|true|false|inf")  # the only other letter is an e


def shows_point(cell: str) -> bool:
    """Whether a cell is a number whose point can only be decimal, as in 1.5 but not in 1.234."""
    return _ONLY_POINT.fullmatch(cell) is not None


def is_number(cell: str) -> bool:
    """Whether one cell reads as a number, in either notation."""
    if _PLAIN.fullmatch(cell):
        return True
    cell = cell.strip().lower()
    if not _MAY_BE_NUMBER.search(cell):
        return False
    for pattern, replacement in _COMPILED:
        cell = pattern.sub(replacement, cell)
    return cell != "nan" and _EITHER.match(cell) is not None


class CellError(Exception):
    """A cell that cannot be read. The reader that catches this knows its line or row."""

    def __init__(self, column: str, index: SupportsInt, problem: str) -> None:
        self.column, self.index, self.problem = column, int(index), problem


def matches(cells: pa.Array, pattern: str) -> Array:
    return pc.match_substring_regex(cells, pattern).to_numpy(zero_copy_only=False)


def _lowered(cells: pa.Array) -> pa.Array:
    return pc.utf8_lower(pc.utf8_trim_whitespace(pc.fill_null(cells.cast(pa.string()), "")))


def missing_cells(cells: pa.Array) -> Array:
    """Which cells spell a missing number, or have no letter or digit, such as ***."""
    if len(cells) <= FIRST_CELLS:  # Arrow's cost for each call adds up in a wide table
        texts = cells.cast(pa.string()).to_pylist()
        return np.array([is_missing(text or "") for text in texts], bool)
    if (values := plain_numbers(cells)) is not None and np.isfinite(values).all():
        return np.zeros(len(cells), bool)
    cells = _lowered(cells)
    # Unicode's classes are slow to compile, so the pattern only picks out cells to look at.
    signs = pc.unique(cells.filter(pc.invert(pc.match_substring_regex(cells, "[0-9a-z]"))))
    spellings = [*AMONG_NUMBERS, *filter(is_missing, signs.to_pylist())]
    return pc.is_in(cells, pa.array(spellings)).to_numpy(zero_copy_only=False)


def plain_numbers(cells: pa.Array) -> Array | None:
    """The values, if every cell is a plain number or null."""
    try:
        cells[:FIRST_CELLS].cast(pa.float64())  # a cast is slow to fail on many words
        return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def _floats(text: pa.Array) -> Array:
    """Well-formed numbers. Some versions of Arrow refuse one that overflows, such as 7e999."""
    values = plain_numbers(text)
    return np.array([float(cell) for cell in text.to_pylist()]) if values is None else values


@dataclass(frozen=True)
class _Scan:
    """Cells without their ornaments, and how each can be read."""

    cells: pa.Array
    missing: Array
    percent: Array
    with_point: Array
    with_comma: Array

    @classmethod
    def of(cls, cells: pa.Array) -> "_Scan":
        missing, cells = missing_cells(cells), _lowered(cells)
        percent = matches(cells, r"%\)?$")
        if matches(cells, "[^0-9.,+-]|-$")[~missing].any():
            for pattern, replacement in _CLEANING:
                cells = pc.replace_substring_regex(cells, pattern, replacement)
        point, comma = (matches(cells, form) & ~missing for form in (_WITH_POINT, _WITH_COMMA))
        return cls(cells, missing, percent, point, comma)

    def values(self, use_comma: Array, absent: Array) -> Array:
        text = pc.replace_substring(self.cells, ",", "")
        if use_comma.any():
            swapped = pc.replace_substring(pc.replace_substring(self.cells, ".", ""), ",", ".")
            text = pc.if_else(pa.array(use_comma), swapped, text)
        text = pc.if_else(pa.array(absent), "nan", pc.replace_substring_regex(text, _GAP, ""))
        return _floats(text) / np.where(self.percent, 100, 1)


class Notation:
    """The decimal mark of one input, learned from the cells that can be read only one way.

    A cell such as 1,234 or 1.234 is read as the rest of its column says, or else as the rest of
    the input does. With no such evidence a point is decimal, unless there is reason for `doubt`.
    The `delimiter` may also part a list within a cell, so as a mark it speaks for its column alone.
    """

    def __init__(self, decimal: str | None = None, delimiter: str = "") -> None:
        self.decimal, self.delimiter, self.doubt = decimal, delimiter, delimiter == ";"
        self.marks: dict[str, set[str]] = defaultdict(set)
        self.all_marks: set[str] = set()

    def mark(self, column: str) -> str | None:
        marks = self.marks[column] or self.all_marks
        return self.decimal or (next(iter(marks)) if len(marks) == 1 else None)

    def kind(self, column: str, cells: pa.Array) -> str:
        """A column is numeric if half its values are numbers, and the rest look like mistakes."""
        if (plain := self._plain(column, cells)) is not None and not np.isnan(plain).all():
            return NUMBER
        cells = cells.filter(pa.array(~missing_cells(cells)))
        if len(cells) == 0:
            return EMPTY
        cells = cells.take(np.arange(0, len(cells), -(-len(cells) // JUDGED_CELLS)))
        scan = _Scan.of(cells)
        words = cells.filter(pa.array(~(scan.with_point | scan.with_comma)))
        if len(words) > len(cells) / 2:
            return TEXT
        if len(words) >= RECURRING and (
            len(pc.unique(cells)) <= FEW_CODES
            or (len(pc.unique(words)) >= MANY_WORDS and len(words) >= WORD_SHARE * len(cells))
        ):
            return TEXT
        self._learn(column, scan)
        return NUMBER

    def read(self, column: str, cells: pa.Array) -> Array:
        """Float64, with NaN for missing cells."""
        if (plain := self._plain(column, cells)) is not None:
            return plain
        scan = _Scan.of(cells)
        point, comma = scan.with_point, scan.with_comma
        readable = {None: point | comma, ".": point, ",": comma}[self.decimal]
        if (bad := np.flatnonzero(~readable & ~scan.missing)).size:
            raise CellError(
                column,
                bad[0],
                f"{cells[bad[0]].as_py()[:60]!r} is not a number; {MEND_ADVICE}",
            )
        self._learn(column, scan)
        two_ways = point & comma & matches(scan.cells, "[.,]")
        if two_ways.any() and self.mark(column) is None:
            # Beside 259, a 1.555 may well be a larger count; beside 2.590 it is not.
            if self.doubt or matches(scan.cells, ",|^-?[1-9][0-9]{1,2}$").any():
                first = two_ways.argmax()
                raise CellError(
                    column,
                    first,
                    f"{cells[first].as_py()!r} can be read two ways, with a decimal mark or a "
                    "thousands separator; state the decimal mark with --decimal . or --decimal ,",
                )
            self.marks[column].add(".")
        use_comma = comma & (~point | (self.mark(column) == ","))
        return scan.values(use_comma, scan.missing)

    def _plain(self, column: str, cells: pa.Array) -> Array | None:
        """The values, if Arrow reads them all and no point in them could separate thousands."""
        cells = pc.if_else(pc.equal(cells, ""), None, cells)
        if (values := plain_numbers(cells)) is None:
            return None
        if any(shows_point(cell or "") for cell in cells[:FIRST_CELLS].to_pylist()):
            self.marks[column].add(".")
            self.all_marks.add(".")
        settled = self.decimal == "." or (not self.decimal and self.marks[column] == {"."})
        return values if settled or not pc.any(pc.match_substring(cells, ".")).as_py() else None

    def _learn(self, column: str, scan: _Scan) -> None:
        point, comma = scan.with_point, scan.with_comma
        found = {
            mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()
        }
        self.marks[column] |= found
        self.all_marks |= found - {self.delimiter}
        self.doubt |= self.delimiter in found


class CellwiseNotation(Notation):
    """Reads each cell by itself, and never fails: what is not a number is missing.

    Unless it is stated, the decimal mark is a point, or a comma where only that makes sense.
    """

    def kind(self, column: str, cells: pa.Array) -> str:
        return NUMBER

    def read(self, column: str, cells: pa.Array) -> Array:
        cells = pc.fill_null(cells.cast(pa.string()), "")
        plain = matches(cells, r"^-?[0-9]+$" if self.decimal == "," else r"^-?[0-9]+(\.[0-9]+)?$")
        values = np.empty(len(cells))
        values[plain] = _floats(cells.filter(plain))
        scan = _Scan.of(cells.filter(~plain))
        point = scan.with_point & (self.decimal != ",")
        comma = scan.with_comma & (self.decimal != ".")
        values[~plain] = scan.values(comma & ~point, ~(point | comma))
        return values


def notation_for(selection: Selection) -> Notation:
    return (CellwiseNotation if selection.private else Notation)(selection.options.decimal)
