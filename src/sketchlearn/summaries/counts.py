"""Counts that know their own noise."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sketchlearn.base.arrays import Array


@dataclass(frozen=True, eq=False)
class Counts:
    """Some counts as they were measured, and the variance of the noise in each: 0 if it is exact.

    The noise has no bias, so a noisy count may be negative. It is Gaussian unless it is `laplace`,
    whose tail is heavier. The chance of which rows a table has is no part of it.
    """

    values: Array
    variance: Array
    laplace: bool = False

    @classmethod
    def of(cls, values: Array, variance: float = 0.0, laplace: bool = False) -> "Counts":
        """With the same variance in each."""
        return cls(values, np.broadcast_to(float(variance), values.shape), laplace)

    @property
    def deviation(self) -> float:
        """Of the noise in a typical count."""
        return float(self.variance.mean()) ** 0.5

    def __add__(self, other: "Counts") -> "Counts":
        """The counts of both sets of rows, whose noises are independent."""
        laplace = self.laplace or other.laplace
        return Counts(self.values + other.values, self.variance + other.variance, laplace)

    def __getitem__(self, places: Any) -> "Counts":
        return Counts(self.values[places], self.variance[places], self.laplace)

    def joined(self, runs: Array) -> "Counts":
        """The sum over each run, given the run that each count is in."""
        return Counts(
            np.bincount(runs, self.values), np.bincount(runs, self.variance), self.laplace
        )
