"""What the trees see of a row: each column in fine bins, and the parts of each date."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.summaries.bins import ColumnBins
from sketchlearn.summaries.grid import Grid
from sketchlearn.tables.batch import Batch, Coded
from sketchlearn.tables.dates import date_part
from sketchlearn.tables.schema import Column, Schema

QUARTER = 900  # seconds in a quarter of an hour
PART_BINS = {
    "weekday": ColumnBins(np.arange(1.0, 7)),
    # The very start of each quarter has a bin of its own, so whole hours and midnight stay exact.
    "time": ColumnBins(np.add.outer(QUARTER * np.arange(96), [0, 1e-3]).ravel()[1:]),
}


@dataclass(frozen=True, eq=False)
class Variable:
    """A column, or a part of a date. A number's or a date's bins are runs of the grid's buckets."""

    column: Column
    bins: ColumnBins
    part: Literal["", "weekday", "time"] = ""

    @property
    def is_ordered(self) -> bool:
        return not self.bins.is_category and self.part != "weekday"


@dataclass(frozen=True, eq=False)
class Binner:
    """Finds the bin of each variable."""

    variables: tuple[Variable, ...]
    schema: Schema
    grid: Grid | None

    @cached_property
    def _bin_of_bucket(self) -> dict[Variable, tuple[int, Array]]:
        """For each number and date, its place in the grid and a table to look its bins up in."""
        places = {name: place for place, name in enumerate(self.schema.continuous)}
        return {
            own: (place, self.grid.bins_of_buckets(place, own.bins))
            for own in self.variables
            if self.grid and not own.part and (place := places.get(own.column.name)) is not None
        }

    def __call__(self, batch: Batch, rows: Array | slice = slice(None)) -> Array:
        """Of some of the rows, as variables × rows."""
        columns, found = batch.columns(self.schema), []
        for variable in self.variables:
            cells = columns[variable.column.name]
            if isinstance(cells, Coded):
                found.append(variable.bins(cells[rows]))
            elif variable.part:
                found.append(variable.bins(date_part(cells[rows], variable.part, variable.column)))
            else:
                assert self.grid is not None
                place, table = self._bin_of_bucket[variable]
                found.append(table.take(self.grid.buckets(batch)[place][rows]))
        return np.array(found, np.uint16)
