"""Arrays, data frames and iterables of them."""

import copy
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from sketchlearn.base.arrays import Array, on_gpu, on_host
from sketchlearn.base.errors import InputError, need
from sketchlearn.tables import arrow_types
from sketchlearn.tables.batch import Batch, batch_rows
from sketchlearn.tables.columns import Converter
from sketchlearn.tables.formats import objects
from sketchlearn.tables.names import check_width, default_names, matching
from sketchlearn.tables.pieces import NUMBER, Columns, Header, Piece, Rewindable, Selection
from sketchlearn.tables.stored_types import NULLABLE, is_nullable
from sketchlearn.tables.text.numbers import JUDGED_CELLS, Notation, notation_for

PIECES = 32  # so that the pilot sample is spread over the rows


def is_instance(value: Any, module: str, *names: str) -> bool:
    """Test against a class of an optional library, without importing that library."""
    library = sys.modules.get(module)
    return library is not None and isinstance(value, tuple(getattr(library, n) for n in names))


def in_memory(data: Any, private: bool = False) -> bool:
    """Whether `data` is one whole table, as opposed to an iterable of them."""
    if isinstance(data, list | tuple):
        return not data or not all(_is_block(item, private) for item in data)
    return isinstance(data, dict | pa.Table | pa.RecordBatch) or hasattr(data, "shape")


def _is_block(item: Any, private: bool) -> bool:
    """Whether an item of a list is some rows, and not one row."""
    if isinstance(item, list | tuple):
        # In a private sketch a list is a row, or else its cells would decide how all are read.
        return not item or (not private and all(map(objects.is_sequence, item)))
    return len(getattr(item, "shape", ())) >= 2


def memory_pieces(
    data: Any,
    name: str,
    pieces: int = PIECES,
    private: Selection | None = None,
    na: Sequence[str] = (),
) -> list[Piece]:
    """For a `private` selection, no row has a say in how another is read."""
    table = _as_table(data, name, private)
    kind = ArrowPiece if isinstance(table, pa.Table) else ArrayPiece
    return sliced(kind, table, name, pieces, na)


def sliced(
    kind: "type[Slice]", table: Any, name: str, pieces: int = PIECES, na: Sequence[str] = ()
) -> list[Piece]:
    rows = table.shape[0]
    step = max(-(-rows // pieces), batch_rows(table.shape[1]))
    return [kind(table, start, min(start + step, rows), name, na) for start in range(0, rows, step)]


def _as_table(data: Any, name: str, private: Selection | None) -> Any:
    """An Arrow table if the data has names or text, and otherwise a matrix of numbers."""
    if private and isinstance(data, list | tuple):
        return _from_columns(objects.private_columns(data, private), private)
    if is_instance(data, "pandas", "Series") or is_instance(data, "polars", "Series"):
        data = data.to_frame()
    if is_instance(data, "pandas", "DataFrame"):
        if list(data.columns) == list(range(data.shape[1])):  # pandas' stand-in for no names
            if all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in data.dtypes):
                return data.to_numpy()
            data = data.set_axis(default_names(data.shape[1]), axis=1)
        return _from_columns(data.items(), private)
    if is_instance(data, "polars", "DataFrame"):
        return from_polars(data)
    if isinstance(data, dict):
        return _from_columns(data.items(), private)
    if hasattr(type(data), "__arrow_c_stream__") and not isinstance(data, pa.ChunkedArray):
        return pa.table(data)
    if is_instance(data, "scipy.sparse", "spmatrix", "sparray"):
        return data.tocsr()
    if on_gpu(data) and (matrix := _device_matrix(data)) is not None:
        return matrix
    data = on_host(data)
    try:
        array = np.asanyarray(data) if np.ma.isMaskedArray(data) else np.asarray(data)
    except ValueError:
        raise InputError(f"the rows of {name} differ in length, or a cell is a list") from None
    if array.dtype.kind in "US" and isinstance(data, list | tuple):
        array = np.array(data, object)  # NumPy would spell the numbers beside the text its own way
    if array.dtype.names:
        return _from_columns(((field, array[field]) for field in array.dtype.names), private)
    if array.ndim not in (1, 2):
        raise InputError(f"{name} has shape {array.shape}; a table needs rows and columns")
    array = array[:, None] if array.ndim == 1 else array
    check_width(array.shape[1], name)
    if array.dtype.kind in "OUM":
        return _from_columns(zip(default_names(array.shape[1]), array.T, strict=True), private)
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} holds {array.dtype}, not real numbers")
    return array


def from_polars(frame: Any) -> pa.Table:
    """Arrow has no integers of 128 bits, so those come as their digits."""
    wide = [name for name, kind in frame.schema.items() if "Int128" in str(kind)]
    nested = [name for name in wide if frame.schema[name].is_nested()]
    frame = frame.with_columns(frame[name].cast(str) for name in wide if name not in nested)
    return frame.with_columns(**dict.fromkeys(nested)).to_arrow()


def _device_matrix(data: Any) -> Any:
    """Numba's view of it, if it is a C-contiguous matrix of numbers. Kernels read no other."""
    cuda = need("numba.cuda", "cuda", "an array on a GPU")
    cuda.synchronize()  # PyTorch does not say which stream may still be writing it
    matrix = data if hasattr(data, "copy_to_host") else cuda.as_cuda_array(data)
    size, is_numeric = matrix.dtype.itemsize, matrix.dtype.kind in "iuf" and matrix.ndim == 2
    return matrix if is_numeric and matrix.strides == (matrix.shape[1] * size, size) else None


def _from_columns(items: Iterable[tuple[Any, Any]], private: Selection | None) -> pa.Table:
    pairs, notes = [], dict[str, dict[bytes, bytes]]()
    for label, values in items:
        name = str(label).encode(errors="backslashreplace").decode()
        places = arrow_types.element_places(name, private.schema.names) if private else {}
        if private and objects.holds_objects(values):
            notes |= dict.fromkeys([name, *places], arrow_types.UNTYPED)
        elif is_nullable(getattr(values, "dtype", None)) and hasattr(values, "isna"):
            notes[name] = NULLABLE
        if places and objects.holds_objects(values):
            pairs += [(n, objects.as_text(objects.elements(values, k))) for n, k in places.items()]
        else:
            pairs.append((name, objects.arrow_column(values, cellwise=private is not None)))
    if len({len(values) for _, values in pairs}) > 1:
        raise InputError("the columns differ in length")
    fields = [pa.field(n, v.type, metadata=notes.get(n)) for n, v in pairs]
    return pa.Table.from_arrays([values for _, values in pairs], schema=pa.schema(fields))


@dataclass
class Slice(Piece):
    """Some rows of a table that can be sliced."""

    data: Any
    start: int
    stop: int
    name: str
    na: Sequence[str] = ()  # text cells that the user calls missing
    above: Callable[[], int] = int  # gives the rows of the same input that came before `data`

    def __post_init__(self) -> None:
        self.extent, self.first_row = self.stop - self.start, self.start

    def _spans(self, width: int) -> Iterator[tuple[slice, float]]:
        size = batch_rows(width)
        for start in range(self.start, self.stop, size):
            stop = min(start + size, self.stop)
            yield slice(start, stop), (stop - self.start) / (self.stop - self.start)

    def _row_namer(self, span: slice) -> Callable[[int], str]:
        return lambda index: f"row {self.above() + span.start + index + 1:,}"


class ArrayPiece(Slice):
    def header(self) -> Header:
        matrix = self.data
        names = default_names(matrix.shape[1])
        form = {"b": "boolean", "f": "float"}.get(matrix.dtype.kind, "integer")
        return Header(dict.fromkeys(names, NUMBER), False, dict.fromkeys(names, form))

    def preview(self, names: Sequence[str]) -> Iterator[Columns]:
        found = matching(names, default_names(self.data.shape[1]))
        for span, _ in self._spans(self.data.shape[1]) if found else ():
            rows = self._rows(span)
            yield {name: _matrix_column(rows, own) for name, own in found.items()}

    def batches(self, selection: Selection) -> Iterator[Batch]:
        header, schema = self.header(), selection.schema
        convert = Converter(self, selection, header, notation_for(selection))
        binding = convert.binding
        # An absent column has the position -1.
        chosen = [int(binding.stored.get(name, "x-1")[1:]) for name in schema.numbers]
        others = [binding.stored.get(name) for name in (*schema.dates, *schema.categories)]
        others += [binding.weights, binding.by, *binding.carried]
        for span, done in self._spans(len(header.kinds)):
            rows = self._rows(span)
            # Always a copy, since a stream may refill its buffer.
            numbers = np.ma.filled(rows.astype(np.float64, order="F"), np.nan)
            if chosen != list(range(numbers.shape[1])):
                numbers = numbers.T[chosen].T
                numbers[:, np.less(chosen, 0)] = np.nan
            cells = {name: _matrix_column(rows, name) for name in others if name}
            yield replace(convert(cells, self._row_namer(span), numbers), done=done)

    def _rows(self, span: slice) -> Array:
        rows = self.data[span]
        rows = rows.toarray() if hasattr(rows, "toarray") else rows
        return on_host(rows)


def _matrix_column(rows: Array, name: str) -> pa.Array:
    """A copy of the column x0, x1, … of a matrix."""
    column = rows[:, int(name[1:])]
    kind = {"i": np.int64, "u": np.uint64}.get(column.dtype.kind, np.float64)
    return pa.array(np.array(column, kind), mask=np.ma.getmaskarray(column))


class ArrowPiece(Slice):
    def header(self, selection: Selection | None = None) -> Header:
        return self._header(Notation(), selection)

    def _header(self, notation: Notation, selection: Selection | None = None) -> Header:
        schema = arrow_types.flat_schema(self.data.schema)
        if selection and selection.private:
            header = arrow_types.describe_privately(schema, selection.schema.names, self.name)
        else:
            head = arrow_types.plain_columns(self.data.slice(0, JUDGED_CELLS), self.na)
            known = selection.not_numbers if selection else ()
            header = arrow_types.describe(schema, head, notation, self.name, known)
        return replace(header, named=list(header.kinds) != default_names(len(header.kinds)))

    def preview(self, names: Sequence[str]) -> Iterator[Columns]:
        found = matching(names, arrow_types.flat_schema(self.data.schema).names)
        needed = arrow_types.stored_names(found.values(), self.data.schema)
        for span, _ in self._spans(len(found)) if found else ():
            cells = arrow_types.plain_columns(self.data[span].select(needed), self.na)
            yield {name: cells[own] for name, own in found.items()}

    def batches(self, selection: Selection) -> Iterator[Batch]:
        notation = notation_for(selection)
        header = self._header(notation, selection)
        convert = Converter(self, selection, header, notation)
        needed = arrow_types.stored_names(convert.binding.names, self.data.schema)
        for span, done in self._spans(len(selection.schema)):
            cells = arrow_types.plain_columns(
                self.data[span].select(needed), self.na, convert.coded
            )
            yield replace(convert(cells, self._row_namer(span)), done=done)


class IterablePiece(Piece):
    """A one-shot iterable of arrays or frames."""

    once = True
    name = "the stream"

    def __init__(
        self, items: Iterable[Any], private: Selection | None = None, na: Sequence[str] = ()
    ) -> None:
        self._private, self._na = private, na
        self._pieces = Rewindable(self._split(items), detach=copy.deepcopy)

    def _split(self, items: Iterable[Any]) -> Iterator[Piece]:
        for number, item in enumerate(items, 1):
            name = f"block {number}"
            if isinstance(item, np.ndarray | list | tuple):
                if len(item) == 0:
                    continue
                if not any(objects.is_sequence(row) or isinstance(row, np.void) for row in item):
                    raise InputError(f"{name} is flat; give each block both rows and columns")
            yield from memory_pieces(item, name, pieces=1, private=self._private, na=self._na)

    def header(self) -> Header | None:
        return next((piece.header() for piece in self._pieces.ahead()), None)

    def preview(self, names: Sequence[str]) -> Iterator[Columns]:
        for piece in self._pieces.ahead():
            if not matching(names, getattr(piece.header(), "kinds", ())):
                return  # or else a stream without these columns would be held to its end
            for cells in piece.preview(names):
                yield {name: pa.concat_arrays([column]) for name, column in cells.items()}

    def batches(self, selection: Selection) -> Iterator[Batch]:
        for piece in self._pieces:
            for batch in piece.batches(selection):
                self.learn_from(piece)
                yield replace(batch, done=None)
