"""Rows about the means of a sketch's cells, for many clusters or many columns.

A cell here is the rows that are nearer to one of the plan's anchors than to any other.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sketchlearn.base.arrays import Array, or_one, principal_axes
from sketchlearn.decoding.coordinates import Coordinates
from sketchlearn.decoding.source import Purpose, RowSource
from sketchlearn.decoding.subset import Subset
from sketchlearn.points.lumps import Lumps
from sketchlearn.points.raking import scaled_to_margins
from sketchlearn.sketching.plain import PlainSketch
from sketchlearn.sketching.planning.anchors import MANY_CLUSTERS
from sketchlearn.sketching.planning.calibration import AIMED
from sketchlearn.summaries.cells import Anchors, Cells, overlap
from sketchlearn.summaries.encoder import NARROW
from sketchlearn.tables.batch import Batch

LEAST_OVERLAP = 0.5  # between the anchors' distance and the model's, for the cells to be of use
ROUNDING = 1e-10  # of a sum of squares: a smaller difference of two such sums is not known
SHARING_ROUNDS = 40  # of scaling the variances by cell and by column in turn
MOST_VALUES = 1 << 22  # in the rows of one replicate


def is_many(count: int, width: int) -> bool:
    """Whether so many clusters need more detail, or more directions, than the features keep."""
    return count > (MANY_CLUSTERS if width <= NARROW else AIMED + 1)


def has_cells(subset: Subset, standardize: bool) -> bool:
    return CellMeans.of(subset, standardize) is not None


@dataclass(frozen=True, eq=False)
class CellMeans:
    """The cells of all of a subset's sketches. Distances are taken over `scale`."""

    scale: Array
    means: Array
    weights: Array  # as shares of the rows
    scatters: Array  # the part of the k-means cost that lies within each cell

    @classmethod
    def of(cls, subset: Subset, standardize: bool) -> "CellMeans | None":
        """There are none unless every sketch has cells that suit these columns and this scale."""
        sketches = [s for s in subset.sketches if isinstance(s, PlainSketch) and s.plan.anchors]
        if not subset.schema.is_numeric or len(sketches) < len(subset.sketches):
            return None
        moments = subset.moments
        scale = or_one(np.sqrt(moments.variance)) if standardize else np.ones(len(moments.mean))
        total = float(np.sum(moments.variance / scale**2))
        found = [own for sketch in sketches if (own := _best_cells(sketch, subset, scale))]
        if not total or len(found) < len(sketches):
            return None
        means, weights, scatters = map(np.concatenate, zip(*found, strict=True))
        weights, scatters = weights / moments.weight, scatters / moments.weight
        # The moments give the scatter within the cells exactly; their squares share it out.
        within = total - float(weights @ np.sum(((means - moments.mean) / scale) ** 2, axis=1))
        if within < -1e-6 * total:  # subtracting a far row has left its cell's sum as rounding
            return None
        if within > ROUNDING * total:
            shares = scatters if scatters.any() else weights
            scatters = shares * within / shares.sum()
        return cls(scale, means, weights, scatters)


class CellSource(RowSource):
    """Each cell's rows have just its mean and its scatter, in the shape that all the cells share.

    The cells are exact, so the two replicates differ only by chance.
    """

    name = "cells"

    def __init__(self, subset: Subset, purpose: Purpose, rng: np.random.Generator) -> None:
        super().__init__(subset, purpose, rng)
        cells = CellMeans.of(subset, purpose.standardize)
        assert cells is not None
        self.cells = cells

    def weighted_means(self) -> Batch:
        """One row for each cell."""
        return Batch.of_numbers(self.cells.means, self.cells.weights * self.subset.weight)

    def lumps(self, coordinates: Coordinates, full: bool) -> Lumps:
        """The cells in some scaled columns. Only a `full` covariance needs their correlations."""
        cells, moments, scale = self.cells, self.subset.moments, coordinates.scale
        sketches = (s for s in self.subset.sketches if isinstance(s, PlainSketch))
        own = (
            _variances(s, self.subset, cells.scale)[..., self.subset.indices(s)] for s in sketches
        )
        variances, gaps = np.concatenate(list(own), axis=1)
        # A missing cell stands at the mean, with the variance of the cells that are present.
        unknown = gaps * moments.squares / or_one(moments.present)
        variances, offsets, within = variances + unknown, cells.means - moments.mean, None
        if full:
            within = moments.covariance - (offsets.T * cells.weights) @ offsets
            within = (within + np.diag(cells.weights @ unknown)) / np.outer(scale, scale)
        means = coordinates.from_rows(cells.means)
        return Lumps(cells.weights, means, np.sqrt(variances) / scale, within)

    @cached_property
    def _shape(self) -> Array:
        """A root of the covariance within the cells or, where none is kept, of its diagonal."""
        cells, moments = self.cells, self.subset.moments
        offsets = (cells.means - moments.mean) / cells.scale
        if moments.directions is None:
            covariance = moments.covariance / np.outer(cells.scale, cells.scale)
            variances, axes = principal_axes(covariance - (offsets.T * cells.weights) @ offsets)
            root = (axes * np.sqrt(variances)).T
        else:
            root = np.sqrt((moments.variance / cells.scale**2 - cells.weights @ offsets**2).clip(0))
        return (root / (np.linalg.norm(root) or 1)).astype(np.float32)

    def draw(self, count: int, rng: np.random.Generator, replicate: int) -> Batch:
        """The rows come in mirrored pairs, so that they add no noise to a centre."""
        cells, width = self.cells, len(self.cells.scale)
        pairs = np.ceil(cells.weights * min(count, MOST_VALUES // width) / 2).astype(int)
        owners = np.repeat(np.arange(len(pairs)), pairs)
        steps = rng.standard_normal((len(owners), width), np.float32)
        steps = steps @ self._shape if self._shape.ndim == 2 else steps * self._shape
        lengths = np.bincount(owners, np.einsum("ij,ij->i", steps, steps)) / pairs
        stretch = np.sqrt(cells.scatters / cells.weights / or_one(lengths))
        steps = steps * stretch[owners, None] * cells.scale
        rows = np.concatenate([steps, -steps])
        rows += cells.means[np.tile(owners, 2)]
        weights = self.subset.weight * cells.weights / pairs / 2
        return Batch.of_numbers(rows, np.tile(weights[owners], 2))


def _best_kind(sketch: PlainSketch, subset: Subset, scale: Array) -> tuple[Anchors, Cells] | None:
    """The cells whose distance is most like the model's, if any is like it enough."""
    variance, wanted = sketch.moments.variance, np.zeros(len(sketch.columns))
    wanted[subset.indices(sketch)] = variance[subset.indices(sketch)] / scale**2
    overlaps = {k: overlap(variance / a.scale**2, wanted) for k, a in sketch.plan.anchors.items()}
    kind = max(overlaps, key=lambda kind: overlaps[kind])
    if overlaps[kind] < LEAST_OVERLAP:
        return None
    return sketch.plan.anchors[kind], sketch.pooled[kind]


def _best_cells(
    sketch: PlainSketch, subset: Subset, scale: Array
) -> tuple[Array, Array, Array] | None:
    """Their means, weights and scatters."""
    if not (best := _best_kind(sketch, subset, scale)):
        return None
    (anchors, cells), chosen, variance = best, subset.indices(sketch), sketch.moments.variance
    filled, fill = cells.weights > 0, sketch.moments.mean.copy()
    fill[chosen] = subset.means
    ratio = np.sum(variance[chosen] / scale**2) / (np.sum(variance / anchors.scale**2) or 1)
    means = anchors.means(cells, fill)[filled][:, chosen]
    return means, cells.weights[filled], _scatters(cells)[filled] * ratio


def _scatters(cells: Cells) -> Array:
    """Each cell's sum of squares about its own mean, in its anchors' units."""
    scatters = cells.squares - np.sum(cells.sums * (cells.sums / or_one(cells.weights)[:, None]), 1)
    return np.where(scatters > ROUNDING * cells.squares, scatters, 0)


def _variances(sketch: PlainSketch, subset: Subset, scale: Array) -> Array:
    """The variance of each of the sketch's numbers within each cell, and its missing share.

    Their sums by cell and by column are exact. Between those, a variance goes with (mean − least)
    × (greatest − mean). That is its value in a column of two values, and it vanishes where all of a
    cell's rows are at one end of the range.
    """
    best, moments = _best_kind(sketch, subset, scale), sketch.moments
    assert best is not None
    (anchors, cells), filled = best, best[1].weights > 0
    means, weights = anchors.means(cells, moments.mean)[filled], cells.weights[filled]
    by_column = (moments.squares - weights @ (means - moments.mean) ** 2).clip(0) / anchors.scale**2
    room = np.nan_to_num((means - moments.low) * (moments.high - means)).clip(0)
    gaps = np.zeros(means.shape) if cells.gaps is None else cells.gaps[filled]
    room = (weights[:, None] - gaps).clip(0) * (room / or_one(room.max(axis=0)) + ROUNDING)
    shared = scaled_to_margins(room, _scatters(cells)[filled], by_column, SHARING_ROUNDS)
    return np.array([shared * anchors.scale**2, gaps]) / weights[:, None]
