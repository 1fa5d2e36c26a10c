"""From a sketch's fine histograms and level counts to the few bars that a reader can take in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num, num2date
from matplotlib.ticker import MaxNLocator

from sketchlearn.base.arrays import Array, or_one
from sketchlearn.base.display import number
from sketchlearn.sketching.column_profiles import ContinuousProfile
from sketchlearn.summaries.histograms import Histogram
from sketchlearn.tables.dates import DAY

MOST_BARS = 40
AXIS_LETTERS = 34  # that fit under a chart
MOST_LEVELS = 8  # that have a bar of their own
PILE = 0.2  # of the rows, at one value
PILE_REACH = 2  # times the range of the other values, within which a pile widens it
TAIL = 0.005  # of the rows at each end, which never set the range
FENCE = 4  # interquartile ranges past a quartile, where a heavy tail is cut
CALENDAR = -6e10, 2.5e11  # the seconds between which dates have four-digit years


@dataclass(frozen=True)
class Bars:
    """Bars of equal width. `shares` has a row for each sketch: those below, the bars, and above."""

    edges: Array
    shares: Array


def bars(column: ContinuousProfile, histograms: Sequence[Histogram]) -> Bars:
    """Over the bulk of the values, so that a far tail does not squeeze them into one bar."""
    filled = [histogram for histogram in histograms if len(histogram.counts)]
    ends = np.array([_bulk(histogram, column.kind == "date") for histogram in filled] or [(0, 0)])
    edges = _edges(column, ends.min(), ends.max())
    return Bars(edges, np.array([_shares(h, edges, column.whole) for h in histograms]))


def finest(columns: Sequence[ContinuousProfile]) -> ContinuousProfile:
    """Of one column's profiles in several sketches, the one whose format suits all their values."""
    return max(columns, key=lambda column: (column.present > 0, not column.whole))


def piles(histogram: Histogram) -> Array:
    """Which buckets are a single value that holds much of the column."""
    return (histogram.lows == histogram.highs) & (histogram.counts >= PILE * histogram.counts.sum())


def _bulk(histogram: Histogram, is_date: bool) -> tuple[float, float]:
    """The range of the values outside piles and far tails, widened to whatever lies near it."""
    spread = ~piles(histogram)
    if not spread.any():
        return histogram.lows[0], histogram.highs[-1]
    rest = Histogram(histogram.lows[spread], histogram.highs[spread], histogram.counts[spread], 0)
    low, lower, upper, high = rest.at(np.array([TAIL, 0.25, 0.75, 1 - TAIL]), whole=False)
    if upper > lower and not is_date:
        fence = FENCE * (upper - lower)
        low, high = max(low, lower - fence), min(high, upper + fence)
    # A pile is no outlier, so it is left out only if it lies very far off, as a sentinel does.
    piled, ends = histogram.lows[~spread], np.r_[histogram.lows[0], histogram.highs[-1]]
    reach = max(PILE_REACH * (high - low), MOST_BARS / 2 * (piled % 1 == 0).all())
    kept = np.r_[
        low, high, _within(piled, low, high, reach), _within(ends, low, high, (high - low) / 3)
    ]
    if (
        len(piled) > 1
        and not np.isin(piled, kept).any()
        and rest.counts.sum() < histogram.counts.sum() / 2
    ):
        kept = piled
    return kept.min(), kept.max()


def _within(values: Array, low: float, high: float, reach: float) -> Array:
    return values[(values >= low - reach) & (values <= high + reach)]


def _edges(column: ContinuousProfile, low: float, high: float) -> Array:
    """Steps are round, so that each bar spans as many whole numbers, days or weeks as the next."""
    step = max((high - low) / MOST_BARS, 1e-15 * abs(high)) if high > low else abs(high) or 1.0
    whole_days = column.kind == "date" and column.low % DAY == column.high % DAY == 0
    if column.kind == "date" and (whole_days or step > DAY / 2):
        days = np.ceil((high - low) / MOST_BARS / DAY) or 1
        step, unit = DAY * (days if days < 4 else 7 * np.ceil(days / 7)), float(DAY)
        start = low // DAY * DAY - unit / 2 * whole_days
    else:
        steps = 10 ** np.floor(np.log10(step)) * np.array([1, 2, 5, 10])
        step = max(steps[steps >= step][0], column.whole)
        # Edges lie just under round values, which would otherwise fall either side by rounding.
        start = low // step * step - (0.5 if column.whole else 1e-6 * step)
    return start + step * np.arange((high - start) // step + 2)


def _shares(histogram: Histogram, edges: Array, whole: bool) -> Array:
    """Rows are taken to fill a bucket evenly."""
    lows, highs, counts = histogram.lows, histogram.highs, histogram.counts
    point = lows == highs
    found = np.bincount(np.searchsorted(edges, lows[point], "right"), counts[point], len(edges) + 1)
    starts, widths = lows[~point] - whole / 2, (highs - lows)[~point] + whole
    below = np.clip((edges[:, None] - starts) / widths, 0, 1) @ counts[~point]
    return (found + np.diff(np.r_[0, below, counts[~point].sum()])) / (counts.sum() or 1)


def ticks(column: ContinuousProfile, low: float, high: float) -> dict[float, str]:
    """A few round values between two others, and their labels."""
    if not column.present:
        return {}
    if column.kind != "date":
        values = MaxNLocator(4, integer=column.whole).tick_values(low, high)
        labels = [_short(column, value, values[1] - values[0]) for value in values]
    elif CALENDAR[0] < low and high < CALENDAR[1]:
        epoch = date2num(np.datetime64(0, "s"))
        locator = AutoDateLocator(minticks=2, maxticks=6)
        days = locator.tick_values(*num2date(epoch + np.array([low, high]) / DAY))
        values = (np.asarray(days) - epoch) * DAY
        labels = ConciseDateFormatter(locator).format_ticks(days)
        if column.column.form == "time":
            labels = [column.text(round(value) % DAY).removesuffix(":00") for value in values]
    else:
        return {}
    inside = [(x, label) for x, label in zip(values, labels, strict=True) if low <= x <= high]
    letters = sum(len(label) + 1 for _, label in inside)
    return dict(inside[:: letters // AXIS_LETTERS + 1])


def _short(column: ContinuousProfile, value: float, step: float) -> str:
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if size * 5 <= step < size * 5000 and value:
            return f"{value / size:,.10g}{suffix}"
    if column.whole:
        return column.text(value)
    return f"{round(value / step, 6) * step + 0.0:,.10g}" if step else number(value)


def level_shares(
    counts: Sequence[Mapping[str, float]], first: Sequence[str] = ()
) -> tuple[list[str], Array]:
    """The commonest levels, after any to put `first`, and their shares in each sketch."""
    levels = list(dict.fromkeys(level for own in counts for level in own))
    table = np.array([[own.get(level, 0) for level in levels] for own in counts], float)
    table /= or_one(table.sum(axis=1, keepdims=True))
    order = np.argsort(-(table.max(axis=0) + [level in first for level in levels]), kind="stable")
    if len(order) <= MOST_LEVELS:
        return [levels[k] for k in order], table[:, order]
    own, rest = order[: MOST_LEVELS - 1], order[MOST_LEVELS - 1 :]
    labels = [*(levels[k] for k in own), f"({len(rest):,} others)"]
    return labels, np.c_[table[:, own], table[:, rest].sum(axis=1)]
