"""The cheap passes over rows that are already on a CUDA device, so that they need not leave it."""

import math
from typing import Any

import numpy as np
from numba import cuda

from sketchlearn.base.arrays import Array
from sketchlearn.features.cuda_kernel import BLOCKS, THREADS

MOST_COLUMNS = 64
GROWTH = (0xBF58476D1CE4E5B9, 0x94D049BB133111EB)  # SplitMix64, as in `row_loops.hash_values`


@cuda.jit(device=True)
def _bucket(value: float, edges: Any, start: int, stop: int) -> int:
    """The place of the last edge from `start` to before `stop` that is at most the value."""
    while stop - start > 1:
        middle = (start + stop) // 2
        if value >= edges[middle]:
            start = middle
        else:
            stop = middle
    return start


@cuda.jit
def flag_without_strays(rows: Any, edges: Any, starts: Any, by_value: Any, inner: Any) -> None:
    """Flag the rows with no cell in a bucket whose values are counted one by one."""
    for i in range(cuda.grid(1), rows.shape[0], cuda.gridsize(1)):
        stray = False
        for k in range(len(starts) - 1):
            stray = stray or by_value[_bucket(rows[i, k], edges, starts[k], starts[k + 1] - 1)]
        inner[i] = not stray


@cuda.jit
def count_buckets(rows: Any, inner: Any, edges: Any, starts: Any, counts: Any) -> None:
    """Add the flagged rows to each column's histogram."""
    for i in range(cuda.grid(1), rows.shape[0], cuda.gridsize(1)):
        for k in range(rows.shape[1] if inner[i] else 0):
            cuda.atomic.add(counts, _bucket(rows[i, k], edges, starts[k], starts[k + 1] - 1), 1.0)


@cuda.jit
def count_pairs(rows: Any, inner: Any, edges: Any, starts: Any, counts: Any) -> None:
    """Add the flagged rows to the pair tables, which follow the columns' own counts."""
    bins, width = cuda.local.array(MOST_COLUMNS, np.int64), rows.shape[1]
    for i in range(cuda.grid(1), rows.shape[0], cuda.gridsize(1)):
        if inner[i]:
            for k in range(width):
                bins[k] = _bucket(rows[i, k], edges, starts[k], starts[k + 1] - 1) - starts[k]
                cuda.atomic.add(counts, starts[k] + bins[k], 1.0)
            table = starts[width]
            for j in range(width):
                for k in range(j + 1, width):
                    across = starts[k + 1] - starts[k]
                    cuda.atomic.add(counts, table + bins[j] * across + bins[k], 1.0)
                    table += (starts[j + 1] - starts[j]) * across


@cuda.jit
def count_breaks(rows: Any, inner: Any, steps: Any, orders: Any, counts: Any) -> None:
    """Count the flagged rows that break each rule, as `counting_loops.count_breaks` does."""
    for i in range(cuda.grid(1), rows.shape[0], cuda.gridsize(1)):
        for rule in range(len(steps) if inner[i] else 0):
            value, step = np.float64(rows[i, steps[rule, 0]]), np.float64(steps[rule, 1])
            power = 10.0 ** steps[rule, 2]
            rounded = np.float64(round(value * (power / step))) * step / power
            if rounded != value and np.float32(rounded) != value:
                cuda.atomic.add(counts, rule, 1.0)
        for rule in range(len(orders) if inner[i] else 0):
            if rows[i, orders[rule, 0]] > rows[i, orders[rule, 1]]:
                cuda.atomic.add(counts, len(steps) + rule, 1.0)


@cuda.jit
def survey(
    rows: Any, encoding: Any, bounds: Any, start: Any, columns: Any, inner: Any, mark: Any
) -> None:
    """Keep the flags of the rows that are complete, in the inner shell and near enough for float32.

    `encoding` holds each column's centre, scale and phase rate. `bounds` limits the z-scores and
    the squared phase. The flagged rows go into `columns`, and their hashes into `mark`.
    """
    total = np.uint64(0)
    for i in range(cuda.grid(1), rows.shape[0], cuda.gridsize(1)):
        ordinary, squares, state = inner[i] > 0, 0.0, np.uint64(start)
        for k in range(rows.shape[1]):
            value = np.float64(rows[i, k])
            score = (value - encoding[0, k]) / encoding[1, k]
            ordinary = ordinary and math.fabs(score) < bounds[0]
            squares += (score * encoding[2, k]) ** 2
            state ^= np.float64(value).view(np.uint64)
            state = (state ^ (state >> np.uint64(30))) * np.uint64(GROWTH[0])
            state = (state ^ (state >> np.uint64(27))) * np.uint64(GROWTH[1])
            state ^= state >> np.uint64(31)
        ordinary = ordinary and squares <= bounds[1]
        inner[i] = ordinary
        for k in range(rows.shape[1]):
            score = (np.float64(rows[i, k]) - encoding[0, k]) / encoding[1, k]
            columns[k, i] = score * encoding[2, k] if ordinary else 0.0
        if ordinary:
            total += state
    cuda.atomic.add(mark, 0, total)


@cuda.jit
def add_moments(rows: Any, inner: Any, anchor: Any, products: Any, vectors: Any) -> None:
    """Each block of threads sums a stretch of the flagged rows, a thread to a pair of columns.

    `vectors` gets the sums about `anchor`, the minima, the maxima and the counts of fractions.
    """
    width, block = rows.shape[1], cuda.blockIdx.x
    stretch = -(-rows.shape[0] // cuda.gridDim.x)
    for pair in range(cuda.threadIdx.x, width * width, THREADS):
        j, k = pair // width, pair % width
        product = total = fractions = 0.0
        low, high = math.inf, -math.inf
        for i in range(block * stretch, min((block + 1) * stretch, rows.shape[0])):
            if inner[i]:
                value = np.float64(rows[i, j])
                product += (value - anchor[j]) * (np.float64(rows[i, k]) - anchor[k])
                total += value - anchor[j]
                low, high = min(low, value), max(high, value)
                fractions += value != math.floor(value)
        products[block, j, k] = product
        if j == k:
            vectors[0, block, j], vectors[1, block, j] = total, low
            vectors[2, block, j], vectors[3, block, j] = high, fractions


@cuda.jit
def gather(rows: Any, chosen: Any, out: Any) -> None:
    for i in range(cuda.grid(1), len(chosen), cuda.gridsize(1)):
        for k in range(rows.shape[1]):
            out[k, i] = rows[chosen[i], k]


def counted(kernel: Any, rows: Any, flags: Any, first: Any, second: Any, length: int) -> Any:
    """Run one of the `count_` kernels over the flagged rows, and fetch its `length` counts."""
    counts = cuda.to_device(np.zeros(length))
    kernel[BLOCKS, THREADS](rows, flags, cuda.to_device(first), cuda.to_device(second), counts)
    return counts.copy_to_host()


def fetch(rows: Any, chosen: Array) -> Array:
    """Some rows of an array on the device, as float64 on the host."""
    out = cuda.device_array((rows.shape[1], len(chosen)), np.float64)
    gather[BLOCKS, THREADS](rows, cuda.to_device(chosen), out)
    return out.copy_to_host().T
