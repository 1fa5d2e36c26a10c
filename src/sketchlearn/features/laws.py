"""The classical laws for frequencies, at one bandwidth: a length in the table's units."""

from typing import Any

import numpy as np

from sketchlearn import limits
from sketchlearn.arrays import Array, Seed, as_rows, check_positive, generator
from sketchlearn.errors import InputError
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
    """Entries from N(0, 1/bandwidth²), for the kernel exp(−‖x − y‖² / (2 bandwidth²)).

    `structured` chooses Hadamard blocks over a matrix. By default, wide projections use them.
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
    """Radii R/bandwidth, where R has density ∝ √(R² + R⁴/4) · exp(−R²/2), at any width.

    This is Keriven, Bourrier, Gribonval and Pérez's law. It favours the frequencies at which a
    Gaussian whose standard deviation is `bandwidth` changes most with its parameters.
    """
    rng, grid = _checked(width, size, bandwidth, random_state), np.linspace(0, 8, 4001)
    totals = np.cumsum(np.sqrt(grid**2 + grid**4 / 4) * np.exp(-(grid**2) / 2))
    radii = np.interp(rng.random(size), totals / totals[-1], grid)
    return _with_radii(width, radii / bandwidth, structured, rng)


def estimate_bandwidth(rows: Any, *, random_state: Seed = 0) -> float:
    """A `gaussian` bandwidth that tells clusters apart. For `adapted_radius`, times 1.5/√d.

    It is the geometric mean of two lengths in a sample: the distance to a near neighbour, which is
    about a cluster's width, and the median distance, which is about the gap between clusters.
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
