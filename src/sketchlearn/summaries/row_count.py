"""How many rows there are, and what they weigh."""

from dataclasses import dataclass

import numpy as np

from sketchlearn.base.archive import Arrays, require, shaped
from sketchlearn.base.arrays import Array
from sketchlearn.summaries.protocol import impossible
from sketchlearn.tables.batch import Batch


@dataclass(frozen=True)
class RowCount:
    rows: int
    weight: float
    square_weight: float

    @classmethod
    def of(cls, rows: int, weights: Array | None) -> "RowCount":
        if weights is None:
            return cls(rows, float(rows), float(rows))
        return cls(rows, float(weights.sum()), float(weights @ weights))

    def __add__(self, other: "RowCount") -> "RowCount":
        return RowCount(
            self.rows + other.rows,
            self.weight + other.weight,
            self.square_weight + other.square_weight,
        )

    def __sub__(self, other: "RowCount") -> "RowCount":
        rows, weight = self.rows - other.rows, self.weight - other.weight
        if rows < 0:
            raise impossible("a negative number of rows, overall or in some group or region")
        if rows == 0:
            if not np.isclose(self.weight, other.weight, atol=0):
                raise impossible("weight without any rows")
            return RowCount(0, 0.0, 0.0)
        if weight <= 1e-12 * self.weight:
            raise impossible("rows without any weight")
        return RowCount(rows, weight, max(self.square_weight - other.square_weight, 0.0))

    @property
    def effective_rows(self) -> float:
        """How many equally heavy rows would have the same sampling noise."""
        return self.weight**2 / self.square_weight if self.square_weight > 0 else self.rows

    def arrays(self) -> dict[str, Array]:
        return {"count": np.array([[self.rows, self.weight, self.square_weight]], np.float64)}

    @classmethod
    def restore(cls, arrays: Arrays) -> "RowCount":
        rows, weight, square_weight = shaped(arrays["count"], 1, 3)[0].tolist()
        require(rows >= 1 and rows % 1 == 0 and weight > 0 and square_weight >= 0)
        return cls(int(rows), weight, square_weight)


class RowCounter:
    """The summariser for `RowCount`."""

    summary_bytes = 24

    def summarise(self, batch: Batch) -> RowCount:
        return RowCount.of(len(batch), batch.weights)

    def restore(self, arrays: Arrays) -> RowCount:
        return RowCount.restore(arrays)
