"""The classical laws for frequencies, at one bandwidth: a length in the table's units."""

from typing import Any

import numpy as np

from sketchlearn.base import limits
from sketchlearn.base.arrays import Array, Seed, as_rows, check_positive, generator
from sketchlearn.base.errors import InputError
from sketchlearn.features.hadamard import Hadamard
from sketchlearn.features.projections import Dense, Projection

STRUCTURED_WIDTH = 128  # from here on, Hadamard blocks are at least twice as fast as a matrix


def gaussian(
    width: int,
    size: int,
    bandwidth: float,
    *,
    structured: bool | None = None,
    random_state: Seed = 0,
) -> Projection:
    """Draw frequencies for the Gaussian kernel exp(−‖x − y‖² / (2 bandwidth²)).

    The entries come from N(0, 1/bandwidth²).

    Parameters
    ----------
    width, size : int
        The number of columns, and the number of frequencies.
    bandwidth : float
        The kernel's length scale, in the table's units.
    structured : bool, optional
        Use Hadamard blocks in place of a matrix. By default, they are used if both `width` and
        `size` are at least 128.
    random_state : int or Generator

    Returns
    -------
    Projection

    Examples
    --------
    >>> from sketchlearn import features
    >>> W = features.gaussian(3, 2000, bandwidth=2.0)
    >>> W.matrix.shape, round(float(W.matrix.std()), 1)
    ((2000, 3), 0.5)
    """
    rng = _checked(width, size, bandwidth, random_state)
    return _with_radii(width, np.sqrt(rng.chisquare(width, size)) / bandwidth, structured, rng)


def adapted_radius(
    width: int,
    size: int,
    bandwidth: float,
    *,
    structured: bool | None = None,
    random_state: Seed = 0,
) -> Projection:
    """Draw the frequencies at which a Gaussian's sketch changes most with its parameters.

    Directions are uniform. Lengths are R/bandwidth at any width, where the density of R is in
    proportion to √(R² + R⁴/4) · exp(−R²/2).

    Parameters
    ----------
    width, size : int
        The number of columns, and the number of frequencies.
    bandwidth : float
        The standard deviation of the clusters that are sought, in the table's units.
    structured, random_state
        As for `gaussian`.

    Returns
    -------
    Projection

    References
    ----------
    Keriven, Bourrier, Gribonval and Pérez, "Sketching for Large-Scale Learning of Mixture
    Models", arXiv:1606.02838.

    Examples
    --------
    >>> from sketchlearn import features
    >>> features.adapted_radius(3, 100, bandwidth=0.5)
    Dense(100 × 3)
    """
    rng, grid = _checked(width, size, bandwidth, random_state), np.linspace(0, 8, 4001)
    totals = np.cumsum(np.sqrt(grid**2 + grid**4 / 4) * np.exp(-(grid**2) / 2))
    radii = np.interp(rng.random(size), totals / totals[-1], grid)
    return _with_radii(width, radii / bandwidth, structured, rng)


def estimate_bandwidth(rows: Any, *, random_state: Seed = 0) -> float:
    """Choose a bandwidth for `gaussian` that tells the clusters of some rows apart.

    It follows the geometric mean of two lengths: the distance to a near neighbour, which is about a
    cluster's width, and the median distance, which is about the gap between clusters.

    Parameters
    ----------
    rows : array-like of shape (n, d)
    random_state : int or Generator
        Chooses the 1,000 rows that are used, if there are more.

    Returns
    -------
    float
        For `adapted_radius`, multiply it by 1.5/√d.

    Examples
    --------
    >>> from sketchlearn import features
    >>> round(features.estimate_bandwidth([[0], [1], [10], [11]]), 1)
    2.1
    """
    from scipy.spatial.distance import pdist

    rows, rng = as_rows(rows, "the rows"), generator(random_state)
    distances = pdist(rows[rng.choice(len(rows), min(len(rows), 1000), replace=False)])
    if not distances.any():
        raise InputError("a bandwidth needs at least two different rows")
    near, typical = np.quantile(distances[distances > 0], [0.02, 0.5])
    return float(np.sqrt(near * typical) / 1.5)


def _checked(width: int, size: int, bandwidth: float, seed: Seed) -> np.random.Generator:
    limits.check_count(width, "the width", limits.COLUMNS)
    limits.check_count(size, "the size", limits.SIZE)
    check_positive(bandwidth, "the bandwidth")
    return generator(seed)


def _with_radii(
    width: int, radii: Array, structured: bool | None, rng: np.random.Generator
) -> Projection:
    if structured or (structured is None and min(width, len(radii)) >= STRUCTURED_WIDTH):
        return Hadamard.draw(width, radii, rng)
    limits.check_bytes(8 * width * len(radii), "the frequencies", "pass structured=True")
    directions = rng.normal(size=(len(radii), width))
    return Dense(directions * (radii / np.linalg.norm(directions, axis=1))[:, None])
