"""Split the rows of a pass by group, and count how many of each group have come before."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, groupby

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.base.threads import ordered_map
from sketchlearn.execution.task import Task, screened
from sketchlearn.sketching.sketch import MISSING_GROUP
from sketchlearn.summaries.row_count import RowCount
from sketchlearn.tables.batch import Batch, Coded, batch_rows, join
from sketchlearn.tables.parcels import Parcel

# Each part of a group costs as much to sum and add as some thousands of rows do. So batches are
# joined before they are split, as many as give the usual part this many rows, within these limits.
PART_ROWS, FEWEST_BATCHES, MOST_VALUES = 8192, 2, 1 << 23


def by_group(
    task: Task, parcels: Iterable[Parcel], threads: int, skipped: Counter[str]
) -> Iterator[tuple[str, Parcel]]:
    """Parcels of one group each, whose rows know how many of that group came before them.

    Workers still open the table's parcels, but only this thread sees all the rows in order.
    `skipped` counts the rows that are in no parcel, and those of them that were dropped.
    """
    weights, seen = defaultdict[tuple[str, str], float](float), set[str]()
    batches = chain.from_iterable(ordered_map(lambda parcel: list(parcel()), parcels, threads))
    split_into = dict[str, int]()  # the parts of the latest run of each input

    def run_rows(batch: Batch) -> float:
        usual = batch_rows(batch.width)
        if not (task.by or task.periods):
            return usual / 2
        wanted = min(PART_ROWS * split_into.get(batch.source, 1), MOST_VALUES // batch.width)
        return max(wanted, FEWEST_BATCHES * usual)

    for run in _runs(batches, run_rows):
        parts = defaultdict[str, list[Batch]](list)
        for source, of_one_input in groupby(run, lambda batch: batch.source):
            kept = []
            for batch in of_one_input:
                batch, rows, dropped = screened(batch, task.drop_missing, task.periods)
                skipped.update(rows=rows, dropped=dropped)
                kept.append(batch)
            for found, (name, part) in enumerate(_split(join(kept), task, seen), 1):
                split_into[source] = found
                count = RowCount.of(len(part), part.weights)
                typical = count.weight / count.effective_rows  # the weight of one of these rows
                parts[name].append(replace(part, before=weights[name, source] / typical))
                weights[name, source] += count.weight
                skipped["rows"] -= len(part)
        yield from ((name, partial(iter, own)) for name, own in parts.items())


def _runs(batches: Iterable[Batch], run_rows: Callable[[Batch], float]) -> Iterator[list[Batch]]:
    """About so many rows at a time. Where an input is cut depends on that input alone."""
    run: list[Batch] = []
    rows = 0
    for _, of_one_input in groupby(batches, lambda batch: batch.source):
        own = 0
        for batch in of_one_input:
            run.append(batch)
            rows, own, wanted = rows + len(batch), own + len(batch), run_rows(batch)
            if own >= wanted:
                yield run
                run, rows, own = [], 0, 0
        if rows >= wanted:
            yield run
            run, rows = [], 0
    if run:
        yield run


def _split(batch: Batch, task: Task, seen: set[str]) -> Iterator[tuple[str, Batch]]:
    if not len(batch):
        return
    if (groups := task.periods(batch) if task.periods else batch.groups) is None:
        yield "", batch
        return
    members = _members(groups, task.groups)
    seen.update(name for name, _ in members)
    task.check_groups(seen)
    most = 2 * FEWEST_BATCHES * batch_rows(batch.width)  # for a group that has most of a long run
    for name, rows in members:
        yield from ((name, batch.take(own)) for own in np.array_split(rows, -(-len(rows) // most)))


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
