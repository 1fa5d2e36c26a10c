"""Make drawn rows respect what a sketch knows exactly. Each source says which of these it uses."""

from collections.abc import Iterable
from typing import TypeAlias

import numpy as np

from sketchlearn.base.arrays import Array, or_one, principal_axes
from sketchlearn.sketching.column_profiles import ContinuousProfile
from sketchlearn.summaries.histograms import Histogram
from sketchlearn.summaries.moments import Moments

# The entry of some table that each row is in, and the weight that each entry should have.
Margin: TypeAlias = tuple[Array, Array]
# Rows with this many times the true variance along a direction have a false shape there.
ARTEFACT = 2.0
FLAT = 1e-10  # a variance, in z-scores, that counts as none


def apportioned(shares: Array, total: int | Array, rng: np.random.Generator) -> Array:
    """Whole numbers in proportion to the shares along the last axis, which add up to `total`.

    Each is rounded up or down at random, which keeps much closer than independent draws would.
    """
    ends = np.cumsum(shares, axis=-1, dtype=np.float64)
    marks = np.floor(ends / ends[..., -1:] * total + rng.random((*ends.shape[:-1], 1)))
    return np.diff(np.minimum(marks, total), prepend=0).astype(np.int64)


def pair_margin(down: Array, across: Array, table: Array) -> Margin:
    """The margin of a pair table, given each row's bins in its two columns."""
    # An entry's number always fits 16 bits, in which the arithmetic is faster.
    entries = down.astype(np.uint16, copy=False) * np.uint16(table.shape[1]) + across
    return entries.astype(np.intp), table.ravel()


def rake(
    weights: Array, margins: Iterable[Margin], damping: float = 1.0, prior: float = 1e-12
) -> Array:
    """Weights of the same total, scaled towards each margin in turn. Repeat the list for more.

    Margins that overlap overshoot together, so each step may be taken to the power `damping`.
    The `prior` is a share that is added to every entry on both sides. At about one row's share,
    it keeps an entry that chance has left empty from taking all the weight of its rows.
    """
    return rake_with_factors(weights, margins, damping, prior)[0]


def rake_with_factors(
    weights: Array, margins: Iterable[Margin], damping: float = 1.0, prior: float = 1e-12
) -> tuple[Array, list[Array]]:
    """The same, and for each step the factor that it gave each entry's rows; 1 if it had none."""
    shares, steps = weights / weights.sum(), []
    for entries, wanted in margins:
        found = np.bincount(entries, shares, len(wanted))
        factors = ((wanted / wanted.sum() + prior) / (found + prior)) ** damping
        steps.append(np.where(found > 0, factors / (factors @ found), 1))
        shares *= steps[-1].take(entries)
    return shares * weights.sum(), steps


def match_histogram(
    values: Array, weights: Array, column: ContinuousProfile, rng: np.random.Generator
) -> Array:
    """One column, with each cell moved to the value of the same rank in its histogram.

    Missing cells stay missing, and ties are broken at random.
    """
    histogram = column.known_histogram()
    present = rng.permutation(np.flatnonzero(~np.isnan(values)))
    if not len(present) or not len(histogram.counts):
        return values
    order = present[np.argsort(values[present])]
    own, matched = weights[order], values.copy()
    ranks = (np.cumsum(own) - own * rng.random(len(own))) / (own.sum() or 1)
    matched[order] = histogram.at(ranks, column.whole)
    return matched


def into_buckets(
    values: Array, weights: Array, column: ContinuousProfile, rng: np.random.Generator
) -> Array:
    """The same, but a cell that is already in its rank's bucket stays where it is.

    Within a bucket, a density knows more than the histogram does.
    """
    histogram = column.known_histogram()
    if not len(histogram.counts):
        return values
    matched = match_histogram(values, weights, column, rng)
    buckets = np.searchsorted(histogram.highs[:-1], matched)
    strays = (values < histogram.lows[buckets]) | (values > histogram.highs[buckets])
    return np.where(strays, matched, values)


def out_of_gaps(values: Array, histogram: Histogram) -> Array:
    """One column, with each cell that lies between a histogram's buckets moved to the nearest."""
    if not len(histogram.counts):
        return values
    lows, highs = histogram.lows, histogram.highs
    bucket = np.searchsorted(lows[1:], values, "right")
    below, above = values.clip(lows[bucket], highs[bucket]), np.r_[lows[1:], np.inf][bucket]
    return np.where(above - values < values - below, above, below)


def match_moments(
    rows: Array, weights: Array, mean: Array, covariance: Array, rng: np.random.Generator
) -> Array:
    """Complete rows, stretched until they have just this mean and covariance.

    Where they vary far too much, as between columns that are closer than their bins, their shape
    is an artefact, and a Gaussian takes its place.
    """
    spread, weights = or_one(np.sqrt(covariance.diagonal().clip(0))), weights / weights.sum()
    scores = (rows - weights @ rows) / spread
    if len(rows) > 2 * len(spread):  # fewer rows cannot take on a covariance
        correlation = covariance / np.outer(spread, spread)
        white = scores @ _matrix_power(correlation, -0.5)
        variances, axes = principal_axes((white.T * weights) @ white)
        artefacts = axes[:, variances > ARTEFACT]
        noise = rng.normal(size=(len(rows), artefacts.shape[1]))
        white += (noise - white @ artefacts) @ artefacts.T
        white -= weights @ white
        whiten = _matrix_power((white.T * weights) @ white, -0.5)
        scores = white @ (whiten @ _matrix_power(correlation, 0.5))
    return mean + scores * spread


def match_relations(rows: Array, moments: Moments, ordinary: Moments) -> Array:
    """The nearest rows that keep every exact linear relation, as between a total and its parts.

    Such a relation is a direction with no variance. It is looked for among the `ordinary` rows,
    since beside a sentinel any variance is lost in rounding, and then confirmed on all of them.
    """
    unit, flat = or_one(np.sqrt(ordinary.variance)), np.eye(len(moments.mean))
    for own in (ordinary, moments):
        if flat.size:
            covariance = own.covariance / np.outer(unit, unit)
            variances, axes = principal_axes(flat.T @ covariance @ flat)
            flat = flat @ axes[:, variances <= FLAT]
    return rows - ((rows - ordinary.mean) / unit @ flat @ flat.T) * unit


def _matrix_power(covariance: Array, exponent: float) -> Array:
    values, axes = principal_axes(covariance)
    live = values > 1e-13 * max(values[0], 1e-9)
    return axes[:, live] * values[live] ** exponent @ axes[:, live].T
