"""What every summary offers, and the arithmetic that summaries of counts share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import reduce
from operator import add
from typing import Any, ClassVar, Protocol, Self, TypeVar

import numpy as np

from sketchlearn.base.archive import Arrays, prefixed, require, shaped
from sketchlearn.base.arrays import Array
from sketchlearn.base.errors import InputError
from sketchlearn.tables.batch import Batch
from sketchlearn.tables.schema import Schema

ROUNDING = 1e-9  # of a sum of weights: what a subtraction may leave where nothing is left


class Summary(Protocol):
    """A sum over some rows. It never changes once it is made."""

    def __add__(self, other: Self) -> Self:
        """The summary of both sets of rows."""

    def __sub__(self, other: Self) -> Self:
        """The summary of the other rows. It raises `impossible` if no rows could give that."""

    def arrays(self) -> dict[str, Array]:
        """What a file holds. Only the first axis of an array may depend on the rows."""


class Summariser(Protocol):
    """Makes one kind of summary, from rows or from a file.

    One that can also sum rows where they lie on a GPU has `summarise_on_device(rows, flags)`.
    """

    @property
    def summary_bytes(self) -> int:
        """About how much memory one of its summaries takes."""

    def summarise(self, batch: Batch) -> Summary:
        """The summary of at least one row. It may be called from several threads."""

    def restore(self, arrays: Arrays) -> Summary:
        """The inverse of `Summary.arrays`, which raises if the arrays make no sense."""


class PlanPart(ABC):
    """What one summary needs fixed before any row is summed, such as the edges of its buckets.

    A part stores and compares itself. `sketching/plan.py` lists the kinds that there are.
    """

    in_header: ClassVar[bool] = False  # whether a file's header has an entry for its `fields`
    unlike: ClassVar[str] = "they were calibrated on different rows"  # why two parts differ

    @classmethod
    def draw(cls, schema: Schema, sample: Batch, rng: np.random.Generator) -> Self | None:
        """A part that suits a sample, or None if the plan is to go without.

        Parts that depend on options or on each other are drawn by `calibrate` instead.
        """
        return None

    def fields(self) -> Any:
        """What a file's header holds, as JSON."""
        return None

    def arrays(self) -> dict[str, Array]:
        """What a file holds beside its header."""
        return {}

    @classmethod
    @abstractmethod
    def from_file(cls, schema: Schema, fields: Any, arrays: Arrays) -> Self:
        """The inverse of `fields` and `arrays`, which raises if they make no sense."""

    def difference(self, other: Self) -> str | None:
        """Why the two parts' summaries cannot be combined, in a user's terms; None if they can."""
        same = self.fields() == other.fields() and not self.unequal_arrays(other)
        return None if same else self.unlike

    def unequal_arrays(self, other: Self) -> set[str]:
        mine, theirs = self.arrays(), other.arrays()
        return {n for n in mine | theirs if not np.array_equal(mine.get(n, ()), theirs.get(n, ()))}


class Summaries(Mapping[str, Any]):
    """Several summaries of the same rows, by name. A sum keeps those that both sides have."""

    def __init__(self, summaries: Mapping[str, Summary]) -> None:
        self._summaries = dict(summaries)

    def __getitem__(self, name: str) -> Any:
        return self._summaries[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._summaries)

    def __len__(self) -> int:
        return len(self._summaries)

    def arrays(self) -> dict[str, Array]:
        arrays: dict[str, Array] = {}
        for name, summary in self.items():
            arrays |= prefixed(name, summary.arrays())
        return arrays

    def __add__(self, other: "Summaries") -> "Summaries":
        return Summaries({name: self[name] + other[name] for name in self if name in other})

    def __sub__(self, other: "Summaries") -> "Summaries":
        return Summaries({name: self[name] - other[name] for name in self if name in other})


S = TypeVar("S")
K = TypeVar("K")


def total(summaries: Iterable[S]) -> S:
    return reduce(add, summaries)


def impossible(result: str) -> InputError:
    return InputError(
        "cannot subtract: the second sketch's rows are not among the first's "
        f"(it would leave {result})"
    )


def remaining(whole: Array, taken: Array) -> Array:
    """The difference of two arrays of summed weights, which is exactly zero where none is left."""
    left = whole - taken
    # Whole numbers have no rounding, so one row among billions is still a row.
    slack = np.where((whole % 1 == 0) & (taken % 1 == 0), 0, ROUNDING * whole)
    if (left < -slack).any():
        raise impossible("a negative count")
    return np.where(left > slack, left, 0.0)


def combined(
    mine: Mapping[K, float] | None,
    theirs: Mapping[K, float] | None,
    operation: Callable[[Array, Array], Array],
    most: int,
) -> dict[K, float] | None:
    """The sum or difference of weights by name. None stands for more than `most` names."""
    if mine is None or theirs is None:
        return None
    names = list({**mine, **theirs})
    a, b = (np.array([side.get(name, 0.0) for name in names]) for side in (mine, theirs))
    return occurring(names, operation(a, b), most)


def occurring(names: Sequence[K], weights: Array, most: int) -> dict[K, float] | None:
    places = np.flatnonzero(weights).tolist()
    if len(places) > most:
        return None
    return dict(zip([names[place] for place in places], weights[places].tolist(), strict=True))


def stored_counts(counts: Array) -> Array:
    """Whole counts in the smallest type that holds them, which keeps files small."""
    largest = counts.max(initial=0)
    if largest >= 2**32 or (counts % 1).any():
        return counts
    return counts.astype(np.min_scalar_type(int(largest)))


def restored_counts(stored: Array, length: int | None) -> Array:
    counts = shaped(stored, length, kinds="uf").astype(np.float64)
    require((counts >= 0).all())
    return counts
