"""Sum an array that is already on a CUDA device. Only its unusual rows come back to the host."""

from typing import Any

import numpy as np
from numba import cuda

from sketchlearn.base import limits
from sketchlearn.base.arrays import Array
from sketchlearn.execution.driver import Tally, Task, summarise
from sketchlearn.features.cuda_kernel import BLOCKS, THREADS
from sketchlearn.sketching.ledger import group_salt
from sketchlearn.sketching.plan import Plan
from sketchlearn.summaries import cuda_loops as cuda_rows
from sketchlearn.summaries.fourier import Geometry, Part
from sketchlearn.summaries.histograms import Histograms
from sketchlearn.summaries.moments import Moments
from sketchlearn.summaries.pairs import Pairs
from sketchlearn.summaries.protocol import Summaries, Summary
from sketchlearn.summaries.row_count import RowCount
from sketchlearn.summaries.rules import Breaks
from sketchlearn.tables.batch import Batch

VALUES = 1 << 25  # at a time, which bounds the device memory used


def summarise_resident(task: Task, plan: Plan, array: Any, source: str) -> Tally:
    """Sum the ordinary rows on the device, and give the others to the driver."""
    encoder, grid, (total, width) = plan.encoder, plan.grid, array.shape
    assert encoder is not None
    kernel: Any = encoder.features.cuda_summer()
    encoding = cuda.to_device(np.array([encoder.centre, encoder.scale, kernel.host.phase_rates]))
    bounds = cuda.to_device(np.array([min(encoder.inner_radius, 1e50), kernel.limit]))
    salt, stream = np.float64(1).view(np.uint64) ^ np.uint64(group_salt("")), cuda.stream()
    tally = Tally()
    for start in range(0, total, VALUES // width):
        rows = array[start : start + VALUES // width]
        columns = cuda.device_array((width, len(rows)), np.float32)
        inner = cuda.to_device(np.ones(len(rows), np.float32))
        mark = cuda.to_device(np.zeros(1, np.uint64))
        if grid and grid.by_value.any():
            by_value = grid.is_range & np.repeat(grid.by_value, np.diff(grid.starts))
            search = map(cuda.to_device, (grid.edges, grid.starts, by_value))
            cuda_rows.flag_without_strays[BLOCKS, THREADS](rows, *search, inner)
        cuda_rows.survey[BLOCKS, THREADS](rows, encoding, bounds, salt, columns, inner, mark)
        flags = inner.copy_to_host() > 0
        if count := int(flags.sum()):
            sums = kernel.launch(columns, inner, stream)
            moments = _moments(rows, inner, count, _fetch(rows, np.array([flags.argmax()]))[0])
            geometry = Geometry((Part(0, moments, kernel.collect(sums, stream)),), bounded=True)
            made = _counts(plan, rows, inner)
            made["rows"], made["geometry"] = moments.count, geometry
            tally += Tally(
                {"": Summaries(made)}, {("", source): int(mark.copy_to_host()[0])}, count
            )
        if count < len(rows):
            values = _fetch(rows, np.flatnonzero(~flags))
            values[~(np.abs(values) <= limits.MAGNITUDE)] = np.nan
            tally += summarise(task, [Batch(values, np.empty((len(values), 0)), source=source)])
    return tally


def _counts(plan: Plan, rows: Any, inner: Any) -> dict[str, Summary]:
    """The histograms, pair tables and broken rules of the flagged rows."""

    def counted(kernel: Any, first: Array, second: Array, length: int) -> Array:
        counts = cuda.to_device(np.zeros(length))
        kernel[BLOCKS, THREADS](rows, inner, cuda.to_device(first), cuda.to_device(second), counts)
        return counts.copy_to_host()

    made: dict[str, Summary] = {}
    if grid := plan.grid:
        counts = counted(cuda_rows.count_buckets, grid.edges, grid.starts, len(grid.edges))
        made["histograms"] = Histograms(grid, counts, grid.by_value, {})
    if binning := plan.binning:
        edges = np.concatenate([np.r_[-np.inf, binning.edges[n], np.inf] for n in binning.columns])
        starts = np.cumsum([0, *binning.sizes])
        made["pairs"] = Pairs(binning, counted(cuda_rows.count_pairs, edges, starts, binning.cells))
    if rules := plan.rules:
        length = len(rules.steps) + len(rules.orders)
        made["breaks"] = Breaks(counted(cuda_rows.count_breaks, rules.steps, rules.orders, length))
    return made


def _fetch(rows: Any, chosen: Array) -> Array:
    out = cuda.device_array((rows.shape[1], len(chosen)), np.float64)
    cuda_rows.gather[BLOCKS, THREADS](rows, cuda.to_device(chosen), out)
    return out.copy_to_host().T


def _moments(rows: Any, inner: Any, count: int, anchor: Array) -> Moments:
    """Sums are taken about one of the rows, so that an offset costs no precision."""
    width = len(anchor)
    products = cuda.device_array((BLOCKS, width, width), np.float64)
    vectors = cuda.device_array((4, BLOCKS, width), np.float64)
    cuda_rows.add_moments[BLOCKS, THREADS](
        rows, inner, cuda.to_device(anchor.copy()), products, vectors
    )
    sums, lows, highs, fractions = vectors.copy_to_host()
    shift = sums.sum(axis=0) / count
    scatter = products.copy_to_host().sum(axis=0) - count * np.outer(shift, shift)
    return Moments.complete(
        RowCount.of(count, None),
        anchor + shift,
        scatter,
        ranges=np.array([lows.min(axis=0), highs.max(axis=0)]),
        fractions=fractions.sum(axis=0),
    )
