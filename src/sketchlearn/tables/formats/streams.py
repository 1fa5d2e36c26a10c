"""Arrow's streams of record batches: from a database, a Spark task or a library's reader."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa

from sketchlearn.base.errors import InputError
from sketchlearn.tables.batch import Batch, batch_rows
from sketchlearn.tables.formats.memory import ArrowPiece, from_polars, is_instance
from sketchlearn.tables.pieces import Columns, Header, Piece, Selection

BLOCK_BYTES = 1 << 24  # a row may hold long texts or lists, so rows alone do not bound a block


def is_arrow_stream(data: object) -> bool:
    """Frames in memory also offer a stream, but they can be sampled throughout and read again."""
    is_frame = any(is_instance(data, name, "DataFrame", "Series") for name in ("pandas", "polars"))
    in_memory = is_frame or isinstance(data, pa.Table | pa.RecordBatch)
    return _is_lazy(data) or (hasattr(type(data), "__arrow_c_stream__") and not in_memory)


def _is_lazy(data: object) -> bool:
    return is_instance(data, "polars", "LazyFrame")


def stream_blocks(stream: Any, rows: int | None = None) -> Iterator[pa.Table]:
    """The rows of anything with `__arrow_c_stream__`, or of a polars query."""
    if _is_lazy(stream):
        frames = stream.collect_batches()
        yield from blocks_of((b for frame in frames for b in from_polars(frame).to_batches()), rows)
        return
    try:
        yield from blocks_of(pa.RecordBatchReader.from_stream(stream), rows)
    except (pa.ArrowException, OSError) as error:
        reason = " ".join(str(error).split())
        raise InputError(f"cannot read a table from {type(stream).__name__}: {reason}") from None


def blocks_of(batches: Iterable[pa.RecordBatch], rows: int | None = None) -> Iterator[pa.Table]:
    """Join small batches into tables of so many rows, since each costs a little to look at."""
    held: list[pa.RecordBatch] = []
    count = size = 0
    for batch in batches:
        held.append(batch)
        count, size = count + len(batch), size + batch.nbytes
        if count >= (rows or batch_rows(batch.num_columns)) or size >= BLOCK_BYTES:
            yield pa.Table.from_batches(held)
            held, count, size = [], 0, 0
    if count:
        yield pa.Table.from_batches(held)


class ScannedPiece(Piece):
    """Rows that a library can read from their start again and again, a block at a time."""

    na: Sequence[str] = ()

    @abstractmethod
    def blocks(self) -> Iterator[tuple[pa.Table, float | None]]:
        """Each block, with the share of the piece that has been read."""

    def header(self) -> Header | None:
        return next((self._piece(block).header() for block, _ in self.blocks()), None)

    def preview(self, names: Sequence[str]) -> Iterator[Columns]:
        for block, _ in self.blocks():
            yield from self._piece(block).preview(names)

    def batches(self, selection: Selection) -> Iterator[Batch]:
        above = 0
        for block, done in self.blocks():
            piece = self._piece(block, partial(int, above))
            yield from (replace(batch, done=done) for batch in piece.batches(selection))
            self.learn_from(piece)
            above += len(block)

    def _piece(self, block: pa.Table, above: Callable[[], int] = int) -> ArrowPiece:
        return ArrowPiece(block, 0, len(block), self.name, self.na, above)
