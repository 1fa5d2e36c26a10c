"""Where the buckets of each column's fine histogram lie."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from sketchlearn.base.archive import Arrays, require, shaped
from sketchlearn.base.arrays import Array
from sketchlearn.summaries.bins import ColumnBins
from sketchlearn.summaries.protocol import PlanPart
from sketchlearn.tables.batch import Batch
from sketchlearn.tables.schema import Schema

if TYPE_CHECKING:
    from sketchlearn.summaries.bucket_search import BucketSearch

# Past its outermost cuts, a column's buckets grow with the distance, so that the histogram stays
# useful when later rows drift. These are their edges, as multiples of the span of the cuts: eight
# to each doubling out to 4,096 spans, and one to each sixteenfold step from there.
_NEAR = np.ldexp(1 + np.arange(8) / 8, np.arange(-6, 12)[:, None]).ravel()
TAIL = np.r_[_NEAR, np.ldexp(1.0, np.arange(12, 64, 4))]
MOST_BUCKETS = 1 << 15  # in one column's histogram; a file that claims more is damaged


@dataclass(frozen=True, eq=False)
class Scale:
    """One column's buckets. They meet at the `cuts`, and each of the `points` has its own."""

    cuts: Array
    points: Array
    by_value: bool  # whether the values between the points are also counted one by one

    def edges(self, tail_step: int) -> Array:
        """Each bucket's lower edge, and then +∞."""
        low, high = self.cuts[0], self.cuts[-1]
        tail = TAIL[::tail_step] * (high - low or abs(high) or 1.0)
        above = np.nextafter(self.points, np.inf)
        return np.unique(
            np.concatenate(
                [[-np.inf, np.inf], low - tail, self.cuts, high + tail, self.points, above]
            )
        )


@dataclass(frozen=True, eq=False)
class Grid(PlanPart):
    """The buckets of several columns, end to end. Each column's last is for its missing cells."""

    unlike = "their histograms were calibrated on different rows"

    scales: Sequence[Scale]
    tail_step: int = 1  # a grid that must be small keeps only every so many edges of `TAIL`

    @cached_property
    def _edges(self) -> list[Array]:
        return [scale.edges(self.tail_step) for scale in self.scales]

    @cached_property
    def edges(self) -> Array:
        """Each bucket's lower edge, which is +∞ for the missing cells."""
        return np.concatenate(self._edges)

    @cached_property
    def starts(self) -> Array:
        """Where each column's buckets begin, and where the last column's end."""
        return np.cumsum([0, *map(len, self._edges)])

    @cached_property
    def is_range(self) -> Array:
        """Which buckets can hold more than one value."""
        is_point = np.nextafter(self.edges, np.inf) == np.roll(self.edges, -1)
        return ~is_point & (self.edges < np.inf)

    @cached_property
    def by_value(self) -> Array:
        return np.array([scale.by_value for scale in self.scales])

    @cached_property
    def _search(self) -> "BucketSearch":
        from sketchlearn.summaries.bucket_search import BucketSearch

        return BucketSearch(self.edges, self.starts)

    def buckets(self, batch: Batch) -> Array:
        """The bucket of each number and date, as columns × rows. It is found once for a batch."""
        if self not in batch.memo:
            batch.memo[self] = self._search(batch.continuous)
        return batch.memo[self]

    def bins_of_buckets(self, column: int, bins: ColumnBins) -> Array:
        """The bin that each of a column's buckets is in, if those are runs of whole buckets."""
        return bins(np.r_[self.edges[self.span(column)][:-1], np.nan]).astype(np.uint16)

    def span(self, column: int) -> slice:
        return slice(self.starts[column], self.starts[column + 1])

    def arrays(self) -> dict[str, Array]:
        shapes = [(len(scale.cuts), len(scale.points), scale.by_value) for scale in self.scales]
        return {
            "cuts": np.concatenate([scale.cuts for scale in self.scales]),
            "points": np.concatenate([scale.points for scale in self.scales]),
            "shapes": np.array(shapes, np.uint16),
            "tail_step": np.array([self.tail_step], np.uint16),
        }

    @classmethod
    def from_file(cls, schema: Schema, fields: Any, arrays: Arrays) -> "Grid":
        shapes = shaped(arrays["shapes"], len(schema.continuous), 3, kinds="u").astype(int)
        require((shapes[:, 0] > 0).all() and (shapes.sum(axis=1) < MOST_BUCKETS / 2).all())
        cuts, points = (
            np.split(shaped(arrays[name], lengths.sum()), np.cumsum(lengths)[:-1])
            for name, lengths in (("cuts", shapes[:, 0]), ("points", shapes[:, 1]))
        )
        (tail_step,) = shaped(arrays["tail_step"], 1, kinds="u").tolist()
        require(tail_step > 0)
        return cls(list(map(Scale, cuts, points, map(bool, shapes[:, 2]))), tail_step)
