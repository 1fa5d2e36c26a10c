"""The unnormalised Walsh–Hadamard transform, in NumPy."""

import numpy as np

from sketchlearn.base.arrays import Array


def walsh_hadamard(values: Array) -> Array:
    """The unnormalised transform along the last axis, by 16 × 16 matrices or smaller."""
    shape, size, done = values.shape, values.shape[-1], 1
    while done < size:
        order = min(16, size // done)
        matrix = (-1.0) ** np.bitwise_count(np.arange(order)[:, None] & np.arange(order))
        if done == 1:
            values = values.reshape(-1, order) @ matrix
        else:
            values = matrix @ values.reshape(-1, order, done)
        done *= order
    return values.reshape(shape)
