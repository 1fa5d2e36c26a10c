"""K-means from the cells' means, and the choice between that model and another decoder's."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.base.threads import serial_blas
from sketchlearn.decoding.cell_means import CellMeans, mean_cost
from sketchlearn.decoding.subset import Subset
from sketchlearn.models.clustering.kmeans import NO_TIGHTER, KMeansModel
from sketchlearn.models.inputs import Inputs
from sketchlearn.models.verdict import Verdict
from sketchlearn.points.agglomeration import WardTree, hartigan
from sketchlearn.points.nearest import NearestAnchor, lloyd_step, seeded_anchors
from sketchlearn.sketching.planning.anchors import MANY_CLUSTERS, cells_for
from sketchlearn.sketching.planning.calibration import AIMED, sample_capacity
from sketchlearn.summaries.encoder import FROM_ROWS, NARROW

STARTED_CENTRES, MOST_STARTS = 240, 12  # random starts, beside Ward's, get fewer as K grows
SMOOTH_STEPS, BASELINE_STEPS = 4, 8  # of Lloyd's
FEWEST_PER_CLUSTER = 3  # cells; with fewer, the anchors decide the clusters more than the rows do
NEARLY_EXACT = 0.02  # of the cost; with less than this inside the cells, their number is no matter
HEAVY = 2  # a cell with this many times a cluster's mean cost should have had several centres
BLUR_LIMIT = 0.1  # of the cost, in what such cells hold beyond that
CLEARLY_MORE = 1.2  # times the baseline: a sign of groups in wide rows, where none explain much
CLEARLY_LOWER = 0.02  # of the other model's cost, by which poor cells must beat it


@dataclass(frozen=True, eq=False)
class CellDecoding:
    """What every K shares."""

    subset: Subset
    cells: CellMeans
    seed: int

    @classmethod
    def of(cls, subset: Subset, standardize: bool, seed: int) -> "CellDecoding | None":
        cells = CellMeans.of(subset, standardize)
        return cls(subset, cells, seed) if cells else None

    @property
    def _is_wide(self) -> bool:
        return len(self.subset.schema) > NARROW

    @cached_property
    def _tree(self) -> WardTree:
        return WardTree(self.cells.points, self.cells.weights)

    @cached_property
    def _smoothed(self) -> tuple[Array, Array]:
        """Wide cells hold most of the variance, so clusters' boundaries cut through many."""
        if not self._is_wide:
            return self.cells.points, self.cells.weights
        return self.cells.smoothed(np.random.default_rng(self.seed))

    def best(
        self, count: int, rng: np.random.Generator, decode_other: Callable[[], KMeansModel]
    ) -> KMeansModel:
        """The model from the cells, or the other if the evidence is that it costs less."""
        with serial_blas():
            own = self.kmeans(count, rng)
        if own.verdict.good and is_many(count, len(self.subset.schema)):
            return own
        other = decode_other()
        if not own.verdict.good:
            proven = own.verdict.evidence["cost_bound"] < (1 - CLEARLY_LOWER) * other.cost
            return own if proven else other
        with serial_blas():
            centres = np.ascontiguousarray(self.cells.coordinates.from_rows(other.centers))
            cheaper = own.cost < self._cost(centres) * self.cells.unit**2
        return own if cheaper or not other.verdict.good else other

    def _cost(self, centres: Array) -> float:
        points, weights = self._smoothed
        bound = self.cells.cost_bound(centres)
        return (
            bound
            if points is self.cells.points
            else min(mean_cost(points, weights, centres), bound)
        )

    def _centres(self, count: int, rng: np.random.Generator) -> Array:
        points, weights = self.cells.points, self.cells.weights
        starts = [self._tree.labels(count)]
        for _ in range(min(STARTED_CENTRES // count, MOST_STARTS)):
            starts.append(NearestAnchor(seeded_anchors(points, weights, count, rng))(points))
        centres = min((hartigan(points, weights, s) for s in starts), key=self.cells.cost_bound)
        for _ in range(SMOOTH_STEPS * self._is_wide):
            centres = lloyd_step(*self._smoothed, centres)[0]
        return centres

    def kmeans(self, count: int, rng: np.random.Generator) -> KMeansModel:
        cells, centres = self.cells, self._centres(count, rng)
        points, weights = self._smoothed
        shares = np.bincount(NearestAnchor(centres)(points), weights, len(centres))
        order = np.argsort(-shares.round(12), kind="stable")[: np.count_nonzero(shares)]
        centres, cost = centres[order], self._cost(centres)
        explained, moments = max(1 - cost, 0), cells.moments
        return KMeansModel(
            Inputs.of_numbers(self.subset.schema.numbers, self.subset.means),
            self._with_explained(self._verdict(centres, count), explained, len(centres), rng),
            np.clip(cells.coordinates.to_rows(centres), moments.low, moments.high),
            shares[order] / shares.sum(),
            cells.scale,
            cost * cells.unit**2,
            explained,
        )

    def _verdict(self, centres: Array, count: int) -> Verdict:
        """The cost is exact for whole cells, so the doubt is what splitting them would gain."""
        cells, bound = self.cells, self.cells.cost_bound(centres)
        found, width = len(cells.points), len(self.subset.schema)
        blur = float(np.maximum(cells.scatters - HEAVY * bound / count, 0).sum() / (bound or 1))
        reasons = []
        if found < FEWEST_PER_CLUSTER * count and cells.scatters.sum() > NEARLY_EXACT * bound:
            reasons.append(
                f"the rows fill {found:,} cells, which is too few for {count} clusters; sketch "
                f"them again with --cells {cells_for(count, width)}, and without --like"
            )
        elif blur > BLUR_LIMIT:
            reasons.append(
                f"{blur:.0%} of the cost lies inside a few cells, whose rows are unlike those that "
                "the plan was made for; sketch them again without --like, or with more --cells"
            )
        evidence = {"cells": found, "cost_bound": bound * cells.unit**2, "blur": blur}
        return Verdict(tuple(reasons), evidence)

    def _with_explained(
        self, verdict: Verdict, explained: float, count: int, rng: np.random.Generator
    ) -> Verdict:
        """Add the explained variance, beside what as many clusters explain without groups."""
        cells = self.cells
        variances = cells.moments.variance / cells.coordinates.scale**2
        if cells.covariance is not None:
            variances = np.linalg.eigvalsh(cells.covariance).clip(0)
        # Clusters fit the chance detail of their own rows, so the baseline has about as many.
        size = min(cells.moments.rows, max(sample_capacity(len(variances)), 10 * count))
        rows, weights = rng.normal(size=(size, len(variances))), np.full(size, 1 / size)
        rows = (rows - rows.mean(axis=0)) * np.sqrt(variances)
        centres = seeded_anchors(rows, weights, count, rng)
        for _ in range(BASELINE_STEPS):
            centres = lloyd_step(rows, weights, centres)[0]
        baseline = max(1 - mean_cost(rows, weights, centres) / rows.var(axis=0).sum(), 0)
        no_tighter = 1 - explained > (1 - NO_TIGHTER) * (1 - baseline)
        remark = (
            "The sketch shows no groups: these clusters do next to no better than the baseline. "
            "It could not have seen groups that are smaller than one of its cells."
        )
        return verdict.with_quality(
            "explained variance",
            explained,
            baseline,
            f"{count} clusters of one Gaussian with the same covariance",
            [remark] if no_tighter and explained < CLEARLY_MORE * baseline else [],
        )


def is_many(count: int, width: int) -> bool:
    """Whether so many clusters need more detail, or more directions, than the features keep."""
    return count > (MANY_CLUSTERS if width <= NARROW else AIMED + 1)


def naming_cells(model: KMeansModel, subset: Subset, count: int) -> KMeansModel:
    """Add the remedy to a poor verdict on many clusters, where cells could have been kept."""
    width, verdict = len(subset.schema), model.verdict
    could = subset.schema.is_numeric and all(
        sketch.encoder.source == FROM_ROWS for sketch in subset.sketches
    )
    if verdict.good or not could or not is_many(count, width) or "cells" in verdict.evidence:
        return model
    chosen = "" if subset.is_whole else "only these columns, "
    remedy = f"for {count} clusters, sketch again with {chosen}--cells {cells_for(count, width)}"
    return replace(model, verdict=Verdict((*verdict.reasons, remedy), verdict.evidence))
