"""Make synthetic rows keep the steps and the orders that every sketched row kept."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.sketching.profile import ContinuousProfile
from sketchlearn.sketching.sketch import Sketch
from sketchlearn.tables.batch import Batch

EXCHANGES = 4  # rounds of exchanging cells between rows, to mend the orders that they break
OFTEN = 0.001  # of the rows; an order that fewer break is mended without changing a column much
MENDING_ROUNDS = 3  # since mending one order can break another


@dataclass(frozen=True)
class Values:
    """The values that a column can take."""

    low: float
    high: float
    values: Array | None  # all of them, if they were counted one by one
    step: tuple[int, int] | None  # n and p, for multiples of n / 10ᵖ

    def rounded(self, cells: Array, towards: np.ufunc = np.rint) -> Array:
        if self.step is None:
            return cells
        size, power = self.step[0], 10.0 ** self.step[1]
        return towards(np.round(cells * (power / size), 6)) * size / power + 0.0

    def at_least(self, cells: Array) -> Array:
        """The least value that is no smaller or, failing that, the greatest."""
        if self.values is None:
            return self.rounded(cells, np.ceil).clip(self.low, self.high)
        return self.values.take(np.searchsorted(self.values, cells), mode="clip")

    def at_most(self, cells: Array) -> Array:
        if self.values is None:
            return self.rounded(cells, np.floor).clip(self.low, self.high)
        return self.values.take(np.searchsorted(self.values, cells, "right") - 1, mode="clip")


def _is_exact(column: ContinuousProfile) -> bool:
    """Whether the histogram lists every value. A noisy one may have missed some."""
    histogram = column.known_histogram()
    return not column.count_variance and bool((histogram.lows == histogram.highs).all())


@dataclass(frozen=True)
class Conformer:
    domains: Sequence[Values]  # of the numbers and then the dates
    orders: list[list[int]]  # a ≤ b, where the ranges alone do not ensure it

    @classmethod
    def of(cls, sketch: Sketch) -> "Conformer":
        schema, rules, domains = sketch.plan.schema, sketch.profile.rules, []
        # A column's largest step comes last, and so wins.
        steps = {k: (n, p) for k, n, p in rules.steps.tolist()} if rules else {}
        for place, name in enumerate(schema.continuous):
            column = sketch.profile.continuous(name)
            histogram = column.histogram
            exact = histogram.lows if histogram and _is_exact(column) else None
            step = steps.get(place, (1, 0) if column.whole else None)
            domains.append(Values(column.low, column.high, exact, step))
        orders = rules.orders.tolist() if rules else []
        return cls(domains, [[a, b] for a, b in orders if domains[a].high > domains[b].low])

    def __call__(
        self, batch: Batch, fixed: Sequence[int], rng: np.random.Generator
    ) -> tuple[Batch, Array]:
        """The mended rows, and which of them now keep every order. `fixed` columns stay put."""
        columns = batch.continuous.copy()
        for place, (cells, domain) in enumerate(zip(columns, self.domains, strict=True)):
            if domain.values is None and place not in fixed:
                cells[:] = domain.rounded(cells).clip(domain.low, domain.high)
        for _ in range(EXCHANGES):
            self._exchange(columns, fixed, rng)
        for _ in range(MENDING_ROUNDS):
            for a, b in self.orders:
                self._mend(columns, a, b, fixed)
        sound = np.ones(len(batch), bool)
        for a, b in self.orders:
            sound &= ~(columns[a] > columns[b])
        split = batch.numbers.shape[1]
        return replace(batch, numbers=columns[:split].T, dates=columns[split:].T), sound

    def _exchange(self, columns: Array, fixed: Sequence[int], rng: np.random.Generator) -> None:
        """Move values between rows so that fewer break an order. Each column keeps its values.

        Two cells in the wrong order both ask for the value midway, and a column then deals out its
        values in the order of what was asked. Ties fall the same way in every column.
        """
        often = [(a, b) for a, b in self.orders if np.mean(columns[a] > columns[b]) > OFTEN]
        asked = {place: columns[place].copy() for order in often for place in order}
        for a, b in often * MENDING_ROUNDS:
            rows = np.flatnonzero(asked[a] > asked[b])
            asked[a][rows] = asked[b][rows] = (asked[a][rows] + asked[b][rows]) / 2
        ties = rng.random(columns.shape[1] if often else 0)
        for place in asked.keys() - set(fixed):
            nudge = 1e-9 * (self.domains[place].high - self.domains[place].low)
            columns[place, np.argsort(asked[place] + nudge * ties)] = np.sort(columns[place])

    def _mend(self, columns: Array, a: int, b: int, fixed: Sequence[int]) -> None:
        """Swap the two cells if each suits the other's column, and otherwise move one."""
        if not len(rows := np.flatnonzero(columns[a] > columns[b])):
            return
        lower, upper = columns[a, rows], columns[b, rows]
        lowered, raised = self.domains[a].at_most(upper), self.domains[b].at_least(lower)
        swap = (lowered == upper) & (raised == lower) & (a not in fixed) & (b not in fixed)
        lower_it = ((lowered <= upper) | (b in fixed)) & (a not in fixed)
        columns[a, rows] = np.where(lower_it, lowered, lower)
        columns[b, rows] = np.where(swap | ~(lower_it | (b in fixed)), raised, upper)
