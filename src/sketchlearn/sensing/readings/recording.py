"""A recording that has gaps, or whose peaks were clipped."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from sketchlearn.base import limits
from sketchlearn.base.arrays import Array
from sketchlearn.base.errors import InputError
from sketchlearn.sensing import sounds
from sketchlearn.sensing.problem import Result
from sketchlearn.sensing.readings.common import Method
from sketchlearn.sensing.readings.damaged import from_gaps, known_samples

FEWEST_CLIPPED = 3  # samples at a channel's highest or lowest value; one or two are just its peak


@dataclass(frozen=True, eq=False)
class Recording:
    """Each array has a column for each channel. Silence is 0.

    `floors` has the level of each clipped sample, and 0 elsewhere.
    """

    samples: Array
    lost: Array
    floors: Array
    rate: int
    shape: tuple[int, ...]  # the sound's own, which for one channel may be a vector's

    @property
    def description(self) -> str:
        lost, clipped = np.count_nonzero(self.lost), np.count_nonzero(self.floors)
        known = f"{self.lost.size - lost:,} of {self.lost.size:,} samples"
        return f"{known}, and {clipped:,} clipped ones" if clipped else known

    def recover(self, method: Method) -> Result:
        """Each gap is filled from its surroundings, unless a method is named for the whole."""
        if method != Method():
            whole = from_gaps(self.samples, self.lost.max(axis=1), marks_missing=True)
            found = whole.recover(method)
            sound = found.x.reshape(self.samples.shape)
            sound = sound if method.sigma else np.where(self.lost, sound, self.samples)
            return replace(found, x=sound.reshape(self.shape))
        from sketchlearn.sensing.gaps import fill_channel

        channels = zip(self.samples.T, self.lost.T, self.floors.T, strict=True)
        sound = np.stack([fill_channel(*channel, self.rate) for channel in channels], axis=1)
        return Result(sound.reshape(self.shape), True, 1, method="local interpolation")


def from_recording(
    sound: Array, rate: int, mask: Array | None, *, marks_missing: bool, clipped: bool
) -> Recording:
    """The mask serves every channel, or has a column for each. `clipped` adds the flat peaks."""
    if mask is not None and mask.ndim == 2 and mask.shape != sound.shape:
        raise InputError(
            f"a sound's mask has one entry a sample, or the sound's own shape {sound.shape}, "
            f"not the shape {mask.shape}"
        )
    if silence := sounds.silence_of(sound.dtype):
        sound = sound - silence
    known = np.ones(1, bool)
    if mask is not None and sound.shape[: mask.ndim] == mask.shape:
        known = known_samples(sound, mask, marks_missing=marks_missing)
    elif mask is not None:  # only the measured samples are given
        measured, known = from_gaps(sound, mask, marks_missing=marks_missing), mask ^ marks_missing
        sound = np.zeros(measured.shape, measured.values.dtype)
        sound.reshape(len(mask), -1)[known] = measured.values.T
    samples = sounds.check_sound(sound, finite=False).reshape(len(sound), -1)
    lost = np.broadcast_to(~known.reshape(len(known), -1), samples.shape).copy()
    if not (np.isfinite(samples) | lost).all():
        raise InputError("the sound holds NaN or infinity outside its gaps")
    floors = np.zeros(samples.shape)
    for channel, marked, floor in zip(samples.T, lost.T, floors.T, strict=True):
        for places in _clipped_places(channel, marked, declared=clipped):
            floor[places], marked[places] = channel[places], True
    if clipped and not floors.any():
        raise InputError("no samples pile up at the sound's highest or lowest value, as clipped do")
    return Recording(samples, lost, floors, rate, sound.shape)


def _clipped_places(channel: Array, marked: Array, *, declared: bool) -> list[Array]:
    """The samples at the top and at the bottom of a channel, each if it was clipped there.

    Unless that is `declared`, only marked samples count.
    """
    found = []
    for sign, level in ((1, np.fmax.reduce(channel)), (-1, np.fmin.reduce(channel))):
        if not 0 < sign * float(level) < math.inf:
            continue
        at_level = channel == level
        piled = np.flatnonzero(at_level & ~marked)
        if declared and len(piled) >= FEWEST_CLIPPED:
            found.append(piled)
        # A gap may have been blanked with an extreme value too, but the sound does not lean
        # towards it. Chance moves the mean of n neighbours by well under 1/√n of the level.
        places = np.flatnonzero(at_level & marked)
        beside = np.r_[places - 1, places + 1].clip(0, len(channel) - 1)
        beside = channel[beside[~marked[beside]]]
        if len(beside) and beside.mean() / level > max(0.2, 1.5 / math.sqrt(len(beside))):
            found.append(places)
    return found


def restore(
    sound: ArrayLike, rate: int, missing: ArrayLike | None = None, *, clipped: bool = False
) -> Array:
    """Fill the gaps in a sound, or restore its clipped peaks. Other samples stay as they are.

    Parameters
    ----------
    sound : array of shape (n_samples,) or (n_samples, n_channels)
        The gaps may hold anything. Silence is 128 for uint8, and otherwise 0.
    rate : int
        Samples a second.
    missing : array of shape (n_samples,), or of the sound's shape, optional
        True, or nonzero, where a sample was lost.
    clipped : bool, default=False
        Also restore the samples that pile up at a channel's highest or lowest value.

    Returns
    -------
    ndarray of floats, of the sound's shape and in its units

    Examples
    --------
    >>> import numpy as np
    >>> from sketchlearn import sensing
    >>> tone, missing = np.sin(np.arange(4000) / 3), np.arange(4000) // 100 == 20
    >>> np.allclose(sensing.restore(tone * ~missing, 8000, missing), tone, atol=0.01)
    True
    """
    sound, mask = np.asarray(sound), None if missing is None else np.asarray(missing) != 0
    if mask is None and not clipped:
        raise InputError("say what to restore: give `missing`, or `clipped=True`")
    if mask is not None and mask.shape not in (sound.shape, sound.shape[:1]):
        raise InputError(f"the sound has shape {sound.shape}, and `missing` {mask.shape}")
    sounds.check_sound(sound, finite=False)
    rate = limits.check_count(rate, "the rate", sounds.HIGHEST_RATE)
    found = from_recording(sound, rate, mask, marks_missing=True, clipped=clipped).recover(Method())
    return found.x + sounds.silence_of(sound.dtype) if sound.dtype == np.uint8 else found.x
