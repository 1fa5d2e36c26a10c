"""What a sketch records of how its rows were read."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from sketchlearn.base.archive import require, texts
from sketchlearn.tables.schema import EMPTY, NEW

MOST_NOTES = 100  # that a running total keeps; the latest win


@dataclass(frozen=True)
class Conventions:
    """The options that say what the cells mean. A sketch made `like` this one takes them over.

    Those about a file's layout are not among them. Each file may have its own, and one that is
    forgotten gives an error, where these would give wrong figures.
    """

    weights: str | None = None  # the column's name
    na: tuple[str, ...] = ()
    decimal: str | None = None
    missing: str = "keep"
    keep_na: bool = False

    def __add__(self, other: "Conventions") -> "Conventions":
        """Those of a merge: the first sketch's, unless it was given no options."""
        return other if self == Conventions() else self

    @classmethod
    def from_fields(cls, header: Any) -> "Conventions":
        fields = header.get("conventions", {})
        own = cls(**fields | {"na": texts(fields.get("na", []))})
        require(isinstance(own.weights, str | None) and own.missing in ("keep", "drop"))
        require(own.decimal in (None, ".", ","))
        return own


def why_unplanned(name: str, left_out: Mapping[str, str]) -> str:
    """Why a column is not in a first sketch's plan: as that sketch gave, or else it is new."""
    return NEW if left_out.get(name, EMPTY) == EMPTY else left_out[name]


@dataclass(frozen=True)
class Reading:
    """What a user should know about how the rows were read."""

    dropped_rows: int = 0
    left_out: Mapping[str, str] = field(default_factory=dict)  # the reason for each column
    identifiers: tuple[str, ...] = ()  # numbers that were kept although they only name the rows
    notes: tuple[str, ...] = ()
    absent: tuple[str, ...] = ()  # columns of the plan that no input had
    conventions: Conventions = Conventions()

    def __add__(self, other: "Reading") -> "Reading":
        return Reading(
            self.dropped_rows + other.dropped_rows,
            {**other.left_out, **self.left_out},
            tuple(dict.fromkeys(self.identifiers + other.identifiers)),
            tuple(dict.fromkeys(self.notes + other.notes))[-MOST_NOTES:],
            tuple(name for name in self.absent if name in other.absent),
            self.conventions + other.conventions,
        )

    def __sub__(self, other: "Reading") -> "Reading":
        return replace(self, dropped_rows=max(self.dropped_rows - other.dropped_rows, 0))

    @classmethod
    def from_fields(cls, header: Any) -> "Reading":
        dropped, left_out = header["dropped_rows"], header["left_out"]
        require(type(dropped) is int and dropped >= 0)
        texts(list(left_out.values()))
        identifiers, notes, absent = (texts(header[k]) for k in ("identifiers", "notes", "absent"))
        return cls(dropped, left_out, identifiers, notes, absent, Conventions.from_fields(header))
