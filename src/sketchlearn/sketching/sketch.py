"""The Sketch: an immutable summary of some rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from sketchlearn import limits
from sketchlearn.arrays import Array
from sketchlearn.display import html_table, number
from sketchlearn.errors import InputError, counted, listing
from sketchlearn.features import Fourier
from sketchlearn.files import PathLike
from sketchlearn.sketching import file, ledger
from sketchlearn.sketching.encoder import Encoder
from sketchlearn.sketching.moments import Moments, total
from sketchlearn.sketching.part import Part, added, pooled, subtracted
from sketchlearn.sketching.private.budget import Privacy, statement
from sketchlearn.sketching.private.release import Release


@dataclass(frozen=True, eq=False, repr=False)
class Sketch:
    """Summed random features and exact moments of a table. Make one with `sketchlearn.sketch`.

    Sketches that share an encoder add (`a + b`, `sum(sketches)`) and subtract.
    """

    encoder: Encoder
    parts: tuple[Part, ...]
    inputs: ledger.Ledger = ()
    dropped_rows: int = 0  # rows left out for a missing or non-finite value
    by: str | None = None  # the column that names the groups
    release: Release | None = None  # all that a private sketch holds; its parts follow from this

    @classmethod
    def private(cls, encoder: Encoder, release: Release, by: str | None) -> "Sketch":
        return cls(encoder, release.parts(encoder), by=by, release=release)

    @property
    def privacy(self) -> Privacy | None:
        """The guarantee, with `epsilon` and `delta`. None means that the sketch is not private."""
        return self.release.privacy if self.release else None

    @property
    def columns(self) -> list[str]:
        return list(self.encoder.columns)

    @property
    def size(self) -> int:
        """The number of features, m."""
        return self.encoder.features.size

    @property
    def n_rows(self) -> int:
        return sum(part.moments.rows for part in self.shells)

    @property
    def weight(self) -> float:
        """The sum of the rows' weights; `n_rows` if they have none."""
        return sum(part.moments.weight for part in self.shells)

    @cached_property
    def shells(self) -> tuple[Part, ...]:
        """The parts, whatever their group."""
        if self.release:
            return self.release.pooled(self.release.groups).parts(self.encoder)
        return pooled(self.parts)

    @cached_property
    def moments(self) -> Moments:
        if not self.parts:
            raise InputError("the sketch holds no rows")
        return total(part.moments for part in self.shells)

    @property
    def mean(self) -> Array:
        return self.moments.mean

    @property
    def variance(self) -> Array:
        return self.moments.variance

    @property
    def typical_spread(self) -> Array:
        """Each column's standard deviation without the far rows, such as sentinels."""
        return np.sqrt(max(self.shells, key=lambda part: part.moments.weight).moments.variance)

    @property
    def covariance(self) -> Array:
        """The covariance of the rows themselves: divided by n, not n − 1."""
        return self.moments.covariance

    @property
    def values(self) -> Array:
        """The mean of the features over the rows."""
        weight = self.moments.weight
        return np.sum([part.sums for part in self.parts], axis=0) / (weight * np.sqrt(self.size))

    @property
    def groups(self) -> list[str]:
        """The values of the `by` column, as text."""
        return list(dict.fromkeys(part.group for part in self.parts)) if self.by else []

    def group(self, value: Any) -> "Sketch":
        """The sketch of the rows whose `by` column holds `value`."""
        if not self.by:
            raise InputError("the sketch has no groups; make it with --by COLUMN")
        name = str(value)
        if name not in self.groups and name.endswith(".0"):
            name = name[:-2]
        if name not in self.groups:
            raise InputError(f"{self.by} has no group {name}; it has {listing(self.groups, 20)}")
        if self.release:
            return Sketch.private(self.encoder, self.release.pooled([name]), None)
        parts = tuple(replace(part, group="") for part in self.parts if part.group == name)
        return Sketch(self.encoder, parts, ledger.of_group(self.inputs, name))

    def merge(
        self, other: "Sketch", *, allow_repeats: bool = False, disjoint: bool = False
    ) -> "Sketch":
        """The sketch of both sets of rows. The same rows on both sides are refused by default.

        The budgets of private sketches add up, unless they are `disjoint`: no row is in both.
        """
        self.check_matches(other, "merge")
        inputs = ledger.merged(self.inputs, other.inputs, allow_repeats)
        check_parts({part.key for part in self.parts + other.parts}, self.encoder, self.by)
        if self.release and other.release:
            return Sketch.private(
                self.encoder, self.release.merge(other.release, disjoint), self.by
            )
        return replace(
            self,
            parts=added(self.parts + other.parts),
            inputs=inputs,
            dropped_rows=self.dropped_rows + other.dropped_rows,
        )

    def __add__(self, other: "Sketch") -> "Sketch":
        return self.merge(other) if isinstance(other, Sketch) else NotImplemented

    def __radd__(self, other: int) -> "Sketch":
        return self if isinstance(other, int) and other == 0 else NotImplemented  # for sum()

    def __sub__(self, other: "Sketch") -> "Sketch":
        if not isinstance(other, Sketch):
            return NotImplemented
        self.check_matches(other, "subtract")
        if self.release:
            raise InputError("cannot subtract private sketches; merge the releases that you want")
        inputs = ledger.reduced(self.inputs, other.inputs)
        parts = subtracted(self.parts, other.parts, isinstance(self.encoder.features, Fourier))
        dropped = max(self.dropped_rows - other.dropped_rows, 0)
        return replace(self, parts=parts, inputs=inputs if parts else (), dropped_rows=dropped)

    def check_encoder(self, other: "Sketch", action: str) -> None:
        if self.encoder is not other.encoder and (why := self.encoder.difference(other.encoder)):
            raise InputError(
                f"cannot {action} sketches with different encoders: {why}; make the second with "
                "--like FIRST (in Python, like=first), so that they share one"
            )

    def check_matches(self, other: "Sketch", action: str) -> None:
        if (self.release is None) != (other.release is None):
            raise InputError(f"cannot {action} a private sketch and one that is not private")
        self.check_encoder(other, action)
        if (self.by or "").casefold() != (other.by or "").casefold():
            first, second = (f"grouped by {s.by}" if s.by else "not grouped" for s in (self, other))
            raise InputError(f"cannot {action}: one sketch is {first}, and the other is {second}")

    def save(self, path: PathLike) -> None:
        """Write the sketch atomically."""
        file.write(
            path, self.encoder, self.parts, self.inputs, self.dropped_rows, self.by, self.release
        )

    def __repr__(self) -> str:
        groups = f", {counted(len(self.groups), 'group')} by {self.by}" if self.by else ""
        budget = (
            f", ε = {self.privacy.epsilon:g}, δ = {self.privacy.delta:g}" if self.privacy else ""
        )
        return (
            f"<Sketch of {counted(self.n_rows, 'row')}, size {self.size}{groups}{budget}; "
            f"{counted(len(self.columns), 'column')}: {listing(self.columns)}>"
        )

    def _repr_html_(self) -> str:
        rows = []
        if self.parts:
            moments = self.moments
            figures = np.c_[moments.mean, np.sqrt(moments.variance), moments.low, moments.high]
            for name, values in zip(self.columns[:30], figures.tolist(), strict=False):
                rows.append([name, *(number(value, values[1]) for value in values)])
        sizes = f"{counted(self.n_rows, 'row')} × {counted(len(self.columns), 'column')}"
        table = html_table(["column", "mean", "std", "min", "max"], rows)
        return (
            f"<p><b>Sketch</b> of {sizes}, size {self.size}. {statement(self.privacy)}</p>{table}"
        )


def load(path: PathLike) -> Sketch:
    """Read a sketch file."""
    return Sketch(*file.read(path))


def check_parts(keys: set[tuple[str, int]], encoder: Encoder, by: str | None) -> None:
    """Refuse more groups, or more memory, than the stated limits."""
    if len({group for group, _ in keys}) > limits.GROUPS:
        raise InputError(
            f"column {by} has over {limits.GROUPS:,} different values, which is too many groups"
        )
    advice = "use fewer groups or columns, or a lower --size"
    limits.check_bytes(len(keys) * encoder.part_bytes, "the sketch", advice)
