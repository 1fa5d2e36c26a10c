"""One tree: which leaf a row is in, given the bins of its earlier variables."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sketchlearn.base.arrays import Array

LEAF = -1  # in place of the input that a node splits on
INDEX_BINS = 128
INDEX_RANGE = 1 << 16  # of an index's whole values


@dataclass(frozen=True, eq=False)
class Index:
    """A linear prediction of a tree's target from its inputs, in bins of equal share.

    A tree can only cut across one input at a time, and this lets it follow a sum of them. It is
    worked out in whole numbers, so that a row has the same bin on every machine.
    """

    effects: Sequence[Array]  # for each input, that of each of its bins
    edges: Array

    @cached_property
    def _bin_of_value(self) -> Array:
        widths = np.diff(self.edges, prepend=0, append=INDEX_RANGE)
        return np.arange(len(widths), dtype=np.uint8).repeat(widths)

    def values(self, inputs: Array) -> Array:
        from sketchlearn.summaries.trees.routing import add_effects

        values = np.full(len(inputs[0]), INDEX_RANGE // 2, np.int32)
        for effects, bins in zip(self.effects, inputs, strict=True):
            add_effects(effects, bins, values)
        return values.clip(0, INDEX_RANGE - 1, out=values)

    def __call__(self, inputs: Array) -> Array:
        return self._bin_of_value.take(self.values(inputs))


@dataclass(frozen=True, eq=False)
class Tree:
    """The nodes are in preorder: each is followed by its left subtree, and then by its right.

    A node splits on the input at its place in `splits`, where the index comes after the inputs.
    `sides` has the nodes' splits end to end: for each bin of that input, whether it goes right.
    """

    inputs: Array  # the places of the variables that it looks at
    sizes: Array  # the bins of each input, and then of the index
    slopes: Array  # that the index's effects were made from; see `Forest`
    index: Index | None
    splits: Array
    sides: Array
    # In each node, the correlation in hundredths between the index and the target, as normal
    # scores. It keeps the trend within a leaf, which is all that a small table's tree can know.
    trends: Array
    # For each of the target's bins, its column in the table. Where the leaves do not tell
    # neighbouring bins apart, those share a column, which keeps the table small.
    runs: Array

    @cached_property
    def ends(self) -> Array:
        """Where each node's subtree ends."""
        ends, is_leaf = list(range(1, len(self.splits) + 1)), (self.splits == LEAF).tolist()
        for node in reversed(range(len(ends))):
            if not is_leaf[node]:
                ends[node] = ends[ends[node + 1]]
        return np.array(ends)

    @cached_property
    def parents(self) -> Array:
        """The root is its own."""
        parents, inner = np.zeros(len(self.splits), np.intp), np.flatnonzero(self.splits != LEAF)
        parents[inner + 1] = parents[self.ends[inner + 1]] = inner
        return parents

    @cached_property
    def leaves_before(self) -> Array:
        """For each node, and for the end. A leaf's number is that of the leaves before it."""
        return np.r_[0, np.cumsum(self.splits == LEAF)]

    @property
    def leaf_count(self) -> int:
        return (len(self.splits) + 1) // 2

    @property
    def width(self) -> int:
        """Of its table."""
        return int(self.runs[-1]) + 1

    @cached_property
    def _steps(self) -> Array:
        """For each node: its input, where its sides start, and its two children.

        A leaf's children are itself.
        """
        nodes, is_leaf = np.arange(len(self.splits)), self.splits == LEAF
        widths = np.where(is_leaf, 0, self.sizes[self.splits])
        left = np.where(is_leaf, nodes, nodes + 1)
        right = np.where(is_leaf, nodes, self.ends[left])
        starts = np.where(is_leaf, 0, np.cumsum(widths) - widths)
        return np.c_[self.splits.clip(0), starts, left, right].astype(np.uint32)

    @cached_property
    def _packed_sides(self) -> Array:
        """With room after them for whatever a row in a leaf looks up."""
        return np.packbits(np.r_[self.sides, np.zeros(self.sizes[0], bool)], bitorder="little")

    def seen(self, bins: Array) -> Array:
        """The inputs and then the index, from the bins of all the variables × rows."""
        seen = np.zeros((len(self.inputs) + 1, bins.shape[1]), np.uint16)
        np.take(bins, self.inputs, axis=0, out=seen[:-1], mode="clip")
        if self.index:
            seen[-1] = self.index(seen[:-1])
        return seen

    def nodes(self, seen: Array) -> Array:
        """The node that each row ends in."""
        from sketchlearn.summaries.trees.routing import route

        nodes = np.zeros(seen.shape[1], np.uint32)
        route(seen, self._steps, self._packed_sides, nodes)
        return nodes
