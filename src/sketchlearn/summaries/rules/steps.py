"""Steps and orders that held in the sample, and a count of the rows that break each of them.

A column may move in steps, such as cents or whole minutes, and one column may never exceed another.
Synthetic rows keep those that no row has broken.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sketchlearn.base.archive import Arrays, require, shaped
from sketchlearn.base.arrays import Array
from sketchlearn.summaries.pairs import paired_columns
from sketchlearn.summaries.protocol import PlanPart, remaining, restored_counts, stored_counts
from sketchlearn.tables.batch import Batch
from sketchlearn.tables.schema import Schema

MOST_DECIMALS = 9  # decimal places that are tried, in finding what a column is rounded to
MOST_ORDERS = 1024  # those between columns whose ranges overlap come first
FEWEST_VALUES = 10  # distinct ones, for a common divisor to be more than chance
GLIMPSE = 256  # rows, which rule out most candidates cheaply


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
class Rules(PlanPart):
    """The summariser for `Breaks`. Columns are numbered through the numbers and then the dates.

    A row (column, n, p) of `steps` says that its values are multiples of n / 10ᵖ. A row (a, b) of
    `orders` says that a ≤ b wherever both are present.
    """

    unlike = "their rules were found in different rows"

    steps: Array
    orders: Array

    @classmethod
    def draw(cls, schema: Schema, sample: Batch, rng: np.random.Generator) -> "Rules | None":
        """Those that hold in the sample, among the columns that have pair tables."""
        names, paired = schema.continuous, set(paired_columns(schema))
        places, columns = [k for k, name in enumerate(names) if name in paired], sample.continuous
        steps = [(k, *step) for k in places for step in _steps(columns[k])]
        # Only like things are compared: numbers, dates, or times of day.
        sorts = [(schema[name].kind, schema[name].form == "time") for name in names]
        pairs = [(a, b) for a in places for b in places if a != b and sorts[a] == sorts[b]]
        orders = np.array(pairs, np.int64).reshape(-1, 2)
        for rows in (sample.take(slice(GLIMPSE)), sample):
            orders = orders[cls(np.empty((0, 3), np.int64), orders).summarise(rows).counts == 0]
        lows, highs = np.fmin.reduce(columns, axis=1), np.fmax.reduce(columns, axis=1)
        apart = highs[orders[:, 0]] <= lows[orders[:, 1]]
        orders = orders[np.argsort(apart, kind="stable")[:MOST_ORDERS]]
        return (
            cls(np.array(steps, np.int64).reshape(-1, 3), orders) if steps or len(orders) else None
        )

    @property
    def summary_bytes(self) -> int:
        return 8 * (len(self.steps) + len(self.orders))

    def summarise(self, batch: Batch) -> Breaks:
        from sketchlearn.summaries.counting_loops import count_breaks

        return Breaks(count_breaks(batch.continuous, self.steps, self.orders))

    def summarise_on_device(self, rows: Any, flags: Any) -> Breaks:
        from sketchlearn.summaries.cuda_loops import count_breaks, counted

        length = len(self.steps) + len(self.orders)
        return Breaks(counted(count_breaks, rows, flags, self.steps, self.orders, length))

    def restore(self, arrays: Arrays) -> Breaks:
        return Breaks(restored_counts(arrays["counts"], len(self.steps) + len(self.orders)))

    def step_sizes(self) -> dict[int, tuple[int, int]]:
        """The largest step of each column that has one, as n and p. It comes last, and so wins."""
        return {column: (n, p) for column, n, p in self.steps.tolist()}

    def unbroken(self, breaks: Breaks) -> "Rules":
        holds = breaks.counts == 0
        return Rules(self.steps[holds[: len(self.steps)]], self.orders[holds[len(self.steps) :]])

    def arrays(self) -> dict[str, Array]:
        return {"steps": self.steps, "orders": self.orders}

    @classmethod
    def from_file(cls, schema: Schema, fields: Any, arrays: Arrays) -> "Rules":
        width = len(schema.continuous)
        steps = shaped(arrays["steps"], None, 3, kinds="i").astype(np.int64)
        orders = shaped(arrays["orders"], None, 2, kinds="i").astype(np.int64)
        columns = np.r_[steps[:, 0], orders.ravel()]
        require(((columns >= 0) & (columns < width)).all() and (steps[:, 1] > 0).all())
        return cls(steps, orders)


def _steps(cells: Array) -> list[tuple[int, int]]:
    """The last decimal place, and any larger step. The moments already count whole numbers."""
    from sketchlearn.summaries.counting_loops import count_breaks

    trials = np.array([(0, 1, decimals) for decimals in range(MOST_DECIMALS + 1)], np.int64)
    for some in (cells[:GLIMPSE], cells):
        trials = trials[count_breaks(some[None], trials, np.empty((0, 2), np.int64)) == 0]
    if not len(trials):
        return []
    decimals = int(trials[0, 2])
    scaled = np.unique(np.rint(cells[~np.isnan(cells)] * 10**decimals))
    # With many digits, every float would pass for a decimal.
    digits = (
        1e7
        if np.array_equal(cells.astype(np.float32), cells, equal_nan=True) and decimals > 2
        else 1e14
    )
    if np.abs(scaled).max(initial=0) > digits:
        return []
    divisor = int(np.gcd.reduce(scaled.astype(np.int64))) if len(scaled) >= FEWEST_VALUES else 1
    return sorted({(1, decimals), (divisor, decimals)} - {(1, 0)})
