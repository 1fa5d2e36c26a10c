"""Smooth pair tables, so that a decoder learns the population and not the sketched rows."""

import itertools

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.decoding.products.mixture import PairShares
from sketchlearn.points.raking import raked

STRENGTHS = 2.0 ** np.arange(-5, 11)  # of the prior, in rows, among which each table chooses
FEWEST_ROWS = 2.5  # a bin with no more tells nothing about its rows' other columns
NOISE_MARGIN = 1.1  # over the largest singular value that noise alone would give
LEAST_RATIO = 0.03  # of an entry in the broad pattern, to what independence would give it
GAP_ROWS = 7  # expected in a run of empty entries, which chance gives once in a thousand times


def smoothed_pairs(shares: PairShares, rows: float) -> PairShares:
    """Pull each table towards its broad pattern, as far as its counts allow. Margins stay."""
    margins, matrix = shares.matrix.diagonal(), shares.matrix.copy()
    for a, b in itertools.combinations(shares.spans, 2):
        expected = rows * np.outer(margins[a], margins[b])
        counts = rows * shares.matrix[a, b]
        rare = np.minimum.outer(margins[a], margins[b]) * rows <= FEWEST_ROWS
        table = np.where(rare, expected, _posterior_mean(counts, expected))
        table[_gaps(counts, expected) | _gaps(counts.T, expected.T).T] = 0
        matrix[a, b] = raked(table, margins[a], margins[b])
        matrix[b, a] = matrix[a, b].T
    return PairShares(matrix, shares.bins)


def _posterior_mean(counts: Array, independent: Array) -> Array:
    """Each entry's ratio to the table's broad pattern has a gamma prior."""
    # A weak prior means a tight rule, such as a code and its name. That stays exact.
    if _strength(counts, independent) < 1:
        return counts
    pattern = _broad_pattern(counts, independent)
    strength = _strength(counts, pattern)
    return pattern * (counts + strength) / (pattern + strength)


def _gaps(counts: Array, independent: Array) -> Array:
    """Runs of empty entries, along each row of a table, that are too long to be chance.

    They are combinations that do not occur, such as a small species with a large weight.
    """
    empty = counts == 0
    starts = ~empty
    starts[:, 0] = True
    runs = np.cumsum(starts).reshape(counts.shape)
    expected = np.bincount(runs.ravel(), (independent * empty).ravel())
    return empty & (expected[runs] >= GAP_ROWS)


def _strength(counts: Array, expected: Array) -> float:
    """That of the prior under which the counts are likeliest."""
    from scipy.special import gammaln

    k, seen = STRENGTHS[:, None], counts[counts > 0]
    evidence = np.sum(gammaln(seen + k) - gammaln(k), axis=1) + np.sum(
        k * np.log(k) - (counts.ravel() + k) * np.log(expected.ravel() + k), axis=1
    )
    return STRENGTHS[evidence.argmax()]


def _broad_pattern(counts: Array, independent: Array) -> Array:
    """Independence, plus those singular components of the residuals that stand above the noise.

    Pulling a table towards this, and not towards independence itself, keeps its correlation.
    """
    deviations = np.sqrt(independent + 0.5)
    left, singular, right = np.linalg.svd((counts - independent) / deviations, full_matrices=False)
    variances = independent / deviations**2
    noise = np.sqrt(variances.sum(axis=0).max()) + np.sqrt(variances.sum(axis=1).max())
    kept = np.where(singular > NOISE_MARGIN * noise, singular, 0)
    return np.maximum(independent + deviations * ((left * kept) @ right), LEAST_RATIO * independent)
