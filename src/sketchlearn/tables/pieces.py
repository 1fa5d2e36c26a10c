"""What every source of rows shares: a piece, its header, and the columns to read from it."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from sketchlearn.base import limits
from sketchlearn.base.errors import InputError
from sketchlearn.tables.batch import Batch
from sketchlearn.tables.parcels import Parcel, placed, ready
from sketchlearn.tables.schema import Schema

if TYPE_CHECKING:
    import pyarrow as pa

Columns: TypeAlias = Mapping[str, "pa.Array"]

# What a header says that a column holds. Any other word is the reason why it cannot be read.
NUMBER, TEXT, DATE, PARTITION_KEY = "number", "text", "date", "partition key"
INDEX = "row index"
OUTER_KEY = "outer key"  # a key=value folder in the path that was given; read only if it is named
T = TypeVar("T")


@dataclass(frozen=True)
class ReadOptions:
    """What a user can state about text, where it cannot be told from the text itself."""

    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    header: bool | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    first_year: int | None = None  # of the century that two-digit years lie in
    na: Sequence[str] = ()  # more ways to spell a missing cell
    keep_na: bool = False  # whether NA is a level, as Namibia's code is
    skip: int | None = None  # lines above the table; None to look for titles
    skip_footer: int | None = None  # lines below it that are not empty; None to look for them
    sheet: str | None = None  # of a workbook; None if only one holds anything

    def checked(self) -> "ReadOptions":
        """The same options in one spelling. It raises if one makes no sense."""
        delimiter = {"\\t": "\t", "tab": "\t"}.get(self.delimiter or "", self.delimiter)
        if delimiter is not None and (
            len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n\0'
        ):
            raise InputError(f"the delimiter must be one character, not {delimiter!r}")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"the decimal mark must be . or , and not {self.decimal!r}")
        if self.date_order not in (None, "dmy", "mdy"):
            raise InputError(f"the date order must be dmy or mdy, not {self.date_order!r}")
        if self.first_year is not None:
            limits.check_count(self.first_year, "the first year", 9900)
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise InputError(f"there is no text encoding called {self.encoding!r}") from None
        for name, lines in (("skip", self.skip), ("skip_footer", self.skip_footer)):
            if lines is not None and (not isinstance(lines, int | np.integer) or lines < 0):
                raise InputError(f"{name} must be a number of lines, not {lines!r}")
        na = [self.na] if np.isscalar(self.na) else self.na
        return replace(self, delimiter=delimiter, na=tuple(str(text).strip() for text in na))

    def check_without_files(self) -> None:
        """Refuse the options that only a file could follow."""
        layout = ("encoding", "delimiter", "header", "skip", "skip_footer", "sheet")
        if given := [name for name in layout if getattr(self, name) is not None]:
            raise InputError(f"{given[0]} says how to read a file, and this table is not in one")


@dataclass(frozen=True)
class Choice:
    """Which columns to read. With no `columns` and no `schema`, every useful one is kept."""

    columns: Sequence[str] | None = None  # only these, which are kept whatever they look like
    exclude: Sequence[str] = ()
    carry: Sequence[str] = ()  # also give these as they are stored, whatever they hold
    categories: Sequence[str] = ()  # read as categories, even if they are numbers or free text
    weights: str | ArrayLike | None = None  # a column, or one value for each row
    usual_weights: str | None = None  # a column that stands in for `weights`, if the table has it
    by: str | ArrayLike | None = None
    schema: Schema | None = None  # exactly these columns, as these kinds
    allow_absent: bool = False  # a column of `schema` that a piece lacks is all missing
    numbers_only: bool = False  # leave out categories and dates that are not named
    skip_identifiers: bool = False  # leave out numbers that are unmistakably identifiers
    private: bool = False  # read each cell of `schema` by itself, as missing if it cannot be read
    in_order: bool = False  # in a private run, rows must come in the order of the input


@dataclass(frozen=True)
class Header:
    """A piece's columns in order, with what each seems to hold, going by its first rows.

    `forms` has the form of each column whose type gives one, and `types` its zone and its stored
    type, as a `Column` holds them. Unnamed columns are x0, x1, …
    """

    kinds: dict[str, str]
    named: bool = True
    forms: dict[str, str] = field(default_factory=dict)
    types: dict[str, tuple[str | None, str | None]] = field(default_factory=dict)

    @property
    def numeric(self) -> list[str]:
        return [name for name, kind in self.kinds.items() if kind == NUMBER]


@dataclass(frozen=True)
class Selection:
    """The columns to read, once a `Choice` has been applied to a table.

    `left_out` gives the reason for each other column. `automatic` means that nobody listed the
    columns, so that meeting another numeric column later is an error. `fixed` means that a sketch
    or model set them, so that unnamed columns must match in number.
    """

    schema: Schema
    weights: str | None = None
    by: str | None = None
    left_out: dict[str, str] = field(default_factory=dict)
    identifiers: tuple[str, ...] = ()  # numeric identifiers that are kept
    automatic: bool = False
    fixed: bool = False
    allow_absent: bool = False
    private: bool = False
    carry: tuple[str, ...] = ()
    in_order: bool = False
    options: ReadOptions = ReadOptions()

    @property
    def not_numbers(self) -> set[str]:
        return {*self.schema.categories, *self.schema.dates, *self.left_out}


class Piece(ABC):
    """A stretch of a table that can be read by itself: a file, some row groups, a stream."""

    name: str  # for messages; the pieces of one file share it
    extent: float | None = None  # its size against the other pieces, if that is known
    once = False  # whether reading it uses it up
    typed = True  # whether it can mark a cell as missing, which a text file can only spell
    quotes_text = False  # whether it tells the level "NA" from a missing cell by its quotes
    glimpsed = False  # whether only some of its rows can be seen from here
    first_row = 0  # its place in its input
    may_glance = False  # whether its header may come from its top alone; see `LateColumns`

    # What reading it has shown so far.
    notes: Sequence[str] = ()
    absent: Sequence[str] = ()  # selected columns that it lacks
    unexpected: Sequence[str] = ()  # its columns that the first piece lacks

    def learn_from(self, part: "Piece") -> None:
        """Take on what reading one of its parts has shown."""
        self.absent = list(dict.fromkeys([*self.absent, *part.absent]))
        self.unexpected = list(dict.fromkeys([*self.unexpected, *part.unexpected]))

    @abstractmethod
    def header(self) -> Header | None:
        """Its columns; None if it holds no rows."""

    @abstractmethod
    def preview(self, names: Sequence[str]) -> Iterator[Columns]:
        """Those of the named columns that it has, as they are stored, some rows at a time.

        A stream keeps the rows that it shows, and `batches` gives them again.
        """

    @abstractmethod
    def batches(self, selection: Selection) -> Iterator[Batch]:
        """Its rows, in order."""

    def parcels(self, selection: Selection) -> Iterator[Parcel]:
        """The same rows, to be summed. A piece that can leave its parsing to the workers does."""
        return ready(placed(self.batches(selection), self.first_row))


class LateColumns(Exception):
    """A piece has columns that a glance at its top did not show, so the pass must start again."""


class Rewindable(Iterator[T]):
    """An iterator that can show its coming items without using them up."""

    def __init__(self, items: Iterable[T], detach: Callable[[T], T] | None = None) -> None:
        """`detach` copies an item that the source may overwrite when it makes the next."""
        self._items, self._detach = iter(items), detach
        self._held: deque[T] = deque()

    def __next__(self) -> T:
        return self._held.popleft() if self._held else next(self._items)

    def ahead(self) -> Iterator[T]:
        yield from list(self._held)
        while True:
            if self._held and self._detach:
                self._held[-1] = self._detach(self._held[-1])
            try:
                self._held.append(next(self._items))
            except StopIteration:
                return
            yield self._held[-1]


def flag_last(items: Iterable[T]) -> Iterator[tuple[T, bool]]:
    """Each item, with whether it is the last."""
    held: list[T] = []
    for item in items:
        if held:
            yield held.pop(), False
        held.append(item)
    if held:
        yield held[0], True
