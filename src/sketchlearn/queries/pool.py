"""The synthetic rows that stand in for a sketch's own where its counts leave off."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.base.threads import serial_blas
from sketchlearn.decoding.choosing import choose_source
from sketchlearn.decoding.subset import Subset
from sketchlearn.sketching.lone import SMALL
from sketchlearn.sketching.sketch import Sketch
from sketchlearn.synthesis.conforming import Conformer
from sketchlearn.synthesis.sources import purpose_for
from sketchlearn.synthesis.synthesiser import drawn_schema

ROWS, CELLS = 100_000, 3_000_000  # at most, so that a question takes milliseconds
FEWEST_ROWS, FOR_EACH_ROW = 3_000, 20  # of the sketch's own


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
            schema, rng = drawn_schema(sketch), np.random.default_rng(0)
            subset, most = Subset((sketch,), schema), share * min(ROWS, CELLS / len(schema))
            count = int(max(min(most, FOR_EACH_ROW * sketch.n_rows), FEWEST_ROWS))
            with serial_blas():
                source = choose_source(subset, purpose_for(subset, share), rng)
                rows = source.sample(count, rng)
                if sketch.n_rows >= SMALL:  # the rules are worth more than the lone values that go
                    rows, sound = Conformer.of(sketch, schema)(rows, {}, rng)
                    rows = rows.take(sound)
            sketch.decoded["pool"] = cls(sketch, source.name, rows.columns(schema), len(rows))
        return sketch.decoded["pool"]

    def bins(self, name: str) -> Array:
        """Each row's bin in the pair tables."""
        if name not in self._bins:
            self._bins[name] = self.sketch.profile.pairs_of(name).binning[name](self.columns[name])
        return self._bins[name]
