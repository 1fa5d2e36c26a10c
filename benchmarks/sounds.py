"""Gaps and clipped peaks in real recordings: the WAV files in the folder $BENCH_SOUNDS.

Of each file we take the first channel, up to six seconds, without the silence at its end.
"""

import os
import time
from pathlib import Path

import numba
import numpy as np
from common import heading, remembered, row, run
from scipy import linalg, signal
from scipy.io import wavfile

from sketchlearn import sensing

LENGTHS = (5, 10, 20, 35, 50) * 2  # milliseconds
ORDERS = (32, 128, 256, 512, 1024, 2048)


def recordings():
    folder = os.environ.get("BENCH_SOUNDS")
    if not folder:
        print("(skipped: $BENCH_SOUNDS names no folder of WAV files)")
    for path in sorted(Path(folder).glob("*.wav")) if folder else ():
        rate, sound = wavfile.read(path)
        sound = sound.reshape(len(sound), -1)[:, 0].astype(float)
        energy = np.cumsum(sound**2)
        end = np.clip(np.searchsorted(energy, 0.995 * energy[-1]), 1.3 * rate, 6 * rate)
        yield path.stem, rate, sound[: int(end)]


def damage(rate, sound):
    """Ten gaps, evenly spread: as slices, and as a mask."""
    starts = np.linspace(0.12 * rate, len(sound) - 0.17 * rate, len(LENGTHS)).astype(int)
    lengths = np.random.default_rng(0).permutation(LENGTHS) * rate // 1000
    spans = [slice(start, start + n) for start, n in zip(starts, lengths, strict=True)]
    return spans, np.isin(np.arange(len(sound)), np.r_[tuple(spans)])


def snr(original, found):
    return 10 * np.log10(np.sum(original**2) / np.sum((original - found) ** 2))


def cpu(function, *arguments, **options):
    start = time.process_time()
    result = function(*arguments, **options)
    return result, time.process_time() - start


@numba.njit(fastmath=True)
def burg(samples, order):
    ahead, behind, taps = samples.copy(), samples.copy(), np.ones(1)
    for _ in range(order):
        ahead, behind = ahead[1:], behind[:-1]
        k = -2 * (ahead @ behind) / (ahead @ ahead + behind @ behind + 1e-9)
        for i in range(len(ahead)):
            ahead[i], behind[i] = ahead[i] + k * behind[i], behind[i] + k * ahead[i]
        taps = np.append(taps, 0.0)
        taps = taps + k * taps[::-1]
    return taps


@remembered
def janssen(sound, spans, order, context):
    """Ten rounds around each gap, with Burg's estimate. The other gaps are left intact for it."""
    fills = []
    for span in spans:
        first, length = max(span.start - context, 0), span.stop - span.start
        excerpt, gap = sound[first : span.stop + context].copy(), np.r_[span] - first
        excerpt[gap] = 0
        known = excerpt.copy()
        for _ in range(10):
            taps = burg(excerpt, order)
            lags = signal.correlate(taps, taps)
            pull = signal.fftconvolve(known, lags)[gap + order]
            excerpt[gap] = linalg.solve_toeplitz(np.pad(lags[order:], (0, length))[:length], -pull)
        fills.append(excerpt[gap])
    return np.concatenate(fills)


def gaps():
    sensing.restore(np.sin(np.arange(4000.0)), 8000, np.arange(4000) == 2000)  # compiles
    columns = ("Recording", "kHz", "Ours", "Janssen", "Its order", "Lead", "Our CPU seconds")
    heading("dB inside ten gaps of 5 to 50 ms", *columns)
    scores = []
    for name, rate, sound in recordings():
        spans, lost = damage(rate, sound)
        found, seconds = cpu(sensing.restore, sound * ~lost, rate, lost)
        assert np.array_equal(found[~lost], sound[~lost])
        peer, order = max(
            (snr(sound[lost], janssen(sound, spans, order, max(rate // 11, 2 * order))), order)
            for order in ORDERS
        )
        own = snr(sound[lost], found[lost])
        scores.append((own, peer))
        cells = f"{own:.1f}", f"{peer:.1f}", order, f"{own - peer:+.1f}", f"{seconds:.1f}"
        row(name, f"{rate / 1000:.0f}", *cells)
    if scores:
        own, peer = np.mean(scores, axis=0)
        row("mean", "", f"{own:.1f}", f"{peer:.1f}", "", f"{own - peer:+.1f}", "")


def clipping():
    heading("dB gained on the clipped samples, in one second", "Recording", "1%", "10%", "Seconds")
    for name, rate, whole in recordings():
        sound, gains = whole[rate // 5 :][:rate], []
        for level in np.quantile(np.abs(sound), [0.99, 0.9]):
            clipped = sound.clip(-level, level)
            found, seconds = cpu(sensing.restore, clipped, rate, clipped=True)
            gain = snr(sound, found) - snr(sound, clipped)
            gains.append(f"{gain:+.1f}" if np.isfinite(gain) else "was clipped already")
        row(name, *gains, f"{seconds:.1f}")


def sparsity():
    """The same gaps by the LASSO on the whole sound, which is the default for other vectors."""
    heading("dB (CPU seconds) inside the gaps", "Recording", "Ours", "LASSO")
    for name, rate, sound in recordings():
        _, lost = damage(rate, sound)
        own, seconds = cpu(sensing.restore, sound * ~lost, rate, lost)
        whole, whole_seconds = cpu(sensing.recover, sensing.masked(~lost), sound[~lost])
        results = (own, seconds), (whole.x, whole_seconds)
        row(name, *(f"{snr(sound[lost], x[lost]):.1f} ({cost:.1f})" for x, cost in results))


if __name__ == "__main__":
    run(gaps, clipping, slow=[sparsity])
