"""A table: its pieces in order, and the columns chosen from them."""

import io
import itertools
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from sketchlearn.base.errors import InputError, listing
from sketchlearn.base.files import PathLike
from sketchlearn.tables import kinds
from sketchlearn.tables.batch import Batch
from sketchlearn.tables.beside import Beside
from sketchlearn.tables.formats import memory
from sketchlearn.tables.formats.choosing import file_pieces
from sketchlearn.tables.formats.partitions import is_dask, partitions
from sketchlearn.tables.formats.spark import is_spark, spark_pieces
from sketchlearn.tables.formats.streams import ScannedPiece, is_arrow_stream, stream_blocks
from sketchlearn.tables.locations.paths import find_files
from sketchlearn.tables.locations.stamps import Stamp, unchanged, watched
from sketchlearn.tables.locations.urls import File
from sketchlearn.tables.names import NOT_CHOSEN, as_names, default_names
from sketchlearn.tables.parcels import Parcel, opened, ready
from sketchlearn.tables.pieces import INDEX, Choice, LateColumns, Piece, ReadOptions, Selection
from sketchlearn.tables.schema import Schema

__all__ = ["Choice", "ReadOptions", "Table", "as_names"]

PILOT_PIECES = 32  # spread over the table, so that a sorted one still gives a fair sample
FEWEST_PARCELS = 8  # that whole pieces must make, or the threads would not share them evenly
BUNDLE = 50_000  # rows, or bytes of text, up to which small pieces go in one parcel


class Table:
    """Anything that users may pass as data, ready to be read batch by batch.

    `schema` has the columns that `choice` keeps, and `left_out` the reason for each of the others.
    A `remote` table is read by a cluster's workers, which call `piece.parcels(table.selection)`.
    """

    def __init__(
        self,
        data: Any,
        choice: Choice = Choice(),  # noqa: B008
        options: ReadOptions = ReadOptions(),  # noqa: B008
        *,
        remote: bool = False,
        glance: bool = False,
    ) -> None:
        """A caller who lets it `glance` must be ready for `LateColumns`, and `look_further`."""
        options = options.checked()
        data = data.data if memory.is_instance(data, "xarray", "DataArray") else data
        self.remote = remote or is_dask(data) or is_spark(data)
        self.remarks: list[str] = []
        self.files: list[File] = []
        self.inputs: list[PathLike] = []  # what an output must not replace
        self.stamps: dict[str, Stamp] = {}  # of the files, by the name that their pieces have
        with unchanged(self.stamps.values()):
            self.pieces = self._open(data, options, choice)
        self.once = any(piece.once for piece in self.pieces)
        self.pilot_saw_all = False
        self._starts = [0, *itertools.accumulate(piece.extent or 0 for piece in self.pieces)]
        self._extent = 0 if self.once else self._starts[-1]
        self._replay: dict[int, tuple[deque[Batch], Iterator[Parcel]]] = {}
        self._beside = Beside.of(choice, self._known_rows())
        if remote and not is_dask(data) and (self.once or not self.files):
            raise InputError("a cluster reads files or a Dask collection, not a stream or an array")
        self._choose = partial(self._select, choice, options)
        for piece in self.pieces[:1]:  # only the first piece's header settles the columns
            piece.may_glance = glance and not (self.once or self.remote)
        with unchanged(self.stamps.values()):
            try:
                self.selection = _private(choice, options) or self._choose()
            except (InputError, LateColumns):  # a column that was asked for may lie further down
                if not isinstance(self.pieces[0] if self.pieces else None, ScannedPiece):
                    raise
                self.look_further()

    def look_further(self) -> None:
        """Settle the columns again, from more than a glance."""
        self.pieces[0].may_glance = False
        self.selection = self._choose()

    def _select(self, choice: Choice, options: ReadOptions) -> Selection:
        for index, piece in enumerate(self.pieces):
            if header := piece.header():
                listed = replace(
                    choice,
                    columns=None if choice.columns is None else as_names(choice.columns),
                    exclude=as_names(choice.exclude),
                    categories=as_names(choice.categories),
                )
                return kinds.select(self.pieces[index:], header, listed, options)
        if choice.schema is None:
            raise InputError(f"{listing(self.files, 3) or 'the input'}: there are no rows to read")
        weights, by = (n if isinstance(n, str) else None for n in (choice.weights, choice.by))
        return Selection(choice.schema, weights, by, fixed=True, options=options)

    @property
    def schema(self) -> Schema:
        return self.selection.schema

    @property
    def weights(self) -> str | None:
        """The column of weights, as the table spells it."""
        return self.selection.weights

    @property
    def by(self) -> str | None:
        """The column of groups, as the table spells it."""
        return self.selection.by

    @property
    def identifiers(self) -> list[str]:
        """The numeric identifiers that were kept."""
        return list(self.selection.identifiers)

    @property
    def left_out(self) -> dict[str, str]:
        """Why each other column met so far is not read. The weights and groups are read."""
        if self.selection.private:
            return {}
        reason = "not in the first input" if self.selection.automatic else NOT_CHOSEN
        later = {name: reason for piece in self.pieces for name in piece.unexpected}
        return self.selection.left_out | later

    @property
    def absent(self) -> list[str]:
        """The columns of the schema that some piece read so far lacks."""
        return list(dict.fromkeys(name for piece in self.pieces for name in piece.absent))

    @property
    def notes(self) -> list[str]:
        """What the user should know about how the table has been read so far."""
        notes = self.remarks + [note for piece in self.pieces for note in piece.notes]
        notes += [
            f"{piece.name} lacks {listing(piece.absent)}, which counted as missing"
            for piece in self.pieces
            if piece.absent
        ]
        return list(dict.fromkeys(notes))

    @property
    def device_array(self) -> Any:
        """The table, if it is an array on a GPU whose columns are all features, in order."""
        array: Any = getattr(self.pieces[0], "data", None) if self.pieces else None
        if not hasattr(array, "copy_to_host") or self._beside or self.selection.options.na:
            return None
        features, names = self.schema.numbers, default_names(array.shape[1])
        plain = not (self.weights or self.by) and len(features) == len(names) == len(self.schema)
        in_order = list(features) == names or set(features) != set(names)
        return array if plain and in_order else None

    @property
    def is_weighted(self) -> bool:
        return bool(self.weights) or self._beside.weights is not None

    def batches(self) -> Iterator[Batch]:
        """Every row, in order, with any columns that are carried."""
        with unchanged(self.stamps.values()):
            for index, piece in enumerate(self.pieces):
                read = watched(piece.batches(self.selection), self.stamps.get(piece.name))
                start = piece.first_row
                for batch in read:
                    yield self._stamped(index, replace(batch, before=start))
                    start += len(batch)

    def parcels(self, whole_pieces: bool = True) -> Iterator[Parcel]:
        """Every row, in order.

        Where there are enough pieces to go round, a worker takes whole ones, and reads them too.
        A stream, or a piece that is much of the table, is read here and handed on bit by bit.
        """
        bundle: list[int] = []
        with unchanged(self.stamps.values()):
            for index, piece in enumerate(self.pieces):
                share = (piece.extent or 0) / self._extent if self._extent else 1 / len(self.pieces)
                whole = whole_pieces and not piece.once and share <= 1 / FEWEST_PARCELS
                bundle += [index] * whole
                has_room = whole and 0 < self._starts[index + 1] - self._starts[bundle[0]] < BUNDLE
                if bundle and (not has_room or index == len(self.pieces) - 1):
                    yield partial(opened, chain.from_iterable(map(self._parcels, bundle)))
                    bundle = []
                if not whole:
                    held, rest = self._replay.pop(index, (deque(), None))
                    yield from chain(ready(_drained(held)), rest or self._parcels(index))

    def pilot(self, rows: int, enough: Callable[[], bool]) -> Iterator[Batch]:
        """About so many rows from the starts of pieces spread over the table, and more if need be.

        Rows taken from a stream are kept, and `parcels` gives them again.
        """
        count = min(len(self.pieces), PILOT_PIECES)
        spread = np.linspace(0, len(self.pieces) - 1, count).round().astype(int).tolist()
        finished = 0
        for turn, index in enumerate(dict.fromkeys([*spread, *range(len(self.pieces))])):
            if turn >= count and enough():
                break
            piece, parcels, wanted = self.pieces[index], self._parcels(index), rows / count
            held: deque[Batch] = deque()
            if piece.once:
                self._replay[index] = (held, parcels)
            for parcel in parcels:
                batches = list(parcel())
                held.extend(batches if piece.once else ())
                yield from batches
                wanted -= sum(map(len, batches))
                if wanted <= 0 and enough():
                    break
            else:
                finished += 1
        self.pilot_saw_all = finished == len(self.pieces) and not self.remote

    def _parcels(self, index: int) -> Iterator[Parcel]:
        piece = self.pieces[index]
        for parcel in watched(piece.parcels(self.selection), self.stamps.get(piece.name)):
            yield partial(self._opened, index, parcel)

    def _opened(self, index: int, parcel: Parcel) -> Iterator[Batch]:
        return (self._stamped(index, batch) for batch in parcel())

    def _stamped(self, index: int, batch: Batch) -> Batch:
        """With what the table knows of a piece's batch: its input, and how much has been read."""
        piece = self.pieces[index]
        read = self._starts[index] + (batch.done or 0) * (piece.extent or 0)
        done = read / self._extent if self._extent else None
        return replace(
            self._beside.added_to(batch, int(batch.before)), source=piece.name, done=done
        )

    def _known_rows(self) -> int | None:
        """The number of rows, if they all lie in one array or frame."""
        if len(self.files) > 1 or not all(isinstance(p, memory.Slice) for p in self.pieces):
            return None
        return sum(int(piece.extent or 0) for piece in self.pieces)

    def _open(self, data: Any, options: ReadOptions, choice: Choice) -> list[Piece]:
        data = [data] if isinstance(data, str | os.PathLike) else data
        if isinstance(data, Iterator) and not (
            isinstance(data, io.IOBase) or is_arrow_stream(data)
        ):
            head = list(itertools.islice(data, 1))
            data = itertools.chain(head, data)
            data = list(data) if _are_paths(head) else data  # such as Path.glob()
        if isinstance(data, list | tuple) and _are_paths(data):
            return self._open_files(data, options, choice)
        options.check_without_files()
        if is_dask(data):
            return partitions(data, options.na)
        if is_spark(data):
            return spark_pieces(data, options.na)
        private = _private(choice, options)
        if is_arrow_stream(data):
            return [memory.IterablePiece(stream_blocks(data), private, options.na)]
        if memory.in_memory(data, choice.private):
            return memory.memory_pieces(data, "the table", private=private, na=options.na)
        if not isinstance(data, Iterable) or isinstance(data, bytes | io.IOBase):
            raise InputError(
                f"cannot read a table from {type(data).__name__}; pass paths, an array, "
                "a data frame, or an iterable of arrays or frames"
            )
        return [memory.IterablePiece(data, private, options.na)]

    def _open_files(
        self, paths: Sequence[PathLike], options: ReadOptions, choice: Choice
    ) -> list[Piece]:
        found = find_files(paths, self.remarks)
        if self.remote:  # workers have their own working folders
            found = [replace(file, path=file.path and file.path.absolute()) for file in found]
        self.files = [file.path for file in found if file.path]
        # A Delta table's log names its files, and those are never rewritten.
        plain = [file.path for file in found if file.path and not file.is_delta]
        self.stamps |= {str(path): Stamp.of(path) for path in plain if path.is_file()}
        self.inputs = [path for file in found for path in file.local_paths()]
        if choice.schema is not None:  # an empty shard is fine, whatever its name says
            empty = {stamp.path for stamp in self.stamps.values() if stamp.size == 0}
            found = [file for file in found if file.path not in empty]
        private = _private(choice, options)
        return [piece for file in found for piece in file_pieces(file, options, private)]


def typed_columns(paths: Sequence[PathLike], options: ReadOptions) -> dict[str, str]:
    """Each column's form as its stored type gives it: "text", or "unknown" in a text file."""
    for file in find_files(paths, []):
        for piece in file_pieces(file, options.checked(), None):
            if header := piece.header():
                other = "text" if piece.typed else "unknown"
                names = [name for name, kind in header.kinds.items() if kind != INDEX]
                return {name: header.forms.get(name, other) for name in names}
    raise InputError(f"{listing(paths, 3)}: there are no rows to read")


def _private(choice: Choice, options: ReadOptions) -> Selection | None:
    """The selection of a private sketch, which is made without a look at the table."""
    if not choice.private or choice.schema is None:
        return None
    by = choice.by if isinstance(choice.by, str) else None
    return Selection(
        choice.schema, by=by, fixed=True, private=True, in_order=choice.in_order, options=options
    )


def _drained(batches: deque[Batch]) -> Iterator[Batch]:
    while batches:
        yield batches.popleft()


def _are_paths(items: Sequence[Any]) -> bool:
    return bool(items) and all(isinstance(item, str | os.PathLike) for item in items)
