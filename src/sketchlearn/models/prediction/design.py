"""The moments that least squares needs: of the numbers, and of an indicator for each level."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy  # its slow parts load only when used

from sketchlearn.base.arrays import Array, or_one
from sketchlearn.base.errors import InputError
from sketchlearn.decoding.subset import Subset
from sketchlearn.sketching.column_profiles import CategoryProfile
from sketchlearn.sketching.sketch import Sketch
from sketchlearn.summaries.moments import Moments
from sketchlearn.summaries.row_count import RowCount
from sketchlearn.tables.batch import Batch, Coded

MOST_LEVELS = 3_000  # in all, since the work grows with their cube
Levels = Sequence[str | None]  # None is for a missing cell


def counted_levels(subset: Subset, name: str) -> dict[str | None, float]:
    """In sorted order, with the missing cells last."""
    weights: dict[str | None, float] = dict(sorted(subset.level_weights(name).items()))
    if missing := subset.missing(name):
        weights[None] = missing
    return weights


def bin_means(sketch: Sketch, name: str) -> Array:
    """Of a number or a date, within each of its bins in the pair tables."""
    return np.array([own.moments()[0] for own in sketch.profile.bin_histograms(name)])


@dataclass(frozen=True, eq=False)
class LinearDesign:
    """Its columns are the subset's numbers, with gaps at their means, and then the indicators."""

    subset: Subset
    numbers: Moments
    levels: Mapping[str, Levels]

    @classmethod
    def of(cls, subset: Subset, numbers: Moments) -> "LinearDesign":
        levels = {name: [*counted_levels(subset, name)] for name in subset.schema.categories}
        if (count := sum(map(len, levels.values()))) > MOST_LEVELS:
            raise InputError(
                f"a linear model takes {MOST_LEVELS:,} levels, not {count:,}; use the trees kind"
            )
        return cls(subset, numbers, levels)

    @cached_property
    def spans(self) -> dict[str, slice]:
        ends = np.cumsum([len(self.numbers.mean), *map(len, self.levels.values())]).tolist()
        return {name: slice(ends[k], ends[k + 1]) for k, name in enumerate(self.levels)}

    @cached_property
    def _by_level(self) -> Array:
        """Indicators × 3 × numbers: the level's weight, its sum, and the weight of its gaps."""
        width = len(self.numbers.mean)
        blocks = [
            sum(_level_sums(own, name, levels, self.subset) for own in self.subset.sketches)
            for name, levels in self.levels.items()
        ]
        return np.concatenate([np.empty((0, 3, width)), *blocks])

    @cached_property
    def moments(self) -> Moments:
        if not self.levels:
            return self.numbers
        numbers, (weights, sums, gaps) = self.numbers, self._by_level.transpose(1, 0, 2)
        shares, width = weights[:, 0] / numbers.weight, len(numbers.mean)
        scatter = scipy.linalg.block_diag(numbers.scatter, np.diag(weights[:, 0]))
        scatter[width:, :width] = sums - (weights - gaps) * numbers.mean
        for (a, down), (b, across) in itertools.combinations(self.spans.items(), 2):
            tables = (
                _cross_table(own, {n: self.levels[n] for n in (b, a)})
                for own in self.subset.sketches
            )
            scatter[across, down] = sum(tables)
        scatter = np.tril(scatter) + np.tril(scatter, -1).T
        scatter[width:, width:] -= numbers.weight * np.outer(shares, shares)
        if not self.is_exact:
            places = np.arange(width, len(scatter))
            scatter[places, places] += _slack(scatter, width) * weights[:, 0]
        return complete_moments(numbers.count, np.r_[numbers.mean, shares], scatter)

    @property
    def is_exact(self) -> bool:
        """Two categories cross exactly where each level has a bin, or one determines the other."""
        return all(
            set(self.levels) <= set(own.profile.level_sums)
            and all(_crosses_exactly(own, *pair) for pair in itertools.combinations(self.levels, 2))
            for own in self.subset.sketches
        )

    def shifts(self, number: int) -> Array | None:
        """How far each column's mean lies from its overall one, in the rows that have a number."""
        numbers, (weights, _, gaps) = self.numbers, self._by_level[:, :, number].T
        if numbers.pattern is None or not numbers.pattern[0].any():
            return None
        shares = (weights - gaps) / numbers.present[number] - weights / numbers.weight
        return np.r_[numbers.pattern[0][:, number] / numbers.present[number], shares]

    def matrix(self, rows: Batch) -> "scipy.sparse.csr_array":
        """Of some rows of the subset, with the numbers less their means."""
        blocks = [scipy.sparse.csr_array(np.nan_to_num(rows.numbers - self.numbers.mean))]
        for coded, levels in zip(rows.categories, self.levels.values(), strict=True):
            places = coded.places({level: k for k, level in enumerate(levels)}, 0, len(levels) - 1)  # type: ignore[misc]
            blocks.append(scipy.sparse.eye_array(len(levels), format="csr")[places])
        return scipy.sparse.hstack(blocks, format="csr")


def _slack(scatter: Array, numbers: int) -> float:
    """Estimated tables need not fit together. This is how far the levels' own counts must rise,
    as a share of themselves, to make up for twice their misfit."""
    left = scatter[numbers:, :numbers] @ np.linalg.pinv(scatter[:numbers, :numbers], hermitian=True)
    rest = scatter[numbers:, numbers:] - left @ scatter[:numbers, numbers:]
    unit = or_one(np.sqrt(scatter.diagonal()[numbers:].clip(0)))
    return -2 * min(float(np.linalg.eigvalsh(rest / np.outer(unit, unit))[0]), 0)


def complete_moments(count: RowCount, mean: Array, scatter: Array) -> Moments:
    ranges = np.outer([-np.inf, np.inf], np.ones(len(mean)))
    return Moments.complete(count, mean, scatter, ranges=ranges, fractions=np.ones(len(mean)))


def _weights(sketch: Sketch, name: str, levels: Levels) -> Array:
    column = sketch.profile[name]
    assert isinstance(column, CategoryProfile)
    return np.array([column.missing if k is None else column.levels.get(k, 0) for k in levels])


def _in_bins(sketch: Sketch, name: str, levels: Levels) -> tuple[Array, Array]:
    """Each level's bin in the pair tables, and its share of that bin's rows."""
    bins = sketch.profile.pairs_of(name).binning[name](Coded.of(levels))
    weights = _weights(sketch, name, levels)
    return bins, weights / or_one(np.bincount(bins, weights))[bins]


def _level_sums(sketch: Sketch, name: str, levels: Levels, subset: Subset) -> Array:
    """From the pair tables' bins, if the sketch has no exact sums."""
    profile, numbers = sketch.profile, subset.schema.numbers
    weights = np.outer(_weights(sketch, name, levels), np.ones(len(numbers)))
    if exact := profile.level_sums.get(name):
        return np.concatenate([weights[:, None], exact.of(levels)[:, :, subset.indices(sketch)]], 1)
    (bins, shares), sums = _in_bins(sketch, name, levels), np.zeros((2, *weights.shape))
    for k, number in enumerate(numbers):
        table = profile.pairs_of(name, number).table(name, number)[bins] * shares[:, None]
        means, present = bin_means(sketch, number), table[:, :-1].sum(axis=1)
        binned_mean = table[:, :-1].sum(axis=0) @ means / or_one(present.sum())
        error = np.nan_to_num(profile.continuous(number).mean - binned_mean)
        sums[:, :, k] = table[:, :-1] @ means + error * present, table[:, -1]
    return np.stack([weights, *sums], axis=1)


def _value_pairs(sketch: Sketch, first: str, second: str) -> Mapping[tuple, float] | None:
    """The two categories' counts by name, if a rule has them and they cover every row."""
    for own in sketch.profile.determinations:
        joins_them = {own.rule.key, own.rule.dependent} == {first, second}
        if joins_them and np.isclose(own.rows, sketch.weight):
            order = 1 if own.rule.key == first else -1
            return {pair[::order]: weight for pair, weight in (own.table or {}).items()}
    return None


def _crosses_exactly(sketch: Sketch, first: str, second: str) -> bool:
    columns = [sketch.profile[name] for name in (first, second)]
    binning = sketch.profile.pairs_of(first, second).binning
    alone = (
        len(own.others(binning[own.name])) <= 1
        for own in columns
        if isinstance(own, CategoryProfile)
    )
    return all(alone) or _value_pairs(sketch, first, second) is not None


def _cross_table(sketch: Sketch, levels: Mapping[str, Levels]) -> Array:
    """Levels that share a bin are taken to go alike with the other category."""
    (first, down), (second, across) = levels.items()
    if pairs := _value_pairs(sketch, first, second):
        return np.array([[pairs.get((a, b), 0.0) for b in across] for a in down])
    (rows, a), (columns, b) = (_in_bins(sketch, *own) for own in levels.items())
    table = sketch.profile.pairs_of(first, second).table(first, second)
    return table[np.ix_(rows, columns)] * np.outer(a, b)
