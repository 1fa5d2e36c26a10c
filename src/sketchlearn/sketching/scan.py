"""One pass over a table: calibrate an encoder if there is none, then sum."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from sketchlearn.arrays import Seed, generator
from sketchlearn.errors import InputError, counted
from sketchlearn.progress import progress_bar
from sketchlearn.sketching.accumulator import Accumulator
from sketchlearn.sketching.calibration import calibrate, suits
from sketchlearn.sketching.encoder import Encoder
from sketchlearn.sketching.reservoir import Reservoir
from sketchlearn.sketching.screening import Screen
from sketchlearn.sketching.sketch import Sketch
from sketchlearn.sources.blocks import Block
from sketchlearn.sources.table import Table
from sketchlearn.threads import serial_blas

PILOT_ROWS, PILOT_VALUES = 500_000, 1 << 23


@dataclass
class Scan:
    """A table, and how to go through it."""

    table: Table
    by: str | None
    accept_missing: bool
    threads: int
    progress: bool

    def with_encoder(self, encoder: Encoder, reservoir: Reservoir | None = None) -> Sketch:
        screen, accumulator = self._screen(), Accumulator(encoder, self.by)
        blocks = screen(self.table.blocks())
        with serial_blas(), progress_bar("Sketching", self.progress) as advance:
            accumulator.consume(
                _sampled(blocks, reservoir) if reservoir else blocks,
                self.threads,
                lambda block: advance(block.done, counted(screen.rows, "row")),
            )
        _check_result(screen, bool(accumulator.parts))
        return accumulator.sketch(screen.dropped)

    def calibrating(self, size: int | None, seed: Seed) -> Sketch:
        """Draw the encoder from a pilot. If the pilot misled, as in a sorted file, read again."""
        rng, columns = generator(seed), self.table.selection.features
        pilot, everything = Reservoir(len(columns), rng), Reservoir(len(columns), rng)
        rows = max(min(PILOT_ROWS, PILOT_VALUES // len(columns)), pilot.capacity)
        screen = self._screen()
        for block in screen(self.table.pilot(rows, enough=lambda: pilot.seen > 0)):
            pilot.add(block)
        if not pilot.seen:
            _check_result(screen, False)
        with serial_blas():
            encoder = calibrate(columns, pilot.sample(), size, rng)
            if self.table.once or self.table.pilot_saw_all:
                return self.with_encoder(encoder)
            first = self.with_encoder(encoder, everything)
            if suits(encoder, everything.sample()):
                return first
            return self.with_encoder(calibrate(columns, everything.sample(), size, rng))

    def _screen(self) -> Screen:
        return Screen(self.table.selection, self.accept_missing)


def _sampled(blocks: Iterable[Block], reservoir: Reservoir) -> Iterator[Block]:
    for block in blocks:
        reservoir.add(block)
        yield block


def _check_result(screen: Screen, any_rows: bool) -> None:
    screen.check()
    if not any_rows and screen.dropped:
        raise InputError(f"every row has a missing or non-finite value, in {screen.culprits()}")
    if not any_rows:
        raise InputError("every row has zero weight" if screen.rows else "the input holds no rows")
