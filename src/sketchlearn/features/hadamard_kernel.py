"""The Fourier kernel for structured frequencies, whose projection is a few fast transforms."""

from collections.abc import Callable

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.base.fast_walsh import transform
from sketchlearn.base.jit import compiled
from sketchlearn.base.vectors import LANES, load, store
from sketchlearn.features.fourier_kernel import (
    SAFE_PHASE,
    add_tile,
    aligned,
    as_complex,
    single_weights,
)

TILE = 96


class HadamardKernel:
    """Sums of exp(−i W row), where W is `gains` times stacked blocks H D₃ H D₂ H D₁."""

    def __init__(
        self, signs: Array, gains: Array, octaves: int, exact: Callable[[Array], Array]
    ) -> None:
        """`exact` applies W in float64, for rows whose phases are too large for float32."""
        self.signs, self.count, self.octaves = signs.astype(np.float32), len(gains), octaves
        self.exact, size = exact, signs.shape[2]
        self.unit = float(np.abs(gains).max()) * size or 1.0  # radians for a row of length 1
        self.turns = np.zeros(len(signs) * size, np.float32)
        self.turns[: self.count] = gains / (2 * np.pi * self.unit)

    def __call__(self, rows: Array, weights: Array | None = None) -> Array:
        weights, unit = single_weights(weights)
        weights = weights if len(weights) else np.ones(len(rows), np.float32)
        sums = np.zeros((self.octaves, 2, len(self.turns)))
        columns = np.ascontiguousarray(rows.T, np.float64)
        size, doubling = self.signs.shape[2], True if self.octaves > 1 else None
        pitch = size + LANES  # rows a power of two apart would share cache sets
        scratch, far = (aligned(TILE * pitch), aligned(TILE * pitch)), np.zeros(len(rows), bool)
        _fused(columns, self.unit, weights, (self.signs, self.turns), scratch, sums, doubling, far)
        left = np.flatnonzero(far)
        for some in (left[start : start + TILE] for start in range(0, len(left), TILE)):
            turns = np.zeros((len(some), len(self.turns)))
            turns[:, : self.count] = self.exact(rows[some]) / (2 * np.pi)
            phases = (turns - np.rint(turns)).astype(np.float32)
            _add_phases(phases, weights[some], sums, doubling)
        return as_complex(sums, self.count) * unit


@compiled
def _add_phases(phases: Array, weights: Array, sums: Array, doubling: bool | None) -> None:
    count, width = phases.shape
    add_tile(phases, count, (width, width, 0), weights, sums, doubling)


@compiled
def _fused(
    columns: Array,
    unit: float,
    weights: Array,
    blocks: tuple[Array, Array],
    scratch: tuple[Array, Array],
    sums: Array,
    doubling: bool | None,
    far: Array,
) -> None:
    """Add the rows to the sums, and mark as `far` those left out for want of float64 phases."""
    (signs, turns), (tile, phases) = blocks, scratch
    (width, count), size, pitch = columns.shape, signs.shape[2], len(tile) // TILE
    limit = (SAFE_PHASE / 2 ** (len(sums) - 1)) ** 2
    squares = np.empty(TILE)
    for start in range(0, count, TILE):
        rows = min(TILE, count - start)
        squares[:] = 0
        for k in range(width):
            for i in range(rows):
                value = columns[k, np.uintp(start + i)] * unit
                tile[np.uintp(i * pitch + k)] = value
                squares[i] += value * value
        tile_weights = weights[start : start + rows].copy()
        for i in range(rows):
            if squares[i] > limit:
                far[start + i], tile_weights[i] = True, 0
                tile[i * pitch : (i + 1) * pitch] = 0
        for block in range(len(signs)):
            for i in range(rows):
                row = phases[i * pitch :]
                transform(tile[i * pitch :], signs[block, 0], row)
                transform(row, signs[block, 1], row)
                transform(row, signs[block, 2], row)
                for k in range(0, size, LANES):
                    store(row, k, load(row, k) * load(turns, block * size + k))
            add_tile(phases, rows, (size, pitch, block * size), tile_weights, sums, doubling)
