"""Which of a sketch's columns each column of another plan comes from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.tables.batch import Batch, Coded
from sketchlearn.tables.names import matching
from sketchlearn.tables.schema import Schema


@dataclass(frozen=True)
class ColumnMap:
    """Columns go by name and kind. One that only the new plan has is missing in every row."""

    old: Schema
    new: Schema

    @cached_property
    def _by_name(self) -> dict[str, str]:
        return matching(self.new.names, self.old.names)

    @cached_property
    def sources(self) -> dict[str, str]:
        """The old name of each new column that has one."""
        return {n: o for n, o in self._by_name.items() if self.new[n].kind == self.old[o].kind}

    @property
    def retyped(self) -> list[str]:
        return [name for name in self._by_name if name not in self.sources]

    @property
    def added(self) -> list[str]:
        return [name for name in self.new.names if name not in self.sources]

    @property
    def removed(self) -> list[str]:
        return [name for name in self.old.names if name not in self._by_name.values()]

    def places(self, kind: str) -> Array:
        """Where each of the new "numbers", "dates" or "categories" stood among the old, or −1."""
        known = {name: place for place, name in enumerate(getattr(self.old, kind))}
        wanted = getattr(self.new, kind)
        return np.array([known.get(self.sources.get(name), -1) for name in wanted], int)

    def moved(self, rows: Batch, schema: Schema) -> Batch:
        """Rows of some of the old columns, as rows of the new ones."""
        known, columns = rows.columns(schema), dict[str, Any]()
        for column in self.new:
            if (old := self.sources.get(column.name)) in known:
                columns[column.name] = known[old]
            elif column.kind == "category":
                columns[column.name] = Coded(np.full(len(rows), -1, np.int32), [])
            else:
                columns[column.name] = np.full(len(rows), np.nan)
        return Batch.of_columns(self.new, columns, rows.weights)
