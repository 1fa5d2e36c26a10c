"""Sum an array that is already on a CUDA device. Only its unusual rows come back to the host."""

from typing import Any

import numpy as np
from numba import cuda

from sketchlearn.base import limits
from sketchlearn.base.arrays import Array
from sketchlearn.execution.driver import Tally, summarise
from sketchlearn.execution.task import Task
from sketchlearn.features.cuda_kernel import BLOCKS, THREADS
from sketchlearn.sketching.ledger import group_salt
from sketchlearn.sketching.plan import Plan
from sketchlearn.summaries import cuda_loops
from sketchlearn.summaries.fourier import Geometry, Part
from sketchlearn.summaries.moments import Moments
from sketchlearn.summaries.protocol import Summaries
from sketchlearn.summaries.row_count import RowCount
from sketchlearn.tables.batch import Batch
from sketchlearn.tables.parcels import ready

RESIDENT_WIDTH = 64  # wider arrays pass through the host, which has faster moments
VALUES = 1 << 25  # at a time, which bounds the device memory used


def summarise_resident(task: Task, plan: Plan, array: Any, source: str) -> Tally:
    """Sum the ordinary rows on the device, and give the others to the driver."""
    encoder, grid, (total, width) = plan.encoder, plan.grid, array.shape
    assert encoder is not None
    kernel: Any = encoder.features.cuda_summer()
    encoding = cuda.to_device(np.array([encoder.centre, encoder.scale, kernel.host.phase_rates]))
    bounds = cuda.to_device(np.array([min(encoder.inner_radius, 1e50), kernel.limit]))
    salt, stream = np.float64(1).view(np.uint64) ^ np.uint64(group_salt("")), cuda.stream()
    tally, others = Tally(), _others(plan)
    for start in range(0, total, VALUES // width):
        rows = array[start : start + VALUES // width]
        columns = cuda.device_array((width, len(rows)), np.float32)
        inner = cuda.to_device(np.ones(len(rows), np.float32))
        mark = cuda.to_device(np.zeros(1, np.uint64))
        if grid and grid.by_value.any():
            by_value = grid.is_range & np.repeat(grid.by_value, np.diff(grid.starts))
            search = map(cuda.to_device, (grid.edges, grid.starts, by_value))
            cuda_loops.flag_without_strays[BLOCKS, THREADS](rows, *search, inner)
        cuda_loops.survey[BLOCKS, THREADS](rows, encoding, bounds, salt, columns, inner, mark)
        flags = inner.copy_to_host() > 0
        if count := int(flags.sum()):
            sums = kernel.launch(columns, inner, stream)
            moments = _moments(
                rows, inner, count, cuda_loops.fetch(rows, np.array([flags.argmax()]))[0]
            )
            geometry = Geometry((Part(0, moments, kernel.collect(sums, stream)),), bounded=True)
            made = {name: own.summarise_on_device(rows, inner) for name, own in others.items()}
            made["rows"], made["geometry"] = moments.count, geometry
            tally += Tally(
                {"": Summaries(made)}, {("", source): int(mark.copy_to_host()[0])}, count
            )
        if count < len(rows):
            values = cuda_loops.fetch(rows, np.flatnonzero(~flags))
            values[~(np.abs(values) <= limits.MAGNITUDE)] = np.nan
            batch = Batch(values, np.empty((len(values), 0)), source=source)
            tally += summarise(task, ready([batch]))
    return tally


def _others(plan: Plan) -> dict[str, Any]:
    """The summarisers beside the two whose sums the driver takes itself."""
    return {
        name: own for name, own in plan.summarisers().items() if name not in ("rows", "geometry")
    }


def can_stay_on_device(plan: Plan) -> bool:
    """Whether every summary can be taken there. If not, the rows pass through the host."""
    narrow = plan.encoder and plan.encoder.basis is None and len(plan.schema) <= RESIDENT_WIDTH
    return bool(narrow) and all(
        hasattr(own, "summarise_on_device") for own in _others(plan).values()
    )


def _moments(rows: Any, inner: Any, count: int, anchor: Array) -> Moments:
    """Sums are taken about one of the rows, so that an offset costs no precision."""
    width = len(anchor)
    products = cuda.device_array((BLOCKS, width, width), np.float64)
    vectors = cuda.device_array((4, BLOCKS, width), np.float64)
    cuda_loops.add_moments[BLOCKS, THREADS](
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
