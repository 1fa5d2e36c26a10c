"""The one driver: a pure function from parcels of rows to a tally, and the addition of tallies.

Files, streams, `partial_fit` and a cluster's tasks all call `summarise`.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from sketchlearn.base.arrays import compilable
from sketchlearn.base.threads import ordered_map, stop_if_abandoned
from sketchlearn.execution.grouping import by_group
from sketchlearn.execution.periods import SEPARATOR
from sketchlearn.execution.reservoir import Reservoir
from sketchlearn.execution.task import Task, screened
from sketchlearn.sketching.ledger import Ledger, fingerprint, ledger_of
from sketchlearn.summaries.protocol import Summaries
from sketchlearn.summaries.thinning import WHOLE_ROWS
from sketchlearn.tables.batch import Batch, batch_rows, join
from sketchlearn.tables.parcels import Parcel


@dataclass(frozen=True)
class Tally:
    """What some batches came to."""

    summaries: Mapping[str, Summaries] = field(default_factory=dict)  # by group
    fingerprints: Mapping[tuple[str, str], int] = field(default_factory=dict)  # by group and input
    rows: int = 0  # that were read, whether or not they were summed
    dropped: int = 0

    def __add__(self, other: "Tally") -> "Tally":
        summaries, fingerprints = dict(self.summaries), dict(self.fingerprints)
        for group, more in other.summaries.items():
            summaries[group] = summaries[group] + more if group in summaries else more
        for source, mark in other.fingerprints.items():
            fingerprints[source] = (fingerprints.get(source, 0) + mark) % 2**64
        return Tally(summaries, fingerprints, self.rows + other.rows, self.dropped + other.dropped)

    def ledger(self, groups: Collection[str] | None = None) -> Ledger:
        """Of some of the groups, or of them all."""
        marks = Counter[str]()
        for (own, source), mark in self.fingerprints.items():
            if groups is None or own in groups:
                marks[source] += mark
        return ledger_of(Counter(mark % 2**64 for mark in marks.values()))


def summarise(
    task: Task,
    parcels: Iterable[Parcel],
    threads: int = 1,
    *,
    sample: Reservoir | None = None,
    tell: Callable[[float | None, int], None] | None = None,
) -> Tally:
    """Workers take the parcels from bytes to sums, which are added in order.

    `sample` gets some of the rows that are summed. `tell` hears the share done and the rows read.
    """
    summarisers = task.plan.summarisers(task.device)
    # Once it has freed a block this large, glibc keeps a batch's memory for the next batch, in
    # place of handing it back to the system and faulting it in again.
    np.empty(31 << 20, np.uint8)

    def summed(job: _Job) -> tuple[Tally, Reservoir | None, float | None]:
        tally, done = Tally(), None
        for run in _gathered(job.parcel()):
            parts = []
            for batch in run:
                batch, rows, dropped = screened(batch, task.drop_missing, task.periods)
                tally, done = tally + Tally(rows=rows, dropped=dropped), batch.done
                parts += [batch] * bool(len(batch))
            if parts:
                tally += _tally(job.group, parts, summarisers, task)
            if job.sample:
                for part in parts:
                    job.sample.add(part)
            stop_if_abandoned()
        return tally, job.sample, done

    tally, skipped = Tally(), Counter[str]()
    named = (
        by_group(task, parcels, threads, skipped) if task.counts_first else zip(repeat(""), parcels)
    )
    jobs = (_Job(group, parcel, sample and sample.branch()) for group, parcel in named)
    for more, own, done in ordered_map(summed, jobs, threads):
        tally += more
        if sample and own:
            sample.absorb(own)
        if tell:
            tell(done, tally.rows)
    return tally + Tally(rows=skipped["rows"], dropped=skipped["dropped"])


class _Job(NamedTuple):
    group: str
    parcel: Parcel
    sample: Reservoir | None


def _tally(group: str, parts: list[Batch], summarisers: Mapping[str, Any], task: Task) -> Tally:
    """Of one group's rows, which come apart by their input since the ledger records that."""
    marks = Counter[tuple[str, str]]()
    parts = [replace(part, numbers=compilable(part.numbers.T).T) for part in parts]
    for part in parts:
        # A period's sketch stands alone, so its rows are marked as if there were no periods.
        own = group.partition(SEPARATOR)[2] if task.periods else group
        marks[group, part.source] += fingerprint(part, own)
    batch = join(parts)
    made = Summaries({name: maker.summarise(batch) for name, maker in summarisers.items()})
    return Tally({group: made}, marks)


def _gathered(batches: Iterable[Batch]) -> Iterator[list[Batch]]:
    """Runs of small batches, to be summed at once, since each sum costs a little at any size.

    A large one stays alone, as does one that may be thinned, so that an input gives the same sums
    in any company.
    """
    run: list[Batch] = []
    rows = 0
    for batch in batches:
        if batch.before >= WHOLE_ROWS or 4 * len(batch) >= batch_rows(batch.width):
            yield [batch]
            continue
        run.append(batch)
        rows += len(batch)
        if 2 * rows >= batch_rows(batch.width):
            yield run
            run, rows = [], 0
    if run:
        yield run
