"""Where convex recovery from Gaussian measurements turns from failing to succeeding.

These are the statistical dimensions of Amelunxen, Lotz, McCoy and Tropp. The turn takes a few
times the square root of the threshold.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy import optimize, special

from sketchlearn.base import limits
from sketchlearn.guarantees.figures import ESTIMATE, Figure

MOST = 10**12


def _minimum(function: Callable[[float], float], top: float) -> Figure:
    value = min(optimize.minimize_scalar(function, bounds=(0, top)).fun, function(0))
    return Figure(value, ESTIMATE, "the statistical dimension")


def sparse_threshold(dimension: int, sparsity: int) -> Figure:
    """The number of Gaussian measurements at which basis pursuit starts to recover a vector.

    Parameters
    ----------
    dimension, sparsity : int
        The vector's length, and its number of nonzeros.

    Returns
    -------
    Figure
        An estimate. Divided by `dimension`, it is the Donoho–Tanner curve.

    References
    ----------
    Amelunxen, Lotz, McCoy and Tropp, "Living on the Edge: Phase Transitions in Convex Programs
    with Random Data", arXiv:1303.6672.

    Examples
    --------
    >>> from sketchlearn import guarantees
    >>> round(guarantees.sparse_threshold(1000, 100))
    329
    """
    most = limits.check_count(dimension, "the dimension", MOST)
    limits.check_count(sparsity, "the sparsity", most)

    def distance(t: float) -> float:
        tail = (1 + t**2) * special.ndtr(-t) - t * math.exp(-(t**2) / 2) / math.sqrt(2 * math.pi)
        return sparsity * (1 + t**2) + 2 * (dimension - sparsity) * tail

    return _minimum(distance, 10)


def low_rank_threshold(shape: tuple[int, int], rank: int) -> Figure:
    """The number of Gaussian measurements at which the least nuclear norm recovers a matrix.

    Parameters
    ----------
    shape : (int, int)
    rank : int

    Returns
    -------
    Figure
        An estimate, of the same kind as `sparse_threshold`.

    Examples
    --------
    >>> from sketchlearn import guarantees
    >>> round(guarantees.low_rank_threshold((30, 30), 2))
    230
    """
    short, long = sorted(limits.check_count(side, "a matrix's side", 10**9) for side in shape)
    limits.check_count(rank, "the rank", short)
    # The singular values of what lies off the tangent space follow Marchenko and Pastur's law.
    ratio, angles = (short - rank) / max(long - rank, 1), (np.arange(2000) + 0.5) * np.pi / 2000
    squares = 1 + ratio + 2 * math.sqrt(ratio) * np.cos(angles)
    odds = np.sin(angles) ** 2 / squares

    def distance(t: float) -> float:
        excess = np.average(np.maximum(np.sqrt(squares) - t, 0) ** 2, weights=odds)
        tangent = rank * (short + long - rank)
        return tangent + (long - rank) * (rank * t**2 + (short - rank) * excess)

    return _minimum(distance, 2)
