"""How a row of a table becomes the vector that a model works on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from sketchlearn.base.archive import names, require, shaped
from sketchlearn.base.arrays import Array
from sketchlearn.tables.batch import Batch, Coded
from sketchlearn.tables.schema import Column, Schema


@dataclass(frozen=True, eq=False)
class Inputs:
    """The vector holds the numbers, the dates in seconds, and then each category one-hot.

    A missing number or date stands at its entry in `means`. A model that has none, such as a random
    projection, cannot score that row. Among `levels`, None is for a missing cell, and a level that
    is not listed is all zeros. Last comes a 1 or a 0 for whether each of the `flagged` is missing.
    """

    schema: Schema
    means: Array | None = None
    levels: Mapping[str, Sequence[str | None]] = field(default_factory=dict)
    flagged: tuple[str, ...] = ()

    @classmethod
    def of_numbers(cls, columns: Sequence[str], means: Array | None = None) -> "Inputs":
        return cls(Schema.of_numbers(columns), means)

    @property
    def width(self) -> int:
        continuous = self.schema.continuous
        return len(continuous + self.flagged) + sum(map(len, self.levels.values()))

    def spans(self) -> dict[str, slice]:
        """Each column's stretch of the vector."""
        spans, start = {}, 0
        for name in self.schema.by_kind:
            spans[name] = slice(start, start := start + len(self.levels.get(name, [name])))
        return spans

    def vectors(self, batch: Batch) -> Array:
        """One for each row. It has NaN if the row cannot be scored."""
        values = np.c_[batch.numbers, batch.dates] if self.schema.dates else batch.numbers
        continuous = self.schema.continuous
        flags = [np.isnan(values[:, [continuous.index(name)]]) for name in self.flagged]
        if self.means is not None and (missing := np.isnan(values)).any():
            values = np.where(missing, self.means, values)
        one_hot = [
            self.places(name, cells)[:, None] == np.arange(len(self.levels[name]))
            for name, cells in zip(self.schema.categories, batch.categories, strict=True)
        ]
        return np.hstack([values, *one_hot, *flags]) if one_hot or flags else values

    def places(self, name: str, cells: Coded) -> Array:
        """Each cell's place among a category's levels, or one past them if it is not listed."""
        known = {level: place for place, level in enumerate(self.levels[name])}
        return cells.mapped(
            [known.get(level, len(known)) for level in cells.levels], known.get(None, len(known))
        )

    def fields(self) -> dict[str, Any]:
        others = Schema(tuple(column for column in self.schema if column.kind != "number"))
        return {
            "columns": self.schema.numbers,
            "other_columns": Schema(
                tuple(replace(c, zone=None, stored=None) for c in others)
            ).fields(),
            "levels": dict(self.levels),
            "flagged": self.flagged,
            "column_means": self.means,
        }

    @classmethod
    def from_fields(cls, fields: Any) -> "Inputs":
        """A version 1 file has only `columns`."""
        others = Schema.from_fields(fields["other_columns"]) if fields.get("other_columns") else ()
        schema = Schema((*map(Column, fields["columns"]), *others))
        names([column.name for column in schema])
        means, levels = fields.get("column_means"), fields.get("levels", {})
        if means is not None:
            means = shaped(means, len(schema.continuous), kinds="if").astype(float)
        require(set(levels) == set(schema.categories))
        flagged = tuple(fields.get("flagged", ()))
        require(set(flagged) <= set(schema.continuous))
        return cls(schema, means, levels, flagged)
