"""The cells of some sketches, as weighted points in the coordinates that k-means is fitted in."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sketchlearn.base.arrays import Array, or_one, principal_axes
from sketchlearn.decoding.coordinates import Coordinates
from sketchlearn.decoding.subset import Subset
from sketchlearn.points.nearest import NearestAnchor, squared_distances
from sketchlearn.sketching.plain import PlainSketch
from sketchlearn.summaries.cells import overlap
from sketchlearn.summaries.moments import Moments

LEAST_OVERLAP = 0.5  # between the anchors' distance and the model's, for the cells to be of use
ROUNDING = 1e-10  # of a sum of squares: a smaller difference of two such sums is not known
SMOOTH_POINTS, SMOOTH_VALUES = 40_000, 1 << 23


@dataclass(frozen=True, eq=False)
class CellMeans:
    """Weights add up to 1. Distances are in units of `unit`, in which the rows have variance 1.

    The origin is the mean of the ordinary rows, since a sentinel would round their offsets away.
    """

    moments: Moments
    scale: Array  # of the model
    unit: float
    origin: Array
    points: Array
    weights: Array
    scatters: Array  # the part of the variance that lies within each cell

    @classmethod
    def of(cls, subset: Subset, standardize: bool) -> "CellMeans | None":
        """There are none unless every sketch has cells that suit these columns and this scale."""
        if not subset.schema.is_numeric:
            return None
        plain = [s for s in subset.sketches if isinstance(s, PlainSketch) and s.plan.anchors]
        if len(plain) < len(subset.sketches):
            return None
        moments = subset.moments
        scale = or_one(np.sqrt(moments.variance)) if standardize else np.ones(len(moments.mean))
        unit = float(np.sqrt(np.sum(moments.variance / scale**2)))
        if not unit:
            return None
        main = max(plain[0].parts, key=lambda part: part.moments.weight)
        origin = main.moments.mean[subset.indices(plain[0])]
        found = [own for sketch in plain if (own := _best_cells(sketch, subset, scale * unit))]
        if len(found) < len(plain):
            return None
        means, weights, scatters = map(np.concatenate, zip(*found, strict=True))
        weights, scatters = weights / moments.weight, scatters / moments.weight
        # The moments give the scatter within the cells exactly; their squares share it out.
        within = 1 - float(weights @ np.sum(((means - moments.mean) / (scale * unit)) ** 2, axis=1))
        if within < -1e-6:  # subtracting a far row has left its cell's sum as rounding
            return None
        if within > ROUNDING:
            shares = scatters if scatters.any() else weights
            scatters = shares * within / shares.sum()
        points = np.ascontiguousarray((means - origin) / (scale * unit))
        return cls(moments, scale, unit, origin, points, weights, scatters)

    @property
    def coordinates(self) -> Coordinates:
        return Coordinates(self.origin, self.scale * self.unit, None)

    def cost_bound(self, centres: Array) -> float:
        """The exact cost if each cell goes whole to one centre. Free rows can only cost less."""
        return float(self.scatters.sum()) + mean_cost(self.points, self.weights, centres)

    @cached_property
    def covariance(self) -> Array | None:
        """Of the rows, if the sketches keep it."""
        scale = self.coordinates.scale
        if self.moments.directions is not None:
            return None
        return self.moments.covariance / np.outer(scale, scale)

    def smoothed(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """Weighted points about each mean, with the covariance that the rows have within the cells.

        They come in mirrored pairs, so each cell keeps its mean and adds no noise to a centre.
        """
        if self.covariance is None or not self.scatters.any():
            return self.points, self.weights
        offsets = self.points - self.weights @ self.points
        between = (offsets.T * self.weights) @ offsets
        variances, axes = principal_axes(self.covariance - between)
        variances, width = variances.clip(0), len(variances)
        root = (axes * np.sqrt(variances / (variances.sum() or 1))).T.astype(np.float32)
        pairs = np.ceil(self.weights * min(SMOOTH_POINTS, SMOOTH_VALUES // width) / 2).astype(int)
        cells = np.repeat(np.arange(len(pairs)), pairs)
        steps = rng.standard_normal((len(cells), width), np.float32) @ root
        lengths = np.bincount(cells, np.einsum("ij,ij->i", steps, steps)) / pairs
        steps *= np.sqrt(self.scatters / self.weights / or_one(lengths))[cells, None]
        points = self.points[np.tile(cells, 2)]
        points[: len(cells)] += steps
        points[len(cells) :] -= steps
        return points, np.tile((self.weights / pairs / 2)[cells], 2)


def mean_cost(points: Array, weights: Array, centres: Array) -> float:
    return float(weights @ squared_distances(points, centres, NearestAnchor(centres)(points)))


def _best_cells(
    sketch: PlainSketch, subset: Subset, scale: Array
) -> tuple[Array, Array, Array] | None:
    """The means, weights and scatters of the cells whose distance is most like the model's."""
    chosen, variance = subset.indices(sketch), sketch.moments.variance
    wanted, fill = np.zeros(len(variance)), sketch.moments.mean.copy()
    wanted[chosen], fill[chosen] = variance[chosen] / scale**2, subset.means
    overlaps = {k: overlap(variance / a.scale**2, wanted) for k, a in sketch.plan.anchors.items()}
    kind = max(overlaps, key=lambda kind: overlaps[kind])
    if overlaps[kind] < LEAST_OVERLAP:
        return None
    anchors, cells = sketch.plan.anchors[kind], sketch.pooled[kind]
    filled = cells.weights > 0
    means = anchors.means(cells, fill)[filled][:, chosen]
    scatters = cells.squares - np.sum(cells.sums * (cells.sums / or_one(cells.weights)[:, None]), 1)
    scatters = np.where(scatters > ROUNDING * cells.squares, scatters, 0)[filled]
    ratio = wanted.sum() / (np.sum(variance / anchors.scale**2) or 1)
    return means, cells.weights[filled], scatters * ratio
