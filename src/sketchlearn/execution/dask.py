"""Run the work on Dask, and reach its scheduler."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sketchlearn.base.errors import InputError, InputWarning, need
from sketchlearn.base.threads import serial_blas
from sketchlearn.execution.work import Subtotal, Work
from sketchlearn.tables.formats.partitions import Partition
from sketchlearn.tables.locations.stamps import unchanged
from sketchlearn.tables.table import Table

FAN_IN = 8  # results that one task adds, so that no worker has to hold them all
QUIET_WAIT = 10  # seconds without a worker, after which the user is told
LONGEST_WAIT = 1800  # seconds; a batch queue can take many minutes to start a worker


def run_on_dask(work: Work, table: Table) -> Subtotal:
    """Run on the current scheduler."""
    from dask import delayed

    shared = delayed(work, traverse=False)
    sources = (
        p.lazy if isinstance(p, Partition) else delayed(p, traverse=False) for p in table.pieces
    )
    level = [
        delayed(Work.sum)(
            shared, index, piece.name, source, table.stamps.get(piece.name), seed=index
        )
        for index, (piece, source) in enumerate(zip(table.pieces, sources, strict=True))
    ]
    while len(level) > 1:
        level = [
            delayed(Work.add)(shared, *level[i : i + FAN_IN]) for i in range(0, len(level), FAN_IN)
        ]
    # Tasks on local threads would otherwise undo each other's limits on BLAS.
    with serial_blas(), unchanged(table.stamps.values()):
        return level[0].compute()


def _await_worker(client: Any) -> None:
    """Wait on a task, since a cluster that scales from zero starts workers only for tasks."""
    task = client.submit(int, pure=False)
    try:
        task.result(timeout=QUIET_WAIT)
    except TimeoutError:
        minutes = f"{LONGEST_WAIT / 60:.0f} minutes"
        message = f"the Dask scheduler has no free worker yet; waiting up to {minutes} for one"
        warnings.warn(message, InputWarning, stacklevel=2)
        try:
            task.result(timeout=LONGEST_WAIT)
        except TimeoutError:
            raise InputError(f"the Dask scheduler had no free worker for {minutes}") from None


@contextmanager
def connected(scheduler: Any) -> Iterator[None]:
    """Make an address, a cluster or a client the current scheduler."""
    distributed = need("distributed", "dask", "--scheduler")
    own = not isinstance(scheduler, distributed.Client)
    try:
        client = (
            distributed.Client(scheduler, timeout=10, set_as_default=False) if own else scheduler
        )
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from None
    try:
        _await_worker(client)
        with need("dask", "dask", "--scheduler").config.set(scheduler=client):
            yield
    except (TimeoutError, distributed.KilledWorker) as error:
        raise InputError(f"the cluster could not finish: {error}") from None
    finally:
        if own:
            client.close()
