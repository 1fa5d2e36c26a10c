"""Choose each column's fine buckets and coarse bins from a sample of the rows."""

from dataclasses import dataclass

import numpy as np

from sketchlearn.base import limits
from sketchlearn.base.arrays import Array
from sketchlearn.sketching.domains import Domains, LevelList
from sketchlearn.summaries.bins import ColumnBins
from sketchlearn.summaries.grid import Grid, Scale
from sketchlearn.summaries.pairs import Binning, paired_columns
from sketchlearn.tables.batch import Batch, Coded
from sketchlearn.tables.schema import Schema

CUTS = 400  # equal shares in a histogram, so that a quantile is within about 0.0025 in rank
FEWEST_CUTS = 16  # in a histogram, however many columns and groups there are
ALL_CUTS, ALL_GROUPS_CUTS = 1 << 18, 1 << 23  # very wide tables, and many groups, share these
THIN_ENDS = np.geomspace(1e-4, 4e-3, 12)  # further cuts at each end, where values spread most
# A gap between two values is wide if it spans this many typical buckets and this share of its own.
WIDE_GAP, GAP_SHARE = 20, 0.8
MOST_GAPS = 4  # in a column, that get cuts of their own
GAP_STEPS = 4.0 ** np.arange(6)  # of those cuts from each side of the gap, in typical buckets

BINS, FEWEST_BINS = 32, 6  # for a number in the pair tables, its missing cells included
CATEGORY_FACTOR = 4  # a category may have this many times the bins of a number
FEWEST_TOTAL, MOST_TOTAL = 320, 1024  # bins over all the columns; a decoder's work is its square
ALL_GROUPS_ENTRIES = 1 << 24  # in the pair tables of all the groups, which bounds their memory
TAIL_BINS = (0.002, 0.01)  # thin bins at each end, so that extreme values keep their company
HEAVY = 1.5  # a value with this many times an equal share of the rows gets a bin of its own
# The bins that public bounds give a number, by the most columns that they serve. Every table grows
# with their square. Sketches made apart must agree on these, so they can never change.
EVEN_BINS = {8: 32, 60: 16, np.inf: 4}


@dataclass(frozen=True)
class Marginal:
    """The distinct values of one column of the sample, with the rows and the share of each."""

    values: Array
    rows: Array
    shares: Array

    @classmethod
    def of(cls, cells: Array, weights: Array | None) -> "Marginal":
        present = ~np.isnan(cells)
        if weights is None:
            values, rows = np.unique(cells[present], return_counts=True)
            return cls(values, rows, rows / max(rows.sum(), 1))
        values, places, rows = np.unique(cells[present], return_inverse=True, return_counts=True)
        masses = np.bincount(places, weights[present])
        return cls(values, rows, masses / (masses.sum() or 1))

    def scale(self, cuts: int) -> Scale:
        """Buckets of equal share, and one for zero and for each value that is common."""
        if not len(self.values):
            return Scale(np.zeros(1), np.zeros(1), by_value=True)
        shares = np.linspace(0, 1, cuts + 1)
        shares = np.r_[shares, THIN_ENDS, 1 - THIN_ENDS] if cuts == CUTS else shares
        # Each value holds its own share, less that of one row; the rest spreads between values.
        ends, slack = np.cumsum(self.shares), self.shares / self.rows / 2
        steps = np.c_[ends - self.shares + slack, ends - slack].ravel()
        quantiles = np.interp(shares, steps, np.repeat(self.values, 2))
        quantiles = np.r_[quantiles, self._cuts_in_gaps(np.unique(quantiles))]
        few = len(self.values) <= limits.EXACT_VALUES * cuts / CUTS
        common = (self.rows > 1) & (self.shares > 0.5 / cuts)
        points = self.values if few else self.values[common]
        cut_at = np.unique(np.r_[quantiles, self.values[[0, -1]]]) + 0.0
        return Scale(cut_at, np.union1d(points, 0.0) + 0.0, by_value=few)

    def _cuts_in_gaps(self, cuts: Array) -> Array:
        """More cuts where a bucket would reach across a wide gap, as it would up to a sentinel.

        Rows are taken to fill their bucket evenly, so some would be put in the gap. The new cuts
        lie at both sides of it, and step into it for the rows that the sample missed.
        """
        if len(cuts) < 2:
            return np.empty(0)
        lower, upper, widths = self.values[:-1], self.values[1:], np.diff(cuts)
        gaps, typical = upper - lower, np.median(widths)
        bucket = np.clip(np.searchsorted(cuts, lower + gaps / 2) - 1, 0, len(widths) - 1)
        wide = np.flatnonzero((gaps > WIDE_GAP * typical) & (gaps > GAP_SHARE * widths[bucket]))
        added = [np.empty(0)]
        for k in wide[np.argsort(-gaps[wide])[:MOST_GAPS]]:
            steps = typical * GAP_STEPS[typical * GAP_STEPS < gaps[k] / 2]
            sides = np.array([np.nextafter(lower[k], np.inf), upper[k]])
            added += [sides, lower[k] + steps, upper[k] - steps]
        return np.concatenate(added)

    def edges(self, bins: int) -> Array:
        """Edges for at most so many bins: equal shares, thin ends, and one for each heavy value."""
        if len(self.values) <= bins:
            return self.values[1:]
        heavy = np.flatnonzero(self.shares > HEAVY / bins)
        light = np.where(self.shares > HEAVY / bins, 0, self.shares)
        below = (np.cumsum(light) - light / 2) / light.sum()
        tails = np.array(TAIL_BINS[-(bins // 12) :] if bins >= 12 else ())
        for steps in range(bins - 2 * len(tails), 0, -1):
            shares = np.r_[tails, np.arange(1, steps) / steps, 1 - tails]
            starts = np.unique(np.r_[np.searchsorted(below, shares), heavy, heavy + 1])
            starts = starts[(starts > 0) & (starts < len(self.values))]
            if len(starts) < bins:
                break
        return self.values[starts[: bins - 1]]


def commonest_levels(column: Coded, weights: Array | None) -> list[str]:
    masses = np.bincount(column.codes + 1, weights, len(column.levels) + 1)[1:]
    ranked = sorted(zip((-masses).tolist(), column.levels, strict=True))
    return [level for mass, level in ranked if mass]


def calibrate_bins(schema: Schema, sample: Batch) -> tuple[Grid | None, Binning | None]:
    """The grid of the histograms, and the bins of the pair tables."""
    groups = sample.group_count
    marginals = {
        name: Marginal.of(cells, sample.weights)
        for name, cells in zip(schema.continuous, sample.continuous, strict=True)
    }
    levels = {
        name: commonest_levels(cells, sample.weights)
        for name, cells in zip(schema.categories, sample.categories, strict=True)
    }
    binning = _binning(schema, marginals, levels, groups)
    if not marginals:
        return None, binning
    affordable = min(ALL_CUTS, ALL_GROUPS_CUTS // groups) // len(marginals)
    cuts = int(np.clip(affordable, FEWEST_CUTS, CUTS))
    scales = []
    for name, marginal in marginals.items():
        scale = marginal.scale(cuts)
        if binning and name in binning.bins:  # each bin is then a run of whole buckets
            scale = Scale(np.union1d(scale.cuts, binning[name].edges), scale.points, scale.by_value)
        scales.append(scale)
    return Grid(scales, tail_step=min(CUTS // cuts, 8)), binning


def _binning(
    schema: Schema, marginals: dict[str, Marginal], levels: dict[str, list[str]], groups: int
) -> Binning | None:
    """As many bins as the total allows. Columns with few values leave more for the others."""
    names = paired_columns(schema)
    if not names:
        return None
    is_category = np.array([name in levels for name in names])
    needed = [len(levels[n]) + 2 if n in levels else len(marginals[n].values) + 1 for n in names]
    total = np.clip(BINS * len(names), FEWEST_TOTAL, MOST_TOTAL)
    total = min(total, np.sqrt(2 * ALL_GROUPS_ENTRIES / groups))
    for bins in range(BINS, FEWEST_BINS - 1, -1):
        for factor in range(CATEGORY_FACTOR, 1 if bins > FEWEST_BINS else 0, -1):
            if np.minimum(needed, np.where(is_category, factor * bins, bins)).sum() <= total:
                return Binning(
                    schema,
                    {
                        name: ColumnBins.of_levels(tuple(levels[name][: factor * bins - 2]))
                        if name in levels
                        else ColumnBins(marginals[name].edges(bins - 1))
                        for name in names
                    },
                )
    return None


def even_bins(schema: Schema, domains: Domains) -> tuple[Grid | None, Binning | None]:
    """Buckets and bins that follow from public bounds, the same bits on any machine."""
    names, scales, found = paired_columns(schema), [], {}
    bins = next(count for most, count in EVEN_BINS.items() if len(names) <= most)
    for name in schema.by_kind:
        domain = domains[name]
        if isinstance(domain, LevelList):
            found[name] = ColumnBins.of_levels(domain.levels[: CATEGORY_FACTOR * bins - 2])
            continue
        scales.append(Scale(domain.lows, np.unique([domain.low, domain.high, 0.0]), True))
        even = domain.low + np.arange(1, bins) / bins * (domain.high - domain.low)
        # A pile of zeros has a bin to itself.
        zero = np.flatnonzero(domain.lows[:-1] == 0)
        starts = np.r_[np.searchsorted(domain.lows, even), zero, zero + 1]
        starts = np.unique(starts[(starts > 0) & (starts < len(domain.lows))])
        found[name] = ColumnBins(domain.lows[starts])
    binning = Binning(schema, {name: found[name] for name in names}) if names else None
    return Grid(scales) if scales else None, binning
