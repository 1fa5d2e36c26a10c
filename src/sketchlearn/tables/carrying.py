"""Carry columns of an input over to an output, as they are stored."""

from collections.abc import Sequence

import pyarrow as pa

from sketchlearn.base.errors import InputError, listing
from sketchlearn.tables.arrow_types import is_date, is_numeric, is_text
from sketchlearn.tables.batch import Batch
from sketchlearn.tables.locations.suffixes import PARQUET
from sketchlearn.tables.names import check_unique


class Carrier:
    """Puts each batch's carried columns before its results, in the types of the first batch."""

    def __init__(self, names: Sequence[str], results: Sequence[str], output: str) -> None:
        check_unique(names, "--keep")
        if taken := [name for name in names if name in results]:
            raise InputError(f"cannot keep {listing(taken)}: the output has a column of that name")
        self.names, self.any_type = names, output.lower().endswith(PARQUET)
        self.types: dict[str, pa.DataType] = {}

    def beside(self, batch: Batch, results: pa.RecordBatch) -> pa.RecordBatch:
        for place, (name, cells) in enumerate(zip(self.names, batch.carried, strict=True)):
            kind = self.types.setdefault(name, self._type(name, cells.type))
            try:
                results = results.add_column(place, name, cells.cast(kind))
            except pa.ArrowException:
                raise InputError(
                    f"cannot keep {name}: it holds {cells.type} in {batch.source}, and {kind} in "
                    "the input before it"
                ) from None
        return results

    def _type(self, name: str, kind: pa.DataType) -> pa.DataType:
        if is_text(kind) or pa.types.is_null(kind):
            return pa.string()
        if not (self.any_type or is_numeric(kind) or is_date(kind)):
            raise InputError(f"column {name} holds {kind}, which only a Parquet output can keep")
        return kind
