"""The kernels on one core, against NumPy, pycle and the processor's own limit."""

import numba
import numpy as np
from common import available, heading, row, run, timed
from threadpoolctl import threadpool_limits

import sketchlearn as sl
from sketchlearn.base.vectors import LANES, fma, splat, store
from sketchlearn.features.fourier_kernel import FourierKernel
from sketchlearn.features.hadamard import Hadamard
from sketchlearn.features.reference import fourier_sums

RNG = np.random.default_rng(0)
MULTIPLIES = 13  # for a sine, a cosine and their sums, beside one for each column


@numba.njit
def _chains(steps, x, out):
    """Twelve independent chains of multiply-adds, which saturate the arithmetic units."""
    a, b, c, d, e, f = splat(0), splat(1), splat(2), splat(3), splat(4), splat(5)
    g, h, i, j, k, m, w = splat(6), splat(7), splat(8), splat(9), splat(10), splat(11), splat(x)
    for _ in range(steps):
        a, b, c, d = fma(a, w, w), fma(b, w, w), fma(c, w, w), fma(d, w, w)
        e, f, g, h = fma(e, w, w), fma(f, w, w), fma(g, w, w), fma(h, w, w)
        i, j, k, m = fma(i, w, w), fma(j, w, w), fma(k, w, w), fma(m, w, w)
    store(out, 0, a + b + c + d + e + f + g + h + i + j + k + m)


def _numpy_tiles(rows, frequencies, tile):
    rows, frequencies = rows.astype(np.float32), frequencies.T.astype(np.float32, order="C")
    total = np.zeros(frequencies.shape[1], complex)
    for start in range(0, len(rows), tile):
        phases = rows[start : start + tile] @ frequencies
        total += np.cos(phases).sum(axis=0) - 1j * np.sin(phases).sum(axis=0)
    return total


def _rate(function, rows, size, repeats=7):
    """Million features a second."""
    return len(rows) * size / timed(lambda: function(rows), repeats)[0] / 1e6


def dense():
    out = np.empty(LANES, np.float32)
    peak = 12 * LANES * 20 / timed(lambda: _chains(20_000_000, np.float32(0.5), out), 7)[0]
    columns = ("d", "m", "Kernel", "NumPy", "Ratio", "Of the limit", "4 octaves", "Worst error")
    heading("Million features a second on one core", *columns)
    for width, size in ((2, 512), (10, 1024), (50, 4096), (256, 8192), (1024, 8192)):
        frequencies = RNG.normal(size=(size, width)) / np.sqrt(width)
        rows = RNG.normal(size=(width, max(3_000_000_000 // (size * (width + 13)), 1536))).T
        kernel = FourierKernel(frequencies, 1)
        ours = _rate(kernel, rows, size)
        peer = max(
            _rate(lambda x, w=frequencies, t=tile: _numpy_tiles(x, w, t), rows[:20_000], size, 2)
            for tile in (16, 64, 256, 1024)
        )
        octaves = _rate(FourierKernel(frequencies[: size // 4], 4), rows, size)
        singles = (rows[:40] * np.geomspace(1, 1e6, 40)[:, None])[:, None]
        error = max(np.abs(kernel(x) - fourier_sums(x, frequencies)).max() for x in singles)
        limit = f"{ours * (width + MULTIPLIES) / peak:.0%}"
        row(
            width,
            size,
            round(ours),
            round(peer),
            f"{ours / peer:.1f}",
            limit,
            round(octaves),
            f"{error:.0e}",
        )


def hadamard():
    heading("Hadamard against dense, m = 8192", "d", "Hadamard", "Dense", "Ratio")
    for width in (16, 32, 64, 128, 1024):
        projection, rows = Hadamard.draw(width, np.ones(8192)), RNG.normal(size=(width, 3072)).T
        ours = _rate(projection.fourier_kernel(1), rows, 8192)
        peer = _rate(FourierKernel(projection.matrix, 1), rows, 8192)
        row(width, round(ours), round(peer), f"{ours / peer:.1f}")


def default():
    from pycle.sketching import SimpleFeatureMap, computeSketch

    ((_, rows, _),) = available(["flights"])
    rows = RNG.choice(rows, 4_000_000)
    like = sl.sketch(rows[:100_000])
    one, two = (_rate(lambda x, n=n: sl.sketch(x, n_jobs=n), rows, like.size, 3) for n in (1, 2))
    features = SimpleFeatureMap("ComplexExponential", RNG.normal(size=(10, like.size)) / 1000)
    peer = _rate(lambda x: computeSketch(x, features), rows[:5000], like.size, 3)
    heading(
        "The default sketch at d = 10, calibration included",
        "",
        "Million features a second",
        "Ratio",
    )
    row("pycle", f"{peer:.0f}", "")
    row("one thread", f"{one:.0f}", f"{one / peer:.0f} × pycle")
    row("two threads", f"{two:.0f}", f"{two / one:.2f} × one")
    frequencies = RNG.normal(size=(1024, 10)) / np.sqrt(10)
    scores = (rows - rows.mean(axis=0)) / rows.std(axis=0)

    def numpy_rate(tile, count):
        return _rate(lambda x: _numpy_tiles(x, frequencies, tile), scores[:count], 1024, 1)

    tile = max((16, 64, 256, 1024), key=lambda tile: numpy_rate(tile, 100_000))
    given = sl.features.Fourier(frequencies)
    for name, options in (("size 1,024", {"size": 1024}), ("given features", {"features": given})):
        # The two take turns of about equal length, so that a slow spell falls on both alike.
        rates = [
            (
                _rate(lambda x, o=options: sl.sketch(x, n_jobs=1, **o), scores, 1024, 1),
                numpy_rate(tile, len(scores) // 6),
            )
            for _ in range(5)
        ]
        ours, peer = np.median(rates, axis=0)
        row(f"one thread, {name}", f"{ours:.0f}", f"{ours / peer:.1f} × NumPy")


if __name__ == "__main__":
    with threadpool_limits(1):
        run(dense, hadamard, default)
