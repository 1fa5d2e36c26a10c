"""What a cluster's workers do: one pure task for each piece, and the addition of their results.

A task that is lost and run again gives the same result, and the tree takes each result once.
"""

from dataclasses import dataclass, replace

import numpy as np

from sketchlearn.base.threads import serial_blas
from sketchlearn.execution.driver import Tally, summarise
from sketchlearn.execution.reservoir import Reservoir
from sketchlearn.execution.task import Task
from sketchlearn.sketching.planning.calibration import pilot_capacity
from sketchlearn.tables.formats.partitions import pieces_of
from sketchlearn.tables.locations.stamps import Stamp, watched
from sketchlearn.tables.parcels import opened, ready
from sketchlearn.tables.pieces import Selection


@dataclass(frozen=True)
class Findings:
    """What a worker learned of one piece, which the client's copy of it has not seen."""

    index: int
    notes: list[str]
    absent: list[str]
    unexpected: list[str]


@dataclass(frozen=True)
class Subtotal:
    """What some pieces came to, with a sample of their rows if one was asked for."""

    tally: Tally
    sample: Reservoir
    findings: list[Findings]


@dataclass(frozen=True)
class Work:
    """What every task needs. It is sent to each worker once."""

    task: Task
    selection: Selection
    sampled: bool

    def sum(
        self, index: int, name: str, source: object, stamp: Stamp | None = None, *, seed: int
    ) -> Subtotal:
        """Sum a source that is, or is part of, the table's piece `index`. Each has its own seed."""
        sample = Reservoir(pilot_capacity(len(self.selection.schema)), np.random.default_rng(seed))
        pieces = pieces_of(source, name, self.selection)
        read = (
            replace(b, source=name)
            for piece in pieces
            for b in opened(piece.parcels(self.selection))
        )
        with serial_blas():
            parcels = ready(watched(read, stamp and stamp.on_worker()))
            tally = summarise(self.task, parcels, sample=sample if self.sampled else None)
        findings = [Findings(index, [*p.notes], [*p.absent], [*p.unexpected]) for p in pieces]
        return Subtotal(tally, sample, findings)

    def add(self, *results: Subtotal) -> Subtotal:
        sample = Reservoir(pilot_capacity(len(self.selection.schema)), np.random.default_rng(0))
        for result in results:
            sample.absorb(result.sample)
        tally = sum((result.tally for result in results), Tally())
        self.task.check_groups(tally.summaries)
        return Subtotal(tally, sample, [found for result in results for found in result.findings])
