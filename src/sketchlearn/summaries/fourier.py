"""The geometry of the numbers: summed random features, and moments, for each shell of rows."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

import numpy as np

from sketchlearn.base.archive import Arrays, require, shaped
from sketchlearn.base.arrays import Array, compilable
from sketchlearn.features import Fourier
from sketchlearn.features.projections import Summer
from sketchlearn.summaries.encoder import GIVEN, Encoder
from sketchlearn.summaries.moments import Moments
from sketchlearn.summaries.protocol import impossible, total
from sketchlearn.summaries.thinning import PROBES, Thinner, ThinningError, hand_count
from sketchlearn.tables.batch import Batch

Device: TypeAlias = Literal["cpu", "cuda"]
KERNEL_ERROR = 1e-4  # the most that one row's feature is off by, in float32
QUANTUM = 2.0**-20  # of a batch's weight, that its sums are rounded to; the kernel is no finer
MOST_DEVIATIONS = 8  # by which thinning could have moved a sum
LAST_SHELL = 340  # which holds the largest z-score that float64 can


@dataclass(frozen=True)
class Noise:
    """The variances of a private part's errors, in the encoder's z-scores."""

    count: float = 0.0  # relative to the count
    mean: float = 0.0
    covariance: float = 0.0  # in each entry
    wave: float = 0.0  # in the real or the imaginary part of a feature's mean

    def __bool__(self) -> bool:
        return bool(self.wave > 0)


@dataclass(frozen=True, eq=False)
class Part:
    """The sums over the rows in one shell. This is what a decoder is given."""

    shell: int
    moments: Moments
    sums: Array  # Σ weight · ρ(W z), not yet divided by √m; a missing cell has z = 0
    noise: Noise = field(default_factory=Noise)
    thinning: ThinningError = field(default_factory=ThinningError)

    def __post_init__(self) -> None:
        self.sums.flags.writeable = False

    @property
    def thinning_variance(self) -> float:
        """What thinning has added to the variance of a feature's mean."""
        return self.thinning.variance / self.moments.weight**2

    def as_encoded(self, encoder: Encoder) -> "Part":
        """With the moments of the rows that the features saw, whose gaps are at the centre."""
        return replace(self, moments=self.moments.filled(encoder.centre))

    def __add__(self, other: "Part") -> "Part":
        moments, sums = self.moments + other.moments, self.sums + other.sums
        return replace(self, moments=moments, sums=sums, thinning=self.thinning + other.thinning)


@dataclass(frozen=True, eq=False)
class Geometry:
    """One part for each shell that has rows, from the inside out."""

    parts: tuple[Part, ...]
    bounded: bool  # whether each feature of a row has modulus 1

    @property
    def moments(self) -> Moments:
        return total(part.moments for part in self.parts)

    def __add__(self, other: "Geometry") -> "Geometry":
        parts = {part.shell: part for part in self.parts}
        for part in other.parts:
            parts[part.shell] = parts[part.shell] + part if part.shell in parts else part
        return replace(self, parts=tuple(parts[shell] for shell in sorted(parts)))

    def __sub__(self, other: "Geometry") -> "Geometry":
        parts = {part.shell: part for part in self.parts}
        for part in other.parts:
            if part.shell not in parts:
                raise impossible("a negative number of rows, overall or in some group or region")
            parts[part.shell] = self._rest(parts[part.shell], part)
        return replace(self, parts=tuple(part for part in parts.values() if part.moments.rows))

    def _rest(self, whole: Part, taken: Part) -> Part:
        moments, sums = whole.moments - taken.moments, whole.sums - taken.sums
        thinning = whole.thinning - taken.thinning
        error = KERNEL_ERROR * max(whole.moments.weight, np.abs(whole.sums).max())
        error += MOST_DEVIATIONS * np.sqrt(thinning.variance)
        if (self.bounded or not moments.rows) and np.abs(sums).max() > moments.weight + error:
            raise impossible("features larger than the remaining rows could give")
        return Part(whole.shell, moments, sums, thinning=thinning)

    def within(self, low: Array, high: Array) -> "Geometry":
        """The same summary, given that every value is also known to lie in these ranges."""
        parts = (replace(part, moments=part.moments.within(low, high)) for part in self.parts)
        return replace(self, parts=tuple(parts))

    def arrays(self) -> dict[str, Array]:
        moments = [part.moments.arrays() for part in self.parts]
        inner = self.parts[0].thinning  # no other shell is thinned
        return {name: np.concatenate([one[name] for one in moments]) for name in moments[0]} | {
            "shells": np.array([part.shell for part in self.parts], np.uint16),
            "gappy": np.array([len(one["pattern"]) for one in moments], np.uint8),
            "sums": np.stack([part.sums for part in self.parts]),
            "thinning": inner.probes if inner.variance else np.empty(0),
        }


def _rounded(sums: Array, moments: Moments) -> Array:
    """To multiples of a power of two, which add and subtract exactly, and make a file small."""
    quantum = 2.0 ** np.floor(np.log2(QUANTUM * moments.weight))
    return np.rint(sums / quantum) * quantum + 0.0


class GeometrySummariser:
    """The summariser for `Geometry`. It keeps one compiled kernel for each shell that it meets."""

    def __init__(self, encoder: Encoder, device: Device = "cpu") -> None:
        self.encoder, self.device = encoder, device
        self._directions = encoder.scatter_directions
        self._summers: dict[int, Summer] = {}
        features, is_ours = encoder.features, encoder.source != GIVEN and device == "cpu"
        self._thinner = Thinner(features) if is_ours and isinstance(features, Fourier) else None

    @property
    def summary_bytes(self) -> int:
        width, directions = len(self.encoder.columns), self._directions
        across = width if directions is None else directions.shape[1]
        return 16 * self.encoder.features.size + 8 * width * (6 + across)

    def summarise(self, batch: Batch) -> Geometry:
        from sketchlearn.summaries.row_loops import standardised

        encoder = self.encoder
        scores, largest = standardised(compilable(batch.numbers.T), encoder.centre, encoder.scale)
        latent = scores if encoder.basis is None else encoder.basis.T @ scores
        is_far = largest >= encoder.inner_radius
        far, near = np.flatnonzero(is_far), np.flatnonzero(~is_far)
        shells = encoder.shells(largest[far])
        members = {0: near} | {k: far[shells == k] for k in np.unique(shells).tolist()}
        return self.of_parts(
            self._part(shell, batch, latent, rows) for shell, rows in members.items() if len(rows)
        )

    def _part(self, shell: int, batch: Batch, latent: Array, rows: Array) -> Part:
        from sketchlearn.summaries.row_loops import take_rows

        def own(columns: Array) -> Array:
            return columns if len(rows) == len(batch) else take_rows(columns, rows)

        weights = None if batch.weights is None else batch.weights[rows]
        moments = Moments.of(own(compilable(batch.numbers.T)), weights, self._directions)
        # Nothing tells how many rows a far shell has had, so those are summed whole.
        before = 0 if shell else batch.before * len(rows) / len(batch)
        if self._thinner and hand_count(before) > 1:
            sums, error = self._thinner(latent, rows, weights, before)
            return Part(shell, moments, _rounded(sums, moments), thinning=error)
        return Part(shell, moments, self.sums(shell, own(latent).T, weights, moments))

    def sums(self, shell: int, latent: Array, weights: Array | None, moments: Moments) -> Array:
        """Every feature of one shell, summed over some latent rows that have these moments."""
        if shell not in self._summers:
            features = self.encoder.features_in(shell)
            on_gpu = self.device == "cuda"
            self._summers[shell] = features.cuda_summer() if on_gpu else features.summer()
        sums = self._summers[shell](latent, weights)
        return sums if self.encoder.source == GIVEN else _rounded(sums, moments)

    def of_parts(self, parts: Iterable[Part]) -> Geometry:
        return Geometry(tuple(parts), isinstance(self.encoder.features, Fourier))

    def restore(self, arrays: Arrays) -> Geometry:
        shells = shaped(arrays["shells"], None, kinds="u").tolist()
        require(shells and shells == sorted(set(shells)) and shells[-1] <= LAST_SHELL)
        sums = shaped(arrays["sums"], len(shells), self.encoder.features.size, kinds="fc")
        patterns = np.split(arrays["pattern"], np.cumsum(arrays["gappy"])[:-1])
        width, parts = len(self.encoder.columns), []
        for index, (shell, pattern) in enumerate(zip(shells, patterns, strict=True)):
            own = {name: array[index : index + 1] for name, array in arrays.items()}
            moments = Moments.restore(own | {"pattern": pattern}, width, self._directions)
            parts.append(Part(shell, moments, sums[index]))
        if len(probes := arrays.get("thinning", ())):
            parts[0] = replace(parts[0], thinning=ThinningError(shaped(probes, PROBES)))
        return self.of_parts(parts)
