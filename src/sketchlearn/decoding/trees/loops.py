"""The loops that draw a variable's bin for each row, from the chances in the row's node."""

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.base.jit import compiled

TILE = 64  # rows that search together, so that one's wait for memory overlaps the others'


@compiled
def spread(nodes: Array, order: Array, marks: Array, steps: Array, shares: Array) -> None:
    """Evenly spaced numbers for the rows of each node, from its mark on, dealt in a random order.

    `shares` comes with uniform random numbers, which shuffle the rows into the scratch `order`.
    """
    for row in range(len(nodes)):
        place = np.uintp(shares[row] * (row + 1))
        order[row] = order[place]
        order[place] = row
    for row in order:
        node = nodes[row]
        shares[row] = marks[node]
        marks[node] += steps[node]


@compiled
def invert(ends: Array, width: int, places: Array, shares: Array) -> None:
    """Move each row's place in `ends` to the first of the next `width` that is over its share."""
    for start in range(0, len(places), TILE):
        own, wanted = places[start : start + TILE], shares[start : start + TILE]
        count = np.uintp(width)
        while count > 1:
            half = count >> np.uintp(1)
            for i in range(len(own)):
                # A mask, since the compiler would turn a product into a branch that none can guess.
                is_below = np.uintp(ends[own[i] + half - np.uintp(1)] <= wanted[i])
                own[i] += half & (np.uintp(0) - is_below)
            count -= half
