"""Which of a sketch's rows came to its plan by conversion, so that some summaries are estimates."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from sketchlearn.base.archive import require
from sketchlearn.base.errors import InputError
from sketchlearn.sketching.ledger import Ledger


@dataclass(frozen=True)
class Conversion:
    """One sketch that was converted. Converting it again to the same plan gives an equal record."""

    origin: int  # a checksum of the plan that it had
    rows: int
    inputs: tuple[int, ...]  # the fingerprints of its ledger
    faithful: bool  # whether the rows that stood in for its own had a good verdict


@dataclass(frozen=True)
class Rebuilt:
    """All the conversions that a sketch holds."""

    conversions: tuple[Conversion, ...] = ()

    @property
    def rows(self) -> int:
        return sum(own.rows for own in self.conversions)

    @property
    def unfaithful_rows(self) -> int:
        return sum(own.rows for own in self.conversions if not own.faithful)

    def __add__(self, other: "Rebuilt") -> "Rebuilt":
        return Rebuilt(self.conversions + other.conversions)

    def without(self, other: "Rebuilt", inputs: Ledger) -> "Rebuilt":
        """What is left once a sketch with these inputs is subtracted.

        Two estimates of the same rows do not cancel, so a converted sketch can only leave whole.
        """
        left = list(self.conversions)
        for conversion in other.conversions:
            if conversion not in left:
                raise _not_whole()
            left.remove(conversion)
        taken = {mark for mark, times in inputs if times > 0}
        if any(taken.intersection(own.inputs) for own in left if own not in other.conversions):
            raise _not_whole()
        return Rebuilt(tuple(left))

    def of_part(self, share: float) -> "Rebuilt":
        """For a group with this share of the rows, which is taken to have its share of each."""
        return Rebuilt(tuple(replace(c, rows=round(c.rows * share)) for c in self.conversions))

    def fields(self) -> dict[str, Any]:
        return {"converted": list(map(asdict, self.conversions))} if self.conversions else {}

    @classmethod
    def from_fields(cls, header: Any) -> "Rebuilt":
        entries: Sequence[Any] = header.get("converted", ())
        found = tuple(Conversion(**own | {"inputs": tuple(own["inputs"])}) for own in entries)
        require(all(type(own.rows) is int and own.rows >= 0 for own in found))
        return cls(found)


def _not_whole() -> InputError:
    return InputError(
        "cannot subtract: these rows were converted from another plan, and only the very sketch "
        "that was added can be taken out again; subtract first, and then convert the rest"
    )
