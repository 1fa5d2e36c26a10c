"""Rows that stand in for a sketch's own in a calculation, and are never shown."""

import numpy as np

from sketchlearn.base.threads import serial_blas
from sketchlearn.decoding.choosing import choose_source
from sketchlearn.decoding.subset import Subset
from sketchlearn.sketching.lone import SMALL
from sketchlearn.sketching.sketch import Sketch
from sketchlearn.synthesis.conforming import Conformer
from sketchlearn.synthesis.sources import purpose_for
from sketchlearn.synthesis.synthesiser import drawn_schema
from sketchlearn.tables.batch import Batch

ROWS, CELLS = 100_000, 3_000_000  # at most
FEWEST_ROWS, FOR_EACH_ROW = 3_000, 20  # of the sketch's own


def stand_in_count(sketch: Sketch, share: float) -> int:
    """How many to draw. `share` is the sketch's, of a larger one's rows and so of the effort."""
    most = share * min(ROWS, CELLS / len(sketch.plan.schema))
    return int(max(min(most, FOR_EACH_ROW * sketch.n_rows), FEWEST_ROWS))


def stand_ins(sketch: Sketch, share: float) -> tuple[Batch, str]:
    """Rows of equal weight, always the same ones, and the name of their source."""
    schema, rng = drawn_schema(sketch), np.random.default_rng(0)
    subset = Subset((sketch,), schema)
    with serial_blas():
        source = choose_source(subset, purpose_for(subset, share), rng)
        rows = source.sample(stand_in_count(sketch, share), rng)
        if sketch.n_rows >= SMALL:  # the rules are worth more than the lone values that go
            rows, sound = Conformer.of(sketch, schema)(rows, {}, rng)
            rows = rows.take(sound)
    return rows, source.name
