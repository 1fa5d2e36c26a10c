"""Tests between two sketches from the same bounds, of which at least one is private.

They use the released counts themselves, whose noise is known and has no bias. The denoised counts
only say which cells to look at.
"""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.drift import counts
from sketchlearn.privacy.binning import bucket_runs, choose_binning
from sketchlearn.privacy.pairs import NoisyPairs
from sketchlearn.privacy.sketch import PrivateSketch
from sketchlearn.sketching.domains import Domains, LevelList, Range
from sketchlearn.sketching.profile import CategoryProfile, ContinuousProfile
from sketchlearn.sketching.sketch import Sketch
from sketchlearn.summaries.pairs import Binning
from sketchlearn.tables.batch import Coded

MOST_RUNS, RUN_SIGNAL = 20, 40  # of a histogram; and the deviations of noise that a run should hold
PAIR_SIGNAL = 1 / 100  # of the rows: with this taken as their noise, numbers get about four bins
SPLIT_ERROR = 0.25  # of a cell's departure from independence, where the sketches' bins differ


@dataclass(frozen=True, eq=False)
class Cells:
    """One column of one sketch, in the cells of its bounds."""

    released: Array
    estimated: Array
    variance: float  # of the noise in each cell
    laplace: bool

    @classmethod
    def of(cls, sketch: Sketch, name: str) -> "Cells":
        if isinstance(sketch, PrivateSketch):
            own, estimate = sketch.estimates.histograms[name], sketch.estimates.estimates[name]
            return cls(own.counts, estimate.counts, own.variance, own.laplace)
        column, domain = sketch.profile[name], (sketch.plan.domains or {})[name]
        if isinstance(column, CategoryProfile) and isinstance(domain, LevelList):
            cells, weights = domain.buckets(Coded.of(column.levels)), list(column.levels.values())
        else:
            assert isinstance(column, ContinuousProfile) and isinstance(domain, Range)
            histogram = column.known_histogram()
            cells, weights = domain.buckets(histogram.lows), histogram.counts.tolist()
        exact = np.bincount(np.r_[cells, domain.size - 1], [*weights, column.missing])
        return cls(exact, exact, 0.0, False)


def are_comparable(first: Sketch, second: Sketch) -> bool:
    """Whether one is private, and both have counts in the same cells."""
    counted = all(
        s.release.is_tabulated if isinstance(s, PrivateSketch) else s.plan.binning or s.plan.grid
        for s in (first, second)
    )
    private = bool(first.privacy or second.privacy)
    return private and counted and first.plan.domains == second.plan.domains


def _tested(shares: Array, variances: Array, laplace: bool) -> tuple[float, float]:
    """The size and the p-value of the difference between two rows of shares."""
    statistic, freedom = np.sum((shares[0] - shares[1]) ** 2 / variances), len(variances)
    p_value = float(counts.chi_square_tail(statistic, freedom))
    if laplace:  # whose tail is heavier
        p_value = max(p_value, math.exp(-math.sqrt(statistic)))
    roots = np.sqrt(shares.clip(0, 1))
    square = 0.5 * np.sum((roots[0] - roots[1]) ** 2) * (1 - freedom / max(statistic, freedom))
    return min(math.sqrt(square), 1.0), p_value


def _by_runs(sides: tuple[Cells, Cells], cells: Array, runs: Array) -> tuple[float, float]:
    """Compare some cells, joined into runs."""
    found = np.array([np.bincount(runs, side.released[cells]) for side in sides])
    totals = np.maximum(found.sum(axis=1), 1)
    pooled = np.maximum(found.sum(axis=0), 1) / totals.sum()
    sizes, noise = np.bincount(runs), np.array([side.variance for side in sides]) @ totals**-2.0
    variances = pooled * np.sum(1 / totals) + noise * (sizes + pooled**2 * len(runs))
    return _tested(found / totals[:, None], variances, sides[0].laplace or sides[1].laplace)


def column_tests(first: Sketch, second: Sketch, name: str) -> list[tuple[float, float]]:
    """The size and the p-value of the change in the missing share, and of that in the values."""
    sketches, sides = (first, second), (Cells.of(first, name), Cells.of(second, name))
    rows = np.array([sketch.weight for sketch in sketches])
    absent = np.array([side.released[-1] for side in sides]) / rows
    variance = max(absent.mean(), 1 / rows.min()) * np.sum(1 / rows)
    variance += 2 * np.array([side.variance for side in sides]) @ rows**-2.0
    laplace = sides[0].laplace or sides[1].laplace
    missing = _tested(np.c_[absent, 1 - absent], np.full(2, 2 * variance), laplace)
    shares = sum(side.estimated[:-1] / (side.estimated[:-1].sum() or 1) for side in sides) / 2
    if not all(side.estimated[:-1].any() for side in sides):
        return [missing, (0.0, 1.0)]
    cells = np.flatnonzero(shares)
    if first.plan.schema[name].kind == "category":
        return [missing, _by_runs(sides, cells, np.arange(len(cells)))]
    signal = min(n / (side.variance**0.5 + 1) for n, side in zip(rows, sides, strict=True))
    count = int(np.clip(signal / RUN_SIGNAL, 2, MOST_RUNS))
    return [missing, _by_runs(sides, cells, counts.runs(np.asarray(shares)[cells], count))]


def _tables(sketch: Sketch) -> NoisyPairs | None:
    if isinstance(sketch, PrivateSketch):
        return sketch.estimates.noisy_pairs
    return NoisyPairs.of(sketch.profile.pairs, 0.0) if sketch.profile.pairs else None


def _alike(
    own: NoisyPairs, other: Binning, common: Binning, domains: Domains, cells: Mapping[str, Array]
) -> NoisyPairs:
    """Tables in the common bins, by way of the other sketch's, so that both lose as much detail."""
    blurred = own.rebinned(other, domains, cells).rebinned(common, domains, cells)
    return replace(blurred, variances=own.rebinned(common, domains, cells).variances)


def pair_tests(first: Sketch, second: Sketch) -> Iterator[tuple[tuple[str, str], float, float]]:
    """For each pair of columns, how far its departure from independence has changed."""
    sketches, tables = (first, second), (_tables(first), _tables(second))
    if tables[0] is None or tables[1] is None or tables[0].spans.keys() != tables[1].spans.keys():
        return
    schema, domains = first.plan.schema, first.plan.domains or {}
    names = list(tables[0].spans)
    cells = [{name: Cells.of(sketch, name) for name in names} for sketch in sketches]
    shares = {n: np.sum([c[n].estimated / c[n].estimated.sum() for c in cells], 0) for n in names}
    runs = bucket_runs(schema.select(names), domains, 1)
    binning = choose_binning(schema, domains, runs, shares, 2 * PAIR_SIGNAL)
    moved = [
        _alike(own, other.binning, binning, domains, {n: c.estimated for n, c in columns.items()})
        for own, other, columns in zip(
            (tables[0], tables[1]), (tables[1], tables[0]), cells, strict=True
        )
    ]
    laplace = any(own[names[0]].laplace for own in cells)
    rows = np.array([sketch.weight for sketch in sketches])[:, None, None]
    for (a, down), (b, across) in itertools.combinations(moved[0].spans.items(), 2):
        found = np.array([own.counts[down, across] for own in moved]) / rows
        noise = np.sum([own.variances[down, across] for own in moved] / rows**2, axis=0)
        found /= found.sum(axis=(1, 2), keepdims=True)
        departures = found - found.sum(axis=2, keepdims=True) * found.sum(axis=1, keepdims=True)
        pooled, usual = np.maximum(found.mean(axis=0), 1 / rows.min()), departures.mean(axis=0)
        # The noise in a cell also enters its margins, and so every other cell's departure.
        by_row = noise.sum(axis=1, keepdims=True) * pooled.sum(axis=0) ** 2
        noise += by_row + noise.sum(axis=0) * pooled.sum(axis=1, keepdims=True) ** 2
        variances = noise + pooled * np.sum(1 / rows) + (SPLIT_ERROR * usual) ** 2
        both = (pooled + departures - usual).reshape(2, -1)
        yield (a, b), *_tested(both, variances.ravel(), laplace)
