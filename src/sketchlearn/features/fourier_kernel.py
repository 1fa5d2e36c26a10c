"""The fused kernel: project a tile of rows, take sines and cosines, and sum them, all in cache.

Phases are float32 and in turns, so that reducing one is `p − rint(p)`. Sums are flushed to float64
after each tile. Octaves come from the double-angle formulas, at two operations each.
"""

import numpy as np

from sketchlearn.base.arrays import Array, compilable, or_one
from sketchlearn.base.jit import compiled, inlined
from sketchlearn.base.vectors import (
    LANES,
    Vector,
    add_to,
    fma,
    if_at_most,
    load,
    rint,
    splat,
    splat_double,
    store,
    to_single,
)

Wave = tuple[Vector, Vector]  # twice the cosine, and the sine

PANEL = 2 * LANES  # frequencies projected together
STRIP = 6  # rows projected together: 12 accumulators, which fit AVX2's 16 registers
TILE = 192  # rows whose phases for one panel fit the L1 cache
LEVELS = 2048  # so that squares, and the sums of a tile, are exact in float32
PEAK = 3  # times a typical frequency, that the highest is taken to be
SAFE_PHASE = 150.0  # radians, typical over the frequencies; past it float32 errs by nearly 1e-4
SHARED = 32  # frequencies that are given the same rows when rows are dealt; whole panels on any CPU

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
        self.octaves, self.whole = octaves, whole
        # Frequencies of like length share a panel, so that few panels need phases in float64.
        self._order = np.argsort(np.linalg.norm(frequencies, axis=1), kind="stable")
        turns = np.pad(frequencies[self._order] / (2 * np.pi), ((0, -self.count % PANEL), (0, 0)))
        self._exact = np.ascontiguousarray(turns.reshape(-1, PANEL, width).transpose(0, 2, 1))
        # A column's phase rate is its typical frequency, at the top octave. It tells which rows
        # have large phases, and rescales the column so that float32 holds both factors.
        rates = np.abs(self._exact).max(axis=2) * 2 * np.pi * 2 ** (octaves - 1) / PEAK
        self.phase_rates = rates.max(axis=0)
        units = or_one(self.phase_rates)
        self._panels = aligned(turns.size).reshape(self._exact.shape)
        self._panels[:] = self._exact / units[:, None]
        # Each panel's share of those rates, squared, in units of what float32 can take.
        self._strains = (rates / units).clip(1e-6) ** 2 / far_limit(width)

    def __call__(self, rows: Array, weights: Array | None = None) -> Array:
        return self.dealt(rows.T, np.arange(len(rows)), weights, np.array([len(rows)]))

    def dealt(self, columns: Array, rows: Array, weights: Array | None, ends: Array) -> Array:
        """Each of some hands of rows adds to its own share of the frequencies, and to no others.

        `rows` has the hands' places among the columns, end to end, and `weights` their weights.
        """
        single, unit = single_weights(weights)
        shares = np.arange(1, len(ends) + 1) * -(-self.count // SHARED) // len(ends)
        hands = np.c_[ends, np.minimum(shares * (SHARED // PANEL), len(self._panels))]
        sums = np.zeros((self.octaves, 2, len(self._panels) * PANEL))
        scratch = aligned(TILE * len(columns)), aligned(TILE * PANEL), np.empty(len(columns))
        _fused(
            compilable(columns.astype(np.float64, copy=False)),
            rows,
            single if len(single) else None,
            hands,
            (self.phase_rates, self._panels, self._exact, self._strains),
            scratch,
            sums,
            True if self.octaves > 1 and not self.whole else None,
            np.empty(8 * LANES, np.float32) if self.whole else None,
        )
        found = np.empty((self.octaves, self.count), complex)
        found[:, self._order] = as_complex(sums, self.count).reshape(found.shape) * unit
        return found.ravel()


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


def aligned(size: int) -> Array:
    """Zeroed float32 that starts on a cache line."""
    memory = np.zeros(size + 16, np.float32)
    start = (64 - memory.ctypes.data % 64) % 64 // 4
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
def _plus(totals: Wave, wave: Wave, weights: Array | None, row: int) -> Wave:
    """A plain addition where possible, since many processors have adders to spare."""
    if weights is None:
        return totals[0] + wave[0], totals[1] + wave[1]
    return fma(wave[0], splat(weights[row]), totals[0]), fma(
        wave[1], splat(weights[row]), totals[1]
    )


@inlined
def add_tile(
    phases: Array,
    count: int,
    span: tuple[int, int, int],
    weights: Array | None,
    sums: Array,
    doubling: bool | None,
) -> None:
    """Add the waves of `count` rows of phases to the sums. The phases are overwritten.

    `span` is the number of frequencies, the distance between rows, and the first's place in the
    sums. `doubling` is None if there is one octave.
    """
    (width, pitch, offset), (octaves, _, size) = span, sums.shape
    for first in range(0, width, LANES):
        one = two = four = eight = splat(0), splat(0)
        for i in range(count):
            own = wave(load(phases, first + i * pitch))
            one = _plus(one, own, weights, i)
            if doubling is not None:
                own = doubled(*own)
                two = _plus(two, own, weights, i)
                own = doubled(*own)
                four = _plus(four, own, weights, i)
                eight = _plus(eight, doubled(*own), weights, i)
        totals = one, two, four, eight
        for octave in range(octaves):
            cos, sin = totals[octave]
            add_to(sums, 2 * octave * size + offset + first, cos * splat(0.5))
            add_to(sums, (2 * octave + 1) * size + offset + first, sin)


@inlined
def _add_levels(phases: Array, count: int, totals: Array, sums: Array, offset: int) -> None:
    """Like `add_tile`, in integers. The bound is checked on those, so no error can break it."""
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
def _project_exactly(columns: Array, rows: Array, count: int, panel: Array, phases: Array) -> None:
    """The same in float64, for phases of so many turns that float32 would round them."""
    for i in range(count):
        a = b = splat_double(0)
        for k in range(len(panel)):
            x = splat_double(columns[k, np.uintp(rows[i])])
            a, b = a + x * load(panel, k * PANEL), b + x * load(panel, k * PANEL + LANES)
        store(phases, i * PANEL, to_single(a - rint(a)))
        store(phases, i * PANEL + LANES, to_single(b - rint(b)))


@inlined
def _longest(tile: Array, count: int, width: int) -> float:
    """The greatest squared length among the tile's rows."""
    longest = 0.0
    for row in range(count):
        first, length = row // STRIP * STRIP * width + row % STRIP, 0.0
        for k in range(width):
            value = np.float64(tile[np.uintp(first + k * STRIP)])
            length += value * value
        longest = length if length > longest else longest
    return longest


def far_limit(width: int) -> float:
    """The squared phase past which a row needs float64. Long sums round more."""
    return SAFE_PHASE**2 / max(1, width / 12)


@compiled
def _fused(
    columns: Array,
    rows: Array,
    weights: Array | None,
    hands: Array,
    frequencies: tuple[Array, Array, Array, Array],
    scratch: tuple[Array, Array, Array],
    sums: Array,
    doubling: bool | None,
    levels: Array | None,
) -> None:
    """Add each hand of rows to the sums of its panels. `hands` has where both of those end.

    `levels` is scratch for sums in integers, or None for sums in floats.
    """
    (rates, panels, exact, strains), (tile, phases, reach) = frequencies, scratch
    width, first_row, first_panel = len(columns), 0, 0
    for hand in range(len(hands)):
        for start in range(first_row, hands[hand, 0], TILE):
            count, own = min(TILE, hands[hand, 0] - start), rows[start:]
            for k in range(width):
                column, rate, farthest = columns[k], rates[k], 0.0
                for strip in range(0, count, STRIP):
                    for i in range(min(STRIP, count - strip)):
                        value = column[np.uintp(own[np.uintp(strip + i)])] * rate
                        tile[np.uintp(strip * width + k * STRIP + i)] = value
                        farthest = abs(value) if abs(value) > farthest else farthest
                reach[k] = farthest
            longest = 0.0
            for index in range(first_panel, hands[hand, 1]):
                strain = steepest = 0.0
                for k in range(width if levels is None else 0):
                    strain += strains[index, k] * reach[k] * reach[k]
                    steepest = strains[index, k] if strains[index, k] > steepest else steepest
                if strain > 1:  # in a wide table, no one row is the farthest in every column
                    longest = longest or _longest(tile, count, width)
                    strain = steepest * longest
                if strain > 1:
                    _project_exactly(columns, own, count, exact[index], phases)
                else:
                    _project(tile, count, panels[index], phases)
                if levels is not None:
                    _add_levels(phases, count, levels, sums, index * PANEL)
                    continue
                span = PANEL, PANEL, index * PANEL
                if weights is None:
                    add_tile(phases, count, span, None, sums, doubling)
                else:
                    add_tile(phases, count, span, weights[start:], sums, doubling)
        first_row, first_panel = hands[hand, 0], hands[hand, 1]
