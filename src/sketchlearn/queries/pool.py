"""The synthetic rows that stand in for a sketch's own where its counts leave off."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.sketching.sketch import Sketch
from sketchlearn.synthesis.stand_ins import stand_ins
from sketchlearn.synthesis.synthesiser import drawn_schema


@dataclass(frozen=True, eq=False)
class QueryPool:
    """Its rows have equal weights."""

    sketch: Sketch
    source: str
    columns: dict[str, Any]
    count: int
    _bins: dict[str, Array] = field(default_factory=dict)
    _errors: dict[str, float] = field(default_factory=dict)

    @classmethod
    def of(cls, sketch: Sketch, share: float) -> "QueryPool":
        """It is drawn once. `share` is the sketch's, of a larger one's rows and of the effort."""
        if "pool" not in sketch.decoded:
            rows, source = stand_ins(sketch, share)
            columns = rows.columns(drawn_schema(sketch))
            sketch.decoded["pool"] = cls(sketch, source, columns, len(rows))
        return sketch.decoded["pool"]

    def bins(self, name: str) -> Array:
        """Each row's bin in the pair tables."""
        if name not in self._bins:
            self._bins[name] = self.sketch.profile.pairs_of(name).binning[name](self.columns[name])
        return self._bins[name]

    def error(self, name: str) -> float:
        """The total variation between a column's bins here and in the sketch, beyond chance."""
        if name not in self._errors:
            wanted = self.sketch.profile.pairs_of(name).margin(name)
            found = np.bincount(self.bins(name), minlength=len(wanted))
            gap = np.abs(found / self.count - wanted / wanted.sum()).sum() / 2
            rows = min(self.count, self.sketch.count.effective_rows)
            self._errors[name] = max(float(gap - np.sqrt(len(wanted) / rows)), 0.0)
        return self._errors[name]
