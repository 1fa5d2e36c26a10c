"""Tests between counts that have noise, from two sketches with the same public bounds.

They use the counts as they were measured, whose noise is known and has no bias. The best estimates
of the counts only say where to look. Each test gives a size and a p-value.
"""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.drift.counts import chi_square_tail
from sketchlearn.sketching.domains import Domains
from sketchlearn.sketching.pair_counts import PairCounts
from sketchlearn.sketching.planning.noisy_bins import bucket_runs, choose_binning
from sketchlearn.sketching.sketch import Sketch
from sketchlearn.summaries.bins import equal_runs
from sketchlearn.summaries.counts import Counts
from sketchlearn.summaries.pairs import Binning

MOST_RUNS, RUN_SIGNAL = 20, 40  # of a histogram; and the deviations of noise that a run should hold
PAIR_SIGNAL = 1 / 100  # of the rows: with this taken as their noise, numbers get about four bins
SPLIT_ERROR = 0.25  # of an entry's departure from independence, where the sketches' bins differ


def _tested(shares: Array, variances: Array, sides: Sequence[Counts]) -> tuple[float, float]:
    """The difference between two rows of shares, which come from these counts."""
    statistic, freedom = np.sum((shares[0] - shares[1]) ** 2 / variances), len(variances)
    p_value = float(chi_square_tail(statistic, freedom))
    if any(side.laplace for side in sides):
        p_value = max(p_value, math.exp(-math.sqrt(statistic)))
    roots = np.sqrt(shares.clip(0, 1))
    square = 0.5 * np.sum((roots[0] - roots[1]) ** 2) * (1 - freedom / max(statistic, freedom))
    return min(math.sqrt(square), 1.0), p_value


def _shares_tested(sides: Sequence[Counts]) -> tuple[float, float]:
    found = np.array([side.values for side in sides])
    totals = np.maximum(found.sum(axis=1), 1)
    pooled = np.maximum(found.sum(axis=0), 1) / totals.sum()
    noise = totals**-2.0 @ np.array([side.variance for side in sides])
    # The noise in the total moves every share.
    variances = pooled * np.sum(1 / totals) + noise + pooled**2 * noise.sum()
    return _tested(found / totals[:, None], variances, sides)


def column_tests(first: Sketch, second: Sketch, name: str) -> list[tuple[float, float]]:
    """The change in the missing share, and that in the values."""
    before, after = first.bucket_counts(name), second.bucket_counts(name)
    sides, estimates = (before[0], after[0]), (before[1], after[1])
    rows = np.array([first.weight, second.weight])
    absent = np.array([side.values[-1] for side in sides]) / rows
    variance = max(absent.mean(), 1 / rows.min()) * np.sum(1 / rows)
    variance += 2 * np.array([side.variance[-1] for side in sides]) @ rows**-2.0
    missing = _tested(np.c_[absent, 1 - absent], np.full(2, 2 * variance), sides)
    if not all(own[:-1].any() for own in estimates):
        return [missing, (0.0, 1.0)]
    shares = np.mean([own[:-1] / own[:-1].sum() for own in estimates], axis=0)
    used = np.flatnonzero(shares)
    runs = np.arange(len(used))
    if first.plan.schema[name].kind != "category":
        signal = min(rows / [side.deviation + 1 for side in sides])
        runs = equal_runs(shares[used], int(np.clip(signal / RUN_SIGNAL, 2, MOST_RUNS)))
    return [missing, _shares_tested([side[used].joined(runs) for side in sides])]


def _alike(
    own: PairCounts, other: Binning, common: Binning, domains: Domains, buckets: Mapping[str, Array]
) -> PairCounts:
    """Tables in the common bins, by way of the other sketch's, so that both lose as much detail."""
    blurred = own.rebinned(other, domains, buckets).rebinned(common, domains, buckets)
    direct = own.rebinned(common, domains, buckets)
    return PairCounts(common, replace(direct.counts, values=blurred.counts.values))


def pair_tests(first: Sketch, second: Sketch) -> Iterator[tuple[tuple[str, str], float, float]]:
    """For each pair of columns, how far its departure from independence has changed."""
    before, after = first.pair_counts, second.pair_counts
    if before is None or after is None or before.binning.bins.keys() != after.binning.bins.keys():
        return
    schema, domains, names = first.plan.schema, first.plan.domains or {}, before.binning.columns
    buckets = [{name: own.bucket_counts(name)[1] for name in names} for own in (first, second)]
    shares = {n: np.sum([own[n] / own[n].sum() for own in buckets], axis=0) for n in names}
    runs = bucket_runs(schema.select(names), domains, 1)
    common = choose_binning(schema, domains, runs, shares, 2 * PAIR_SIGNAL)
    moved = [
        _alike(before, after.binning, common, domains, buckets[0]),
        _alike(after, before.binning, common, domains, buckets[1]),
    ]
    rows = np.array([first.weight, second.weight])[:, None, None]
    for a, b in itertools.combinations(common.columns, 2):
        tables = [own.table(a, b) for own in moved]
        found = np.array([table.values for table in tables]) / rows
        noise = np.sum([table.variance for table in tables] / rows**2, axis=0)
        found /= found.sum(axis=(1, 2), keepdims=True)
        departures = found - found.sum(axis=2, keepdims=True) * found.sum(axis=1, keepdims=True)
        pooled, usual = np.maximum(found.mean(axis=0), 1 / rows.min()), departures.mean(axis=0)
        # The noise in an entry also enters its margins, and so every other entry's departure.
        by_row = noise.sum(axis=1, keepdims=True) * pooled.sum(axis=0) ** 2
        noise += by_row + noise.sum(axis=0) * pooled.sum(axis=1, keepdims=True) ** 2
        variances = noise + pooled * np.sum(1 / rows) + (SPLIT_ERROR * usual) ** 2
        both = (pooled + departures - usual).reshape(2, -1)
        yield (a, b), *_tested(both, variances.ravel(), tables)
