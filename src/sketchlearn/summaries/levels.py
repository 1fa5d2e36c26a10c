"""Exact counts of each category's levels, by name, so that a level may first appear at any time."""

import json
from collections.abc import Mapping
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

Named = Mapping[str, float] | None
FLOOD = 0.01  # of `limits.LEVELS`: the new levels that rows must bring, to be set aside as a flood


@dataclass(frozen=True, eq=False)
class Levels:
    """For each category, the weight of each level that occurs, and of the missing cells.

    Rows that take a column past `limits.LEVELS` are a *flood*. Only their weight is kept, so memory
    stays flat. The column has no counts while it holds one, and has them again once those rows are
    subtracted. Where no flood can be told from the other rows, the counts are None for good.
    """

    named: tuple[Named, ...]  # of the rows outside any flood
    missing: Array
    flooded: Array

    @property
    def counts(self) -> tuple[Named, ...]:
        return tuple(None if f else own for own, f in zip(self.named, self.flooded, strict=True))

    def __add__(self, other: "Levels") -> "Levels":
        named, aside = zip(*map(_sum, self.named, other.named), strict=True)
        return Levels(named, self.missing + other.missing, self.flooded + other.flooded + aside)

    def __sub__(self, other: "Levels") -> "Levels":
        named, aside = zip(*map(_difference, self.named, other.named, self.flooded), strict=True)
        is_kept = [own is not None for own in named]
        flooded = remaining(self.flooded * is_kept, (other.flooded + aside) * is_kept)
        return Levels(named, remaining(self.missing, other.missing), flooded)

    def arrays(self) -> dict[str, Array]:
        levels = [None if column is None else sorted(column) for column in self.named]
        counts = [column[level] for column in self.named if column for level in sorted(column)]
        return {
            "names": np.frombuffer(json.dumps(levels).encode(), np.uint8),
            "counts": stored_counts(np.array(counts, np.float64)),
            "missing": stored_counts(self.missing),
            "flooded": stored_counts(self.flooded),
        }


def _sum(mine: Named, theirs: Named) -> tuple[Named, float]:
    """With the weight that is set aside: that of the side with fewer rows to a level."""
    both = combined(mine, theirs, np.add, limits.LEVELS)
    if both is not None or mine is None or theirs is None:
        return both, 0.0
    flood, kept = sorted((mine, theirs), key=lambda own: sum(own.values()) / len(own))
    seldom_repeats = sum(kept.values()) < 2 * len(kept) * min(kept.values())
    if seldom_repeats and len(kept) > FLOOD * limits.LEVELS:  # both are free text
        return {}, sum(mine.values()) + sum(theirs.values())
    if len(flood.keys() - kept.keys()) < FLOOD * limits.LEVELS:
        return None, 0.0
    return kept, sum(flood.values())


def _difference(mine: Named, theirs: Named, flooded: float) -> tuple[Named, float]:
    """With the weight that leaves the flood. Rows that went there have levels of their own."""
    if flooded and mine is not None and theirs and not theirs.keys() <= mine.keys():
        return mine, sum(theirs.values())
    return combined(mine, theirs, remaining, limits.LEVELS), 0.0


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
        present = [own[1:] for own in np.split(weights, starts[1:-1])]
        named = [
            occurring(c.levels, own, limits.LEVELS) for c, own in zip(columns, present, strict=True)
        ]
        flooded = np.array([own.sum() * (n is None) for own, n in zip(present, named, strict=True)])
        return Levels(tuple(own or {} for own in named), weights[starts[:-1]], flooded)

    def restore(self, arrays: Arrays) -> Levels:
        names = json.loads(arrays["names"].tobytes())
        every = [level for levels in names for level in levels or ()]
        require(len(names) == self.width and all(isinstance(level, str) for level in every))
        weights = iter(restored_counts(arrays["counts"], len(every)).tolist())
        counts = tuple(
            None if levels is None else {level: next(weights) for level in levels}
            for levels in names
        )
        missing, flooded = arrays["missing"], arrays.get("flooded", np.zeros(self.width))
        return Levels(counts, *(restored_counts(own, self.width) for own in (missing, flooded)))
