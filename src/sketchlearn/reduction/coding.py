"""Nonlinear reduction: keep a signal's largest coefficients in a basis, with their indices."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sketchlearn import limits
from sketchlearn.arrays import Array
from sketchlearn.sensing import bases
from sketchlearn.sensing.signals import channels_of, colour_mixing


@dataclass(frozen=True, eq=False, repr=False)
class Code:
    """`dropped` is the energy of the other coefficients, which is the decoder's squared error."""

    indices: Array
    values: Array
    basis: str
    shape: tuple[int, ...]
    dropped: float
    real: bool

    def decode(self) -> Array:
        """Fill in zeros for the other coefficients."""
        coefficients = np.zeros(
            (np.prod(self.shape[:2]), *(self.shape[2:] or (1,))), self.values.dtype
        )
        coefficients.flat[self.indices] = self.values
        signal = (
            bases.basis(self.basis, self.shape[:2])
            @ coefficients
            @ colour_mixing(coefficients.shape[1])
        )
        return (signal.real if self.real else signal).reshape(self.shape)

    def __repr__(self) -> str:
        return f"<Code: {len(self.values):,} of {np.prod(self.shape):,} {self.basis} coefficients>"


def keep_largest(signal: Any, count: int, basis: str = "identity") -> Code:
    """Code a vector or an image in any basis of `sketchlearn.sensing`. Channels share the count."""
    signal = np.asarray(signal)
    channels = channels_of(signal)
    count = limits.check_count(count, "the number of coefficients", signal.size)
    coefficients = (
        bases.basis(basis, signal.shape[:2]).H @ (colour_mixing(len(channels)) @ channels).T
    ).ravel()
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
