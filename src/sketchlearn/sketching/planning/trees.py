"""Grow the trees of a plan on a sample of the rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist

import numpy as np

from sketchlearn.base import limits
from sketchlearn.base.arrays import Array, or_one
from sketchlearn.base.threads import side_by_side
from sketchlearn.sketching.planning.bins import commonest_levels
from sketchlearn.summaries.bins import ColumnBins, equal_runs
from sketchlearn.summaries.grid import Grid
from sketchlearn.summaries.pairs import Binning
from sketchlearn.summaries.trees.forest import MOST_ENTRIES, Forest, index_of, terms
from sketchlearn.summaries.trees.tree import INDEX_BINS, INDEX_RANGE, Tree
from sketchlearn.summaries.trees.variables import PART_BINS, Binner, Variable
from sketchlearn.tables.batch import Batch
from sketchlearn.tables.dates import DAY, date_part
from sketchlearn.tables.schema import Schema

BINS, MOST_VALUES = 128, 250  # a number has so many bins, or one for each of up to so many values
INPUTS = 12  # of a tree: the earlier variables that tell most about its target
SCREENED_BINS = 32  # at most, in which that is measured
INDEX_UNIT = 2048  # whole values of an index, to one standard deviation of its target
FINE_GAIN = 0.08  # in log-likelihood for each row, from which a table keeps the fine bins
WEAKEST_TREND = 15  # in hundredths, that is worth following
UNSEEN = 0.03  # of the rows, more than expected in bins that had none, for trees to suit no longer


def grow_forest(schema: Schema, sample: Batch, grid: Grid | None, binning: Binning) -> Forest:
    """Variables with few bins come first, since they are easier to predict from than to follow."""
    sample = sample.take(np.random.default_rng(0).permutation(len(sample)))
    variables = sorted(_variables(schema, sample, grid, binning), key=lambda own: len(own.bins))
    bins = Binner(tuple(variables), schema, grid)(sample)
    columns = sample.columns(schema)
    scores = [
        _scores(v, columns[v.column.name], own) for v, own in zip(variables, bins, strict=True)
    ]
    grower = _Grower(variables, bins, list(map(terms, variables, scores)), binning)
    grower.products  # noqa: B018  # before the threads ask for it
    trees = side_by_side(grower.tree, reversed(range(len(variables))))
    return Forest(tuple(variables), scores, trees[::-1])


def forest_suits(forest: Forest, schema: Schema, sample: Batch) -> bool:
    """Not if many rows have levels that the pilot never saw, as far down a sorted file."""
    columns = sample.columns(schema)
    for variable in (own for own in forest.variables if own.bins.is_category):
        cells = columns[variable.column.name]
        unseen = np.mean(variable.bins(cells) == len(variable.bins.levels))
        # Levels that occur once tell how many rows a fair pilot would have missed as well.
        once = np.count_nonzero(np.bincount(cells.codes + 1)[1:] == 1) / len(cells)
        if unseen > once + UNSEEN and len(variable.bins.levels) < limits.LEVELS:
            return False
    return True


def _variables(
    schema: Schema, sample: Batch, grid: Grid | None, binning: Binning
) -> Iterator[Variable]:
    for name, cells in zip(schema.categories, sample.categories, strict=True):
        levels = commonest_levels(cells, sample.weights)[: limits.LEVELS]
        yield Variable(schema[name], ColumnBins.of_levels(tuple(levels)))
    for place, name in enumerate(schema.continuous):
        assert grid is not None
        edges = _fine_edges(grid, place, grid.buckets(sample)[place])
        yield Variable(schema[name], ColumnBins(np.union1d(edges, binning[name].edges)))
    for name, seconds in zip(schema.dates, sample.dates.T, strict=True):
        present = np.unique(seconds[~np.isnan(seconds)])
        if len(present) > 1 and np.ptp(present) >= 2 * DAY:
            yield Variable(schema[name], PART_BINS["weekday"], "weekday")
            if np.ptp(date_part(present, "time", schema[name])):
                yield Variable(schema[name], PART_BINS["time"], "time")


def _fine_edges(grid: Grid, place: int, buckets: Array) -> Array:
    """Among the grid's edges. What lies beyond the sample has a bin at each end."""
    edges = grid.edges[grid.span(place)]
    counts = np.bincount(buckets, minlength=len(edges))[:-1]
    if not len(used := np.flatnonzero(counts)):
        return np.empty(0)
    starts = used
    if len(used) > MOST_VALUES:
        runs = equal_runs(counts[used] / counts.sum(), BINS)
        starts = used[np.diff(runs, prepend=-1) > 0]
    found = edges[np.r_[starts, used[-1] + 1]]
    return found[np.isfinite(found)]


def _scores(variable: Variable, cells: Array, bins: Array) -> Array:
    """Each bin's mean z-score, in 256ths. A bin without rows has that of its neighbours."""
    if not variable.is_ordered:
        return np.empty(0, np.int16)
    cells = date_part(cells, variable.part, variable.column) if variable.part else cells
    size, present = len(variable.bins), ~np.isnan(cells)
    counts = np.bincount(bins[present], minlength=size)
    if len(used := np.flatnonzero(counts)) < 2:
        return np.zeros(size, np.int16)
    means = np.bincount(bins[present], cells[present], size)[used] / counts[used]
    means -= np.average(means, weights=counts[used])
    means /= or_one(np.sqrt(np.average(means**2, weights=counts[used])))
    scores = np.r_[np.interp(np.arange(size - 1), used, means), 0]
    return np.rint(256 * scores.clip(-100, 100)).astype(np.int16)


@dataclass(frozen=True)
class _Grower:
    """What the trees share: the sample's bins, and what follows from them."""

    variables: Sequence[Variable]
    bins: Array  # variables × rows
    terms: Sequence[Array]
    binning: Binning

    @cached_property
    def products(self) -> tuple[Array, list[Array]]:
        """The covariance of all the terms, and the places of each variable's in it."""
        own = zip(self.terms, self.bins, strict=True)
        design = np.vstack([t.T.astype(np.float32).take(bins, axis=1) for t, bins in own])
        design -= design.mean(axis=1, keepdims=True)
        ends = np.cumsum([t.shape[1] for t in self.terms])
        covariance = np.dot(design, design.T).astype(np.float64) / design.shape[1]
        return covariance, np.split(np.arange(ends[-1]), ends[:-1])

    @cached_property
    def _coarse(self) -> list[Array]:
        """Each variable in a few bins of about equal share."""
        shares = (np.bincount(own) / len(own) for own in self.bins)
        count = int(np.clip(np.sqrt(self.bins.shape[1] / 5), 2, SCREENED_BINS))
        runs = (equal_runs(own, count) for own in shares)
        return [run.astype(np.uint16).take(own) for run, own in zip(runs, self.bins, strict=True)]

    def tree(self, target: int) -> Tree:
        from sketchlearn.sketching.planning.splitting import grow

        inputs = self._inputs(target)
        own = [self.variables[k] for k in inputs]
        sizes = np.array([*(len(v.bins) for v in own), INDEX_BINS])
        nothing = np.empty(0, np.float32)
        tree = Tree(inputs, sizes, nothing, None, nothing, nothing, nothing, nothing)
        variable = self.variables[target]
        if len(inputs) and variable.is_ordered:
            tree = self._with_index(tree, target)
        seen, size = tree.seen(self.bins), len(variable.bins)
        ordered = np.array([*(v.is_ordered for v in own), True, variable.is_ordered])
        most = MOST_ENTRIES // size
        splits, sides = grow(seen, np.r_[sizes, size], ordered, self.bins[target], most)
        tree = replace(tree, splits=splits, sides=sides)
        nodes = tree.nodes(seen)
        trends = _trends(tree, nodes, seen[-1], self.bins[target], size)
        return replace(tree, trends=trends, runs=self._runs(nodes, target))

    def _runs(self, nodes: Array, target: int) -> Array:
        """The pair tables' bins if the leaves tell little more than those, and else the fine ones.

        What they tell is held against the same rows with their fine bins shuffled in each run.
        """
        variable, bins = self.variables[target], self.bins[target]
        fine = np.arange(len(variable.bins))
        if variable.part or not variable.is_ordered:
            return fine
        runs = variable.bins.within(self.binning[variable.column.name])
        of_rows = runs.astype(np.uint8).take(bins)
        in_runs = np.argsort(of_rows, kind="stable")
        starts, own = nodes[in_runs] * np.uint32(len(fine)), bins[in_runs]
        shuffled = bins[::-1][np.argsort(of_rows[::-1], kind="stable")]
        found, by_chance = (_xlogx(np.bincount(starts + some)) for some in (own, shuffled))
        return fine if found - by_chance > FINE_GAIN * len(bins) else runs

    def _inputs(self, target: int) -> Array:
        if target <= INPUTS:
            return np.arange(target)
        told = [_information(own, self._coarse[target]) for own in self._coarse[:target]]
        return np.sort(np.argsort(told, kind="stable")[-INPUTS:])

    def _with_index(self, tree: Tree, target: int) -> Tree:
        """By least squares, with a ridge of one row on each level so that rare ones count less."""
        covariance, places = self.products
        own = np.concatenate([places[k] for k in tree.inputs])
        gram = covariance[np.ix_(own, own)]
        gram += np.diag(1e-5 * gram.diagonal() + 1 / self.bins.shape[1])
        slopes = np.linalg.solve(gram, covariance[own, places[target]]) * INDEX_UNIT / 256
        mantissas, exponents = np.frexp(slopes)  # rounded, which keeps the file small
        slopes = np.ldexp(np.rint(mantissas * 4096) / 4096, exponents).astype(np.float32)
        index = index_of([self.terms[k] for k in tree.inputs], slopes, np.empty(0))
        values = np.sort(index.values(self.bins[tree.inputs]))
        edges = np.unique(values[np.arange(1, INDEX_BINS) * len(values) // INDEX_BINS])
        return replace(tree, slopes=slopes, index=replace(index, edges=edges.clip(0, INDEX_RANGE)))


def _xlogx(counts: Array) -> float:
    counts = counts[counts > 0]
    return float(counts @ np.log(counts))


def _information(first: Array, second: Array) -> float:
    """The mutual information times the rows, less what chance would give."""
    across = int(second.max()) + 1
    size = (int(first.max()) + 1) * across
    table = np.bincount(first * np.uint16(across) + second, minlength=size).reshape(-1, across)
    counts = (table, table.sum(axis=0), table.sum(axis=1), table.sum(keepdims=True))
    joint, down, along, whole = (_xlogx(own) - np.count_nonzero(own) / 2 for own in counts)
    return float(joint - down - along + whole)


def _normal_scores(bins: Array) -> tuple[Array, float]:
    """Each row's mean normal score, given its bin, and the standard deviation of those."""
    counts, normal = np.bincount(bins), NormalDist()
    ends = (np.cumsum(counts) / len(bins)).clip(1e-12, 1 - 1e-12).tolist()
    densities = [0.0, *(normal.pdf(normal.inv_cdf(end)) for end in ends)]
    scores = -np.diff(densities) * len(bins) / or_one(counts)
    return scores.take(bins), float(np.sqrt(counts @ scores**2 / len(bins)))


def _trends(tree: Tree, nodes: Array, index: Array, target: Array, size: int) -> Array:
    """See `Tree`. A correlation is shrunk by what chance would give, and is never negative."""
    present = target < size - 1
    if not tree.index or not present.any():
        return np.zeros(len(tree.splits), np.int8)
    nodes = nodes[present]
    (x, _), (y, spread) = _normal_scores(index[present]), _normal_scores(target[present])
    in_leaves = [
        np.bincount(nodes, own, len(tree.splits)) for own in (None, x, y, x * x, y * y, x * y)
    ]
    running = np.pad(np.cumsum(in_leaves, axis=1), ((0, 0), (1, 0)))
    n, sx, sy, xx, yy, xy = running[:, tree.ends] - running[:, :-1]
    variances = np.maximum(n * xx - sx * sx, 0) * np.maximum(n * yy - sy * sy, 0)
    found = np.where(variances > 1e-6, (n * xy - sx * sy) / np.sqrt(or_one(variances)), 0).clip(
        0, 1
    )
    beyond_chance = np.sqrt(np.maximum(found**2 - 2 * (1 - found**2) / np.maximum(n - 2, 1), 0))
    # Bins blur the scores behind them, which weakens the correlation by their own spread.
    trends = np.rint(100 * beyond_chance / max(spread, 0.5)).clip(0, 99)
    return (trends * (trends >= WEAKEST_TREND)).astype(np.int8)
