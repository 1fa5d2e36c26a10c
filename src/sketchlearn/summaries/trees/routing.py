"""The loops that take rows down a tree."""

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.base.jit import compiled

TILE = 16  # rows that go down together, so that one's wait for memory overlaps the others'


@compiled
def add_effects(effects: Array, bins: Array, values: Array) -> None:
    for i in range(len(bins)):
        values[i] += effects[bins[i]]


@compiled
def route(seen: Array, steps: Array, sides: Array, nodes: Array) -> None:
    """Move each row's node, which starts at the root, until all of a tile stay where they are."""
    for start in range(0, len(nodes), TILE):
        moved = True
        while moved:
            moved = False
            for i in range(np.uintp(start), np.uintp(min(start + TILE, len(nodes)))):
                node = nodes[i]
                bit = np.uintp(steps[node, 1] + seen[steps[node, 0], i])
                side = (sides[bit >> np.uintp(3)] >> (bit & np.uintp(7))) & np.uintp(1)
                nodes[i] = child = steps[node, np.uintp(2) + side]
                moved |= child != node
