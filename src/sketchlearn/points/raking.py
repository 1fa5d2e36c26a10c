"""Raking, or iterative proportional fitting: scale a table's rows and columns to given margins.

`decoding/corrections.py` rakes the weights of drawn rows instead, which may be in many tables.
"""

import numpy as np

from sketchlearn.base.arrays import Array, or_one

ROUNDS = 20  # of scaling the rows and then the columns
FLOOR = 1e-9  # of a table's weight, spread over it so that any margins can be met


def scaled_to_margins(tables: Array, down: Array, across: Array, rounds: int = ROUNDS) -> Array:
    """Rake one table, or a stack of them. An empty entry stays empty."""
    down, across = down[..., :, None], across[..., None, :]
    by_column = np.ones_like(across)
    for _ in range(rounds):
        by_row = down / or_one(tables @ by_column.mT)
        by_column = across / or_one(by_row.mT @ tables)
    return by_row * tables * by_column


def raked(table: Array, down: Array, across: Array) -> Array:
    """Rake one table. Its empty entries are filled where the margins cannot be met without."""
    independent = np.outer(down, across) / (down.sum() * across.sum())
    return scaled_to_margins(table + FLOOR * table.sum() * independent, down, across)
