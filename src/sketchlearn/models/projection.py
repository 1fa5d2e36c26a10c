"""A random projection of named columns, as a model that can be saved and applied."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, Self

from sketchlearn.base.archive import require
from sketchlearn.base.arrays import Array
from sketchlearn.base.errors import InputError
from sketchlearn.models.inputs import Inputs
from sketchlearn.models.model import Model
from sketchlearn.models.verdict.verdict import Verdict

if TYPE_CHECKING:
    from sketchlearn.reduction.projections import RandomMap


@dataclass(frozen=True, eq=False)
class ProjectionModel(Model):
    kind = "projection"
    map: "RandomMap"

    @property
    def outputs(self) -> list[str]:
        return [f"rp{number}" for number in range(1, self.map.count + 1)]

    def predict(self, rows: Array) -> Array:
        return self.map.encode(rows)

    def fields(self) -> dict[str, Any]:
        return asdict(self.map)

    @classmethod
    def from_fields(cls, inputs: Inputs, verdict: Verdict, fields: Any) -> Self:
        from sketchlearn.reduction.projections import RandomMap  # here, as it brings in SciPy

        require(type(fields["seed"]) is int and fields["width"] == inputs.width)
        drawn = RandomMap(*(fields[key] for key in ("method", "width", "count", "seed")))
        return cls(inputs, verdict, drawn)


def dimension_for(rows: int, width: int, distortion: float) -> int:
    """The Johnson–Lindenstrauss dimension, if it is a reduction."""
    from sketchlearn.guarantees.dimensions import jl_dimension

    count = int(jl_dimension(rows, distortion))
    if count > width:
        raise InputError(
            f"a distortion of {distortion:g} among {rows:,} rows takes {count:,} dimensions, and "
            f"there are only {width:,} columns; allow more, name a dimension, or use PCA"
        )
    return count
