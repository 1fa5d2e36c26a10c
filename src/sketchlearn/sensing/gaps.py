"""Filling the gaps in a sound from the sound around each one.

No one prior suits every sound: a held note is best predicted from far away, and speech from close
by. So each gap is filled by several. They are blended, frequency by frequency, by how well each
fills pretend gaps of the same shape in the intact sound nearby.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np
from scipy import fft

from sketchlearn.base.arrays import Array
from sketchlearn.base.progress import progress_bar
from sketchlearn.sensing.interpolation import MOST_JOINT, SoundPrior, beyond_floors, interpolate

# The first guess goes from a coarse spectrum to a fine one. A fine one from the start would take
# the damage for part of the sound, such as the overtones that clipping adds.
FIRST_GUESS = (
    SoundPrior(reach=0.03, rounds=2, memory=0.0003),
    SoundPrior(reach=0.03, rounds=1, memory=0.001),
    SoundPrior(reach=0.03, rounds=1, memory=0.003),
    SoundPrior(reach=0.05, rounds=1),
    SoundPrior(reach=0.1, rounds=3),
)
PRIORS = (
    SoundPrior(reach=0.4, rounds=2),
    SoundPrior(reach=0.2, rounds=2),
    SoundPrior(reach=0.05, rounds=2),
    SoundPrior(reach=0.02, rounds=2),
    SoundPrior(reach=0.1, rounds=1, memory=0.045),
    SoundPrior(reach=0.1, rounds=1, memory=0.023),
    SoundPrior(reach=0.03, rounds=1, memory=0.015),
    SoundPrior(reach=0.1, rounds=3, memory=0.005),
    SoundPrior(reach=0.015, rounds=1, memory=0.003),
)
RATES = (4_000, 192_000)  # the priors count their seconds at the nearest rate in this range
BANDS = 100 * 1.4 ** np.arange(15)  # Hz; the middles of the bands that each have their own weights
SHARPNESS = 3  # a prior's weight falls with this power of its error
OUTCLASSED = 4  # a prior whose error is so many times the least is not worth running
BLENDS = 2  # the priors refine their guess, so they do better from the blend of a first try
GROUP_SPAN = 0.05  # seconds; short gaps within it are filled together
SHARED_SPAN = 0.5  # seconds; such groups within it share their pretend gaps
LONGEST = 12_000  # samples; of a longer gap only the two ends are filled, and fade to silence


def fill_channel(samples: Array, lost: Array, floors: Array, rate: int) -> Array:
    """The samples as floats, with new values where they are `lost`. Silence is 0.

    `floors` has the level of each clipped sample, which its true value reaches, and 0 elsewhere.
    """
    rate = int(np.clip(rate, *RATES))
    # What lies beyond a file's end is not silence, but is unknown too. That matters to a gap there.
    edge = rate // 100
    margins = edge * lost[:edge].any(), edge * lost[-edge:].any()
    sound, floors = np.pad(samples.astype(float), margins), np.pad(floors, margins)
    lost = np.pad(lost, margins, constant_values=True)
    sound[lost] = floors[lost]
    groups = list(_groups(np.flatnonzero(lost), rate))
    # Each gap is part of its neighbours' surroundings, so all improve by one step at a time.
    with progress_bar("Guessing") as advance:
        for step, prior in enumerate(FIRST_GUESS):
            for places in groups:
                advance((step + places[0] / len(sound)) / len(FIRST_GUESS), "")
                sound[places] = interpolate(sound, places, floors[places], rate, prior)
    shared_until = -math.inf
    with progress_bar("Filling") as advance:
        for done, places in enumerate(groups):
            advance(done / len(groups), "")
            scattered = places[-1] - places[0] >= len(places)
            if not scattered or places[0] > shared_until:
                priors, weights = _weigh_priors(sound, lost, places, rate)
                shared_until = places[0] + SHARED_SPAN * rate if scattered else -math.inf
            shares = weights @ _bands(places, rate)
            for _ in range(BLENDS):
                spectra = _spectra(_fills(sound, places, floors[places], rate, priors), places)
                blend = (shares * spectra).sum(axis=0)
                values = fft.idct(blend, norm="ortho")[places - places[0]]
                sound[places] = beyond_floors(values, floors[places])
    return sound[margins[0] : len(sound) - margins[1]]


def _groups(places: Array, rate: int) -> Iterator[Array]:
    """The places that are filled together: one long gap, or several short ones."""
    start = end = 0
    for stop in (np.flatnonzero(np.diff(places, append=-1) != 1) + 1).tolist():
        is_full = stop - start > MOST_JOINT or places[stop - 1] - places[start] > GROUP_SPAN * rate
        if is_full and end > start:
            yield places[start:end]
            start = end
        if stop - start > LONGEST:
            yield places[start : start + LONGEST // 2]
            start = stop - LONGEST // 2
        end = stop
    if end > start:
        yield places[start:end]


def _fills(
    sound: Array, places: Array, floors: Array, rate: int, priors: Sequence[SoundPrior]
) -> Array:
    """A row for each prior. Two more rivals come last: the present guess, and silence."""
    found = [interpolate(sound, places, floors, rate, prior) for prior in priors]
    return np.array([*found, sound[places], np.zeros(len(places))])


def _weigh_priors(
    sound: Array, lost: Array, places: Array, rate: int
) -> tuple[list[SoundPrior], Array]:
    """The priors that fill pretend gaps well, and by band a weight for each row of `_fills`."""
    errors, totals = np.full((len(PRIORS) + 2, len(BANDS)), 1e-12), np.zeros(len(PRIORS) + 2)
    for pretend in _pretend_gaps(places, lost, rate):
        truth, free = sound[pretend], np.zeros(len(pretend))
        sound[pretend] = 0
        for prior in FIRST_GUESS:
            sound[pretend] = interpolate(sound, pretend, free, rate, prior)
        mistakes = (_fills(sound, pretend, free, rate, PRIORS) - truth) * ~lost[pretend]
        sound[pretend] = truth
        by_band = _spectra(mistakes, pretend) ** 2 @ _bands(pretend, rate).T
        errors += _relative(by_band)
        totals += _relative(by_band.sum(axis=1))
    kept = totals[:-2] <= OUTCLASSED * totals.min()
    errors = errors[np.r_[kept, True, True]]
    weights = (errors / errors.min(axis=0)) ** -SHARPNESS
    return list(compress(PRIORS, kept)), weights / weights.sum(axis=0)


def _pretend_gaps(places: Array, lost: Array, rate: int) -> list[Array]:
    """The gap moved to either side and, if it is of one piece, widened.

    The wide one shows what happens at this very place, such as a new note just after the gap.
    """
    span, margin = places[-1] - places[0] + 1, rate // 50
    step = span + max(span // 2, rate // 200)
    found = [places - step, places + step]
    if span == len(places):
        found.append(np.arange(places[0] - span // 4, places[-1] + span // 4 + 1))
    inside = [gap for gap in found if margin <= gap[0] and gap[-1] < len(lost) - margin]
    return [gap for gap in inside if not lost[gap].all()]


def _relative(errors: Array) -> Array:
    """Each row's error over the usual one, so that a loud pretend gap does not outvote the rest."""
    return errors / (np.median(errors, axis=0) + 1e-9 * errors.max(axis=0) + np.finfo(float).tiny)


def _spectra(rows: Array, places: Array) -> Array:
    """The DCT of each row of values, with zeros between their places."""
    spread = np.zeros((len(rows), places[-1] - places[0] + 1))
    spread[:, places - places[0]] = rows
    return fft.dct(spread, norm="ortho")


def _bands(places: Array, rate: int) -> Array:
    """Overlapping triangles over the frequencies of `_spectra`, a row each, which sum to 1."""
    span = places[-1] - places[0] + 1
    pitches = np.log((np.arange(span) + 0.5) * rate / (2 * span))
    return np.array([np.interp(pitches, np.log(BANDS), peak) for peak in np.eye(len(BANDS))])
