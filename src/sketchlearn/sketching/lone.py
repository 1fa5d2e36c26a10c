"""What so few rows have that showing it would point at them, and what to show in its place.

A plain sketch is not private. But synthetic rows and a report are made to be handed to others.
"""

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.sketching.column_profiles import CategoryProfile, ContinuousProfile
from sketchlearn.summaries.row_count import RowCount

LONE = 2  # rows: a value or a level with no more than these is lone
HEAVY = 4  # times that weight, which one row of a weighted table seldom has
SMALL = 100  # rows, under which two rows are a fair part of a table, and their level is shown
RARE = "(rare levels)"
FEWEST_ROWS = 5  # of a table, a group or a cluster, for anything to be shown of its values


def lone_weight(count: RowCount) -> float:
    """The weight up to which some rows count as lone."""
    return (LONE + 0.5) * count.weight / count.effective_rows


def lone_level_weight(count: RowCount) -> float:
    return 1.5 * count.weight / count.rows if count.rows < SMALL else lone_weight(count)


def lone_value_weight(column: ContinuousProfile) -> float:
    """Where most values are one row's own, a heavy value is likelier one heavy row than several."""
    histogram, count = column.known_histogram(), column.count
    is_personal = (histogram.lows < histogram.highs).any() or len(histogram.lows) > count.rows / 2
    is_weighted = count.effective_rows < 0.99 * count.rows
    return lone_weight(count) * (HEAVY if is_personal and is_weighted else 1)


def _window_means(column: ContinuousProfile, ranks: Array) -> Array:
    """The mean value of the few rows around each rank. Ranks are in weight, from 0.

    A value that lies as far beyond the others as those spread counts as if it were at that
    distance, or a mean would give it away.
    """
    histogram, half = column.known_histogram(), _window(column) / 2
    ends = np.r_[0, np.cumsum(histogram.counts)]
    share = min(2 * half / ends[-1], 0.25) * (1 - 1e-9)
    low, middle, high = histogram.at(np.array([share, 0.5, 1 - share]), column.whole)
    span = max(middle - low, high - middle)
    offsets = ((histogram.lows + histogram.highs) / 2 - middle).clip(
        low - span - middle, high + span - middle
    )
    sums = np.r_[0, np.cumsum(offsets * histogram.counts)]
    above, below = (np.interp(ranks + side, ends, sums) for side in (half, -half))
    return middle + (above - below) / (2 * half)


def _window(column: ContinuousProfile) -> float:
    """The weight of the few rows that a mean is taken over."""
    least = lone_weight(column.count)
    return (
        (LONE + 1) / (LONE + 0.5) * max(min(lone_value_weight(column), column.present / 4), least)
    )


def smoothed_values(column: ContinuousProfile, buckets: Array, rng: np.random.Generator) -> Array:
    """For a row of each of these buckets, a value from around it that is no row's own."""
    counts, half = column.known_histogram().counts, _window(column) / 2
    ends = np.cumsum(counts)
    first = np.clip(ends - counts - half, half, ends[-1] - 2 * half).clip(half)
    last = np.clip(ends + half, 2 * half, ends[-1] - half)
    return _window_means(
        column, first[buckets] + rng.random(len(buckets)) * (last - first)[buckets]
    )


def shown_range(column: ContinuousProfile) -> tuple[float, float]:
    """The column's range, with the mean of the last few rows in place of an end that is lone.

    It is NaN if all the column's cells are lone.
    """
    if (histogram := column.histogram) is None or column.count_variance:
        return column.low, column.high
    window = _window(column)
    if (present := histogram.counts.sum()) < window * (1 - 1e-9):
        return np.nan, np.nan
    low, high = _window_means(column, np.array([window / 2, present - window / 2])).tolist()
    is_common = histogram.counts[[0, -1]] > lone_value_weight(column)
    return column.low if is_common[0] else low, column.high if is_common[1] else high


def shown_value(column: ContinuousProfile, value: float) -> float:
    """The value, or the mean of the few rows around it if it may be just one or two rows' own."""
    histogram, half = column.histogram, _window(column) / 2
    if histogram is None or column.count_variance:
        return value
    ends = np.cumsum(histogram.counts)
    if not len(ends) or ends[-1] < 2 * half * (1 - 1e-9):
        return np.nan
    bucket = np.searchsorted(histogram.highs[:-1], value)
    is_point = histogram.lows[bucket] == histogram.highs[bucket]
    if is_point and histogram.counts[bucket] > lone_value_weight(column):
        return value
    rank = np.clip(ends[bucket] - histogram.counts[bucket] + half / 3, half, ends[-1] - half)
    mean = float(_window_means(column, np.array([rank]))[0])
    return float(np.rint(mean)) if column.whole else mean


def shown_levels(column: CategoryProfile) -> dict[str, float]:
    """The counts by level, with the lone levels together under one name."""
    lone = 0 if column.count_variance else lone_level_weight(column.count)
    shown = {level: weight for level, weight in column.levels.items() if weight > lone}
    hidden = sum(weight for weight in column.levels.values() if weight <= lone)
    return shown | ({RARE: shown.get(RARE, 0) + hidden} if hidden > 0 else {})
