"""The summary: for each tree, the weight in each combination of a leaf and a bin."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from sketchlearn.base.archive import Arrays, require, shaped
from sketchlearn.base.arrays import Array
from sketchlearn.summaries.grid import Grid
from sketchlearn.summaries.protocol import ROUNDING, stored_counts
from sketchlearn.summaries.thinning import deal, dealing_seed, hand_count
from sketchlearn.summaries.trees.forest import Forest
from sketchlearn.summaries.trees.variables import Binner
from sketchlearn.tables.batch import Batch
from sketchlearn.tables.schema import Schema

Entries = tuple[Array, Array]  # places in the forest's tables, and a weight for each
WAITING = 1 << 15  # entries, beyond twice those already summed, that are held before summing
LONGEST_GAP = 255  # between two places in a file; a longer one takes several bytes


@dataclass(frozen=True, eq=False)
class TreeTables:
    """Most entries are empty, so only the others are kept.

    Long inputs are thinned as the features are. A count is then an estimate, and one that is left
    by subtracting a part of such an input may be negative.
    """

    forest: Forest
    # Summing sparse tables takes a sort, so they wait until there are enough to be worth it.
    lots: tuple[Entries, ...]
    square_weight: float  # of the rows that were counted, each with the weight that it was given

    @cached_property
    def entries(self) -> Entries:
        """Rising places, each with its whole weight."""
        places, weights = (np.concatenate(own) for own in zip(*self.lots, strict=True))
        if self.forest.starts[-1] < 8 * len(places):
            distinct = np.arange(self.forest.starts[-1])
        else:
            distinct, places = np.unique(places, return_inverse=True)
        sums = np.bincount(places, weights)
        is_rounded = weights.min(initial=0) < 0 and (weights % 1).any()
        slack = ROUNDING * np.bincount(places, np.abs(weights)) if is_rounded else 0
        kept = np.flatnonzero(np.abs(sums) > slack)
        return distinct[kept], sums[kept]

    def __add__(self, other: "TreeTables") -> "TreeTables":
        squares = self.square_weight + other.square_weight
        both = TreeTables(self.forest, self.lots + other.lots, squares)
        first, *others = (len(places) for places, _ in both.lots)
        return both if sum(others) < 2 * first + WAITING else replace(both, lots=(both.entries,))

    def __sub__(self, other: "TreeTables") -> "TreeTables":
        (places, weights), squares = other.entries, self.square_weight - other.square_weight
        rest = TreeTables(self.forest, (self.entries, (places, -weights)), max(squares, 0.0))
        return replace(rest, lots=(rest.entries,))

    def table(self, tree: int) -> tuple[Array, Array, Array]:
        """The leaf, the run of bins and the weight of each of one tree's entries."""
        (places, weights), starts = self.entries, self.forest.starts
        own = slice(*np.searchsorted(places, starts[tree : tree + 2]))
        leaves, runs = np.divmod(places[own] - starts[tree], self.forest.trees[tree].width)
        return leaves, runs, weights[own]

    def arrays(self) -> dict[str, Array]:
        places, weights = self.entries
        skips, rests = np.divmod(np.diff(places, prepend=-1) - 1, LONGEST_GAP)
        gaps = np.full(len(places) + skips.sum(), LONGEST_GAP, np.uint8)
        gaps[np.cumsum(skips + 1) - 1] = rests
        counts = weights if weights.min(initial=0) < 0 else stored_counts(weights)
        return {"gaps": gaps, "counts": counts, "square_weight": np.array([self.square_weight])}


class TreeCounter:
    """The summariser for `TreeTables`."""

    def __init__(self, forest: Forest, schema: Schema, grid: Grid | None) -> None:
        self.forest, self._binner = forest, Binner(forest.variables, schema, grid)

    @property
    def summary_bytes(self) -> int:
        """Many groups have few rows each, and so few entries."""
        return 16 * min(int(self.forest.starts[-1]), 1 << 14)

    def summarise(self, batch: Batch) -> TreeTables:
        hands, count = hand_count(batch.before), len(batch)
        rows: Array | slice = slice(None)
        if hands > 1:
            seed = dealing_seed(batch.continuous[:, :: 1 + count // 16], count, batch.before)
            rows, _ = deal(count, hands, 1, seed)
        bins = self._binner(batch, rows)
        weights = np.ones(bins.shape[1]) if batch.weights is None else batch.weights[rows]
        return self._counted(bins, hands * weights)

    def summarise_on_device(self, rows: Any, flags: Any) -> TreeTables:
        """Only the rows that thinning leaves come to the host."""
        from sketchlearn.summaries.cuda_loops import fetch

        flagged = np.flatnonzero(flags.copy_to_host())
        hands = hand_count(len(flagged) / 2)
        dealt, _ = deal(len(flagged), hands, 1, len(flagged))
        bins = self._binner(Batch.of_numbers(fetch(rows, flagged[dealt])))
        return self._counted(bins, np.full(len(dealt), float(hands)))

    def _counted(self, bins: Array, weights: Array) -> TreeTables:
        forest, places = self.forest, np.empty(bins.shape, np.int64)
        for k, tree in enumerate(forest.trees):
            starts = forest.starts[k] + tree.leaves_before * tree.width
            np.add(starts.take(tree.nodes(tree.seen(bins))), tree.runs.take(bins[k]), out=places[k])
        lot = places.ravel(), np.tile(weights, len(bins))
        tables = TreeTables(forest, (lot,), float(weights @ weights))
        return replace(tables, lots=(tables.entries,)) if places.size > WAITING else tables

    def restore(self, arrays: Arrays) -> TreeTables:
        gaps = shaped(arrays["gaps"], None, kinds="u").astype(np.int64)
        ends = gaps < LONGEST_GAP
        places = np.cumsum(gaps + ends)[ends] - 1
        weights = shaped(arrays["counts"], len(places), kinds="uf").astype(np.float64)
        (squares,) = shaped(arrays["square_weight"], 1).tolist()
        require(places.max(initial=0) < self.forest.starts[-1] and squares >= 0)
        return TreeTables(self.forest, ((places, weights),), squares)
