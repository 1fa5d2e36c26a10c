"""What a private sketch's counts say of each column, with the standard error of each figure."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.privacy.estimates import Estimates
from sketchlearn.sketching.domains import LevelList, Range
from sketchlearn.sketching.profile import (
    QUANTILES,
    CategoryProfile,
    ColumnProfile,
    ContinuousProfile,
    Errors,
)
from sketchlearn.summaries.histograms import Histogram
from sketchlearn.summaries.row_count import RowCount

WITHIN_ONE_ERROR = 0.68  # of a Gaussian
SHARES = np.array(QUANTILES)


def column_profile(counts: Estimates, name: str, count: RowCount) -> ColumnProfile:
    """From the column's buckets alone."""
    column, domain, estimate = counts.schema[name], counts.domains[name], counts.estimates[name]
    missing, deviation = float(estimate.counts[-1]), counts.histograms[name].deviation
    errors = Errors(count=deviation)
    if isinstance(domain, LevelList):
        levels = zip(domain.levels, estimate.counts.tolist(), strict=False)
        return CategoryProfile(
            column, count, missing, {k: n for k, n in levels if n}, errors=errors
        )
    histogram, whole = _histogram(domain, estimate.counts), bool(domain.step)
    if not len(histogram.counts):
        nan, ends = np.nan, (domain.low, domain.high)
        return ContinuousProfile(
            column, count, count.weight, nan, nan, *ends, whole, histogram, errors=errors
        )
    draws = [_histogram(domain, own) for own in estimate.draws if own[:-1].any()] or [histogram]

    def error(figure: Callable[[Histogram], Array]) -> Array:
        """By a quantile, since a few draws put rows far out, where the noise could hide some."""
        gaps = np.array([figure(draw) for draw in draws]) - figure(histogram)
        return np.quantile(np.abs(gaps), WITHIN_ONE_ERROR, axis=0)

    # Rows may lie anywhere in their bucket, and all those of a bucket may lie at one point.
    widths, shares = histogram.highs - histogram.lows, histogram.counts / histogram.counts.sum()
    within = np.sqrt(shares**2 @ widths**2 / 12)
    mean, spread = _mean_and_deviation(histogram)
    errors_of_moments = np.hypot(error(_mean_and_deviation), within)
    buckets = np.searchsorted(histogram.lows, histogram.at(SHARES, whole), "right") - 1
    quantiles = np.hypot(error(lambda own: own.at(SHARES, whole)), widths[buckets] / 12**0.5)
    below = np.cumsum(estimate.counts) / count.weight
    rank = np.abs(np.cumsum(estimate.draws, axis=1) / count.weight - below).max(axis=1).mean()
    errors = replace(
        errors,
        mean=float(errors_of_moments[0]),
        deviation=float(errors_of_moments[1]),
        quantiles=dict(zip(QUANTILES, quantiles.tolist(), strict=True)),
        rank=float(rank),
    )
    ends = domain.low, domain.high
    return ContinuousProfile(
        column, count, missing, mean, spread, *ends, whole, histogram, errors=errors
    )


def _histogram(domain: Range, counts: Array) -> Histogram:
    used = np.flatnonzero(counts[:-1])
    return Histogram(domain.lows[used], domain.highs[used], counts[used], float(counts[-1]))


def _mean_and_deviation(histogram: Histogram) -> Array:
    mean, variance = histogram.moments()
    return np.array([mean, np.sqrt(variance)])
