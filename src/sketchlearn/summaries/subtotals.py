"""Sums of the numbers over some of the rows: those of each level, and those that lack a number.

The first make a mean by level exact, and so a regression on a category. The second give the spread
of one number among the rows that have another, which a correlation needs.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sketchlearn.base import limits
from sketchlearn.base.archive import Arrays, require, shaped
from sketchlearn.base.arrays import Array, compilable
from sketchlearn.summaries.moments import Moments
from sketchlearn.summaries.protocol import ROUNDING, PlanPart
from sketchlearn.tables.batch import Batch, Coded
from sketchlearn.tables.schema import Schema


@dataclass(frozen=True, eq=False)
class LevelSums:
    """For one category. None among the `levels` is for its missing cells."""

    levels: Sequence[str | None]
    sums: Array  # levels × 2 × numbers: Σ weight · value, and the weight of the missing cells

    def combined(self, other: "LevelSums", sign: int) -> "LevelSums | None":
        places = {level: k for k, level in enumerate(dict.fromkeys([*self.levels, *other.levels]))}
        sums = np.zeros((len(places), *self.sums.shape[1:]))
        sums[: len(self.levels)] = self.sums
        rows = [places[level] for level in other.levels]
        sums[rows] += sign * other.sums
        if sign < 0:  # what is all rounding is nothing
            sums[rows] *= np.abs(sums[rows]) > 1e-4 * ROUNDING * np.abs(other.sums)
        return _limited(list(places), sums)

    def of(self, levels: Sequence[str | None]) -> Array:
        """The sums of these levels, in their order."""
        places = {level: k for k, level in enumerate(self.levels)}
        padded = np.r_[self.sums, np.zeros((1, *self.sums.shape[1:]))]
        return padded[[places.get(level, -1) for level in levels]]


def _limited(levels: Sequence[str | None], sums: Array) -> LevelSums | None:
    """Without the levels whose sums are all zero, or None if too many are left."""
    kept = np.flatnonzero(sums.any(axis=(1, 2)))
    if len(kept) > min(limits.LEVELS + 1, limits.LEVEL_SUMS // sums.shape[2]):
        return None
    return LevelSums([levels[k] for k in kept.tolist()], sums[kept])


@dataclass(frozen=True, eq=False)
class Subtotals:
    by_level: tuple[LevelSums | None, ...]  # for each category; None past `limits.LEVEL_SUMS`
    # Entry (j, k) is Σ weight · (number j − its centre)², over the rows that lack number k.
    gap_squares: Array

    def __add__(self, other: "Subtotals") -> "Subtotals":
        return self._combined(other, 1)

    def __sub__(self, other: "Subtotals") -> "Subtotals":
        return self._combined(other, -1)

    def _combined(self, other: "Subtotals", sign: int) -> "Subtotals":
        both = zip(self.by_level, other.by_level, strict=True)
        by_level = tuple(a.combined(b, sign) if a and b else None for a, b in both)
        return Subtotals(by_level, self.gap_squares + sign * other.gap_squares)

    def arrays(self) -> dict[str, Array]:
        names = [sorted(own.levels, key=json.dumps) if own else None for own in self.by_level]
        sums = [
            own.of(levels or []) for own, levels in zip(self.by_level, names, strict=True) if own
        ]
        return {
            "names": np.frombuffer(json.dumps(names).encode(), np.uint8),
            "sums": np.concatenate([np.empty((0, 2, len(self.gap_squares))), *sums]),
            "gap_squares": self.gap_squares,
        }


@dataclass(frozen=True, eq=False)
class Subtotaller(PlanPart):
    """The summariser for `Subtotals`."""

    centre: Array  # near each number's values, so that squares lose no precision
    categories: int

    @classmethod
    def draw(cls, schema: Schema, sample: Batch, rng: np.random.Generator) -> "Subtotaller | None":
        if not schema.numbers or len(schema) > limits.PAIRED_COLUMNS:
            return None
        some = np.sort(sample.numbers[:: 1 + len(sample) // 1000], axis=0)  # missing cells last
        middles = some[(~np.isnan(some)).sum(axis=0) // 2, np.arange(some.shape[1])]
        return cls(np.nan_to_num(middles), len(schema.categories))

    @property
    def summary_bytes(self) -> int:
        return 8 * len(self.centre) * (len(self.centre) + 64 * self.categories)

    def summarise(self, batch: Batch) -> Subtotals:
        from sketchlearn.summaries.level_loops import gap_squares, sums_by_level

        columns, weights = compilable(batch.numbers.T), batch.weights_or_empty
        gappy = np.flatnonzero(np.isnan(columns.sum(axis=1)))
        squares = gap_squares(columns, gappy, self.centre, weights)
        cells = [own.used() if len(own.levels) > len(own) / 8 else own for own in batch.categories]
        few = [own if len(own.levels) <= limits.LEVELS else None for own in cells]
        kept: list[Coded] = [own for own in few if own is not None]
        sums = iter(sums_by_level(columns, gappy, kept, weights))
        found = (None if own is None else _limited([None, *own.levels], next(sums)) for own in few)
        return Subtotals(tuple(found), squares)

    def summarise_on_device(self, rows: Any, flags: Any) -> Subtotals:
        """An array has no categories, and the rows with missing cells go to the host."""
        return Subtotals((), np.zeros((len(self.centre),) * 2))

    def restore(self, arrays: Arrays) -> Subtotals:
        names, width = json.loads(arrays["names"].tobytes()), len(self.centre)
        lengths = [len(levels or ()) for levels in names]
        require(len(names) == self.categories)
        require(all(isinstance(level, str | None) for own in names for level in own or ()))
        sums = np.split(
            shaped(arrays["sums"], sum(lengths), 2, width), np.cumsum(lengths, dtype=int)
        )
        by_level = (
            None if n is None else LevelSums(n, s) for n, s in zip(names, sums, strict=False)
        )
        return Subtotals(tuple(by_level), shaped(arrays["gap_squares"], width, width))

    def gap_offsets(self, moments: Moments) -> Array:
        """What `gap_squares` has beyond the same squares about each number's mean."""
        tilt, overlap = moments.pattern_or_complete()
        shift = (moments.mean - self.centre)[:, None]
        # The rows that lack k have the rest of j's weight, and the opposite of its deviations.
        return (moments.present[:, None] - overlap) * shift**2 - 2 * shift * tilt

    def arrays(self) -> dict[str, Array]:
        return {"centre": self.centre}

    @classmethod
    def from_file(cls, schema: Schema, fields: Any, arrays: Arrays) -> "Subtotaller":
        return cls(shaped(arrays["centre"], len(schema.numbers)), len(schema.categories))
