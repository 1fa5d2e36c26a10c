"""From the bins that were drawn for some rows, to their cells."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sketchlearn.base.arrays import Array, or_one
from sketchlearn.sketching.column_profiles import CategoryProfile, ContinuousProfile
from sketchlearn.sketching.profile import Profile
from sketchlearn.summaries.bins import ColumnBins
from sketchlearn.tables.batch import Batch, Coded
from sketchlearn.tables.schema import Schema


def rows_in_bins(
    profile: Profile,
    schema: Schema,
    binning: Mapping[str, ColumnBins],
    bins: Mapping[str, Array],
    weights: Array,
    rng: np.random.Generator,
    scores: Mapping[str, Array] | None = None,
) -> Batch:
    """Rows whose cells lie in the given bins, and follow the fine histograms within them.

    Within a bin, a column's values rise with its `scores`, or else are in a random order.
    """
    columns: dict[str, Any] = {}
    for name in schema.by_kind:
        column = profile.columns[name]
        if isinstance(column, CategoryProfile):
            columns[name] = _levels(column, binning[name], bins[name], rng)
            continue
        assert isinstance(column, ContinuousProfile)
        own = (scores or {}).get(name)
        columns[name] = _values(column, binning[name], bins[name], own, weights, rng)
    return Batch.of_columns(schema, columns, weights)


def _values(
    column: ContinuousProfile,
    binning: ColumnBins,
    bins: Array,
    scores: Array | None,
    weights: Array,
    rng: np.random.Generator,
) -> Array:
    """The rows of a bin take the quantiles of that stretch of the histogram."""
    histogram, values = column.known_histogram(), np.full(len(bins), np.nan)
    if not len(histogram.counts):
        return values
    of_buckets = binning(histogram.lows)
    if np.diff(of_buckets).all() and (histogram.lows == histogram.highs).all():  # a value a bin
        nearest = np.searchsorted(of_buckets[:-1], np.arange(binning.missing))
        return np.r_[histogram.lows[nearest], np.nan].take(bins)
    order = rng.permutation(len(bins)) if scores is None else np.argsort(scores)
    order = order[bins[order].argsort(kind="stable")][: np.count_nonzero(bins != binning.missing)]
    own, weights = bins[order], weights[order]
    drawn = np.bincount(own, weights, binning.missing)
    before = np.cumsum(weights) - weights * rng.random(len(own)) - (np.cumsum(drawn) - drawn)[own]
    within = (before / or_one(drawn)[own]).clip(1e-6, 1 - 1e-6)
    shares = column.by_bin(binning)[:-1] / histogram.counts.sum()
    starts = np.cumsum(shares) - shares
    values[order] = histogram.at(starts[own] + within * shares[own], column.whole)
    return values


def _levels(
    column: CategoryProfile, binning: ColumnBins, bins: Array, rng: np.random.Generator
) -> Coded:
    """The levels that share a bin are drawn by their own counts."""
    others, codes = column.others(binning), bins.astype(np.int32)
    shared = np.flatnonzero(codes == len(binning.levels))
    codes[codes >= len(binning.levels)] = -1
    if len(shared) and others:
        weights = np.array(list(others.values()))
        chosen = rng.choice(len(others), len(shared), p=weights / weights.sum())
        codes[shared] = len(binning.levels) + chosen
    return Coded(codes, [*binning.levels, *others])
