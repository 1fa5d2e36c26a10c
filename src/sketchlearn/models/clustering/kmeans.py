"""K-means, fitted to the rows of any source."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from sketchlearn.base.archive import require
from sketchlearn.base.arrays import Array
from sketchlearn.decoding.cells import CellSource
from sketchlearn.decoding.corrections import match_relations
from sketchlearn.decoding.products.source import ProductSource
from sketchlearn.decoding.source import RowSource
from sketchlearn.decoding.subset import Subset
from sketchlearn.models.clustering.baselines import explained_quality, single_fit
from sketchlearn.models.inputs import Inputs
from sketchlearn.models.model import Model, numbers
from sketchlearn.models.space import FINE, ROUGH, Points, Space
from sketchlearn.models.verdict.fits import KMeansFit
from sketchlearn.models.verdict.table import judge
from sketchlearn.models.verdict.verdict import Verdict
from sketchlearn.points.kmeans import Cloud, cluster
from sketchlearn.points.lloyd import nearest
from sketchlearn.summaries.encoder import NARROW
from sketchlearn.tables.dates import DAY

ROUGH_PER_CLUSTER, FINE_PER_CLUSTER = 20, 60  # points, so that many clusters still have enough each
MOST_LEVELS = 128  # of one category; rarer ones are too light to draw a centre to themselves
LEVEL_SCALE = np.sqrt(2)  # so that two rows of different levels are 1 apart
SETTLING_STEPS = 30  # of Lloyd's, that adapt the centres to one replicate
ROUNDING = 1e-20  # of the variance; a cost that is less is none


@dataclass(frozen=True, eq=False)
class KMeansModel(Model):
    """Centres as vectors of `inputs`, largest cluster first. Distances are taken over `scale`."""

    kind = "kmeans"
    centers: Array
    weights: Array
    scale: Array
    cost: float  # the mean squared distance to the nearest centre, estimated from the sketch
    explained: float  # the share of the variance that the centres account for

    @property
    def variance_ratio(self) -> float:
        """Calinski and Harabasz's index for choosing K, without its factor of n − K."""
        return self.explained / max(len(self.centers) - 1, 1) / max(1 - self.explained, 1e-12)

    def predict(self, rows: Array) -> Array:
        return self.nearest(rows)[0]

    def anomaly_score(self, vectors: Array) -> Array:
        """The distance to the nearest centre."""
        return np.sqrt(self.nearest(vectors)[1])

    def nearest(self, rows: Array) -> tuple[Array, Array]:
        """Each row's cluster, and its squared distance to the centre."""
        origin = self.centers[0]
        points, centres = ((own - origin) / self.scale for own in (rows, self.centers))
        return nearest(points.T, centres)[:2]

    def fields(self) -> dict[str, Any]:
        """The numbers come apart from the dates and levels, so that `centers` matches `columns`."""
        split = len(self.columns)
        return {
            "centers": self.centers[:, :split],
            "scale": self.scale[:split],
            "other_centers": self.centers[:, split:],
            "other_scale": self.scale[split:],
            **{name: getattr(self, name) for name in ("weights", "cost", "explained")},
        }

    @classmethod
    def from_fields(cls, inputs: Inputs, verdict: Verdict, fields: Any) -> Self:
        weights = numbers(fields["weights"], None)
        centers = fields["centers"]
        scale = fields["scale"]
        if inputs.width > len(inputs.schema.numbers):
            centers = np.hstack([centers, fields["other_centers"]])
            scale = np.r_[scale, fields["other_scale"]]
        centers, scale = numbers(centers, len(weights), inputs.width), numbers(scale, inputs.width)
        require(len(weights) and (scale > 0).all())
        return cls(inputs, verdict, centers, weights, scale, fields["cost"], fields["explained"])


def fit_kmeans(source: RowSource, count: int, rng: np.random.Generator) -> KMeansModel:
    """At most `count` centres: fewer if the sketch shows fewer distinct rows."""
    space, count = kmeans_space(source), min(count, source.subset.rows)
    fine = space.draw(max(FINE, FINE_PER_CLUSTER * count), rng, checked=True)
    if isinstance(source, CellSource):
        centres = cluster(space.cloud(source.weighted_means()), fine, count, rng, exact=True)
    else:
        rough = space.draw(max(ROUGH, ROUGH_PER_CLUSTER * count), rng)
        centres = cluster(rough, fine, count, rng)
    return kmeans_model(space, fine, centres[np.unique(fine.labels(centres))], rng)


def kmeans_space(source: RowSource, reduce: bool = True) -> Space:
    """Unless they are standardised, numbers are in their own units and dates in days."""
    subset, schema = source.subset, source.subset.schema
    levels = {name: _commonest(subset, name) for name in schema.categories}
    inputs = Inputs(schema, subset.means, levels)
    scale = np.r_[np.ones(len(schema.numbers)), np.full(len(schema.dates), float(DAY))]
    if source.purpose.standardize:
        variances = source.moments.variance if schema.numbers else np.empty(0)
        scale = np.sqrt(np.r_[variances, [subset.date_moments(n)[1] for n in schema.dates]])
    one_hot = np.full(inputs.width - len(scale), LEVEL_SCALE)
    return Space.of(source, inputs, np.r_[scale, one_hot], reduce)


def _commonest(subset: Subset, name: str) -> list[str | None]:
    levels = [level for level, _ in subset.level_weights(name).most_common(MOST_LEVELS)]
    return [*levels, None] if subset.missing(name) > 0 else [*levels]


def kmeans_model(
    space: Space,
    points: Points,
    centres: Array,
    rng: np.random.Generator,
    regret: float | None = None,
) -> KMeansModel:
    """Weigh and judge some centres, and carry them back to the table's units."""
    labels, squares = points.nearest(centres)
    weights = np.bincount(labels, points.weights, len(centres))
    order, scale = np.argsort(-weights.round(12), kind="stable"), space.coordinates.scale
    centres, weights = centres[order], weights[order] / weights.sum()
    rows = _as_means_must_be(space, space.coordinates.to_rows(centres))
    is_numeric = space.inputs.schema.is_numeric
    cost = float(points.weights @ squares) + space.unseen
    total = float(
        np.sum(space.moments.variance / scale**2) if is_numeric else points.covariance.trace()
    )
    if len(centres) == 1 and is_numeric:
        mean, verdict = space.moments.mean[None].copy(), judge(single_fit(space.source))
        return KMeansModel(space.inputs, verdict, mean, weights, scale, total, float(not total))
    explained = max(1 - cost / total, 0) if total else 1.0
    fit = _measured(space, points, centres, weights, max(cost, ROUNDING * total, 1e-300), regret)
    verdict = judge(fit, quality=explained_quality(space, points, len(centres), explained, rng))
    return KMeansModel(space.inputs, verdict, rows, weights, scale, cost, explained)


def _as_means_must_be(space: Space, rows: Array) -> Array:
    """Centres keep the rows' ranges and exact linear relations, which corrections may blur."""
    schema, subset = space.inputs.schema, space.source.subset
    if count := len(schema.numbers):
        moments, numbers = space.moments, rows[:, :count]
        exact = not any(sketch.count_noise for sketch in subset.sketches)
        if exact and count <= NARROW and moments.directions is None:
            numbers = match_relations(numbers, moments, subset.ordinary)
        rows[:, :count] = numbers.clip(moments.low, moments.high)
    rows[:, len(schema.continuous) :] = rows[:, len(schema.continuous) :].clip(0, 1)
    return rows


def _measured(
    space: Space, points: Points, centres: Array, weights: Array, cost: float, regret: float | None
) -> KMeansFit:
    source, from_tables = space.source, isinstance(space.source, ProductSource)
    disagreement, figures = None, dict[str, Any]()
    if isinstance(source, CellSource):
        # This is the exact cost if each cell goes whole to one centre. Free rows cost less.
        between = space.cloud(source.weighted_means()).cost(centres)
        bound = between + float(source.cells.scatters.sum())
        figures = {"cells": len(source.cells.weights), "cost_bound": bound}
    else:
        first, second = points.by_replicate()
        own = [cloud.settle(centres, SETTLING_STEPS) for cloud in (first, second)]
        crossed = first.cost(own[1]) + second.cost(own[0])
        disagreement = (crossed - first.cost(own[0]) - second.cost(own[1])) / cost
    if points.misfit is not None:
        figures["misfit"] = points.misfit
    stake = 0.0
    if from_tables:  # what the centres save in the crowded columns
        saved, spans = weights @ (centres - weights @ centres) ** 2, space.inputs.spans()
        stake = sum(float(saved[spans[name]].sum()) for name in source.subset.crowded) / cost
    return KMeansFit(
        subset=source.subset,
        source=source,
        density=source.density,
        from_tables=from_tables,
        components=len(centres),
        disagreement=disagreement,
        crowded_stake=stake,
        figures=figures,
        space=space,
        points=points,
        assign=lambda some: Cloud(some, np.ones(len(some))).labels(centres),
        regret=regret,
        cost=cost,
        centres=Cloud(centres, weights),
    )
