"""The synthetic rows that stand in for a sketch's own where its counts leave off."""

from dataclasses import dataclass, field
from typing import Any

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
