"""One variable's chances given the earlier ones, as its tree's table estimates them."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import scipy  # its slow parts load only when used

from sketchlearn.base.arrays import Array, or_one
from sketchlearn.summaries.trees.tables import TreeTables
from sketchlearn.summaries.trees.tree import INDEX_BINS, LEAF, Tree

# A node with fewer rows than this follows its parent, or it would give those rows back. The trees
# were grown on other rows than those of a group, a later shard or what a subtraction leaves.
FEWEST_ROWS = 20
PULL = 1.0  # rows' worth of the parent's chances, for each bin that a node has seen only once


@dataclass(frozen=True, eq=False)
class Chances:
    """For each node that rows are drawn in, the cumulative chances of the variable's bins."""

    tree: Tree
    serving: Array  # for each of the tree's nodes, the row of `ends` that serves it
    ends: Array
    trends: Array
    # The mean and the deviation of the index's normal scores in each row of `ends`.
    standards: tuple[Array, Array] | None = None

    @classmethod
    def of(
        cls, tables: TreeTables, place: int, exact: Array, row_weight: float, pool: int
    ) -> "Chances":
        """`exact` has the weight in each bin, and `row_weight` is a typical row's in the tables.

        A node is not worth working out if few of the `pool` rows to be drawn will reach it.
        """
        tree = tables.forest.trees[place]
        leaves, runs, weights = tables.table(place)
        rows = weights.clip(0) / row_weight
        first, last = tree.leaves_before[:-1], tree.leaves_before[tree.ends]
        before = np.r_[0, np.cumsum(np.bincount(leaves, rows, tree.leaf_count))]
        is_large = before[last] - before[first] >= FEWEST_ROWS * max(1, before[-1] / pool)
        is_large[0] = True
        # Each node is served by the nearest large one on its way to the root.
        large = np.flatnonzero(is_large)
        nearest = np.where(is_large, np.arange(len(first)), tree.parents)
        while not is_large[nearest].all():
            nearest = nearest[nearest]
        places = np.cumsum(is_large) - 1
        of_leaves, parents = places[nearest[tree.splits == LEAF]], places[tree.parents[large]]
        own = np.bincount(of_leaves[leaves] * tree.width + runs, rows, len(large) * tree.width)
        chances = _smoothed(own.reshape(-1, tree.width), parents)
        used, serving = np.unique(of_leaves, return_inverse=True)
        exact = exact + 1e-12 * exact.sum()
        in_run = (exact / np.bincount(tree.runs, exact)[tree.runs]).astype(np.float32)
        ends = np.cumsum(chances[used].take(tree.runs, axis=1) * in_run, axis=1)
        trends = tree.trends[large[used]] / 100
        by_node = serving[tree.leaves_before[:-1]].astype(np.uint32)
        return cls(tree, by_node, ends / ends[:, -1:], trends)

    def locate(self, bins: Array) -> tuple[Array, Array]:
        """Each row's place in `ends`, and its index's bin. The later variables are not read."""
        seen = self.tree.seen(bins)
        return self.serving.take(self.tree.nodes(seen)), seen[-1]

    def standardised(self, nodes: Array, index: Array) -> "Chances":
        """Ready to follow the trends, given rows that stand for the whole table."""
        if not self.trends.any():
            return self
        scores = _index_scores().take(index)
        rows, sums, squares = (
            np.bincount(nodes, own, len(self.ends)) for own in (None, scores, scores**2)
        )
        means = sums / or_one(rows)
        deviations = np.sqrt(np.maximum(squares / or_one(rows) - means**2, 0))
        trends = self.trends * (deviations > 1e-6)
        return replace(self, trends=trends, standards=(means, or_one(deviations)))

    def draw(self, nodes: Array, index: Array, rng: np.random.Generator) -> Array:
        """The rows of a node get evenly spaced quantiles, which keeps much closer than chance."""
        from sketchlearn.decoding.trees.loops import invert, spread

        steps = 1 / or_one(np.bincount(nodes, minlength=len(self.ends)))
        shares, width = rng.random(len(nodes)), self.ends.shape[1]
        spread(
            nodes, np.empty(len(nodes), np.uint32), steps * rng.random(len(steps)), steps, shares
        )
        if self.standards:
            self._follow_trends(nodes, index, shares)
        places = np.multiply(nodes, width, dtype=np.uintp)
        invert(self.ends.ravel(), width, places, shares.clip(0, 1 - 1e-9, out=shares))
        return places.astype(np.uint32) - nodes * np.uint32(width)

    def _follow_trends(self, nodes: Array, index: Array, shares: Array) -> None:
        """Tie the quantiles of the cells that are present to the index, by a Gaussian copula."""
        assert self.standards is not None
        present = np.where(self.trends > 0, self.ends[:, -2], 0).take(nodes)
        rows = np.flatnonzero(shares < present)
        own, present = nodes[rows], present[rows]
        means, deviations = (by_node.take(own) for by_node in self.standards)
        trends = self.trends.take(own)
        leading = trends * (_index_scores().take(index[rows]) - means) / deviations
        noise = np.sqrt(1 - trends**2) * scipy.special.ndtri(shares[rows] / present)
        shares[rows] = present * scipy.special.ndtr(leading + noise).clip(0, 1 - 1e-9)


def _smoothed(counts: Array, parents: Array) -> Array:
    """Each node's chances, from the counts of the leaves that it serves, which are overwritten.

    Bins that a node has seen once tell how likely an unseen one is (Good and Turing), so they pull
    it towards its parent. A node that follows a strict rule has none, and keeps it.
    """
    depths, above = np.zeros(len(parents), int), np.arange(len(parents))
    while above.any():
        depths, above = depths + (above > 0), parents[above]
    levels = [np.flatnonzero(depths == depth) for depth in range(1, depths.max() + 1)]
    for nodes in reversed(levels):
        is_left = parents[nodes] == nodes - 1
        for side in (nodes[is_left], nodes[~is_left]):
            counts[parents[side]] += counts[side]
    pulls = PULL * np.count_nonzero((counts > 0) & (counts <= 1.5), axis=1)[:, None]
    totals = counts.sum(axis=1, keepdims=True)
    counts[0] /= totals[0]
    for nodes in levels:
        pulled = counts[nodes] + pulls[nodes] * counts[parents[nodes]]
        counts[nodes] = pulled / (totals[nodes] + pulls[nodes])
    return counts.astype(np.float32)


@cache
def _index_scores() -> Array:
    return scipy.special.ndtri((np.arange(INDEX_BINS) + 0.5) / INDEX_BINS)
