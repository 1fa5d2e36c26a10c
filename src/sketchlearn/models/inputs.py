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

    If it is `coded`, a category is one entry instead, which holds what `places` gives.
    """

    schema: Schema
    means: Array | None = None
    levels: Mapping[str, Sequence[str | None]] = field(default_factory=dict)
    flagged: tuple[str, ...] = ()
    coded: bool = False

    @classmethod
    def of_numbers(cls, columns: Sequence[str], means: Array | None = None) -> "Inputs":
        return cls(Schema.of_numbers(columns), means)

    @property
    def width(self) -> int:
        return sum(map(self._width_of, self.schema.names)) + len(self.flagged)

    def _width_of(self, name: str) -> int:
        return len(self.levels[name]) if name in self.levels and not self.coded else 1

    def spans(self) -> dict[str, slice]:
        """Each column's stretch of the vector."""
        spans, start = {}, 0
        for name in self.schema.by_kind:
            spans[name] = slice(start, start := start + self._width_of(name))
        return spans

    def vectors(self, batch: Batch) -> Array:
        """One for each row. It has NaN if the row cannot be scored."""
        values = np.c_[batch.numbers, batch.dates] if self.schema.dates else batch.numbers
        continuous = self.schema.continuous
        flags = [np.isnan(values[:, [continuous.index(name)]]) for name in self.flagged]
        if self.means is not None and (missing := np.isnan(values)).any():
            values = np.where(missing, self.means, values)
        levels = []
        for name, column in zip(self.schema.categories, batch.categories, strict=True):
            places = self.places(name, column)[:, None]
            levels.append(places if self.coded else places == np.arange(len(self.levels[name])))
        return np.hstack([values, *levels, *flags]) if levels or flags else values

    def places(self, name: str, column: Coded) -> Array:
        """Each cell's place among a category's levels, or one past them if it is not listed."""
        known = {level: place for place, level in enumerate(self.levels[name])}
        places = [known.get(level, len(known)) for level in column.levels]
        return column.mapped(places, missing=known.get(None, len(known)))

    def fields(self) -> dict[str, Any]:
        others = (replace(c, zone=None, stored=None) for c in self.schema if c.kind != "number")
        return {
            "columns": self.schema.numbers,
            "other_columns": Schema(tuple(others)).fields(),
            "levels": dict(self.levels),
            "flagged": self.flagged,
            "coded": self.coded,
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
        return cls(schema, means, levels, flagged, bool(fields.get("coded")))
