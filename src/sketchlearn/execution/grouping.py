"""Split the rows of a pass by group, and count how many of each group have come before."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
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

GROUPED_BATCHES = 4  # that are joined before they are split by group, so that few parts are tiny


def by_group(
    task: Task, parcels: Iterable[Parcel], threads: int, skipped: Counter[str]
) -> Iterator[tuple[str, Parcel]]:
    """Parcels of one group each, whose rows know how many of that group came before them.

    Workers still open the table's parcels, but only this thread sees all the rows in order.
    `skipped` counts the rows that are in no parcel, and those of them that were dropped.
    """
    weights, seen = defaultdict[tuple[str, str], float](float), set[str]()
    batches = chain.from_iterable(ordered_map(lambda parcel: list(parcel()), parcels, threads))
    for run in _runs(batches, GROUPED_BATCHES if task.by or task.periods else 1):
        parts = defaultdict[str, list[Batch]](list)
        for source, of_one_input in groupby(run, lambda batch: batch.source):
            kept = []
            for batch in of_one_input:
                batch, rows, dropped = screened(batch, task.drop_missing, task.periods)
                skipped.update(rows=rows, dropped=dropped)
                kept.append(batch)
            for name, part in _split(join(kept), task, seen):
                count = RowCount.of(len(part), part.weights)
                typical = count.weight / count.effective_rows  # the weight of one of these rows
                parts[name].append(replace(part, before=weights[name, source] / typical))
                weights[name, source] += count.weight
                skipped["rows"] -= len(part)
        yield from ((name, partial(iter, own)) for name, own in parts.items())


def _runs(batches: Iterable[Batch], factor: int) -> Iterator[list[Batch]]:
    """About so many batches' worth at a time. Where an input is cut depends on that input alone."""
    run: list[Batch] = []
    rows = 0
    for _, of_one_input in groupby(batches, lambda batch: batch.source):
        own = 0
        for batch in of_one_input:
            run.append(batch)
            rows, own, wanted = (
                rows + len(batch),
                own + len(batch),
                factor * batch_rows(batch.width) / 2,
            )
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
    yield from ((name, batch.take(rows)) for name, rows in members)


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
