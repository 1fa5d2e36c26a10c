"""The coarse bins of one column."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.tables.batch import Coded


@dataclass(frozen=True, eq=False)
class ColumnBins:
    """Which bin each value of a column is in.

    A number or a date has a bin below its first edge, and one from each edge up. A category has a
    bin for each of its `levels`, and then one for all the others. Both end with a bin for the
    missing cells.
    """

    edges: Array = field(default_factory=lambda: np.empty(0))
    levels: tuple[str, ...] = ()
    is_category: bool = False

    @classmethod
    def of_levels(cls, levels: tuple[str, ...]) -> "ColumnBins":
        return cls(levels=levels, is_category=True)

    @property
    def missing(self) -> int:
        """The bin of the missing cells."""
        return len(self.edges) + len(self.levels) + 1

    def __len__(self) -> int:
        return self.missing + 1

    def within(self, coarser: "ColumnBins") -> Array:
        """Which of some coarser bins each of these lies in."""
        if self.is_category:
            return np.r_[coarser(Coded.of(self.levels)), coarser.missing - 1, coarser.missing]
        return coarser(np.r_[-np.inf, self.edges, np.nan])

    @cached_property
    def _places(self) -> dict[str, int]:
        return {level: place for place, level in enumerate(self.levels)}

    def __call__(self, cells: Array | Coded) -> Array:
        """The bin of each cell."""
        if isinstance(cells, Coded):
            return cells.places(self._places, len(self.levels), self.missing)
        return np.where(np.isnan(cells), self.missing, self.edges.searchsorted(cells, "right"))


def equal_runs(shares: Array, count: int, heavy: Array | None = None) -> Array:
    """Join ordered buckets into about `count` runs of equal share, and give each bucket's run.

    A `heavy` bucket stays by itself. By default, that is one with a whole run's share.
    """
    heavy = shares >= 1 / count if heavy is None else heavy
    steps = np.floor((np.cumsum(shares) - shares / 2) * count)
    return np.cumsum(np.r_[False, (np.diff(steps) > 0) | heavy[1:] | heavy[:-1]])
