"""A Spark frame, as one piece of which only the first rows of each partition are seen here."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa

from sketchlearn.base.errors import InputError
from sketchlearn.tables.formats.memory import IterablePiece, is_instance, memory_pieces
from sketchlearn.tables.formats.partitions import Glimpsed
from sketchlearn.tables.formats.streams import blocks_of
from sketchlearn.tables.names import check_unique
from sketchlearn.tables.pieces import Piece, Selection

NAME = "the Spark frame"
GLIMPSE = 1 << 21  # values that are brought to the driver, from all the partitions together
LIST_LENGTH = 100  # the values that a list is taken to hold, before any has been seen


def is_spark(data: object) -> bool:
    return any(is_instance(data, name, "DataFrame") for name in ("pyspark.sql", "pyspark.pandas"))


def spark_pieces(frame: Any, na: Sequence[str]) -> list[Piece]:
    frame = frame.to_spark() if is_instance(frame, "pyspark.pandas", "DataFrame") else frame
    if frame.isStreaming:
        raise InputError("a streaming Spark frame has no end; sketch each batch in foreachBatch")
    if is_instance(frame, "pyspark.sql.connect.dataframe", "DataFrame"):
        raise InputError("Spark Connect has no tree reduction; use a classic Spark session")
    names = list(frame.columns)
    check_unique(names, NAME)
    # Spark takes a dot in a name for a struct's field, so columns go by their places on the way.
    frame = frame.toDF(*(f"c{place}" for place in range(len(names))))
    for column in frame.schema:
        if column.dataType.simpleString() == "vector":
            from pyspark.ml.functions import vector_to_array

            frame = frame.withColumn(column.name, vector_to_array(column.name))
        elif not _suits_arrow(column.dataType):
            # An interval of months, say. An empty duration stands in for it, and is left out.
            from pyspark.sql.functions import lit

            frame = frame.withColumn(column.name, lit(None).cast("interval day to second"))
    return [SparkFrame(frame, dict(zip(frame.columns, names, strict=True)), na)]


def _suits_arrow(kind: Any) -> bool:
    from pyspark.errors import PySparkException
    from pyspark.sql.pandas.types import to_arrow_type

    try:
        return to_arrow_type(kind) is not None
    except PySparkException:
        return False


@dataclass
class SparkFrame(Glimpsed):
    frame: Any
    names: dict[str, str]  # the user's name for each column of `frame`
    na: Sequence[str]
    name = NAME

    @cached_property
    def _glimpse(self) -> list[Piece]:
        frame = self.frame
        width = sum(LIST_LENGTH if kind.startswith("array") else 1 for _, kind in frame.dtypes)
        rows = 1 + GLIMPSE // (max(width, 1) * max(frame.rdd.getNumPartitions(), 1))

        def first_rows(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            wanted = rows
            for batch in batches:
                yield batch[:wanted]
                if (wanted := wanted - len(batch)) <= 0:
                    return

        seen = frame.mapInArrow(first_rows, frame.schema).toArrow()
        return memory_pieces(seen.rename_columns(self.names), NAME, na=self.na)

    def needed(self, selection: Selection) -> Any:
        """The frame without the columns that are left out, so that Spark need not read them."""
        return self.frame.drop(*(c for c, name in self.names.items() if name in selection.left_out))


def partition_piece(
    batches: Iterable[pa.RecordBatch], names: dict[str, str], selection: Selection
) -> Piece:
    """What a task reads: the batches of one partition of `SparkFrame.needed`."""
    blocks = (
        block.rename_columns([names[column] for column in block.column_names])
        for block in blocks_of(batches)
    )
    return IterablePiece(blocks, selection if selection.private else None, selection.options.na)
