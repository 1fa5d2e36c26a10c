"""Run the work on Spark: `mapInArrow` sums each partition, and a tree adds the sums."""

import pickle
from collections.abc import Iterable, Iterator

import pyarrow as pa

from sketchlearn.base.errors import InputError
from sketchlearn.execution.work import Subtotal, Work
from sketchlearn.tables.formats.spark import NAME, SparkFrame, partition_piece

TREE_DEPTH = 3  # so that the driver adds about 20 results from 10,000 partitions

# Spark would retry a task that raised on a bad cell, and then bury the message in a Java trace.
# So the error goes up the tree in place of a result.
Outcome = Subtotal | InputError


def run_on_spark(work: Work, piece: SparkFrame) -> Subtotal:
    frame, names = piece.needed(work.selection), piece.names
    shared = frame.sparkSession.sparkContext.broadcast(work)

    def sum_partition(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        from pyspark import TaskContext

        context, work = TaskContext.get(), shared.value
        assert context is not None
        rows = partition_piece(batches, names, work.selection)
        try:
            outcome = work.sum(0, NAME, rows, seed=context.partitionId())
        except InputError as error:
            outcome = InputError(f"{NAME}, partition {context.partitionId()}: {error}")
        yield pa.record_batch({"outcome": pa.array([pickle.dumps(outcome)], pa.binary())})

    def add(first: Outcome, second: Outcome) -> Outcome:
        if errors := [one for one in (first, second) if isinstance(one, InputError)]:
            return errors[0]
        try:
            return shared.value.add(first, second)
        except InputError as error:
            return error

    try:
        outcomes = frame.mapInArrow(sum_partition, "outcome binary").rdd
        outcomes = outcomes.map(lambda row: pickle.loads(row.outcome))
        outcome = outcomes.treeAggregate(work.add(), add, add, TREE_DEPTH)
    finally:
        shared.destroy()
    if isinstance(outcome, InputError):
        raise outcome
    return outcome
