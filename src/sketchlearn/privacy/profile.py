"""What a private sketch's counts say of each column, with the standard error of each figure."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.privacy.estimates import Estimates
from sketchlearn.privacy.moments import Measured
from sketchlearn.sketching.column_profiles import (
    QUANTILES,
    CategoryProfile,
    ColumnProfile,
    ContinuousProfile,
    Errors,
)
from sketchlearn.sketching.domains import LevelList, Range
from sketchlearn.summaries.counts import Counts
from sketchlearn.summaries.histograms import Histogram
from sketchlearn.summaries.row_count import RowCount

WITHIN_ONE_ERROR = 0.68  # of a Gaussian
SHARES = np.array(QUANTILES)


def column_profile(estimates: Estimates, name: str, count: RowCount) -> ColumnProfile:
    """From the column's buckets alone."""
    column, domain, counts = estimates.schema[name], estimates.domains[name], estimates.counts[name]
    missing, deviation = float(counts[-1]), estimates.histograms[name].deviation
    errors = Errors(count=deviation)
    if isinstance(domain, LevelList):
        levels = zip(domain.levels, counts.tolist(), strict=False)
        return CategoryProfile(
            column, count, missing, {k: n for k, n in levels if n}, errors=errors
        )
    histogram, whole = _histogram(domain, counts), bool(domain.step)
    if not len(histogram.counts):
        nan, ends = np.nan, (domain.low, domain.high)
        return ContinuousProfile(
            column, count, count.weight, nan, nan, *ends, whole, histogram, errors=errors
        )
    drawn = estimates.draws[name]
    draws = [_histogram(domain, own) for own in drawn if own[:-1].any()] or [histogram]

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
    noisy, rows = estimates.histograms[name], estimates.rows
    quantiles = np.maximum(quantiles, _reach(noisy, domain, rows, histogram.at(SHARES, whole)) / 2)
    below = np.cumsum(counts) / count.weight
    rank = np.abs(np.cumsum(drawn, axis=1) / count.weight - below).max(axis=1).mean()
    errors = replace(
        errors,
        mean=float(errors_of_moments[0]),
        deviation=float(errors_of_moments[1]),
        quantiles=dict(zip(QUANTILES, quantiles.tolist(), strict=True)),
        rank=float(rank),
        hidden=_hidden(noisy, domain, rows, counts, mean),
    )
    ends = domain.low, domain.high
    return ContinuousProfile(
        column, count, missing, mean, spread, *ends, whole, histogram, errors=errors
    )


def _reach(noisy: Counts, domain: Range, rows: tuple[float, float], found: Array) -> Array:
    """How far from what was found each quantile could lie, by the noisy counts as they stand.

    The estimate takes a bucket for empty unless it stands clear of the noise, and so loses thin
    tails. Sums of the noisy counts have no such bias. The rows below an edge can be counted from
    the bottom or from the top, and the two are blended.
    """
    variance, values = noisy.deviation**2, noisy.values[:-1]
    present, steps = rows[0] - noisy.values[-1], np.arange(1, len(values) + 1)
    rising, of_rising = np.cumsum(values), steps * variance
    of_falling = rows[1] + (len(values) + 1 - steps) * variance
    below = rising + (present - rising[-1]) * of_rising / (of_rising + of_falling)
    slack = 2 * np.sqrt(of_rising * of_falling / (of_rising + of_falling))
    least = np.maximum.accumulate(below - slack)
    most = np.minimum.accumulate((below + slack)[::-1])[::-1]
    first, last = (np.searchsorted(own[:-1], SHARES * present) for own in (most, least))
    return np.maximum(found - domain.lows[first], domain.highs[last] - found).clip(0)


def _hidden(
    noisy: Counts, domain: Range, rows: tuple[float, float], found: Array, mean: float
) -> tuple[float, float]:
    """See `Errors`. The buckets that seem empty hold what the others lack of all the rows, give or
    take the noise. A tail is taken to thin out as one over the distance from the mean."""
    if not (is_empty := found[:-1] == 0).any():
        return 0.0, 0.0
    variance, offsets = noisy.deviation**2, (domain.lows + domain.highs)[is_empty] / 2 - mean
    direct = Measured(noisy.values[:-1][is_empty].sum(), is_empty.sum() * variance)
    lacking = rows[0] - noisy.values[-1] - noisy.values[:-1][~is_empty].sum()
    both = direct.blended(Measured(lacking, rows[1] + (1 + np.sum(~is_empty)) * variance))
    share = np.hypot(max(float(both.values), 0), np.sqrt(both.variances)) / found[:-1].sum()
    weights = 1 / np.maximum(np.abs(offsets), np.diff(domain.lows).min())
    shifts = (np.average(own, weights=weights) for own in (np.abs(offsets), offsets**2))
    return float(share * next(shifts)), float(share * next(shifts))


def _histogram(domain: Range, counts: Array) -> Histogram:
    used = np.flatnonzero(counts[:-1])
    return Histogram(domain.lows[used], domain.highs[used], counts[used], float(counts[-1]))


def _mean_and_deviation(histogram: Histogram) -> Array:
    mean, variance = histogram.moments()
    return np.array([mean, np.sqrt(variance)])
