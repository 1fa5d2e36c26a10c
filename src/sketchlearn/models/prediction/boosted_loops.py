"""The loop that applies boosted trees."""

from sketchlearn.base.arrays import Array
from sketchlearn.base.jit import compiled

TILE = 256  # rows, for which a tree stays in cache


@compiled
def add_trees(rows: Array, roots: Array, steps: Array, values: Array, scores: Array) -> None:
    for start in range(0, len(rows), TILE):
        for tree in range(len(roots)):
            score = tree % scores.shape[1]
            for i in range(start, min(start + TILE, len(rows))):
                node = roots[tree]
                while steps[node, 0] >= 0:
                    cell = rows[i, steps[node, 0]]
                    node = steps[node, 1 + (cell > values[node]) + 2 * (cell != cell)]
                scores[i, score] += values[node]
