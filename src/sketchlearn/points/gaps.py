"""What a Gaussian expects of missing cells, given the cells present in the same row."""

from dataclasses import dataclass

import numpy as np

from sketchlearn.base.arrays import Array

BLOCK = 1 << 21  # the most entries of conditional covariances to hold at once


@dataclass(frozen=True)
class Block:
    """Rows that all lack the same number of cells, so that they can be solved for together."""

    rows: Array
    patterns: Array  # the distinct lists of missing columns
    pattern_of: Array  # each row's place among them


class Gaps:
    """Where the NaNs of some rows are."""

    def __init__(self, rows: Array) -> None:
        self.missing = np.isnan(rows.T)  # columns × rows
        self._cells = np.nonzero(self.missing)
        self._gappy = np.flatnonzero(self.missing.any(axis=1))
        self.blocks: list[Block] = []
        lacking = self.missing.sum(axis=0)
        for count in np.unique(lacking[lacking > 0]).tolist():
            members = np.flatnonzero(lacking == count)
            pieces = min(1 + len(members) * count**2 // BLOCK, len(members))
            for some in np.array_split(members, pieces):
                columns = np.nonzero(self.missing.T[some])[1].reshape(-1, count)
                patterns, pattern_of = np.unique(columns, axis=0, return_inverse=True)
                self.blocks.append(Block(some, patterns, pattern_of.ravel()))

    def complete(
        self, offsets: Array, whitener: Array, mass: Array | None = None
    ) -> tuple[Array, Array]:
        """Put each missing cell's conditional mean into `offsets`, which is columns × rows.

        The offsets are from the mean of a Gaussian, which `whitener` makes standard; a vector
        stands for a diagonal matrix. The results are half the log-determinant of each row's
        conditional covariance, and the sum of those covariances weighted by `mass`.
        """
        offsets[self._cells] = 0
        if whitener.ndim == 1:
            shares = np.zeros(len(whitener)) if mass is None else self.missing @ mass
            return -np.log(whitener) @ self.missing, shares / whitener**2
        precision = whitener.T @ whitener
        logs, total = np.zeros(offsets.shape[1]), np.zeros(precision.shape)
        all_slopes = precision[self._gappy] @ offsets
        for block in self.blocks:
            places = block.patterns[:, :, None], block.patterns[:, None]
            covariances = np.linalg.inv(precision[places])
            columns = block.patterns[block.pattern_of]
            slopes = all_slopes[np.searchsorted(self._gappy, columns), block.rows[:, None]]
            expected = -np.einsum("nij,nj->ni", covariances[block.pattern_of], slopes)
            offsets[columns, block.rows[:, None]] = expected
            logs[block.rows] = 0.5 * np.linalg.slogdet(covariances)[1][block.pattern_of]
            if mass is not None:
                masses = np.bincount(block.pattern_of, mass[block.rows])
                np.add.at(total, places, masses[:, None, None] * covariances)
        return logs, total


def gaps_in(rows: Array) -> Gaps | None:
    return Gaps(rows) if np.isnan(rows).any() else None
