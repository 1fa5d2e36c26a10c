"""Measure every way in which two sketches' exact summaries differ, large or small."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

import numpy as np
import scipy

from sketchlearn.base.arrays import Array
from sketchlearn.drift import counts, noisy
from sketchlearn.drift.clusters import TESTS, ClusterChange, cluster_tests
from sketchlearn.sketching.column_profiles import CategoryProfile, ColumnProfile, ContinuousProfile
from sketchlearn.sketching.sketch import Sketch
from sketchlearn.summaries.bins import equal_runs
from sketchlearn.summaries.pairs import Pairs

ChangeKind: TypeAlias = Literal[
    "schema",
    "rows",
    "gap",
    "repeat",
    "groups",
    "missing",
    "levels",
    "distribution",
    "dependence",
    "clusters",
    "joint",
]

MOST_RUNS, ROWS_PER_RUN = 40, 15  # of a histogram, by the rows of the smaller sketch
MOST_PAIR_BINS, ROWS_PER_ENTRY = 12, 10  # likewise, of each column in a pair table
REBUILT_SIZE = 0.15  # the distance that a conversion may put between equal pair tables, or cells
BEYOND_DOUBT = 1e-4  # a p-value that passes whatever the correction


@dataclass(frozen=True)
class Difference:
    kind: ChangeKind
    columns: tuple[str, ...]
    size: float  # a Hellinger distance, from 0 to 1
    p_value: float
    clusters: tuple[ClusterChange, ...] = field(default=(), compare=False)
    aspect: str = ""  # which of several measures of one kind of change this is

    @property
    def key(self) -> tuple[ChangeKind, tuple[str, ...], str]:
        """What is the same from one period to the next. Clusters are found afresh each time."""
        return self.kind, () if self.clusters else self.columns, self.aspect


def differences(first: Sketch, second: Sketch) -> list[Difference]:
    """Of each column's missing share and values, the groups, each pair, and the clusters."""
    found = list(_groups(first, second))
    shared = [name for name in first.profile.columns if name in second.profile.columns]
    doubt = rebuilt_doubt(first, second) * REBUILT_SIZE
    if not (first.count_noise or second.count_noise):
        for name in shared:
            before, after = first.profile[name], second.profile[name]
            found += [_missing(before, after), _values(first, before, after)]
        joint = (*_dependences(first, second), *_clusters(first, second))
        return [*found, *(_discounted(own, doubt) for own in joint)]
    tabulated = first.profile.has_histograms and second.profile.has_histograms
    if tabulated and first.plan.domains == second.plan.domains:
        return found + [_discounted(own, doubt) for own in _noisy(first, second, shared)]
    return found + [_values(first, first.profile[name], second.profile[name]) for name in shared]


def rebuilt_doubt(first: Sketch, second: Sketch) -> float:
    """From 0 to 1. A distance grows as the root of the share of the rows that are misplaced."""
    return math.sqrt(max(first.rebuilt_share, second.rebuilt_share))


def _discounted(difference: Difference, doubt: float) -> Difference:
    if not doubt:
        return difference
    size = max(difference.size - doubt, 0.0)
    return replace(difference, size=size, p_value=difference.p_value if size else 1.0)


def _clusters(first: Sketch, second: Sketch) -> Iterator[Difference]:
    """One test stands for both: the clearer or, if both are beyond doubt, the larger."""
    if tests := cluster_tests(first, second):
        best = min(tests, key=lambda test: (max(test.p_value, BEYOND_DOUBT), -test.size))
        columns, p_value = tuple(best.changes[0].columns), min(1.0, TESTS * best.p_value)
        yield Difference("clusters", columns, best.size, p_value, best.changes)


def _noisy(first: Sketch, second: Sketch, names: list[str]) -> Iterator[Difference]:
    for name in names:
        missing, values = noisy.column_tests(first, second, name)
        is_category = first.plan.schema[name].kind == "category"
        yield Difference("missing", (name,), *missing)
        yield Difference("levels" if is_category else "distribution", (name,), *values)
    for pair, size, p_value in noisy.pair_tests(first, second):
        yield Difference("dependence", pair, size, p_value)


def _per_weight(column: ColumnProfile) -> float:
    """The effective rows that one unit of weight stands for."""
    return column.count.effective_rows / column.count.weight


def _of_counts(kind: ChangeKind, name: str, first: Array, second: Array) -> Difference:
    return Difference(kind, (name,), counts.distance(first, second), counts.p_value(first, second))


def _missing(before: ColumnProfile, after: ColumnProfile) -> Difference:
    if not (before.missing or after.missing):
        return Difference("missing", (before.name,), 0.0, 1.0)
    a, b = (np.array([c.missing, max(c.present, 0)]) * _per_weight(c) for c in (before, after))
    return _of_counts("missing", before.name, a, b)


def by_level(
    first: Mapping[str, float], second: Mapping[str, float]
) -> tuple[list[str], Array, Array]:
    levels = list({**first, **second})
    a, b = (np.array([side.get(level, 0) for level in levels], float) for side in (first, second))
    return levels, a, b


def _groups(first: Sketch, second: Sketch) -> Iterator[Difference]:
    if first.by and second.by and first.by.casefold() == second.by.casefold():
        _, a, b = by_level(first.group_rows, second.group_rows)
        # Privacy noise in a count is taken as if there were fewer rows to sample from.
        a, b = (n / (1 + s.count_noise / n.mean()) for n, s in ((a, first), (b, second)))
        yield _of_counts("groups", first.by, a, b)


def _values(first: Sketch, before: ColumnProfile, after: ColumnProfile) -> Difference:
    if isinstance(before, CategoryProfile) and isinstance(after, CategoryProfile):
        _, a, b = by_level(before.levels, after.levels)
        if not len(a):
            return Difference("levels", (before.name,), 0.0, 1.0)
        return _of_counts("levels", before.name, a * _per_weight(before), b * _per_weight(after))
    assert isinstance(before, ContinuousProfile) and isinstance(after, ContinuousProfile)
    if not min(before.present, after.present) > 0:
        return Difference("distribution", (before.name,), 0.0, 1.0)
    if before.histogram is None or after.histogram is None:
        return _by_moments(before, after)
    a, b = _aligned(first, before, after)
    a, b = a * _per_weight(before), b * _per_weight(after)
    count = int(np.clip(min(a.sum(), b.sum()) / ROWS_PER_RUN, 2, MOST_RUNS))
    # Going by both samples' shares alike, a small one's new values are not lost among the other's.
    runs = equal_runs((a / a.sum() + b / b.sum()) / 2, count)
    # For the test, the runs may depend only on the pooled rows.
    pooled_runs = equal_runs((a + b) / (a + b).sum(), count)
    p_values = (
        counts.p_value(np.bincount(pooled_runs, a), np.bincount(pooled_runs, b)),
        counts.ordered_p_value(a, b),
        _beyond_range(a, b),
    )
    size = counts.distance(np.bincount(runs, a), np.bincount(runs, b))
    size = max(size, _tail_distance(a, b))
    return Difference("distribution", (before.name,), size, min(1.0, 3 * min(p_values)))


def _aligned(
    sketch: Sketch, before: ContinuousProfile, after: ContinuousProfile
) -> tuple[Array, Array]:
    """Both histograms' counts over the same buckets: by value if both are exact."""
    histograms = before.known_histogram(), after.known_histogram()
    keys = [histogram.lows for histogram in histograms]
    if any((histogram.lows < histogram.highs).any() for histogram in histograms):
        schema, grid = sketch.plan.schema, sketch.plan.grid
        assert grid is not None
        edges = grid.edges[grid.span((schema.continuous).index(before.name))]
        keys = [np.searchsorted(edges, lows, "right") for lows in keys]
    shared = np.union1d(*keys)
    a, b = (
        np.bincount(np.searchsorted(shared, own), histogram.counts, len(shared))
        for own, histogram in zip(keys, histograms, strict=True)
    )
    return a, b


def _overhangs(a: Array, b: Array) -> list[tuple[float, float]]:
    """The rows of each sample that lie below, and above, all of the other's; and their total."""
    found = []
    for own, other in ((a, b), (b, a)):
        used = np.flatnonzero(other)
        found += [(own[: used[0]].sum(), own.sum()), (own[used[-1] + 1 :].sum(), own.sum())]
    return found


def _beyond_range(a: Array, b: Array) -> float:
    """The chance that so many of the most extreme rows would all come from one sample."""
    everything = a.sum() + b.sum()
    return min(1.0, 4 * min((total / everything) ** rows for rows, total in _overhangs(a, b)))


def _tail_distance(a: Array, b: Array) -> float:
    """That of the rows beyond the other sample's range, which a run of the histogram would hide."""
    everything = a.sum() + b.sum()
    shares = (
        max(rows - 5 * total / (everything - total), 0) / total for rows, total in _overhangs(a, b)
    )
    return math.sqrt(1 - math.sqrt(max(1 - max(shares), 0)))


def _by_moments(before: ContinuousProfile, after: ContinuousProfile) -> Difference:
    """Without histograms, test the mean and the variance, and size them as a Gaussian's."""
    columns = before, after
    rows = [column.present * _per_weight(column) for column in columns]
    mean = np.average([c.mean for c in columns], weights=rows)
    variances = [c.deviation**2 + (c.mean - mean) ** 2 for c in columns]
    variance, scale = np.average(variances, weights=rows), 1 / rows[0] + 1 / rows[1]
    shift = max(abs(after.mean - before.mean) - 1e-13 * abs(mean), 0)
    if not variance > 0:
        return Difference("distribution", (before.name,), 0.0, 1.0)
    squares = before.deviation**2 + after.deviation**2
    overlap = math.exp(-(shift**2) / (4 * squares)) if squares else 0.0
    noise = sum(column.errors.mean**2 for column in columns if column.errors)
    if noise:  # means only, with the heavier tail of Laplace noise
        z = shift / math.sqrt(scale * variance + noise)
        p_value = max(counts.normal_tail(z), math.exp(-math.sqrt(2) * z))
    else:  # the ranges bound the fourth moment, and with it the noise in a variance
        farthest = max(max(c.high - mean, mean - c.low) for c in columns)
        stretch = (before.deviation**2 - after.deviation**2) / farthest
        z = max(shift, abs(stretch)) / math.sqrt(scale * variance)
        p_value = min(1.0, 2 * counts.normal_tail(z))
        overlap *= math.sqrt(2 * before.deviation * after.deviation / (squares or 1))
    return Difference("distribution", (before.name,), math.sqrt(max(1 - overlap, 0)), p_value)


def coarse_tables(first: Sketch, second: Sketch) -> tuple[list[tuple[str, str]], Array, Array]:
    """Each pair of columns, and both sketches' tables for it, in as few bins as their rows need."""
    pairs = first.profile.pairs, second.profile.pairs
    assert pairs[0] is not None and pairs[1] is not None
    rows = min(sketch.count.effective_rows for sketch in (first, second))
    count = int(np.clip(math.sqrt(rows / ROWS_PER_ENTRY), 2, MOST_PAIR_BINS))
    names, joined = pairs[0].binning.columns, list[Array]()
    for name in names:
        shares = pairs[0].margin(name) + pairs[1].margin(name)
        present = shares[:-1] / (shares[:-1].sum() or 1)
        if pairs[0].binning[name].is_category:
            bins = np.minimum(np.argsort(np.argsort(-present, kind="stable")), count - 1)
        else:
            steps = np.floor((np.cumsum(present) - present / 2) * count).clip(0, count - 1)
            bins = np.arange(len(present)) if len(present) <= count else steps.astype(int)
        joined.append(len(joined) * (count + 1) + np.r_[bins, count])
    places = list(itertools.combinations(range(len(names)), 2))
    coarse, (down, across) = np.concatenate(joined), np.array(places).T
    shape = len(names) * (count + 1), len(coarse)
    onto = scipy.sparse.csr_array((np.ones(len(coarse)), (coarse, np.arange(len(coarse)))), shape)

    def tables(own: Pairs, sketch: Sketch) -> Array:
        matrix = (onto @ (onto @ own.upper_matrix()).T).T
        blocks = matrix.reshape(len(names), count + 1, len(names), -1)[down, :, across]
        return blocks * (sketch.count.effective_rows / sketch.weight)

    a, b = tables(pairs[0], first), tables(pairs[1], second)
    return [(names[j], names[k]) for j, k in places], a, b


def _dependences(first: Sketch, second: Sketch) -> Iterator[Difference]:
    pairs = first.profile.pairs
    if pairs is None or second.profile.pairs is None or len(pairs.binning.columns) < 2:
        return
    names, a, b = coarse_tables(first, second)
    kept = first.profile.columns.keys() & second.profile.columns.keys()
    for pair, size, p_value in zip(names, *counts.dependence(a, b), strict=True):
        if kept.issuperset(pair):
            yield Difference("dependence", pair, float(size), float(p_value))
