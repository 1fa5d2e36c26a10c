"""A batch: some rows of a table, in the one form that everything above the readers takes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from sketchlearn.base.arrays import Array, compilable
from sketchlearn.tables.schema import Schema

if TYPE_CHECKING:
    import pyarrow as pa


def batch_rows(width: int) -> int:
    """Rows to a batch: up to 8 MB, beside which Python's share of the work is slight.

    Loops go through it a column at a time, and a column stays in cache.
    """
    return min(max((1 << 20) // max(width, 1), 512), 1 << 16)


@dataclass(frozen=True)
class Coded:
    """A column of a category: each cell's place among `levels`, or −1 where it is missing.

    The levels are distinct, belong to this batch alone, and need not all occur in it.
    """

    codes: Array
    levels: Sequence[str]

    @classmethod
    def of(cls, cells: Iterable[str | None]) -> "Coded":
        places: dict[str, int] = {}
        codes = [-1 if cell is None else places.setdefault(cell, len(places)) for cell in cells]
        return cls(np.array(codes, np.int32), list(places))

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Array | slice) -> "Coded":
        return Coded(self.codes[rows], self.levels)

    def mapped(self, values: Sequence[object] | Array, missing: object) -> Array:
        """Each cell as the entry of `values` that stands for its level."""
        return np.array([*values, missing]).take(self.codes)

    def places(self, known: dict[str, int], other: int, missing: int) -> Array:
        """Each cell's place in another list of levels."""
        return self.mapped([known.get(level, other) for level in self.levels], missing)

    @cached_property
    def slots(self) -> Array:
        """The codes plus one, as the narrow unsigned numbers that compiled loops index by."""
        slots = np.empty(len(self), np.uint16 if len(self.levels) < 1 << 16 else np.uint32)
        return np.add(self.codes, 1, out=slots, casting="unsafe")

    def cells(self) -> Array:
        """The text of each cell, and None where it is missing."""
        return np.array([*self.levels, None], object)[self.codes]

    def used(self) -> "Coded":
        """The same cells, with only the levels that occur."""
        occurs = np.bincount(self.codes + 1, minlength=len(self.levels) + 1)[1:] > 0
        if occurs.all():
            return self
        codes = np.append(np.cumsum(occurs) - 1, -1).astype(np.int32)[self.codes]
        return Coded(codes, [self.levels[place] for place in np.flatnonzero(occurs).tolist()])

    @classmethod
    def join(cls, columns: Sequence["Coded"]) -> "Coded":
        if all(column.levels == columns[0].levels for column in columns):
            return cls(np.concatenate([column.codes for column in columns]), columns[0].levels)
        columns = [column.used() for column in columns]
        levels = list(dict.fromkeys(chain.from_iterable(column.levels for column in columns)))
        known = {level: place for place, level in enumerate(levels)}
        codes = [column.places(known, -1, -1) for column in columns]
        return cls(np.concatenate(codes).astype(np.int32), levels)


@dataclass(frozen=True)
class Batch:
    """Rows of a schema's numbers, dates and categories, each kind in the schema's order.

    `numbers` and `dates` are float64, rows × columns, and are fastest stored column by column.
    A missing or infinite cell is NaN. A date is in seconds since 1970, and a time of day in seconds
    since midnight.
    """

    numbers: Array
    dates: Array
    categories: tuple[Coded, ...] = ()
    weights: Array | None = None
    groups: Coded | None = None
    blank: Array | None = None  # lines of a text file that hold no value, and are not rows
    done: float | None = None  # how much of the table has now been read, if that is known
    before: float = 0  # about how many such rows of the same input and group came before these
    source: str = ""  # the file, or other input, that the rows came from
    carried: tuple["pa.Array", ...] = ()  # columns as they are stored; `take` and `join` drop them
    memo: dict[object, Array] = field(default_factory=dict, init=False)  # work that summaries share

    @classmethod
    def of_numbers(
        cls, numbers: Array, weights: Array | None = None, groups: Coded | None = None
    ) -> "Batch":
        return cls(numbers, np.empty((len(numbers), 0)), weights=weights, groups=groups)

    @classmethod
    def of_columns(
        cls, schema: Schema, columns: Mapping[str, Any], weights: Array | None = None
    ) -> "Batch":
        """The inverse of `columns`. Those that the schema lacks are left out."""
        rows = len(next(iter(columns.values())))
        numbers, dates = (
            np.reshape([columns[name] for name in names], (len(names), rows)).T
            for names in (schema.numbers, schema.dates)
        )
        return cls(numbers, dates, tuple(columns[name] for name in schema.categories), weights)

    def columns(self, schema: Schema) -> dict[str, Any]:
        """By name: the values of each number and date, and each category as `Coded`."""
        columns = [*self.numbers.T, *self.dates.T, *self.categories]
        return dict(zip(schema.by_kind, columns, strict=True))

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def width(self) -> int:
        return self.numbers.shape[1] + self.dates.shape[1] + len(self.categories)

    @property
    def group_count(self) -> int:
        """The groups that occur in these rows, and 1 if there are none."""
        return 1 if self.groups is None else max(len(self.groups.used().levels), 1)

    @property
    def continuous(self) -> Array:
        """The numbers and then the dates, as columns × rows."""
        if not self.dates.shape[1]:
            return compilable(self.numbers.T)
        if "continuous" not in self.memo:
            self.memo["continuous"] = compilable(np.concatenate([self.numbers.T, self.dates.T]))
        return self.memo["continuous"]

    @property
    def weights_or_empty(self) -> Array:
        """The weights as compiled loops take them: empty if every row has weight 1."""
        return np.empty(0) if self.weights is None else compilable(self.weights)

    @property
    def weights_or_ones(self) -> Array:
        return np.ones(len(self)) if self.weights is None else self.weights

    def take(self, rows: Array | slice) -> "Batch":
        """The rows at a slice, which share this batch's memory, or at a mask or some indices."""
        if not isinstance(rows, slice) and rows.dtype == bool:
            rows = np.flatnonzero(rows)
        return replace(
            self,
            numbers=_taken(self.numbers, rows),
            dates=_taken(self.dates, rows),
            categories=tuple(column[rows] for column in self.categories),
            weights=None if self.weights is None else self.weights[rows],
            groups=None if self.groups is None else self.groups[rows],
            blank=None if self.blank is None else self.blank[rows],
            carried=(),
        )


def _taken(matrix: Array, rows: Array | slice) -> Array:
    if isinstance(rows, slice) or not matrix.flags.f_contiguous:
        return matrix[rows]
    return matrix.T.take(rows, axis=1).T


def join(batches: Sequence[Batch]) -> Batch:
    """One batch from several of one schema, none of which has blank lines."""
    if len(batches) == 1:
        return batches[0]

    def stacked(matrices: list[Array]) -> Array:
        return np.ascontiguousarray(np.concatenate([matrix.T for matrix in matrices], axis=1)).T

    weights = [batch.weights for batch in batches if batch.weights is not None]
    groups = [batch.groups for batch in batches if batch.groups is not None]
    return replace(
        batches[-1],
        numbers=stacked([batch.numbers for batch in batches]),
        dates=stacked([batch.dates for batch in batches]),
        categories=tuple(map(Coded.join, zip(*(b.categories for b in batches), strict=True))),
        weights=np.concatenate(weights) if weights else None,
        groups=Coded.join(groups) if groups else None,
        blank=None,
        carried=(),
    )
