"""Cells: each row is added to the nearest of some fixed anchors.

The cells' means are a small weighted table that keeps every direction of wide rows, and enough
detail for hundreds of clusters. A cell that holds one row shows that row.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np

from sketchlearn.base import limits
from sketchlearn.base.archive import Arrays, require, shaped
from sketchlearn.base.arrays import Array, compilable
from sketchlearn.summaries.protocol import PlanPart, remaining, restored_counts, stored_counts
from sketchlearn.tables.batch import Batch
from sketchlearn.tables.schema import Schema

if TYPE_CHECKING:
    from sketchlearn.points.nearest import NearestAnchor

# A plan may have anchors for distances in the table's units, in z-scores, or for both.
CellKind: TypeAlias = Literal["cells", "standard_cells"]
CELL_KINDS: tuple[CellKind, ...] = ("cells", "standard_cells")


@dataclass(frozen=True, eq=False)
class Cells:
    """Sums over the rows of each occupied cell, where z is a row's offset as `Anchors` has it."""

    places: Array  # which anchors these cells belong to, in rising order
    weights: Array
    fair_weights: Array  # the same, with no row counted towards an anchor that it helped to place
    sums: Array  # Σ w z
    squares: Array  # Σ w ‖z‖²
    gaps: Array | None = None  # for each cell and column, the weight that is missing, if any is

    def __add__(self, other: "Cells") -> "Cells":
        return self._combined(other, np.add, np.add)

    def __sub__(self, other: "Cells") -> "Cells":
        rest = self._combined(other, remaining, np.subtract)
        kept, filled = rest.weights + rest.fair_weights > 0, rest.weights > 0
        return Cells(
            rest.places[kept],
            rest.weights[kept],
            rest.fair_weights[kept],
            (rest.sums * filled[:, None])[kept],
            (np.maximum(rest.squares, 0) * filled)[kept],
            rest.gaps[kept] if rest.gaps is not None and rest.gaps.any() else None,
        )

    def _combined(
        self,
        other: "Cells",
        of_weights: Callable[[Array, Array], Array],
        of_sums: Callable[[Array, Array], Array],
    ) -> "Cells":
        places = np.union1d(self.places, other.places)
        mine, theirs = (np.searchsorted(places, side.places) for side in (self, other))

        def both(first: Array, second: Array, operation: Callable[[Array, Array], Array]) -> Array:
            if len(first) == len(places):
                result = first.copy()
            else:
                result = np.zeros((len(places), *first.shape[1:]))
                result[mine] = first
            result[theirs] = operation(result[theirs], second)
            return result

        gaps = None
        if self.gaps is not None or other.gaps is not None:
            a, b = (np.zeros(s.sums.shape) if s.gaps is None else s.gaps for s in (self, other))
            gaps = both(a, b, of_weights)
        return Cells(
            places,
            both(self.weights, other.weights, of_weights),
            both(self.fair_weights, other.fair_weights, of_weights),
            both(self.sums, other.sums, of_sums),
            both(self.squares, other.squares, of_sums),
            gaps,
        )

    def arrays(self) -> dict[str, Array]:
        return {
            "places": self.places.astype(np.uint16),
            "weights": stored_counts(self.weights),
            "fair_weights": stored_counts(self.fair_weights),
            "sums": self.sums,
            "squares": self.squares,
            "gaps": stored_counts(self.sums[:0] if self.gaps is None else self.gaps),
        }


@dataclass(frozen=True, eq=False)
class Anchors(PlanPart):
    """The summariser for `Cells`. A row's offset is z = (x − centre)/scale, or 0 where missing.

    The rows that the anchors were fitted to lie nearer to their own anchors than any fresh row
    would, so their counts would differ from those of every later sketch. `marks` has the hashes of
    the rows that would have had another cell without their own pull, and `fair_places` that cell.
    """

    unlike = "their cells differ in number, or were calibrated on different rows"

    centre: Array
    scale: Array
    points: Array  # anchors × columns, as float32 offsets
    marks: Array
    fair_places: Array
    crowding: float  # the chance that two of the rows they were fitted to share a fair cell

    @property
    def summary_bytes(self) -> int:
        return 8 * len(self.points) * (len(self.centre) + 4)

    @cached_property
    def _nearest(self) -> "NearestAnchor":
        from sketchlearn.points.nearest import NearestAnchor

        return NearestAnchor(self.points)

    def summarise(self, batch: Batch) -> Cells:
        from sketchlearn.points.nearest import cell_sums, offsets

        columns, weights = compilable(batch.numbers.T), batch.weights_or_empty
        rows = offsets(columns, self.centre, self.scale)
        labels = self._nearest(rows)
        fair = self._fair(row_marks(batch), labels)
        own, fair_own = (np.bincount(x, batch.weights, len(self.points)) for x in (labels, fair))
        occupied = own + fair_own > 0
        labels, count = (np.cumsum(occupied) - 1)[labels], int(occupied.sum())
        (sums, squares), gaps = cell_sums(rows, labels, weights, count), None
        if (missing := np.isnan(batch.numbers)).any():
            gaps = cell_sums(missing.astype(np.float64, order="C"), labels, weights, count)[0]
        return Cells(
            np.flatnonzero(occupied),
            own[occupied].astype(np.float64),
            fair_own[occupied].astype(np.float64),
            sums,
            squares,
            gaps,
        )

    def _fair(self, marks: Array, labels: Array) -> Array:
        if not len(self.marks):
            return labels
        found = np.searchsorted(self.marks, marks) % len(self.marks)
        return np.where(self.marks[found] == marks, self.fair_places[found], labels)

    def restore(self, arrays: Arrays) -> Cells:
        places = shaped(arrays["places"], None, kinds="u").astype(np.int64)
        count, width = len(places), len(self.centre)
        require(count and (np.diff(places) > 0).all() and places[-1] < len(self.points))
        gaps = None
        if len(arrays["gaps"]):
            gaps = shaped(arrays["gaps"], count, width, kinds="uf").astype(np.float64)
        return Cells(
            places,
            restored_counts(arrays["weights"], count),
            restored_counts(arrays["fair_weights"], count),
            shaped(arrays["sums"], count, width),
            shaped(arrays["squares"], count),
            gaps,
        )

    def means(self, cells: Cells, fill: Array) -> Array:
        """Each cell's mean in the table's units, with a missing cell at its entry in `fill`."""
        sums = cells.sums * self.scale
        if cells.gaps is not None:
            sums = sums + cells.gaps * (fill - self.centre)
        return self.centre + sums / np.where(cells.weights > 0, cells.weights, 1)[:, None]

    def arrays(self) -> dict[str, Array]:
        return {
            "centre": self.centre,
            "scale": self.scale,
            "points": self.points,
            "marks": self.marks,
            "fair_places": self.fair_places.astype(np.uint16),
            "crowding": np.array([self.crowding]),
        }

    @classmethod
    def from_file(cls, schema: Schema, fields: Any, arrays: Arrays) -> "Anchors":
        width = len(schema.numbers)
        centre, scale = shaped(arrays["centre"], width), shaped(arrays["scale"], width)
        points, marks = shaped(arrays["points"], None, width), arrays["marks"]
        fair = shaped(arrays["fair_places"], len(shaped(marks, None, kinds="u")), kinds="u")
        require(0 < len(points) <= limits.CELLS and (fair < len(points)).all())
        require((scale > 0).all() and (marks[1:] > marks[:-1]).all())
        (crowding,) = shaped(arrays["crowding"], 1).tolist()
        return cls(centre.copy(), scale.copy(), points, marks, fair.astype(np.int64), crowding)


def row_marks(batch: Batch) -> Array:
    """A hash of each row's numbers. It is found once for a batch."""
    from sketchlearn.summaries.row_loops import hash_values

    if row_marks not in batch.memo:
        states = np.zeros(len(batch), np.uint64)
        hash_values(compilable(batch.numbers.T), states)
        batch.memo[row_marks] = states
    return batch.memo[row_marks]


def overlap(first: Array, second: Array) -> float:
    """How far two ways to measure distance agree, from 0 to 1, given each column's variance."""
    if not (first.sum() and second.sum()):
        return 1.0
    return float(np.minimum(first / first.sum(), second / second.sum()).sum())
