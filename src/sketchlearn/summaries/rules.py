"""Rules that held in the sample, and a count of the rows that break each of them.

A column may move in steps, such as cents or whole minutes, and one column may never exceed another.
Synthetic rows keep the rules that no row has broken.
"""

from dataclasses import dataclass

import numpy as np

from sketchlearn.base.archive import Arrays, require, shaped
from sketchlearn.base.arrays import Array
from sketchlearn.summaries.protocol import remaining, restored_counts, stored_counts
from sketchlearn.tables.batch import Batch


@dataclass(frozen=True, eq=False)
class Breaks:
    """The rows that break each step, and then each order."""

    counts: Array

    def __add__(self, other: "Breaks") -> "Breaks":
        return Breaks(self.counts + other.counts)

    def __sub__(self, other: "Breaks") -> "Breaks":
        return Breaks(remaining(self.counts, other.counts))

    def arrays(self) -> dict[str, Array]:
        return {"counts": stored_counts(self.counts)}


@dataclass(frozen=True, eq=False)
class Rules:
    """The summariser for `Breaks`. Columns are numbered through the numbers and then the dates.

    A row (column, n, p) of `steps` says that its values are multiples of n / 10ᵖ. A row (a, b) of
    `orders` says that a ≤ b wherever both are present.
    """

    steps: Array
    orders: Array

    @property
    def summary_bytes(self) -> int:
        return 8 * (len(self.steps) + len(self.orders))

    def summarise(self, batch: Batch) -> Breaks:
        from sketchlearn.summaries.counting_loops import count_breaks

        return Breaks(count_breaks(batch.continuous, self.steps, self.orders))

    def restore(self, arrays: Arrays) -> Breaks:
        return Breaks(restored_counts(arrays["counts"], len(self.steps) + len(self.orders)))

    def unbroken(self, breaks: Breaks) -> "Rules":
        holds = breaks.counts == 0
        return Rules(self.steps[holds[: len(self.steps)]], self.orders[holds[len(self.steps) :]])

    def arrays(self) -> dict[str, Array]:
        return {"steps": self.steps, "orders": self.orders}

    @classmethod
    def from_arrays(cls, arrays: Arrays, width: int) -> "Rules":
        steps = shaped(arrays["steps"], None, 3, kinds="i").astype(np.int64)
        orders = shaped(arrays["orders"], None, 2, kinds="i").astype(np.int64)
        columns = np.r_[steps[:, 0], orders.ravel()]
        require(((columns >= 0) & (columns < width)).all() and (steps[:, 1] > 0).all())
        return cls(steps, orders)
