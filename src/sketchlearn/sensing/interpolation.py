"""The likeliest values of some lost samples, if the sound around them is stationary and Gaussian.

Such a sound is described by its power spectrum S. The likeliest values minimise the sum of |X|²/S
over the frequencies of its transform X, which is a linear system with a Toeplitz matrix. The
spectrum is not known, so it is estimated from the last guess, and the two steps take turns. With an
autoregressive spectrum this is the method of Janssen, Veldhuis and Vries.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft, linalg, ndimage

from sketchlearn.base.arrays import Array
from sketchlearn.base.jit import compiled_sums

DYNAMIC_RANGE = 1e12  # of a spectrum; with more, rounding would swamp the linear system
SMOOTHING = 2.0  # bins of a periodogram, of which each is half as wide as the excerpt resolves
# A periodogram's peaks are partly chance, so the last round trusts it only to this power.
LAST_EXPONENT = 0.85
MOST_JOINT = 256  # places that are solved for as a general system; more must be consecutive
FLOOR_ROUNDS = 3


@dataclass(frozen=True)
class SoundPrior:
    """How to estimate the spectrum. Lengths are in seconds.

    It is read from the sound within `reach` of the gap: as a smoothed periodogram or, with a
    `memory`, as that of an autoregressive model which looks so far back.
    """

    reach: float
    rounds: int
    memory: float = 0.0


def interpolate(sound: Array, places: Array, floors: Array, rate: int, prior: SoundPrior) -> Array:
    """New values for `sound[places]`, which hold a first guess. All other samples count as known.

    A value must lie at or beyond its floor, away from zero. A floor of 0 leaves it free.
    """
    first, last = places[0], places[-1] + 1
    reach, order = max(round(prior.reach * rate), (last - first) // 2), round(prior.memory * rate)
    before, after = min(reach, first), min(reach, len(sound) - last)
    excerpt, places = sound[first - before : last + after], places - first + before
    if not (unit := np.abs(excerpt).max()):
        return excerpt[places]
    excerpt, floors = excerpt / unit, floors / unit
    # An autoregressive model needs its whole memory on both sides, which a file's ends cut short.
    if autoregressive := 0 < order <= min(before, after):
        size = fft.next_fast_len(len(excerpt) + order, real=True)
    else:
        size = 2 * fft.next_fast_len(len(excerpt), real=True)
        excerpt[:before] *= _fade_in(before)
        excerpt[len(excerpt) - after :] *= _fade_in(after)[::-1]
    known = excerpt.copy()
    known[places] = 0
    transform = fft.rfft(known, size)
    for left in reversed(range(prior.rounds)):
        if autoregressive:
            precision = np.abs(fft.rfft(_burg(excerpt, order), size)) ** 2
        else:
            power = np.abs(fft.rfft(excerpt, size)) ** 2
            power = ndimage.gaussian_filter1d(power, SMOOTHING, mode="mirror")
            power += (power.max() or 1) / DYNAMIC_RANGE
            precision = 1 / power if left else power**-LAST_EXPONENT
        precision += precision.max() / DYNAMIC_RANGE
        column = fft.irfft(precision, size)[: last - first]
        pull = -fft.irfft(precision * transform, size)[places]
        excerpt[places] = _solve(column, places - before, pull, floors)
    return unit * excerpt[places]


def beyond_floors(values: Array, floors: Array) -> Array:
    return np.where(values * floors < floors**2, floors, values)


def _fade_in(length: int) -> Array:
    return np.sin(np.pi / 2 * (np.arange(length) + 0.5) / length) ** 2


def _solve(column: Array, places: Array, pull: Array, floors: Array) -> Array:
    """Solve with the rows and columns `places` of the symmetric Toeplitz matrix of this column."""
    if len(places) > MOST_JOINT or (len(places) == len(column) and not floors.any()):
        return beyond_floors(_levinson(column, pull), floors)
    matrix = column[np.abs(places[:, None] - places)]
    values, free = floors.copy(), np.ones(len(places), bool)
    # Values that fall short of their floors are held there, and the others are found again.
    for _ in range(FLOOR_ROUNDS):
        rest = pull - matrix @ np.where(free, 0, floors)
        system = matrix if free.all() else matrix[free][:, free]
        values[free] = linalg.lapack.dposv(system, rest[free])[1]
        short = values * floors < floors**2
        values, free = beyond_floors(values, floors), free & ~short
        if not (short.any() and free.any()):
            break
    return values


@compiled_sums
def _levinson(column: Array, right_side: Array) -> Array:
    """Solve a positive definite Toeplitz system.

    SciPy's solver makes no use of the symmetry or of vector instructions, and takes several times
    as long. The predictor is also kept reversed here, so that every loop runs forwards.
    """
    size, error = len(column), column[0]
    x, predictor, reverse, row = np.zeros(size), np.zeros(size), np.zeros(size), column[::-1].copy()
    predictor[0] = reverse[-1] = 1.0
    x[0] = right_side[0] / error
    for m in range(1, size):
        entries, mirrored = row[size - 1 - m :], reverse[size - 1 - m :]
        reflection = explained = 0.0
        for i in range(m):
            reflection -= entries[i] * predictor[i]
            explained += entries[i] * x[i]
        reflection /= error
        error *= 1 - reflection**2
        step = (right_side[m] - explained) / error
        for i in range(m + 1):
            ahead, behind = predictor[i], mirrored[i]
            predictor[i], mirrored[i] = ahead + reflection * behind, behind + reflection * ahead
            x[i] += step * mirrored[i]
    return x


@compiled_sums
def _burg(samples: Array, order: int) -> Array:
    """The filter that leaves the error of a linear prediction, by Burg's method."""
    forward, backward, taps = samples.copy(), samples.copy(), np.zeros(order + 1)
    taps[0] = 1.0
    floor = 0.0  # a little white noise, which keeps the filter tame on pure tones
    for sample in samples:
        floor += sample**2 / DYNAMIC_RANGE + 1e-300
    for m in range(1, order + 1):
        errors, overlap, energy = forward[m:], 0.0, floor
        for i in range(len(errors)):
            overlap += errors[i] * backward[i]
            energy += errors[i] ** 2 + backward[i] ** 2
        reflection = -2 * overlap / energy
        for i in range(len(errors)):
            ahead, behind = errors[i], backward[i]
            errors[i], backward[i] = ahead + reflection * behind, behind + reflection * ahead
        for i in range(m // 2 + 1):
            low, high = taps[i], taps[m - i]
            taps[i], taps[m - i] = low + reflection * high, high + reflection * low
    return taps
