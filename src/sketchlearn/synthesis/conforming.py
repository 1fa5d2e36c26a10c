"""Make drawn rows fit to be shown: nobody's own values, and none of the table's rules broken."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.sketching.sketch import Sketch
from sketchlearn.summaries.rules.formulas import Formula
from sketchlearn.synthesis.censoring import Censor
from sketchlearn.synthesis.keys import Key
from sketchlearn.synthesis.ordering import Orders
from sketchlearn.tables.batch import Batch
from sketchlearn.tables.schema import Schema

ROUNDS = 2  # of working out the derived columns, since a formula's target may be a key
# Rows that still break a rule are dropped, unless that would lose more than this share of them,
# and so bend everything else.
MOST_DROPPED = 0.5


@dataclass(frozen=True)
class Conformer:
    schema: Schema
    censor: Censor
    orders: Sequence[tuple[str, str]]  # a ≤ b, where the ranges alone do not ensure it
    keys: Sequence[Key]
    formulas: Sequence[Formula]

    @classmethod
    def of(cls, sketch: Sketch, schema: Schema) -> "Conformer":
        profile, censor, names = sketch.profile, Censor.of(sketch), sketch.plan.schema.continuous
        orders = [(names[a], names[b]) for a, b in profile.rules.orders] if profile.rules else []
        orders = [(a, b) for a, b in orders if censor.values[a].high > censor.values[b].low]
        keys, formulas = Key.all_of(sketch, schema), []
        for formula in (own.formula for own in profile.formulas if own.holds):
            tied = [names[k] for k in (formula.target, *formula.inputs)]
            formulas += [formula] * (not any(key.covers(tied) for key in keys))
        return cls(schema, censor, orders, keys, formulas)

    def __call__(
        self, batch: Batch, fixed: Mapping[str, Any], rng: np.random.Generator
    ) -> tuple[Batch, Array]:
        """The mended rows, and which of them are sound. `fixed` values were asked for."""
        names, columns = self.schema.continuous, batch.columns(self.schema)
        columns |= {name: np.full(len(batch), fixed[name]) for name in names if name in fixed}
        columns = self.censor(columns, fixed, rng)
        formulas = [own for own in self.formulas if names[own.target] not in fixed]
        derived = {names[own.target] for own in formulas}
        free = [order for order in self.orders if not derived.intersection(order)]
        Orders(self.censor.values, free).impose(columns, fixed, rng)
        for key in reversed(self.keys):
            if not key.part and key.name not in fixed:
                key.redraw(columns, self.schema, rng)
        for _ in range(ROUNDS if self.keys and formulas else 1):
            self._derive(columns, formulas)
        # A derived column may have passed a column that no rule ties, which can then give way.
        tied = {*fixed, *derived, *(names[k] for own in formulas for k in own.inputs)}
        tied.update(name for key in self.keys for name in (key.name, *key.dependents))
        late = [own for own in self.orders if own not in free and not tied.issuperset(own)]
        Orders(self.censor.values, late).impose(columns, tied, rng)
        sound = np.ones(len(batch), bool)
        for broken in self._breaks(columns, formulas):
            if np.count_nonzero(sound & ~broken) >= (1 - MOST_DROPPED) * len(batch):
                sound &= ~broken
        return Batch.of_columns(self.schema, columns), sound

    def _derive(self, columns: dict[str, Any], formulas: Sequence[Formula]) -> None:
        for key in self.keys:
            key.set_dependents(columns, self.schema)
        names = self.schema.continuous
        for formula in formulas:
            name, found = names[formula.target], formula([columns[own] for own in names])
            found = self.censor.values[name].rounded(found)
            columns[name] = np.where(np.isnan(found + columns[name]), columns[name], found)

    def _breaks(self, columns: Mapping[str, Any], formulas: Sequence[Formula]) -> Iterator[Array]:
        """The rows that break each rule, or in which a formula has left its column's range."""
        for formula in formulas:
            name = self.schema.continuous[formula.target]
            yield self.censor.values[name].strays(columns[name])
        yield from (key.broken(columns, self.schema, key.dependents) for key in self.keys)
        for a, b in self.orders:
            yield columns[a] > columns[b]
