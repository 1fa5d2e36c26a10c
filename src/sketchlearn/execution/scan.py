"""One pass over a table, wherever it runs, and the pilot that a first sketch's plan comes from."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from sketchlearn.base.arrays import Seed, generator
from sketchlearn.base.errors import InputError, counted, listing
from sketchlearn.base.progress import progress_bar
from sketchlearn.base.threads import at_most, serial_blas
from sketchlearn.execution.driver import Tally, summarise
from sketchlearn.execution.periods import Periods
from sketchlearn.execution.remote import summarise_remotely
from sketchlearn.execution.reservoir import Reservoir
from sketchlearn.execution.task import Summing, Task, screened
from sketchlearn.privacy.unit import first_rows_of_each
from sketchlearn.sketching.plain import PlainSketch
from sketchlearn.sketching.plan import Plan
from sketchlearn.sketching.planning.anchors import NO_CELLS, CellChoice
from sketchlearn.sketching.planning.calibration import calibrate, pilot_capacity, suits
from sketchlearn.sketching.reading import MOST_NOTES, Conventions, Reading
from sketchlearn.summaries.fourier import Device
from sketchlearn.tables.batch import Batch
from sketchlearn.tables.parcels import opened, ready
from sketchlearn.tables.table import Table

PILOT_ROWS, PILOT_VALUES = 500_000, 1 << 23


@dataclass(frozen=True)
class Scan:
    """A table, and how to go through it."""

    table: Table
    by: str | None = None
    threads: int = 1
    device: Device = "cpu"
    progress: bool = True
    periods: Periods | None = None  # which split each group further
    max_rows: int | None = None  # of each person, whose id is then the table's last category
    conventions: Conventions = field(default_factory=Conventions)  # which the sketch records

    @property
    def drop_missing(self) -> bool:
        return self.conventions.missing == "drop"

    def tally(
        self,
        plan: Summing,
        *,
        groups: frozenset[str] | None = None,
        sample: Reservoir | None = None,
    ) -> Tally:
        """`groups` is the public list of a private sketch, whose progress shows no counts."""
        table = self.table
        options = self.drop_missing, groups, self.device, self.periods, table.is_weighted
        task = Task(plan, self.by, *options)
        if table.remote:
            return summarise_remotely(task, table, sample)
        if isinstance(plan, Plan) and self.device == "cuda" and table.device_array is not None:
            from sketchlearn.execution.cuda import can_stay_on_device, summarise_resident

            if can_stay_on_device(plan):
                return summarise_resident(task, plan, table.device_array, table.pieces[0].name)
        with serial_blas(), progress_bar("Sketching", self.progress) as advance:

            def tell(done: float | None, rows: int) -> None:
                advance(*(done, counted(rows, "row")) if groups is None else (None, ""))

            parcels = table.parcels(whole_pieces=not (task.counts_first or self.max_rows))
            if self.max_rows:
                parcels = ready(first_rows_of_each(opened(parcels), self.max_rows))
            return summarise(task, parcels, self.threads, sample=sample, tell=tell)

    def sketch(
        self, plan: Plan, tally: Tally, keys: Mapping[str, str] | None = None
    ) -> PlainSketch:
        """Of all the rows that were tallied, or of one period's, given its groups' keys."""
        table = self.table
        notes, absent = tuple(table.notes[:MOST_NOTES]), tuple(table.absent)
        reading = Reading(
            tally.dropped,
            dict(table.left_out),
            tuple(table.identifiers),
            notes,
            absent,
            self.conventions,
        )
        if keys is None:
            return PlainSketch(plan, self.by, tally.summaries, tally.ledger(), reading)
        own, inputs = (
            {g: tally.summaries[key] for g, key in keys.items()},
            tally.ledger(keys.values()),
        )
        return PlainSketch(plan, self.by, own, inputs, replace(reading, dropped_rows=0))

    def calibrating(
        self, size: int | None, seed: Seed, profiled: bool = True, cells: CellChoice = NO_CELLS
    ) -> tuple[Plan, Tally]:
        """Draw the plan from a pilot. If the pilot misled, as in a sorted file, read again."""
        rng, schema = generator(seed), self.table.schema
        pilot, everything = self._pilot(rng), Reservoir(pilot_capacity(len(schema)), rng)

        def drawn(sample: Batch) -> Plan:
            periods = len(self.periods(sample).levels) if self.periods else 0
            own = replace(cells, periods=max(periods, 1))
            return calibrate(schema, sample, size, rng, profiled, cells=own)

        with serial_blas(), at_most(self.threads):
            plan = drawn(pilot.sample())
            if self.table.once or self.table.pilot_saw_all:
                return plan, self.tally(plan)
            tally = self.tally(plan, sample=everything)
            if not everything.seen or suits(plan, everything.sample()):
                return plan, tally
            plan = drawn(everything.sample())
            return plan, self.tally(plan)

    def _pilot(self, rng: np.random.Generator) -> Reservoir:
        schema = self.table.schema
        pilot, missing = (
            Reservoir(pilot_capacity(len(schema)), rng),
            np.zeros(len(schema.numbers), bool),
        )
        wanted = max(min(PILOT_ROWS, PILOT_VALUES // len(schema)), pilot.capacity)
        read = dropped = 0
        for batch in self.table.pilot(wanted, enough=lambda: pilot.seen > 0):
            kept, rows, lost = screened(batch, self.drop_missing)
            pilot.add(kept)
            read, dropped = read + rows, dropped + lost
            if lost and not pilot.seen:
                missing |= np.isnan(batch.numbers).any(axis=0)
        if pilot.seen:
            return pilot
        if dropped:
            culprits = listing(np.array(schema.numbers)[missing]) or "its weight or its group"
            raise InputError(f"every row has a missing or non-finite value, in {culprits}")
        raise InputError("every row has zero weight" if read else "the input holds no rows")
