"""K-means from a density."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from sketchlearn.base.archive import require
from sketchlearn.base.arrays import Array
from sketchlearn.base.threads import serial_blas
from sketchlearn.decoding.density.density import Density
from sketchlearn.decoding.exact_counts import ExactCounts
from sketchlearn.decoding.space import Points, Space, fine_size, rough_size
from sketchlearn.models.density_verdict import explains_nothing, judge_clusters, judge_single
from sketchlearn.models.inputs import Inputs
from sketchlearn.models.model import Model, numbers
from sketchlearn.models.verdict import Verdict
from sketchlearn.points.kmeans import Cloud, cluster
from sketchlearn.points.lloyd import nearest

# Raking to each pair table makes the points' weights less even, which blurs a long tail. So it is
# not done for a column that hardly adds to the cost, with under this share of another's variance.
NEGLIGIBLE = 0.01
BASELINE_POINTS = 3_000  # drawn from one Gaussian, to see what k-means explains without groups
NO_TIGHTER = 0.04  # of the baseline's cost; clusters that save less are not groups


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
        columns = np.ascontiguousarray(((rows - origin) / self.scale).T)
        return nearest(columns, np.ascontiguousarray((self.centers - origin) / self.scale))[:2]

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


def by_weight(points: Cloud, centres: Array, keep_empty: bool = False) -> tuple[Array, Array]:
    """The centres, heaviest first, and the share of the points that each has."""
    weights = np.bincount(points.labels(centres), points.weights, len(centres))
    order = np.argsort(-weights.round(12), kind="stable")
    order = order if keep_empty else order[: np.count_nonzero(weights)]
    return np.ascontiguousarray(centres[order]), weights[order] / weights.sum()


def fit_kmeans(
    density: Density,
    count: int,
    standardize: bool,
    rng: np.random.Generator,
    counts: ExactCounts | None = None,
) -> KMeansModel:
    """At most `count` centres: fewer if the sketch shows fewer distinct rows."""
    space = Space.of(
        density, np.sqrt(density.moments.variance) if standardize else None, counts=counts
    )
    count = min(count, density.moments.rows)

    def corrected_points(size: int) -> Points:
        points = space.mapped(space.draw(size, rng), rng, piles_only=False)
        return space.reweighted(points, NEGLIGIBLE)

    with serial_blas():
        fine, rough = corrected_points(fine_size(count)), corrected_points(rough_size(count))
        centres = space.projected(cluster(rough, fine, count, rng), fine)
        return kmeans_model(space, fine, centres, rng)


def with_explained(
    verdict: Verdict,
    explained: float,
    points: Cloud,
    count: int,
    density: Density | None,
    rng: np.random.Generator,
    unseen: float = 0.0,
) -> Verdict:
    """Add the explained variance, beside what as many clusters explain in rows without groups."""
    if count == 1:
        return verdict
    offsets = points.columns - (points.columns @ points.weights)[:, None]
    variances = np.linalg.eigvalsh((offsets * points.weights) @ offsets.T).clip(0)
    size = max(BASELINE_POINTS, 10 * count)
    train, test = (
        Cloud(rng.normal(size=(size, len(variances))) * np.sqrt(variances), np.full(size, 1 / size))
        for _ in range(2)
    )
    centres = train.settle(train.seeds(count, rng), 20)
    total = test.cost(np.zeros((1, len(variances)))) + unseen
    baseline = max(1 - (test.cost(centres) + unseen) / (total or 1), 0)
    nothing = 1 - explained > (1 - NO_TIGHTER) * (1 - baseline)
    return verdict.with_quality(
        "explained variance",
        explained,
        baseline,
        f"{count} clusters of one Gaussian with the same covariance",
        [explains_nothing(density)] if nothing else [],
    )


def kmeans_model(
    space: Space, points: Points, centres: Array, rng: np.random.Generator, keep_empty: bool = False
) -> KMeansModel:
    """Weigh and judge some centres against the points of a density."""
    moments = space.density.moments
    centres, weights = by_weight(points, centres, keep_empty)
    alone, total = len(centres) == 1, float(np.sum(moments.variance / space.coordinates.scale**2))
    cost = total if alone else points.cost(centres) + space.unseen
    explained = max(1 - cost / total, 0) if total else 1.0
    verdict = judge_single(space.density) if alone else judge_clusters(space, points, centres)
    return KMeansModel(
        Inputs.of_numbers(space.density.columns, space.density.means),
        with_explained(verdict, explained, points, len(centres), space.density, rng, space.unseen),
        moments.mean[None].copy()
        if alone
        else np.clip(space.coordinates.to_rows(centres), moments.low, moments.high),
        weights,
        space.coordinates.scale,
        cost,
        explained,
    )


def shortfall(found: int, asked: int) -> str | None:
    """The message for a model that has fewer clusters than were asked for."""
    if found < asked:
        return (
            f"the sketch shows only {found} distinct points, so the model has {found}, not {asked}"
        )
    return None
