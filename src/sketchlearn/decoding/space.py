"""Weighted points that stand for a density, in the coordinates that a model is fitted in."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sketchlearn.base.arrays import Array, or_one
from sketchlearn.decoding.coordinates import Coordinates
from sketchlearn.decoding.density.density import Density
from sketchlearn.decoding.exact_counts import ExactCounts
from sketchlearn.points.agglomeration import cluster_means
from sketchlearn.points.kmeans import Cloud
from sketchlearn.summaries.encoder import NARROW

ROUGH, FINE = 6_000, 30_000  # points to search for a model on, and to refine the best one on
ROUGH_PER_CLUSTER, FINE_PER_CLUSTER = 20, 60  # so that many clusters still have enough points each
LEAST_SHARE = 0.05  # of the points for any shell, since a few distant rows can hold much of a cost


def rough_size(count: int) -> int:
    """How many points to search for `count` clusters on."""
    return max(ROUGH, ROUGH_PER_CLUSTER * count)


def fine_size(count: int) -> int:
    """How many points to refine `count` clusters on."""
    return max(FINE, FINE_PER_CLUSTER * count)


class Points(Cloud):
    """A cloud that knows each point's shell, and where the second replicate's points begin.

    Points that were moved to the histograms also keep their `rows`, in the table's units. The way
    back from the coordinates rounds, which could put a whole pile of equal values in the next bin.
    """

    def __init__(
        self,
        points: Array,
        weights: Array,
        shells: Array,
        middle: int,
        missing: Array,
        rows: Array | None = None,
    ) -> None:
        super().__init__(points, weights)
        self.shells, self.middle, self.missing, self.rows = shells, middle, missing, rows

    @cached_property
    def with_gaps(self) -> Array:
        """The points with NaN for a missing cell, which otherwise stands at its column's mean."""
        return np.where(self.missing, np.nan, self.columns.T)

    @property
    def halves(self) -> tuple[slice, slice]:
        return slice(self.middle), slice(self.middle, None)

    def by_replicate(self) -> tuple[Cloud, Cloud]:
        """Each holds about half of the weight."""
        first, second = (Cloud(self.columns.T[half], self.weights[half]) for half in self.halves)
        return first, second


@dataclass(frozen=True)
class Space:
    """A density, and the coordinates that a model of it is fitted in.

    For a narrow table they are the columns, centred and scaled. For a wide one they have a few
    orthonormal axes, which span all that the density knows beyond a covariance.
    """

    density: Density
    coordinates: Coordinates
    counts: ExactCounts | None = None

    @classmethod
    def of(
        cls,
        density: Density,
        scale: Array | None = None,
        reduce: bool = True,
        counts: ExactCounts | None = None,
    ) -> "Space":
        """Columns are divided by `scale`. Without `reduce`, a wide table keeps them all."""
        main = density.shells[0].moments
        centre = np.where(main.whole, np.rint(main.mean), main.mean)
        scale = np.ones(len(centre)) if scale is None else or_one(scale)
        axes = None
        if reduce and len(centre) > NARROW:
            spans = [
                np.vstack([s.coordinates.matrix, s.moments.mean - centre]) for s in density.shells
            ]
            axes = np.linalg.qr((np.concatenate(spans) / scale).T)[0].T
        return cls(density, Coordinates(centre, scale, axes), counts if axes is None else None)

    def draw(self, count: int, rng: np.random.Generator) -> Points:
        """About `count` points. Every shell gets some, however light it is."""
        points, weights, total = [], [], self.density.moments.weight
        for shell in (shell for replicate in self.density.replicates for shell in replicate.shells):
            share = max(shell.moments.weight / total, LEAST_SHARE) / 2
            latent, masses = shell.latent_points(int(count * share), rng)
            if self.coordinates.axes is None:
                points.append(self.coordinates.from_rows(shell.rows(latent, rng, weights=masses)))
            else:  # whole rows of a wide table would be slow to make
                matrix = self.coordinates.from_offsets(shell.coordinates.matrix)
                points.append(self.coordinates.from_rows(shell.moments.mean) + latent @ matrix)
            weights.append(masses / total / 2)
        sizes, half = [len(some) for some in points], len(points) // 2
        shells = np.repeat(np.arange(len(points)) % half, sizes)
        return self._points(
            np.concatenate(points), np.concatenate(weights), shells, sum(sizes[:half])
        )

    @property
    def _can_be_corrected(self) -> bool:
        return self.counts is not None and not all(shell.exact for shell in self.density.shells)

    def mapped(self, points: Points, rng: np.random.Generator, *, piles_only: bool) -> Points:
        """The points, moved so that each column follows its histogram, if the sketch has those."""
        if self.counts is None or not self._can_be_corrected:
            return points
        rows = self.coordinates.to_rows(points.with_gaps)
        mapped = self.counts.mapped(rows, points.weights, rng, piles_only=piles_only)
        for index, shell in enumerate(self.density.shells):  # no point leaves its shell's range
            own, seen = points.shells == index, shell.observed
            low, high = np.fmin(seen.low, seen.high), np.fmax(seen.low, seen.high)
            rows[own] = np.clip(mapped[own], low, high)
        moved = self.coordinates.from_rows(rows)
        return self._points(moved, points.weights, points.shells, points.middle, rows)

    def reweighted(self, points: Points, least_variance: float = 0.0) -> Points:
        """The points, weighted so that they come nearer to the pair tables, if it has those.

        A column is left out if its variance is under `least_variance` of the largest.
        """
        if self.counts is None or not self._can_be_corrected:
            return points
        variances = self.density.moments.variance / self.coordinates.scale**2
        chosen = np.flatnonzero(variances >= least_variance * variances.max())
        rows = self._rows(points)[:, chosen]
        weights = self.counts.select(chosen).reweighted(rows, points.weights)
        # An outer bin mixes far rows with ordinary ones, but each shell's weight is known exactly.
        exact, raked = (np.bincount(points.shells, own) for own in (points.weights, weights))
        weights = weights * (exact / or_one(raked))[points.shells]
        return self._points(points.with_gaps, weights, points.shells, points.middle, points.rows)

    def projected(self, centres: Array, points: Points) -> Array:
        """The centres of some points, put back on the exact linear relations that `mapped` blurred.

        Each becomes the mean of its points' projections. The search cannot use those: a point that
        breaks a relation badly lands where no row is, and might draw a centre there.
        """
        if not self._can_be_corrected:
            return centres
        rows, labels = self.coordinates.to_rows(points.columns.T), points.labels(centres)
        for index, shell in enumerate(self.density.shells):
            own = points.shells == index
            rows[own] = shell.projected(rows[own])
        used, labels = np.unique(labels, return_inverse=True)
        centres = centres.copy()
        centres[used] = cluster_means(self.coordinates.from_rows(rows), points.weights, labels)[0]
        return centres

    def misfit(self, points: Points) -> float:
        """How far the points are from the sketch's pair tables; 0 if it has none."""
        if self.counts is None:
            return 0.0
        return self.counts.misfit(self._rows(points), points.weights)

    def _rows(self, points: Points) -> Array:
        return self.coordinates.to_rows(points.with_gaps) if points.rows is None else points.rows

    def _points(
        self,
        with_gaps: Array,
        weights: Array,
        shells: Array,
        middle: int,
        rows: Array | None = None,
    ) -> Points:
        missing, means = np.isnan(with_gaps), self.coordinates.from_rows(self.density.means)
        return Points(np.where(missing, means, with_gaps), weights, shells, middle, missing, rows)

    def unseen_between(self, count: int) -> float:
        """The most that `count` clusters could gain in the directions that the axes leave out.

        They span count − 1 directions at most, and one that stands no higher than the next few is
        taken to be noise.
        """
        main = self.density.shells[0]
        extra = count - 1 - len(main.variances)
        if self.coordinates.axes is None or extra <= 0 or not main.remainder.factors.size:
            return 0.0
        factors = main.remainder.factors / self.coordinates.scale
        variances = np.linalg.svd(factors, compute_uv=False) ** 2
        return float(np.sum(variances[:extra] - variances[extra:][:1].sum()))

    @cached_property
    def unseen(self) -> float:
        """The mean squared length of what the axes leave out of a row."""
        if self.coordinates.axes is None:
            return 0.0
        squares = sum(s.moments.weight * s.remainder.variance for s in self.density.shells)
        return float(np.sum(squares / self.coordinates.scale**2) / self.density.moments.weight)
