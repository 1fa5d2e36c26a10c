"""NumPy's .npy files, read without a memory map, which kills the process if the file is cut."""

import io
import math
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
from numpy.lib import format as npy

from sketchlearn.base.arrays import Array
from sketchlearn.base.errors import InputError
from sketchlearn.tables.formats.memory import ArrayPiece, memory_pieces, sliced
from sketchlearn.tables.locations.urls import File
from sketchlearn.tables.names import check_width
from sketchlearn.tables.pieces import Piece, Selection


@dataclass(frozen=True)
class NpyMatrix:
    """A matrix of numbers in a file. Slicing it reads those rows."""

    path: File
    shape: tuple[int, int]
    dtype: np.dtype
    offset: int
    by_column: bool

    def __getitem__(self, span: slice) -> Array:
        (height, width), rows = self.shape, span.stop - span.start
        with self.path.open("rb") as file:
            if not self.by_column:
                return self._values(file, span.start * width, rows * width).reshape(rows, width)
            return np.array(
                [self._values(file, column * height + span.start, rows) for column in range(width)]
            ).T

    def _values(self, file: BinaryIO, start: int, count: int) -> Array:
        file.seek(self.offset + start * self.dtype.itemsize)
        data = file.read(count * self.dtype.itemsize)
        if len(data) < count * self.dtype.itemsize:
            raise InputError(f"{self.path} is cut short")
        return np.frombuffer(data, self.dtype)


def npy_pieces(path: File, private: Selection | None) -> list[Piece]:
    with path.open("rb") as file:
        try:
            first_version = npy.read_magic(file) == (1, 0)
            read_header = npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0
            shape, by_column, dtype = read_header(file)
            offset, size = file.tell(), file.seek(0, io.SEEK_END)
            short = offset + math.prod(shape) * dtype.itemsize > size and not dtype.hasobject
            if short or min(shape, default=0) < 0:
                raise ValueError(f"it does not hold the {shape} values that its header promises")
            is_matrix = dtype.kind in "biuf" and len(shape) in (1, 2)
            file.seek(0)
            whole = None if is_matrix else np.load(io.BytesIO(file.read()), allow_pickle=False)
        except InputError:
            raise
        except Exception as error:  # NumPy's header parser raises many kinds
            raise InputError(
                f"{path} is damaged, cut short or not an array of numbers: {error}"
            ) from None
    if whole is not None:
        return memory_pieces(whole, str(path), private=private)
    width = shape[1] if len(shape) == 2 else 1
    check_width(width, str(path))
    matrix = NpyMatrix(path, (shape[0], width), dtype, offset, by_column)
    return sliced(ArrayPiece, matrix, str(path))
