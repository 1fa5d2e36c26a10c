"""How far apart two sets of counts are, and whether sampling noise could explain it.

A distance is Hellinger's, from 0 for the same shares to 1 for none in common, less the part that
noise adds. Counts are in effective rows, so that weights are allowed for.
"""

import math

import numpy as np

from sketchlearn.base.arrays import Array, or_one
from sketchlearn.points.raking import scaled_to_margins

FEWEST_EXPECTED = 5  # rows in an entry of the smaller sample, for χ² to hold
FEWEST_IN_PAIR = 2  # the same for a pair table, whose many entries average out
RAKING_ROUNDS = 12  # of scaling the rows and columns of a table in turn, to give it new margins


def chi_square_tail(statistic: Array | float, freedom: Array | float) -> Array:
    from scipy.special import chdtrc

    return np.where(np.greater(freedom, 0), chdtrc(np.maximum(freedom, 1), statistic), 1.0)


def normal_tail(z: float) -> float:
    """Two-sided."""
    return math.erfc(abs(z) / math.sqrt(2))


def distance(first: Array, second: Array) -> float:
    """Between two rows of counts."""
    totals = first.sum(), second.sum()
    if not min(totals):
        return 0.0
    square = 0.5 * np.sum((np.sqrt(first / totals[0]) - np.sqrt(second / totals[1])) ** 2)
    shares = (first + second) / sum(totals)
    # An entry adds 1/8n to the square on average, or half its share if it expects under a row.
    noise = sum(np.minimum(shares / 2, (1 - shares) / (8 * total)).sum() for total in totals)
    return math.sqrt(max(square - noise, 0))


def p_value(first: Array, second: Array) -> float:
    """Pearson's test over the common entries, and a bound for each rare one, combined."""
    totals, both = np.array([first.sum(), second.sum()]), first + second
    if not totals.min():
        return 1.0
    rare = both * totals.min() / totals.sum() < FEWEST_EXPECTED
    table = np.array([first, second])
    table = np.c_[table[:, ~rare], table[:, rare].sum(axis=1)]
    expected = np.outer(totals, table.sum(axis=0)) / totals.sum()
    common = expected.min(axis=0) >= FEWEST_EXPECTED
    statistic = np.sum((table - expected)[:, common] ** 2 / expected[:, common])
    freedom = common.sum() - (not table[:, ~common].any())
    overall = float(chi_square_tail(statistic, freedom))
    # Bonferroni's correction, with 4/5 of the level for Pearson's test and 1/5 for the entries.
    return min(
        1.0, 1.25 * overall, 5 * float(entry_p_values(first, second).min()) * (both > 0).sum()
    )


def entry_p_values(first: Array, second: Array) -> Array:
    """For each entry, Chernoff's bound on the chance of a split between the samples this uneven."""
    table = np.array([first, second])
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / (table.sum() or 1)
    surprise = np.sum(table * np.log(or_one(table) / or_one(expected)), axis=0)
    return np.minimum(2 * np.exp(-surprise), 1)


def ordered_p_value(first: Array, second: Array) -> float:
    """Kolmogorov and Smirnov's test, which sees a small shift better than χ² does."""
    totals = first.sum(), second.sum()
    if not min(totals):
        return 1.0
    gap = np.abs(np.cumsum(first / totals[0] - second / totals[1])).max()
    return min(1.0, 2 * math.exp(-2 * gap**2 / (1 / totals[0] + 1 / totals[1])))


def _with_margins_of(like: Array, tables: Array) -> Array:
    return scaled_to_margins(tables, like.sum(axis=2), like.sum(axis=1), RAKING_ROUNDS)


def dependence(first: Array, second: Array) -> tuple[Array, Array]:
    """For stacks of pair tables: how far their dependence differs, whatever their margins do.

    With no change, both tables are one pattern raked to each one's margins. The distances and the
    p-values measure the departure from that.
    """
    both = first + second
    pattern = both + 1e-3 * (both.sum(2, keepdims=True) > 0) * (both.sum(1, keepdims=True) > 0)
    expected = np.array([_with_margins_of(table, pattern) for table in (first, second)])
    for _ in range(2):  # the two fits must also add up to the pooled table
        expected *= pattern / or_one(expected.sum(axis=0))
        expected = np.array(list(map(_with_margins_of, (first, second), expected)))
    observed, sizes = np.array([first, second]), or_one(np.array([first, second]).sum(axis=(2, 3)))
    used = expected.min(axis=0) >= FEWEST_IN_PAIR
    statistic = np.sum(
        used * ((observed - expected) ** 2 / or_one(expected)).sum(axis=0), axis=(1, 2)
    )
    # Each margin takes a degree of freedom, to the extent that its rows lie in the entries used.
    inside = used * expected.min(axis=0)
    margins = sum(
        (inside.sum(axis=k) / or_one(expected.min(axis=0).sum(axis=k))).sum(axis=1) for k in (1, 2)
    )
    freedom = np.where(used.any(axis=(1, 2)), np.maximum(used.sum(axis=(1, 2)) - margins + 1, 1), 0)
    apart = np.sqrt(0.5 * np.sum((np.sqrt(observed) - np.sqrt(expected)) ** 2, axis=(2, 3)) / sizes)
    entries = np.minimum(4 * expected.min(axis=0), 1).sum(axis=(1, 2)) - margins + 1
    noise = np.maximum(entries, 0) * (1 / sizes).sum(axis=0) / 8
    distances = np.sqrt(np.maximum(apart.sum(axis=0) ** 2 - noise, 0))
    return distances, chi_square_tail(statistic, freedom)
