"""Choose bins within public bounds, from counts that are noisy. They are all that is looked at."""

from collections.abc import Mapping

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.sketching.domains import Domain, Domains, LevelList
from sketchlearn.summaries.bins import ColumnBins, equal_runs
from sketchlearn.summaries.pairs import Binning, paired_columns
from sketchlearn.tables.schema import Schema

EXACT_ENTRIES, ALL_GROUPS_ENTRIES = 1 << 22, 1 << 25  # of the exact tables that a pass holds
FEWEST_RUNS = 8  # of buckets in a column; if not even these fit in memory, no pair tables are kept
ENTRY_SIGNAL = 6.0  # deviations of noise that an average entry of two numbers' table should hold
LEAST_SIGNAL = 2.5  # deviations of noise that a level needs for a bin of its own
FEWEST_BINS, MOST_BINS = 3, 32  # for a number, whatever the noise would allow
MOST_LEVELS = 126  # of a category; with a bin for the other levels and one for missing, 128
ALL_BINS = 1024  # over all the columns, since a decoder's work grows as their square
# Of buckets in a column, to start from; it is lowered until the tables fit in memory.
MOST_RUNS = 1024


def bucket_runs(schema: Schema, domains: Domains, groups: int) -> dict[str, Array]:
    """For each paired column, the run that each bucket is in. The pass counts pairs of runs.

    A run is one bucket, unless so many would not fit in memory. A bin is made of whole runs.
    """
    affordable = min(EXACT_ENTRIES, ALL_GROUPS_ENTRIES // groups)
    names, most = paired_columns(schema), MOST_RUNS
    while most >= FEWEST_RUNS:
        runs = {name: _runs(domains[name], most) for name in names}
        sizes = np.array([own[-1] + 1 for own in runs.values()])
        if (sizes.sum() ** 2 - sizes @ sizes) // 2 <= affordable:
            return runs
        most = most * 3 // 4
    return {}


def _runs(domain: Domain, most: int) -> Array:
    places = np.arange(domain.size - 1)
    if isinstance(domain, LevelList):
        starts = places <= most
    else:
        starts = places % -(-len(places) // most) == 0
        starts |= domain.is_pile | np.roll(domain.is_pile, 1)
    return np.cumsum(np.r_[starts, True]) - 1


def choose_binning(
    schema: Schema,
    domains: Domains,
    runs: Mapping[str, Array],
    counts: Mapping[str, Array],
    deviation: float,
) -> Binning:
    """As many bins as stand clear of noise of this `deviation`, given each bucket's rough count."""
    bins, affordable = {}, max(ALL_BINS // len(runs), FEWEST_BINS)
    for name, own in runs.items():
        domain, run_of = domains[name], own[:-1]
        signal = np.bincount(run_of, counts[name][:-1]) / deviation
        if isinstance(domain, LevelList):
            alone = np.bincount(run_of) == 1
            ranked = [k for k in np.argsort(-signal).tolist() if alone[k]]
            chosen = [k for k in ranked if signal[k] > LEAST_SIGNAL] or ranked[:1]
            most = min(MOST_LEVELS, 2 * affordable)
            bins[name] = ColumnBins.of_levels(tuple(domain.levels[k] for k in chosen[:most]))
        else:
            starts = _starts(signal, min(MOST_BINS, affordable))
            bins[name] = ColumnBins(domain.lows[np.searchsorted(run_of, starts)])
    return Binning(schema, bins)


def _starts(signal: Array, most: int) -> Array:
    """The runs at which bins begin: one bin for each heavy run, and equal shares of the rest."""
    used, total = np.flatnonzero(signal), signal.sum()
    if len(used) < 2:
        return used[:0]
    bins = np.clip(np.sqrt(total / ENTRY_SIGNAL), FEWEST_BINS, most)
    signal = signal[used]
    heavy = signal > total / bins
    light = np.where(heavy, 0, signal)
    # The few rows beside a large pile often say the most, so they get more than their share.
    steps = max(
        round(min(bins * np.sqrt(light.sum() / total), light.sum() / (2 * ENTRY_SIGNAL))), 1
    )
    starts = np.flatnonzero(np.diff(equal_runs(light / (light.sum() or 1), steps, heavy))) + 1
    # A bin that noise would swamp joins its lighter neighbour.
    while (
        len(starts) > 1
        and (masses := np.add.reduceat(signal, np.r_[0, starts])).min() < LEAST_SIGNAL
    ):
        k, padded = int(masses.argmin()), np.r_[np.inf, masses, np.inf]
        starts = np.delete(starts, k - 1 if padded[k] < padded[k + 2] else k)
    return used[starts]
