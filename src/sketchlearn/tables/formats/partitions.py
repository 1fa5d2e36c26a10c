"""Dask arrays and frames, a partition to a piece."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sketchlearn.base.errors import InputError
from sketchlearn.tables.batch import Batch
from sketchlearn.tables.formats.memory import memory_pieces
from sketchlearn.tables.pieces import Columns, Header, Piece, Selection

GLIMPSE = 1 << 18  # values of a partition that are brought to the client


def is_dask(data: object) -> bool:
    """Wrappers such as xarray's have Dask's method even when they hold no graph."""
    return hasattr(data, "__dask_graph__") and data.__dask_graph__() is not None


def partitions(collection: Any, na: Sequence[str]) -> list[Piece]:
    if not hasattr(collection, "to_delayed") or not 0 < getattr(collection, "ndim", 0) <= 2:
        raise InputError("of Dask's collections, only frames and 2-D arrays are tables")
    if hasattr(collection, "rechunk"):
        whole_rows = collection.rechunk({1: -1}) if collection.numblocks[1:] > (1,) else collection
        return [Partition(lazy, na) for lazy in whole_rows.to_delayed().ravel()]
    return [Partition(lazy, na) for lazy in collection.to_delayed()]


def pieces_of(source: Any, name: str, selection: Selection) -> list[Piece]:
    """What a worker reads: a piece of a file, or a partition that Dask has computed for it."""
    if isinstance(source, Piece):
        return [source]
    private = selection if selection.private else None
    return memory_pieces(source, name, 1, private, selection.options.na)


def _spaced(rows: Any) -> Any:
    return getattr(rows, "iloc", rows)[:: 1 + rows.size // GLIMPSE]


class Glimpsed(Piece):
    """Rows that a cluster's workers read in full. Here, only a glimpse of them is seen."""

    glimpsed = True

    @cached_property
    @abstractmethod
    def _glimpse(self) -> list[Piece]: ...

    def header(self) -> Header | None:
        return next((piece.header() for piece in self._glimpse), None)

    def preview(self, names: Sequence[str]) -> Iterator[Columns]:
        for piece in self._glimpse:
            yield from piece.preview(names)

    def batches(self, selection: Selection) -> Iterator[Batch]:
        for piece in self._glimpse:
            yield from piece.batches(selection)


@dataclass
class Partition(Glimpsed):
    """Its glimpse is evenly spaced rows of `lazy`."""

    lazy: Any
    na: Sequence[str]
    name = "the Dask collection"

    @cached_property
    def _glimpse(self) -> list[Piece]:
        from dask import delayed

        return memory_pieces(delayed(_spaced)(self.lazy).compute(), self.name, 1, na=self.na)
