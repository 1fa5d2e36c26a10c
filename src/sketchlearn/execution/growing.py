"""Sketches of batches that keep arriving, for `partial_fit`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sketchlearn.base.threads import serial_blas
from sketchlearn.execution.driver import summarise
from sketchlearn.execution.reservoir import Reservoir
from sketchlearn.execution.task import Task
from sketchlearn.sketching.plain import PlainSketch
from sketchlearn.sketching.plan import Plan
from sketchlearn.sketching.planning.anchors import NO_CELLS, CellChoice
from sketchlearn.sketching.planning.calibration import calibrate, sample_capacity, suits
from sketchlearn.sketching.sketch import Sketch
from sketchlearn.summaries.encoder import FROM_ROWS
from sketchlearn.tables.batch import Batch, batch_rows, join
from sketchlearn.tables.parcels import ready
from sketchlearn.tables.schema import Schema


@dataclass(frozen=True)
class Needs:
    """What a model needs of a sketch that is made for it alone."""

    size: int | None = None
    profiled: bool = True  # whether it reads histograms and pair tables
    cells: CellChoice = NO_CELLS


class GrowingSketch:
    """No first batch can be trusted to show what follows, so no plan is final.

    Rows wait until there are enough to calibrate on. Whenever the rows so far have outgrown the
    plan, a new sketch starts beside the old ones. Decoders take them all together.
    """

    def __init__(
        self, schema: Schema, by: str | None, needs: Needs, seed: int, threads: int
    ) -> None:
        self.schema, self.by, self.needs, self.seed, self.threads = schema, by, needs, seed, threads
        self.closed: list[Sketch] = []
        self._forget()

    def _forget(self) -> None:
        self._waiting: list[Batch] = []
        self._waiting_rows = 0
        self._seen = Reservoir(sample_capacity(len(self.schema)), np.random.default_rng(self.seed))

    def add(self, rows: Batch) -> None:
        """Take some rows, whose weights are given and positive."""
        step = batch_rows(len(self.schema))
        spans = [slice(start, start + step) for start in range(0, len(rows), step)]
        for span in spans:
            self._seen.add(rows.take(span))
        self._waiting_rows += len(rows)
        if self._waiting_rows < self._seen.capacity:
            self._waiting.append(rows.take(np.arange(len(rows))))  # a copy
        else:
            self.closed = self._with([*self._waiting, *map(rows.take, spans)])
            self._waiting, self._waiting_rows = [], 0

    def close(self) -> None:
        """Sketch what is waiting, and keep no rows."""
        self.closed = self.sketches()
        self._forget()

    def restarted(self, sketches: Sequence[Sketch]) -> "GrowingSketch":
        """One with the same settings, which holds these sketches and nothing else."""
        fresh = GrowingSketch(self.schema, self.by, self.needs, self.seed, self.threads)
        fresh.closed = list(sketches)
        return fresh

    def sketches(self) -> list[Sketch]:
        return self._with([join(self._waiting)]) if self._waiting else self.closed

    def _with(self, batches: Sequence[Batch]) -> list[Sketch]:
        sample, last = self._seen.sample(), self.closed[-1] if self.closed else None
        with serial_blas():
            if isinstance(last, PlainSketch) and self._can_extend(last, sample):
                return [*self.closed[:-1], last.merge(self._sketched(last.plan, batches))]
            needs, rng = self.needs, np.random.default_rng(self.seed)
            profiled = needs.profiled or not self.schema.is_numeric
            plan = calibrate(self.schema, sample, needs.size, rng, profiled, cells=needs.cells)
            return [*self.closed, self._sketched(plan, batches)]

    def _can_extend(self, last: PlainSketch, sample: Batch) -> bool:
        encoder = last.plan.encoder
        if last.plan.schema != self.schema or last.by != self.by:
            return False
        # Moments that are kept along different directions do not add.
        fixed = encoder and (encoder.source != FROM_ROWS or encoder.scatter_directions is not None)
        return bool(fixed) or suits(last.plan, sample)

    def _sketched(self, plan: Plan, batches: Sequence[Batch]) -> PlainSketch:
        tally = summarise(Task(plan, self.by, weighted=True), ready(batches), self.threads)
        return PlainSketch(plan, self.by, tally.summaries)
