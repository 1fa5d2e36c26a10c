"""Exact counts of each category's levels, by name, so that a level may first appear at any time."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from sketchlearn.base import limits
from sketchlearn.base.archive import Arrays, require
from sketchlearn.base.arrays import Array
from sketchlearn.summaries.protocol import (
    combined,
    occurring,
    remaining,
    restored_counts,
    stored_counts,
)
from sketchlearn.tables.batch import Batch


@dataclass(frozen=True, eq=False)
class Levels:
    """For each category, the weight of each level that occurs, and of the missing cells.

    A column that passes `limits.LEVELS` has turned out to be free text. Its counts become None, so
    its values are forgotten and memory stays flat.
    """

    counts: tuple[Mapping[str, float] | None, ...]
    missing: Array

    def __add__(self, other: "Levels") -> "Levels":
        return self._combined(other, np.add)

    def __sub__(self, other: "Levels") -> "Levels":
        return self._combined(other, remaining)

    def _combined(self, other: "Levels", operation: Callable[[Array, Array], Array]) -> "Levels":
        both = zip(self.counts, other.counts, strict=True)
        counts = (combined(*own, operation, limits.LEVELS) for own in both)
        return Levels(tuple(counts), operation(self.missing, other.missing))

    def arrays(self) -> dict[str, Array]:
        levels = [None if column is None else sorted(column) for column in self.counts]
        counts = [column[level] for column in self.counts if column for level in sorted(column)]
        return {
            "names": np.frombuffer(json.dumps(levels).encode(), np.uint8),
            "counts": stored_counts(np.array(counts, np.float64)),
            "missing": stored_counts(self.missing),
        }


@dataclass(frozen=True)
class LevelCounter:
    """The summariser for `Levels`."""

    width: int

    @property
    def summary_bytes(self) -> int:
        return 4096 * self.width

    def summarise(self, batch: Batch) -> Levels:
        from sketchlearn.summaries.counting_loops import counted_singly

        columns = [c.used() if len(c.levels) > limits.LEVELS else c for c in batch.categories]
        # A column that uses more levels than 16 bits can tell apart is given up anyway.
        starts = np.cumsum([0, *(min(len(column.levels) + 1, 1 << 16) for column in columns)])
        slots = np.array(
            [c.slots if c.slots.itemsize == 2 else c.slots.clip(0, 65_535) for c in columns],
            np.uint16,
        )
        weights = counted_singly(slots, starts, batch.weights_or_empty)
        counts = (
            occurring(column.levels, own[1:], limits.LEVELS)
            for column, own in zip(columns, np.split(weights, starts[1:-1]), strict=True)
        )
        return Levels(tuple(counts), weights[starts[:-1]])

    def restore(self, arrays: Arrays) -> Levels:
        names = json.loads(arrays["names"].tobytes())
        every = [level for levels in names for level in levels or ()]
        require(len(names) == self.width and all(isinstance(level, str) for level in every))
        weights = iter(restored_counts(arrays["counts"], len(every)).tolist())
        counts = tuple(
            None if levels is None else {level: next(weights) for level in levels}
            for levels in names
        )
        return Levels(counts, restored_counts(arrays["missing"], self.width))
