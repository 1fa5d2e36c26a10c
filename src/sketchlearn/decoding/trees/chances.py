"""One variable's chances given the earlier ones, as its tree's table estimates them."""

from dataclasses import dataclass, replace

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
    def of(cls, tables: TreeTables, place: int, exact: Array, row_weight: float) -> "Chances":
        """`exact` has the weight in each bin, and `row_weight` is a typical row's in the tables."""
        tree = tables.forest.trees[place]
        leaves, runs, weights = tables.table(place)
        rows = weights.clip(0) / row_weight
        first, last = tree.leaves_before[:-1], tree.leaves_before[tree.ends]
        before = np.r_[0, np.cumsum(np.bincount(leaves, rows, tree.leaf_count))]
        is_large = before[last] - before[first] >= FEWEST_ROWS
        is_large[0] = True
        large, serving = np.flatnonzero(is_large), np.zeros(len(first), np.intp)
        spans = np.reshape(
            np.searchsorted(leaves, np.c_[first[large], last[large]]), (-1, 2)
        ).tolist()
        chances = np.zeros((len(large), tree.width), np.float32)
        for k, (node, (start, end)) in enumerate(zip(large.tolist(), spans, strict=True)):
            counts = np.bincount(runs[start:end], rows[start:end], tree.width)
            # Bins seen once tell how likely an unseen one is (Good and Turing). A rule has none.
            pull = PULL * (np.count_nonzero(counts) - np.count_nonzero(counts > 1.5)) * bool(node)
            chances[k] = (counts + pull * chances[serving[node]]) / (counts.sum() + pull)
            serving[node : tree.ends[node]] = k
        used, serving = np.unique(serving[tree.splits == LEAF], return_inverse=True)
        exact = exact + 1e-12 * exact.sum()
        in_run = (exact / np.bincount(tree.runs, exact)[tree.runs]).astype(np.float32)
        ends = np.cumsum(chances[used][:, tree.runs] * in_run, axis=1)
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
        shares, bins = np.empty(len(nodes)), np.empty(len(nodes), np.uint16)
        spread(nodes, rng.permutation(len(nodes)), steps * rng.random(len(steps)), steps, shares)
        if self.standards:
            self._follow_trends(nodes, index, shares)
        invert(self.ends, nodes, shares.clip(0, 1 - 1e-9, out=shares), bins)
        return bins

    def _follow_trends(self, nodes: Array, index: Array, shares: Array) -> None:
        """Tie the quantiles of the cells that are present to the index, by a Gaussian copula."""
        assert self.standards is not None
        present = np.where(self.trends > 0, self.ends[:, -2], 0).take(nodes)
        rows = np.flatnonzero(shares < present)
        own, present = nodes[rows], present[rows]
        means, deviations, trends = (
            by_node.take(own) for by_node in (*self.standards, self.trends)
        )
        leading = trends * (_index_scores().take(index[rows]) - means) / deviations
        noise = np.sqrt(1 - trends**2) * scipy.special.ndtri(shares[rows] / present)
        shares[rows] = present * scipy.special.ndtr(leading + noise).clip(0, 1 - 1e-9)


def _index_scores() -> Array:
    return scipy.special.ndtri((np.arange(INDEX_BINS) + 0.5) / INDEX_BINS)
