"""Put a date together from its drawn parts."""

from collections.abc import Mapping

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.sketching.column_profiles import ContinuousProfile
from sketchlearn.summaries.trees.variables import PART_BINS, QUARTER
from sketchlearn.tables.dates import DAY, date_part, from_local, zone_offsets


def with_parts(
    seconds: Array, parts: Mapping[str, Array], column: ContinuousProfile, rng: np.random.Generator
) -> Array:
    """Each moment moved to the nearest that has the drawn weekday and time, given by their bins.

    One that has none in the column's range stays as it is. So do dates with few values, which were
    drawn from among the real ones.
    """
    histogram, own = column.known_histogram(), column.column
    if (histogram.lows == histogram.highs).all():
        return seconds
    if "time" in parts:
        quarter, is_later = np.divmod(parts["time"], 2)
        time = QUARTER * (quarter + is_later * rng.random(len(seconds)))
        time = np.where(parts["time"] == PART_BINS["time"].missing, np.nan, time)
    else:  # every real date has the same time of day, and most likely midnight
        time = date_part(np.array([column.low]), "time", own)
    local = seconds + zone_offsets(seconds, own)
    # 1970 began on a Thursday, which is weekday 3.
    in_week = time + DAY * (np.where(parts["weekday"] < 7, parts["weekday"], np.nan) - 3)
    moved = in_week + 7 * DAY * np.rint((local - in_week) / (7 * DAY))
    first, last = (end + zone_offsets(np.array([end]), own) for end in (column.low, column.high))
    moved += 7 * DAY * ((moved < first).astype(int) - (moved > last))
    moved = from_local(moved, own)
    return np.where((moved >= column.low) & (moved <= column.high), moved, seconds)
