"""The decoded density of one shell, which is the rows at one range of distances from the centre."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from sketchlearn.base.arrays import Array, or_one, principal_axes
from sketchlearn.decoding.coordinates import Coordinates
from sketchlearn.decoding.density.atoms import Atoms
from sketchlearn.decoding.density.centred_sketch import FLAT
from sketchlearn.points.gaussians import Gaussians
from sketchlearn.summaries.fourier import Noise
from sketchlearn.summaries.moments import Moments

ROUNDING = 100 * FLAT  # a share of variance this small is rounding error from a subtraction
LIGHT_SHARE = 0.25  # of the points, dealt by the root of the weight so that light atoms get enough
# A component with more than this share of a column's variance is reflected at the column's edge.
# A narrower one is taken for a repeated value, and is clipped.
BROAD = 0.1


@dataclass(frozen=True, eq=False)
class Remainder:
    """Gaussian noise with mean zero and covariance `factors.T @ factors + diag(deviations²)`."""

    factors: Array  # any number × columns
    deviations: Array  # one for each column

    @property
    def variance(self) -> Array:
        return np.sum(self.factors**2, axis=0) + self.deviations**2

    def covariance_along(self, directions: Array) -> Array:
        """The covariance of `noise @ directions`."""
        shared, own = self.factors @ directions, self.deviations[:, None] * directions
        return shared.T @ shared + own.T @ own

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        noise = rng.normal(size=(count, len(self.factors))) @ self.factors
        if self.deviations.any():
            noise += rng.normal(size=noise.shape) * self.deviations
        return noise


@dataclass(frozen=True)
class ShellDensity:
    """A row is `coordinates.to_rows(t)`, for t from the mixture `atoms`, plus the `remainder`.

    `replicates` are independent decodings of the mixture. Their average is better than either, and
    their differences show what the sketch leaves open.

    The features saw each missing cell at the `encoded` value of its column. The density puts it at
    the column's entry in `means` instead.
    """

    observed: Moments  # of the cells present
    encoded: Array
    means: Array
    index: int  # of the shell; the inner one is 0
    replicates: tuple[Atoms, ...]
    coordinates: Coordinates
    variances: Array  # of t, whose entries are uncorrelated
    finest: Array  # a few of the sketch's highest frequencies, in the table's units
    typical_z_variance: float  # the mean over all the sketch's numbers, in the encoder's z-scores
    noise: Noise

    @cached_property
    def moments(self) -> Moments:
        return self.observed.filled(self.means)

    @property
    def exact(self) -> bool:
        """Whether the sketch showed a few exact points."""
        return self.replicates[0].roots.size == 0 and len(self.replicates[0]) > 1

    @cached_property
    def atoms(self) -> Atoms:
        """The average of the replicates."""
        joined = reduce(Atoms.__add__, (replicate.full() for replicate in self.replicates))
        return replace(joined, weights=joined.weights / len(self.replicates))

    @cached_property
    def remainder(self) -> Remainder:
        """What t does not explain. Its correlations are known only if the covariance was kept."""
        moments, matrix = self.observed.filled(self.encoded), self.coordinates.matrix
        if moments.directions is not None:
            variance = np.maximum(moments.variance - self.variances @ matrix**2, 0)
            return Remainder(np.empty((0, len(variance))), np.sqrt(variance))
        spread = or_one(np.sqrt(moments.variance))
        left = moments.covariance - (matrix.T * self.variances) @ matrix
        left = left / np.outer(spread, spread)
        variances, axes = principal_axes(left)
        root = axes[:, variances > ROUNDING] * np.sqrt(variances[variances > ROUNDING])
        factors = root.T * np.where(left.diagonal() > ROUNDING, spread, 0)
        return Remainder(factors, np.zeros(len(spread)))

    def select(self, indices: Array) -> "ShellDensity":
        """The marginal density of some columns. The mixture is the same; only its map changes."""
        return replace(
            self,
            observed=self.observed.select(indices),
            encoded=self.encoded[indices],
            means=self.means[indices],
            coordinates=self.coordinates.select(indices),
            finest=self.finest[:, indices],
        )

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """About `count` rows, and their weights."""
        latent, weights = self._latent_points(count, rng)
        return self._rows(latent, rng, weights=weights), weights

    def draw_in(
        self, coordinates: Coordinates, count: int, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """The same in some coordinates, without the remainder. Wide rows would be slow to make."""
        latent, weights = self._latent_points(count, rng)
        matrix = coordinates.from_offsets(self.coordinates.matrix)
        return coordinates.from_rows(self.moments.mean) + latent @ matrix, weights

    def _latent_points(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Values of t and their weights, in mirrored pairs so that each atom's mean is exact."""
        weights = self.atoms.weights
        roots = np.sqrt(weights)
        shares = (1 - LIGHT_SHARE) * weights + LIGHT_SHARE * roots / roots.sum()
        pairs = np.ceil(shares * count / 2).astype(int)
        means, steps = self._draws(pairs, rng)
        masses = np.repeat(self.moments.weight * weights / np.maximum(2 * pairs, 1), pairs)
        return np.r_[means + steps, means - steps], np.r_[masses, masses]

    def _draws(self, numbers: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """So many draws from each component: its mean, and the step away from it."""
        steps = [
            rng.normal(size=(number, self.coordinates.dimension)) @ root.T
            for root, number in zip(self.atoms.roots, numbers, strict=True)
        ]
        return np.repeat(self.atoms.means, numbers, axis=0), np.concatenate(steps)

    def _rows(
        self,
        latent: Array,
        rng: np.random.Generator,
        *,
        weights: Array | None = None,
        reflect: Array | bool = False,
    ) -> Array:
        """Rows for these values of t, within each column's range, and whole where it is whole.

        A missing cell is NaN. A value outside the range is clipped to its edge or, where
        `reflect` says so, reflected.
        """
        rows = self.coordinates.to_rows(latent) + self.remainder.sample(len(latent), rng)
        missing, whole = self._missing_cells(rows, weights), self.observed.whole
        low, high = self.observed.low, self.observed.high
        low, high = (np.where(low <= high, end, self.means) for end in (low, high))
        if np.any(reflect):
            rows += 2 * reflect * (np.clip(rows, low - whole / 2, high + whole / 2) - rows)
        rows[:, whole] = np.rint(rows[:, whole])
        return np.where(missing, np.nan, np.clip(rows, low, high))

    def _missing_cells(self, rows: Array, weights: Array | None) -> Array:
        """In each column, the right share of the cells, taken from those nearest to the pile."""
        shares, missing = self.observed.missing_share, np.zeros(rows.shape, bool)
        weights = np.ones(len(rows)) if weights is None else weights
        for column in np.flatnonzero(shares):
            order = np.argsort(np.abs(rows[:, column] - self.encoded[column]), kind="stable")
            below = np.cumsum(weights[order]) - weights[order] / 2
            missing[order[below < shares[column] * weights.sum()], column] = True
        return missing

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        """Independent rows, component by component."""
        numbers = rng.multinomial(count, self.atoms.weights / self.atoms.weights.sum())
        means, steps = self._draws(numbers, rng)
        return self._rows(means + steps, rng, reflect=np.repeat(self._broad, numbers, axis=0))

    @cached_property
    def _broad(self) -> Array:
        """For each component and column, whether clipping would pile up values that rows lack."""
        variances = np.sum((self.coordinates.matrix.T @ self.atoms.roots) ** 2, axis=2)
        return variances > BROAD * self.moments.variance

    def gaussians(self, directions: Array) -> Gaussians:
        """The mixture that `row @ directions` follows, weighted by its rows."""
        matrix = self.coordinates.matrix @ directions
        roots = matrix.T @ self.atoms.roots
        return Gaussians(
            self.moments.weight * self.atoms.weights,
            self.moments.mean @ directions + self.atoms.means @ matrix,
            roots @ roots.transpose(0, 2, 1) + self.remainder.covariance_along(directions),
        )
