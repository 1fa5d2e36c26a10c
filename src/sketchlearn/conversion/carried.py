"""The summaries that move to another plan without any drawn row, and so stay exact.

A histogram stays exact if it counted each value. Otherwise a row moves within its old bucket.
"""

from dataclasses import replace

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.conversion.columns import ColumnMap
from sketchlearn.sketching.column_profiles import ContinuousProfile
from sketchlearn.sketching.plain import PlainSketch
from sketchlearn.sketching.plan import Plan
from sketchlearn.summaries.grid import Grid
from sketchlearn.summaries.histograms import Histograms, HistogramSummariser, ValueCounts
from sketchlearn.summaries.levels import Levels
from sketchlearn.summaries.moments import Moments
from sketchlearn.summaries.protocol import Summary
from sketchlearn.summaries.row_count import RowCount
from sketchlearn.summaries.subtotals import LevelSums, Subtotaller, Subtotals
from sketchlearn.tables.batch import Batch

POINTS = 16  # evenly spaced, that stand for the rows of a bucket


def carried(sketch: PlainSketch, plan: Plan, columns: ColumnMap) -> dict[str, Summary]:
    """For a sketch with rows and without groups."""
    made: dict[str, Summary] = {"rows": sketch.count}
    if plan.schema.dates:
        made["dates"] = arranged(sketch.pooled.get("dates"), columns.places("dates"), sketch.count)
    if plan.schema.categories:
        made["levels"] = _levels(sketch, columns.places("categories"))
    if plan.grid:
        made["histograms"] = _histograms(sketch, plan.grid, columns)
    if subtotaller := plan.parts.get("subtotaller"):
        made["subtotals"] = _subtotals(sketch, subtotaller, columns)
    return made


def arranged(moments: Moments | None, places: Array, count: RowCount) -> Moments:
    """The moments of the new columns. The old plan may have had no column of their kind."""
    if moments is None:
        moments = replace(Moments.of(np.full((1, 1), np.nan), None), count=count)
    return moments.arranged(places)


def _levels(sketch: PlainSketch, places: Array) -> Levels:
    old = sketch.pooled.get("levels") or Levels((), np.empty(0), np.empty(0))
    return Levels(
        tuple(old.named[k] if k >= 0 else {} for k in places.tolist()),
        np.append(old.missing, sketch.weight)[places],
        np.append(old.flooded, 0.0)[places],
    )


def _histograms(sketch: PlainSketch, grid: Grid, columns: ColumnMap) -> Histograms:
    counts, exact, strays = [], [], dict[int, ValueCounts]()
    for place, (name, scale) in enumerate(zip(columns.new.continuous, grid.scales, strict=True)):
        values, weights, by_value = np.array([np.nan]), np.array([sketch.weight]), True
        if old := columns.sources.get(name):
            values, weights, by_value = _as_points(sketch.profile.continuous(old))
        alone = Grid([replace(scale, by_value=scale.by_value and by_value)], grid.tail_step)
        own = HistogramSummariser(alone).summarise(Batch.of_numbers(values[:, None], weights))
        counts.append(own.counts)
        exact.append(own.exact[0])
        if own.strays:
            strays[place] = own.strays[0]
    return Histograms(grid, np.concatenate(counts), np.array(exact), strays)


def _as_points(column: ContinuousProfile) -> tuple[Array, Array, bool]:
    """Values and weights that stand for a column's cells, and whether they are its very values."""
    histogram = column.known_histogram()
    is_exact = bool((histogram.lows == histogram.highs).all())
    count = 1 if is_exact else POINTS
    lows, highs = histogram.lows[:, None], histogram.highs[:, None]
    values = lows + (np.arange(count) + 0.5) / count * (highs - lows + column.whole)
    values = np.minimum(np.floor(values) if column.whole else values, highs)
    weights = np.repeat(histogram.counts / count, count)
    return np.append(values, np.nan), np.append(weights, column.missing), is_exact


def _subtotals(sketch: PlainSketch, subtotaller: Subtotaller, columns: ColumnMap) -> Subtotals:
    places, old = columns.places("numbers"), sketch.pooled.get("subtotals")
    moments = arranged(sketch.moments if old else None, places, sketch.count)
    shared, no_numbers = sketch.shared_squares, LevelSums([], np.empty((0, 2, 0)))

    def by_level(category: int) -> LevelSums | None:
        if category < 0:  # all the rows lack it
            whole = [moments.mean * moments.present, sketch.weight * moments.missing_share]
            return LevelSums([None], np.array([whole]))
        levels = sketch.pooled["levels"]
        sums, counts = old.by_level[category] if old else no_numbers, levels.counts[category]
        if sums is None or counts is None:
            return None
        names, weights = [*counts, None], np.array([*counts.values(), levels.missing[category]])
        new_number = np.c_[0 * weights, weights][:, :, None]
        return LevelSums(names, np.concatenate([sums.of(names), new_number], axis=2)[:, :, places])

    shared = np.pad(np.empty((0, 0)) if shared is None else shared, (0, 1))[np.ix_(places, places)]
    gap_squares = moments.squares[:, None] - shared + subtotaller.gap_offsets(moments)
    return Subtotals(tuple(map(by_level, columns.places("categories").tolist())), gap_squares)
