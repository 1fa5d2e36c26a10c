"""Find the rules that hold in a sample. Any rule that holds in every row is among them."""

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.sketching.planning.bins import paired_columns
from sketchlearn.summaries.rules import Rules
from sketchlearn.tables.batch import Batch
from sketchlearn.tables.schema import Schema

MOST_DECIMALS = 9  # decimal places that are tried, in finding what a column is rounded to
MOST_ORDERS = 1024  # those between columns whose ranges overlap come first
FEWEST_VALUES = 10  # distinct ones, for a common divisor to be more than chance
GLIMPSE = 256  # rows, which rule out most candidates cheaply


def find_rules(schema: Schema, sample: Batch) -> Rules | None:
    """Among the columns that have pair tables."""
    names, paired = schema.numbers + schema.dates, set(paired_columns(schema))
    places, columns = [k for k, name in enumerate(names) if name in paired], sample.continuous
    steps = [(k, *step) for k in places for step in _steps(columns[k])]
    # Only like things are compared: numbers, dates, or times of day.
    sorts = [(schema[name].kind, schema[name].form == "time") for name in names]
    pairs = [(a, b) for a in places for b in places if a != b and sorts[a] == sorts[b]]
    orders = np.array(pairs, np.int64).reshape(-1, 2)
    for rows in (sample.take(slice(GLIMPSE)), sample):
        orders = orders[Rules(np.empty((0, 3), np.int64), orders).summarise(rows).counts == 0]
    lows, highs = np.fmin.reduce(columns, axis=1), np.fmax.reduce(columns, axis=1)
    apart = highs[orders[:, 0]] <= lows[orders[:, 1]]
    orders = orders[np.argsort(apart, kind="stable")[:MOST_ORDERS]]
    return Rules(np.array(steps, np.int64).reshape(-1, 3), orders) if steps or len(orders) else None


def _steps(cells: Array) -> list[tuple[int, int]]:
    """The last decimal place, and any larger step. The moments already count whole numbers."""
    from sketchlearn.summaries.counting_loops import count_breaks

    trials = np.array([(0, 1, decimals) for decimals in range(MOST_DECIMALS + 1)], np.int64)
    for some in (cells[:GLIMPSE], cells):
        trials = trials[count_breaks(some[None], trials, np.empty((0, 2), np.int64)) == 0]
    if not len(trials):
        return []
    decimals = int(trials[0, 2])
    scaled = np.unique(np.rint(cells[~np.isnan(cells)] * 10**decimals))
    # With many digits, every float would pass for a decimal.
    digits = (
        1e7
        if np.array_equal(cells.astype(np.float32), cells, equal_nan=True) and decimals > 2
        else 1e14
    )
    if np.abs(scaled).max(initial=0) > digits:
        return []
    divisor = int(np.gcd.reduce(scaled.astype(np.int64))) if len(scaled) >= FEWEST_VALUES else 1
    return sorted({(1, decimals), (divisor, decimals)} - {(1, 0)})
