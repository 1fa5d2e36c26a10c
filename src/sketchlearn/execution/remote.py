"""Sum a table on a cluster, whether Dask's or Spark's."""

from sketchlearn.execution.dask import run_on_dask
from sketchlearn.execution.driver import Tally
from sketchlearn.execution.reservoir import Reservoir
from sketchlearn.execution.spark import run_on_spark
from sketchlearn.execution.task import Task
from sketchlearn.execution.work import Work
from sketchlearn.tables.formats.spark import SparkFrame
from sketchlearn.tables.table import Table


def summarise_remotely(task: Task, table: Table, sample: Reservoir | None) -> Tally:
    """The table gets the workers' findings, and `sample` some of the rows that they read."""
    if not table.pieces:
        return Tally()
    work, first = Work(task, table.selection, sample is not None), table.pieces[0]
    result = (
        run_on_spark(work, first) if isinstance(first, SparkFrame) else run_on_dask(work, table)
    )
    if sample:
        sample.absorb(result.sample)
    for found in result.findings:
        piece = table.pieces[found.index]
        piece.notes, piece.absent, piece.unexpected = found.notes, found.absent, found.unexpected
    return result.tally
