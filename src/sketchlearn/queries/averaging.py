"""A number's mean, sum and median in each group of a question, with their standard errors."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sketchlearn.base.arrays import Array, or_one
from sketchlearn.queries.counting import ByGroup, Z, misfit
from sketchlearn.queries.facets import Facet
from sketchlearn.queries.strata import Strata
from sketchlearn.sketching.column_profiles import CategoryProfile, ContinuousProfile
from sketchlearn.summaries.histograms import Histogram

# Of the pool's misfit in counts: its error in a mean, in standard deviations of the rows.
MEAN_MISFIT = 0.35
# Of a column's overall deviation, which a group's is taken to be at least. The pool has none of the
# far values that only a row or two have, and any group may hold one.
LEAST_SPREAD = 0.3


@dataclass(frozen=True, eq=False)
class Averages:
    """Of one number. `strata` are those of the question's counts."""

    strata: Strata
    counts: ByGroup
    column: ContinuousProfile

    @cached_property
    def _own(self) -> Strata:
        """Strata that have the number itself as a column, where there is room for it."""
        strata, facets = self.strata, self.strata.facets
        if len(facets) > 1 or any(own.column is self.column for own in facets):
            return strata
        return Strata.of(strata.sketch, strata.share, [*facets, Facet(self.column)])

    @cached_property
    def _exact(self) -> list[Histogram] | None:
        """Each group's values, if the strata are certain and tell them apart."""
        strata, name = self._own, self.column.name
        is_estimate = strata.sketch.privacy or strata.rebuilt_share
        if name not in strata.names or strata.is_mixed.any() or is_estimate:
            return None
        if len(strata.names) == 1:
            histogram = self.column.known_histogram()
            lows, highs = np.r_[histogram.lows, np.nan], np.r_[histogram.highs, np.nan]
        else:
            bins = strata.sketch.profile.bin_histograms(name)
            ends = [
                (own.lows[0], own.highs[-1]) if len(own.lows) else (np.nan,) * 2 for own in bins
            ]
            ends.append((np.nan, np.nan))
            repeat = np.tile if strata.names[1] == name else np.repeat
            lows, highs = (
                repeat(own, len(strata.counts) // len(ends)) for own in np.transpose(ends)
            )
        used = np.flatnonzero((strata.labels >= 0) & ~np.isnan(lows))
        if (lows[used] < highs[used]).any():
            return None
        return list(
            _by_group(strata.labels[used], lows[used], strata.counts[used], strata.group_count)
        )

    def _exact_sums(self) -> tuple[Array, Array] | None:
        """The sum and the weight of the cells present, from whichever summary has them."""
        strata, column, sketch = self.strata, self.column, self.strata.sketch
        if sketch.privacy:
            return None
        if not strata.facets:
            return np.nan_to_num([column.mean * column.present]), np.array([column.present])
        first = strata.facets[0].column
        by_level = sketch.profile.level_sums.get(first.name) if len(strata.facets) == 1 else None
        if by_level and isinstance(first, CategoryProfile) and column.kind == "number":
            sums, gaps = by_level.of([*first.levels, None])[
                :, :, sketch.columns.index(column.name)
            ].T
            present = np.where(gaps < strata.counts * (1 - 1e-12), strata.counts - gaps, 0)
            return strata.summed(sums), strata.summed(present)
        if self._exact is None:
            return None
        return tuple(np.array([(own.lows @ own.counts, own.counts.sum()) for own in self._exact]).T)

    @cached_property
    def _pooled(self) -> tuple[Array, Array, Array]:
        """The groups, values and weights of the pool's rows that count and have the number."""
        hits = self._own.hits
        values = self._own.pool.columns[self.column.name][hits.rows]
        present = ~np.isnan(values)
        return hits.groups[present], values[present], hits.weights[present]

    def _relative_errors(self, present: Array, rows: Array) -> Array:
        """Of a mean, in standard deviations, given each group's weight and its rows in the pool."""
        sketch, counts = self.strata.sketch, self.counts
        real = present / sketch.weight * sketch.count.effective_rows
        noise = (counts.errors / or_one(counts.values)).clip(0, 1) if sketch.privacy else 0
        chance = 1 / real.clip(0.5) + 1 / rows.clip(0.5)
        return np.sqrt(chance + (MEAN_MISFIT * misfit(self._own, self.column.name)) ** 2 + noise**2)

    @cached_property
    def _means(self) -> tuple[ByGroup, Array]:
        """With the weight of the cells present."""
        column, size = self.column, self.strata.group_count
        if exact := self._exact_sums():
            sums, present = exact
            return ByGroup(np.where(present > 0, sums / or_one(present), np.nan), 0 * sums), present
        if not self.strata.facets and column.errors:
            figures = np.array([[column.mean], [column.errors.mean], [column.present]])
            return ByGroup(*figures[:2]), figures[2]
        groups, values, weights = self._pooled
        present, rows = np.bincount(groups, weights, size), np.bincount(groups, minlength=size)
        offsets = values - column.mean
        shifts = np.bincount(groups, weights * offsets, size) / or_one(present)
        squares = np.bincount(groups, weights * offsets**2, size) / or_one(present)
        least = column.deviation * np.where(rows < 10, 1, LEAST_SPREAD)
        spreads = np.maximum(np.sqrt((squares - shifts**2).clip(0)), least)
        errors = np.hypot(
            spreads * self._relative_errors(present, rows),
            column.errors.mean if column.errors else 0,
        )
        hits = np.bincount(self._own.hits.groups, self._own.hits.weights, size)
        share = np.where(hits > 0, present / or_one(hits), column.present / column.count.weight)
        return ByGroup(column.mean + shifts, errors), share * self.counts.values

    def means(self) -> ByGroup:
        return self._means[0]

    def sums(self) -> ByGroup:
        if exact := self._exact_sums():
            return ByGroup(exact[0], 0 * exact[0])
        (means, errors), present = self._means
        counts, sketch = self.counts, self.strata.sketch
        gaps = present * (1 - present / or_one(counts.values)).clip(0)
        of_gaps = (
            gaps * sketch.weight / sketch.count.effective_rows
            + (misfit(self._own, self.column.name) * gaps) ** 2
            if self.strata.facets
            else 0
        )
        means = np.nan_to_num(means)
        variances = (present * errors) ** 2 + (counts.errors**2 + of_gaps) * (means**2 + errors**2)
        return ByGroup(present * means, np.sqrt(np.nan_to_num(variances)))

    def medians(self) -> ByGroup:
        column, size = self.column, self.strata.group_count
        if self._exact is not None:
            return ByGroup(np.array([_median(column, own) for own in self._exact]), np.zeros(size))
        if not self.strata.facets and column.histogram is not None:
            return _overall_median(column)
        groups, values, weights = self._pooled
        present, rows = np.bincount(groups, weights, size), np.bincount(groups, minlength=size)
        slack = Z * self._relative_errors(present, rows) / 2
        found = np.tile([column.mean, column.low, column.high], (size, 1))
        for k, own in enumerate(_by_group(groups, values, weights, size)):
            if len(own.counts) and slack[k] < 0.5:
                found[k] = own.at(0.5 + slack[k] * np.array([0, -1, 1]), False)
            elif len(own.counts):
                found[k, 0] = own.at(np.array([0.5]), False)[0]
        widths = np.abs(found[:, 1:] - found[:, :1]).max(axis=1)
        # An error of zero would claim that the answer is exact.
        return ByGroup(found[:, 0], np.maximum(widths / Z, 1e-3 * column.deviation))


def _by_group(groups: Array, values: Array, weights: Array, size: int) -> Iterator[Histogram]:
    order = np.argsort(values)
    order = order[np.argsort(groups[order], kind="stable")]
    ends = np.cumsum(np.bincount(groups, minlength=size)).tolist()
    values, weights = values[order], weights[order]
    for start, end in zip([0, *ends], ends, strict=False):
        yield Histogram(values[start:end], values[start:end], weights[start:end], 0.0)


def _median(column: ContinuousProfile, histogram: Histogram) -> float:
    own = replace(column, histogram=histogram, missing=column.count.weight - histogram.counts.sum())
    return float(own.quantiles(np.array([0.5]))[0])


def _overall_median(column: ContinuousProfile) -> ByGroup:
    """It lies in the buckets of the middle rows, and is exact if those hold one value each."""
    histogram, median = column.known_histogram(), column.quantiles(np.array([0.5]))
    if column.errors or not column.present:
        return ByGroup(
            median, np.array([column.errors.quantiles.get(0.5, np.nan) if column.errors else 0])
        )
    ends = np.cumsum(histogram.counts)
    first, last = np.searchsorted(ends[:-1], ends[-1] / 2 * (1 + np.array([-1e-12, 1e-12])))
    if (histogram.lows == histogram.highs)[[first, last]].all():
        return ByGroup(median, np.zeros(1))
    return ByGroup(
        median, np.maximum(median - histogram.lows[first], histogram.highs[last] - median) / Z
    )
