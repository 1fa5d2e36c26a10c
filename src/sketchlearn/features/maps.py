"""Feature maps: a nonlinearity on top of any projection."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from sketchlearn import limits
from sketchlearn.archive import Arrays
from sketchlearn.arrays import Array
from sketchlearn.errors import InputError
from sketchlearn.features.projections import PROJECTIONS, Dense, Projection, Summer
from sketchlearn.kernels.reference import with_octaves


class FeatureMap(ABC):
    """Φ(x) = ρ(Wx)/√m. A sketch's `values` are the mean of Φ over its rows."""

    def __init__(self, projection: Projection | Array) -> None:
        self.projection = projection if isinstance(projection, Projection) else Dense(projection)

    @property
    def size(self) -> int:
        return self.projection.count

    @abstractmethod
    def activate(self, projected: Array) -> Array:
        """The nonlinearity ρ."""

    def __call__(self, rows: Any) -> Array:
        """Φ of each row, in float64."""
        return self.activate(self.projection(np.asarray(rows, np.float64))) / np.sqrt(self.size)

    @abstractmethod
    def summer(self) -> Summer:
        """A function that sums ρ(W row) over rows, and may be called from several threads."""

    def describe(self) -> dict[str, Any]:
        """With `arrays`, all that a file needs to rebuild the map."""
        return {"nonlinearity": type(self).__name__, "projection": type(self.projection).__name__}

    def arrays(self) -> dict[str, Array]:
        return self.projection.arrays()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.projection!r})"


class Fourier(FeatureMap):
    """exp(−iWx)/√m. With 2 or 4 `octaves`, 2W, then 4W and 8W, follow W at little extra cost."""

    def __init__(self, projection: Projection | Array, octaves: int = 1) -> None:
        super().__init__(projection)
        if octaves not in (1, 2, 4):
            raise InputError(f"octaves must be 1, 2 or 4, not {octaves!r}")
        self.octaves = int(octaves)
        limits.check_count(self.size, "the size", limits.SIZE)

    @property
    def size(self) -> int:
        return self.projection.count * self.octaves

    def activate(self, projected: Array) -> Array:
        return np.exp(-1j * with_octaves(projected.T, self.octaves).T)

    def summer(self) -> Summer:
        return self.projection.fourier_kernel(self.octaves)

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"octaves": self.octaves}


def rebuild(description: dict[str, Any], arrays: Arrays) -> FeatureMap:
    """The feature map that a file describes."""
    projection = PROJECTIONS[description["projection"]].from_arrays(arrays)
    return {"Fourier": Fourier}[description["nonlinearity"]](projection, description["octaves"])
