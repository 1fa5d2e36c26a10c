"""`--where COLUMN=VALUE`: conditions that every synthetic row meets."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sketchlearn.base.errors import InputError, listing
from sketchlearn.decoding.subset import find_columns
from sketchlearn.sketching.profile import CategoryProfile, ContinuousProfile
from sketchlearn.sketching.sketch import Sketch
from sketchlearn.synthesis.censoring import lone_weight
from sketchlearn.tables.batch import Batch, Coded
from sketchlearn.tables.schema import Schema


@dataclass(frozen=True)
class Conditions:
    """The level, number or date that each of some columns must have. None is a missing cell."""

    values: Mapping[str, str | float | None]

    @classmethod
    def of(cls, sketch: Sketch, where: Mapping[str, object]) -> "Conditions":
        names = find_columns(sketch, list(where))
        if names:
            sketch.profile.pairs_of(*names)
        given = dict(zip(names, where.values(), strict=True))
        conditions = cls({name: _value(sketch, name, value) for name, value in given.items()})
        for name, value in given.items():
            if conditions._weight(sketch, name) <= lone_weight(sketch):
                counts = (
                    sketch.profile[name].counts() if name in sketch.plan.schema.categories else {}
                )
                common = [level for level, n in counts.items() if n > lone_weight(sketch)]
                raise InputError(
                    f"too few rows have {name} = {value} to draw others like them"
                    + f"; it has {listing(common)}" * bool(common)
                )
        return conditions

    def _weight(self, sketch: Sketch, name: str) -> float:
        """Of the rows with the value or, if it was not counted by itself, of those in its bin."""
        column, value = sketch.profile[name], self.values[name]
        if value is None:
            return column.missing
        if isinstance(column, CategoryProfile):
            return column.levels.get(str(value), 0)
        assert isinstance(column, ContinuousProfile)
        histogram = column.known_histogram()
        if (histogram.lows == histogram.highs).all():
            return float(histogram.counts[histogram.lows == value].sum())
        inside = column.low <= float(value) <= column.high
        return inside * float(sketch.profile.pairs_of(name).margin(name)[self.bins(sketch)[name]])

    def share_of_bins(self, sketch: Sketch) -> float:
        """Of the rows in the conditions' bins, about the share that has the values themselves."""
        share = 1.0
        for name, place in self.bins(sketch).items():
            share *= self._weight(sketch, name) / (
                sketch.profile.pairs_of(name).margin(name)[place] or 1
            )
        return share

    def bins(self, sketch: Sketch) -> dict[str, int]:
        found = {}
        for name, value in self.values.items():
            bins = sketch.profile.pairs_of(name).binning[name]
            cell: Any = [value]
            found[name] = int(
                bins(Coded.of(cell) if bins.is_category else np.array(cell, float))[0]
            )
        return found

    def imposed(self, batch: Batch, schema: Schema) -> Batch:
        """The rows, which lie in the right bins, with the very values."""
        categories = list(batch.categories)
        for name, value in self.values.items():
            if isinstance(value, str):
                categories[schema.categories.index(name)] = Coded(
                    np.zeros(len(batch), np.int32), [value]
                )
            elif value is not None and name in schema.numbers:
                batch.numbers[:, schema.numbers.index(name)] = value
            elif value is not None:
                batch.dates[:, schema.dates.index(name)] = value
        return replace(batch, categories=tuple(categories))


def _value(sketch: Sketch, name: str, value: object) -> str | float | None:
    """Read the value as a cell of its column would be read."""
    from sketchlearn.tables.table import Choice, Table

    column = sketch.profile[name]
    if isinstance(column, CategoryProfile) and str(value) in column.levels:
        return str(value)
    if value is None or value == "":
        return None
    try:
        (batch,) = Table({name: [value]}, Choice(schema=Schema((column.column,)))).batches()
    except InputError:
        raise InputError(f"{value!r} is not a {column.kind}, as the cells of {name} are") from None
    if batch.categories:
        return batch.categories[0].cells()[0]
    return None if np.isnan(cell := float(batch.continuous[0, 0])) else cell
