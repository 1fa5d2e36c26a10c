"""Numbers that say what kind of claim they are."""

from dataclasses import dataclass
from typing import Any, Self

EXACT, UPPER, LOWER, ESTIMATE = "exact", "upper bound", "lower bound", "estimate"


class Figure(float):
    """A float with a `kind` and the `method` behind it."""

    kind: str
    method: str

    def __new__(cls, value: Any, kind: str = ESTIMATE, method: str = "") -> Self:
        figure = super().__new__(cls, value)
        figure.kind, figure.method = kind, method
        return figure

    __str__ = float.__repr__

    def __repr__(self) -> str:
        return f"{self:.6g} ({self.kind}: {self.method})"


class Count(int):
    """A number of dimensions that is enough, and so an upper bound on the number needed.

    `log_covering` is the log of the size of a net of the model set's unit secants, at radius 1/4.
    `practical`, where there is one, is the number at which recovery starts to succeed.
    """

    kind = UPPER
    method: str
    log_covering: Figure
    practical: Figure | None

    def __new__(cls, value: int, **details: Any) -> Self:
        count = super().__new__(cls, value)
        count.__dict__.update(details)
        return count

    __str__ = int.__repr__

    def __repr__(self) -> str:
        return f"{self} ({self.kind}: {self.method})"


@dataclass(frozen=True)
class Interval:
    """The true value lies from `lower` to `upper`."""

    lower: Figure
    upper: Figure

    @property
    def kind(self) -> str:
        return EXACT if self.upper.kind == EXACT else "lower and upper bounds"

    def __repr__(self) -> str:
        return repr(self.upper) if self.kind == EXACT else f"from {self.lower!r} to {self.upper!r}"
