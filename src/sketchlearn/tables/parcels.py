"""Parcels: the rows that one worker takes from bytes to batches.

Going through a table's parcels is the serial part of a pass, and opening them is the part that
threads share. They are cut by the input alone, so the number of threads never changes a result.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import Generic, TypeAlias, TypeVar

from sketchlearn.tables.batch import Batch, batch_rows, join

# Each is opened at most once, and never before an earlier one has been started.
Parcel: TypeAlias = Callable[[], Iterable[Batch]]
T = TypeVar("T")


def opened(parcels: Iterable[Parcel]) -> Iterator[Batch]:
    for parcel in parcels:
        yield from parcel()


def ready(batches: Iterable[Batch]) -> Iterator[Parcel]:
    """A parcel for each of some batches that are already typed."""
    return (partial(list, [batch]) for batch in batches)


def placed(batches: Iterable[Batch], before: int = 0) -> Iterator[Batch]:
    """One input's batches, each knowing its place. Small ones are joined, to save time."""
    run: list[Batch] = []
    rows = 0
    for batch in batches:
        run.append(batch)
        rows += len(batch)
        if 2 * rows >= batch_rows(batch.width):
            yield replace(join(run), before=before)
            run, rows, before = [], 0, before + rows
    if run:
        yield replace(join(run), before=before)


class Relay(Generic[T]):
    """Parcels that may be opened side by side, though now and then one needs the earlier ones.

    Each leaves a finding. One that asks for the findings before its own waits until they are made.
    """

    def __init__(self) -> None:
        self._findings: list[Future[T]] = []

    def parcel(self, read: Callable[[Callable[[], list[T]]], tuple[list[Batch], T]]) -> Parcel:
        """`read` is given a function for the earlier findings, and returns batches and its own."""
        earlier, own = partial(self.findings, len(self._findings)), Future[T]()
        self._findings.append(own)

        def parcel() -> list[Batch]:
            try:
                batches, finding = read(earlier)
            except BaseException as error:
                own.set_exception(error)
                raise
            own.set_result(finding)
            return batches

        return parcel

    def findings(self, count: int | None = None) -> list[T]:
        return [finding.result() for finding in self._findings[:count]]
