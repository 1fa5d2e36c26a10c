"""The encoder: everything that two sketches must share before they can be added."""

from dataclasses import dataclass

import numpy as np

from sketchlearn import limits
from sketchlearn.arrays import Array
from sketchlearn.errors import listing
from sketchlearn.features import FeatureMap, Fourier, Quadratic

SHELL = 8.0  # each shell reaches this many times as far as the one before
LADDER = 4  # how many shells inwards a far shell's finest frequencies reach
NARROW = 32  # the most columns that are encoded directly
FROM_ROWS, FROM_BOUNDS, GIVEN = "rows", "bounds", "given"


@dataclass(frozen=True, eq=False)
class Encoder:
    """A row x becomes z = (x − centre)/scale, then z @ basis if there is one, then features.

    Unless the features were given, rows are sorted into shells by their largest z-score, and each
    shell has the frequencies scaled to suit it.
    """

    columns: tuple[str, ...]
    centre: Array
    scale: Array
    basis: Array | None
    features: FeatureMap
    origin: str
    bounds: Array | None = None  # the lower and the upper, if the encoder came from them
    lookouts: Array | None = None  # for a very wide table, directions to keep beyond the basis

    def __post_init__(self) -> None:
        for array in self.arrays().values():
            array.flags.writeable = False

    def arrays(self) -> dict[str, Array]:
        own = {n: getattr(self, n) for n in ("centre", "scale", "basis", "bounds", "lookouts")}
        return {n: array for n, array in own.items() if array is not None} | self.features.arrays()

    @property
    def probe(self) -> Array | None:
        """Where the full covariance is not kept, the directions in which it is, if any."""
        width, features = len(self.columns), self.features
        compressive = isinstance(features, Quadratic) and features.size < width * (width + 1) // 2
        if width <= limits.COVARIANCE_WIDTH and not compressive:
            return None
        directions = [array for array in (self.basis, self.lookouts) if array is not None]
        return np.hstack([np.empty((width, 0)), *directions]) / self.scale[:, None]

    @property
    def inner_reach(self) -> float:
        """The z-score at which the inner shell ends. Among many columns, one is often large."""
        return np.inf if self.origin == GIVEN else SHELL * max(1, len(self.columns) / NARROW) ** 0.5

    @property
    def part_bytes(self) -> int:
        width, probe = len(self.columns), self.probe
        return 16 * self.features.size + 8 * width * (
            5 + (width if probe is None else probe.shape[1])
        )

    def shells(self, reach: Array) -> Array:
        """Each row's shell, from its largest z-score."""
        shells, inner = np.zeros(len(reach), np.int64), self.inner_reach
        if len(far := np.flatnonzero(reach >= inner)):
            shells[far] = 1 + np.log2(np.minimum(reach[far], 1e300) / inner) // np.log2(SHELL)
        return shells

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
        shared = set(self.columns) & set(other.columns)
        if unshared := [name for name in (*self.columns, *other.columns) if name not in shared]:
            return f"only one has column {listing(unshared)}"
        if self.features.size != other.features.size:
            return f"their sizes are {self.features.size} and {other.features.size}"
        if self.columns != other.columns:
            return "they were calibrated apart, on columns in another order"
        if (self.origin, self.features.describe()) != (other.origin, other.features.describe()):
            return "they use different kinds of features"
        mine, theirs = self.arrays(), other.arrays()
        unequal = {
            n for n in mine | theirs if not np.array_equal(mine.get(n, ()), theirs.get(n, ()))
        }
        if unequal & {"centre", "scale"}:
            return f"their centres and scales come from different {self.origin}"
        return "their frequencies differ, as they do with another seed" if unequal else None
