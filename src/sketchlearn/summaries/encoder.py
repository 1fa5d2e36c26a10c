"""The encoder: how a row's numbers become its random features."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sketchlearn.base import limits
from sketchlearn.base.archive import Arrays, require, shaped
from sketchlearn.base.arrays import Array
from sketchlearn.features import FeatureMap, Fourier, Quadratic
from sketchlearn.features.maps import rebuild
from sketchlearn.summaries.protocol import PlanPart
from sketchlearn.tables.schema import Schema

SHELL = 8.0  # each shell reaches this many times as far as the one before
LADDER = 4  # how many shells inwards a far shell's finest frequencies reach
NARROW = 32  # the most columns that are encoded directly
FROM_ROWS, FROM_BOUNDS, GIVEN = "rows", "bounds", "given"
OPTIONAL_ARRAYS = ("basis", "bounds", "extra_directions")


@dataclass(frozen=True, eq=False)
class Encoder(PlanPart):
    """A row x becomes z = (x − centre)/scale, then z @ basis if there is one, then features.

    A missing cell has z = 0. Decoders move it from there to its column's mean.

    Unless the features were given, rows are sorted into shells by their largest z-score, and each
    shell has the frequencies scaled to suit it.
    """

    in_header = True

    columns: tuple[str, ...]
    centre: Array
    scale: Array
    basis: Array | None
    features: FeatureMap
    source: str  # what it was drawn from: FROM_ROWS, FROM_BOUNDS or GIVEN
    bounds: Array | None = None  # the lower and the upper, if the encoder came from them
    extra_directions: Array | None = None  # for a very wide table, the next after the basis

    def __post_init__(self) -> None:
        for array in self.arrays().values():
            array.flags.writeable = False

    def arrays(self) -> dict[str, Array]:
        own = {n: getattr(self, n) for n in ("centre", "scale", *OPTIONAL_ARRAYS)}
        return {n: array for n, array in own.items() if array is not None} | self.features.arrays()

    def fields(self) -> dict[str, Any]:
        return {"source": self.source, "features": self.features.describe()}

    @classmethod
    def from_file(cls, schema: Schema, fields: Any, arrays: Arrays) -> "Encoder":
        columns = schema.numbers
        features, source = rebuild(fields["features"], arrays), fields["source"]
        width, latent = len(columns), features.projection.width
        centre, scale = shaped(arrays["centre"], width), shaped(arrays["scale"], width)
        shapes = (width, latent), (2, width), (width, None)
        basis, bounds, extra = (
            shaped(arrays[name], *shape) if name in arrays else None
            for name, shape in zip(OPTIONAL_ARRAYS, shapes, strict=True)
        )
        require(source in (FROM_ROWS, FROM_BOUNDS, GIVEN) and width <= limits.COLUMNS)
        require((basis is not None or latent == width) and (scale > 0).all())
        require((bounds is not None) == (source == FROM_BOUNDS))
        require(bounds is None or (type(features) is Fourier and (bounds[0] < bounds[1]).all()))
        return cls(columns, centre, scale, basis, features, source, bounds, extra)

    @property
    def scatter_directions(self) -> Array | None:
        """Where the full covariance is not kept, the directions in which it is, if any."""
        width, features = len(self.columns), self.features
        compressive = isinstance(features, Quadratic) and features.size < width * (width + 1) // 2
        if width <= limits.COVARIANCE_WIDTH and not compressive:
            return None
        directions = [array for array in (self.basis, self.extra_directions) if array is not None]
        return np.hstack([np.empty((width, 0)), *directions]) / self.scale[:, None]

    @property
    def inner_radius(self) -> float:
        """The z-score at which the inner shell ends. Among many columns, one is often large."""
        return np.inf if self.source == GIVEN else SHELL * max(1, len(self.columns) / NARROW) ** 0.5

    def shells(self, largest: Array) -> Array:
        """Each row's shell, from its largest z-score."""
        shells, inner = np.zeros(len(largest), np.int64), self.inner_radius
        if len(far := np.flatnonzero(largest >= inner)):
            shells[far] = 1 + np.log2(np.minimum(largest[far], 1e300) / inner) // np.log2(SHELL)
        return shells

    def shells_of(self, rows: Array) -> Array:
        """The shell of each of some rows in the table's units."""
        scores = np.nan_to_num((rows - self.centre) / self.scale)
        return self.shells(np.abs(scores).max(axis=1))

    def features_in(self, shell: int) -> FeatureMap:
        """In shell k, every other frequency is divided by 8^k, to see the shell as a whole.

        The rest climb back towards the inner scales. They see a tight group far from the centre,
        and the other columns of a row that is far in only one.
        """
        if shell == 0 or not isinstance(self.features, Fourier):
            return self.features
        index = np.arange(self.features.projection.count)
        rungs = np.where(index % 2, 1 + index // 2 % min(shell, LADDER), 0)
        frequencies = self.features.projection.matrix * SHELL ** (rungs - shell)[:, None]
        return Fourier(frequencies, self.features.octaves)

    def latent(self, rows: Array) -> Array:
        """What the features are applied to."""
        scores = (rows - self.centre) / self.scale
        return scores if self.basis is None else scores @ self.basis

    def in_table_units(self, frequencies: Array) -> Array:
        return (frequencies if self.basis is None else frequencies @ self.basis.T) / self.scale

    def difference(self, other: "Encoder") -> str | None:
        """What sets two encoders apart, in a user's terms; None if they are the same."""
        if self.features.size != other.features.size:
            return f"their sizes are {self.features.size} and {other.features.size}"
        if (self.source, self.features.describe()) != (other.source, other.features.describe()):
            return "they use different kinds of features"
        unequal = self.unequal_arrays(other)
        if unequal & {"centre", "scale"}:
            return f"their centres and scales come from different {self.source}"
        return "their frequencies differ, as they do with another seed" if unequal else None
