"""Keep what only one or two rows have out of the synthetic rows."""

from collections.abc import Container, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.sketching.column_profiles import CategoryProfile, ContinuousProfile
from sketchlearn.sketching.lone import (
    lone_level_weight,
    lone_value_weight,
    shown_range,
    smoothed_values,
)
from sketchlearn.sketching.sketch import Sketch
from sketchlearn.summaries.histograms import Histogram
from sketchlearn.tables.batch import Coded

# A column with no more lone values than this, which hold no more than this share of its rows, is
# a list of codes. A value between two codes would be wrong, so those take the nearest common one.
CODED_VALUES, CODED_SHARE = 10, 0.1
FEW_STRAYS, STRAYING = 0.02, 0.25  # of the rows, and of the range


@dataclass(frozen=True)
class Values:
    """The values that a number or a date may be shown with."""

    low: float
    high: float
    step: tuple[int, int] | None  # n and p, for multiples of n / 10ᵖ
    common: Array  # those that were counted one by one, and that many rows have
    is_coded: bool = False  # whether there are no others
    column: ContinuousProfile | None = None  # if it has lone values to hide

    @classmethod
    def of(cls, column: ContinuousProfile, step: tuple[int, int] | None) -> "Values":
        histogram = column.histogram
        if histogram is None or column.count_variance:  # noise already hides lone values
            return cls(column.low, column.high, step, np.empty(0))
        is_lone, is_point = _are_lone(column, histogram), histogram.lows == histogram.highs
        common, (low, high) = histogram.lows[is_point & ~is_lone], shown_range(column)
        few = (
            is_lone.sum() <= CODED_VALUES
            and histogram.counts @ is_lone <= CODED_SHARE * column.present
        )
        if is_point.all() and few and len(common):
            return cls(common[0], common[-1], step, common, is_coded=True)
        rounding = cls(low, high, step, common)
        low, high = rounding.rounded(np.array([low, high])).tolist()
        return cls(low, high, step, common, column=column if is_lone.any() else None)

    def __call__(self, cells: Array, rng: np.random.Generator) -> Array:
        """The cells with lone values blurred, and all on the column's steps and in its range."""
        if self.is_coded:
            middles = (self.common[1:] + self.common[:-1]) / 2
            return np.where(np.isnan(cells), np.nan, self.common[np.searchsorted(middles, cells)])
        if self.column:
            histogram, cells = self.column.known_histogram(), cells.copy()
            buckets = np.searchsorted(histogram.lows[:-1], cells)
            is_lone = _are_lone(self.column, histogram)[buckets] & (
                histogram.lows[buckets] == cells
            )
            cells[is_lone] = smoothed_values(self.column, buckets[is_lone], rng)
        return self.rounded(cells).clip(self.low, self.high)

    def rounded(self, cells: Array, towards: np.ufunc = np.rint) -> Array:
        """To the column's step. What is a common value but for float32's rounding becomes that."""
        if self.step:
            size, power = self.step[0], 10.0 ** self.step[1]
            cells = towards(np.round(cells * (power / size), 6)) * size / power + 0.0
        if not len(self.common) or (self.step and not self.step[1]):
            return cells
        slack = np.minimum(1e-6 * np.abs(cells), size / power / 2 if self.step else np.inf)
        nearest = self.common[np.searchsorted(self.common[:-1], cells - slack)]
        return np.where(np.abs(nearest - cells) <= slack, nearest, cells)

    def strays(self, cells: Array) -> Array:
        """Which cells, that were worked out from others, are too far outside the range.

        In a small table many fall just past it, and to drop them all would bend the other columns.
        """
        outside = (cells < self.low) | (cells > self.high)
        if self.is_coded or outside.mean() < FEW_STRAYS:
            return outside
        margin = STRAYING * (self.high - self.low)
        low = max(self.low - margin, 0 if self.low >= 0 else -np.inf)
        return (cells < low) | (cells > self.high + margin)

    def at_least(self, cells: Array) -> Array:
        """The least value that is no smaller or, failing that, the greatest."""
        if self.is_coded:
            return self.common.take(np.searchsorted(self.common, cells), mode="clip")
        return self.rounded(cells, np.ceil).clip(self.low, self.high)

    def at_most(self, cells: Array) -> Array:
        if self.is_coded:
            return self.common.take(np.searchsorted(self.common, cells, "right") - 1, mode="clip")
        return self.rounded(cells, np.floor).clip(self.low, self.high)


def _are_lone(column: ContinuousProfile, histogram: Histogram) -> Array:
    """Which buckets are a value that so few rows have that it would point at them."""
    return (histogram.lows == histogram.highs) & (histogram.counts <= lone_value_weight(column))


@dataclass(frozen=True)
class Censor:
    """The values that each number and date may have, and the levels that may appear."""

    values: Mapping[str, Values]
    levels: Mapping[str, list[str]]
    hidden: Mapping[str, float]  # the share of each category's cells whose levels may not

    @classmethod
    def of(cls, sketch: Sketch) -> "Censor":
        profile, values = sketch.profile, {}
        steps = profile.rules.step_sizes() if profile.rules else {}
        for place, name in enumerate(sketch.plan.schema.continuous):
            column = profile.continuous(name)
            values[name] = Values.of(column, steps.get(place, (1, 0) if column.whole else None))
        lone = lone_level_weight(sketch.count)
        levels, hidden = {}, {}
        for name, own in profile.columns.items():
            if isinstance(own, CategoryProfile):
                levels[name] = sorted(
                    level for level, weight in own.levels.items() if weight > lone
                )
                hidden[name] = sum(w for w in own.levels.values() if w <= lone) / (own.present or 1)
        return cls(values, levels, hidden)

    def __call__(
        self, columns: Mapping[str, Any], fixed: Container[str], rng: np.random.Generator
    ) -> dict[str, Any]:
        """The `fixed` numbers and dates were asked for by value, and stay as they are."""
        shown = dict(columns)
        for name, cells in columns.items():
            if name in self.levels:
                shown[name] = _among(cells, self.levels[name], rng)
            elif name not in fixed:
                shown[name] = self.values[name](cells, rng)
        return shown


def _among(cells: Coded, levels: list[str], rng: np.random.Generator) -> Coded:
    """Any other level becomes one of these at random, or missing if there are none."""
    codes = cells.places({level: place for place, level in enumerate(levels)}, -2, -1)
    hidden = np.flatnonzero(codes == -2)
    codes[hidden] = rng.integers(len(levels), size=len(hidden)) if levels else -1
    return Coded(codes, levels)
