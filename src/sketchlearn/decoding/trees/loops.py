"""The loops that draw a variable's bin for each row, from the chances in the row's node."""

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.base.jit import compiled


@compiled
def spread(nodes: Array, order: Array, marks: Array, steps: Array, out: Array) -> None:
    """Evenly spaced numbers for the rows of each node, from its mark on, dealt in some order."""
    for row in order:
        node = nodes[row]
        out[row] = marks[node]
        marks[node] += steps[node]


@compiled
def invert(ends: Array, nodes: Array, shares: Array, out: Array) -> None:
    """The first bin whose cumulative chance, in each row's node, is over that row's share."""
    for i in range(len(nodes)):
        node, share, low, count = nodes[i], shares[i], np.uintp(0), np.uintp(ends.shape[1])
        while count > 1:
            half = count >> np.uintp(1)
            low += half * np.uintp(ends[node, low + half - np.uintp(1)] <= share)
            count -= half
        out[i] = low
