"""Nonlinear reduction: keep a signal's largest coefficients in a basis, with their indices."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sketchlearn.base import limits
from sketchlearn.base.arrays import Array
from sketchlearn.sensing import bases
from sketchlearn.sensing.signals import channels_of, colour_mixing


@dataclass(frozen=True, eq=False, repr=False)
class Code:
    """A signal's largest coefficients in a basis. Make one with `keep_largest`.

    Attributes
    ----------
    indices, values : ndarray
        The place and the value of each coefficient that was kept.
    basis : str
    shape : tuple of int
        The signal's shape.
    dropped : float
        The energy of the other coefficients, which is the squared error of `decode`.
    real : bool
        Whether the signal was real.

    Examples
    --------
    >>> from sketchlearn import reduction
    >>> code = reduction.keep_largest([1.0, -7.0, 2.0, 5.0], 2)
    >>> code.indices.tolist(), code.values.tolist(), code.dropped
    ([1, 3], [-7.0, 5.0], 5.0)
    """

    indices: Array
    values: Array
    basis: str
    shape: tuple[int, ...]
    dropped: float
    real: bool

    def decode(self) -> Array:
        """Fill in zeros for the other coefficients."""
        channels = self.shape[2] if len(self.shape) > 2 else 1
        coefficients = np.zeros((np.prod(self.shape[:2]), channels), self.values.dtype)
        coefficients.flat[self.indices] = self.values
        signal = bases.basis(self.basis, self.shape[:2]) @ coefficients @ colour_mixing(channels)
        return (signal.real if self.real else signal).reshape(self.shape)

    def __repr__(self) -> str:
        return f"<Code: {len(self.values):,} of {np.prod(self.shape):,} {self.basis} coefficients>"


def keep_largest(signal: Any, count: int, basis: str = "identity") -> Code:
    """Compress a signal by keeping only its largest coefficients in a basis.

    Parameters
    ----------
    signal : array-like
        A vector, or an image with or without colour channels.
    count : int
        How many coefficients to keep, over all the channels.
    basis : str
        Any name that `sketchlearn.sensing.basis` takes, such as "dct" or "wavelet".

    Returns
    -------
    Code

    Examples
    --------
    >>> from sketchlearn import reduction
    >>> reduction.keep_largest([3.1, 2.9, 3.1, 2.9], 1, basis="dct").decode().round(2)
    array([3., 3., 3., 3.])
    """
    signal = np.asarray(signal)
    channels = channels_of(signal)
    count = limits.check_count(count, "the number of coefficients", signal.size)
    mixed = colour_mixing(len(channels)) @ channels
    coefficients = (bases.basis(basis, signal.shape[:2]).H @ mixed.T).ravel()
    energies = np.abs(coefficients) ** 2
    indices = np.sort(np.argpartition(-energies, count - 1)[:count])
    energies[indices] = 0
    return Code(
        indices,
        coefficients[indices],
        basis,
        signal.shape,
        float(energies.sum()),
        np.isrealobj(signal),
    )
