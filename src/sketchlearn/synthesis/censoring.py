"""Keep what only one or two rows have out of the synthetic rows."""

from dataclasses import dataclass, replace

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.sketching.profile import CategoryProfile, ContinuousProfile
from sketchlearn.sketching.sketch import Sketch
from sketchlearn.tables.batch import Batch, Coded

LONE = 2  # rows: a level, or a far value, with no more than these would point at them
LARGE = 100  # rows from which a table is censored; in a smaller one every level is rare


def lone_weight(sketch: Sketch) -> float:
    """The weight up to which some rows count as lone; 0 in a small table."""
    if sketch.n_rows < LARGE:
        return 0.0
    return (LONE + 0.5) * sketch.count.square_weight / sketch.weight


@dataclass(frozen=True)
class Censor:
    """The range that each number and date is held to, and the levels that may appear."""

    ranges: Array  # the numbers and then the dates × 2
    levels: list[list[str]]

    @classmethod
    def of(cls, sketch: Sketch) -> "Censor":
        lone, columns, schema = lone_weight(sketch), sketch.profile.columns, sketch.plan.schema
        ordered = [columns[n] for n in schema.by_kind if n in columns]
        ranges = [_range(c, lone) for c in ordered if isinstance(c, ContinuousProfile)]
        levels = [
            sorted(level for level, weight in column.levels.items() if weight > lone)
            for column in ordered
            if isinstance(column, CategoryProfile)
        ]
        return cls(np.reshape(ranges, (-1, 2)), levels)

    def __call__(self, batch: Batch, rng: np.random.Generator) -> Batch:
        split, (low, high) = batch.numbers.shape[1], self.ranges.T
        return replace(
            batch,
            numbers=batch.numbers.clip(low[:split], high[:split]),
            dates=batch.dates.clip(low[split:], high[split:]),
            categories=tuple(
                _among(cells, levels, rng)
                for cells, levels in zip(batch.categories, self.levels, strict=True)
            ),
        )


def _range(column: ContinuousProfile, lone: float) -> tuple[float, float]:
    """The column's range, less any lone values that lie as far beyond the rest as those spread."""
    if column.count_variance:  # the noise already hides lone values
        return column.low, column.high
    if column.histogram is None or not lone or column.present <= 2 * lone:
        return (-np.inf, np.inf) if column.histogram is None or not lone else (np.nan, np.nan)
    share = lone / column.present
    low, middle, high = column.histogram.at(np.array([share, 0.5, 1 - share]), column.whole)
    lows, highs = column.histogram.lows, column.histogram.highs
    span = max(middle - low, high - middle)
    return lows[lows >= low - span].min(initial=low), highs[highs <= high + span].max(initial=high)


def _among(cells: Coded, levels: list[str], rng: np.random.Generator) -> Coded:
    """Any other level becomes one of these at random, or missing if there are none."""
    codes = cells.places({level: place for place, level in enumerate(levels)}, -2, -1)
    hidden = np.flatnonzero(codes == -2)
    codes[hidden] = rng.integers(len(levels), size=len(hidden)) if levels else -1
    return Coded(codes, levels)
