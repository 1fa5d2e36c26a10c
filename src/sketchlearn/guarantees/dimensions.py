"""Rows of a Gaussian matrix that keep all distances in a model set, with explicit constants.

Two arguments hold, and the smaller answer is given. One covers the unit secants with a net, and
applies exact χ² tails and a union bound. The other is Gordon's theorem: for a set of Gaussian width
w, every ‖Gu‖ is within w + t of E‖g‖, except with probability 2·exp(−t²/2).
"""

import bisect
import math
from collections.abc import Callable

import numpy as np
from scipy import special

from sketchlearn.base import limits
from sketchlearn.base.arrays import check_positive
from sketchlearn.base.errors import InputError
from sketchlearn.guarantees.figures import EXACT, UPPER, Count, Figure
from sketchlearn.guarantees.thresholds import MOST, low_rank_threshold, sparse_threshold

LARGEST = 10**17


def _log_tails(count: int, below: float, above: float) -> float:
    """log P(χ²/count < 1 − below or > 1 + above); Chernoff's bound if that underflows."""
    exact = special.chdtr(count, count * (1 - below)) + special.chdtrc(count, count * (1 + above))
    if exact > 1e-300:
        return math.log(exact)
    return float(
        special.logsumexp([count / 2 * (math.log1p(gap) - gap) for gap in (-below, above)])
    )


def _least(enough: Callable[[int], bool]) -> int:
    return bisect.bisect_left(range(LARGEST), True, lo=1, key=enough)


def _by_net(log_points: float, below: float, above: float, failure: float) -> int:
    if min(below, above) <= 0:
        return LARGEST
    return _least(lambda count: log_points + _log_tails(count, below, above) <= math.log(failure))


def _by_width(width: float, distortion: float, failure: float) -> int:
    reach = width + math.sqrt(2 * math.log(2 / failure))
    return _least(  # E‖g‖ lies from m/√(m + 1) to √m
        lambda m: (
            math.sqrt(m) + reach <= math.sqrt(m * (1 + distortion))
            and m / math.sqrt(m + 1) - reach >= math.sqrt(m * (1 - distortion))
        )
    )


def _best(
    log_covering: Callable[[float], float],
    growth: float,
    width: float,
    distortion: float,
    failure: float,
    practical: Figure,
) -> Count:
    """`growth` bounds ‖A(u − v)‖ by ‖u − v‖ times the largest ‖Au‖, for secants u and v."""
    high, low = math.sqrt(1 + distortion), math.sqrt(1 - distortion)
    by_net = min(
        _by_net(
            log_covering(r),
            1 - (low + growth * r * high) ** 2,
            (high * (1 - growth * r)) ** 2 - 1,
            failure,
        )
        for r in np.geomspace(1e-3, 0.3, 12) * distortion
    )
    count, method = min(
        (by_net, "a net and χ² tails"), (_by_width(width, distortion, failure), "Gordon's theorem")
    )
    covering = Figure(log_covering(0.25), UPPER, "a volume argument")
    return Count(_reachable(count), method=method, log_covering=covering, practical=practical)


def _reachable(count: int) -> int:
    if count >= LARGEST:
        raise InputError(f"over {LARGEST:.0e} dimensions would be needed; allow more distortion")
    return count


def _check(distortion: float, failure: float) -> None:
    check_positive(distortion, "the distortion", below=1)
    check_positive(failure, "the failure probability", below=1)


def jl_dimension(n_points: int, distortion: float, failure: float = 0.01) -> Count:
    """The Johnson–Lindenstrauss dimension: enough to keep the distances between some points.

    Parameters
    ----------
    n_points : int
    distortion : float
        Squared distances are to stay within a factor of 1 ± distortion. Between 0 and 1.
    failure : float
        The greatest probability that a Gaussian matrix with this many rows fails to keep them.

    Returns
    -------
    Count

    Examples
    --------
    >>> from sketchlearn import guarantees
    >>> guarantees.jl_dimension(1000, distortion=0.2)
    1700 (upper bound: χ² tails for each pair)
    """
    _check(distortion, failure)
    n_points = limits.check_count(n_points, "the number of points", 10**18)
    log_pairs = math.log(max(math.comb(n_points, 2), 1))
    count = _reachable(_by_net(log_pairs, distortion, distortion, failure))
    covering = Figure(log_pairs, UPPER, "one for each pair")
    return Count(count, method="χ² tails for each pair", log_covering=covering, practical=None)


def subspace_dimension(dimension: int, distortion: float, failure: float = 0.01) -> Count:
    """How many Gaussian measurements keep the length of every vector in one subspace.

    Parameters
    ----------
    dimension : int
        The subspace's dimension. That of the space around it does not matter.
    distortion, failure : float
        As for `jl_dimension`.

    Returns
    -------
    Count

    Examples
    --------
    >>> from sketchlearn import guarantees
    >>> guarantees.subspace_dimension(10, distortion=0.5)
    816 (upper bound: Gordon's theorem)
    """
    _check(distortion, failure)
    dimension = limits.check_count(dimension, "the dimension", MOST)
    practical = Figure(dimension, EXACT, "the subspace's own dimension")
    return _best(
        lambda r: dimension * math.log1p(2 / r),
        1,
        math.sqrt(dimension),
        distortion,
        failure,
        practical,
    )


def sparse_dimension(
    dimension: int, sparsity: int, distortion: float, failure: float = 0.01
) -> Count:
    """How many Gaussian measurements keep the distances between all sparse vectors.

    Parameters
    ----------
    dimension : int
        The length of a vector.
    sparsity : int
        The number of nonzeros in a vector. The bound allows for twice as many in a difference.
    distortion, failure : float
        As for `jl_dimension`.

    Returns
    -------
    Count
        Its `practical` is the far smaller number at which recovery starts to succeed.

    Examples
    --------
    >>> from sketchlearn import guarantees
    >>> count = guarantees.sparse_dimension(100_000, 10, distortion=0.5)
    >>> int(count), round(count.practical)
    (6875, 131)
    """
    _check(distortion, failure)
    practical, size = sparse_threshold(dimension, sparsity), min(2 * sparsity, dimension)
    supports = max(-math.log1p(dimension) - special.betaln(size + 1, dimension - size + 1), 0)
    width = min(math.sqrt(size) + math.sqrt(2 * supports), math.sqrt(dimension))
    return _best(
        lambda r: supports + size * math.log1p(2 / r), 1, width, distortion, failure, practical
    )


def low_rank_dimension(
    shape: tuple[int, int], rank: int, distortion: float, failure: float = 0.01
) -> Count:
    """How many Gaussian measurements keep the distances between all matrices of low rank.

    Parameters
    ----------
    shape : (int, int)
    rank : int
        The rank of a matrix. The bound allows for twice that in a difference.
    distortion, failure : float
        As for `jl_dimension`.

    Returns
    -------
    Count
        Its `practical` is the far smaller number at which recovery starts to succeed.

    Examples
    --------
    >>> from sketchlearn import guarantees
    >>> count = guarantees.low_rank_dimension((1000, 1000), 2, distortion=0.5)
    >>> int(count), round(count.practical, -2)
    (333282, 10800.0)
    """
    _check(distortion, failure)
    practical, (p, q), size = low_rank_threshold(shape, rank), shape, min(2 * rank, *shape)
    width = min(math.sqrt(size) * (math.sqrt(p) + math.sqrt(q)), math.sqrt(p * q))
    # The covering number is Candès and Plan's.
    return _best(
        lambda r: (p + q + 1) * size * math.log(9 / r),
        math.sqrt(2),
        width,
        distortion,
        failure,
        practical,
    )
