"""Look at a table's stored cells before reading it, in order to settle its columns."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa

from sketchlearn.tables.arrow_types import is_text, without_value
from sketchlearn.tables.pieces import Piece

SAMPLE_ROWS = 20_000  # enough to tell a thousand levels from identifiers
SAMPLE_CELLS = 1 << 21  # so that a wide table has a shorter sample
SAMPLE_PIECES = 8  # spread evenly over the table, since its first rows may not be typical
GLIMPSED_PIECES = 32  # to see a Dask partition is to compute it, so only so many are seen
FILLED_CELLS = 2_000  # how many values to gather for a column that starts empty
STREAM_ROWS, STREAM_CELLS = 500_000, 1 << 23  # how much of a stream may be held to look ahead


def _evenly(pieces: Sequence[Piece], most: int) -> list[Piece]:
    places = np.linspace(0, len(pieces) - 1, min(len(pieces), most)).round()
    return [pieces[int(place)] for place in places]


class Sampler:
    """Some cells of each named column, from the starts of pieces spread over a table."""

    def __init__(self, pieces: Sequence[Piece], names: Sequence[str], width: int) -> None:
        self.pieces, self.width = pieces, width
        self.cells: dict[str, pa.Array] = {}
        self.typed: dict[str, bool] = {}  # whether those cells came from a typed source
        self.unseen: set[str] = set()  # columns that are empty as far as could be seen
        self._parts: dict[str, list[tuple[pa.Array, bool]]] = defaultdict(list)
        self._filled: dict[str, list[tuple[pa.Array, bool]]] = defaultdict(list)
        if names:
            self._spread(names)
            self._fill([n for n in names if not self._filled[n]])
        for name in names:
            parts = self._filled[name] or self._parts[name] or [(pa.nulls(0), True)]
            kind, self.typed[name] = parts[0][0].type, parts[0][1]
            self.cells[name] = pa.concat_arrays([part for part, _ in parts if part.type == kind])

    def look_ahead(
        self, names: Sequence[str], settles: Callable[[str, pa.Array, Piece], bool]
    ) -> set[str]:
        """Show `settles` each column from its top, until it has seen enough.

        Returns the unsettled columns whose end was out of sight, as it is in a long stream.
        """
        waiting, saw_all = list(names), not any(piece.glimpsed for piece in self.pieces)
        for piece in self.pieces if saw_all else _evenly(self.pieces, GLIMPSED_PIECES):
            if not waiting:
                break
            rows = 0
            for columns in piece.preview(waiting):
                if piece.once and (rows >= STREAM_ROWS or rows * self.width >= STREAM_CELLS):
                    saw_all = False
                    break
                rows += max(map(len, columns.values()), default=STREAM_ROWS)
                waiting = [
                    n for n in waiting if n not in columns or not settles(n, columns[n], piece)
                ]
                if not waiting:
                    break
        return set() if saw_all else set(waiting)

    def _spread(self, names: Sequence[str]) -> None:
        pieces = _evenly(self.pieces, SAMPLE_PIECES)
        wanted = min(SAMPLE_ROWS, SAMPLE_CELLS // len(names))
        for turn, piece in enumerate(pieces):
            share = wanted // (len(pieces) - turn)
            for columns in piece.preview(names):
                rows = min(max(map(len, columns.values()), default=share), share)
                for name, cells in columns.items():
                    self._keep(name, cells[:rows], piece)
                share, wanted = share - rows, wanted - rows
                if share <= 0:
                    break

    def _fill(self, names: Sequence[str]) -> None:
        """Find the first values of the columns whose sample has none."""
        found = dict.fromkeys(names, 0)

        def settles(name: str, cells: pa.Array, piece: Piece) -> bool:
            filled = np.flatnonzero(~without_value(cells))[:SAMPLE_ROWS]
            if len(filled):
                self._keep(name, cells.take(filled), piece)
                found[name] += len(filled)
            return found[name] >= FILLED_CELLS

        self.unseen = {name for name in self.look_ahead(names, settles) if not found[name]}

    def _keep(self, name: str, cells: pa.Array, piece: Piece) -> None:
        cells = cells.cast(pa.large_string()) if is_text(cells.type) else cells
        self._parts[name].append((cells, piece.typed))
        if not without_value(cells[:1]).all() or not without_value(cells).all():
            self._filled[name].append((cells, piece.typed))
