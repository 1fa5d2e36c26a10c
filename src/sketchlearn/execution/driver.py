"""The one driver: a pure function from batches to a tally, and the addition of tallies.

Files, streams, `partial_fit` and a cluster's tasks all call `summarise`.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any, Protocol

import numpy as np

from sketchlearn.base.arrays import Array, compilable
from sketchlearn.base.threads import ordered_map
from sketchlearn.execution.periods import Periods
from sketchlearn.sketching.ledger import Ledger, fingerprint, ledger_of
from sketchlearn.sketching.sketch import MISSING_GROUP
from sketchlearn.summaries.fourier import Device
from sketchlearn.summaries.protocol import Summaries
from sketchlearn.tables.batch import Batch, Coded, batch_rows, join

GROUPED_BATCHES = 16  # that are joined before they are split by group, so that few parts are tiny


class Summing(Protocol):
    """What the driver needs of a plan, plain or private."""

    def summarisers(self, device: Device = "cpu") -> Mapping[str, Any]: ...

    def check_groups(self, count: int, by: str | None) -> None: ...


@dataclass(frozen=True)
class Task:
    """What to sum, and over which rows."""

    plan: Summing
    by: str | None = None
    drop_missing: bool = False
    groups: frozenset[str] | None = None  # if given, the rows of other groups are ignored
    device: Device = "cpu"
    periods: Periods | None = None  # in place of `by`; a row without a date is dropped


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

    def ledger(self, group: str | None = None) -> Ledger:
        """Of one group, or of them all."""
        marks = Counter[str]()
        for (own, source), mark in self.fingerprints.items():
            if group in (None, own):
                marks[source] += mark
        return ledger_of(Counter(mark % 2**64 for mark in marks.values()))


def summarise(
    task: Task,
    batches: Iterable[Batch],
    threads: int = 1,
    *,
    watch: Callable[[Batch], None] | None = None,
    tell: Callable[[float | None, int], None] | None = None,
) -> Tally:
    """Sum the batches. They are added in order, so threads never change the result.

    `watch` sees the rows that are summed. `tell` hears the share done and the rows read so far.
    """
    summarisers, read = task.plan.summarisers(task.device), Counter[str]()

    def kept() -> Iterator[Batch]:
        for batch in batches:
            batch, rows, dropped = screened(batch, task.drop_missing, task.periods)
            read.update(rows=rows, dropped=dropped)
            if len(batch):
                if watch:
                    watch(batch)
                yield batch

    def one(job: tuple[str, list[Batch]]) -> tuple[Tally, float | None]:
        group, parts = job
        marks = Counter[tuple[str, str]]()
        parts = [replace(part, numbers=compilable(part.numbers.T).T) for part in parts]
        for part in parts:
            # A period's sketch stands alone, so its rows are marked as if they had no group.
            marks[group, part.source] += fingerprint(part, "" if task.periods else group)
        batch = join(parts)
        made = Summaries({name: maker.summarise(batch) for name, maker in summarisers.items()})
        return Tally({group: made}, marks), batch.done

    tally = Tally()
    jobs = _by_group(_gathered(kept(), GROUPED_BATCHES if task.by or task.periods else 1), task)
    for more, done in ordered_map(one, jobs, threads):
        tally += more
        if tell:
            tell(done, read["rows"])
    return replace(tally, rows=read["rows"], dropped=read["dropped"])


def screened(
    batch: Batch, drop_missing: bool, periods: Periods | None = None
) -> tuple[Batch, int, int]:
    """The rows to sum, how many rows there were, and how many were dropped for a missing cell.

    A row with no weight cannot be counted, so it is always dropped. One of weight zero is repeated
    no times, so it is neither kept nor dropped.
    """
    if batch.blank is not None:
        batch = replace(batch.take(~batch.blank), blank=None)
    dropped = np.zeros(len(batch), bool)
    if drop_missing:
        dropped |= np.isnan(batch.numbers).any(axis=1)
        if batch.groups is not None:
            dropped |= batch.groups.codes < 0
    if periods:
        dropped |= np.isnan(batch.dates[:, periods.place])
    unused = dropped
    if batch.weights is not None:
        dropped |= np.isnan(batch.weights)
        unused = dropped | (batch.weights == 0)
    return batch.take(~unused) if unused.any() else batch, len(batch), int(dropped.sum())


def _gathered(batches: Iterable[Batch], factor: int) -> Iterator[list[Batch]]:
    """Runs of small batches, to be summed at once, since each sum costs a little at any size."""
    run: list[Batch] = []
    rows = 0
    for batch in batches:
        run.append(batch)
        rows += len(batch)
        if 2 * rows >= factor * batch_rows(batch.width):
            yield run
            run, rows = [], 0
    if run:
        yield run


def _by_group(runs: Iterable[list[Batch]], task: Task) -> Iterator[tuple[str, list[Batch]]]:
    """Each group's rows in each run, still apart by their input, which the ledger records."""
    seen: set[str] = set()
    for run in runs:
        parts = defaultdict[str, list[Batch]](list)
        for _, of_one_input in groupby(run, lambda batch: batch.source):
            batch = join(list(of_one_input))
            if (groups := task.periods(batch) if task.periods else batch.groups) is None:
                parts[""].append(batch)
                continue
            members = _members(groups, task.groups)
            seen.update(name for name, _ in members)
            task.plan.check_groups(len(seen), task.periods.column if task.periods else task.by)
            for name, rows in members:
                parts[name].append(batch.take(rows))
        yield from parts.items()


def _members(groups: Coded, wanted: frozenset[str] | None) -> list[tuple[str, Array]]:
    """The indices of each group's rows. A level that is spelled like MISSING_GROUP joins it."""
    groups = groups.used()
    ends = np.cumsum(np.bincount(groups.codes + 1))[:-1]
    members = np.split(groups.codes.argsort(kind="stable"), ends)
    return [
        (name, rows)
        for name, rows in zip([MISSING_GROUP, *groups.levels], members, strict=True)
        if len(rows) and (wanted is None or name in wanted)
    ]
