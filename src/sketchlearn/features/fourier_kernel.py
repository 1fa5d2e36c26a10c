"""The fused kernel: project a tile of rows, take sines and cosines, and sum them, all in cache.

Phases are float32 and in turns, so that reducing one is `p − rint(p)`. Sums are flushed to float64
after each tile. Octaves come from the double-angle formulas, at two operations each.
"""

from collections.abc import Callable

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.base.jit import compiled, inlined
from sketchlearn.base.vectors import (
    LANES,
    REGISTERS,
    Vector,
    add_to,
    fma,
    if_at_most,
    load,
    rint,
    splat,
    store,
)

Wave = tuple[Vector, Vector]  # twice the cosine, and the sine
Octaves = tuple[Wave, Wave, Wave, Wave]

PANEL = 2 * LANES  # frequencies projected together
STRIP = 6  # rows projected together: 12 accumulators, which fit AVX2's 16 registers
TILE = 192  # rows whose phases for one panel fit the L1 cache
LEVELS = 2048  # so that squares, and the sums of a tile, are exact in float32
SAFE_PHASE = 150.0  # radians, typical over the frequencies; past it float32 errs by nearly 1e-4
# Phases are projected in float64 for a tile of rows at a time. They are at least so many, to be
# worth a call, and at most so many, to bound their memory.
FEW_PHASES, MOST_PHASES = 1 << 16, 1 << 20

# Minimax polynomials on half a turn either way. They are weighted to be best where doubling
# amplifies their error most, which keeps the fourth octave within 3e-5.
S1, S3, S5, S7, S9 = 6.283093131, -41.33085953, 81.34702707, -74.33155172, 32.47849271
C2, C4, C6, C8, C10 = -39.47799577, 129.8548227, -170.4948830, 117.3065078, -41.65012731


class FourierKernel:
    """Sums of exp(−i ω·row) for fixed frequencies and up to four octaves of each.

    With `whole`, each row adds a pair of integers of modulus at most LEVELS for each feature. They
    depend on that row alone, and their sums are exact. Privacy rests on these three facts.
    """

    def __init__(self, frequencies: Array, octaves: int, whole: bool = False) -> None:
        self.count, width = frequencies.shape
        self.frequencies, self.octaves, self.whole = frequencies, octaves, whole
        turns = np.pad(frequencies / (2 * np.pi), ((0, -self.count % PANEL), (0, 0)))
        # A column's phase rate is its typical frequency, at the top octave. It tells which rows
        # have large phases, and rescales the column so that float32 holds both factors.
        typical = np.sqrt(np.mean(frequencies**2, axis=0))
        self.phase_rates = np.maximum(typical, np.abs(frequencies).max(axis=0) / 8) * 2 ** (
            octaves - 1
        )
        scaled = turns / np.where(self.phase_rates > 0, self.phase_rates, 1)
        self.panels = aligned(scaled.size).reshape(-1, width, PANEL)
        self.panels[:] = scaled.reshape(-1, PANEL, width).transpose(0, 2, 1)

    def __call__(self, rows: Array, weights: Array | None = None) -> Array:
        columns = np.ascontiguousarray(rows.T, np.float64)
        weights, unit = single_weights(weights)
        sums = np.zeros((self.octaves, 2, len(self.panels) * PANEL))
        far = _fused(columns, self.phase_rates, weights, self.panels, sums, self.whole)
        add_exactly(lambda tile: columns[:, tile].T @ self.frequencies.T, far, weights, sums)
        return as_complex(sums, self.count) * unit


def add_exactly(
    project: Callable[[Array], Array], rows: Array, weights: Array, sums: Array
) -> None:
    """Add the rows at some indices, given a function from indices to phases in float64."""
    width = sums.shape[2]
    step = max(FEW_PHASES // width, min(TILE, MOST_PHASES // width), 1)
    for start in range(0, len(rows), step):
        some = rows[start : start + step]
        radians = np.ascontiguousarray(project(some))
        _add_radians(radians, weights[some] if len(weights) else weights, sums)


def single_weights(weights: Array | None) -> tuple[Array, float]:
    """Weights as float32, empty if they are all equal, and the unit that they are in."""
    if weights is None:
        return np.empty(0, np.float32), 1.0
    unit = float(weights.max(initial=0)) or 1.0
    single = (weights / unit).astype(np.float32)
    return single[:0] if (single == 1).all() else single, unit


def as_complex(sums: Array, count: int) -> Array:
    """The kernels' sums of cosines and sines, as Σ exp(−i·phase), octave by octave."""
    return (sums[:, 0, :count] - 1j * sums[:, 1, :count]).ravel()


@compiled
def aligned(size: int) -> Array:
    """Zeroed float32 that starts on a cache line."""
    memory = np.zeros(size + 16, np.float32)
    start = (64 - np.intp(memory.ctypes.data) % 64) % 64 // 4
    return memory[start : start + size]


@inlined
def wave(turns: Vector) -> Wave:
    r = turns - rint(turns)
    q = r * r
    cos = fma(fma(fma(splat(C10), q, splat(C8)), q, splat(C6)), q, splat(C4))
    sin = fma(fma(fma(splat(S9), q, splat(S7)), q, splat(S5)), q, splat(S3))
    return fma(fma(cos, q, splat(C2)), q, splat(2)), fma(sin, q, splat(S1)) * r


@inlined
def doubled(cos: Vector, sin: Vector) -> Wave:
    """A wave at twice the phase."""
    return fma(cos, cos, splat(-2)), sin * cos


@inlined
def _plus(totals: Wave, wave: Wave, weights: Array, row: int, weighted: bool) -> Wave:
    """A plain addition where possible, since many processors have adders to spare."""
    if weighted:
        weight = splat(weights[row])
        return fma(wave[0], weight, totals[0]), fma(wave[1], weight, totals[1])
    return totals[0] + wave[0], totals[1] + wave[1]


@inlined
def _plus_octaves(
    totals: Octaves, first: Wave, weights: Array, row: int, weighted: bool
) -> Octaves:
    second = doubled(*first)
    third = doubled(*second)
    return (
        _plus(totals[0], first, weights, row, weighted),
        _plus(totals[1], second, weights, row, weighted),
        _plus(totals[2], third, weights, row, weighted),
        _plus(totals[3], doubled(*third), weights, row, weighted),
    )


@inlined
def _sum_waves(
    phases: Array, count: int, pitch: int, weights: Array, weighted: bool, octaves: int
) -> Octaves:
    """Sum one vector of frequencies over the rows."""
    nothing = splat(0), splat(0)
    totals = nothing, nothing, nothing, nothing
    if octaves == 1:
        total = nothing
        for i in range(count):
            total = _plus(total, wave(load(phases, i * pitch)), weights, i, weighted)
        totals = total, nothing, nothing, nothing
    elif REGISTERS >= 32:
        for i in range(count):
            totals = _plus_octaves(totals, wave(load(phases, i * pitch)), weights, i, weighted)
    else:  # the coefficients and the totals do not fit in the registers together
        sines = np.empty(count * LANES, np.float32)
        for i in range(count):
            cos, sin = wave(load(phases, i * pitch))
            store(phases, i * pitch, cos)
            store(sines, i * LANES, sin)
        for i in range(count):
            first = load(phases, i * pitch), load(sines, i * LANES)
            totals = _plus_octaves(totals, first, weights, i, weighted)
    return totals


@compiled
def add_tile(
    phases: Array, count: int, width: int, pitch: int, weights: Array, sums: Array, offset: int
) -> None:
    """Add the waves of `count` rows of phases, `pitch` apart, to the sums from `offset` on.

    The weights may be empty. The phases are overwritten.
    """
    octaves, _, size = sums.shape
    for first in range(0, width, LANES):
        if len(weights):  # a constant in each call, so that each loop is compiled without branches
            totals = _sum_waves(phases[first:], count, pitch, weights, True, octaves)
        else:
            totals = _sum_waves(phases[first:], count, pitch, weights, False, octaves)
        for octave in range(octaves):
            cos, sin = totals[octave]
            add_to(sums, 2 * octave * size + offset + first, cos * splat(0.5))
            add_to(sums, (2 * octave + 1) * size + offset + first, sin)


@compiled
def _add_radians(radians: Array, weights: Array, sums: Array) -> None:
    """Like `add_tile`, for float64 phases, rows × frequencies, that may be many turns long."""
    width = sums.shape[2]
    phases = aligned(min(TILE, len(radians)) * width)
    for start in range(0, len(radians), TILE):
        count = min(TILE, len(radians) - start)
        for i in range(count):
            row, out = radians[start + i], phases[i * width : (i + 1) * width]
            for j in range(len(row)):
                turns = row[j] * (0.5 / np.pi)
                out[j] = turns - np.rint(turns)
        add_tile(phases, count, width, width, weights[start:], sums, np.intp(0))


@compiled
def _add_levels(phases: Array, count: int, sums: Array, offset: int) -> None:
    """Like `add_tile`, in integers. The bound is checked on those, so no error can break it."""
    totals = np.empty(8 * LANES, np.float32)
    for first in range(0, PANEL, LANES):
        totals[:] = 0
        for i in range(count):
            cos, sin = wave(load(phases, first + i * PANEL))
            for octave in range(len(sums)):
                real, imag = rint(cos * splat((LEVELS - 1) / 2)), rint(sin * splat(LEVELS - 1))
                square, most = fma(real, real, imag * imag), splat(LEVELS * LEVELS)
                place = 2 * octave * LANES
                store(totals, place, load(totals, place) + if_at_most(square, most, real))
                place += LANES
                store(totals, place, load(totals, place) + if_at_most(square, most, imag))
                cos, sin = doubled(cos, sin)
        for row in range(2 * len(sums)):
            for lane in range(LANES):
                sums[row // 2, row % 2, offset + first + lane] += totals[row * LANES + lane]


@inlined
def _step(x: float, a: Vector, b: Vector, sums: tuple[Vector, Vector]) -> tuple[Vector, Vector]:
    return fma(splat(x), a, sums[0]), fma(splat(x), b, sums[1])


@inlined
def _project(tile: Array, count: int, panel: Array, phases: Array) -> None:
    """Phases of `count` rows for one panel. The tile holds the rows column by column."""
    for i in range(0, count, STRIP):
        p0 = p1 = p2 = p3 = p4 = p5 = (splat(0), splat(0))
        for k in range(len(panel)):
            a, b = load(panel, k * PANEL), load(panel, k * PANEL + LANES)
            x = np.uintp(i * len(panel) + k * STRIP)
            p0 = _step(tile[x], a, b, p0)
            p1 = _step(tile[x + np.uintp(1)], a, b, p1)
            p2 = _step(tile[x + np.uintp(2)], a, b, p2)
            p3 = _step(tile[x + np.uintp(3)], a, b, p3)
            p4 = _step(tile[x + np.uintp(4)], a, b, p4)
            p5 = _step(tile[x + np.uintp(5)], a, b, p5)
        for row, pair in enumerate((p0, p1, p2, p3, p4, p5)):
            store(phases, (i + row) * PANEL, pair[0])
            store(phases, (i + row) * PANEL + LANES, pair[1])


@inlined
def far_limit(width: int) -> float:
    """The squared phase past which a row needs float64. Long sums round more."""
    return SAFE_PHASE**2 / max(1, width / 12)


@compiled
def _fused(
    columns: Array, phase_rates: Array, weights: Array, panels: Array, sums: Array, whole: bool
) -> Array:
    """Add the rows to the sums, and return those left out because they need float64 phases."""
    width, rows = columns.shape
    tile, phases = aligned(TILE * width), aligned(TILE * PANEL)
    tile_weights, squares = np.empty(TILE, np.float32), np.empty(TILE)
    far = np.zeros(rows, np.bool_)
    limit = np.inf if whole else far_limit(width)
    for start in range(0, rows, TILE):
        count = min(TILE, rows - start)
        squares[:] = 0
        for k in range(width):
            column = columns[k, start:]
            for i in range(count):
                squares[i] += (column[i] * phase_rates[k]) ** 2
        near = np.intp(0)
        for i in range(count):
            if squares[i] > limit:
                far[start + i] = True
                continue
            place = near // STRIP * STRIP * width + near % STRIP
            for k in range(width):
                tile[np.uintp(place + k * STRIP)] = columns[k, np.uintp(start + i)] * phase_rates[k]
            tile_weights[near] = weights[start + i] if len(weights) else 1
            near += 1
        for index in range(len(panels) if near else 0):
            _project(tile, near, panels[index], phases)
            if whole:
                _add_levels(phases, near, sums, index * PANEL)
            else:
                pitch = np.intp(PANEL)
                add_tile(
                    phases, near, pitch, pitch, tile_weights[: len(weights)], sums, index * PANEL
                )
    return np.flatnonzero(far)
