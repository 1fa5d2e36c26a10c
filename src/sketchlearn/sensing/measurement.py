"""Measurements of an image, a sound or an array, and their file. docs/formats.md describes it."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sketchlearn.base import limits, portable
from sketchlearn.base.archive import Arrays, read_archive, require, shaped, write_archive
from sketchlearn.base.arrays import Array, Seed
from sketchlearn.base.errors import InputError
from sketchlearn.base.files import PathLike
from sketchlearn.sensing import operators, sounds
from sketchlearn.sensing.denoiser import Denoiser
from sketchlearn.sensing.problem import Result, check_noise
from sketchlearn.sensing.recovery import recover
from sketchlearn.sensing.signals import as_type, channels_of

VERSION = 2


@dataclass(frozen=True, eq=False, repr=False)
class Measurements:
    """Measurements of a signal, with all that recovery needs. Make them with `measure`.

    Attributes
    ----------
    values : ndarray of shape (n_channels, m)
    operator, seed
        The name and the seed from which `linear_operator` rebuilds the operator.
    shape, dtype
        The signal's. Channels come last.
    sigma : float
        The standard deviation of the noise in `values`.
    rate : int or None
        For a sound, its samples a second.

    Examples
    --------
    >>> import numpy as np
    >>> from sketchlearn import sensing
    >>> signal = np.zeros(100)
    >>> signal[[7, 30]] = 3, -1
    >>> found = sensing.measure(signal, ratio=0.4).recover(solver="bpdn", basis="identity")
    >>> np.allclose(found.x, signal, atol=0.01)
    True
    """

    values: Array
    operator: str
    seed: int
    shape: tuple[int, ...]  # the signal's, with any colour channels last
    dtype: str
    sigma: float
    rate: int | None = None  # a sound's samples a second; its shape is then samples × channels

    @property
    def _sides(self) -> tuple[int, ...]:
        """The shape of one channel."""
        return self.shape[: 1 if self.rate else 2]

    def linear_operator(self) -> Any:
        """The operator that measured each channel."""
        real, count = not np.iscomplexobj(self.values), self.values.shape[1]
        return operators.operator(
            self.operator, self._sides, count, real=real, random_state=self.seed
        )

    def recover(
        self,
        solver: str | None = None,
        basis: str | None = None,
        sigma: float | None = None,
        denoiser: str | Denoiser | None = None,
        nonnegative: bool = False,
    ) -> Result:
        """The signal, in its own shape and type."""
        A, sigma = self.linear_operator(), self.sigma if sigma is None else check_noise(sigma)
        noise = sigma * math.sqrt(self.values.shape[1])
        # A sound's silence goes to zero, which is what a sparse estimate tends to.
        silence = sounds.silence_of(self.dtype) if self.rate else 0.0
        values = self.values - A @ np.full(A.shape[1], silence) if silence else self.values
        shape = self._sides if self.rate else self.shape
        found = recover(
            A,
            values,
            shape,
            solver=solver,
            basis=basis,
            noise=noise,
            denoiser=denoiser,
            nonnegative=nonnegative,
        )
        return replace(found, x=as_type(found.x.reshape(self.shape) + silence, self.dtype))

    def save(self, path: PathLike) -> None:
        fields = ("operator", "seed", "shape", "dtype", "sigma", "rate")
        header = {name: getattr(self, name) for name in fields}
        write_archive(path, "measurement", VERSION, header, {"values": self.values})

    def __repr__(self) -> str:
        sides = " × ".join(map(str, self.shape))
        kind = f"sound at {self.rate:,} Hz" if self.rate else "signal"
        return (
            f"<{self.values.size:,} {self.operator} measurements of a {sides} {self.dtype} {kind}>"
        )


def measure(
    signal: Any,
    ratio: float,
    operator: str = "fast",
    *,
    sigma: float = 0.0,
    random_state: Seed = 0,
    rate: int | None = None,
) -> Measurements:
    """Take random linear measurements of a vector, an image or a sound.

    Parameters
    ----------
    signal : array-like
        A vector, or a grey or colour image. A sound is a vector, or has a column for each channel.
    ratio : float
        The number of measurements for each entry of the signal: above 0, and at most 1.
    operator : str
        Any name that the function `operator` takes.
    sigma : float
        The standard deviation of the Gaussian noise to add to each measurement.
    random_state : int
        Seeds the operator and the noise.
    rate : int, optional
        Samples a second. Giving it marks the signal as a sound.

    Returns
    -------
    Measurements

    Examples
    --------
    >>> import numpy as np
    >>> from sketchlearn import sensing
    >>> sensing.measure(np.ones((20, 20, 3)), ratio=0.25).values.shape
    (3, 100)
    """
    signal, seed = np.asarray(signal), portable.whole_seed(random_state)
    if rate is None:
        sides, channels = signal.shape[:2], channels_of(signal)
    else:
        rate, sides = limits.check_count(rate, "the rate", sounds.HIGHEST_RATE), signal.shape[:1]
        channels = sounds.check_sound(signal).reshape(len(signal), -1).T.astype(float)
    if not 0 < ratio <= 1:
        raise InputError(f"the ratio must be above 0 and at most 1, not {ratio!r}")
    count, real = max(round(ratio * channels.shape[1]), 1), not np.iscomplexobj(channels)
    A = operators.operator(operator, sides, count, real=real, random_state=seed)
    values = np.array([A @ channel for channel in channels])
    noise = np.random.default_rng(seed).normal(0, check_noise(sigma), (*values.shape, 2))
    values = values + (noise[..., 0] if real else noise @ [1, 1j] / math.sqrt(2))
    return Measurements(values, operator, seed, signal.shape, signal.dtype.name, float(sigma), rate)


def load(path: PathLike) -> Measurements:
    """Read a measurement file.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    Measurements

    Examples
    --------
    >>> import numpy as np
    >>> from sketchlearn import sensing
    >>> sensing.measure(np.ones((20, 20)), ratio=0.25).save("flat.measured")
    >>> sensing.load("flat.measured").shape
    (20, 20)
    """

    def build(header: Any, arrays: Arrays) -> Measurements:
        shape, dtype, seed = tuple(header["shape"]), np.dtype(header["dtype"]), header["seed"]
        require(all(type(side) is int and side > 0 for side in shape) and 1 <= len(shape) <= 3)
        require(math.prod(shape) <= 4 * limits.SIGNAL and dtype.kind in "biufc")
        require(header["operator"] in operators.OPERATORS and type(seed) is int and seed >= 0)
        rate = header.get("rate")  # version 1 has none
        if rate is not None:
            require(type(rate) is int and 0 < rate <= sounds.HIGHEST_RATE and len(shape) <= 2)
            require(shape[1:] <= (sounds.MOST_CHANNELS,))
        values = shaped(arrays["values"], math.prod(shape[1 if rate else 2 :]), None, kinds="fc")
        require(0 < values.size <= math.prod(shape) and 0 <= header["sigma"] < np.inf)
        return Measurements(
            values, header["operator"], seed, shape, dtype.name, header["sigma"], rate
        )

    return read_archive(path, "measurement", VERSION, build)
