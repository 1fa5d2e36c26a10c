"""Make synthetic rows keep the orders between columns that every sketched row kept."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.synthesis.censoring import Values

EXCHANGES = 4  # rounds of exchanging cells between rows, to mend the orders that they break
OFTEN = 0.001  # of the rows; an order that fewer break is mended without changing a column much
MENDING_ROUNDS = 3  # since mending one order can break another


@dataclass(frozen=True)
class Orders:
    values: Mapping[str, Values]
    each: Sequence[tuple[str, str]]  # a ≤ b

    def impose(
        self, columns: Mapping[str, Array], fixed: Container[str], rng: np.random.Generator
    ) -> None:
        """In place. The `fixed` columns stay as they are."""
        for _ in range(EXCHANGES):
            self._exchange(columns, fixed, rng)
        for _ in range(MENDING_ROUNDS):
            for a, b in self.each:
                self._mend(columns, a, b, fixed)

    def _exchange(
        self, columns: Mapping[str, Array], fixed: Container[str], rng: np.random.Generator
    ) -> None:
        """Move values between rows so that fewer break an order. Each column keeps its values.

        Two cells in the wrong order both ask for the value midway, and a column then deals out its
        values in the order of what was asked. Ties fall the same way in every column.
        """
        often = [(a, b) for a, b in self.each if np.mean(columns[a] > columns[b]) > OFTEN]
        asked = {name: columns[name].copy() for order in often for name in order}
        for a, b in often * MENDING_ROUNDS:
            rows = np.flatnonzero(asked[a] > asked[b])
            asked[a][rows] = asked[b][rows] = (asked[a][rows] + asked[b][rows]) / 2
        ties = rng.random(len(columns[often[0][0]]) if often else 0)
        for name in (name for name in asked if name not in fixed):
            nudge = 1e-9 * (self.values[name].high - self.values[name].low)
            columns[name][np.argsort(asked[name] + nudge * ties)] = np.sort(columns[name])

    def _mend(self, columns: Mapping[str, Array], a: str, b: str, fixed: Container[str]) -> None:
        """Swap the two cells if each suits the other's column, and otherwise move one."""
        if not len(rows := np.flatnonzero(columns[a] > columns[b])):
            return
        lower, upper = columns[a][rows], columns[b][rows]
        lowered, raised = self.values[a].at_most(upper), self.values[b].at_least(lower)
        swap = (lowered == upper) & (raised == lower) & (a not in fixed) & (b not in fixed)
        lower_it = ((lowered <= upper) | (b in fixed)) & (a not in fixed)
        columns[a][rows] = np.where(lower_it, lowered, lower)
        columns[b][rows] = np.where(swap | ~(lower_it | (b in fixed)), raised, upper)
