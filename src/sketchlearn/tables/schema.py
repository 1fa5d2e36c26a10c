"""The columns of a table, and what kind of value each holds."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Literal, TypeAlias

from sketchlearn.base.archive import names, require

Kind: TypeAlias = Literal["number", "category", "date"]

# The types that each kind can be written back in. The first is the most general.
FORMS: dict[Kind, tuple[str, ...]] = {
    "number": ("float", "integer", "boolean"),
    "category": ("text", "integer", "float", "boolean"),
    "date": ("datetime", "utc", "date", "time"),
}

LEVEL_FORMS = {
    "boolean": re.compile("true|false", re.IGNORECASE),
    "integer": re.compile(r"-?(0|[1-9][0-9]*)(\.0+)?"),
    "float": re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?"),
}

# Reasons for leaving a column out that other layers act on.
IDENTIFIER, FREE_TEXT, EMPTY = "identifier", "free text", "empty"
NOT_A_NUMBER, DURATION = "not a number", "duration"
NEW, RETYPED = "not in the first sketch", "of another kind in the first sketch"


@dataclass(frozen=True)
class Column:
    """One column. Two are equal if their names and kinds are, however their files spell them.

    `form` is the column's own type, one of `FORMS`. `day_first` records how its text settled
    dates such as 01/02/2026, so that a later shard that does not settle it is read the same way.
    A typed source also tells a date's time `zone`, and the very type that it is `stored` in.

    The rest say how later rows are read, so a plan keeps them. A two-digit year lies in the century
    from `first_year`. A `tidy` column's levels lose their padding and are in Unicode's composed
    form, and its float32 numbers are the decimals that they print as. With `keeps_na`, NA is a
    level, and no missing cell.
    """

    name: str
    kind: Kind = "number"
    form: str = field(default="float", compare=False)
    day_first: bool | None = field(default=None, compare=False)
    zone: str | None = field(default=None, compare=False)
    stored: str | None = field(default=None, compare=False)
    first_year: int | None = field(default=None, compare=False)
    tidy: bool = field(default=False, compare=False)
    keeps_na: bool = field(default=False, compare=False)


@dataclass(frozen=True)
class Schema:
    """The columns that are kept, in the table's order."""

    columns: tuple[Column, ...]

    @classmethod
    def of_numbers(cls, names: Iterable[str]) -> "Schema":
        return cls(tuple(Column(name) for name in names))

    def __iter__(self) -> Iterator[Column]:
        return iter(self.columns)

    def __len__(self) -> int:
        return len(self.columns)

    def __getitem__(self, name: str) -> Column:
        return self._by_name[name]

    @cached_property
    def _by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(self._by_name)

    @cached_property
    def numbers(self) -> tuple[str, ...]:
        return self._of_kind("number")

    @cached_property
    def dates(self) -> tuple[str, ...]:
        return self._of_kind("date")

    @cached_property
    def categories(self) -> tuple[str, ...]:
        return self._of_kind("category")

    @cached_property
    def continuous(self) -> tuple[str, ...]:
        """The numbers and then the dates."""
        return self.numbers + self.dates

    @cached_property
    def by_kind(self) -> tuple[str, ...]:
        """The numbers, the dates and then the categories: the order that a batch has them in."""
        return self.continuous + self.categories

    @property
    def is_numeric(self) -> bool:
        return len(self.numbers) == len(self)

    def _of_kind(self, kind: Kind) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns if column.kind == kind)

    def select(self, names: Iterable[str]) -> "Schema":
        """Some of the columns, in the order given."""
        return Schema(tuple(self[name] for name in names))

    def fields(self) -> list[dict[str, Any]]:
        """As a sketch or model file holds it."""
        optional = ("zone", "stored", "first_year", "tidy", "keeps_na")
        entries = (asdict(column).items() for column in self.columns)
        return [{key: own for key, own in entry if own or key not in optional} for entry in entries]

    @classmethod
    def from_fields(cls, fields: Any) -> "Schema":
        columns = tuple(Column(**entry) for entry in fields)
        names([column.name for column in columns])
        require(all(column.form in FORMS[column.kind] for column in columns))
        require(all(isinstance(own, str | None) for c in columns for own in (c.zone, c.stored)))
        require(all(isinstance(column.first_year, int | None) for column in columns))
        return cls(columns)


def form_of_levels(levels: Collection[str]) -> str:
    """The narrowest form that can write all of these back. A code such as 02134 stays text."""
    fitting = (form for form, pattern in LEVEL_FORMS.items() if all(map(pattern.fullmatch, levels)))
    return next(fitting, "text") if levels else "text"
