"""Coordinate descent with working sets and dual extrapolation: the CELER method of Massias,
Gramfort and Salmon.

Sweeps over a large matrix are bound by memory, so they run on a float32 copy of the working set
for as long as that makes progress. Residuals and gaps always come from the matrix itself.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from sketchlearn.base.arrays import Array
from sketchlearn.sensing.problem import Problem, square
from sketchlearn.sensing.proximal import Iterate, Proximal, certify, dual_value

HISTORY = 5  # sweeps between extrapolations
FIRST = 40  # columns in the first working set
PATIENCE = 1000  # sweeps, after which the support is so ill-conditioned that FISTA is quicker
SPARE_PULL = 0.85  # of the penalty
FALLING = 30  # times the tolerance
OVERSHOOT = 0.5  # of a step, for a support as large as the number of measurements
LARGE = 1 << 20  # entries


class WorkingSets:
    """The working set carries over from one penalty to the next."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.sparse = problem, sparse.issparse(problem.matrix)
        gain = square(problem.correlations) / (square(problem.y) or 1) / problem.shape[1]
        self._start(single=not self.sparse and problem.matrix.size > LARGE and 1e-20 < gain < 1e20)

    def _start(self, single: bool) -> None:
        problem, self.single = self.problem, single
        self.chosen, self.curvatures = np.empty(0, int), np.empty(0)
        self.dtype = (np.complex64 if problem.complex else np.float32) if single else problem.dtype
        # The chosen columns, as rows. Memory that is never written costs nothing.
        self._store = np.empty((0, 0) if self.sparse else problem.shape[::-1], self.dtype)
        self.columns: Any = self._store[:0]

    def solve(self, y: Array, penalty: float, x: Array, tolerance: float, most: int) -> Iterate:
        problem, x, sweeps, before = self.problem, x.copy(), 0, np.inf
        residual = r = y - self._product(x)
        while True:
            known = y is problem.y and not sweeps and not x.any()
            pull = np.abs(problem.correlations if known else problem.adjoint(r))
            found = certify(y, x, residual, r, largest := pull.max(), penalty, sweeps)
            if found.gap <= tolerance or sweeps >= most:
                return found
            if sweeps >= PATIENCE:
                rest = Proximal(problem).solve(y, penalty, x, tolerance, most - sweeps)
                return replace(rest, steps=sweeps + rest.steps)
            if self.single and found.gap > 0.9 * before and largest < 1.01 * penalty:
                self._start(single=False)
            self._grow(np.setdiff1d(np.flatnonzero(x), self.chosen))
            level, before = self._admit(pull, penalty, int(np.count_nonzero(x))), found.gap
            # While the penalty is still on its way down, a rough answer will do.
            rough = 0.05 * (largest - level) * np.abs(x).sum() if x.any() else np.inf
            goal = 0.7 * tolerance if level == penalty else max(rough, tolerance)
            x[self.chosen], r, taken = self._descend(
                x[self.chosen], residual, level, goal, min(most - sweeps, 120)
            )
            residual, sweeps = y - self._product(x), sweeps + taken

    def _product(self, x: Array) -> Array:
        from sketchlearn.sensing.coordinate_descent import combine

        matrix, support = self.problem.matrix, np.flatnonzero(x)
        if self.sparse or len(support) > len(x) * (0.6 if matrix.flags.f_contiguous else 0.03):
            return matrix @ x
        return combine(matrix, support, x)

    def _admit(self, pull: Array, penalty: float, nonzero: int) -> float:
        """Add the columns that pull hardest, and return the penalty to solve for next.

        That is no lower than the pull of any column left out. A crowded support is slow to thin
        out again, so once there is one, the penalty only halves.
        """
        level = max(penalty, pull.max() / 2) if nonzero > self.problem.shape[0] / 3 else penalty
        pull[self.chosen] = 0
        # Each round costs a product with the whole matrix, so a dense one takes few, large rounds.
        plenty = min(self.problem.shape[0] // 4, len(pull) // 3) if self.single and nonzero else 0
        order, room = np.argsort(-pull), max(FIRST, 2 * nonzero, plenty)
        if room < len(order):
            level = max(level, pull[order[room]])
        level = level if level > 1.2 * penalty else penalty
        # In what should be the last round, columns that may yet come in are taken along.
        near = (SPARE_PULL if self.single and level == penalty else 0.97) * level
        self._grow(np.sort(order[: min(room, np.count_nonzero(pull > near))]))
        return level

    def _grow(self, more: Array) -> None:
        old, self.chosen = len(self.chosen), np.r_[self.chosen, more]
        if self.sparse:
            self.columns = self.problem.matrix[:, self.chosen].T
            self.columns.sum_duplicates()
            return
        from sketchlearn.sensing.coordinate_descent import gather

        self.columns = self._store[: len(self.chosen)]
        self.curvatures = np.r_[
            self.curvatures, gather(self.problem.matrix, more, self.columns[old:])
        ]

    def _descend(
        self, x: Array, residual: Array, penalty: float, goal: float, most: int
    ) -> tuple[Array, Array, int]:
        """Solve on the working set. Also returns the best direction for a dual point."""
        from sketchlearn.sensing.coordinate_descent import sweep_dense, sweep_sparse

        columns, unit = self.columns, float(np.linalg.norm(residual)) or 1.0
        x, residual, penalty = x / unit, (residual / unit).astype(self.dtype), penalty / unit
        best, dual, sweeps = -np.inf, residual, 0
        start, first = x.copy(), residual.astype(self.problem.dtype)

        def primal(pair: tuple[Array, Array]) -> float:
            return square(pair[1]) / 2 + penalty * np.abs(pair[0]).sum()

        while sweeps < most:
            points, residuals = [x.copy()], [residual.astype(first.dtype)]
            # In a crowded support, a step gains by going somewhat past its own minimum.
            crowding = min(np.count_nonzero(x) / len(residual), 1)
            overshoot = OVERSHOOT * crowding if self.single and crowding > 1 / 3 else 0
            curvatures, earlier = self.curvatures / (1 + overshoot), primal((x, residuals[0]))
            for turn in range(HISTORY):
                if self.sparse:
                    sweep_sparse(
                        columns.data, columns.indices, columns.indptr, x, residual, penalty
                    )
                else:
                    sweep_dense(columns, curvatures, x, residual, penalty, turn == 0)
                points.append(x.copy())
                residuals.append(residual.astype(first.dtype))
            sweeps += HISTORY
            pairs = [
                (points[-1], residuals[-1]),
                *_extrapolated(np.array(points), np.array(residuals)),
            ]
            x, kept = min(pairs, key=primal)
            upper = primal((x, kept))
            enough = max(goal / unit**2, (1e-7 if self.single else 1e-15) * upper)
            # A dual point costs a sweep, and is of no use while the objective still falls fast.
            falling = earlier - upper > FALLING * enough and sweeps < most
            for _, r in () if falling else pairs[-1:] if sweeps % (3 * HISTORY) else pairs:
                pull = (columns @ r.conj().astype(self.dtype)).conj()
                overlap = np.vdot(first, r).real + np.vdot(start, pull).real  # with y, in effect
                if (
                    lower := dual_value(
                        overlap, square(r), float(np.abs(pull).max(initial=0)), penalty
                    )[0]
                ) > best:
                    best, dual = lower, r
            if upper - best <= enough:
                break
            x, residual = x.copy(), kept.astype(self.dtype)
        return x * unit, dual * unit, sweeps


def _extrapolated(points: Array, residuals: Array) -> list[tuple[Array, Array]]:
    """The combination of recent iterates whose residuals move least, if there is one."""
    moves = np.diff(residuals, axis=0)
    try:
        weights = np.linalg.solve((moves.conj() @ moves.T).real, np.ones(len(moves)))
    except np.linalg.LinAlgError:
        return []
    if not np.abs(weights).sum() < 1e4 * abs(weights.sum()):  # rounding would swamp the rest
        return []
    weights /= weights.sum()
    return [(weights @ points[1:], weights @ residuals[1:])]
