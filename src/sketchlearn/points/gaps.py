"""What a Gaussian expects of missing cells, given the cells present in the same row."""

from typing import NamedTuple

import numpy as np

from sketchlearn.base.arrays import Array, compilable

BLOCK = 1 << 21  # the most entries of conditional covariances to hold at once


class Block(NamedTuple):
    """Rows that all lack the same number of cells, so that they can be solved for together."""

    rows: Array
    patterns: Array  # the distinct lists of missing columns
    pattern_of: Array  # each row's place among them


class Gaps:
    """Where the NaNs of some rows are."""

    def __init__(self, rows: Array) -> None:
        self.missing = np.isnan(rows.T, order="C")  # columns × rows
        self._gappy = np.flatnonzero(self.missing.any(axis=1))
        self._places = np.cumsum(self.missing.any(axis=1)) - 1  # of each of those among them
        self.blocks: list[Block] = []
        lacking = self.missing.sum(axis=0)
        for count in np.unique(lacking[lacking > 0]).tolist():
            members = np.flatnonzero(lacking == count)
            pieces = min(1 + len(members) * count**2 // BLOCK, len(members))
            for some in np.array_split(members, pieces):
                columns = np.nonzero(self.missing.T[some])[1].reshape(-1, count)
                patterns, pattern_of = np.unique(columns, axis=0, return_inverse=True)
                self.blocks.append(Block(some, compilable(patterns), pattern_of.ravel()))

    def complete(self, offsets: Array, whitener: Array, mass: Array | None = None) -> Array:
        """Put each missing cell's conditional mean into `offsets`, which is columns × rows.

        The offsets are from the mean of a Gaussian, which `whitener` makes standard; a vector
        stands for a diagonal matrix. The result is half the log-determinant of each row's
        conditional covariance or, given each row's `mass`, the weighted sum of those covariances.
        """
        np.copyto(offsets, 0, where=self.missing)
        if whitener.ndim == 1:
            if mass is None:
                return -np.log(whitener) @ self.missing
            return self.missing @ mass / whitener**2
        from sketchlearn.points.gap_loops import fill  # a diagonal model need not load Numba

        precision = whitener.T @ whitener
        logs, total = np.zeros(offsets.shape[1]), np.zeros(precision.shape)
        slopes = precision[self._gappy] @ offsets
        for block in self.blocks:
            places = block.patterns[:, :, None], block.patterns[:, None]
            covariances = np.linalg.inv(precision[places])
            fill(offsets, slopes, self._places, *block, covariances)
            if mass is None:
                logs[block.rows] = 0.5 * np.linalg.slogdet(covariances)[1][block.pattern_of]
            else:
                masses = np.bincount(block.pattern_of, mass[block.rows])
                np.add.at(total, places, masses[:, None, None] * covariances)
        return logs if mass is None else total


def gaps_in(rows: Array) -> Gaps | None:
    return Gaps(rows) if np.isnan(rows).any() else None
