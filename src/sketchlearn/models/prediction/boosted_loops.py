"""The loop that applies boosted trees."""

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.base.jit import compiled

TILE = 256  # rows, for which a tree stays in cache


@compiled
def add_trees(
    rows: Array, roots: Array, steps: Array, values: Array, scores: Array, waiting: Array, at: Array
) -> None:
    """A tile's rows go down a tree a level at a time, so that no row's step waits for another's.

    `waiting` and `at` are scratch for a tile: the rows that are not yet in a leaf, and each node.
    """
    for start in range(0, len(rows), TILE):
        tile = rows[start : start + TILE]
        for tree in range(len(roots)):
            count = len(tile) * (steps[roots[tree], 0] >= 0)
            for i in range(len(tile)):
                waiting[i], at[i] = i, roots[tree]
            while count:
                left = 0
                for k in range(count):
                    i = waiting[k]
                    node = at[i]
                    cell = tile[i, np.uint64(steps[node, 0])]
                    turn = np.uint64(1 + (cell > values[node]) + 2 * (cell != cell))
                    at[i] = node = np.uint32(steps[node, turn])
                    waiting[np.uint64(left)] = i
                    left += steps[node, 0] >= 0
                count = left
            score = tree % scores.shape[1]
            for i in range(len(tile)):
                scores[start + i, score] += values[at[i]]
